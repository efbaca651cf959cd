"""Killed runs, dead workers, full disks and clusters: the same result, or a clear error."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from samples import MEDCLF, clinic, rois, saved, shell

import medclf
from medclf.core import parallel
from medclf.core.options import Options
from medclf.core.recipe import Input, Recipe
from medclf.io.outputs import FileOutput, FolderOutput
from medclf.io.recipes import new_record


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    rois(folder / "rois", patients=20, each=40, size=64)
    medclf.demo(folder, only="sounds", data_only=True)
    return {"features": folder / "rois", "scalogram": folder / "sounds/recordings"}


def content(folder):
    """Every file's bytes. Recipes hold the same too, but for the versions of what was loaded."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in files
        if not path.name.endswith(("recipe.json", ".medclf-files"))
    }


def start(folder, *arguments):
    folder.mkdir(exist_ok=True)
    return subprocess.Popen(
        [MEDCLF, *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def stop(process, how=signal.SIGKILL):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, how)
    process.wait(60)


@pytest.mark.parametrize(("command", "output"), [("features", "f.csv"), ("scalogram", "s")])
def test_runs_killed_at_random_resume_to_the_same_output(tmp_path, inputs, command, output):
    job = getattr(medclf, command)
    job(inputs[command], output=tmp_path / "unbroken" / output)
    wanted, began = content(tmp_path / "unbroken"), time.perf_counter()
    assert start(tmp_path / "timed", command, inputs[command], "-o", output).wait() == 0
    lasts = time.perf_counter() - began
    for number, share in enumerate(np.random.default_rng(0).uniform(0.2, 1, 10)):
        folder = tmp_path / f"killed{number}"
        process = start(folder, command, inputs[command], "-o", output)
        time.sleep(share * lasts)
        stop(process, signal.SIGKILL if number % 3 else signal.SIGINT)
        assert all(wanted[name] == data for name, data in content(folder).items() if name[0] != ".")
        job(inputs[command], output=folder / output)
        assert content(folder) == wanted


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("kind", "notes"), [(FileOutput, False), (FolderOutput, False), (FolderOutput, True)]
)
def test_a_commit_stopped_at_any_step_can_be_repeated(tmp_path, monkeypatch, kind, notes):
    def write(place, text):
        with kind(place / "out", force=False) as out:
            names = [out.staged / "index.csv", out.staged / text] if out.staged.is_dir() else []
            for path in names or [out.staged]:
                path.write_text(text)
            out.commit(Recipe((new_record("rois", {"text": text}, Options(), Input(None, None)),)))

    def counted(function, calls, last):
        def call(*arguments, **keywords):
            if next(calls) == last:
                raise Killed
            return function(*arguments, **keywords)

        return call

    for last in itertools.count():
        place, calls = tmp_path / str(last), itertools.count()
        write(place, "oldest"), write(place, "old")
        if notes:  # a file of the user's keeps the folder from being renamed
            (place / "out/notes.txt").write_text("new")
        with monkeypatch.context() as patch, suppress(Killed):
            for name in ("rename", "replace", "unlink"):
                patch.setattr(Path, name, counted(getattr(Path, name), calls, last))
            for name in ("move", "copy2"):
                patch.setattr(shutil, name, counted(getattr(shutil, name), calls, last))
            write(place, "new")
        write(place, "new")
        found = {name: data for name, data in content(place).items() if name[0] != "."}
        assert {data for name, data in found.items() if "previous" not in name} == {b"new"}
        earlier = {data for name, data in found.items() if "previous" in name}
        assert earlier - {b"new", b""} == {b"old", b"oldest"}
        if next(calls) <= last:
            break
    assert last >= 3


def test_a_full_disk_leaves_no_half_file(tmp_path, inputs):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    medclf.features(inputs["features"], output=tmp_path / "warm/features.csv")
    saved(clinic(2000), tmp_path / "t.csv")
    for line in (f"features {inputs['features']}", "reduce t.csv", "train t.csv --model knn"):
        done = shell(f"medclf {line} -o full/out.csv", tmp_path, preexec_fn=no_room)
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        assert "Traceback" not in done.stderr and not list(tmp_path.glob("full/out*"))


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "loop.py").write_text(
        "from medclf.core.compiled import kernel\nprint(kernel(lambda x: x + 1)(2))\n"
    )
    (tmp_path / "__pycache__").touch()  # no folder can be made here, even by root
    blocked = {**os.environ, "XDG_CACHE_HOME": "/dev/null/cache", "HOME": "/dev/null"}
    blocked.pop("NUMBA_CACHE_DIR", None)
    assert shell(f"{sys.executable} loop.py", tmp_path, env=blocked).stdout == "3\n"


def test_work_that_holds_the_gil_moves_to_processes(monkeypatch):
    monkeypatch.setattr(parallel, "PROCESS_START_SECONDS", 0)
    monkeypatch.setattr(parallel, "WATCH_SECONDS", 0)
    monkeypatch.setattr(parallel, "_spare_seconds", time.perf_counter)

    def where(number):
        time.sleep(0.04)
        return number, os.getpid()

    numbers, processes = zip(*parallel.parallel_map(where, range(30), jobs=2), strict=True)
    assert numbers == tuple(range(30)) and processes[0] == os.getpid() != processes[-1]

    def dies(number, parent=os.getpid()):  # noqa: B008
        time.sleep(0.04)
        return os.getpid() == parent or os._exit(1)

    with pytest.raises(medclf.MedclfError, match="worker process died"):
        list(parallel.parallel_map(dies, range(30), jobs=2))

    monkeypatch.setattr(parallel, "_spare_seconds", lambda: 1.0)  # other programs fill the machine
    assert {pid for _, pid in parallel.parallel_map(where, range(30), jobs=2)} == {os.getpid()}


def test_the_first_item_at_fault_gives_the_error_and_stopping_early_is_quiet():
    def fails(number):
        time.sleep(0.2 if number == 0 else 0)
        raise medclf.InputError(f"item {number}")

    with pytest.raises(medclf.InputError, match="item 0"):
        list(parallel.parallel_map(fails, range(30), jobs=2))
    results = parallel.parallel_map(abs, range(1000), jobs=2)
    assert next(results) == 0
    results.close()


def test_a_picture_is_opened_once(tmp_path, inputs):
    program = (
        "import collections, statistics, sys, medclf; opened = collections.Counter();"
        "sys.addaudithook(lambda event, a: event == 'open' and opened.update([str(a[0])]));"
        f"medclf.features({str(inputs['features'])!r}, jobs=1);"
        "print(statistics.mode(n for name, n in opened.items() if name.endswith('.png')))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"1", done.stderr


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    listing, dask = tmp_path / "scheduler.json", [sys.executable, "-m", "dask"]
    common = ["--scheduler-file", listing, "--host", "127.0.0.1", "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", *common, "--nthreads", "1", "--no-nanny"]
    processes = [
        subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.DEVNULL, start_new_session=True)
        for line in ([*dask, "scheduler", *common, "--port", "0"], worker, worker)
    ]
    try:
        with distributed.Client(scheduler_file=str(listing), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1]
    finally:
        for process in processes:
            stop(process)


def test_one_job_two_jobs_and_a_cluster_agree_though_a_worker_is_killed(
    tmp_path, inputs, cluster, monkeypatch
):
    client, worker = cluster
    with pytest.raises(medclf.MedclfError, match=r"worker .* cannot read .*unshared"):
        parallel._check_workers(client, [tmp_path / "unshared/a.png"])
    with monkeypatch.context() as patch, pytest.raises(medclf.MedclfError, match="Install 9"):
        patch.setattr(parallel, "__version__", "9")
        parallel._check_workers(client, [])
    ways = {
        "one": "--jobs 1",
        "two": "--jobs 2",
        "cluster": f"--cluster {client.scheduler.address}",
    }
    for name, way in ways.items():
        folder = tmp_path / name
        assert start(folder, "features", inputs["features"], *way.split()).wait() == 0
        running = start(folder, "scalogram", inputs["scalogram"], *way.split())
        if name == "cluster":
            while running.poll() is None and not all(client.processing().values()):
                time.sleep(0.005)
            assert running.poll() is None
            stop(worker)
        assert running.wait() == 0
        done = shell(f"medclf evaluate features.csv --model knn,c45 --folds 3 {way}", folder)
        assert done.returncode == 0, done.stderr

    def results(name):  # the rest of a report holds training times
        found = content(tmp_path / name)
        return {k: v for k, v in found.items() if not k.startswith("report/") or "predictions" in k}

    assert results("one") == results("two") == results("cluster")
