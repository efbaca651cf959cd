"""The test against chance: the whole evaluation again, with the labels shuffled."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from medclf.assess.scoring import class_numbers
from medclf.core import events
from medclf.core.dataset import Dataset
from medclf.core.folds import class_counts
from medclf.core.metrics import Ints


@dataclass(frozen=True)
class Permutation:
    """The scores with shuffled labels, and the p-value of the real one among them."""

    scores: list[float]
    p: float


def shuffled_rows(truth: Ints, groups: Ints, random: np.random.Generator) -> Ints:
    """For each row, the row whose label it takes under the null hypothesis.

    Patients with one label exchange it with each other. A patient with several has them shuffled
    among their own rows.
    """
    _, firsts, patients = np.unique(groups, return_index=True, return_inverse=True)
    single = np.count_nonzero(class_counts(truth, patients, int(truth.max()) + 1), axis=1) == 1
    donors = firsts.copy()
    donors[single] = random.permutation(firsts[single])
    within = np.empty_like(truth)
    within[np.argsort(patients, kind="stable")] = np.lexsort((random.random(len(truth)), patients))
    return np.where(single[patients], donors[patients], within)


def permutation_test(
    data: Dataset, score: Callable[[Dataset], float], observed: float, count: int, *, seed: int
) -> Permutation:
    """Call `score` on `count` shuffles. p = (1 + those as good as `observed`) / (1 + count)."""
    random = np.random.default_rng([seed, 3])
    truth, scores = class_numbers(data.y, data.classes), []
    with events.progress("Shuffling labels", count) as advance:
        for _ in range(count):
            rows = shuffled_rows(truth, data.groups, random)
            subclasses = None if data.subclasses is None else data.subclasses[rows]
            scores.append(score(replace(data, y=data.y[rows], subclasses=subclasses)))
            advance(1)
    as_good = sum(not value < observed - 1e-12 for value in scores)
    return Permutation(scores, (1 + as_good) / (1 + count))
