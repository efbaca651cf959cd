"""A mask redrawn at random, in place of a second reader (after Zwanenburg et al. 2019)."""

import numpy as np

from medclf.texture.radiomics.mesh import Spacing
from medclf.texture.radiomics.resampling import Box, grown, tight, within

SMOOTHNESS = 4.0  # mm, the standard deviation of the Gaussian that smooths the shifts
_REACH = 3  # pixels, the most that the edge moves


def redrawn(
    box: Box, mask: np.ndarray, shape: tuple[int, ...], spacing: Spacing, seed: int
) -> tuple[Box, np.ndarray]:
    """Move the edge in and out by a smooth random field with a standard deviation of one pixel.

    The result depends on the mask and the seed alone, and is never empty.
    """
    from scipy import ndimage

    pixel = min(spacing[1:])
    wider = grown(box, [int(_REACH * pixel / step) + 1 for step in spacing], shape)
    inside = np.zeros([part.stop - part.start for part in wider], bool)
    inside[within(box, wider)] = mask
    if inside.all():
        return box, mask
    depth = ndimage.distance_transform_edt(inside, spacing) / pixel
    depth -= ndimage.distance_transform_edt(~inside, spacing) / pixel
    depth -= np.sign(depth) / 2  # the edge lies between two voxels
    random = np.random.default_rng([seed, int(mask.sum()), *mask.shape])
    noise = random.standard_normal(inside.shape, np.float32)
    field = ndimage.gaussian_filter(noise, [SMOOTHNESS / step for step in spacing], mode="wrap")
    moved = depth + (field / np.sqrt(np.mean(field**2))).clip(-_REACH, _REACH) > 0
    return tight(wider, moved) if moved.any() else (box, mask)
