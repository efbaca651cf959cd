"""Running independent work on threads, processes or a Dask cluster."""

import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from threadpoolctl import threadpool_limits

from medclf.core.allocator import allow_tuning, reuse_arrays
from medclf.core.errors import MedclfError
from medclf.core.version import __version__

# Threads start at once but share the GIL; a process takes about a second to start. Work moves to
# processes when the threads' idle time over the rest of the run would come to more than this.
PROCESS_START_SECONDS = 1.5
PROCESS_ITEM_SECONDS = 0.004  # what sending one item there and back costs
WATCH_SECONDS = 0.5
AHEAD = 4  # items handed out for each worker, so that a slow one leaves the others busy
CLUSTER_TIMEOUT_SECONDS = 10
# The scheduler's cost is for each message, so items go in batches: up to so many, while that leaves
# each worker enough batches for all to finish together.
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
    return threadpool_limits(1, user_api="blas")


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
        workers = min(core_count(jobs), len(items))
        with one_blas_thread():
            if workers <= 1:
                yield from map(partial(_call, function), items)
                return
            done = 0
            # Libraries edit the warning filters and restore them, which races between threads.
            with warnings.catch_warnings():
                for value in _on_threads(function, items, workers):
                    done += 1
                    yield value
        if done < len(items):
            yield from _on_processes(function, islice(items, done, None), workers)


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


def _on_threads[Item, Value](
    function: Callable[[Item], Value], items: Sequence[Item], workers: int
) -> Iterator[Value]:
    """Yield results from the start of `items`, stopping early if processes would be quicker."""
    pending: deque[Future[Value]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for index, item in enumerate(items):
            pending.append(pool.submit(copy_context().run, _call, function, item))
            if len(pending) < AHEAD * workers:
                continue
            yield pending.popleft().result()
            done = index + 1 - len(pending)
            if done == workers:  # the first round pays for imports and says nothing of the pace
                wall, busy = time.perf_counter(), time.process_time()
            elif done > workers and (elapsed := time.perf_counter() - wall) > WATCH_SECONDS:
                idle = elapsed - (time.process_time() - busy) / workers
                saving = idle / (done - workers) - PROCESS_ITEM_SECONDS
                if saving * (len(items) - done) > PROCESS_START_SECONDS:
                    while pending and pending[-1].cancel():
                        pending.pop()
                    break
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_processes[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item], workers: int
) -> Iterator[Value]:
    from joblib.externals.loky import get_reusable_executor

    # Workers wait as long as joblib's own do; one that leaves as work arrives can stall the pool.
    pool = get_reusable_executor(workers, timeout=300, env={"POLARS_MAX_THREADS": "1"})
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(_call_elsewhere, function, item))
            if len(pending) > AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor as error:
        raise MedclfError(
            "A worker process died, most likely for lack of memory. Run the command again with "
            "a lower --jobs; finished files are not done twice."
        ) from error
    finally:
        if pending:
            pool.shutdown(wait=False, kill_workers=True)


def _on_cluster[Item, Value](
    function: Callable[[Item], Value], items: Sequence[Item], address: str, files: Iterable[Path]
) -> Iterator[Value]:
    from joblib import Parallel, delayed, parallel_config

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
            ahead = f"{AHEAD * batch} * n_jobs"
            run = Parallel(n_jobs=-1, return_as="generator", pre_dispatch=ahead, batch_size=batch)
            yield from run(delayed(_call_elsewhere)(function, item) for item in items)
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
