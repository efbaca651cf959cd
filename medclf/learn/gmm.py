"""A Gaussian mixture for each class, its size and form chosen by BIC (Fraley and Raftery 2002).

One fit tries up to 17 mixtures a class, so the EM loop is compiled. Rows come by column, `(p, n)`.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from medclf.core.compiled import kernel
from medclf.core.parameters import POSITIVE, among, whole
from medclf.core.wording import aligned
from medclf.learn.base import Classifier, Columns, require

FORMS = ("spherical", "diag", "full", "tied")  # as scikit-learn names them
MAX_CORRELATED_COLUMNS = 200  # above this, "tied" and "full" are not tried


class _Mixture(NamedTuple):
    shares: np.ndarray  # (components,)
    means: np.ndarray  # (components, p)
    factors: np.ndarray  # (components, p, p) Cholesky factors, or (components, p, 1) deviations


@dataclass(repr=False, eq=False)
class Gmm(Classifier):
    """Bayes' rule on a mixture per class, of 1 to `components` Gaussians on standardised columns.

    `form` fixes the covariance form; by default the BIC chooses that too. A form stops growing
    once two more components have not helped. Each variance gains `floor`, and the variance of the
    column's rounding (its usual step squared, over 12), or a component could collapse on a column
    that is collinear or takes few values.
    """

    components: Annotated[int, whole(1, 50)] = 5
    form: Annotated[str | None, among(*FORMS, None)] = None
    floor: Annotated[float, POSITIVE] = 1e-6
    random_state: int = 0

    grid: ClassVar = {"components": [1, 5], "floor": [1e-6, 1e-2, 0.1, 0.5]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, columns: Columns = None) -> Self:
        """Weights set the priors of the classes, and leave their mixtures alone."""
        X, codes, weights = self._weighted(X, y, sample_weight)
        table = self._encode(X, columns, "standard").T
        steps = [np.diff(np.unique(values)) for values in table]
        floors = self.floor + np.array([np.median(s) ** 2 / 12 if len(s) else 1.0 for s in steps])
        rng = np.random.default_rng(self.random_state)
        chosen = [
            self._choose(np.ascontiguousarray(table[:, codes == code]), floors, rng)
            for code in range(len(self.classes_))
        ]
        self.priors_ = np.bincount(codes, weights) / weights.sum()
        self.bics_, self.forms_, mixtures = map(list, zip(*chosen, strict=True))
        self.shares_, self.means_, self.factors_ = map(list, zip(*mixtures, strict=True))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        table = np.ascontiguousarray(self._encoded(X).T)
        width, scores = len(table), np.empty((len(self.classes_), table.shape[1]))
        for score, *parts in zip(scores, self.shares_, self.means_, self.factors_, strict=True):
            mixture = _Mixture(*parts)
            size = len(mixture.shares)
            require(size > 0 and mixture.means.shape == (size, width))
            require(mixture.factors.shape in [(size, width, 1), (size, width, width)])
            _expect(table, mixture, np.empty((size, len(score))), score)
        return softmax(scores.T + np.log(np.maximum(self.priors_, 1e-300)), axis=1)

    def describe(self) -> str:
        """The mixture chosen for each class."""
        figures = zip(self.classes_, self.shares_, self.forms_, self.bics_, strict=True)
        rows = [[str(name), str(len(s)), form, f"{bic:.1f}"] for name, s, form, bic in figures]
        return aligned(["Class", "Components", "Covariance", "BIC"], rows)

    def _choose(
        self, table: np.ndarray, floors: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, str, _Mixture]:
        """The mixture of lowest BIC for one class's rows, after its BIC and form."""
        width, count = table.shape
        # For a class too small to estimate its variances, that of the whole table serves.
        broad = _Mixture(np.ones(1), table.mean(axis=1)[None], np.ones((1, width, 1)))
        best = math.inf, "spherical", broad
        forms = FORMS if width <= MAX_CORRELATED_COLUMNS else FORMS[:2]
        records = dict.fromkeys([self.form] if self.form else forms, (math.inf, 1))
        for size in range(1, min(self.components, max(count // 3, 1)) + 1):
            growing = [form for form, (_, at) in records.items() if size - at <= 2]
            start = _k_means(table, size, rng) if growing else table[:0]
            for form in growing:
                bic, mixture = _fit_mixture(table, start, form, floors)
                records[form] = min(records[form], (bic, size))
                if bic < best[0]:
                    best = bic, form, mixture
        return best


def _k_means(table: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Memberships `(size, n)` from a few rounds of k-means, started at random rows."""
    centres = table[:, rng.choice(table.shape[1], size, replace=False)].T
    for _ in range(8):
        nearest = ((centres**2).sum(axis=1)[:, None] / 2 - centres @ table).argmin(axis=0)
        members = (nearest == np.arange(size)[:, None]).astype(np.float64)
        centres = members @ table.T / np.maximum(members.sum(axis=1), 1)[:, None]
    return members


def _fit_mixture(
    table: np.ndarray, start: np.ndarray, form: str, floors: np.ndarray
) -> tuple[float, _Mixture]:
    """The BIC and the mixture that EM reaches; the BIC is infinite if rows are too few for it."""
    (width, count), size = table.shape, len(start)
    triangle = width * (width + 1) // 2
    # The covariances' free parameters, the fewest rows in a component, and a factor's columns.
    free, fewest, depth = {
        "spherical": (size, 3, 1),
        "diag": (size * width, 3, 1),
        "tied": (triangle, 3, width),
        "full": (size * triangle, width + 2, width),
    }[form]
    mixture = _Mixture(np.zeros(size), np.zeros((size, width)), np.zeros((size, width, depth)))
    if depth > 1 and count <= width + size:
        return math.inf, mixture
    likelihood = _em(
        table, start.copy(), mixture, floors, form == "spherical", form == "tied", fewest - 0.5
    )
    return -2 * likelihood + (free + size * width + size - 1) * math.log(count), mixture


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _expect(table: np.ndarray, mixture: _Mixture, members: np.ndarray, density: np.ndarray) -> None:
    """Fill in each row's membership of each component, and its log density."""
    (width, count), depth = table.shape, mixture.factors.shape[2]
    whitened = np.empty((width, count))
    for part in range(len(members)):
        factor, squares = mixture.factors[part], members[part]
        constant = math.log(mixture.shares[part]) - width * math.log(2 * math.pi) / 2
        squares[:] = 0.0
        for column in range(width):
            line, values, mean = whitened[column], table[column], mixture.means[part, column]
            for row in range(count):
                line[row] = values[row] - mean
            for earlier in range(column if depth > 1 else 0):
                slope, done = factor[column, earlier], whitened[earlier]
                for row in range(count):
                    line[row] -= slope * done[row]
            inverse = 1 / factor[column, min(column, depth - 1)]
            constant += math.log(inverse)
            for row in range(count):
                line[row] *= inverse
                squares[row] += line[row] ** 2
        for row in range(count):
            squares[row] = constant - squares[row] / 2
    for row in range(count):
        top, total = members[0, row], 0.0
        for part in range(1, len(members)):
            top = max(top, members[part, row])
        for part in range(len(members)):
            members[part, row] = math.exp(max(members[part, row] - top, -100.0))
            total += members[part, row]
        for part in range(len(members)):
            members[part, row] /= total
        density[row] = top + math.log(total)


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _moments(table: np.ndarray, members: np.ndarray, mixture: _Mixture) -> None:
    """Fill in shares and means, and put the lower triangles of the covariances in `factors`."""
    (width, count), depth = table.shape, mixture.factors.shape[2]
    centred, weighted = np.empty((width, count)), np.empty(count)
    for part in range(len(members)):
        weights, total = members[part], 1e-300
        for row in range(count):
            total += weights[row]
        mixture.shares[part] = total / count
        for column in range(width):
            line, values, mean = centred[column], table[column], 0.0
            for row in range(count):
                mean += weights[row] * values[row]
            mixture.means[part, column] = mean = mean / total
            for row in range(count):
                line[row] = values[row] - mean
                weighted[row] = line[row] * weights[row]
            for other in range(0 if depth > 1 else column, column + 1):
                product, partner = 0.0, centred[other]
                for row in range(count):
                    product += weighted[row] * partner[row]
                mixture.factors[part, column, min(other, depth - 1)] = product / total


@kernel(error_model="numpy")
def _factorise(mixture: _Mixture, floors: np.ndarray, spherical: bool, tied: bool) -> None:
    """Pool the covariances as the form asks, raise their diagonals, and take their roots."""
    factors = mixture.factors
    size, width, depth = factors.shape
    for column in range(width if tied else 0):
        for other in range(min(column + 1, depth)):
            pooled = 0.0
            for part in range(size):
                pooled += mixture.shares[part] * factors[part, column, other]
            factors[:, column, other] = pooled
    for factor in factors:
        average = 0.0
        for column in range(width):
            factor[column, min(column, depth - 1)] += floors[column]
            average += factor[column, min(column, depth - 1)] / width
        for column in range(width):
            remainder = average if spherical else factor[column, min(column, depth - 1)]
            for other in range(column if depth > 1 else 0):
                entry = factor[column, other]
                for earlier in range(other):
                    entry -= factor[column, earlier] * factor[other, earlier]
                factor[column, other] = entry / factor[other, other]
                remainder -= factor[column, other] ** 2
            factor[column, min(column, depth - 1)] = math.sqrt(max(remainder, 1e-14))


@kernel
def _em(
    table: np.ndarray,
    members: np.ndarray,
    mixture: _Mixture,
    floors: np.ndarray,
    spherical: bool,
    tied: bool,
    fewest: float,
) -> float:
    """Fit `mixture` in place; gives its log likelihood, or -inf if a component got too few rows."""
    density = np.empty(table.shape[1])
    likelihood = -math.inf
    for _ in range(100):
        _moments(table, members, mixture)
        for share in mixture.shares:
            if share * len(density) < fewest:
                return -math.inf
        _factorise(mixture, floors, spherical, tied)
        _expect(table, mixture, members, density)
        before, likelihood = likelihood, density.sum()
        if likelihood - before < 1e-3 * len(density):
            break
    return likelihood
