"""`--set radiomics` from files to the written table, against Pictologics and PyRadiomics.

    export PICTOLOGICS_PYTHON=... PYRADIOMICS_PYTHON=...
    python benchmarks/speed_radiomics.py [--cpu] [--untuned] [PART...]

Each variable names the Python of an environment with that peer; a peer without one is left out.
Pictologics 0.9 needs Python 3.12 or later, and PyRadiomics 3.1 has wheels for 3.9 with NumPy 1.
The parts are plain, resampled, filtered, first and memory. With --cpu, times are CPU time.
medclf's allocator is tuned as its command line does it, unless --untuned is given.
"""

import logging
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

os.environ |= dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

import numpy as np
from harness import Row, best_and_cpu_time, data_folder
from radiomics_volume_peers import SIGMA, SPACING, WAVELET

import medclf
from medclf.core import allocator
from medclf.io.nifti import nifti_bytes

PEERS = {"pictologics": "Pictologics 0.9", "pyradiomics": "PyRadiomics 3.1"}
PEER_SCRIPT = Path(__file__).with_name("radiomics_volume_peers.py")
TITLES = {"plain": "as stored", "resampled": "at 1 mm", "filtered": "at 1 mm with 9 filters"}
PARTS = (*TITLES, "first", "memory")
# The cases of each peer, task and set. The slower a peer's work, the fewer it gets.
ALL, TWO_SARCOMAS = np.s_[:], np.s_[2:6]
CASES = {
    "pictologics": {
        "plain": (ALL, ALL),
        "resampled": (np.s_[::4], ALL),
        "filtered": (np.s_[::16], TWO_SARCOMAS),
    },
    "pyradiomics": {
        "plain": (np.s_[::8], ALL),
        "resampled": (np.s_[::8], TWO_SARCOMAS),
        "filtered": (np.s_[::32], TWO_SARCOMAS),
    },
}


def collections():
    root = data_folder() / "image"
    nodules = sorted(root.glob("lidc-nodules/images/*"))
    sarcomas = sorted(root.glob("sarcoma/*/*_image.nii.gz"))
    return {
        "lung nodule": [(scan, scan.parents[1] / "masks" / scan.name) for scan in nodules],
        "sarcoma": [
            (scan, scan.with_name(scan.name.replace("image", "mask"))) for scan in sarcomas
        ],
    }


def write_list(path, pairs):
    path.write_text("Image,Mask\n" + "".join(f"{scan},{mask}\n" for scan, mask in pairs))
    return path


def ours(listed, task):
    with tempfile.TemporaryDirectory() as folder:  # so that no run resumes another
        medclf.features(
            listed,
            output=Path(folder) / "features.csv",
            sets="radiomics",
            bins=32,
            spacing=SPACING[task] or "none",
            filters=f"log:{SIGMA},{WAVELET}" if task == "filtered" else None,
            jobs=1,
        )


def against(peer, tasks, folder, clock):
    jobs = [
        (task, name, len(pairs[part]), write_list(folder / f"{task} {name}.csv", pairs[part]))
        for task in tasks
        for (name, pairs), part in zip(collections().items(), CASES[peer][task], strict=True)
    ]
    repeats = 3 if peer == "pictologics" else 1
    command = [os.environ[f"{peer.upper()}_PYTHON"], PEER_SCRIPT, peer, str(repeats)]
    command += [f"{task}={listed}" for task, _, _, listed in jobs]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    for (task, name, count, listed), line in zip(jobs, printed.splitlines(), strict=True):
        ours(listed, task)
        own = best_and_cpu_time(partial(ours, listed, task), repeats)[clock]
        theirs = line.split()[clock]
        aim = 2 if (peer, task) == ("pictologics", "plain") else None
        title = f"`radiomics`, a {name} {TITLES[task]} ({count} cases)"
        yield Row(title, 1e3 * own / count, 1e3 * float(theirs) / count, PEERS[peer], aim, "ms")


def command(listed, *options, **variables):
    """The CPU seconds and the peak megabytes of a whole command."""
    words = [sys.executable, "-m", "medclf", "features", listed, "--set", "radiomics", "--quiet"]
    words += ["--jobs", "1", "-o", listed.with_suffix(".features.csv"), *options]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, env=os.environ | variables)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def first(folder):
    listed = write_list(folder / "first.csv", collections()["lung nodule"][:4])
    seconds, _ = command(listed, "--filters", "log", NUMBA_CACHE_DIR=str(folder / "compiled"))
    yield Row("first `radiomics` run, compiling (CPU time)", seconds)


def write_large(folder, kind):
    """A synthetic scan of 512x512x600 voxels with a small region, both of one type."""
    plane = np.random.default_rng(0).integers(-1000, 100, (512, 1)).astype(kind)
    voxels = np.empty((512, 512, 600), kind, order="F")
    voxels[:] = (plane + (kind == "float32") * np.array(0.5).astype(kind))[..., None]
    (folder / "scan.nii.gz").write_bytes(nifti_bytes(voxels, np.diag([0.7, 0.7, 1, 1])))
    voxels[:], voxels[200:230, 300:330, 400:420] = 0, 1
    (folder / "mask.nii.gz").write_bytes(nifti_bytes(voxels, np.diag([0.7, 0.7, 1, 1])))


def memory(folder):
    for kind in ("int16", "float32"):
        # In a process of its own, since a child starts with its parent's peak.
        subprocess.run([sys.executable, __file__, "--write", folder, kind], check=True)
        listed = write_list(folder / f"{kind}.csv", [("scan.nii.gz", "mask.nii.gz")])
        _, peak = command(listed, "--filters", "log,coif1", "--overlay")
        yield Row(f"`radiomics`, a small region in 512x512x600 {kind} voxels", peak, unit="MB")


def run(parts=PARTS, clock=0, tuned=True):
    logging.disable(logging.WARNING)
    if tuned:
        allocator.allow_tuning()
    tasks = [task for task in TITLES if task in parts]
    with tempfile.TemporaryDirectory() as folder:
        for part in (memory, first):
            yield from part(Path(folder)) if part.__name__ in parts else ()
        for peer in PEERS:
            if tasks and f"{peer.upper()}_PYTHON" in os.environ:
                yield from against(peer, tasks, Path(folder), clock)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_large(Path(sys.argv[2]), sys.argv[3])
    else:
        chosen = [word for word in sys.argv[1:] if not word.startswith("--")]
        for row in run(chosen or PARTS, "--cpu" in sys.argv, "--untuned" not in sys.argv):
            print(row, flush=True)
