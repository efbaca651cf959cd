"""Features that need the sound around a segment: clicks in the whitened sound, and loudness."""

from collections.abc import Sequence

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from medclf.sound.conditioning import SAMPLE_RATE
from medclf.sound.tracks import Frames, Named, Values, smooth

# Wider than a wavelet, so that a click of 2 ms stays as short. In hertz.
BANDS = ((60, 160), (120, 350), (200, 500), (300, 750), (450, 1100), (150, 900), (800, 1800))
_LOW, _BREATH, _WIDE, _CRACKLES = 0, 3, 5, slice(2, 6)  # among the bands
_HOP = 30  # samples at `SAMPLE_RATE`: 1.4 ms
_BACKGROUND, _BREATH_PHASE, _BURST = 45, 100, 200  # in hops: 61, 136 and 272 ms


def clicks(samples: Values, stride: int, spans: Sequence[slice]) -> Named:
    """Of every `stride`th sample of a conditioned signal.

    A jump is the log of a band's power over its own background. Clicks count for more while the
    breath is loud. Rubbing and heart beats reach below 160 Hz, and fine crackles do not.
    """
    frames = Frames(spans, hop=_HOP, length=_HOP)
    level = np.log(_envelopes(samples, stride))
    background = smooth(smooth(level, _BACKGROUND), _BACKGROUND)
    jumps, loudness = level - background, smooth(background, _BREATH_PHASE)
    pause, breath = np.percentile(loudness[:, ::20], (15, 85), axis=1)[..., None]
    mean = frames.mean(loudness)
    yield "loudness_over_pauses", mean - pause
    yield "loudness_over_breaths", mean - breath
    weights = np.exp(loudness[[_BREATH]] / 2)
    for name, least in (("clicks_soft", 1.5), ("clicks_loud", 2.2)):
        yield name, np.log(frames.mean((jumps - least).clip(0, 1), weights) + 1e-3)
    clicking, calm = (jumps - 2).clip(0, 1), maximum_filter1d(jumps[_LOW], 9) < 1.5
    yield "clicks_high", np.log(frames.mean(clicking[_CRACKLES] * calm, weights) + 3e-4)
    yield "click_spectrum", frames.mean(jumps, clicking[[_WIDE]] + 1e-3)
    density = np.log(smooth(clicking, _BURST).clip(0) + 1e-3)
    names = ("click_density_p25", "click_density_p90")
    yield from zip(names, frames.percentiles(density, (25, 90)), strict=True)


def _envelopes(samples: Values, stride: int) -> Values:
    """Each band's power over its mean, shape (bands, hops), after making the spectrum flat."""
    step = _HOP // stride // 2  # two values a hop hold the widest band
    points = fft.next_fast_len(len(samples) // step + 1, real=True)
    spectrum = fft.rfft(samples, points * step)
    per_hertz = points * step * stride / SAMPLE_RATE
    power = uniform_filter1d(np.abs(spectrum) ** 2, int(20 * per_hertz)).clip(1e-9)
    spectrum /= np.exp(uniform_filter1d(np.log(power), int(40 * per_hertz)) / 2)
    bands = np.zeros((len(BANDS), points), np.complex64)
    for row, (low, high) in zip(bands, BANDS, strict=True):
        part = spectrum[int(low * per_hertz) : int(high * per_hertz)]
        row[: len(part)] = part * np.sqrt(np.hanning(len(part)))
    hops = len(samples) // step // 2
    squares = np.abs(fft.ifft(bands, overwrite_x=True)[:, : 2 * hops]) ** 2
    envelopes = squares[:, ::2] + squares[:, 1::2] + np.float32(1e-30)
    return envelopes / envelopes.mean(axis=1, keepdims=True) + 1e-6
