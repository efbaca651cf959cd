"""Importing medclf and calling it leaves the rest of the user's program as it was."""

import logging
import os
import subprocess
import sys
import threading
import warnings

import nibabel
import numpy as np
import tifffile
from PIL import Image
from test_images_reading import ENCODERS, HU, LEVELS, compressed, uid

from medclf.io.silence import decoders_silenced

PROGRAM = """
import logging, sys, threading, time, warnings

# What these libraries do to themselves on import is not medclf's doing.
import imagecodecs, nibabel, numba, PIL.TiffImagePlugin, polars, pydicom, scipy.ndimage, tifffile
from numba.core import event
from pydicom.pixels import get_decoder

def state():
    loggers = [logging.getLogger(name) for name in list(logging.root.manager.loggerDict)]
    changed = {
        logger.name: (logger.disabled, logger.level, logger.propagate, logger.handlers[:])
        for logger in [logging.root, *loggers]
        if logger.name.split(".")[0] != "medclf"
        and (logger.disabled or logger.level or logger.handlers or not logger.propagate)
    }
    return {
        "filters": warnings.filters[:],
        "loggers": changed,
        "plug-ins": get_decoder(pydicom.uid.JPEGLosslessSV1).available_plugins,
        "listeners": len(event._registered["numba:compile"]),
        "threads": threading.active_count(),
    }

before = state()
import medclf
medclf.features("images", output="features.csv", jobs=2)
for _ in range(50):  # the threads of a pool that was shut down take a moment to end
    if threading.active_count() > before["threads"]:
        time.sleep(0.1)
after = state()
for key in before:
    assert before[key] == after[key], (key, before[key], after[key])
assert polars.read_csv("features.csv").height == 4
"""


def test_features_of_every_format_leave_no_global_state(tmp_path):
    (folder := tmp_path / "images").mkdir()
    Image.fromarray(LEVELS).save(folder / "a.png")
    tifffile.imwrite(folder / "b.tif", HU + 1)
    compressed(folder / "c.dcm", uid.JPEGLosslessSV1, ENCODERS[uid.JPEGLosslessSV1])
    nibabel.save(nibabel.Nifti1Image(HU[:, :, None], np.eye(4)), folder / "d.nii.gz")
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def test_silence_lasts_until_the_last_reader_is_done():
    before, entered, finish = warnings.filters[:], threading.Event(), threading.Event()

    def read():
        with decoders_silenced:
            entered.set()
            finish.wait(10)

    with decoders_silenced:
        (reader := threading.Thread(target=read)).start()
        entered.wait(10)
    warnings.warn_explicit("a broken rule", UserWarning, "file", 1, module="pydicom.valuerep")
    assert logging.getLogger("tifffile").disabled
    finish.set()
    reader.join()
    assert warnings.filters == before and not logging.getLogger("tifffile").disabled


def test_compiling_is_announced_once_and_loading_from_the_cache_is_not(tmp_path):
    program = (
        "import logging; logging.basicConfig(level='INFO');"
        "from medclf.thermo.mining import limit_between as f; f(1, 2); f(1.0, 2.0)"
    )
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True}
    runs = [subprocess.run([sys.executable, "-c", program], check=True, **options) for _ in "12"]
    assert [run.stderr.count(b"Compiling") for run in runs] == [1, 0]


def test_a_cached_kernel_needs_no_compiler_until_one_that_it_calls_changes(tmp_path):
    header = "from medclf.core.compiled import kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from inner import step\n@kernel\ndef twice(x): return step(step(x))\n"
    )
    program = "import outer, sys; print(outer.twice(0), 'numba.np.linalg' in sys.modules)"
    printed = []
    for size in (1, 1, 10):
        (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef step(x): return x + {size}\n")
        line = [sys.executable, "-c", program]
        printed.append(subprocess.check_output(line, cwd=tmp_path, text=True).strip())
    assert printed == ["2 True", "2 False", "20 True"]
