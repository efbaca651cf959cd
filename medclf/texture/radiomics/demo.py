"""Synthetic CT of lung nodules from two hospitals, and a radiomics study on them.

The nodules are drawn from smoothed noise and show no real person. Malignant ones tend to be larger,
more lobed and less even inside, but the classes overlap in each. The second hospital has thicker
slices and more noise.
"""

from pathlib import Path
from typing import Any

import numpy as np

from medclf.io.nifti import nifti_bytes

PATIENTS, OTHER_PATIENTS = 80, 40
FIELD = 40.0  # mm across each scan
PIXEL = 0.8
SITES = {"north": (1.25, 15.0), "south": (2.0, 30.0)}  # slice spacing in mm, noise in HU


def nodule(random: np.random.Generator, malignant: bool, site: str) -> tuple[np.ndarray, ...]:
    """A scan in HU and its mask, both (x, y, z), and their affine."""
    from scipy.ndimage import gaussian_filter

    thickness, noise = SITES[site]
    spacing = np.array([PIXEL, PIXEL, thickness])
    x, y, z = np.ix_(*(np.arange(-FIELD / 2, FIELD / 2, step) for step in spacing))
    distance = np.sqrt(x * x + y * y + z * z)

    def field(sigma: float) -> np.ndarray:
        smooth = gaussian_filter(random.normal(size=distance.shape), sigma / spacing, mode="wrap")
        return smooth / smooth.std()

    radius = min(random.lognormal(1.7 + 0.2 * malignant, 0.22), 11)
    lobes, mottle = random.lognormal([-2.4 + 0.45 * malignant, 2.9 + 0.6 * malignant], 0.35)
    depth = radius * (1 + min(lobes, 0.25) * field(2.5)) - distance
    solid, lung = random.normal(35, 20) + mottle * field(1.2), -840 + 40 * field(1.5)
    scan = lung + (solid - lung) * (1 + np.tanh(depth / 0.5 + 1.5)) / 2
    scan += random.normal(0, noise, scan.shape)
    return scan.round().astype(np.int16), (depth > 0).astype(np.uint8), np.diag([*spacing, 1.0])


def make(folder: Path, seed: int) -> None:
    """Write `scans`, `masks` and `labels.csv`; and the same for other patients under `other`."""
    random = np.random.default_rng(seed)
    parts = {folder: range(PATIENTS), folder / "other": range(PATIENTS, PATIENTS + OTHER_PATIENTS)}
    for place, numbers in parts.items():
        lines = ["id,patient,label,meta_site"]
        for number in numbers:
            name, malignant, site = f"patient{number + 1:03}", number % 5 < 2, [*SITES][number % 2]
            *volumes, affine = nodule(random, malignant, site)
            for kind, voxels in zip(("scans", "masks"), volumes, strict=True):
                (place / kind).mkdir(parents=True, exist_ok=True)
                (place / kind / f"{name}.nii.gz").write_bytes(nifti_bytes(voxels, affine))
            lines.append(f"{name},{name},{'malignant' if malignant else 'benign'},{site}")
        (place / "labels.csv").write_text("\n".join([*lines, ""]))


def run(folder: Path, jobs: Any) -> Any:
    """Measure the nodules, fit the lasso after ComBat, and test it on the other patients."""

    def inputs(place: Path) -> dict[str, Path]:
        return {"mask": place / "masks", "labels": place / "labels.csv"}

    table = jobs.features(
        folder / "scans",
        sets="radiomics",
        overlay=True,
        output=folder / "features.csv",
        **inputs(folder),
    )
    model = jobs.train(
        table.path, model="lasso", reduce="combat+uncorrelated", output=folder / "model.medclf"
    )
    other = folder / "other"
    return jobs.evaluate(model, other / "scans", output=folder / "report", **inputs(other))
