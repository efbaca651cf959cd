"""Mapping a scan of 300 slices of 512x512: the 15 of R01-001, each 20 times."""

import tempfile
from pathlib import Path

import pydicom
from harness import Row, data_folder, time_and_peak

import medclf
from medclf.ct import demo as scans

REPEATS = 20


def write_scan(folder, repeats=REPEATS):
    folder.mkdir(parents=True)
    series = pydicom.uid.generate_uid()
    files = (data_folder() / "image/ct-slices/nsclc-radiogenomics-R01-001").iterdir()
    for number, dataset in enumerate(map(pydicom.dcmread, files)):
        x, y, z = dataset.ImagePositionPatient
        dataset.SeriesInstanceUID = series
        for repeat in range(repeats):
            dataset.ImagePositionPatient = [x, y, round(z + 16 * repeat / repeats, 3)]
            dataset.save_as(folder / f"{number}-{repeat}.dcm")


def train(folder, size):
    """An SVM on `classic,lung` of the demo's scans, resampled to about the real scan's pixels."""
    tiles = medclf.rois(
        folder / "scans",
        output=folder / f"rois{size}",
        mask=folder / "labels",
        classes="0=normal,1=ground_glass,2=consolidation,3=emphysema",
        size=size,
        purity=0.6,
        spacing=0.7,
    )
    table = medclf.features(tiles, output=folder / f"{size}.csv", sets="classic,lung")
    return medclf.train(table, model="svm", output=folder / f"{size}.medclf")


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_scan(folder / "scan")
        scans.make(folder, 0)
        rows = []
        for size in (64, 32):
            model = train(folder, size)
            seconds, peak = time_and_peak("predict", model, "scan", "-o", f"{size}", folder=folder)
            task = f"`predict` on a scan of 300 slices, `classic,lung` on tiles of {size}"
            rows += [Row(task, seconds), Row(f"{task}: peak memory", peak, unit="MB")]
    return rows
