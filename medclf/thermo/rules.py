"""A rule: a function with an interval, and how many training samples met it."""

from dataclasses import dataclass

import numpy as np

from medclf.thermo.functions import MISSING, OPEN, Function, degrees
from medclf.thermo.informativeness import Measure, informativeness
from medclf.thermo.mining import inside

LEAST_INFORMATIVENESS = 3.0  # the study's filter
MAX_GAP = 0.2  # by which a function may be measured in a larger share of ill than of healthy


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Met by a side whose value lies from `low` to `high` hundredths of a degree, ends included."""

    function: Function
    low: int
    high: int
    weight: float  # what it adds to a total: points, or informativeness
    decisive: bool  # a characteristic rule of the two-stage classifier: enough by itself
    ill: int  # training samples that met it
    healthy: int
    all_ill: int  # training samples on which the function could be measured
    all_healthy: int
    informativeness: float

    @classmethod
    def counted(
        cls,
        function: Function,
        values: np.ndarray,
        interval: tuple[int, int],
        ill: np.ndarray,
        measure: Measure,
        *,
        weight: float,
        decisive: bool = False,
    ) -> Rule:
        """The rule with its counts on the function's (sides, n) values."""
        met, known = inside(values, *interval).any(axis=0), (values != MISSING).any(axis=0)
        s, h, P, N = (int(np.count_nonzero(a & b)) for a in (met, known) for b in (ill, ~ill))
        return cls(
            function=function,
            low=int(interval[0]),
            high=int(interval[1]),
            weight=weight,
            decisive=decisive,
            ill=s,
            healthy=h,
            all_ill=P,
            all_healthy=N,
            informativeness=informativeness(s, h, P, N, measure),
        )

    @property
    def interval(self) -> str:
        """Such as `[0.8, inf)`, in °C."""
        low = f"[{degrees(self.low)}" if self.low > -OPEN else "(-inf"
        high = f"{degrees(self.high)}]" if self.high < OPEN else "inf)"
        return f"{low}, {high}"

    @property
    def limits(self) -> str:
        """Such as `at least 0.8 °C warmer`."""
        return self.function.phrase.limits(self.low, self.high)

    @property
    def sentence(self) -> str:
        """The rule as a doctor would say it."""
        return self.function.phrase.say(self.limits)

    @property
    def sensitivity(self) -> float:
        """The share of the ill that met it."""
        return self.ill / max(self.all_ill, 1)

    @property
    def specificity(self) -> float:
        """The share of the healthy that did not."""
        return 1 - self.healthy / max(self.all_healthy, 1)


def one_sided(function: Function, sides: int) -> bool:
    """Whether the function's low values only repeat its high ones, seen from the other side."""
    return sides == 2 and function.swapped == "negated"


def measured_alike(values: np.ndarray, ill: np.ndarray) -> np.ndarray:
    """Which functions are not measured far more often in the ill than in the healthy.

    A rule on one of the others would be met, or not, mostly by who was measured.
    """
    known = ((function != MISSING).any(axis=0) for function in values)
    counts = np.array(
        [(np.count_nonzero(row & ill), np.count_nonzero(row & ~ill)) for row in known]
    )
    return counts[:, 0] / ill.sum() - counts[:, 1] / (~ill).sum() <= MAX_GAP


def without_gaps(values: np.ndarray, *, seed: int) -> np.ndarray:
    """Give each sample that lacks a function the values of another, drawn without regard to class.

    Rules are chosen on these. Were the gaps left, a rule that nearly everyone meets would look
    good wherever one class is measured less completely than the other.
    """
    gapped = np.flatnonzero(values.min(axis=(1, 2)) == MISSING)
    if not len(gapped):
        return values
    filled = values.copy()
    draws = np.random.default_rng(seed).uniform(size=(values.shape[2],))
    for index in gapped:
        lacking = (values[index] == MISSING).any(axis=0)
        donors = np.flatnonzero(~lacking)
        if len(donors):
            chosen = donors[(draws[lacking] * len(donors)).astype(int)]
            filled[index][:, lacking] = values[index][:, chosen]
    return filled
