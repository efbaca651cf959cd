"""The intensity-volume histogram, local intensity peaks, and spatial autocorrelation."""

import math

import numpy as np

from medclf.texture.radiomics.mesh import Spacing
from medclf.texture.radiomics.resampling import Box, Volume, grown, within

IVH_NAMES = ("v10", "v90", "i10", "i90", "diff_v10_v90", "diff_i10_i90")
PEAK_NAMES = ("peak_loc", "peak_glob")
AUTOCORRELATION_NAMES = ("moran_i", "geary_c")
_PEAK_RADIUS = (3000 / (4 * math.pi)) ** (1 / 3)  # mm, of a ball of 1 ml


def volume_histogram(
    ascending: np.ndarray, bins: int | None, width: float | None, span: tuple[float, float] | None
) -> list[float]:
    """`IVH_NAMES` of a region's sorted values, whose scale is `span`, or else their own range.

    With `bins`, intensities are bin numbers. With `width` they are the middles of the bins, and
    with neither, whole steps from the bottom of the scale.
    """
    low, high = float(ascending[0]), float(ascending[-1])
    if span and not bins:
        low, high = span
    if bins:
        count, size, first, step = bins, (high - low) / bins or 1.0, 1.0, 1.0
    elif width:
        count, size, first, step = math.ceil((high - low) / width), width, low + width / 2, width
    else:
        count, size, first, step = math.floor(high - low) + 1, 1.0, low, 1.0
    last, voxels = max(count - 1, 0), len(ascending)
    volumes, intensities = [], []
    for tenths in (1, 9):
        edge = low + math.ceil(last * tenths / 10) * size
        volumes.append(1 - int(ascending.searchsorted(np.float32(edge))) / voxels)
        # The lowest bin above the one of the brightest voxel that is not among the top share.
        below = float(ascending[voxels - voxels * tenths // 10 - 1])
        intensities.append(first + min(math.floor((below - low) / size) + 1, last) * step)
    return [*volumes, *intensities, volumes[0] - volumes[1], intensities[0] - intensities[1]]


def peaks(volume: Volume, box: Box, mask: np.ndarray) -> list[float]:
    """The mean of a ball of 1 ml round the brightest voxel; and the highest such mean of any."""
    from scipy.signal import fftconvolve

    reach = [int(_PEAK_RADIUS / step) for step in volume.spacing]
    ball = (_distances(reach, volume.spacing) <= _PEAK_RADIUS).astype(float)
    wider = grown(box, reach, volume.shape)
    block, inner = volume.part(wider).astype(float), within(box, wider)
    sums, counts = (fftconvolve(a, ball, "same")[inner][mask] for a in (block, np.ones_like(block)))
    means, values = sums / counts, block[inner][mask]
    return [means[values == values.max()].max(), means.max()]


def autocorrelation(mask: np.ndarray, values: np.ndarray, spacing: Spacing) -> list[float]:
    """Moran's I and Geary's C, with each pair of voxels weighted by 1 over its distance.

    The sums over all pairs are convolutions, and so exact at any size. A flat region gives 1 and 0.
    """
    from scipy.signal import fftconvolve

    if values.min() == values.max():
        return [1.0, 0.0]
    centred, spread = values - values.mean(), np.zeros(mask.shape)
    spread[mask] = centred
    distances = _distances([side - 1 for side in mask.shape], spacing)
    weights = np.divide(1, distances, out=distances, where=distances > 0)
    nearness, pull = (fftconvolve(weights, a, "valid")[mask] for a in (mask * 1.0, spread))
    products, scale = centred @ pull, nearness.sum() * (centred @ centred)
    count = len(values)
    return [count * products / scale, (count - 1) * (centred**2 @ nearness - products) / scale]


def _distances(reach: list[int], spacing: Spacing) -> np.ndarray:
    """In mm, from the middle of a block that reaches so many voxels to each side."""
    axes = (np.arange(-k, k + 1) * step for k, step in zip(reach, spacing, strict=True))
    z, y, x = np.ix_(*axes)
    return np.sqrt(z * z + y * y + x * x)
