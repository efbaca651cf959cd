"""What an estimator's parameters may be, checked when it is fitted.

A parameter is a dataclass field with its rule: `k: Annotated[int, whole(1, 100)] = 5`. A subclass
that gives it another default keeps the rule.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from inspect import get_annotations
from numbers import Integral, Real
from typing import Any, NamedTuple

from medclf.core.errors import UsageError

Params = Mapping[str, object]
Grid = Mapping[str, Sequence[object]]  # the values that tuning tries for each parameter


class Rule(NamedTuple):
    """A test of a value, and the words that tell a user what passes it."""

    passes: Callable[[Any], bool]
    wanted: str


def whole(low: int, high: int) -> Rule:
    """An integer from `low` to `high`."""
    return Rule(
        lambda value: _is(value, Integral) and low <= value <= high,
        f"a whole number from {low:,} to {high:,}",
    )


def between(low: float, high: float) -> Rule:
    """A number from `low` to `high`."""
    return Rule(
        lambda value: _is(value, Real) and low <= value <= high,
        f"a number from {low:g} to {high:g}",
    )


def among(*choices: Any) -> Rule:
    """One of the given values."""
    return Rule(lambda value: value in choices, " or ".join(map(str, choices)))


def either(first: Rule, second: Rule) -> Rule:
    """A value that passes one of two rules."""
    return Rule(
        lambda value: first.passes(value) or second.passes(value),
        f"{first.wanted}, or {second.wanted}",
    )


def optional(rule: Rule) -> Rule:
    """The same rule, passing `None` too."""
    return Rule(lambda value: value is None or rule.passes(value), rule.wanted)


POSITIVE = Rule(lambda value: _is(value, Real) and 0 < value < math.inf, "a number above 0")
SWITCH = Rule(lambda value: value in (True, False), "true or false")
SCALE = among("standard", "range", None)


def check_parameters(estimator: Any) -> None:
    """Raise `UsageError` unless each parameter passes its rule."""
    for name, rule in _rules(estimator.__class__).items():
        value = getattr(estimator, name)
        if not rule.passes(value):
            kind = type(estimator).__name__.lower()
            raise UsageError(f"{kind}: '{name}' is {value!r}; give {rule.wanted}.")


@cache
def _rules(estimator: type) -> dict[str, Rule]:
    return {
        name: rule
        for base in reversed(estimator.__mro__)
        for name, annotation in get_annotations(base).items()
        for rule in getattr(annotation, "__metadata__", ())
        if isinstance(rule, Rule)
    }


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
