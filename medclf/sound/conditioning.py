"""From samples at any rate to the band-passed signal that everything else analyses."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import fft

from medclf.sound.defaults import BAND

Signal = NDArray[np.float64]
Band = tuple[float, float]

SAMPLE_RATE = 22_050
# No band reaches half of this rate, so it is enough for spectra.
SPECTRAL_RATE = SAMPLE_RATE // 3
ORDER = 6
# Converters and resamplers keep this share of the range up to half their rate.
USABLE_SHARE = 0.9
# The filter rings for less than this many periods of its lower edge.
RINGING_PERIODS = 10
# A segment whose band holds less than this share of its largest sample is silent.
SILENCE = 1e-6


def highest_frequency(sample_rate: float) -> float:
    """The highest band edge, in hertz, that a recording of this rate can hold.

    >>> highest_frequency(4000)
    1800.0
    """
    return USABLE_SHARE * sample_rate / 2


def margin(sample_rate: int, band: Band) -> int:
    """The number of samples on each side of a segment that the filter needs to see."""
    return math.ceil(RINGING_PERIODS * sample_rate / band[0])


def gain(frequencies: NDArray[np.float64], band: Band) -> NDArray[np.float64]:
    """The filter's response to `frequencies` above zero, in hertz.

    It is that of a Butterworth band-pass, 1 / sqrt(1 + ((f² - low high) / (f (high - low)))¹²),
    faded to zero between `high` and `high / 0.9`. The fade removes all that only a recording of a
    higher sample rate could hold, so a model cannot tell recordings apart by their sample rate.
    """
    low, high = band
    detuning = (frequencies**2 - low * high) / (frequencies * (high - low))
    beyond = np.clip((frequencies - high) / (high / USABLE_SHARE - high), 0, 1)
    return np.cos(np.pi / 2 * beyond) ** 2 / np.sqrt(1 + detuning ** (2 * ORDER))


def condition(
    samples: NDArray[np.floating],
    sample_rate: int,
    *,
    band: Band = BAND,
    keep: slice = slice(None),
    new_rate: int = SAMPLE_RATE,
) -> Signal:
    """Band-pass `samples[keep]` without delay, resample to `new_rate` and scale to [-1, 1].

    The samples outside `keep` are context for the filter; where there are fewer than `margin`,
    the sound is mirrored. Silence and constants give zeros.
    """
    signal, segment = band_passed(samples, sample_rate, band, keep, new_rate), samples[keep]
    peak, lowest, highest = max(signal.max(), -signal.min()), segment.min(), segment.max()
    if lowest == highest or peak <= SILENCE * max(highest, -lowest):
        return np.zeros(len(signal))
    signal *= 1 / peak
    return signal


def band_passed(
    samples: NDArray[np.floating],
    sample_rate: int,
    band: Band,
    keep: slice,
    new_rate: int = SAMPLE_RATE,
) -> Signal:
    """As `condition`, but as loud as the samples are."""
    start, stop, _ = keep.indices(len(samples))
    divisor = math.gcd(sample_rate, new_rate)
    down, up = sample_rate // divisor, new_rate // divisor
    context = margin(sample_rate, band)
    periods = fft.next_fast_len(math.ceil((stop - start + 2 * context) / down), real=True)
    first = max(0, start - context)
    # The segment begins at time zero on the grids of both rates.
    near = samples[first : stop + context]
    period = one_period(near, periods * down, start - first, context, float)
    spectrum = fft.rfft(period)
    gains = _gains(sample_rate / len(period), band)[: len(spectrum)]
    signal = fft.irfft(spectrum[: len(gains)] * (gains * (up / down)), periods * up)
    return signal[: max(1, round((stop - start) * up / down))]


def one_period(
    samples: NDArray[np.floating], length: int, zero: int, lead: int, dtype: DTypeLike
) -> np.ndarray:
    """One period for an FFT: `samples`, mirrored at both ends, from the one numbered `zero` on.

    The last `lead` values are those that come before that sample.

    >>> one_period(np.array([1, 2, 3, 4]), 8, 1, 2, int).tolist()
    [2, 3, 4, 3, 2, 1, 2, 1]
    """
    before, inside = lead - zero, len(samples) - zero
    after = length - lead - inside
    reach = max(before, after) + 1  # only the ends are padded, which spares a copy of the rest
    head = np.pad(samples[:reach], (before, 0), mode="reflect")[:before]
    tail = np.pad(samples[-reach:], (0, after), mode="reflect")[min(reach, len(samples)) :]
    return np.concatenate([samples[zero:], tail, head, samples[:zero]], dtype=dtype)


@lru_cache(maxsize=64)
def _gains(spacing: float, band: Band) -> NDArray[np.float64]:
    """`gain` at the multiples of `spacing`, as far as it is above zero."""
    count = int(band[1] / USABLE_SHARE / spacing)
    return np.append(0.0, gain(spacing * np.arange(1, count + 1, dtype=np.float64), band))
