"""The informativeness of a rule that is met by `s` of `P` ill and `h` of `N` healthy samples.

- statistical: -ln(C(P, s) C(N, h) / C(P + N, s + h))
- heuristic: (s / P) / (max(h, 1) / N)
- entropic: the information gain in bits, times P + N

A rule that is met by no larger a share of the ill than of the healthy scores 0.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from medclf.core.compiled import kernel
from medclf.core.errors import UsageError
from medclf.core.settings import names, one_of

MEASURES = ("statistical", "heuristic", "entropic")
MEANS = ("harmonic", "geometric")


class Measure(NamedTuple):
    """Which of the three measures are averaged, and how."""

    statistical: bool = True
    heuristic: bool = True
    entropic: bool = True
    geometric: bool = False

    @classmethod
    def of(cls, measures: str | Sequence[str], mean: str = "harmonic") -> Self:
        """From names, such as `"statistical,entropic"`, and the name of a mean."""
        listed = measures if isinstance(measures, list | tuple) else str(measures)
        chosen = [one_of("informativeness", str(name), MEASURES) for name in names(listed)]
        if not chosen:
            raise UsageError(f"informativeness needs one or more of: {', '.join(MEASURES)}.")
        statistical, heuristic, entropic = (name in chosen for name in MEASURES)
        return cls(statistical, heuristic, entropic, one_of("mean", mean, MEANS) == "geometric")


@lru_cache(maxsize=4)
def log_tables(count: int) -> np.ndarray:
    """Rows of ln k! and of k log2 k, for k from 0 to `count`."""
    k = np.maximum(np.arange(count + 1), 1)
    return np.stack([np.cumsum(np.log(k), dtype=np.longdouble).astype(float), k * np.log2(k)])


def informativeness(s: int, h: int, P: int, N: int, measure: Measure) -> float:
    """The informativeness of one rule.

    >>> round(informativeness(2, 0, 2, 2, Measure.of("entropic")), 9)
    4.0
    """
    if not (0 <= s <= P and 0 <= h <= N):
        raise ValueError(f"A rule cannot hold {s} of {P} and {h} of {N} samples.")
    return float(score(int(s), int(h), int(P), int(N), measure, log_tables(int(P + N))))


@kernel(error_model="numpy")
def score(s: int, h: int, P: int, N: int, measure: Measure, logs: np.ndarray) -> float:
    """`informativeness` for compiled loops; `logs` is `log_tables` of P + N or more."""
    if s * N <= h * P:
        return 0.0
    statistical = max(-_contingency_sum(logs, 0, s, h, P, N), 1e-300)
    heuristic = s * N / (max(h, 1) * P)
    entropic = max(-_contingency_sum(logs, 1, s, h, P, N), 1e-300)
    count, product, reciprocals = 0, 1.0, 0.0
    for used, value in (
        (measure.statistical, statistical),
        (measure.heuristic, heuristic),
        (measure.entropic, entropic),
    ):
        if used:
            count += 1
            product *= value
            reciprocals += 1 / value
    return product ** (1 / count) if measure.geometric else count / reciprocals


@kernel
def _contingency_sum(logs: np.ndarray, row: int, s: int, h: int, P: int, N: int) -> float:
    """The sum of f over the 2x2 table's margins, less that over its cells and its total.

    For f = ln k! (row 0) this is the log of the table's hypergeometric probability; for
    f = k log2 k (row 1), minus its mutual information times P + N.
    """
    margins = logs[row, P] + logs[row, N] + logs[row, s + h] + logs[row, P + N - s - h]
    cells = logs[row, s] + logs[row, h] + logs[row, P - s] + logs[row, N - h]
    return margins - cells - logs[row, P + N]
