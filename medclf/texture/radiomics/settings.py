"""All that decides the values of the features in three dimensions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from medclf.core.errors import UsageError
from medclf.core.settings import check_count, derived, names, one_of, option, pair
from medclf.core.traits import StepSettings, Traits
from medclf.texture.radiomics.filter_names import parse_filters
from medclf.texture.settings import check_levels

USUAL_FAMILIES = ("morph", "stat", "ih", "ivh", "cm", "rlm", "szm", "dzm", "ngt", "ngl")
FAMILIES = ("morph", "moran", "loc", *USUAL_FAMILIES[1:])
LEVEL_FAMILIES = frozenset(("ih", "cm", "rlm", "szm", "dzm", "ngt", "ngl"))
BORDERS = {"mirror": "symmetric", "nearest": "edge", "zero": "constant", "periodic": "wrap"}
USUAL_BINS = 32
USUAL_IVH_BINS = 1000


def _number_or(*words: str) -> object:
    def parse(given: str | float) -> str | float:
        return given.lower() if isinstance(given, str) and given.lower() in words else float(given)

    return parse


def _families(given: str | Sequence[str]) -> tuple[str, ...]:
    chosen = {one_of("--families", name, (*FAMILIES, "all")) for name in names(given)}
    if not chosen:
        raise ValueError(given)
    return tuple(name for name in FAMILIES if chosen & {name, "all"})


@dataclass(frozen=True, kw_only=True)
class Settings(StepSettings):
    """Checked on construction, as the compiled loops trust these numbers."""

    region: tuple[str, ...] = option(
        (), "The regions, by name or number.", "NAMES", parse=names, shown="all", measures=False
    )
    spacing: float | Literal["none"] | None = option(
        None,
        "Resample to cubes of this side.",
        "MM|none",
        parse=_number_or("none"),
        shown="from the study's voxels",
    )
    interpolation: str = option("linear", "linear or cubic.", "NAME")
    normalise: float | None = option(
        None, "Give each scan mean 0 and this standard deviation.", "SD"
    )
    resegment: tuple[float, float] | None = option(None, "Likewise.", "LOW,HIGH", parse=pair)
    outliers: float | None = option(None, "Drop voxels this many SD from the mean.", "SD")
    bins: int | None = option(None, f"Likewise; {USUAL_BINS} unless the scans are CT.", "N")
    bin_width: float | None = option(None, "Likewise; 25 for CT.", "W")
    bin_start: float | Literal["minimum", "multiple"] | None = option(
        None,
        "Where bins of a width start: a value, the region's minimum, or the multiple below it.",
        "VALUE|minimum|multiple",
        parse=_number_or("minimum", "multiple"),
    )
    ivh_bins: int | None = option(None, "Bins of the intensity-volume histogram.", "N")
    ivh_bin_width: float | None = option(None, "Or the width of its bins.", "W")
    filters: tuple[str, ...] = option(
        (), "Also measure responses, as log:1.5,coif1,db3:LLH:rot.", "NAMES", parse=parse_filters
    )
    border: str = option("mirror", f"How filters extend a scan: {', '.join(BORDERS)}.", "NAME")
    families: tuple[str, ...] = option(
        USUAL_FAMILIES,
        f"all, or some of {', '.join(FAMILIES)}.",
        "NAMES",
        parse=_families,
        shown="all but moran and loc",
    )
    second_mask: Path | None = option(
        None, "A second reader's masks, for --reduce icc.", "PATH", path=True
    )
    perturb: bool = option(
        False, "Measure a randomly redrawn mask too, for --reduce icc.", measures=False
    )
    overlay: bool = option(False, "Draw each region on its scan, in a page.", recorded=False)
    in_hu: bool = derived(False)  # whether the study's scans are in Hounsfield units
    modality: str | None = derived(None, measures=False)
    contoured: bool = derived(False, measures=False)  # whether masks were filled from contours
    second_reader: bool = derived(False, measures=False)

    def __post_init__(self) -> None:
        check_levels(self.bins, self.bin_width, self.resegment)
        check_count("--ivh-bins", self.ivh_bins, 2, 2**20)
        one_of("--interpolation", self.interpolation, ("linear", "cubic"))
        one_of("--border", self.border, BORDERS)
        for name in ("spacing", "normalise", "outliers", "ivh_bin_width"):
            value = getattr(self, name)
            if value not in (None, "none") and not _is_positive(value):
                raise UsageError(f"{self.options()[name].flag} is {value}; give a number above 0.")
        if isinstance(self.bin_start, float) and not math.isfinite(self.bin_start):
            raise UsageError(f"--bin-start is {self.bin_start}; give a finite number.")
        clashes = {
            "--ivh-bins and --ivh-bin-width each fix the bins; give only one.": (
                self.ivh_bins and self.ivh_bin_width
            ),
            "--bin-start is for bins of a fixed width, not for --bins.": (
                self.bins and self.bin_start is not None
            ),
            "--second-mask and --perturb each give a second measurement; give only one.": (
                self.second_mask and self.perturb
            ),
            "--interpolation is for resampling, which --spacing none turns off.": (
                self.spacing == "none" and self.interpolation != "linear"
            ),
            "--border is for filters; give --filters as well.": (
                self.border != "mirror" and not self.filters
            ),
            "--bins, --bin-width and --bin-start need ih or a texture family among --families.": (
                not self.has_levels and (self.bins or self.bin_width or self.bin_start is not None)
            ),
            "--ivh-bins and --ivh-bin-width need ivh among --families.": (
                "ivh" not in self.families and (self.ivh_bins or self.ivh_bin_width)
            ),
            "--filters need a family of intensity or texture among --families.": (
                self.filters and not self.response_families
            ),
        }
        for message, clash in clashes.items():
            if clash:
                raise UsageError(message)

    @property
    def has_levels(self) -> bool:
        """Whether any of the families is measured on grey levels."""
        return not LEVEL_FAMILIES.isdisjoint(self.families)

    @property
    def response_families(self) -> tuple[str, ...]:
        """The families that are measured on each filter's response as well."""
        return tuple(name for name in self.families if name in USUAL_FAMILIES[1:])

    def traits(self) -> Traits:
        """The settings in the words of the IBSI's reporting guidelines."""
        from medclf.texture.radiomics.methods import methods

        glossary = {
            "meta_slice_spacing": "the distance between the scan's slices, in mm",
            "meta_pixel_spacing": "the width of the scan's pixels, in mm",
            "meta_baseline_volume": "the volume of the region as it was drawn, in ml",
            "meta_region": "the name or number of the region in its mask",
        }
        subject = f"regions of {'CT ' * self.in_hu}scans"
        return Traits(methods=methods(self), subject=subject, glossary=glossary)


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < math.inf
