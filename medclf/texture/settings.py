"""All that decides the values of the texture features."""

import math
from dataclasses import dataclass
from typing import get_args

from medclf.core.errors import UsageError
from medclf.core.settings import check_count, derived, one_of, option, pair
from medclf.core.traits import StepSettings, Traits
from medclf.core.window import DEFAULT_WINDOW, Unit, Window, parse_window

MAX_BINS = 4096
_IBSI = ("ibsi",)


def check_levels(bins: object, width: object, resegment: tuple[float, float] | None) -> None:
    """Refuse a discretisation that makes no sense."""
    check_count("--bins", bins, 2, MAX_BINS)
    if resegment and resegment[0] >= resegment[1]:
        raise UsageError("--resegment needs LOW below HIGH, as in --resegment=-500,400.")
    if width is None:
        return
    if not (isinstance(width, int | float) and 0 < width < math.inf):
        raise UsageError(f"--bin-width is {width}; give a number above 0.")
    if bins is not None:
        raise UsageError("--bins and --bin-width each fix the grey levels; give only one.")


@dataclass(frozen=True, kw_only=True)
class Settings(StepSettings):
    """Checked on construction, as the compiled loops trust these numbers."""

    sets: tuple[str, ...] = derived(("classic",), parse=tuple)
    levels: int = option(256, "Co-occurrence levels.", "N", sets=("classic",))
    window: Window = option(
        DEFAULT_WINDOW, "From HU to 8 bits.", "CENTRE,WIDTH", parse=parse_window
    )
    bins: int | None = option(None, "The number of bins.", "N", sets=_IBSI)
    bin_width: float | None = option(None, "The width of a bin.", "W", sets=_IBSI)
    resegment: tuple[float, float] | None = option(
        None, "The values that count.", "LOW,HIGH", parse=pair, sets=_IBSI
    )
    window_unit: Unit = derived("HU")  # the unit of the pixels that the window is for
    unit: Unit | None = derived(None)  # that `lung` and `ibsi` measure in; None takes any as it is
    among_hu: bool = derived(True, measures=False)  # whether a patch of plain tissue counts as HU
    windowed: bool = derived(False, measures=False)  # whether any image went through the window
    masked: bool = derived(False)  # whether the regions came from masks
    palette: bool = derived(False)  # whether the pictures are levels under a colour map
    roi_size: int | None = derived(None, measures=False)  # the usual side of grey patches

    def __post_init__(self) -> None:
        for unit in filter(None, (self.unit, self.window_unit)):
            one_of("The unit", unit, get_args(Unit))
        check_count("--levels", self.levels, 2, 256)
        check_levels(self.bins, self.bin_width, self.resegment)

    def traits(self) -> Traits:
        """Patches of grey pictures may have been cut from scans."""
        from medclf.texture.methods import methods

        return Traits(
            methods=methods(self),
            subject="the texture of images",
            window=self.window,
            patch_size=self.roi_size,
        )
