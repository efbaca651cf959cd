"""The feature set `audio`: a row for each segment of a collection of recordings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from medclf.core.options import Options
from medclf.io.batch import Run
from medclf.sound.batch import analyse, describing
from medclf.sound.conditioning import Signal
from medclf.sound.decomposition import NONE
from medclf.sound.features import columns, measure
from medclf.sound.plan import choose_settings
from medclf.sound.recordings import Recordings, read_recordings
from medclf.sound.settings import Settings

open_input = read_recordings


def freeze(
    recordings: Recordings, sets: Sequence[str], choices: Mapping[str, Any], options: Options
) -> dict[str, Any]:
    """The settings for the recipe."""
    return choose_settings(recordings, choices, options).frozen()


def extract(recordings: Recordings, frozen: Mapping[str, Any], run: Run) -> pl.DataFrame:
    """The describing columns and the features of each segment."""
    made = list(analyse(_measure_segment, recordings, frozen, run, title="Audio features"))
    values = np.frombuffer(b"".join(row for _, row in made), np.float32).reshape(len(made), -1)
    names = columns(imfs=Settings.of(frozen).decomposition != NONE)
    rows = describing(recordings, [segment for segment, _ in made])
    return rows.hstack(pl.DataFrame(values.astype(np.float64).round(6), names, orient="row"))


def _measure_segment(signal: Signal, frozen: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
    settings = Settings.of(frozen)
    imfs = None if settings.decomposition == NONE else settings.imfs(signal)
    features = measure(signal, imfs, band=settings.band, wavelet=settings.wavelet)
    return {}, np.array(list(features.values()), np.float32).tobytes()
