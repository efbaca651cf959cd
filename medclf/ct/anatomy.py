"""Telling lung from what looks like it, on one coarse slice in Hounsfield units."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure, segmentation

from medclf.ct.shapes import Mask, closed, crossed, hull

BONE_ABOVE = 200
TISSUE_ABOVE = -200
"""Ground glass lies below this, and fat, muscle and consolidation above."""
LUMEN_BELOW = -800
"""Low enough that even a thin airway wall parts the lumen from the lung beside it."""
GAS_BELOW = -940
"""Free gas reads about -1000 HU. Lung reads higher, for the blood in it."""

SMALLEST_MM2 = 40
AIRWAY_MM2 = 900
"""The trachea is about 20 mm wide, and twice that where it forks."""
STOMACH_MM2 = 4000
"""Enclosed air beyond this area is lung, however emphysematous."""
MEDIASTINUM_MM = 50
MIDLINE_MM = 20
CHEST_WALL_MM = 10
VESSEL_MM = 6
ISLAND_MM = 30
"""A speck of air this far from the bulk of a lung does not extend its outline."""


class Chest(NamedTuple):
    """One slice's aerated lung."""

    sides: NDArray[np.uint8]
    """0 outside, 1 and 2 for the two lungs."""
    centre: NDArray[np.float64]
    """The row and column of the middle of the body."""


def aerated_lung(pixels: NDArray[Any], mm: float) -> Chest:
    """Find the aerated lung, without room air, table, airways or bowel gas. `mm` is pixel size.

    Nothing is assumed of how the patient lies in the picture, and the lung may touch its edge.
    """
    tissue = pixels >= TISSUE_ABOVE
    flesh = measure.label(ndimage.binary_erosion(tissue, iterations=2, border_value=1))
    areas = np.bincount(flesh[flesh > 0])  # the erosion has removed the table's thin shell
    if areas.sum() < 10:
        return Chest(np.zeros(pixels.shape, np.uint8), np.array(pixels.shape) / 2)
    body = hull(np.isin(flesh, np.flatnonzero(areas >= 0.02 * areas.max())))
    points = np.argwhere(body)
    centre = points.mean(axis=0)

    air = ~tissue & ~_airways(pixels, tissue, centre, mm)
    air = measure.label(ndimage.binary_opening(air, np.ones((2, 2))), connectivity=1)
    at_border = np.unique(np.concatenate([air[[0, -1]], air[:, [0, -1]]], axis=None))
    deep = ndimage.binary_erosion(body, iterations=round(CHEST_WALL_MM / mm) or 1, border_value=1)
    lung = np.zeros(pixels.shape, bool)
    for number, box in enumerate(ndimage.find_objects(air), start=1):
        part = air[box] == number
        area = part.sum() * mm**2
        if area >= SMALLEST_MM2 and deep[box][part].mean() > 0.3:
            inside = body[box][part].mean()
            if _is_lung(pixels[box], part, area, inside, at_border=number in at_border):
                lung[box] |= part
    return Chest(_sides(pixels, air * lung, points, centre, mm), centre)


def _airways(pixels: NDArray[Any], tissue: Mask, centre: NDArray[Any], mm: float) -> Mask:
    """Small pools of free gas near the middle that are walled in by tissue."""
    reach = MEDIASTINUM_MM / mm
    near = tuple(slice(max(0, int(at - 1.5 * reach)), int(at + 1.5 * reach)) for at in centre)
    middle = centre - [part.start for part in near]
    airways = np.zeros(pixels.shape, bool)
    pools = measure.label(pixels[near] < LUMEN_BELOW, connectivity=1)
    areas = np.bincount(pools.ravel()) * mm**2
    for number in 1 + np.flatnonzero((areas[1:] >= SMALLEST_MM2 / 2) & (areas[1:] < AIRWAY_MM2)):
        pool = pools == number
        if (
            np.percentile(pixels[near][pool], 25) < GAS_BELOW
            and np.hypot(*(np.argwhere(pool).mean(axis=0) - middle)) < reach
        ):
            walled = ndimage.binary_dilation(pool, np.ones((3, 3)))
            if tissue[near][ndimage.binary_dilation(walled) & ~walled].mean() > 0.4:
                airways[near] |= walled
    return airways


def _is_lung(pixels: NDArray[Any], part: Mask, area: float, inside: float, at_border: bool) -> bool:
    """Judge a body of air by its area in mm², its share `inside` the body, and its density."""
    if inside < (0.5 if at_border else 0.8):
        return False
    core = ndimage.binary_erosion(part)
    median, p90 = np.percentile(pixels[core if core.any() else part], (50, 90))
    if at_border:
        return area > AIRWAY_MM2 and (p90 if inside > 0.8 else median) > GAS_BELOW
    return bool(area > STOMACH_MM2 or p90 > GAS_BELOW)


def _sides(
    pixels: NDArray[Any], parts: NDArray[Any], body: NDArray[Any], centre: NDArray[Any], mm: float
) -> NDArray[np.uint8]:
    """Give each part to one lung, and divide a part that spans both along its brightest line.

    A part that never leaves the midline is the oesophagus or an airway, and goes to neither.
    """
    sides = np.zeros(pixels.shape, np.uint8)
    lung = parts > 0
    if not lung.any():
        return sides
    # The body is wider than deep, so its long axis runs from one lung to the other.
    across = np.linalg.eigh(np.cov(body.T))[1][:, 1]
    across *= np.sign(across[np.abs(across).argmax()])
    offset = (np.argwhere(lung) - centre) @ across
    share = np.bincount(parts[lung], offset > 0) / np.bincount(parts[lung]).clip(1)
    share = share[parts[lung]]
    joined = np.abs(share - 0.5) < 0.3
    in_doubt = joined & (np.abs(offset) < 0.25 * np.abs(offset).max())
    sides[lung] = np.where(in_doubt, 0, 1 + np.where(joined, offset > 0, share > 0.5))
    lung &= np.isin(parts, parts[lung][np.abs(offset) * mm > MIDLINE_MM])
    if in_doubt.any():
        sides = segmentation.watershed(pixels, sides * lung, mask=lung).astype(np.uint8)
    return sides * lung


def dense_lung(
    pixels: NDArray[Any], chest: Chest, mm: float, ending: Mask, lung_below: Mask
) -> Mask:
    """The aerated lung with its vessels and consolidation.

    A healthy lung is convex towards the ribs. So a hole is dense lung, and so is a dent with
    aerated lung between it and the middle of the body; the heart and the hilum fail that test.
    The dome of the diaphragm passes it, and is left out where that lung is `ending` towards the
    feet (one flag a side) and the lower slices have no lung under the dent (`lung_below`).
    """
    lungs = np.zeros(pixels.shape, bool)
    aerated = chest.sides > 0
    for side, box in enumerate(ndimage.find_objects(chest.sides)):
        if box is None:
            continue
        lung = closed(chest.sides[box] == side + 1, VESSEL_MM / mm)
        outline = hull(_without_islands(lung, ISLAND_MM / mm))
        dents = measure.label(ndimage.binary_opening(outline & ~lung), connectivity=1)
        holes = ndimage.binary_fill_holes(lung)
        for number in range(1, dents.max() + 1):
            dent = dents == number
            is_dome = ending[side] and lung_below[box][dent].mean() < 0.5
            if is_dome or (pixels[box][dent] > BONE_ABOVE).mean() > 0.1:
                continue
            points = np.argwhere(dent) + np.array([part.start for part in box])
            behind = crossed(aerated, chest.centre, points[:: 1 + len(points) // 50]) * mm >= 8
            if behind.mean() > 0.6 or holes[dent].all():
                lung |= dent
        lungs[box] |= closed(lung, 2)
    return lungs


def _without_islands(lung: Mask, reach: float) -> Mask:
    parts, count = ndimage.label(lung)
    if count == 1:
        return lung
    areas = np.bincount(parts[lung])
    bulk = (areas >= 0.1 * areas.max())[parts]
    near = ndimage.distance_transform_edt(~bulk) < reach
    return np.isin(parts, parts[lung & near])
