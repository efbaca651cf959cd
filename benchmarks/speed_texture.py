"""Texture features of 64x64 crops of real CT, against the tools that people combine today.

PyRadiomics has no build for today's Python. For its rows, RADIOMICS_PYTHON names an older
interpreter that has it and Nyxus.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import MEDCLF, Row, best_time, command_time, data_folder, in_turns

from medclf.core.window import apply_window
from medclf.io.images import encode_patch, read_grey
from medclf.texture.sets import Settings, measure

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
import texture_oracles  # noqa: E402

STUDY_SIZE = 3252
JOBLIB_SCRIPT = """
import sys
from pathlib import Path
import numpy as np
from joblib import Parallel, delayed
from PIL import Image
from texture_oracles import classic

def row(path):
    return classic(np.array(Image.open(path)), 256)

paths = sorted(Path(sys.argv[1]).rglob("*.png"))
np.savetxt(sys.argv[2], Parallel(n_jobs=-1)(delayed(row)(path) for path in paths), delimiter=",")
"""


def crops(count):
    """Distinct crops in HU, from the chest in 15 slices."""
    paths = sorted((data_folder() / "image/ct-slices/nsclc-radiogenomics-R01-001").glob("*.dcm"))
    slices = [read_grey(path).pixels[130:394, 80:434] for path in paths]
    windows = np.lib.stride_tricks.sliding_window_view(np.array(slices), (64, 64), axis=(1, 2))
    places = np.random.default_rng(0).choice(np.prod(windows.shape[:3]), count, replace=False)
    return (
        windows[place] for place in zip(*np.unravel_index(places, windows.shape[:3]), strict=True)
    )


def write_collection(folder, count):
    for number, hu in enumerate(crops(count)):
        path = folder / f"class{number % 6}" / f"patient{number % 120}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_patch(apply_window(hu))[1])


def ours(patches, unit, **settings):
    """Milliseconds a patch, on one core."""
    settings = Settings(**settings)
    measure(patches[:1], unit, settings)  # loads the kernels
    return 1e3 * best_time(lambda: measure(patches, unit, settings), 2) / len(patches)


def per_patch(function, patches, *arguments):
    with warnings.catch_warnings(action="ignore"):
        seconds = best_time(lambda: [function(patch, *arguments) for patch in patches], 2)
    return 1e3 * seconds / len(patches)


def per_core(folder):
    hu = np.array(list(crops(300)))
    grey = apply_window(hu)
    for levels, target in ((256, 20), (32, 10)):
        peer = per_patch(texture_oracles.classic, grey, levels)
        own = ours(grey, "8-bit", levels=levels)
        yield Row(f"`classic`, {levels} levels, a ROI", own, peer, "mahotas + SciPy", target, "ms")

    own, peer = ours(hu, "HU", sets=("lung",)), per_patch(texture_oracles.lung, hu)
    yield Row("`lung`, a ROI", own, peer, "scipy.ndimage + scikit-image", 3, "ms")

    if not (python := os.environ.get("RADIOMICS_PYTHON")):
        return
    np.save(folder / "crops.npy", hu)
    command = [python, ROOT / "benchmarks/radiomics_peers.py", folder / "crops.npy"]
    peers = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    own = ours(hu, "HU", sets=("ibsi",), bins=32)
    for name, target in (("PyRadiomics", 10), ("Nyxus", 2)):
        yield Row("`ibsi`, 32 bins, a ROI", own, 1e3 * peers[name], name, target, "ms")


def whole_command(folder):
    def features(source, **variables):
        """Each run has a folder of its own, so that none resumes another."""
        command = [MEDCLF, "features", source]
        return command_time(
            command, 1, cwd=tempfile.mkdtemp(dir=folder), env=os.environ | variables
        )

    write_collection(folder / "few", 6)
    cold = features(folder / "few", NUMBA_CACHE_DIR=str(folder / "compiled"))
    yield Row("first `features` run on 6 ROIs, compiling", cold)

    write_collection(folder / "rois", STUDY_SIZE)
    script = [sys.executable, "-c", JOBLIB_SCRIPT, folder / "rois", folder / "peer.csv"]
    own, peer = in_turns(
        lambda: features(folder / "rois"),
        lambda: command_time(script, 1, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}),
        2,
    )
    yield Row(f"`features` on {STUDY_SIZE:,} PNG files", own, peer, "mahotas + SciPy, joblib", 25)

    write_collection(folder / "patches", 170)
    pipe = "medclf features patches | medclf train --model svm | medclf evaluate"
    line = ["bash", "-o", "pipefail", "-c", pipe.replace("medclf", MEDCLF)]
    own, peer = in_turns(
        lambda: command_time(line, 1, cwd=folder, stdin=subprocess.DEVNULL),
        lambda: command_time([sys.executable, "-c", "import sklearn.svm"], 1),
        5,
    )
    task = "`features`, `train --model svm` and `evaluate` in a pipe, 170 patches"
    yield Row(task, own, peer, "`import sklearn.svm`", 1 / 1.8)


def run():
    with tempfile.TemporaryDirectory() as folder:
        return [*per_core(Path(folder)), *whole_command(Path(folder))]
