"""From a scan and a mask in memory to one row of features.

The order is the IBSI's: resample, round, resegment, filter, discretise, measure. Shape is measured
on the whole mask, and all else on what resegmenting leaves of it.
Zwanenburg et al., arXiv 1612.07003.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from medclf.core.compiled import kernel
from medclf.core.errors import InputError, UsageError
from medclf.core.window import Unit
from medclf.texture import cooccurrence, distribution, grey_tones, zones
from medclf.texture.levels import Binning, Layout, Levels
from medclf.texture.radiomics import intensity, morphology
from medclf.texture.radiomics.filter_names import column_prefix
from medclf.texture.radiomics.filters import responses
from medclf.texture.radiomics.mesh import Spacing
from medclf.texture.radiomics.resampling import Box, Volume
from medclf.texture.radiomics.settings import USUAL_BINS, USUAL_IVH_BINS, Settings

CT_BIN_WIDTH = 25.0
CT_BIN_START = -1000.0  # air, so that a level is the same tissue in every region


class TooSmall(InputError):
    """A region that has no texture to measure."""


def completed(settings: Settings, unit: Unit, *, whole: bool) -> Settings:
    """With the discretisation that suits scans of this unit, wherever none was given.

    A fixed width keeps levels comparable between regions, but means nothing without a unit.
    `whole` says whether the scans hold whole numbers.
    """
    is_ct, width, start = unit == "HU" and not settings.normalise, settings.bin_width, None
    if is_ct and settings.has_levels and not settings.bins:
        width = width or CT_BIN_WIDTH
    if width:
        usual = settings.resegment[0] if settings.resegment else CT_BIN_START if is_ct else None
        start = next(v for v in (settings.bin_start, usual, "minimum") if v is not None)
    elif settings.bin_start is not None:
        raise UsageError("--bin-start is for bins of a fixed width; give --bin-width as well.")
    has_steps = settings.ivh_bin_width or is_ct or (whole and not settings.normalise)
    needs_ivh_bins = "ivh" in settings.families and not has_steps
    return replace(
        settings,
        bins=settings.bins or (USUAL_BINS if settings.has_levels and not width else None),
        bin_width=width,
        bin_start=start,
        ivh_bins=settings.ivh_bins or (USUAL_IVH_BINS if needs_ivh_bins else None),
    )


def volume_of(voxels: np.ndarray, spacing: Spacing, unit: Unit, settings: Settings) -> Volume:
    """A scan (slices, rows, columns) as the settings see it."""
    side, rescale = settings.spacing, None
    if settings.normalise:  # a slice at a time, to spare memory
        mean = float(np.mean([plane.mean(dtype=np.float64) for plane in voxels]))
        variance = np.mean([np.square(plane - np.float64(mean)).mean() for plane in voxels])
        rescale = mean, settings.normalise / (math.sqrt(variance) or 1.0)
    new = spacing if side is None or side == "none" else (side, side, side)
    return Volume(voxels, spacing, new, settings.interpolation == "cubic", unit == "HU", rescale)


def measure(volume: Volume, box: Box, mask: np.ndarray, settings: Settings) -> np.ndarray:
    """The features in `columns(settings)`, all finite, of the region that `mask` marks in `box`.

    The settings are `completed`. Raises `TooSmall` unless two of the region's voxels touch.
    """
    region = _Region(volume, *volume.region(box, mask), settings)
    parts = list(_families(_Image(region, region.values, settings)))
    if settings.filters:
        plain = _for_responses(settings)
        for response in responses(volume, region.box, settings.filters, settings.border):
            parts += _families(_Image(region, response[region.kept], plain))
    return np.concatenate(parts)


@lru_cache(maxsize=8)
def columns(settings: Settings) -> tuple[str, ...]:
    """The names of the features, in the order that `measure` gives them."""
    images = {"": settings.families}
    images |= {f"{column_prefix(name)}_": settings.response_families for name in settings.filters}
    return tuple(
        f"radiomics_{image}{'morph' if family == 'moran' else family}_{name}"
        for image, families in images.items()
        for family in families
        for name in _FAMILIES[family][0]
    )


@lru_cache(maxsize=8)
def _for_responses(settings: Settings) -> Settings:
    """A response has no unit, so its own range is cut into a fixed number of bins."""
    families = settings.response_families
    plain = Settings(families=families, bins=settings.bins, ivh_bins=settings.ivh_bins)
    return completed(plain, "unknown", whole=False)


class _Region:
    """A mask on the resampled grid, and what resegmenting keeps of it."""

    def __init__(self, volume: Volume, box: Box, mask: np.ndarray, settings: Settings) -> None:
        self.volume, self.box, self.kept = volume, box, mask
        self.shape = self.layout = Layout.of(mask[None])
        if not _has_neighbours(self.shape):
            remedy = " Give a smaller --spacing." * (volume.spacing != volume.stored)
            size = "x".join(f"{step:g}" for step in volume.spacing[::-1])
            raise TooSmall(f"{_too_few(self.shape)} on the grid of {size} mm.{remedy}")
        values = volume.part(box)[mask].astype(np.float32, copy=False)
        self.values = values[chosen := _resegmented(values, settings)]
        if len(self.values) < len(values):
            self.kept = mask.copy()
            self.kept[mask] = chosen
            self.layout = Layout.of(self.kept[None])
            if not _has_neighbours(self.layout):
                raise TooSmall(f"{_too_few(self.layout)} after --resegment or --outliers.")

    @cached_property
    def depths(self) -> np.ndarray:
        return zones.edge_distances(self.shape)


def _has_neighbours(layout: Layout) -> bool:
    flat = layout.inside.reshape(-1)
    return any((flat[step:] & flat[:-step]).any() for step in layout.steps.tolist())


def _too_few(layout: Layout) -> str:
    return f"texture needs two voxels that touch, and it has {len(layout.places):,} voxel(s)"


def _resegmented(values: np.ndarray, settings: Settings) -> np.ndarray | slice:
    """Which values lie in the range; and of those, which lie near enough to their mean."""
    if not (settings.resegment or settings.outliers):
        return slice(None)
    low, high = settings.resegment or (-math.inf, math.inf)
    chosen = (values >= low) & (values <= high)
    if settings.outliers and chosen.any():
        left = values[chosen].astype(np.float64)
        chosen &= np.abs(values - left.mean()) <= settings.outliers * left.std()
    return chosen


@dataclass
class _Image:
    """A region's values in the scan or in one response, and what several families share."""

    region: _Region
    values: np.ndarray  # float32
    settings: Settings

    def __post_init__(self) -> None:
        self.ascending, self.precise = np.sort(self.values), self.values.astype(np.float64)

    @cached_property
    def levels(self) -> Levels:
        least, most = self.ascending[[0, -1], None].astype(np.float64)
        width, start = self.settings.bin_width, self.settings.bin_start
        if not width:
            binning = Binning.fixed_number(least, most, self.settings.bins or USUAL_BINS)
        else:
            own = {"minimum": least, "multiple": least // width * width}
            first = own[start] if isinstance(start, str) else np.array([start], np.float64)
            binning = Binning.fixed_width(first, most, width)
        return Levels.of(self.region.layout, self.precise, binning)

    @cached_property
    def zone_families(self) -> np.ndarray:
        return zones.zones(self.levels, self.region.depths).reshape(2, -1)


def _statistics(image: _Image) -> np.ndarray:
    values, counts = np.empty(len(image.values)), np.empty(len(image.values), np.int64)
    distinct = _tally(image.ascending, values, counts)
    return distribution.distribution(values[None, :distinct], counts[None, :distinct])[0]


@kernel
def _tally(ascending: np.ndarray, values: np.ndarray, counts: np.ndarray) -> int:
    """List the distinct values and how often each occurs, and return their number."""
    found = first = 0
    for k in range(1, len(ascending) + 1):
        if k == len(ascending) or ascending[k] != ascending[k - 1]:
            values[found], counts[found] = ascending[k - 1], k - first
            found, first = found + 1, k
    return found


def _morphology(image: _Image) -> list[float]:
    region = image.region
    return morphology.morphology(region.shape, region.layout, image.precise, region.volume.spacing)


def _volume_histogram(image: _Image) -> list[float]:
    given = image.settings
    return intensity.volume_histogram(
        image.ascending, given.ivh_bins, given.ivh_bin_width, given.resegment
    )


Row = Sequence[float] | np.ndarray
_FAMILIES: dict[str, tuple[tuple[str, ...], Callable[[_Image], Row]]] = {
    "morph": (morphology.NAMES, _morphology),
    "moran": (
        intensity.AUTOCORRELATION_NAMES,
        lambda i: intensity.autocorrelation(i.region.kept, i.precise, i.region.volume.spacing),
    ),
    "loc": (
        intensity.PEAK_NAMES,
        lambda i: intensity.peaks(i.region.volume, i.region.box, i.region.kept),
    ),
    "stat": (distribution.NAMES, _statistics),
    "ih": (
        distribution.HISTOGRAM_NAMES,
        lambda i: distribution.histogram_family(i.levels.counts, i.levels.tops)[0],
    ),
    "ivh": (intensity.IVH_NAMES, _volume_histogram),
    "cm": (
        cooccurrence.NAMES[: cooccurrence.MCC],
        lambda i: cooccurrence.cooccurrence(i.levels)[0],
    ),
    "rlm": (zones.RUN_NAMES, lambda i: zones.runs(i.levels)[0]),
    "szm": (zones.ZONE_NAMES, lambda i: i.zone_families[0]),
    "dzm": (zones.DISTANCE_NAMES, lambda i: i.zone_families[1]),
    "ngt": (grey_tones.NAMES, lambda i: grey_tones.grey_tones(i.levels)[0]),
    "ngl": (zones.DEPENDENCE_NAMES, lambda i: zones.dependence(i.levels)[0]),
}


def _families(image: _Image) -> Iterator[Row]:
    return (_FAMILIES[family][1](image) for family in image.settings.families)
