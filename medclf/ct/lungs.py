"""Lung masks for volumes of (slices, rows, columns), from the feet up."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import filters, measure, morphology, segmentation

from medclf.core.window import PADDING_BELOW, Grey
from medclf.ct.anatomy import TISSUE_ABOVE, aerated_lung, dense_lung
from medclf.ct.resampling import resize
from medclf.ct.shapes import Mask

Spacing = tuple[float, float, float]

STUDY_THRESHOLD = -800
STUDY_CLOSING_PIXELS = 5
COARSE_MM = 2.0
DOME_MM = 40.0
"""The height over which the diaphragm takes away half of a lung's cross-section."""
ADULT_FIELD_MM = (300.0, 520.0)
"""Any other field of view, such as a child's, is scaled to this, as the rules know an adult."""
CHEST_MM = 340.0
"""Taken for the width of a picture that states no pixel spacing."""


def study_lungs(voxels: NDArray[Any], spacing: Spacing) -> Mask:
    """Threshold at -800 HU, close with a disc of radius 5 pixels, and select objects.

    The objects kept in each slice are the two largest that do not touch its edge. This is the
    method of Silva (2017); it loses ground glass and consolidation, and needs no spacing.
    """
    lungs = np.zeros(voxels.shape, bool)
    for pixels, mask in zip(voxels, lungs, strict=True):
        air = pixels < STUDY_THRESHOLD
        if air.any() and not air.all():
            air = morphology.isotropic_closing(air, STUDY_CLOSING_PIXELS)
            objects = segmentation.clear_border(measure.label(air))
            areas = np.bincount(objects.ravel())[1:]
            mask[...] = np.isin(objects, 1 + np.argsort(-areas, kind="stable")[:2])
    return lungs


def whole_lungs(voxels: NDArray[Any], spacing: Spacing) -> Mask:
    """The lungs with their ground glass and consolidation, without airways, table or room air.

    Shapes are judged on pixels of about 2 mm; the edge is then drawn on the scan's own pixels.
    """
    size = np.array(voxels.shape[1:])
    field = (size * spacing[1:]).max()
    steps = np.multiply(spacing, np.clip(field, *ADULT_FIELD_MM) / field)
    coarse = np.clip(np.rint(size * steps[1:] / COARSE_MM), 1, size).astype(int).tolist()
    mm = float(np.sqrt(np.prod(size * steps[1:] / coarse)))
    lungs = np.zeros(voxels.shape, bool)
    if min(coarse) < 8:
        return lungs
    small = [resize(pixels.astype(np.float32), coarse, "linear") for pixels in voxels]
    chests = [aerated_lung(pixels, mm) for pixels in small]
    sides = _without_bowel(np.array([chest.sides for chest in chests]))
    areas = np.stack([(sides == side).sum(axis=(1, 2)) for side in (1, 2)], axis=1)
    reach = max(1, round(DOME_MM / steps[0]))

    lung_below = np.zeros(coarse, bool)
    for at in np.flatnonzero(areas.any(axis=1)):
        ending = areas[max(0, at - reach) : at + 1].min(axis=0) < 0.5 * areas[at]
        chest = chests[at]._replace(sides=sides[at])
        lung = dense_lung(small[at], chest, mm, ending, lung_below)
        lung_below |= sides[at] > 0
        lungs[at] = _fine_edge(voxels[at], lung, lung & (sides[at] == 0))
    return lungs


def _without_bowel(sides: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Drop small bodies of air that lie apart from the lungs and wholly below their bulk."""
    bodies, count = ndimage.label(sides)
    if count > 1:
        areas = np.count_nonzero(sides, axis=(1, 2))
        bulk = np.argmax(areas >= 0.5 * areas.max())
        volumes = np.bincount(bodies[sides > 0])
        for number, box in enumerate(ndimage.find_objects(bodies), start=1):
            if box[0].stop <= bulk and volumes[number] < 0.1 * volumes.max():
                sides[box][bodies[box] == number] = 0
    return sides


def _fine_edge(pixels: NDArray[Any], lung: Mask, dense: Mask) -> Mask:
    """Scale a coarse mask up. Along its edge, aerated pixels are lung and the others are not."""
    inner = ndimage.binary_erosion(lung, border_value=1) | dense
    inner, near = (
        resize(mask.astype(np.float32), pixels.shape, "linear") for mask in (inner, lung)
    )
    return (inner >= 0.5) | ((near > 0.1) & (pixels < TISSUE_ABOVE))


def estimated_hounsfield(pixels: NDArray[Any]) -> NDArray[np.int16]:
    """Rough Hounsfield units for a picture whose window is not known, to find its lungs by.

    The darkest part is taken for air and the commonest bright value for soft tissue.
    """
    if (padding := pixels.astype(np.float32) < PADDING_BELOW).any() and not padding.all():
        pixels = np.maximum(pixels, pixels[~padding].min())
    sample = ndimage.uniform_filter(pixels.astype(np.float32), 3)
    air = float(np.percentile(sample, 0.2))
    bright = sample[sample >= filters.threshold_otsu(sample)]
    counts, edges = np.histogram(bright.astype(np.float64), 24)
    tissue = float(edges[counts.argmax() : counts.argmax() + 2].mean())
    scale = 1000 / (tissue - air) if tissue > air else 0.0
    return np.clip((pixels - air) * scale - 1000, -1024, 3071).astype(np.int16)


SEGMENTATIONS: dict[str, Callable[[NDArray[Any], Spacing], Mask]] = {
    "whole": whole_lungs,
    "study": study_lungs,
}


def find_lungs(scan: Grey, spacing: Spacing | None, method: str) -> Mask:
    """The lung mask by one of `SEGMENTATIONS`; any other method takes the whole picture."""
    voxels = scan.pixels
    if method not in SEGMENTATIONS:
        return np.broadcast_to(True, voxels.shape)
    if scan.unit != "HU":
        voxels = np.array([estimated_hounsfield(pixels) for pixels in voxels])
    mm = CHEST_MM / max(voxels.shape[1:])
    return SEGMENTATIONS[method](voxels, spacing or (5.0, mm, mm))
