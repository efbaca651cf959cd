"""What the speed benchmarks share: timing, the data folder, and a row of the table."""

from __future__ import annotations  # PyRadiomics imports this on Python 3.9

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MEDCLF = str(Path(sys.executable).with_name("medclf"))


def rounded(number):
    """Three significant digits, without an exponent."""
    return f"{float(f'{number:.3g}'):,g}"


class Row(NamedTuple):
    """Our time and a peer's for one task, in `unit`, and the ratio aimed for."""

    task: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    target: float | None = None
    unit: str = "s"

    def __str__(self):
        ours = f"{rounded(self.ours)} {self.unit}"
        if self.peer is None:
            return f"| {self.task} | {ours} | | | | |"
        target = f"{rounded(self.target)}x" if self.target else ""
        peer = f"{self.peer_name} | {rounded(self.peer)} {self.unit}"
        return (
            f"| {self.task} | {ours} | {peer} | **{rounded(self.peer / self.ours)}x** | {target} |"
        )


def data_folder():
    """The real data, named by MEDCLF_DATA."""
    if "MEDCLF_DATA" not in os.environ:
        sys.exit("Set MEDCLF_DATA to the folder of real data; see docs/development.md.")
    return Path(os.environ["MEDCLF_DATA"]).resolve()


def best_time(function, repeats=3):
    """The least wall time of `function()` in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(ours, peer, turns):
    """The least of what `ours()` and of what `peer()` return. Taking turns spreads a slow spell of
    the machine over both."""
    times = [(ours(), peer()) for _ in range(turns)]
    return min(own for own, _ in times), min(other for _, other in times)


def best_and_cpu_time(function, repeats=3):
    """The least wall time and the least CPU time of `function()`, in seconds."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return tuple(map(min, zip(*times)))  # noqa: B905, as a peer runs on Python 3.9


def time_and_peak(*arguments, folder=None):
    """The wall seconds of a medclf command, and the peak megabytes of it and its workers."""
    import psutil

    start, peak = time.perf_counter(), 0
    command = [MEDCLF, *map(os.fspath, arguments), "--quiet"]
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.03)
    if process.returncode:
        sys.exit(process.stderr.read().decode())
    return time.perf_counter() - start, peak / 1e6


def command_time(command, repeats=3, **arguments):
    """The least wall time of a whole command; `arguments` go to `subprocess.run`."""
    words = [str(word) for word in command]
    return best_time(
        lambda: subprocess.run(words, check=True, capture_output=True, **arguments), repeats
    )
