"""Synthetic skin photos, and a small network that learns them without any download.

A synthetic melanoma has a more ragged border and more colours than a synthetic nevus. The two
overlap, and the light differs from patient to patient. No picture shows a real person.
"""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

SIZE = 64
PATIENTS = 40
NEW_PHOTOS = 6
IRREGULARITY = {"nevus": (0.0, 0.45), "melanoma": (0.35, 1.0)}
SKIN, BROWN, SLATE = np.array([(222, 176, 152), (128, 80, 52), (48, 48, 70)])
NEEDS = "timm"


def _lesion(random: np.random.Generator, label: str, light: np.ndarray) -> Image.Image:
    irregularity = random.uniform(*IRREGULARITY[label])
    rows, columns = np.indices((SIZE, SIZE)) - random.uniform(0.4, 0.6, (2, 1, 1)) * SIZE
    angle, orders = np.arctan2(rows, columns)[..., None], np.arange(2, 8)
    waves = np.cos(orders * angle + random.uniform(0, 7, len(orders))) / orders**0.5
    radius = random.uniform(0.2, 0.3) * SIZE * (1 + 0.2 * irregularity * waves.sum(axis=2))
    inside = 0.5 + 0.5 * np.tanh((radius - np.hypot(rows, columns)) / 1.5)
    coarse = Image.fromarray(random.normal(size=(9, 9)).astype(np.float32))
    blotches = np.asarray(coarse.resize((SIZE, SIZE), Image.Resampling.BICUBIC))
    colour = BROWN + (SLATE - BROWN) * (irregularity * (0.4 + blotches)).clip(0, 1)[..., None]
    pixels = (SKIN + (colour - SKIN) * inside[..., None]) * light
    return Image.fromarray((pixels + random.normal(0, 3, pixels.shape)).clip(0, 255).astype("u1"))


def make(folder: Path, seed: int) -> None:
    """Write `images/` with `labels.csv`, as photo archives come, and `new_images/` without."""
    random, lines = np.random.default_rng(seed), ["image_id,patient_id,diagnosis"]
    for name in ("images", "new_images"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for patient in range(1, PATIENTS + 1):
        light = random.uniform(0.8, 1.05) * random.uniform(0.94, 1.06, 3)
        for label in ("nevus", "nevus", "melanoma"):
            name = f"synthetic_{len(lines):03}"
            _lesion(random, label, light).save(folder / "images" / f"{name}.jpg", quality=92)
            lines.append(f"{name},P{patient:02},{label}")
    (folder / "labels.csv").write_text("\n".join([*lines, ""]), "utf-8")
    for number in range(NEW_PHOTOS):
        photo = _lesion(random, list(IRREGULARITY)[number % 2], np.ones(3))
        photo.save(folder / "new_images" / f"synthetic_new{number + 1}.jpg", quality=92)


def run(folder: Path, jobs: Any) -> None:
    """Train a small `cnn`, and draw where it looks in the new photos."""
    labelled = {"labels": folder / "labels.csv", "label": "diagnosis"}
    model = jobs.train(
        folder / "images",
        model="cnn",
        params={"size": 32, "depth": 2, "epochs": 12, "batch": 16, "validation": 0.2},
        output=folder / "model.medclf",
        **labelled,
    )
    output = folder / "predictions.csv"
    jobs.predict(model.path, folder / "new_images", explain=True, output=output)
