"""A synthetic chest CT whose lungs, airway and lesions are known."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

PATTERNS = {1: "ground_glass", 2: "consolidation", 3: "emphysema"}
FIELD_MM = 340.0
HEIGHT_MM = 120.0


class Phantom(NamedTuple):
    """Volumes of (slices, rows, columns), from the feet up."""

    voxels: NDArray[np.int16]
    """In Hounsfield units."""
    lungs: NDArray[np.bool_]
    labels: NDArray[np.uint8]
    """The keys of `PATTERNS`, and 0 elsewhere."""
    spacing: tuple[float, float, float]


def chest_phantom(seed: int, *, slices: int = 6, side: int = 256) -> Phantom:
    """One patient: body, ribs, spine, heart, trachea, table, and lungs with three lesions.

    Size, lung density, noise and the lesions' places and strength differ with the seed.
    """
    rng = np.random.default_rng(seed)
    mm = FIELD_MM / side
    scale, parenchyma, noise = rng.uniform((0.92, -880, 15), (1.04, -800, 35))
    y, x = (np.indices((side, side), np.float32) - (side - 1) / 2) * np.float32(mm / scale)
    places = np.array([(-28, -88), (30, -74), (-22, 94), (34, 76)])
    centres = rng.permutation(places)[:3] + rng.normal(0, 4, (3, 2))
    radii, heights = rng.uniform(28, 36, 3), rng.uniform(-0.3, 0.3, 3)
    haze, solid, holes = rng.uniform((120, -60, 0.0), (330, 40, 0.7))

    def ellipse(row: float, column: float, depth: float, width: float) -> NDArray[np.bool_]:
        return ((y - row) / depth) ** 2 + ((x - column) / width) ** 2 < 1

    def random_field(grain_mm: float) -> NDArray[Any]:
        values = ndimage.gaussian_filter(rng.standard_normal(x.shape, np.float32), grain_mm / mm)
        return values / values.std()

    ribs = ellipse(0, 0, 97, 144) & ~ellipse(0, 0, 91, 138) & (np.sin(12 * np.arctan2(y, x)) > 0)
    shell = np.abs(y + x**2 / 1500 - 139)
    body = np.full(x.shape, -1000, np.float32)
    for part, density in (
        (shell < 11, 250),  # the table, and its foam
        (shell < 9, -920),
        (ellipse(0, 0, 113, 158), -90),
        (ellipse(0, 0, 103, 149), 45),
        (ribs | ellipse(62, 0, 19, 17), 500),
    ):
        body[part] = density

    shape = (slices, side, side)
    phantom = Phantom(
        np.empty(shape, np.int16),
        np.empty(shape, bool),
        np.zeros(shape, np.uint8),
        (HEIGHT_MM / slices, mm, mm),
    )
    for at, height in enumerate(2 * (np.arange(slices) + 0.5) / slices - 1):
        girth = 1 - 0.2 * max(height, 0) ** 2
        lung = ellipse(0, 0, 88 * girth, 134 * girth) & (np.abs(x) > 20 + y**2 / 600)
        lung &= ~ellipse(-25, 10, 42 - 12 * height, 42 - 12 * height)  # the heart
        vessels = 450 * np.clip(random_field(1.2) - 2, 0, 1.5)
        tissue = parenchyma + 18 * random_field(4) + vessels
        lesions = (
            tissue + haze + 45 * random_field(2.5),
            solid - 500 * np.clip(random_field(1.5) - 1.7, 0, 1.5),
            np.where(random_field(2) > holes, -985, tissue),
        )
        ragged = 3 * random_field(8)
        for label, lesion, (row, column), radius, level in zip(
            PATTERNS, lesions, centres, radii, heights, strict=True
        ):
            reach = radius * np.sqrt(max(0, 1 - 0.7 * (height - level) ** 2))
            inside = lung & (np.hypot(y - row, x - column) + ragged < reach)
            tissue[inside], phantom.labels[at][inside] = lesion[inside], label
        pixels = np.where(lung, tissue, body)
        pixels[ellipse(18, 0, 9, 9)] = -1000  # the trachea
        pixels = ndimage.gaussian_filter(pixels, 0.6) + noise * random_field(0.4 * mm)
        phantom.voxels[at], phantom.lungs[at] = np.rint(pixels.clip(-1024)), lung
    return phantom
