"""The form in which the grey-level kernels take their regions, in two dimensions or three.

Each picture gets a frame one voxel wide, and all are laid end to end in one flat array. The frame
and all that lies outside the masks is 0, which is no level. A neighbour is then a fixed step away,
and neither the edges nor the number of dimensions need any code.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from medclf.core.compiled import kernel
from medclf.core.errors import InputError
from medclf.texture.settings import MAX_BINS

MAX_SIDE = 2**16 - 2  # so that a length or a distance fits 16 bits

# The moves to a neighbour that lies later in the array: 4 in a plane, 13 in a volume.
_DIRECTIONS = {
    axes: np.array([move for move in product((-1, 0, 1), repeat=axes) if move > (0,) * axes])
    for axes in (2, 3)
}


class Layout(NamedTuple):
    """Where the voxels of n regions lie in the flat array."""

    inside: np.ndarray  # the framed masks, (n, ...)
    places: np.ndarray  # of each voxel of each region, ascending
    starts: np.ndarray  # region k has places[starts[k]:starts[k + 1]]
    strides: np.ndarray  # the step along each axis
    steps: np.ndarray  # the step in each direction

    @classmethod
    def of(cls, masks: np.ndarray) -> Layout:
        """From boolean masks, (n, h, w) or (n, d, h, w)."""
        if (side := max(masks.shape[1:])) > MAX_SIDE:
            raise InputError(f"its region is {side:,} pixels long; the limit is {MAX_SIDE:,}.")
        inside = np.zeros((len(masks), *(side + 2 for side in masks.shape[1:])), bool)
        inside[slice(None), *[slice(1, -1)] * (masks.ndim - 1)] = masks
        places, shape = np.flatnonzero(inside), inside.shape
        starts = places.searchsorted(np.arange(0, inside.size + 1, inside[0].size))
        strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(1, len(shape))])
        steps = _DIRECTIONS[len(strides)] @ strides
        return cls(inside, places.astype(np.uint32), starts, strides, steps)


class Binning(NamedTuple):
    """For each of n regions, value v has level `floor((v - start) * bins / span) + 1`.

    A value beyond the levels from 1 to `tops` gets the nearest of them.
    """

    start: np.ndarray
    bins: float
    span: np.ndarray
    tops: np.ndarray

    @classmethod
    def fixed_number(cls, least: np.ndarray, most: np.ndarray, bins: int) -> Binning:
        """`bins` levels that span each region's own range."""
        span = np.where(most > least, most - least, 1.0)
        return cls(least, float(bins), span, np.full(len(least), bins))

    @classmethod
    def fixed_width(cls, start: np.ndarray, most: np.ndarray, width: float) -> Binning:
        """Levels of one width, from `start` up to each region's highest value."""
        tops = np.floor(np.maximum(most - start, 0) / width) + 1
        if tops.max() > MAX_BINS:
            raise InputError(
                f"--bin-width {width:g} cuts its values into {tops.max():,.0f} levels, and the "
                f"limit is {MAX_BINS:,}. Give a larger width, --resegment or --bins."
            )
        return cls(start, 1.0, np.full(len(start), float(width)), tops.astype(np.int64))


class Levels(NamedTuple):
    """The grey levels of n regions, counted from 1."""

    layout: Layout
    picture: np.ndarray  # the flat array, uint16
    tops: np.ndarray  # the highest level of each region's scale
    counts: np.ndarray  # (n, highest top): how often each level occurs

    @classmethod
    def of(cls, layout: Layout, values: np.ndarray, binning: Binning) -> Levels:
        """From the value at each of the layout's places."""
        start, count, span, tops = binning
        picture = np.zeros(layout.inside.size, np.uint16)
        counts = np.zeros((len(tops), tops.max()), np.int64)
        values = values.astype(np.float64, copy=False)
        _assign(values, layout.places, layout.starts, start, count, span, tops, picture, counts)
        return cls(layout, picture, tops, counts)


@kernel(error_model="numpy")
def _assign(
    values: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    start: np.ndarray,
    count: float,
    span: np.ndarray,
    tops: np.ndarray,
    picture: np.ndarray,
    counts: np.ndarray,
) -> None:
    for n in range(len(tops)):
        own, where, seen = values[starts[n] : starts[n + 1]], places[starts[n] :], counts[n]
        low, width, last = start[n], span[n], tops[n] - 1.0
        for k in range(len(own)):
            level = np.uint32(min(max((own[k] - low) * count / width, 0.0), last))
            picture[where[k]] = level + 1
            seen[level] += 1


# k log2 k for small counts, which are nearly all counts.
_K_LOG_K = np.arange(2048) * np.log2(np.arange(2048).clip(1))


@kernel(error_model="numpy")
def k_log_k(count: int) -> float:
    """`count * log2(count)`, of which entropies are made; 0 for 0."""
    return _K_LOG_K[np.uint64(count)] if count < len(_K_LOG_K) else count * math.log2(count)
