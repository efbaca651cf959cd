"""The decompositions on offer, and the choice of the IMF that a hybrid scalogram shows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from medclf.core.compiled import kernel
from medclf.sound.conditioning import Signal
from medclf.sound.defaults import DECOMPOSITION, TRIALS
from medclf.sound.sifting import MODES, each_imf, emd

# The search for the best IMF ends when that leads by this factor; see `choose`.
LEAD = 2


@dataclass(frozen=True)
class _Sifter:
    """Our EMD in the shape that PyEMD's ensembles ask of `ext_EMD`."""

    sifts: int | None
    padded: bool = False

    def emd(self, signal: Signal, times: object = None, max_imf: int = -1) -> np.ndarray:
        parts = emd(signal, modes=max_imf if max_imf > 0 else MODES, sifts=self.sifts)
        if max_imf < 0:  # CEEMDAN keeps the modes of every trial's noise, so spare memory
            return parts.astype(np.float32)
        if not self.padded:
            return parts
        # EEMD averages row by row, so every trial must have its residue in the same row.
        return np.insert(parts, [len(parts) - 1] * (MODES + 1 - len(parts)), 0, axis=0)


def _eemd(signal: Signal, sifts: int | None, trials: int, seed: int) -> Signal:
    from PyEMD import EEMD

    # A trial a call, since PyEMD holds all the trials of a call in memory.
    ensemble = EEMD(trials=1, ext_EMD=_Sifter(sifts, padded=True), parallel=False)
    ensemble.noise_seed(seed)
    imfs = np.zeros((MODES, len(signal)))
    for _ in range(trials):
        imfs += ensemble.eemd(signal, max_imf=MODES)[:-1] / trials
    return imfs[imfs.any(axis=1)]


def _ceemdan(signal: Signal, sifts: int | None, trials: int, seed: int) -> Signal:
    from PyEMD import CEEMDAN

    ensemble = CEEMDAN(trials=trials, ext_EMD=_Sifter(sifts), parallel=False, seed=seed)
    return ensemble.ceemdan(signal, max_imf=MODES)[:-1]


NONE = "none"
ENSEMBLES = ("eemd", "ceemdan")
DECOMPOSITIONS: dict[str, Callable[[Signal, int | None, int, int], Iterable[Signal]]] = {
    "emd": lambda signal, sifts, trials, seed: each_imf(signal, sifts=sifts),
    "eemd": _eemd,
    "ceemdan": _ceemdan,
    NONE: lambda signal, sifts, trials, seed: (),
}


def decompose(
    signal: Signal,
    method: str = DECOMPOSITION,
    *,
    sifts: int | None = None,
    trials: int = TRIALS,
    seed: int = 0,
) -> Iterable[Signal]:
    """At most 9 IMFs of a signal, to be read once. What they leave is the residue.

    `eemd` (Wu and Huang 2009) and `ceemdan` (Torres et al. 2011) average over `trials` copies of
    the signal with noise added. `none` gives no IMF.
    """
    return DECOMPOSITIONS[method](signal, sifts, trials, seed)


def choose(signal: Signal, imfs: Iterable[Signal]) -> tuple[Signal, int | None, float | None]:
    """The IMF most correlated with the signal, its number from 1, and that correlation.

    Without any IMF, the signal itself. IMFs are nearly orthogonal, so a later one's correlation
    can hardly exceed what the rest of the signal has: its own correlation, or its share of the
    standard deviation. No more IMFs are read once the best has `LEAD` times both.
    """
    chosen, place, best, rest = signal, None, -np.inf, signal
    for number, imf in enumerate(imfs, 1):
        if (score := likeness(signal, imf)[0]) > best:
            chosen, place, best = imf, number, score
        rest = rest - imf
        if best > LEAD * max(likeness(signal, rest)):
            break
    return chosen, place, best if place else None


@kernel(fastmath={"contract", "reassoc"})
def likeness(signal: Signal, part: Signal) -> tuple[float, float]:
    """Pearson's correlation, and the part's standard deviation over the signal's.

    Both are 0 where either is constant.
    """
    x = y = xx = yy = xy = 0.0
    for i in range(len(signal)):
        a, b = signal[i] - signal[0], part[i] - part[0]
        x, y, xx, yy, xy = x + a, y + b, xx + a * a, yy + b * b, xy + a * b
    count = len(signal)
    xx, yy, xy = xx - x * x / count, yy - y * y / count, xy - x * y / count
    return (xy / np.sqrt(xx * yy), np.sqrt(yy / xx)) if min(xx, yy) > 0 else (0.0, 0.0)
