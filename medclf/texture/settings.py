"""All that decides the values of the texture features, as a recipe freezes it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, get_args

import numpy as np

from medclf.core.errors import UsageError
from medclf.core.options import one_of
from medclf.core.window import DEFAULT_WINDOW, Unit, Window, parse_window

MAX_BINS = 4096


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked on construction, as the compiled loops trust these numbers."""

    sets: tuple[str, ...] = ("classic",)
    levels: int = 256  # of the co-occurrence matrix of `classic`
    window: Window = DEFAULT_WINDOW
    window_unit: Unit = "HU"  # the unit of the pixels that the window is for
    unit: Unit | None = None  # the unit that `lung` and `ibsi` measure in; None takes any as it is
    bins: int | None = None
    bin_width: float | None = None
    resegment: tuple[float, float] | None = None
    masked: bool = False  # whether the regions came from masks

    @classmethod
    def of(cls, frozen: Mapping[str, Any]) -> Self:
        """From a recipe or from options; other keys are passed over, and None is the default."""
        given = {f.name: frozen[f.name] for f in fields(cls) if frozen.get(f.name) is not None}
        given = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
        for key, read in (("sets", tuple), ("window", parse_window), ("resegment", _parse_range)):
            if key in given:
                given[key] = read(given[key])
        return cls(**given)

    def __post_init__(self) -> None:
        for unit in filter(None, (self.unit, self.window_unit)):
            one_of("The unit", unit, get_args(Unit))
        _check_count("--levels", self.levels, 256)
        if self.bins is not None:
            _check_count("--bins", self.bins, MAX_BINS)
        if self.bin_width is None:
            return
        if not (isinstance(self.bin_width, int | float) and 0 < self.bin_width < math.inf):
            raise UsageError(f"--bin-width is {self.bin_width}; give a number above 0.")
        if self.bins is not None:
            raise UsageError("--bins and --bin-width each fix the grey levels; give only one.")


def _check_count(option: str, value: object, most: int) -> None:
    if not (isinstance(value, int) and 2 <= value <= most):
        raise UsageError(f"{option} is {value}; give a whole number from 2 to {most}.")


def _parse_range(given: Any) -> tuple[float, float]:
    try:
        low, high = map(float, given.split(",") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise UsageError(
            f"--resegment {given} is not LOW,HIGH with LOW below HIGH. "
            "For example: --resegment=-500,400"
        )
    return low, high
