"""Features for lung parenchyma in Hounsfield units: densitometry and texture at several scales.

The filter bank and the joint histogram of binary pattern and attenuation follow Sørensen, Shaker
and de Bruijne, IEEE Trans Med Imaging 29:559 (2010). Responses are summarised by percentiles, which
a vessel or a strip of chest wall moves far less than it moves a mean.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from medclf.core.window import AIR
from medclf.texture.binary_patterns import CODES, binary_patterns
from medclf.texture.distribution import histograms
from medclf.texture.smoothing import smooth

DENSEST = 3071  # HU, the top of the 12-bit scale
PERCENTILES = (1, 5, 15, 25, 50, 75, 90, 99)
THRESHOLDS = (-980, -950, -910, -856, -700, -500, -250)
SIGMAS = (1, 2, 4)
SMOOTH_PERCENTILES = (1, 5, 25, 50, 75)
SMOOTH_THRESHOLDS = (-950, -910)
RESPONSES = {"gradient": (10, 50, 90), "laplacian": (5, 25, 50, 75, 95), "ridge": (10, 50, 90)}
PATTERNS = {1: 0, 2: 0, 4: 2}  # radius -> sigma of the picture that it reads; 0 is unsmoothed
SHAPES = {"peak": 0, "edge": 3, "pit": 6, "mixed": 9}  # the first code of each
BANDS = {"air": AIR, "lucent": -950, "aerated": -856, "dense": -700}  # the first HU of each
WAVELET_LEVELS = 3
LOG_SCALE = 10.0  # HU; responses are given as asinh(response / this), a logarithm with a sign

NAMES = (
    "hu_mean",
    "hu_std",
    *(f"hu_p{p}" for p in PERCENTILES),
    *(f"hu_below_{-t}" for t in THRESHOLDS),
    *(
        name
        for s in SIGMAS
        for name in (
            *(f"gauss{s}_p{p}" for p in SMOOTH_PERCENTILES),
            *(f"gauss{s}_below_{-t}" for t in SMOOTH_THRESHOLDS),
            *(f"{response}{s}_p{p}" for response, kept in RESPONSES.items() for p in kept),
        )
    ),
    *(f"lbp{radius}_{code}" for radius in PATTERNS for code in range(CODES)),
    *(f"lbp1_{band}_{shape}" for band in BANDS for shape in SHAPES),
    *(f"wavelet{level + 1}_{band}" for level in range(WAVELET_LEVELS) for band in "hvd"),
)


def lung(hu: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The features in `NAMES`, shape (n, 126), of pictures (n, h, w) in HU.

    Values are clipped to -1024..3071. Scales are in pixels. A feature that fits nowhere in the
    region is NaN.
    """
    if min(hu.shape[1:]) < 3:
        return np.full((len(hu), len(NAMES)), np.nan)
    hu = np.clip(hu.astype(np.float64), AIR, DENSEST)
    hu *= masks
    with np.errstate(invalid="ignore"):
        sizes = masks.sum(axis=(1, 2))
        mean = hu.sum(axis=(1, 2)) / sizes
        centred = ((hu - mean[:, None, None]) * masks).reshape(len(hu), -1)
        parts = [mean, np.sqrt(np.vecdot(centred, centred) / sizes)]
        parts += _attenuation(hu, masks, PERCENTILES, THRESHOLDS)

        pictures, inner = {0: hu}, _eroded(masks, 1)[:, 1:-1, 1:-1]
        for sigma in SIGMAS:
            smoothed = smooth(hu, masks, sigma)
            if sigma in PATTERNS.values():
                pictures[sigma] = smoothed
            parts += _attenuation(smoothed, masks, SMOOTH_PERCENTILES, SMOOTH_THRESHOLDS)
            for response, kept in zip(_responses(smoothed, sigma), RESPONSES.values(), strict=True):
                parts.append(_asinh(_percentiles(_ascending(response, inner), inner, kept)))
        return np.column_stack([*parts, *_patterns(pictures, masks), *_wavelets(hu, masks)])


def _asinh(response: np.ndarray) -> np.ndarray:
    return np.arcsinh(response / LOG_SCALE)


def _eroded(masks: np.ndarray, reach: int) -> np.ndarray:
    """The pixels whose square of `reach` pixels each way lies inside."""
    for _ in range(reach):
        rows = masks[:, :-2] & masks[:, 1:-1] & masks[:, 2:]
        masks = np.zeros_like(masks)
        masks[:, 1:-1, 1:-1] = rows[:, :, :-2] & rows[:, :, 1:-1] & rows[:, :, 2:]
    return masks


def _ascending(values: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Each picture's values inside its mask in ascending order, followed by NaN."""
    result = values.astype(np.float32)
    if not masks.all():
        np.copyto(result, np.nan, where=~masks)
    result = result.reshape(len(result), -1)
    result.sort(axis=1)
    return result


def _percentiles(ascending: np.ndarray, masks: np.ndarray, kept: Sequence[int]) -> np.ndarray:
    ranks = np.maximum(masks.sum(axis=(1, 2)) - 1, 0)[:, None] * np.array(kept) / 100
    rows = np.arange(len(ascending))[:, None]
    below = ascending[rows, ranks.astype(int)].astype(np.float64)
    return below + (ascending[rows, np.ceil(ranks).astype(int)] - below) * (ranks % 1)


def _attenuation(
    hu: np.ndarray, masks: np.ndarray, percentiles: Sequence[int], thresholds: Sequence[int]
) -> list[np.ndarray]:
    """Percentiles, and the shares of pixels below each threshold."""
    ascending, limits = _ascending(hu, masks), np.array(thresholds, np.float32)
    below = np.array([row.searchsorted(limits) for row in ascending])
    return [_percentiles(ascending, masks, percentiles), below / masks.sum(axis=(1, 2))[:, None]]


def _responses(smoothed: np.ndarray, sigma: int) -> Iterator[np.ndarray]:
    """Gradient magnitude, Laplacian, and the gap between the Hessian's eigenvalues (ridge).

    Central differences, shape (n, h - 2, w - 2), times sigma for each order so that all are in HU.
    """
    down = np.diff(smoothed, axis=1).astype(np.float32)
    along = np.diff(smoothed[:, 1:-1], axis=2).astype(np.float32)
    twice_y = down[:, 1:] + down[:, :-1]
    twice_x = along[:, :, 1:] + along[:, :, :-1]
    yield np.sqrt(twice_x**2 + twice_y[:, :, 1:-1] ** 2) * (sigma / 2)
    yy, xx = np.diff(down[:, :, 1:-1], axis=1), np.diff(along, axis=2)
    yield (xx + yy) * sigma**2
    twice_xy = (twice_y[:, :, 2:] - twice_y[:, :, :-2]) / 2
    yield np.sqrt((xx - yy) ** 2 + twice_xy**2) * sigma**2


def _patterns(pictures: dict[int, np.ndarray], masks: np.ndarray) -> Iterator[np.ndarray]:
    """The share of each code at each radius; then, at radius 1, of each shape in each band."""
    band = np.zeros(pictures[0].shape, np.uint8)
    for start in list(BANDS.values())[1:]:
        band += pictures[0] >= start
    joint = {}
    for radius, sigma in PATTERNS.items():
        cells = (band * CODES + binary_patterns(pictures[sigma], radius) + 1) * _eroded(
            masks, radius
        )
        counts = histograms(cells.astype(np.uint16), len(BANDS) * CODES)
        joint[radius] = (counts / counts.sum(axis=1, keepdims=True)).reshape(-1, len(BANDS), CODES)
        yield joint[radius].sum(axis=1)
    yield np.add.reduceat(joint[1], list(SHAPES.values()), axis=2).reshape(len(band), -1)


def _wavelets(hu: np.ndarray, masks: np.ndarray) -> Iterator[np.ndarray]:
    """The root mean square of the horizontal, vertical and diagonal Haar details at each level.

    A cell of a coarser level holds the mean of the region's pixels in it. A detail is weighted by
    the least covered of its four cells, so one that would touch the outside has no weight.
    """
    import pywt

    means, cover = hu, masks.astype(np.float64)
    for _ in range(WAVELET_LEVELS):
        height, width = (side // 2 * 2 for side in means.shape[1:])
        if not height or not width:
            yield np.full((len(hu), 3), np.nan)
            continue
        means, cover = means[:, :height, :width], cover[:, :height, :width]
        cells = [np.s_[:, row::2, column::2] for row in (0, 1) for column in (0, 1)]
        weights = np.minimum.reduce([cover[cell] for cell in cells])
        for detail in pywt.dwt2(means, "haar")[1]:
            energy = (detail * detail * weights).sum(axis=(1, 2)) / weights.sum(axis=(1, 2))
            yield _asinh(np.sqrt(energy))
        total = np.add.reduce([cover[cell] for cell in cells])
        sums = np.add.reduce([means[cell] * cover[cell] for cell in cells])
        means, cover = sums / np.where(total > 0, total, 1), total / 4
