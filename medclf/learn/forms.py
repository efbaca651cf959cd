"""The few general forms to which estimators reduce themselves, for programs in other languages.

An estimator's `as_forms()` is a list of them. Each takes the numbers of one row, with NaN for a
missing one, and gives numbers to the next. The list is empty if the estimator has no such form.
`report/templates/forms.js` applies them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

Indices = set[int] | None  # None stands for all


@dataclass(frozen=True)
class Form:
    """One step. Its fields are plain data or arrays."""

    def needs(self, outputs: Indices) -> Indices:
        """The inputs on which these outputs depend."""
        return None


def of(estimator: Any) -> list[Form]:
    """The forms of a fitted estimator; none if it cannot be put that way."""
    return estimator.as_forms() if hasattr(estimator, "as_forms") else []


def needed(forms: Sequence[Form], outputs: Indices = None) -> Indices:
    """The inputs on which the result of a list of forms depends."""
    for form in reversed(forms):
        outputs = form.needs(outputs)
    return outputs


class Field(NamedTuple):
    """How a form asks for a column. An estimator that names its own inputs has `fields()`."""

    label: str
    group: str = ""
    unit: str = ""
    limits: tuple[float, float] = (-np.inf, np.inf)  # a value outside them counts as missing


def _among(items: Sequence[Any], outputs: Indices) -> Sequence[Any]:
    return items if outputs is None else [items[index] for index in outputs]


@dataclass(frozen=True)
class Encode(Form):
    """What an `Encoder` does; the fields are its attributes."""

    fill: np.ndarray
    seen: dict[str, np.ndarray]
    sources: np.ndarray
    codes: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    def needs(self, outputs: Indices) -> Indices:
        return set(_among(self.sources.tolist(), outputs))


@dataclass(frozen=True)
class Linear(Form):
    """Each output is its `bias` plus a sum of (input, weight) `terms`."""

    terms: list[list[tuple[int, float]]]
    bias: list[float]

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray | float = 0.0) -> Self:
        """From an (outputs, inputs) matrix."""
        terms = [
            [(i, weight) for i, weight in enumerate(row) if weight] for row in weights.tolist()
        ]
        return cls(terms, np.broadcast_to(bias, len(terms)).tolist())

    @classmethod
    def picking(cls, inputs: Sequence[int | None]) -> Self:
        """These inputs as they are, and 0 for `None`."""
        return cls([[] if i is None else [(int(i), 1.0)] for i in inputs], [0.0] * len(inputs))

    def needs(self, outputs: Indices) -> Indices:
        return {index for terms in _among(self.terms, outputs) for index, _ in terms}


@dataclass(frozen=True)
class Each(Form):
    """A function of each number, with its `arguments`.

    `single` rounds to single precision and `rint` to a whole number; `logistic` is the sigmoid, and
    `log` takes a floor.
    """

    function: str
    arguments: tuple[float, ...] = ()

    def needs(self, outputs: Indices) -> Indices:
        return outputs


@dataclass(frozen=True)
class Bins(Form):
    """The number of the first of its `edges` that an input does not pass, where it has edges."""

    edges: dict[str, np.ndarray]

    def needs(self, outputs: Indices) -> Indices:
        return outputs


@dataclass(frozen=True)
class Statistics(Form):
    """Each output is a statistic of some inputs: mean, rms, meanabs, sd, range, roughness, max or
    min. `roughness` is the root mean square of the steps round a ring."""

    groups: list[tuple[str, list[int]]]

    def needs(self, outputs: Indices) -> Indices:
        return {index for _, inputs in _among(self.groups, outputs) for index in inputs}


@dataclass(frozen=True)
class Trees(Form):
    """The sum of the `leaves` that a row reaches from each of `roots`, as `width` outputs.

    A node tests an input, or is a leaf (-1) whose first child is its row of `leaves`. A value over
    the node's cut takes the second child; without a cut (NaN) it is the child's number. A missing
    one takes all, by their `shares`. Leaves narrower than `width` fill the outputs in turn.
    `labels` say in words what leads to each node.
    """

    roots: np.ndarray
    tests: np.ndarray
    cuts: np.ndarray
    children: Any
    leaves: np.ndarray
    width: int
    shares: np.ndarray | None = None
    labels: list[str] | None = None

    def needs(self, outputs: Indices) -> Indices:
        return set(np.unique(self.tests).tolist()) - {-1}


class Line(NamedTuple):
    """Met if any of `inputs` lies in any of `intervals`, ends included. It may set a least risk."""

    inputs: list[int]
    intervals: list[tuple[float, float]]
    points: float
    text: str
    worth: str  # the points in words
    floor: float = 0.0
    places: Sequence[str] = ()  # names that tell several inputs apart


class Card(NamedTuple):
    """The log odds are `intercept + slope * total`."""

    lines: list[Line]
    intercept: float
    slope: float


@dataclass(frozen=True)
class Points(Form):
    """The risk by each of the `cards`."""

    cards: list[Card]

    def needs(self, outputs: Indices) -> Indices:
        return {index for card in self.cards for line in card.lines for index in line.inputs}


@dataclass(frozen=True)
class Blend(Form):
    """The weighted sum of what several lists of forms give."""

    members: list[list[Form]]
    weights: np.ndarray

    def needs(self, outputs: Indices) -> Indices:
        inputs = [needed(member) for member in self.members]
        return None if None in inputs else set().union(*filter(None, inputs))


@dataclass(frozen=True)
class Shares(Form):
    """Numbers to probabilities: each over their sum, after `exponent` if that is set (softmax)."""

    exponent: bool = False


SOFTMAX = Shares(exponent=True)


def two_classes(index: int) -> Linear:
    """From the probability of one of two classes to those of both."""
    second = np.arange(2) == index
    return Linear.of(np.where(second, 1.0, -1.0)[:, None], np.where(second, 0.0, 1.0))


def raised(power: float, shifts: np.ndarray, floor: float = 1e-300) -> list[Form]:
    """From probabilities p to softmax(power log p + shifts)."""
    return [Each("log", (floor,)), Linear.of(power * np.eye(len(shifts)), shifts), SOFTMAX]
