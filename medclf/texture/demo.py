"""Synthetic CT patches of six lung patterns, and the main job run on them.

The patches are drawn from smoothed noise and show no real person. As in a real collection, the
patients differ in inspiration, scanner noise and sharpness, mild disease looks nearly normal, and
a patch may hold some of a second pattern, so that no classifier gets them all right.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from medclf.core.window import apply_window
from medclf.io.images import encode_patch

SIZE = 64
PATIENTS = 36
NEW_PATIENTS = 3
ROIS_PER_PATTERN = 5
TISSUE = 30.0  # HU

_SQUARED_FREQUENCY = np.fft.fftfreq(SIZE)[:, None] ** 2 + np.fft.rfftfreq(SIZE) ** 2
Random = np.random.Generator


class Patient(NamedTuple):
    lung: float  # HU of healthy parenchyma at this depth of breath
    noise: float  # HU
    blur: float  # pixels
    scale: float  # size of the structures, as the field of view sets it
    severity: float  # 0 to 1


def _blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    gain = np.exp(-2 * (np.pi * sigma) ** 2 * _SQUARED_FREQUENCY)
    return np.fft.irfft2(np.fft.rfft2(picture) * gain)


def _field(random: Random, sigma: float) -> np.ndarray:
    """Smooth noise with mean 0 and standard deviation 1."""
    field = _blurred(random.normal(size=(SIZE, SIZE)), sigma)
    return (field - field.mean()) / field.std()


def _patches(random: Random, sigma: float, share: float, softness: float = 0.15) -> np.ndarray:
    """1 in blobs that cover `share` of the picture, fading to 0 outside."""
    field = _field(random, sigma)
    return 0.5 + 0.5 * np.tanh((field - np.quantile(field, 1 - min(share, 1))) / softness)


def _walls(random: Random, cell: float, thickness: float) -> np.ndarray:
    """1 on the borders between cells about `cell` pixels across, fading to 0 inside them."""
    grid = np.arange(-cell * random.random(), SIZE + cell, cell)
    y, x = (
        axis.ravel() + random.normal(0, cell / 3, axis.size) for axis in np.meshgrid(grid, grid)
    )
    pixels = np.arange(SIZE)[:, None]
    distances = (pixels - y)[:, None] ** 2 + (pixels - x) ** 2
    nearest = np.sqrt(np.partition(distances, 1, axis=2)[:, :, :2])
    return np.exp(-(((nearest[:, :, 1] - nearest[:, :, 0]) / thickness) ** 2))


def _towards(picture: np.ndarray, value: float | np.ndarray, weight: np.ndarray) -> np.ndarray:
    return picture + (value - picture) * weight


def _normal(random: Random, lung: np.ndarray, scale: float, severity: float) -> np.ndarray:
    return lung


def _emphysema(random: Random, lung: np.ndarray, scale: float, severity: float) -> np.ndarray:
    return _towards(lung, -985, _patches(random, 2.2 * scale, 0.55 * severity))


def _ground_glass(random: Random, lung: np.ndarray, scale: float, severity: float) -> np.ndarray:
    haze = _patches(random, 7 * scale, 0.5 + 0.5 * severity, softness=0.7)
    return _towards(lung, TISSUE, haze * (0.55 * severity + 0.04 * _field(random, 1.2)))


def _consolidation(random: Random, lung: np.ndarray, scale: float, severity: float) -> np.ndarray:
    solid = _patches(random, 8 * scale, 0.35 + 0.7 * severity, softness=0.4)
    bronchi = _patches(random, 1.8 * scale, 0.03)
    return _towards(lung, TISSUE, solid * (1 - bronchi) * (0.55 + 0.45 * severity))


def _septal(random: Random, lung: np.ndarray, scale: float, severity: float) -> np.ndarray:
    septa = _walls(random, 17 * scale, 1.6) * _patches(random, 6, 0.5 + 0.5 * severity, 0.6)
    return _towards(lung, TISSUE, septa * 0.75 * severity + 0.05 * severity)


def _honeycomb(random: Random, lung: np.ndarray, scale: float, severity: float) -> np.ndarray:
    cysts = _towards(np.full_like(lung, -940), TISSUE, _walls(random, 9 * scale, 2.2) * 0.85)
    return _towards(lung, cysts, _patches(random, 9, 0.1 + 0.9 * severity, softness=0.4))


PATTERNS: dict[str, Callable[[Random, np.ndarray, float, float], np.ndarray]] = {
    "consolidation": _consolidation,
    "emphysema": _emphysema,
    "ground_glass": _ground_glass,
    "honeycomb": _honeycomb,
    "normal": _normal,
    "septal_thickening": _septal,
}


def _patient(random: Random) -> Patient:
    low, high = (-890, 15, 0.5, 0.8, 0.2), (-810, 35, 0.8, 1.25, 0.9)
    return Patient(*random.uniform(low, high))


def _draw(random: Random, patient: Patient, pattern: str) -> np.ndarray:
    """One patch in HU."""
    hu = patient.lung + 12 * _field(random, 5) + 14 * _field(random, 1.2)
    severity = float(np.clip(random.normal(patient.severity, 0.15), 0.08, 1))
    if random.random() < 0.5:
        other = PATTERNS[str(random.choice(list(PATTERNS)))]
        traces = other(random, hu, patient.scale, random.uniform(0.2, 0.8) * severity)
        hu = _towards(hu, traces, _patches(random, 8, 0.4, softness=0.5))
    hu = PATTERNS[pattern](random, hu, patient.scale, severity)
    vessels = _patches(random, 1.6 * patient.scale, random.uniform(0.005, 0.035), softness=0.35)
    hu = _towards(hu, TISSUE, 0.8 * vessels)
    return _blurred(hu, patient.blur) + patient.noise * _field(random, patient.blur)


def _save(hu: np.ndarray, stem: Path) -> None:
    suffix, content = encode_patch(apply_window(hu))
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(suffix).write_bytes(content)


def make(folder: Path, seed: int) -> None:
    """Write `rois/LABEL/PATIENT/*.png`, and `new_rois/` of other patients without labels."""
    random, names = np.random.default_rng(seed), list(PATTERNS)
    for number in range(PATIENTS + NEW_PATIENTS):
        patient, name = _patient(random), f"synthetic_patient{number + 1:02}"
        first = number % len(names)
        second = (first + 1 + number // len(names) % (len(names) - 1)) % len(names)
        for at, pattern in enumerate((names[first], names[second])):
            for roi in range(ROIS_PER_PATTERN):
                serial = at * ROIS_PER_PATTERN + roi + 1
                stem = (
                    folder / "rois" / pattern / name / f"roi{serial:02}"
                    if number < PATIENTS
                    else folder / "new_rois" / f"{name}_roi{serial:02}"
                )
                _save(_draw(random, patient, pattern), stem)


def run(folder: Path, jobs: Any) -> Any:
    """Measure the ROIs, train an SVM, classify the new patients' ROIs, and score it by patient."""
    table = jobs.features(folder / "rois", output=folder / "features.csv")
    model = jobs.train(table.path, model="svm", output=folder / "model.medclf")
    jobs.predict(model.path, folder / "new_rois", output=folder / "predictions.csv")
    return jobs.evaluate(model, output=folder / "report")
