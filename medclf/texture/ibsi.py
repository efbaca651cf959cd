"""Six feature families of the Image Biomarker Standardisation Initiative, in 2-D.

Zwanenburg et al., Radiology 295:328 (2020). A column is `ibsi_` and the feature's tag in the
initiative's reference tables.
"""

import numpy as np

from medclf.core.errors import InputError
from medclf.texture import cooccurrence, distribution, grey_tones, zones
from medclf.texture.levels import framed
from medclf.texture.settings import MAX_BINS

_HISTOGRAM_STATISTICS = distribution.NAMES[: distribution.NAMES.index("energy")]
_HISTOGRAM_SHAPE = (
    "mode", "entropy", "uniformity", "max_grad", "max_grad_g", "min_grad", "min_grad_g",
)  # fmt: skip
_FAMILIES = {
    "stat": distribution.NAMES,
    "ih": _HISTOGRAM_STATISTICS + _HISTOGRAM_SHAPE,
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
    count, slices, height, width = values.shape
    masks = np.broadcast_to(masks, values.shape)
    if resegment:
        masks = masks & (values >= resegment[0]) & (values <= resegment[1])
    filled = np.asarray(masks.any(axis=(2, 3)))
    if not filled.any():
        return np.full((count, len(NAMES)), np.nan)

    intensity = _intensity(values.reshape(count, -1), masks.reshape(count, -1))
    least, most = (np.nan_to_num(intensity[:, distribution.NAMES.index(k)]) for k in ("min", "max"))
    if bin_width:
        start = np.full(count, resegment[0]) if resegment else least
        span, steps = np.full(count, bin_width), 1
        tops = np.floor(np.maximum(most - start, 0) / bin_width) + 1
        if tops.max() > MAX_BINS:
            raise InputError(
                f"--bin-width {bin_width:g} cuts its values into {tops.max():,.0f} levels, and the "
                f"limit is {MAX_BINS:,}. Give a larger width, --resegment or --bins."
            )
    else:
        assert bins
        start, span, steps = least, np.where(most > least, most - least, 1), bins
        tops = np.full(count, bins)
    levels = np.subtract(values.reshape(count, -1), start[:, None], dtype=np.float64)
    levels *= steps
    levels /= span[:, None]
    np.clip(levels, 0, tops[:, None] - 1, out=levels)
    counted = levels.astype(np.uint16).reshape(-1, height, width) + 1
    pictures = framed(counted, masks.reshape(-1, height, width))
    tops = tops.astype(np.int64)
    histogram = distribution.histograms(pictures.reshape(count, -1), int(tops.max()))

    pictures, slice_tops = pictures[filled.ravel()], np.repeat(tops, slices)[filled.ravel()]
    matrices = [
        cooccurrence.cooccurrence(pictures, slice_tops, with_mcc=False)[:, : cooccurrence.MCC],
        zones.runs_and_zones(pictures, slice_tops),
        grey_tones.grey_tones(pictures, slice_tops),
    ]
    by_slice = np.full((count, slices, sum(part.shape[1] for part in matrices)), np.nan)
    by_slice[filled] = np.hstack(matrices)
    with np.errstate(invalid="ignore"):
        texture = np.nansum(by_slice, axis=1) / np.isfinite(by_slice).sum(axis=1)
        result = np.hstack([intensity, _histogram_features(histogram, tops), texture])
    result[~filled.any(axis=1)] = np.nan
    return result


def _intensity(values: np.ndarray, masks: np.ndarray) -> np.ndarray:
    sizes = masks.sum(axis=1)
    # The outside takes the highest value, sorts to the end and is not counted.
    ascending = np.sort(np.where(masks, values, values.max()), axis=1)[:, : sizes.max()]
    return distribution.distribution(ascending, np.arange(sizes.max()) < sizes[:, None])


def _histogram_features(counts: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """The histogram family. Row k of `counts` has `tops[k]` levels, and zeros after them."""
    rows, levels = np.arange(len(counts)), np.arange(1, counts.shape[1] + 1)
    statistics = distribution.distribution(np.broadcast_to(levels, counts.shape), counts)
    # Of several modes the one nearest the mean counts, and of two such the lower.
    is_mode = counts == counts.max(axis=1, keepdims=True)
    mode = np.where(is_mode, np.abs(levels - statistics[:, :1]), np.inf).argmin(axis=1) + 1
    shares = counts / counts.sum(axis=1, keepdims=True)
    information = np.log2(1 / np.where(counts > 0, shares, 1))

    # Central differences, one-sided at both ends of a row's own scale.
    above, below = np.minimum(levels, tops[:, None] - 1), np.maximum(levels - 2, 0)
    gradient = (counts[rows[:, None], above] - counts[:, below]) / np.maximum(above - below, 1)
    on_scale = levels <= tops[:, None]
    steepest_up = np.where(on_scale, gradient, -np.inf).argmax(axis=1)
    steepest_down = np.where(on_scale, gradient, np.inf).argmin(axis=1)
    return np.column_stack(
        [
            statistics[:, : len(_HISTOGRAM_STATISTICS)],
            mode,
            # Running sums, whose rounding does not depend on how many zeros follow.
            (shares * information).cumsum(axis=1)[:, -1],
            (shares * shares).cumsum(axis=1)[:, -1],
            gradient[rows, steepest_up],
            steepest_up + 1,
            gradient[rows, steepest_down],
            steepest_down + 1,
        ]
    )
