"""The feature set `audio`: a row for each segment of a collection of recordings."""

import numpy as np
import polars as pl

from medclf.core.step import Run, Samples
from medclf.io.batch import Facts
from medclf.sound.batch import SoundStep, analyse, describing, imfs_of
from medclf.sound.conditioning import Signal
from medclf.sound.decomposition import NONE
from medclf.sound.features import columns, measure
from medclf.sound.recordings import Recordings
from medclf.sound.settings import Settings


class AudioFeatures(SoundStep[Settings]):
    """The describing columns and the features of each segment."""

    def apply(self, samples: Recordings, settings: Settings, run: Run) -> Samples:
        made = list(analyse(_measure_segment, samples, settings, run, title="Audio features"))
        values = np.frombuffer(b"".join(row for _, row in made), np.float32).reshape(len(made), -1)
        names = columns(imfs=settings.decomposition != NONE)
        rows = describing(samples, [segment for segment, _ in made])
        features = pl.DataFrame(values.astype(np.float64).round(6), names, orient="row")
        return Samples(rows.hstack(features))


def _measure_segment(signal: Signal, settings: Settings) -> tuple[Facts, bytes]:
    imfs = None if settings.decomposition == NONE else imfs_of(signal, settings)
    features = measure(signal, imfs, band=settings.band, wavelet=settings.wavelet)
    return {}, np.array(list(features.values()), np.float32).tobytes()
