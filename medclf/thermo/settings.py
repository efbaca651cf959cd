"""The settings of the thermometry steps, and of `thermo-rules`."""

from collections.abc import Mapping
from dataclasses import dataclass

from medclf.core.options import PathLike
from medclf.core.settings import BaseSettings, derived, option
from medclf.core.traits import StepSettings, Traits

# A built-in name, a TOML file, or that file's content, which is what a recipe holds.
Layout = PathLike | Mapping[str, object]
_ORGAN = ("breast", "The layout of the points: breast, legs, or a TOML file.", "NAME|FILE")


@dataclass(frozen=True, kw_only=True)
class Settings(StepSettings):
    """Of `--set thermo`."""

    organ: Layout = option(*_ORGAN)
    inputs: tuple[str, ...] = derived((), parse=tuple)  # the temperatures that are used

    def traits(self) -> Traits:
        """The sentence for the methods."""
        return Traits(methods="Diagnostic functions were computed from each exam's temperatures")


@dataclass(frozen=True, kw_only=True)
class Opening(Settings):
    """Of reading exams for a model of rules, which keeps the temperatures as its columns."""

    inputs: tuple[str, ...] = derived((), parse=tuple, recorded=False)


@dataclass(frozen=True, kw_only=True)
class Mining(BaseSettings):
    """Of `thermo-rules`."""

    model: str = option("thermo-score", "thermo-score (a scorecard) or thermo-rules.", "NAME")
    organ: Layout | None = option(None, *_ORGAN[1:], shown=_ORGAN[0])
