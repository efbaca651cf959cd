"""The feature set `audio`: a row for each segment of a collection of recordings."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from medclf.core.step import Run, Samples
from medclf.sound.batch import Made, SoundStep, analyse, describing, imfs_of
from medclf.sound.conditioning import SAMPLE_RATE, Signal
from medclf.sound.decomposition import NONE
from medclf.sound.excerpts import Excerpt, Times
from medclf.sound.features import measure
from medclf.sound.recordings import Recordings
from medclf.sound.settings import Settings
from medclf.sound.tracks import Values


class AudioFeatures(SoundStep[Settings]):
    """The describing columns and the features of each segment. A silent one has none."""

    def apply(self, samples: Recordings, settings: Settings, run: Run) -> Samples:
        made = list(analyse(measure_block, samples, settings, run, title="Audio features"))
        tone = np.sin(np.arange(SAMPLE_RATE // 10) / 10)
        names = list(_measure(tone, [slice(0, len(tone))], settings))
        blank = np.full(len(names), np.nan, np.float32).tobytes()
        stored = np.frombuffer(b"".join(row or blank for _, row in made), np.float32)
        values = stored.reshape(len(made), -1).astype(np.float64).round(6)
        features = pl.DataFrame(values, names, orient="row", nan_to_null=True)
        return Samples(describing(samples, [segment for segment, _ in made]).hstack(features))


def measure_block(
    excerpt: Excerpt, block: Times, spans: Sequence[Times], settings: Settings
) -> list[Made]:
    """The features of each span, as bytes. With `context`, they are measured on the whole block.

    An event that reaches beyond the block is measured on a longer stretch by itself, so
    that no window's features depend on the annotations.
    """
    first, last = block
    stretches = defaultdict(list)
    for number, (start, end) in enumerate(spans):
        stretch = (min(start, first), max(end, last)) if settings.context else (start, end)
        stretches[stretch].append(number)
    made: list[Made] = [None] * len(spans)
    for (start, end), numbers in stretches.items():
        if (signal := excerpt.signal(start, end)).any():
            times = np.rint((np.array([spans[n] for n in numbers]) - start) * SAMPLE_RATE)
            inside = [slice(*each) for each in times.astype(int).tolist()]
            found = _measure(
                signal, inside if settings.context else [slice(0, len(signal))], settings
            )
            for number, row in zip(numbers, np.array([*found.values()], np.float32).T, strict=True):
                made[number] = {}, row.tobytes()
    return made


def _measure(signal: Signal, spans: Sequence[slice], settings: Settings) -> dict[str, Values]:
    imfs = None if settings.decomposition == NONE else imfs_of(signal, settings)
    band, wavelet, context = settings.band, settings.wavelet, bool(settings.context)
    return measure(signal, imfs, spans, band=band, wavelet=wavelet, context=context)
