"""The IBSI's morphological family: the size and shape of a region, in millimetres."""

import math

import numpy as np
from scipy.special import elliprg

from medclf.core.compiled import kernel
from medclf.texture.levels import Layout
from medclf.texture.radiomics.hull import convex_hull, empty_ends
from medclf.texture.radiomics.mesh import Spacing, volume_and_area

NAMES = (
    "volume", "vol_approx", "area_mesh", "av", "comp_1", "comp_2", "sph_dispr", "sphericity",
    "asphericity", "com", "diam", "pca_maj_axis", "pca_min_axis", "pca_least_axis",
    "pca_elongation", "pca_flatness", "vol_dens_aabb", "area_dens_aabb", "vol_dens_aee",
    "area_dens_aee", "vol_dens_conv_hull", "area_dens_conv_hull", "integ_int",
)  # fmt: skip


def morphology(shape: Layout, kept: Layout, values: np.ndarray, spacing: Spacing) -> list[float]:
    """The features in `NAMES` of a region of two voxels or more that fills its box.

    `kept` is the part of it that resegmenting left, and has the `values`. The approximating
    ellipsoid is at least as thick as a voxel, so that a region of one slice has one too. Where the
    values sum to 0 they have no centre of mass, and its shift is 0.
    """
    inside, millimetres = shape.inside[0], np.array(spacing)
    volume, area = volume_and_area(shape, spacing)
    ends, voxels = empty_ends(*inside.shape[:2]), len(shape.places)
    moments = _moments(shape.places, np.ones(voxels), inside.shape[2], ends)
    weighted = _moments(kept.places, values, inside.shape[2], ends)
    hull_volume, hull_area, diameter = convex_hull(inside, ends, millimetres)

    centre, mass = moments[0, 1:] / voxels, weighted[0, 0]
    shift = math.hypot(*(weighted[0, 1:] / mass - centre) * millimetres) if mass else 0.0
    scatter = moments[1:, 1:] - centre * moments[1:, :1]
    variances = np.linalg.eigvalsh(scatter * millimetres * millimetres[:, None]) / (voxels - 1)
    least, minor, major = (4 * math.sqrt(max(value, 0)) for value in variances.tolist())
    a, b, c = (max(axis, min(spacing)) / 2 for axis in (major, minor, least))
    # The limit of the IBSI's Legendre series, which falls a little short of the true area.
    ellipsoid_area = 4 * math.pi * b * elliprg(a * a, b * b, c * c)
    z, y, x = ((side - 2) * step for side, step in zip(inside.shape, spacing, strict=True))
    compactness = 36 * math.pi * volume**2 / area**3
    sphericity = compactness ** (1 / 3)
    return [
        volume,
        voxels * math.prod(spacing),
        area,
        area / volume,
        math.sqrt(compactness) / (6 * math.pi),
        compactness,
        1 / sphericity,
        sphericity,
        1 / sphericity - 1,
        shift,
        diameter,
        major,
        minor,
        least,
        minor / major,
        least / major,
        volume / (z * y * x),
        area / (2 * (z * y + y * x + z * x)),
        volume / (4 / 3 * math.pi * a * b * c),
        area / ellipsoid_area,
        volume / hull_volume,
        area / hull_area,
        volume * mass / len(values),
    ]


@kernel
def _moments(places: np.ndarray, weights: np.ndarray, width: int, ends: np.ndarray) -> np.ndarray:
    """The weighted sums of the products of (1, z, y, x) in pairs. Rows' `ends` are extended too."""
    moments, height, k = np.zeros((4, 4)), ends.shape[2], 0
    while k < len(places):
        row = places[k] // width
        z, y, start = row // height, row % height, row * width
        ends[0, z, y] = min(ends[0, z, y], places[k] - start)
        total = first = second = 0.0
        while k < len(places) and places[k] < start + width:
            x = places[k] - start
            total += weights[k]
            first += weights[k] * x
            second += weights[k] * x * x
            k += 1
        ends[1, z, y] = min(ends[1, z, y], start - places[k - 1])
        across = (1.0, float(z), float(y))
        for i in range(3):
            for j in range(3):
                moments[i, j] += total * across[i] * across[j]
            moments[i, 3] += first * across[i]
            moments[3, i] = moments[i, 3]
        moments[3, 3] += second
    return moments
