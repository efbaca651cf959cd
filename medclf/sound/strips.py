"""A whole recording for the eye and the ear: strips of waveform and scalogram, and its sound."""

import io
import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from PIL import Image

from medclf.io.audio import read_header, read_stretches
from medclf.io.scalograms import encode
from medclf.sound.conditioning import SAMPLE_RATE, Band, Signal, band_passed, margin
from medclf.sound.transform import LEVELS, column_power

STRIP_SECONDS = 20
COLUMNS_PER_SECOND = 105  # divides `SAMPLE_RATE`
WAVE_ROWS, SCALOGRAM_ROWS = 96, 64
RANGE_DB = 65  # of the scalogram, below a tone at a third of full scale
_HOP = SAMPLE_RATE // COLUMNS_PER_SECOND
_STRIDE = 2  # the sound is saved at half of `SAMPLE_RATE`, which every browser plays
_WAVE_COLOURS = bytes((255, 255, 255, 86, 97, 107))


class Strip(NamedTuple):
    """Two PNG files of the time from `start` to `end`."""

    start: float
    end: float
    waveform: bytes
    scalogram: bytes


def strips(path: Path, sound: Path, band: Band, wavelet: str) -> Iterator[Strip]:
    """Draw a recording, and write it to `sound` as FLAC: band-passed, and loud enough to hear."""
    with soundfile.SoundFile(sound, "w", SAMPLE_RATE // _STRIDE, 1, format="FLAC") as file:
        for number, signal in enumerate(_amplified(path, band)):
            file.write(signal[::_STRIDE].clip(-1, 1))
            start, end = STRIP_SECONDS * number, STRIP_SECONDS * number + len(signal) / SAMPLE_RATE
            yield Strip(start, end, _waveform(signal), _scalogram(signal, band, wavelet))


def _amplified(path: Path, band: Band) -> Iterator[Signal]:
    """Each strip's signal, all under one gain. Only the loudest knocks lie beyond 1."""
    rate, frames = read_header(path)[:2]
    edges = list(pairwise([*range(0, frames, STRIP_SECONDS * rate), frames]))
    peaks = (
        np.percentile(abs(x - x.mean())[::7], 99.9) for x in read_stretches(path, edges) if x.size
    )
    gain, context = 0.9 / (max(peaks, default=0) or 1), margin(rate, band)
    ranges = [(max(0, start - context), stop + context) for start, stop in edges]
    for (start, stop), (first, _), samples in zip(
        edges, ranges, read_stretches(path, ranges), strict=True
    ):
        if len(samples) > start - first:
            yield gain * band_passed(samples, rate, band, slice(start - first, stop - first))


def _waveform(signal: Signal) -> bytes:
    starts = np.arange(0, len(signal), _HOP)
    low, high = (extreme.reduceat(signal, starts) for extreme in (np.minimum, np.maximum))
    heights, half = np.linspace(1, -1, WAVE_ROWS)[:, None], 1 / (WAVE_ROWS - 1)
    image = Image.fromarray(((heights >= low - half) & (heights <= high + half)).astype(np.uint8))
    image.putpalette(_WAVE_COLOURS)
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _scalogram(signal: Signal, band: Band, wavelet: str) -> bytes:
    signal = np.pad(signal, (0, math.ceil(len(signal) / _HOP) * _HOP - len(signal)))
    power = column_power(
        signal, band=band, wavelet=wavelet, rows=SCALOGRAM_ROWS, hop=_HOP, min_samples=4
    )
    shares = 1 + 10 * np.log10(power.clip(1e-30) / 0.1) / RANGE_DB
    return encode(np.rint((LEVELS - 1) * shares.clip(0, 1)).astype(np.uint8), "viridis")
