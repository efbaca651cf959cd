"""The settings in words: each of the IBSI's reporting items that lies with the software."""

from collections.abc import Iterator

from medclf.texture.radiomics.filter_names import Laplacian, filters_of
from medclf.texture.radiomics.settings import USUAL_BINS, USUAL_IVH_BINS, Settings

_FAMILIES = {
    "morph": "morphology",
    "moran": "Moran's I and Geary's C",
    "loc": "local intensity",
    "stat": "intensity statistics",
    "ih": "intensity histogram",
    "ivh": "intensity-volume histogram",
    "cm": "co-occurrence",
    "rlm": "run length",
    "szm": "size zone",
    "dzm": "distance zone",
    "ngt": "neighbourhood grey-tone difference",
    "ngl": "neighbouring grey-level dependence",
}
_PARAMETERS = {
    "morph": "The mesh was made by marching cubes at level 0.5 of the mask",
    "cm": "Co-occurrence matrices were symmetric and unweighted, at Chebyshev distance 1, and "
    "their features were averaged over the 13 directions (IBSI ITBB)",
    "rlm": "Run-length features were unweighted and averaged over the 13 directions (ITBB)",
    "szm": "Size zones were 26-connected, in one matrix (KOBO)",
    "dzm": "Distance zones were 26-connected, at their Manhattan distance from the edge of the "
    "morphological mask, in one matrix (KOBO)",
    "ngt": "Grey-tone differences were taken at Chebyshev distance 1, in one matrix (KOBO)",
    "ngl": "Dependence was counted at Chebyshev distance 1 with coarseness 0, in one matrix (KOBO)",
}
_STARTS = {
    "minimum": "each region's minimum",
    "multiple": "the multiple of that width at or below each region's minimum",
}


def methods(settings: Settings) -> str:
    """Whole sentences, without the last full stop."""
    return ". ".join([*_processing(settings), *_levels(settings), *_features(settings)])


def _processing(settings: Settings) -> Iterator[str]:
    kind = {"PT": "PET"}.get(settings.modality or "", settings.modality)
    unit = "Hounsfield units (HU)" if settings.in_hu else "their stored units"
    yield (
        f"Radiomic features were computed in 3-D from {f'{kind} ' if kind else ''}scans in {unit}, "
        "as the Image Biomarker Standardisation Initiative (IBSI) defines them"
    )
    if settings.region:
        yield f"Only the regions named or numbered {', '.join(settings.region)} were measured"
    if settings.contoured:
        yield "Contours were filled by the even-odd rule at voxel centres"
    yield "No noise reduction or correction of non-uniformity was applied"
    if settings.normalise:
        yield f"Each whole scan was scaled to mean 0 and standard deviation {settings.normalise:g}"
    if settings.spacing in (None, "none"):
        yield "Scans were not resampled"
    else:
        method = "trilinear" if settings.interpolation == "linear" else "tricubic spline"
        rounded = "" if settings.in_hu and not settings.normalise else "not "
        yield (
            f"Scans on any other grid were resampled to isotropic voxels of {settings.spacing:g} "
            f"mm by {method} interpolation, with the grids aligned by their centres and edge "
            f"voxels repeated, without an anti-aliasing filter, and values were {rounded}rounded "
            "to whole numbers"
        )
        yield "Their masks were resampled trilinearly and cut at 0.5"
    kept = []
    if settings.resegment:
        kept.append("values from {:g} to {:g}".format(*settings.resegment))
    if settings.outliers:
        kept.append(f"values within {settings.outliers:g} standard deviations of their mean")
    yield (
        f"The intensity mask was resegmented to {', and then to '.join(kept)}; the morphological "
        "mask was left whole"
        if kept
        else "Masks were not resegmented"
    )


def _levels(settings: Settings) -> Iterator[str]:
    if settings.bin_width:
        start = settings.bin_start
        first = _STARTS[start] if isinstance(start, str) else f"{start:g}"
        yield f"Discretisation had a fixed bin size of {settings.bin_width:g} from {first}"
    elif settings.bins:
        yield f"Discretisation had a fixed number of {settings.bins} bins"
    if "ivh" in settings.families:
        scale = f"a bin size of {settings.ivh_bin_width:g}" if settings.ivh_bin_width else None
        scale = f"{settings.ivh_bins:,} bins" if settings.ivh_bins else scale
        yield f"The intensity-volume histogram had {scale or 'steps of 1'}"


def _features(settings: Settings) -> Iterator[str]:
    yield f"The families were {', '.join(_FAMILIES[name] for name in settings.families)}"
    yield from (_PARAMETERS[name] for name in settings.families if name in _PARAMETERS)
    if settings.filters:
        start = "Scans" if settings.spacing in (None, "none") else "After resampling, scans"
        filters = "; ".join(_filters(settings))
        yield f"{start} were filtered with {settings.border} borders: {filters}"
        scales = [f"{settings.bins or USUAL_BINS} bins"] if settings.has_levels else []
        if "ivh" in settings.families:
            count = settings.ivh_bins or USUAL_IVH_BINS
            scales.append(f"{count:,} bins for the intensity-volume histogram")
        yield (
            "Each response was measured inside the intensity mask, by the same families of "
            f"intensity and texture{f', with {" and ".join(scales)}' if scales else ''}"
        )
    if settings.second_reader:
        yield "Regions that a second reader had drawn were measured in the same way"
    if settings.perturb:
        yield (
            "Each region was measured again after its edge had been moved by a smooth random field "
            "with a standard deviation of one pixel"
        )


def _filters(settings: Settings) -> Iterator[str]:
    bands: dict[tuple[str, int, bool], list[str]] = {}
    for (found,) in map(filters_of, settings.filters):
        if isinstance(found, Laplacian):
            yield (
                f"a {2 if found.planar else 3}-D Laplacian of Gaussian with sigma "
                f"{found.sigma:g} mm, cut at 4 sigma"
            )
        else:
            bands.setdefault((found.family, found.level, found.rotated), []).append(found.band)
    for (family, level, rotated), names in bands.items():
        pooled = ", averaged over 24 rotations" * rotated
        yield f"the undecimated 3-D {family} wavelet at level {level} ({', '.join(names)}){pooled}"
