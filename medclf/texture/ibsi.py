"""Six feature families of the Image Biomarker Standardisation Initiative, in 2-D.

Zwanenburg et al., Radiology 295:328 (2020). A column is `ibsi_` and the feature's tag in the
initiative's reference tables.
"""

import numpy as np

from medclf.texture import cooccurrence, distribution, grey_tones, zones
from medclf.texture.levels import Binning, Layout, Levels

_FAMILIES = {
    "stat": distribution.NAMES,
    "ih": distribution.HISTOGRAM_NAMES,
    "cm": cooccurrence.NAMES[: cooccurrence.MCC],
    "rlm": zones.RUN_NAMES,
    "szm": zones.ZONE_NAMES,
    "ngt": grey_tones.NAMES,
}
NAMES = tuple(f"ibsi_{family}_{name}" for family, names in _FAMILIES.items() for name in names)


def ibsi(
    values: np.ndarray,
    masks: np.ndarray,
    *,
    bins: int | None = None,
    bin_width: float | None = None,
    resegment: tuple[float, float] | None = None,
) -> np.ndarray:
    """The features in `NAMES`, shape (n, 103), of regions in stacks of slices (n, slices, h, w).

    Pixels outside the range `resegment` leave the region. Either `bins` levels span each region's
    own range, or a level is `bin_width` wide and the first starts at the low end of `resegment`,
    else at the region's minimum. Intensity and histogram features are of the whole region; the
    others are averaged over directions and slices. An empty region gives NaN.
    """
    count, slices = values.shape[:2]
    masks = np.broadcast_to(masks, values.shape)
    if resegment:
        masks = masks & (values >= resegment[0]) & (values <= resegment[1])
    filled = np.asarray(masks.any(axis=(2, 3)))
    if not filled.any():
        return np.full((count, len(NAMES)), np.nan)

    intensity = _intensity(values.reshape(count, -1), masks.reshape(count, -1))
    owners = filled.nonzero()[0]  # the region of each slice that holds some of it
    least, most = (intensity[owners, distribution.NAMES.index(k)] for k in ("min", "max"))
    if bin_width:
        start = np.full(len(owners), float(resegment[0])) if resegment else least
        binning = Binning.fixed_width(start, most, bin_width)
    else:
        assert bins
        binning = Binning.fixed_number(least, most, bins)
    levels = Levels.of(Layout.of(masks[filled]), values[masks], binning)
    present, firsts = np.unique(owners, return_index=True)
    histogram = np.full((count, len(distribution.HISTOGRAM_NAMES)), np.nan)
    counts = np.add.reduceat(levels.counts, firsts) if slices > 1 else levels.counts
    histogram[present] = distribution.histogram_family(counts, levels.tops[firsts])

    families = cooccurrence.cooccurrence, zones.runs, zones.zones, grey_tones.grey_tones
    matrices = [family(levels) for family in families]
    by_slice = np.full((count, slices, sum(part.shape[1] for part in matrices)), np.nan)
    by_slice[filled] = np.hstack(matrices)
    with np.errstate(invalid="ignore"):
        texture = np.nansum(by_slice, axis=1) / np.isfinite(by_slice).sum(axis=1)
    return np.hstack([intensity, histogram, texture])


def _intensity(values: np.ndarray, masks: np.ndarray) -> np.ndarray:
    sizes = masks.sum(axis=1)
    # The outside takes the highest value, sorts to the end and is not counted.
    ascending = np.sort(np.where(masks, values, values.max()), axis=1)[:, : sizes.max()]
    return distribution.distribution(ascending, np.arange(sizes.max()) < sizes[:, None])
