"""The figures of docs/ct.md: what each lung segmentation keeps, and how right a map is."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder

import medclf
from medclf.core.window import Grey
from medclf.ct.lungs import find_lungs
from medclf.io.images import read_mask
from medclf.io.scans import find_scans, read_scan

CLASSES = ("normal", "ground_glass", "consolidation")
FOLDS = 5
IMAGES = data_folder() / "image"
COVID = IMAGES / "ct-patches/covid19-medseg"
SLICES = sorted((COVID / "Imgs").iterdir(), key=lambda path: int(path.stem))


def truth(path):
    return read_mask(COVID / "GT" / f"{path.stem}.png")


def lungs(scan, method):
    return find_lungs(Grey(scan.voxels, scan.unit), scan.grid.spacing, method)


def segmentation(method):
    folder = IMAGES / "ct-slices/lungmask-test"
    (source,), _ = find_scans(folder, sorted(folder.iterdir()))
    area = lungs(read_scan(source), method).sum() // 2
    kept, marked = np.zeros(3), np.zeros(3)
    for path in SLICES:
        kept += np.bincount(truth(path)[lungs(read_scan(path), method)[0]], minlength=3)
        marked += np.bincount(truth(path).ravel(), minlength=3)
    _, haze, solid = kept / marked
    print(
        f"{method}: {area:,} pixels; keeps {haze:.1%} of ground glass, {solid:.1%} of consolidation"
    )


def maps(folder):
    """Map each fifth of the slices by a model of the others; Dice over all their pixels."""
    tiles = medclf.rois(
        COVID / "Imgs",
        output=folder / "rois",
        mask=COVID / "GT",
        classes=dict(enumerate(CLASSES)),
        size=16,
    )
    index = tiles.path / "index.csv"
    rows = pl.read_csv(index, schema_overrides={"patient": pl.String})
    both, summed = np.zeros(3), np.zeros(3)
    for fold in range(FOLDS):
        tested = SLICES[fold::FOLDS]
        new = folder / f"new{fold}"
        new.mkdir()
        for path in tested:
            shutil.copy(path, new)
        rows.filter(~pl.col("patient").is_in([path.stem for path in tested])).write_csv(index)
        table = medclf.features(tiles, output=folder / f"{fold}.csv", sets="classic,lung")
        model = medclf.train(table, model="logistic", output=folder / f"{fold}.medclf")
        mapped = medclf.predict(model, new, output=folder / f"maps{fold}").path
        codes = np.array([0, *map(CLASSES.index, pl.read_csv(mapped / "legend.csv")["label"])])
        for path in tested:
            found, marked = (
                codes[read_mask(mapped / f"{path.stem}_labels.png")].ravel(),
                truth(path).ravel(),
            )
            both += np.bincount(found[found == marked], minlength=3)
            summed += np.bincount(found, minlength=3) + np.bincount(marked, minlength=3)
    _, haze, solid = 2 * both / summed
    print(f"Dice of the maps: ground glass {haze:.2f}, consolidation {solid:.2f}")


if __name__ == "__main__":
    for method in ("whole", "study"):
        segmentation(method)
    with tempfile.TemporaryDirectory() as name:
        maps(Path(name))
