"""Whether a stretch of a recording, some ten seconds long, is fit to be judged.

The limits were set on half the patients of SPRSound, on ICBHI and on read speech. Only the one for
silence depends on loudness.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import median_filter, uniform_filter1d

from medclf.sound.conditioning import SPECTRAL_RATE, Band, Signal
from medclf.sound.tracks import Values

QUIET_DBFS = -70  # the quietest real recordings lie near -60
CLIPPED_SHARE = 0.01
EVEN_DB = 3  # breathing swells by 5 to 30 dB
EVEN_JUMPS_DB = 1.5  # from frame to frame; white noise jumps by 1
RUBBING_JUMPS_DB = 4
VOICED_SHARE = 0.5  # of the louder frames
LEAST_CLARITY = 1.42
LEAST_SECONDS = 1  # to tell anything but clipping
RHYTHM_SECONDS = 5  # to tell that there is no breathing

_FRAME = 384  # frames of 52 ms that overlap by half
_WINDOW = np.hanning(_FRAME).astype(np.float32)
_HERTZ = fft.rfftfreq(_FRAME, 1 / SPECTRAL_RATE)
_BREATH_BANDS = ((150, 300), (300, 500), (500, 800))
_VOICE_BAND = (80, 1200)
_SWELL_FRAMES = 15  # 0.4 s: shorter than a breath, longer than a click
_BREATH_FRAMES = slice(25, 170)  # 0.65 to 4.4 s from one breath to the next


class Quality(NamedTuple):
    """A reason for doubt, if any, and whether nothing at all can be heard."""

    reason: str | None = None
    unfit: bool = False


SILENT = Quality("nothing can be heard: the sound is silent", unfit=True)


def quality_of(
    samples: NDArray[np.floating], signal: Signal, *, band: Band, breathing: bool
) -> Quality:
    """Judge `samples` as the file has them, and their conditioned `signal` at `SPECTRAL_RATE`.

    Unless `breathing` is expected, only silence and clipping count.
    """
    if not signal.any():
        return SILENT
    seconds, reason = len(signal) / SPECTRAL_RATE, None
    if seconds >= LEAST_SECONDS:
        power = _spectra(signal)
        levels = np.array([_level(power, *edges) for edges in _BREATH_BANDS])
        level = levels.mean(axis=0)
        jumps = np.median(np.abs(np.diff(level)))
        even = jumps < EVEN_JUMPS_DB and max(_range(_swell(each)) for each in levels) < EVEN_DB
        if even and samples.std() < 10 ** (QUIET_DBFS / 20):
            return Quality("nothing can be heard: the sound is only faint, even noise", unfit=True)
        # The limits hold only where the filter has left the frequencies that they were set on.
        if breathing and band[0] <= _BREATH_BANDS[0][0] and band[1] >= _BREATH_BANDS[-1][1]:
            if even:
                reason = "the sound is even noise, with no breathing in it"
            elif _voiced_share(power, level) > VOICED_SHARE:
                reason = "much of the sound is a voice: speech or crying"
            elif jumps > RUBBING_JUMPS_DB:
                reason = "the sound is full of knocks, as from rubbing on the stethoscope"
            elif seconds >= RHYTHM_SECONDS and _clarity(level) < LEAST_CLARITY:
                reason = "poor quality: no regular breathing stands out from the noise"
    if _clipped_share(samples) > CLIPPED_SHARE:
        reason = "the sound is clipped: it was recorded too loud"
    return Quality(reason)


def _spectra(signal: Signal) -> Values:
    """Power, shape (frames, bins), up to the top of the voice's band."""
    frames = sliding_window_view(signal.astype(np.float32), _FRAME)[:: _FRAME // 2]
    spectra = fft.rfft(frames * _WINDOW)[:, : _HERTZ.searchsorted(_VOICE_BAND[1])]
    return spectra.real**2 + spectra.imag**2 + 1e-12


def _level(power: Values, low: float, high: float) -> Values:
    return 10 * np.log10(power[:, slice(*_HERTZ.searchsorted([low, high]))].mean(axis=1))


def _swell(level: Values) -> Values:
    return median_filter(level, _SWELL_FRAMES, mode="mirror")


def _range(level: Values) -> float:
    return float(np.subtract(*np.percentile(level, (90, 10))))


def _clarity(level: Values) -> float:
    """High where the level swells far beyond its own jitter, and does so again a breath later."""
    swell = _swell(level)
    depth = (_range(swell) + 1e-6) / (np.abs(level - swell).mean() + 1e-6)
    wave = swell - uniform_filter1d(swell, 10 * _SWELL_FRAMES)
    wave -= wave.mean()
    echoes = np.correlate(wave, wave, "full")[len(wave) - 1 :]
    return float(np.log(depth) + 1.5 * echoes[_BREATH_FRAMES].max() / (echoes[0] + 1e-6))


def _voiced_share(power: Values, level: Values) -> float:
    """The share of the louder frames that have a comb of harmonics, 75 to 400 Hz apart."""
    ripple = np.log(power[:, slice(*_HERTZ.searchsorted(_VOICE_BAND))])
    ripple -= uniform_filter1d(ripple, 11, axis=1)
    ripple = (ripple - np.median(ripple, axis=0))[level >= np.median(level)]  # less mains hum
    ripple /= ripple.std(axis=1, keepdims=True) + 1e-6
    combs = [np.vecdot(ripple[:, n:], ripple[:, :-n]) / (ripple.shape[1] - n) for n in range(4, 22)]
    return float(np.mean(np.max(combs, axis=0) > 0.45))


def _clipped_share(samples: NDArray[np.floating]) -> float:
    """The share of the samples that stay at the highest or the lowest value."""
    extreme = (samples == samples.max()) | (samples == samples.min())
    return float(np.mean(extreme[1:] & (samples[1:] == samples[:-1])))
