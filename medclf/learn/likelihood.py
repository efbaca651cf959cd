"""Multinomial logistic regression by Newton's method, with the deviance and the Hessian.

Column selection and scorecards take hundreds of fits, each a step or two from the last, and need
their Hessians. scikit-learn gives none, and spends longer on checks than this on a fit.

A design is `(terms, n)`, its first term the constant 1. Coefficients are `(classes - 1, terms)`,
the first class being the reference. Flattened, they run class by class.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

CONVERGED = 1e-6  # a change of deviance that counts as none
SMOOTHING = 1e-3  # of one row in all
_BLOCK_ROWS = 1024


def smoothed_labels(codes: np.ndarray) -> np.ndarray:
    """The `(classes, n)` indicators of the classes, with `SMOOTHING` shared by all cells.

    On separable classes the plain likelihood has no maximum, and all sets of columns that separate
    them tie. This gives it one, and favours the wider margin. An ordinary fit is as good as
    unchanged, and unlike a ridge it minds neither units nor nearly collinear columns.
    """
    indicators = codes == np.arange(codes.max() + 1)[:, None]
    return indicators * (1 - SMOOTHING / len(codes)) + SMOOTHING / indicators.size


@dataclass
class Point:
    """The model at one set of coefficients. `truth` is each row's share in each class."""

    design: np.ndarray
    truth: np.ndarray
    coef: np.ndarray
    ridge: float = 0.0  # times the squared coefficients, but the constant's, is added to `deviance`

    def __post_init__(self) -> None:
        self.logits = self.coef @ self.design
        self.log_p = np.vstack([np.zeros(self.design.shape[1]), self.logits])
        self.log_p -= self.log_p.max(axis=0)
        self.p = np.exp(np.maximum(self.log_p, -300))  # subnormal numbers are very slow
        totals = self.p.sum(axis=0)
        self.p /= totals
        self.log_p -= np.log(totals)
        self.shrink = self.coef * self.ridge
        self.shrink[:, 0] = 0.0
        self.deviance = float(np.vdot(self.shrink, self.coef) - 2 * np.vdot(self.truth, self.log_p))

    @cached_property
    def information(self) -> np.ndarray:
        """The Hessian of half the deviance, `(classes - 1, terms, classes - 1, terms)`."""
        (terms, count), classes = self.design.shape, len(self.p)
        if classes == 2:
            weighted = self.design * np.sqrt(self.p[0] * self.p[1])
            blocks = (weighted @ weighted.T)[None, :, None]
        else:
            # One symmetric product gives the blocks between classes. Each row of blocks sums to
            # zero, which gives those on the diagonal without cancellation.
            whole = np.zeros((classes * terms, classes * terms))
            for start in range(0, count, _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                weighted = (self.p[:, None, rows] * self.design[:, rows]).reshape(len(whole), -1)
                whole -= weighted @ weighted.T
            blocks = whole.reshape(classes, terms, classes, terms)
            diagonal = np.einsum("ijik->ijk", blocks)
            diagonal[:] = 0.0
            diagonal -= blocks.sum(axis=2)
            blocks = blocks[1:, :, 1:].copy()
        np.einsum("ijij->ij", blocks)[:, 1:] += self.ridge
        return blocks

    def information_of(self, others: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """The part of the Hessian between two sets of terms, in the model or not."""
        p = self.p[1:]
        blocks = np.empty((len(p), len(others), len(p), len(terms)))
        for first in range(len(p)):
            weights = -p[first] * p[first:]
            weights[0] += p[first]
            for second, weight in enumerate(weights, first):
                blocks[first, :, second] = blocks[second, :, first] = (others * weight) @ terms.T
        return blocks

    def newton(
        self, design: np.ndarray, information: np.ndarray, start: np.ndarray, part: float = 1.0
    ) -> Step:
        """The Newton step from here to a model on `design`, which may have other terms.

        `information` is that design's at this point, and `start` any coefficients for it. See
        `forecast` for `part`.
        """
        p = self.p[1:]
        offset = start @ design - self.logits
        residual = self.truth[1:] - p * (1 + offset - (p * offset).sum(axis=0))
        move = _solve(information, residual @ design.T)
        return Step(start + move, *self.forecast(offset + move @ design, part))

    def forecast(self, shift: np.ndarray, part: float = 1.0) -> tuple[float, float]:
        """The deviance that a Newton step expects, and a lower bound of that on its design.

        To first order the step turns p into q = p (1 + change), which has the same moments as the
        truth. By duality, twice the entropy of such a q lies below every deviance on the design.
        That needs q >= 0. Entries that overshoot are charged extra, and when they carry much of
        the step's curvature, as a wild outlier does, the only bound is 0.

        Where p has those moments already, so has any `part` of the change, which overshoots less.
        """
        change = np.vstack([np.zeros(shift.shape[1]), shift]) - (self.p[1:] * shift).sum(axis=0)
        moved = self.p * change
        curvature = np.vdot(moved, change)
        expected = self.deviance - 2 * np.vdot((self.truth - self.p)[1:], shift) + curvature
        change *= part
        moved *= part
        overshoot = np.vdot(moved, change * (change < -1))
        if overshoot > 0.1 * part**2 * curvature:
            return float(expected), 0.0
        q = self.p + moved
        divergence = np.vdot(q, np.log(np.maximum(1 + change, 1e-300)) * (change > -1))
        divergence -= np.minimum(q, 0).sum()
        entropy = -np.vdot(q, self.log_p) - divergence
        return float(expected), max(float(2 * entropy - 10 * overshoot), 0.0)


@dataclass
class Step:
    """Where a Newton step leads, the deviance expected there, and one that cannot be beaten."""

    coef: np.ndarray
    expected: float
    floor: float


def maximise(
    point: Point, *, to_beat: float = np.inf, tolerance: float = CONVERGED
) -> tuple[Point, float]:
    """Newton's method from `point`; gives the last point and a lower bound of the deviance.

    It stops early, with the bound above `to_beat`, once the deviance cannot get below that.
    """
    for _ in range(200):
        gradient = (point.truth[1:] - point.p[1:]) @ point.design.T - point.shrink
        move = _solve(point.information, gradient)
        if to_beat < np.inf and (bound := point.forecast(move @ point.design)[1]) > to_beat:
            return point, bound
        if (promised := float(np.vdot(gradient, move))) < tolerance:
            break
        better = _line_search(point, move, promised)
        if better is point:
            break
        point = better
    return point, point.deviance


def regress(design: np.ndarray, target: np.ndarray, start: np.ndarray, *, ridge: float) -> Point:
    """Ridge regression for two classes; `target` is each row's share in the second."""
    truth = np.stack([1.0 - target, target])
    return maximise(Point(design, truth, start[None].astype(float), ridge), tolerance=0.01)[0]


def _solve(information: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    hessian = information.reshape(gradient.size, gradient.size).copy()
    hessian.flat[:: gradient.size + 1] += 1e-12 * (1 + hessian.diagonal().max())
    return np.linalg.solve(hessian, gradient.ravel()).reshape(gradient.shape)


def warm_start(design: np.ndarray, truth: np.ndarray, step: Step) -> Point:
    """The point where a step leads; or if it overshot, nearer to 0 while that is better."""
    point = Point(design, truth, step.coef)
    if point.deviance < 1.1 * step.expected:
        return point
    while (shrunk := Point(design, truth, point.coef / 2)).deviance < point.deviance - CONVERGED:
        point = shrunk
    return point


def _line_search(start: Point, move: np.ndarray, promised: float) -> Point:
    """A lower point along `move`: shorter if need be, longer while the deviance keeps falling."""

    def along(length: float) -> Point:
        return Point(start.design, start.truth, start.coef + length * move, start.ridge)

    length, point = 1.0, along(1.0)
    if start.deviance - point.deviance > 1.15 * promised:
        while length < 8 and (further := along(2 * length)).deviance < point.deviance:
            length, point = 2 * length, further
    while not point.deviance < start.deviance:
        length /= 4
        if length < 1e-12:
            return start
        point = along(length)
    return point
