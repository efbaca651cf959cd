"""What decides a tile's pixels and place, and whether an input is mapped."""

from collections import abc
from dataclasses import dataclass
from pathlib import Path

from medclf.core.errors import UsageError
from medclf.core.settings import check_count, derived, one_of, option
from medclf.core.traits import StepSettings, Traits
from medclf.core.window import Unit, Window, parse_window
from medclf.ct.classes import parse_classes

STUDY_WINDOWS: dict[str, Window] = {"high": (-400.0, 1400.0), "low": (-800.0, 1000.0)}
LUNG_METHODS = ("whole", "study", "none")
SIZES = range(8, 1025)
SPACINGS_MM = (0.1, 10.0)
OWN_SPACING = 0.0  # `--spacing none`, until the settings are frozen
_LUNGS = {
    "whole": "the automatically segmented lungs",
    "study": "the lungs as found by a threshold at -800 HU",
    "none": "the picture",
}
_GLOSSARY = {
    "meta_scan": "the scan that the region was cut from",
    "meta_scanner": "the scanner's manufacturer and model",
    "meta_kernel": "the reconstruction kernel, which sets sharpness and noise",
    "meta_spacing": "the size of a pixel, in mm",
    "meta_slice": "the slice's number, counted from the feet",
    "meta_position": "the slice's height in the patient, in mm",
    "meta_row": "how far the region lies towards the back",
    "meta_column": "how far the region lies towards the patient's left",
    "meta_purity": "the share of the region that lies in its class",
}


def alike(sizes: abc.Sequence[float]) -> bool:
    """Whether pixel sizes differ by no more than headers round them."""
    return max(sizes) <= 1.01 * min(sizes)


def _window(given: str | Window) -> Window:
    return STUDY_WINDOWS.get(str(given)) or parse_window(given)


def _classes(given: str | abc.Mapping[int, str]) -> dict[int, str]:
    return parse_classes(given) if given else {}


def _spacing(given: str | float) -> float:
    if given == "none":
        return OWN_SPACING
    low, high = SPACINGS_MM
    if not low <= float(given) <= high:
        raise UsageError(f"--spacing is {given}; give {low:g} to {high:g} millimetres, or none.")
    return float(given)


@dataclass(frozen=True, kw_only=True)
class Tiling(StepSettings):
    """The settings of `rois`. A model repeats them on a new scan."""

    size: int = option(64, "A tile's side in pixels.", "N")
    stride: int = option(None, "Pixels from tile to tile.", "N", shown="the size", measures=False)
    purity: float = option(
        0.8, "How much of a tile must be lung, or one class.", "SHARE", measures=False
    )
    classes: abc.Mapping[int, str] = option(
        {},
        "Names for mask values; 0 is the unlabelled lung.",
        "1=NAME,...",
        parse=_classes,
        measures=False,
    )
    all_slices: bool = option(
        False, "Every slice was labelled, so class 0 takes the empty ones too.", measures=False
    )
    coordinates: Path | None = option(
        None, "A table of tile centres: scan, slice, row, column, label.", "FILE", path=True
    )
    placed_by: str | None = derived(None, measures=False)  # masks, coordinates, or the lungs alone
    lungs: str = option("whole", "whole, study (a threshold at -800 HU), or none.", "HOW")
    spacing: float | None = option(
        None,
        "Resample to pixels of this size, or none.",
        "MM",
        parse=_spacing,
        shown="the median, if the scans differ",
    )
    # Where no tile had to be resampled: the pixel size that a new scan is brought to.
    usual_spacing: float | None = derived(None, measures=False)
    window: Window | None = option(
        None, "8-bit tiles instead of HU: high, low or CENTRE,WIDTH.", "WINDOW", parse=_window
    )
    window_unit: Unit | None = derived(None, measures=False)  # of the scans that it is for
    equalise: bool = option(
        False, "Equalise each slice's histogram, in 8 bits.", flags=("--equalise", "--equalize")
    )

    def __post_init__(self) -> None:
        if self.stride is None:
            vars(self)["stride"] = self.size
        if self.equalise and self.window is None:
            vars(self)["window"] = STUDY_WINDOWS["high"]
        one_of("--lungs", self.lungs, LUNG_METHODS)
        check_count("--size", self.size, SIZES[0], SIZES[-1])
        if self.stride < 1:
            raise UsageError(f"--stride is {self.stride}; give 1 pixel or more.")
        if not 0 < self.purity <= 1:
            raise UsageError(f"--purity is {self.purity}; give a share above 0 and up to 1.")
        if self.all_slices and 0 not in self.classes:
            raise UsageError("--all-slices is for the class 0. Name it: --classes 0=normal,...")

    def traits(self) -> Traits:
        """A scan's folder or mask is often named after the patient."""
        return Traits(
            methods=self._methods(),
            subject="regions of CT images",
            glossary=_GLOSSARY,
            picture="grey",
            patch_size=self.size,
            hides_paths=True,
        )

    def _methods(self) -> str:
        size = f"Square regions of interest of {self.size} pixels a side"
        lungs = _LUNGS[self.lungs]
        within = "one class of the masks" if self.placed_by == "masks" else lungs
        sentences = [
            f"{size} were cut from the scans, centred on given coordinates"
            if self.placed_by == "coordinates"
            else f"{size} were cut from the scans every {self.stride} pixels, and kept where at "
            f"least {self.purity:.0%} lay within {within}"
        ]
        if 0 in self.classes:
            slices = "every slice" if self.all_slices else "the slices that were labelled"
            sentences.append(
                f"The class {self.classes[0]} was the unmarked part of {lungs}, on {slices}"
            )
        if self.spacing:
            sentences.append(f"Slices were first resampled bicubically to {self.spacing:g} mm")
        if self.window and self.window_unit != "8-bit":
            centre, width = self.window
            unit = " HU" if self.window_unit == "HU" else ""
            sentences.append(
                f"Values were taken to 8 bits by a window of centre {centre:g}{unit} and width "
                f"{width:g}{unit}"
            )
        if self.equalise:
            sentences.append("Each slice's histogram was equalised")
        return ". ".join(sentences)


@dataclass(frozen=True, kw_only=True)
class Mapping(StepSettings):
    """What `predict` is told of a picture that could be a slice of CT, or one large sample."""

    map: bool | None = option(None, "Map the input as CT slices, or take each as one sample.")
