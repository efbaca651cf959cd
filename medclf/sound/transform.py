"""The continuous wavelet transform, computed only as finely as a picture needs it.

A wavelet passes a narrow band. Wrapping that band of the signal's spectrum round a short inverse
FFT gives exact samples of the full-length transform at a low rate, and a few of those for each
column give the column's mean power.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from medclf.core.compiled import kernel
from medclf.sound.conditioning import SAMPLE_RATE, Band, Signal, one_period
from medclf.sound.defaults import BAND, MORSE, SECONDS
from medclf.sound.wavelets import NEGLIGIBLE, RATIOS, response

SIZE = 224
RANGE_DB = 80
LEVELS = 256

# Samples of the power per second and per hertz of a wavelet's half-power bandwidth, and the
# fewest for a column. With these, 99% of a real picture lies within 0.1 dB of the truth.
OVERSAMPLING = 3
MIN_SAMPLES = 16
# Rows transformed together: they fill the vector registers and stay in the cache.
_ROWS_PER_FFT = 8


class _Filters(NamedTuple):
    """Neighbouring rows that share one short FFT, of `samples` points for each column."""

    samples: int
    first: int  # the FFT bin at which `gains` begins
    gains: NDArray[np.float32]  # (rows, bins)
    shift: NDArray[np.complex64]  # (bins,): moves each sample to the middle of its time step


def frequencies(band: Band = BAND, rows: int = SIZE) -> NDArray[np.float64]:
    """Each row's frequency in hertz: log-spaced from edge to edge, the highest first."""
    return np.geomspace(band[1], band[0], rows)


def column_power(
    signal: Signal,
    *,
    band: Band = BAND,
    wavelet: str = MORSE,
    rows: int = SIZE,
    hop: float = SAMPLE_RATE * SECONDS / SIZE,
    min_samples: int = MIN_SAMPLES,
) -> NDArray[np.float32]:
    """The transform's squared modulus, averaged over each whole span of `hop` samples.

    `signal` is at `SAMPLE_RATE` and is mirrored at its ends. A steady tone of amplitude a has
    the power a² in its row, whichever that is. Returns shape (rows, columns).
    """
    columns = max(1, int((len(signal) + 0.5) / hop))
    lower, upper = response(wavelet).span(math.sqrt(0.5))
    guard = math.ceil(
        2 * SAMPLE_RATE / (band[0] * (upper - lower)) / hop
    )  # the longest wavelet's reach
    total = 16 * fft.next_fast_len(math.ceil((len(signal) / hop + 2 * guard) / 16), real=True)
    padding = round(total * hop) - len(signal)
    padded = one_period(signal, len(signal) + padding, 0, padding // 2, np.float32)
    spectrum = fft.rfft(padded)
    power = np.empty((rows, columns), np.float32)
    row = 0
    for samples, first, gains, shift in _bank(len(padded), total, band, wavelet, rows, min_samples):
        bands = np.zeros((len(gains), total * samples), np.complex64)
        _wrap(spectrum[first : first + len(shift)] * shift, gains, bands)
        waves = fft.ifft(bands, norm="forward", overwrite_x=True)
        _average(waves, samples, power[row : row + len(gains)])
        row += len(gains)
    return power


def levels(power: NDArray[np.floating]) -> NDArray[np.uint8]:
    """Power as 256 even steps in decibels: 255 is the largest, 0 is 80 dB or more below it.

    >>> levels(np.array([1.0, 0.1, 0.0])).tolist()
    [255, 223, 0]
    """
    least = 10 ** (-RANGE_DB / 10)
    logs = np.log(np.maximum(power / (power.max() or 1), least))  # thrice as fast as log10
    return np.rint((LEVELS - 1) * (1 - logs / math.log(least))).astype(np.uint8)


def decibels(picture: NDArray[np.uint8]) -> NDArray[np.float64]:
    """What `levels` stand for: decibels below the largest power."""
    return RANGE_DB * (picture / (LEVELS - 1) - 1)


def picture(
    signal: Signal, *, band: Band = BAND, wavelet: str = MORSE, seconds: int = SECONDS
) -> NDArray[np.uint8]:
    """The 224 x 224 `levels` of `seconds` of sound. A shorter signal's columns are repeated."""
    hop = SAMPLE_RATE * seconds / SIZE
    power = column_power(signal[: SAMPLE_RATE * seconds], band=band, wavelet=wavelet, hop=hop)
    if 2 < power.shape[1] < SIZE:
        # The cut ends show as faint clicks, and would mark each repetition.
        return levels(power[:, 1:-1]).take(np.arange(SIZE) - 1, axis=1, mode="wrap")
    return levels(power).take(np.arange(SIZE), axis=1, mode="wrap")


@lru_cache(maxsize=128)
def _bank(
    length: int, columns: int, band: Band, wavelet: str, rows: int, min_samples: int
) -> list[_Filters]:
    """The filters for an FFT of `length` samples that spans `columns` columns."""
    shape = response(wavelet)
    lowest, highest = shape.span(NEGLIGIBLE)
    lower, upper = shape.span(math.sqrt(0.5))
    centres = frequencies(band, rows) * length / SAMPLE_RATE
    bank = []
    for row in range(0, rows, _ROWS_PER_FFT):
        group = centres[row : row + _ROWS_PER_FFT]
        needed = math.ceil(OVERSAMPLING * (upper - lower) * group[0] / columns)
        samples = fft.next_fast_len(max(min_samples, needed), real=True)
        first = int(lowest * group[-1])
        bins = np.arange(first, min(int(highest * group[0]), length // 2) + 1)
        gains = np.interp(bins / group[:, None], RATIOS, shape.gains) * (2 / length)
        delay = (length / (columns * samples) - 1) / 2
        shift = np.exp(2j * np.pi * delay / length * bins)
        bank.append(_Filters(samples, first, gains.astype(np.float32), shift.astype(np.complex64)))
    return bank


@kernel(fastmath=True)
def _wrap(
    spectrum: NDArray[np.complex64], gains: NDArray[np.float32], bands: NDArray[np.complex64]
) -> None:
    """Add each filtered spectrum to its row of `bands`, starting over at the row's end."""
    size = bands.shape[1]
    for row in range(len(gains)):
        band = bands[row]
        for start in range(0, len(spectrum), size):
            values, weights = spectrum[start : start + size], gains[row, start : start + size]
            for i in range(len(values)):
                band[i] += values[i] * weights[i]


@kernel(fastmath=True)
def _average(waves: NDArray[np.complex64], samples: int, power: NDArray[np.float32]) -> None:
    """Mean squared modulus over each run of `samples` values.

    This is the midpoint rule with Euler and Maclaurin's correction for the slope at both ends.
    """
    squares = np.empty(waves.shape[1], np.float32)
    for row in range(power.shape[0]):
        wave = waves[row]
        for i in range(len(wave)):
            squares[i] = wave[i].real * wave[i].real + wave[i].imag * wave[i].imag
        for column in range(power.shape[1]):
            start, stop = column * samples, (column + 1) * samples
            total = (squares[start - 1] - squares[start] + squares[stop] - squares[stop - 1]) / 24
            run = squares[start:stop]
            inside = np.float32(0)
            for i in range(samples):
                inside += run[i]
            power[row, column] = (total + inside) / samples
