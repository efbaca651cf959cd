"""Running independent work through joblib: on threads, processes or a Dask cluster."""

import math
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar, copy_context
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from threadpoolctl import ThreadpoolController

from medclf.core.allocator import allow_tuning, reuse_arrays
from medclf.core.errors import MedclfError
from medclf.core.version import __version__

# Threads start at once but share the GIL; a process takes about a second to start. Work moves to
# processes when the threads' idle time over the rest of the run would come to more than this.
PROCESS_START_SECONDS = 1.5
WATCH_SECONDS = 0.5
CLUSTER_TIMEOUT_SECONDS = 10
# The scheduler's cost is for each message, so items go in batches: up to so many, while that leaves
# each worker enough batches for all to finish together. joblib's own sizing stops short of that.
CLUSTER_BATCH, CLUSTER_ROUNDS = 16, 16

_nested: ContextVar[bool] = ContextVar("nested", default=False)


def core_count(jobs: int | None) -> int:
    """The number of workers that `--jobs` stands for: all cores when it is not given."""
    if _nested.get():
        return 1
    if jobs:
        return jobs
    from joblib import cpu_count

    return cpu_count()


def one_blas_thread() -> AbstractContextManager[object]:
    """Hold matrix products to one thread, so that their rounding is the same on any machine."""
    return _libraries(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(maxsize=1)
def _libraries(module_count: int) -> ThreadpoolController:
    """The loaded libraries. Finding them takes milliseconds, and only an import adds to them."""
    return ThreadpoolController()


def parallel_map[Item, Value](
    function: Callable[[Item], Value],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    files: Iterable[Path] = (),
) -> Iterator[Value]:
    """Yield `function(item)` for each item, in order.

    Each call has one BLAS thread, so no result depends on `jobs`. A call from inside
    `function` runs in place. A cluster's workers must be able to read `files`.
    """
    if _nested.get():
        yield from map(function, items)
    elif cluster:
        yield from _on_cluster(function, items, cluster, files)
    else:
        workers = min(core_count(jobs), len(items)) if len(items) > 1 else 1
        with one_blas_thread():
            if workers == 1:
                yield from map(partial(_call, function), items)
            else:
                yield from _on_this_machine(function, items, workers)


def _call[Item, Value](function: Callable[[Item], Value], item: Item) -> Value:
    token = _nested.set(True)
    try:
        return function(item)
    finally:
        _nested.reset(token)


def _call_elsewhere[Item, Value](function: Callable[[Item], Value], item: Item) -> Value:
    allow_tuning()
    reuse_arrays()  # Dask tells its workers not to, which halves their speed on sound
    with one_blas_thread():
        return _call(function, item)


def _run[Value](calls: Iterable[Callable[[], Value]], **how: Any) -> Iterator[Value]:
    """Yield the results of the calls in order. `how` goes to `joblib.Parallel`."""
    from joblib import Parallel

    results = Parallel(return_as="generator", **how)((_outcome, (call,), {}) for call in calls)
    try:
        for value, error in results:
            if error:
                raise error
            yield value
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the work that is dropped
            results.close()


def _outcome[Value](call: Callable[[], Value]) -> tuple[Value | None, Exception | None]:
    """Our own errors wait for their turn; joblib would raise whichever happened first."""
    try:
        return call(), None
    except (MedclfError, _ThreadsIdle) as error:
        return None, error


class _ThreadsIdle(Exception):
    """Processes would finish the remaining items sooner."""


class _Watch:
    """Tells, as each item starts, whether the threads lose more time than processes would."""

    def __init__(self, count: int, workers: int) -> None:
        self._count, self._workers, self._is_slow = count, workers, False
        self._first = 2 * workers - 1  # the first round pays for imports and shows no pace
        self._began = math.inf, 0.0, 0.0

    def is_slow(self, index: int) -> bool:
        wall, used, spare = self._began
        elapsed = time.perf_counter() - wall
        if index == self._first:
            self._began = time.perf_counter(), time.process_time(), _spare_seconds()
        elif index > self._first and elapsed > WATCH_SECONDS:
            # So much processor time the threads may have lost until now.
            allowed = PROCESS_START_SECONDS * self._workers
            allowed *= (index - self._first) / (self._count - index)
            lost = elapsed * self._workers - (time.process_time() - used)
            # Where other programs took that time, processes would not get it either.
            self._is_slow |= lost > allowed and _spare_seconds() - spare > allowed
        return self._is_slow


def _spare_seconds() -> float:
    """A clock of the processor time that no program wants; all of it, where that is unknown."""
    with suppress(OSError):  # the fields are `idle` and `iowait`, which some sandboxes leave at 0
        if ticks := sum(map(int, Path("/proc/stat").read_bytes().split(maxsplit=6)[4:6])):
            return ticks / os.sysconf("SC_CLK_TCK")
    return time.perf_counter() * (os.cpu_count() or 1)


def _on_this_machine[Item, Value](
    function: Callable[[Item], Value], items: Sequence[Item], workers: int
) -> Iterator[Value]:
    """Start on threads, and move to processes if the threads mostly wait for the GIL."""
    context, watch, done = copy_context(), _Watch(len(items), workers), 0

    def on_thread(index: int, item: Item) -> Value:
        if watch.is_slow(index):
            raise _ThreadsIdle
        return context.copy().run(_call, function, item)

    # Libraries edit the warning filters and restore them, which races between threads.
    with warnings.catch_warnings(), suppress(_ThreadsIdle):
        calls = (partial(on_thread, *numbered) for numbered in enumerate(items))
        for value in _run(calls, backend="threading", n_jobs=workers):
            done += 1
            yield value
        return
    try:
        yield from _run(
            (partial(_call_elsewhere, function, item) for item in islice(items, done, None)),
            backend="loky",
            n_jobs=workers,
            max_nbytes=None,  # or large arrays would arrive read-only
            initializer=os.putenv,
            initargs=("POLARS_MAX_THREADS", "1"),
        )
    except BrokenExecutor as error:
        raise MedclfError(
            "A worker process died, most likely for lack of memory. Run the command again with "
            "a lower --jobs; finished files are not done twice."
        ) from error


def _on_cluster[Item, Value](
    function: Callable[[Item], Value], items: Sequence[Item], address: str, files: Iterable[Path]
) -> Iterator[Value]:
    from joblib import parallel_config

    from medclf.core.lazy import load

    connect, killed = load("distributed:Client"), load("distributed:KilledWorker")
    try:
        client = connect(address, timeout=CLUSTER_TIMEOUT_SECONDS)
        client.wait_for_workers(1, timeout=CLUSTER_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise MedclfError(
            f"--cluster {address}: no Dask scheduler with a worker answers there ({error}). "
            "Start `dask scheduler`, and `dask worker ADDRESS` on each machine."
        ) from error
    with client, parallel_config(backend="dask", client=client):
        _check_workers(client, files)
        try:
            threads = sum(client.nthreads().values())
            batch = min(max(len(items) // (CLUSTER_ROUNDS * threads), 1), CLUSTER_BATCH)
            calls = (partial(_call_elsewhere, function, item) for item in items)
            yield from _run(
                calls, n_jobs=-1, batch_size=batch, pre_dispatch=f"{3 * batch} * n_jobs"
            )
        except killed as error:
            raise MedclfError(
                "Several Dask workers died on the same task, most likely for lack of memory. "
                "Give them more and run the command again; finished files are not done twice."
            ) from error


def _check_workers(client: Any, files: Iterable[Path]) -> None:
    """Refuse a worker that would compute otherwise, or would take good files for bad."""
    versions = client.run(resolve_name, "medclf:__version__", on_error="return")
    for worker, version in versions.items():
        if version != __version__:
            has = f"medclf {version}" if isinstance(version, str) else "no medclf"
            raise MedclfError(f"The worker {worker} has {has}. Install {__version__} there.")
    one_a_folder = list({file.parent: str(file) for file in files}.values())
    for worker, missing in client.run(_first_unreadable, one_a_folder).items():
        if missing:
            raise MedclfError(
                f"The worker {worker} cannot read {missing}. Every worker must see the input "
                "files at the same path."
            )


def _first_unreadable(files: list[str]) -> str | None:
    return next((file for file in files if not os.access(file, os.R_OK)), None)
