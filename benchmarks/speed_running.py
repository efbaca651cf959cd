"""Start-up, the gain from a second core, the cost of a cluster, and memory on a large run."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from harness import MEDCLF, Row, command_time, data_folder, time_and_peak
from speed_texture import write_collection

ROIS = 60_000


def write_recordings(folder, copies):
    """Links to ICBHI's recordings, without their annotations; each copy is computed anew."""
    for copy in range(copies):
        (folder / f"set{copy}").mkdir(parents=True)
        for path in (data_folder() / "sound/icbhi").glob("*/*.flac"):
            (folder / f"set{copy}" / path.name).symlink_to(path)


@contextmanager
def cluster():
    """The address of a scheduler with two workers on loopback."""
    from distributed import LocalCluster

    places = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Dask leaves its workers' settings in this process's environment.
    with patch.dict(os.environ), LocalCluster(n_workers=2, **places) as running:
        yield running.scheduler_address


def start_up():
    ours = command_time([MEDCLF, "--help"], 20)
    peer = command_time([sys.executable, "-c", "import typer"], 20)
    return Row("`medclf --help`", 1e3 * ours, 1e3 * peer, "`import typer`", 1 / 3, "ms")


def cores(folder, command, source, what):
    def arguments(name, *way):
        return command, source, "-o", f"{command}-{name}" + ".csv" * (command == "features"), *way

    def timed(name, *way):
        return command_time([MEDCLF, *arguments(name, *way), "--quiet"], 1, cwd=folder)

    # Watching the memory takes a tenth of a core, so it has a run of its own.
    _, peak = time_and_peak(*arguments("watched", "--jobs", "2"), folder=folder)
    one, two = timed("one", "--jobs", "1"), timed("two", "--jobs", "2")
    with cluster() as address:
        spread = timed("cluster", "--cluster", address)
    task = f"`{command}`, {what}"
    yield Row(f"{task}, 2 cores", two, one, "`--jobs 1`", 1.85)
    yield Row(f"{task}, 2 fresh Dask workers", spread, two, "`--jobs 2`", 1 / 1.15)
    yield Row(f"{task}: peak memory", peak, unit="MB")


def run():
    yield start_up()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_collection(folder / "rois", ROIS)
        write_recordings(folder / "sounds", 4)
        subprocess.run(["sync"], check=True)
        yield from cores(folder, "features", "rois", f"{ROIS:,} PNG files")
        yield from cores(folder, "scalogram", "sounds", "4 copies of ICBHI")
