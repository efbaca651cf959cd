"""Frequency responses of continuous wavelets: Morse's, and those of PyWavelets."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import UsageError
from medclf.sound.defaults import MORSE

GAMMA = 3
TIME_BANDWIDTH = 60
# A response is taken as zero below this share of its peak (-80 dB).
NEGLIGIBLE = 1e-4
# Frequency over the wavelet's centre frequency, where responses are tabulated.
RATIOS = np.linspace(0, 6, 6001)


class Response(NamedTuple):
    """A wavelet's gain at `RATIOS`, 1 at its peak."""

    gains: NDArray[np.float64]

    def span(self, share: float) -> tuple[float, float]:
        """The lowest and highest ratio at which the gain exceeds `share`."""
        above = RATIOS[self.gains > share]
        return float(above[0]), float(above[-1])


@lru_cache(maxsize=8)
def response(wavelet: str) -> Response:
    """The response of `morse`, or of a continuous wavelet named as in PyWavelets.

    Morse's (Lilly and Olhede 2009) is r^β exp(β / γ (1 - r^γ)) at the ratio r, with γ = 3 and
    β γ = 60. Of another wavelet the analytic part is taken, so its power is an envelope as well.
    """
    if wavelet != MORSE:
        return Response(_measured_gains(wavelet))
    beta = TIME_BANDWIDTH / GAMMA
    return Response(RATIOS**beta * np.exp(beta / GAMMA * (1 - RATIOS**GAMMA)))


def _measured_gains(wavelet: str) -> NDArray[np.float64]:
    import pywt

    try:
        if wavelet.lower() in ("cmor", "shan", "fbsp"):  # PyWavelets would warn, and pick numbers
            raise ValueError("the family needs its parameters")
        shape, _ = pywt.ContinuousWavelet(wavelet).wavefun(length=2**12)
    except (ValueError, TypeError) as error:
        raise UsageError(
            f"--wavelet {wavelet!r} is not known. Use morse, morl, mexh, gaus1 to gaus8, cgau1 to "
            "cgau8, or cmorB-C, shanB-C or fbspM-B-C with numbers, such as cmor1.5-1.0."
        ) from error
    size = 2**18
    both = np.abs(np.fft.fft(shape, size))
    gains = np.maximum(both[1 : size // 2], both[: size // 2 : -1])
    top = 1 + np.flatnonzero(gains > 0.8 * gains.max())  # some responses have a flat top
    if not len(top) or top[0] == 1:
        raise UsageError(
            f"--wavelet {wavelet!r} is no band-pass with these numbers. Raise its centre frequency."
        )
    centre = (top[0] + top[-1]) / 2
    return np.interp(RATIOS * centre, np.arange(1, size // 2), gains / gains.max(), left=0, right=0)
