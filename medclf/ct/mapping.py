"""From a classifier of tiles to class probabilities at every pixel of the lung."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from medclf.ct.shapes import Mask
from medclf.ct.tiles import cut, tile_shares

PLEURA_PIXELS = 2
"""The rim of the mask whose values are mixed with the chest wall's."""


def pixel_probabilities(
    pixels: NDArray[Any], lung: Mask, size: int, classify: Callable[[NDArray[Any]], NDArray[Any]]
) -> NDArray[np.float64]:
    """Probabilities of shape (lung pixels, classes), in the order of ``pixels[lung]``.

    `classify` takes (n, size, size) tiles to (n, classes). Tiles overlap by half, and a pixel's
    probabilities are interpolated between the four tile centres round it. `lung` is not empty.
    """
    step = size // 2
    margin = (size - step) // 2
    box = ndimage.find_objects(lung.view(np.uint8))[0]
    inside = np.pad(lung[box], (margin, size))
    canvas = _mirrored(np.pad(pixels[box], (margin, size)), inside)

    # Each tile stands for the cell of step x step pixels at its centre.
    cells = tile_shares(np.pad(lung[box], (0, step - 1)), step, step) > 0
    probabilities = classify(cut(canvas, np.argwhere(cells) * step, size))
    lattice = np.zeros((probabilities.shape[1], *cells.shape))
    lattice[:, cells] = probabilities.T

    down, along = (_linear_weights(extent, step) for extent in lung[box].shape)
    sums = (down @ lattice @ along.T)[:, lung[box]]
    return (sums / sums.sum(axis=0)).T


def _linear_weights(extent: int, step: int) -> NDArray[np.float64]:
    """(pixels, cells): the weight of each cell's centre in linear interpolation."""
    places = (np.arange(extent)[:, None] + 0.5) / step - 0.5
    return np.clip(1 - np.abs(places - np.arange(-(-extent // step))), 0, None)


def _mirrored(pixels: NDArray[Any], lung: Mask) -> NDArray[Any]:
    """Replace all that is not lung by the lung's reflection in its edge.

    A model that learnt from tiles of lung would take the chest wall in a tile for consolidation.
    """
    core = ndimage.binary_erosion(lung, iterations=PLEURA_PIXELS)
    core = core if core.any() else lung
    nearest = ndimage.distance_transform_edt(~core, return_distances=False, return_indices=True)
    last = np.array(pixels.shape)[:, None, None] - 1
    rows, columns = np.clip(2 * nearest - np.indices(pixels.shape, np.int32), 0, last)
    return np.where(core[rows, columns], pixels[rows, columns], pixels[nearest[0], nearest[1]])
