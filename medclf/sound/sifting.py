"""Empirical mode decomposition (Huang et al. 1998), with compiled sifting."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medclf.core.compiled import kernel
from medclf.core.errors import InputError
from medclf.sound.conditioning import Signal

MODES = 9
# The defaults of MATLAB's `emd`.
TOLERANCE = 0.2
MOST_SIFTS = 100
RESIDUE_SHARE = 0.01

# Knots added beyond each end: two for each envelope.
_MIRRORED = 4


def emd(signal: ArrayLike, *, modes: int = MODES, sifts: int | None = None) -> Signal:
    """Split a signal into intrinsic mode functions (IMFs), fastest first, and a residue.

    One sift subtracts the mean m of the cubic splines through the maxima and through the minima
    of h. Sifting stops when sum(m²) / sum(h²) < 0.2 or after 100 sifts, or, with `sifts`, after
    exactly that many. The decomposition ends at `modes` IMFs, or when the residue has under three
    extrema or under 1% of the signal's norm. Extrema are mirrored beyond both ends.

    Returns shape (IMFs + 1, samples). The last row is the residue; the rows sum to the signal.

    >>> time = np.arange(2000)
    >>> parts = emd(np.sin(time / 2) + np.sin(time / 20))
    >>> bool(np.corrcoef(parts[1], np.sin(time / 20))[0, 1] > 0.99)
    True
    """
    parts = _parts(signal, modes)
    return parts[: len(list(_sifted(parts, sifts))) + 1]


def each_imf(signal: ArrayLike, *, sifts: int | None = None) -> Iterator[Signal]:
    """The IMFs of `emd`, each sifted only when it is asked for."""
    return _sifted(_parts(signal, MODES), sifts)


def _parts(signal: ArrayLike, modes: int) -> Signal:
    """Rows for the IMFs and the residue, with the signal in the first."""
    samples = np.asarray(signal, dtype=np.float64)
    if samples.ndim != 1 or not np.isfinite(samples).all():
        raise InputError("EMD needs one channel of finite samples.")
    parts = np.empty((modes + 1, len(samples)))
    parts[0] = samples
    return parts


def _sifted(parts: Signal, sifts: int | None) -> Iterator[Signal]:
    """Yield each row as it becomes an IMF. The row after it then holds the residue."""
    max_sifts, tolerance = (MOST_SIFTS, TOLERANCE) if sifts is None else (sifts, 0.0)
    places = np.empty(parts.shape[1] + 2 * _MIRRORED, np.int64)
    floor = RESIDUE_SHARE**2 * (parts[0] @ parts[0])
    for imf, residue in pairwise(parts):
        if imf @ imf <= floor or not _sift(imf, residue, places, max_sifts, tolerance):
            return
        yield imf


def _sift(
    imf: Signal, residue: Signal, places: NDArray[np.int64], max_sifts: int, tolerance: float
) -> bool:
    """Move the local mean from `imf` to `residue`; false if `imf` has too few extrema for that."""
    residue[:] = 0
    for done in range(max_sifts):
        count = _find_extrema(imf, places[_MIRRORED:])
        if count < 3:
            return done > 0
        knots = places[: count + 2 * _MIRRORED]
        cubics = np.empty((len(knots), 4))
        _mirror_ends(imf, knots, cubics)
        _fit_envelopes(knots, cubics)
        if _subtract_mean(imf, residue, knots, cubics) < tolerance:
            break
    return True


@kernel
def _find_extrema(x: Signal, places: NDArray[np.int64]) -> int:
    """Write the places of the turning points, a flat one by its middle, and count them.

    Maxima and minima alternate. A vectorised pass marks where the slope changes its sign, and
    the marks are then read eight at a time, since most words of eight hold none.
    """
    marks = np.zeros(len(x) // 8 * 8 + 8, np.uint8)
    for i in range(len(x) - 2):
        behind, here, ahead = x[i], x[i + 1], x[i + 2]
        marks[i + 1] = ((ahead > here) != (here > behind)) | ((ahead < here) != (here < behind))
    marked = 0
    for word, eight in enumerate(marks.view(np.uint64)):
        if eight:
            for i in range(8 * word, 8 * word + 8):
                places[marked] = i
                marked += marks[i]
    count = left = 0
    for k in range(marked):
        right = places[k]
        if x[right] != x[right - 1]:
            left = right
        flat_goes_on = x[right + 1] == x[right]
        if left and not flat_goes_on and (x[left - 1] > x[left]) == (x[right + 1] > x[right]):
            places[count] = (left + right) // 2
            count += 1
    return count


@kernel
def _mirror_ends(x: Signal, knots: NDArray[np.int64], cubics: Signal) -> None:
    """Fill the outer knots, and the height of every knot, after Rilling et al. 2003.

    The mirror stands at the outermost extremum. It moves to the end sample, which becomes a
    knot, if that sample lies outside the envelope or the mirrored knots would fall short of it.
    """
    count = len(knots) - 2 * _MIRRORED
    for k in range(_MIRRORED, _MIRRORED + count):
        cubics[k, 0] = x[knots[k]]
    for side in range(2):
        inward = 1 - 2 * side
        end = side * (len(x) - 1)
        outer = _MIRRORED + side * (count - 1)
        height, opposite = cubics[outer, 0], cubics[outer + inward, 0]
        outside = x[end] < opposite if height > opposite else x[end] > opposite
        reaches = count > 4 and inward * (2 * knots[outer] - knots[outer + 3 * inward] - end) <= 0
        at_extremum = reaches and not outside
        axis = knots[outer] if at_extremum else end
        for step in range(1, _MIRRORED + 1):
            new = outer - inward * step
            if at_extremum or step > 1:
                old = outer + inward * (step if at_extremum else step - 2)
                knots[new], cubics[new, 0] = 2 * axis - knots[old], cubics[old, 0]
            else:
                knots[new], cubics[new, 0] = end, x[end] if outside else opposite


@kernel(error_model="numpy", fastmath={"contract"})
def _fit_envelopes(knots: NDArray[np.int64], cubics: Signal) -> None:
    """Fit one natural cubic spline to the even knots and one to the odd, by Thomas's algorithm.

    Row k of `cubics` starts with knot k's height, and ends up as the coefficients, in powers of
    the distance from knot k, of the piece that runs to knot k + 2. Until then its second column
    holds the chord's slope and its last the eliminated upper diagonal.
    """
    count = len(knots)
    for k in range(count - 2):
        cubics[k, 1] = (cubics[k + 2, 0] - cubics[k, 0]) / (knots[k + 2] - knots[k])
    for k in range(2):
        cubics[k, 2] = cubics[k, 3] = cubics[count - 1 - k, 2] = 0.0
    for k in range(2, count - 2):
        left, right = knots[k] - knots[k - 2], knots[k + 2] - knots[k]
        pivot = 1 / (2 * (left + right) - left * cubics[k - 2, 3])
        cubics[k, 3] = right * pivot
        cubics[k, 2] = (3 * (cubics[k, 1] - cubics[k - 2, 1]) - left * cubics[k - 2, 2]) * pivot
    for k in range(count - 3, -1, -1):
        width, ahead = knots[k + 2] - knots[k], cubics[k + 2, 2]
        cubics[k, 2] -= cubics[k, 3] * ahead
        cubics[k, 1] -= width * (1 / 3) * (2 * cubics[k, 2] + ahead)
        cubics[k, 3] = (ahead - cubics[k, 2]) / (3 * width)


@kernel(error_model="numpy", fastmath={"contract", "reassoc"})
def _subtract_mean(x: Signal, residue: Signal, knots: NDArray[np.int64], cubics: Signal) -> float:
    """Move the envelopes' mean m from `x` to `residue`; return sum(m²) / sum(x²), of `x` before.

    Between two neighbouring knots the mean of the two splines is a single cubic.
    """
    change = energy = 0.0
    for k in range(1, len(knots) - 2):
        start, stop = max(knots[k], 0), len(x) if knots[k + 1] >= len(x) - 1 else knots[k + 1]
        if stop <= start or knots[k] >= len(x) - 1:
            continue
        gap = knots[k] - knots[k - 1]
        a, b, c, d = cubics[k - 1, 0], cubics[k - 1, 1], cubics[k - 1, 2], cubics[k - 1, 3]
        constant = (cubics[k, 0] + a + gap * (b + gap * (c + gap * d))) / 2
        slope = (cubics[k, 1] + b + gap * (2 * c + 3 * gap * d)) / 2
        quadratic = (cubics[k, 2] + c + 3 * gap * d) / 2
        cubic_term = (cubics[k, 3] + d) / 2
        for i in range(np.uint64(start), np.uint64(stop)):
            t = float(np.int64(i) - knots[k])
            mean = constant + t * (slope + t * (quadratic + t * cubic_term))
            change += mean * mean
            energy += x[i] * x[i]
            x[i] -= mean
            residue[i] += mean
    return change / energy
