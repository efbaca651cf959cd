"""Every command on a small input, one of the usual size, and ten times that: the second table of
docs/speed.md. The command's time includes start-up; the function's is of a call in a warm process.

MEDCLF_DATA=... python benchmarks/sizes.py [COMMAND...]
"""

import logging
import sys
import tempfile
from contextlib import chdir
from functools import partial
from itertools import batched
from pathlib import Path

import polars as pl
from harness import best_time, data_folder, time_and_peak
from speed_running import write_recordings
from speed_scans import write_scan
from speed_study import write_table
from speed_texture import write_collection
from speed_thermo import enlarged, real_exams

import medclf
from medclf.thermo.sensors import recognise


def scans(path, slices):
    for number in range(max(slices // 300, 1)):
        write_scan(path / f"patient{number}", min(slices, 300) // 15)


def recordings(path, count):
    write_recordings(path, max(count // 134, 1))
    for link in sorted(path.glob("*/*"))[count:]:
        link.unlink()


def table(path, rows):
    write_table(path, rows, classes=min(6, rows // 5), patients=max(rows // 20, 10))


def exams(path, count):
    header = pl.read_csv(data_folder() / "thermo/breast.csv", n_rows=1).columns
    sensors, X, ill = real_exams()
    X, ill = enlarged(X, ill, count)
    ill[:2] = True, False
    spelling = recognise(header, sensors.organ).spelling
    frame = pl.DataFrame(X, [spelling[site] for site in sensors.sites], orient="row")
    frame.with_columns(label=ill).write_csv(path)


def nodules(path, count):
    """A batch list of the lung nodules, repeated as often as it takes."""
    scans = sorted((data_folder() / "image/lidc-nodules/images").iterdir())
    pairs = [(n, str(s), str(s.parents[1] / "masks" / s.name)) for n, s in enumerate(scans * 10)]
    pl.DataFrame(pairs[:count], ["id", "Image", "Mask"], orient="row").write_csv(path)


def two_classes(path, rows):
    write_table(path, rows, classes=2, patients=max(rows // 20, 10))


def forest(path, rows):
    table(source := path.with_suffix(".csv"), rows)
    medclf.train(source, model="forest", output=path)


ROWS = (10, 3252, 32520)
# What makes each command's input, the sizes, and what they count.
COMMANDS = {
    "rois": (scans, (15, 300, 3000), "DICOM slices"),
    "features": (write_collection, ROWS, "PNG files"),
    "features --set radiomics": (nodules, (10, 486, 4860), "lung nodules"),
    "predict": (write_collection, ROWS, "PNG files"),
    "scalogram": (recordings, (10, 134, 1340), "recordings"),
    "thermo-rules": (exams, (10, 3290, 32900), "exams"),
    "reduce --method lda": (table, ROWS, "rows"),
    "train": (table, ROWS, "rows"),
    "train --model svm": (table, ROWS, "rows"),
    "train --model scorecard": (two_classes, ROWS, "rows"),
    "evaluate --model logistic": (table, ROWS, "rows"),
    "export": (forest, ROWS, "rows that a `forest` was trained on"),
    "describe": (table, ROWS, "rows, whose patients it looks for"),
}
SUFFIXES = {forest: ".medclf"} | dict.fromkeys((table, two_classes, exams, nodules), ".csv")


def cell(line, size):
    make, (command, *options) = COMMANDS[line][0], line.split()
    source = Path(f"{make.__name__}{size}{SUFFIXES.get(make, '')}").absolute()
    if not source.exists():
        make(source, size)
    inputs = [Path("svm.medclf").absolute()] * (command == "predict") + [source]
    settings = {
        "sets" if flag == "--set" else flag[2:]: v for flag, v in batched(options, 2, strict=True)
    }
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = time_and_peak(command, *inputs, *options, folder=folder)
    call = partial(getattr(medclf, command.replace("-", "_")), *inputs, **settings)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        inside = best_time(call, 2 if size < 100 else 1)
    return f"{size:,}: {seconds:.1f} s, {inside:.2f} s, {peak:.0f} MB"


if __name__ == "__main__":
    logging.disable()
    data_folder()
    print("| Command | Counting | Small | Usual | Ten times that |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_collection(Path("known"), 600)
        medclf.train(medclf.features("known"), model="svm", output="svm.medclf")
        for name in sys.argv[1:] or COMMANDS:
            _, sizes, unit = COMMANDS[name]
            cells = " | ".join(cell(name, size) for size in sizes)
            print(f"| `{name}` | {unit} | {cells} |", flush=True)
