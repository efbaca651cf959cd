"""A diagnostic function: how it is computed, written as a formula and said in words.

Every function describes one side ("own"), possibly against the other side and the reference
points. Values are whole hundredths of a degree. That is a tenth of what the instruments resolve,
and it makes equal differences equal: in floats, 35.1 - 34.4 is not 35.2 - 34.5.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from medclf.thermo.sensors import Sensors, Site, View

MISSING = -32768  # the least int16, so that the larger of two sides is the one that is known
OPEN = 32767  # -OPEN and OPEN stand for the missing end of a half-line
_ROWS_AT_ONCE = 4096

LAYERS: dict[str, dict[str, float]] = {
    "deep": {"deep": 1},
    "skin": {"skin": 1},
    "gradient": {"deep": 1, "skin": -1},
    "both": {"deep": 0.5, "skin": 0.5},
}
# Whose temperatures a term takes. Each entry: sides with their weights, and the formula.
SOURCES: dict[str, tuple[dict[str, float], str]] = {
    "own": ({"own": 1}, "{0}"),
    "other": ({"other": 1}, "other.{0}"),
    "asymmetry": ({"own": 1, "other": -1}, "{0} - other.{0}"),
    "reference": ({"reference": 1}, "{0}"),
}


def _mean(values: np.ndarray) -> np.ndarray:
    # Added point by point, so that the rounding does not depend on the number of rows.
    return sum(values[1:], values[0]) / len(values)


def _rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(_mean(values * values))


STATISTICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": _mean,
    "rms": _rms,
    "meanabs": lambda values: _mean(np.abs(values)),
    "sd": lambda values: _rms(values - _mean(values)),
    "range": lambda values: np.ptp(values, axis=0),
    "roughness": lambda values: _rms(values - np.roll(values, 1, axis=0)),
    "max": lambda values: values.max(axis=0),
    "min": lambda values: values.min(axis=0),
}


class Term(NamedTuple):
    """A statistic of one layer over some points. `label` stands for the points in formulas."""

    statistic: str
    layer: str
    source: str
    points: tuple[str, ...]
    label: str

    @property
    def formula(self) -> str:
        """Such as `mean(deep[6,7,8])`."""
        values = SOURCES[self.source][1].format(f"{self.layer}[{self.label}]")
        return values if len(self.points) == 1 else f"{self.statistic}({values})"

    def weights(self) -> list[tuple[str, str, float]]:
        """The depths and sides that are summed at each point."""
        return [
            (depth, side, a * b)
            for depth, a in LAYERS[self.layer].items()
            for side, b in SOURCES[self.source][0].items()
        ]

    def at(self, point: str, view: View) -> np.ndarray:
        """The (sides, n) values at one point, before the statistic is taken."""
        first, *rest = (weight * view[depth, side, point] for depth, side, weight in self.weights())
        return sum(rest, first)


class Phrase(NamedTuple):
    """A sentence with a gap for an amount. `words` tell the sign; a magnitude has none."""

    before: str
    after: str
    words: tuple[str, str] | None = None  # for a positive and for a negative value

    def amount(self, value: int) -> str:
        """Such as `1.6 °C warmer`."""
        if self.words is None:
            return f"{degrees(value)} °C"
        return f"{degrees(abs(value))} °C {self.words[value < 0]}"

    def limits(self, low: int, high: int) -> str:
        """An interval in words.

        >>> Phrase("", "", ("warmer", "cooler")).limits(-OPEN, -80)
        'at least 0.8 °C cooler'
        """
        if low > -OPEN and high < OPEN:
            return f"between {self.amount(low)} and {self.amount(high)}"
        rising = low > -OPEN
        limit = low if rising else high
        if self.words is None:
            return f"{'at least' if rising else 'at most'} {self.amount(limit)}"
        if limit == 0:
            return f"no {self.words[rising]}"
        return f"{'at least' if rising == (limit > 0) else 'no more than'} {self.amount(limit)}"

    def say(self, amount: str) -> str:
        """The whole sentence."""
        return f"{self.before} {amount}{self.after}"


@dataclass(frozen=True, slots=True)
class Function:
    """One term, or one less another, possibly as an absolute value."""

    name: str
    group: str
    terms: tuple[Term, ...]
    phrase: Phrase
    focus: tuple[str, ...] = ()  # the points that it is about; none if about the whole organ
    # What exchanging the sides does to the value, where that is known without the data.
    swapped: Literal["same", "negated"] | None = None
    absolute: bool = False

    @property
    def formula(self) -> str:
        """Such as `deep[0] - mean(deep[6,7,8])`."""
        text = " - ".join(term.formula for term in self.terms)
        return f"abs({text})" if self.absolute else text

    @property
    def sites(self) -> tuple[Site, ...]:
        """The temperatures that it needs."""
        needed = (
            (depth, side, point)
            for term in self.terms
            for depth, side, _ in term.weights()
            for point in term.points
        )
        return tuple(dict.fromkeys(needed))

    def spots(self, view: View) -> np.ndarray | None:
        """The (sides, n) points that contribute most to the statistic; None for a mean."""
        term = next((term for term in self.terms if term.statistic != "mean"), None)
        if term is None:
            return None
        values = np.stack([term.at(point, view) for point in term.points])
        weight = {"max": values, "min": -values, "rms": abs(values), "meanabs": abs(values)}
        return np.array(term.points)[
            weight.get(term.statistic, abs(values - _mean(values))).argmax(axis=0)
        ]


def degrees(hundredths: int) -> str:
    """A value in °C, with a second decimal only where it is needed.

    >>> degrees(160), degrees(-85)
    ('1.6', '-0.85')
    """
    return f"{hundredths / 100:.{2 if hundredths % 10 else 1}f}"


def measure(functions: Sequence[Function], sensors: Sensors, X: np.ndarray) -> np.ndarray:
    """Values of the functions on (n, sites) temperatures in °C.

    Returns (functions, sides, n) int16 in 0.01 °C, with two sides (right, left) for whole exams
    and one otherwise. A function that needs a missing or impossible temperature is `MISSING`.
    """
    values = np.empty((len(functions), 1 + sensors.per_exam, len(X)), np.int16)
    for start in range(0, len(X), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        value_of = _cached_terms(sensors.view(X[rows]))
        for function, out in zip(functions, values, strict=True):
            first, *rest = map(value_of, function.terms)
            value = np.rint(first - rest[0] if rest else first)
            out[:, rows] = np.fmax(np.abs(value) if function.absolute else value, MISSING)
    return values


def _cached_terms(view: View) -> Callable[[Term], np.ndarray]:
    """Computes each term, and each layer at each point, once."""
    at: dict[tuple[str, str, str], np.ndarray] = {}
    terms: dict[Term, np.ndarray] = {}

    def value_of(term: Term) -> np.ndarray:
        if term not in terms:
            keys = [(term.layer, term.source, point) for point in term.points]
            at.update({key: term.at(key[2], view) for key in keys if key not in at})
            terms[term] = STATISTICS[term.statistic](np.array([at[key] for key in keys]))
        return terms[term]

    return value_of
