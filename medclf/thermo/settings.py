"""The settings of the thermometry steps, and of `thermo-rules`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, cast

from medclf.core.options import PathLike
from medclf.core.settings import BaseSettings, derived, option
from medclf.core.traits import StepSettings, Traits
from medclf.thermo.organ import Organ

# A built-in name, a TOML file, or that file's content, which is what a recipe holds.
Layout = PathLike | Mapping[str, object]
_ORGAN = ("breast", "The layout of the points: breast, legs, or a TOML file.", "NAME|FILE")


@dataclass(frozen=True, kw_only=True)
class Settings(StepSettings):
    """Of `--set thermo`."""

    organ: Layout = option(*_ORGAN)
    inputs: tuple[str, ...] = derived((), parse=tuple)  # the temperatures that are used

    use: ClassVar = (
        "Where a row had both sides, a function's higher and lower value were predictors"
    )

    def traits(self) -> Traits:
        """What was measured, and what was made of it."""
        organ = Organ.of(cast("str | Mapping[str, object]", self.organ))
        low, high = organ.plausible
        return Traits(
            subject=f"thermometry exams of the {organ.name}",
            methods=f"Temperatures outside {low:g} to {high:g} °C counted as missing. The others "
            "gave diagnostic functions, in hundredths of a degree: differences between sides, "
            f"places and depths, and spreads, as far as the measured points allowed. {self.use}",
        )


@dataclass(frozen=True, kw_only=True)
class Opening(Settings):
    """Of reading exams for a model of rules, which keeps the temperatures as its columns."""

    inputs: tuple[str, ...] = derived((), parse=tuple, recorded=False)

    use: ClassVar = (
        "A rule is a function with a limit, mined on the training exams. An exam met it if either "
        "side did, and not if a temperature that it needs was missing"
    )


@dataclass(frozen=True, kw_only=True)
class Mining(BaseSettings):
    """Of `thermo-rules`."""

    model: str = option("thermo-score", "thermo-score (a scorecard) or thermo-rules.", "NAME")
    organ: Layout | None = option(None, *_ORGAN[1:], shown=_ORGAN[0])
