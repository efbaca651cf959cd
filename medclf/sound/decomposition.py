"""The decompositions on offer, and the choice of the IMF that a hybrid scalogram shows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from medclf.sound.conditioning import Signal
from medclf.sound.defaults import DECOMPOSITION, TRIALS
from medclf.sound.sifting import MODES, emd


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
DECOMPOSITIONS: dict[str, Callable[[Signal, int | None, int, int], Signal]] = {
    "emd": lambda signal, sifts, trials, seed: emd(signal, sifts=sifts)[:-1],
    "eemd": _eemd,
    "ceemdan": _ceemdan,
    NONE: lambda signal, sifts, trials, seed: np.empty((0, len(signal))),
}


def decompose(
    signal: Signal,
    method: str = DECOMPOSITION,
    *,
    sifts: int | None = None,
    trials: int = TRIALS,
    seed: int = 0,
) -> Signal:
    """The IMFs of a signal, shape (at most 9, samples). What they leave is the residue.

    `eemd` (Wu and Huang 2009) and `ceemdan` (Torres et al. 2011) average over `trials` copies of
    the signal with noise added. `none` gives no IMF.
    """
    return DECOMPOSITIONS[method](signal, sifts, trials, seed)


def correlations(signal: Signal, imfs: Signal) -> Signal:
    """Pearson's correlation of each IMF with the signal; 0 where either is constant."""
    centred = signal - signal.mean()
    squares = np.array([imf @ imf - imf.sum() ** 2 / len(imf) for imf in imfs])
    norms = np.sqrt(np.maximum(squares, 0) * (centred @ centred))
    return np.divide(imfs @ centred, norms, out=np.zeros(len(imfs)), where=norms > 0)


def choose(signal: Signal, imfs: Signal) -> tuple[Signal, int | None, float | None]:
    """The IMF most correlated with the signal, its number from 1, and that correlation.

    Without any IMF, the signal itself.
    """
    if not len(imfs):
        return signal, None, None
    scores = correlations(signal, imfs)
    best = int(scores.argmax())
    return imfs[best], best + 1, float(scores[best])
