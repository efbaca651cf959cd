"""Small synthetic inputs that several test files use."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

MEDCLF = str(Path(sys.executable).with_name("medclf"))


def clinic(patients=30, visits=3, seed=0, first=0):
    """A table in which `marker` tells the classes apart."""
    rng = np.random.default_rng(seed)
    number = np.repeat(np.arange(first, first + patients), visits)
    ill = number % 2
    return pl.DataFrame(
        {
            "patient": [f"P{n:03}" for n in number],
            "label": np.where(ill, "ill", "healthy"),
            "marker": 3 * ill + rng.normal(size=len(number)),
            "noise": rng.normal(size=len(number)),
            "weight": rng.normal(70, 9, len(number)),
            "sex": rng.choice(["female", "male"], len(number)),
        }
    )


def saved(frame, path):
    frame.write_csv(path)
    return path


def roi(path, brightness=100, seed=0, size=16):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).integers(0, 40, (size, size))
    Image.fromarray((brightness + noise).astype(np.uint8)).save(path)
    return path


def rois(folder, patients=8, each=2, first=0, classes=("dark", "light"), size=16):
    """LABEL/PATIENT/file, told apart by brightness."""
    for number in range(first, first + patients):
        for index in range(each):
            path = Path(folder) / classes[number % 2] / f"p{number}" / f"roi{index}.png"
            roi(path, 50 + 100 * (number % 2), seed=number * 1000 + index, size=size)
    return Path(folder)


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def shell(script, folder, **arguments):
    """Run a line of bash in which `medclf` is this installation's."""
    line = f'set -o pipefail; PATH="{Path(MEDCLF).parent}:$PATH"; {script}'
    arguments = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, **arguments}
    return subprocess.run(["bash", "-c", line], cwd=folder, check=False, **arguments)


def damage(content, rng):
    """The bytes cut off, or with some changed, dropped or doubled."""
    content = bytearray(content)
    at = int(rng.integers(len(content)))
    match rng.integers(4):
        case 0:
            del content[at:]
        case 1:
            for place in rng.integers(len(content), size=rng.integers(1, 8)):
                content[place] = int(rng.choice([*b"\"',;{}%?\n\t-e", rng.integers(256)]))
        case 2:
            del content[at : at + int(rng.integers(1, 40))]
        case _:
            content[at:at] = content[max(at - int(rng.integers(1, 60)), 0) : at]
    return bytes(content)


def leg_exams(count):
    """Synthetic exams of the legs, which have few sensors and so are quick to mine."""
    from medclf.thermo.organ import Organ
    from medclf.thermo.sensors import Sensors
    from medclf.thermo.synthetic import synthetic_exams

    sensors = Sensors.complete(Organ.of("legs"))
    exams = synthetic_exams(sensors, count, seed=0)
    names = [f"{'Skin ' * (d == 'skin')}{side[0].upper()}{at}" for d, side, at in sensors.sites]
    return pl.DataFrame(exams.X, names, orient="row").with_columns(label=exams.ill * 1)
