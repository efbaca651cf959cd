"""The power spectrum's mean, standard deviation and median, and the fractal dimension.

Banik, Rangayyan and Desautels, IEEE Trans Med Imaging 30:279 (2011).
"""

from functools import lru_cache

import numpy as np

from medclf.texture.smoothing import blur

NAMES = ("psd_mean", "psd_std", "psd_median", "fractal_dimension")

# The fit leaves out the lowest rings, which the window smears, and the highest, which hold
# aliasing and rounding noise.
FIRST_RING, LAST_RING = 3, 64
LAST_FREQUENCY = 3 / 8  # cycles a pixel
EDGE_SIGMA = 1  # pixels; how softly the window ends at the edge of a mask


def spectrum(grey: np.ndarray, masks: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The features in `NAMES`, shape (n, 4), of pictures (n, h, w) whose regions have `means`.

    Power is |DFT|^2 of the region less its mean, 0 outside, over the region's pixel count. The
    fractal dimension is (8 - b) / 2, where ring-averaged power under a Hann window falls as f^-b;
    it is 2 for a flat region, and NaN for a picture under 4 pixels across.
    """
    centred = grey - means[:, None, None]
    window = np.outer(np.hanning(grey.shape[1]), np.hanning(grey.shape[2]))
    if not masks.all():
        centred *= masks
        # A sharp edge would add a slope of its own to the spectrum.
        covered = blur(masks, EDGE_SIGMA) / blur(np.ones_like(masks[:1]), EDGE_SIGMA)
        window = window * np.clip(2 * covered - 1, 0, 1) ** 2
    level = _power_statistics(centred) / masks.sum(axis=(1, 2))[:, None]
    centred *= window
    return np.column_stack([level, _fractal_dimension(centred)])


def _power(transform: np.ndarray) -> np.ndarray:
    parts = np.ascontiguousarray(transform).view(np.float64)
    parts *= parts
    return parts[..., 0::2] + parts[..., 1::2]


def _power_statistics(centred: np.ndarray) -> np.ndarray:
    count, height, width = centred.shape
    half = _power(np.fft.rfft2(centred))
    # The other half of the spectrum repeats these columns.
    power = np.concatenate([half, half[:, :, 1 : (width + 1) // 2]], axis=2).reshape(count, -1)
    mean = power.mean(axis=1)
    middle = height * width // 2
    power.partition(middle, axis=1)
    median = power[:, middle]
    median = median.copy() if height * width % 2 else (median + power[:, :middle].max(axis=1)) / 2
    power -= mean[:, None]
    return np.column_stack([mean, np.sqrt(np.vecdot(power, power) / power.shape[1]), median])


def _fractal_dimension(windowed: np.ndarray) -> np.ndarray:
    count, height, width = windowed.shape
    if min(height, width) < 4:
        return np.full(count, np.nan)
    columns, cells, weights, starts, fit = _rings(height, width)
    power = _power(np.fft.fft(np.fft.rfft(windowed)[:, :, :columns], axis=1)).reshape(count, -1)
    rings = np.add.reduceat(power.take(cells, axis=1) * weights, starts, axis=1)
    slope = (np.log(np.maximum(rings, 1e-12)) * fit).sum(axis=1)
    return np.where(rings.max(axis=1) > 1e-12, (8 + slope) / 2, 2.0)


@lru_cache(maxsize=8)
def _rings(height: int, width: int) -> tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """How to average half a spectrum over rings, each one step of the shorter side wide.

    Gives the columns that the rings reach; their cells, ring by ring; their weights; where each
    ring starts; and the weights that turn the rings' logarithms into the least-squares slope.
    """
    side = min(height, width)
    last = min(max(int(side * LAST_FREQUENCY), 2), LAST_RING)
    first = max(min(FIRST_RING, last - 2), 1)
    across = np.fft.rfftfreq(width) * side
    across = across[across <= last + 0.5]
    radius = np.hypot(np.fft.fftfreq(height)[:, None] * side, across).ravel()
    copies = np.tile(np.where((across == 0) | (across == side / 2), 1.0, 2.0), height)
    ring = np.rint(radius).astype(np.int32) - first
    cells = np.flatnonzero((ring >= 0) & (ring <= last - first))
    cells = cells[np.argsort(ring[cells], kind="stable")]
    ring = ring[cells]
    weights = copies[cells] / np.bincount(ring, copies[cells])[ring]
    log_radius = np.log(np.bincount(ring, weights * radius[cells]))
    log_radius -= log_radius.mean()
    starts = np.searchsorted(ring, np.arange(last - first + 1))
    return len(across), cells, weights, starts, log_radius / (log_radius @ log_radius)
