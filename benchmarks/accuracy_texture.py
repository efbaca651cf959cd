"""The figures of docs/texture.md: accuracy by feature set, and the fractal dimension's error."""

import json
import tempfile
from pathlib import Path

import numpy as np
from harness import data_folder

import medclf
from medclf.texture import demo as patterns
from medclf.texture.sets import Settings, measure

SETS = ("classic", "lung", "ibsi", "classic,lung")
MODELS = "svm,logistic"
HURSTS = (0.1, 0.3, 0.5, 0.7, 0.9)


def accuracies(name, rois, folder):
    for sets in SETS:
        table = medclf.features(rois, sets=sets, output=folder / "features.csv")
        report = medclf.evaluate(table.path, model=MODELS, output=folder / "report")
        results = json.loads((report.path / "metrics.json").read_text())["results"]
        scores = {result["model"]: result["metrics"]["accuracy"] for result in results}
        cells = [
            "{value:.2f} ({low:.2f} to {high:.2f})".format(**scores[m]) for m in MODELS.split(",")
        ]
        print(f"| {name} | `{sets}` | {' | '.join(cells)} |")


def band_limited(random, hurst, side):
    """A corner of a surface whose power falls exactly as f^-(2H + 2) up to the pixel size."""
    frequency = np.hypot(np.fft.fftfreq(2 * side)[:, None], np.fft.rfftfreq(2 * side))
    frequency[0, 0] = np.inf
    noise = np.fft.rfft2(random.normal(size=(2 * side, 2 * side)))
    return np.fft.irfft2(noise * frequency ** -(hurst + 1))[:side, :side]


def point_sampled(random, hurst, side):
    """Exact samples of a continuous surface, by Stein's circulant embedding (2002)."""
    alpha = 2 * hurst
    reach, tail = (1, 0) if alpha <= 1.5 else (2, alpha * (2 - alpha) / 18)
    square = (alpha - 4 * tail) / 2
    half = int(1.5 * side * reach)
    places = np.abs(np.fft.fftfreq(2 * half)) * 2 * reach
    r = np.hypot(places[:, None], places)
    near = tail + 1 - square - r**alpha + square * r**2
    covariance = np.where(r <= 1, near, tail * (reach - r).clip(0) ** 3 / r.clip(1))
    gain = np.sqrt(np.fft.rfft2(covariance).real.clip(0))
    field = np.fft.irfft2(np.fft.rfft2(random.normal(size=r.shape)) * gain)[:side, :side]
    down, along = np.sqrt(2 * square) * random.normal(size=(2, 1)) * places[:side]
    return field + down[:, None] + along


def fractal_errors(surface, side, count):
    random, cells = np.random.default_rng(0), []
    for hurst in HURSTS:
        heights = [surface(random, hurst, side) for _ in range(count)]
        grey = np.rint([255 * (z - z.min()) / np.ptp(z) for z in heights]).astype(np.uint8)
        errors = measure(grey, "8-bit", Settings(levels=2))[:, -1] - (3 - hurst)
        cells.append(f"{errors.mean():+.2f} ± {errors.std():.2f}")
    print(f"| {surface.__name__.replace('_', '-')}, {side}x{side} | {' | '.join(cells)} |")


if __name__ == "__main__":
    for kind in (band_limited, point_sampled):
        fractal_errors(kind, 64, 100)
        fractal_errors(kind, 256, 20)
    with tempfile.TemporaryDirectory() as scratch:
        patterns.make(Path(scratch), 0)
        accuracies("COVID-19", data_folder() / "image/covid-rois", Path(scratch))
        accuracies("synthetic", Path(scratch, "rois"), Path(scratch))
