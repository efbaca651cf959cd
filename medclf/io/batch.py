"""The runner of all per-file work: parallelism, progress, the list of failures, and resuming."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import polars as pl

from medclf.core.errors import InputError, MedclfError
from medclf.core.events import note, progress, warn
from medclf.core.parallel import parallel_map
from medclf.core.step import Run, Samples
from medclf.core.version import __version__
from medclf.io.recipes import file_hash, text_hash
from medclf.io.silence import decoders_silenced

Facts = dict[str, object]  # of one sample or scan: what msgpack can hold

# A chunk is what one call of the work gets. Its size does not depend on --jobs.
CHUNK_TASKS = 64
CHUNK_BYTES = 400_000
FAILURES_SHOWN = 20


@dataclass(frozen=True)
class Task:
    """Work on some files. Their content, `extra` and the settings must decide the result."""

    files: tuple[Path, ...]
    extra: Any = None  # anything that JSON can hold


@dataclass(frozen=True)
class Result:
    """What a task gives: rows of features, facts about those rows, and the bytes of new files."""

    values: np.ndarray | None = None
    rows: list[Any] = field(default_factory=list)
    files: list[bytes] = field(default_factory=list)


# `S` is the settings of the work; their `repr` is part of each task's key.
type Work[S] = Callable[[Sequence[Task], S], Sequence[Result | InputError]]


def each[S](function: Callable[[Task, S], Result]) -> Work[S]:
    """The work that applies `function` to one task at a time."""
    return partial(_one_by_one, function)


def _one_by_one[S](
    function: Callable[[Task, S], Result], tasks: Sequence[Task], settings: S
) -> list[Result | InputError]:
    results: list[Result | InputError] = []
    for task in tasks:
        try:
            results.append(function(task, settings))
        except InputError as error:
            results.append(error)
    return results


def run_batch[S](
    work: Work[S],
    tasks: Sequence[Task],
    settings: S,
    run: Run,
    *,
    title: str,
    in_place: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Yield the number and result of each task that succeeds, in order.

    After the last, failures raise one `InputError`, or with `--skip-bad` a warning. Work that
    uses all cores by itself runs `in_place`.
    """
    failures: dict[int, str] = {}
    try:
        with closing(_Journal(run.work / "journal")) as journal:
            chunks = _Chunks(tasks, repr((__version__, title, settings)), journal.keys())
            call, run.digests = partial(_packed, work, settings), chunks.digests
            jobs, cluster = run.options.jobs, run.options.cluster
            files = (file for task in tasks for file in task.files)
            arriving = (
                map(call, chunks)
                if in_place
                else parallel_map(call, chunks, jobs=jobs, cluster=cluster, files=files)
            )
            with progress(title, len(tasks)) as advance:
                for done, span in zip(arriving, chunks.spans, strict=True):
                    keys, fresh = chunks.keys, dict(zip(chunks.todo(span), done, strict=True))
                    journal.add({keys[i]: b for i, b in fresh.items() if isinstance(b, bytes)})
                    for index in filter(keys.__contains__, span):
                        packed = fresh[index] if index in fresh else journal.get(keys[index])
                        if isinstance(packed, bytes):
                            yield index, _unpack(packed)
                        else:
                            failures[index] = str(packed)
                    advance(len(span))
    except sqlite3.Error as error:
        raise MedclfError(
            f"Cannot keep finished work in {run.work}: {error}. Make room on the disk, or delete "
            "that folder, and run the command again."
        ) from error
    run.content = text_hash([run.content, *chunks.hashes.values()])
    if earlier := sum(key in chunks.finished for key in chunks.keys.values()):
        note(f"{earlier:,} of {len(tasks):,} were done in an earlier run.")
    _report(failures | chunks.unreadable, len(tasks), run.options.skip_bad)


def for_each_file[S](
    work: Work[S], samples: Samples, settings: S, run: Run, *, title: str, in_place: bool = False
) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows of the good files, with their hashes and any facts; and a row of values for each."""
    tasks = [Task((path,)) for path in samples.paths]
    found = dict(run_batch(work, tasks, settings, run, title=title, in_place=in_place))
    rows = samples.rows[list(found)]
    if "meta_digest" not in rows:  # a picture of a recording keeps the recording's
        rows = rows.with_columns(pl.Series("meta_digest", [run.digest(index) for index in found]))
    facts = pl.DataFrame([row for result in found.values() for row in result.rows])
    return rows.with_columns(facts), np.array([result.values for result in found.values()])


class _Chunks(Sequence[list[Task]]):
    """The unfinished tasks of each chunk.

    A chunk's files are hashed when it is asked for, and so while the workers are at earlier ones.
    """

    def __init__(self, tasks: Sequence[Task], common: str, finished: set[str]) -> None:
        self._tasks, self._common, self.finished = tasks, common, finished
        self.keys: dict[int, str] = {}  # of each task whose files can be read
        self.unreadable: dict[int, str] = {}
        self.hashes: dict[Path, str] = {}
        self.digests = [""] * len(tasks)
        starts: list[int] = []
        held = CHUNK_BYTES + 1
        for index, task in enumerate(tasks):
            held += (size := sum(map(_size, task.files)))
            if held > CHUNK_BYTES or index - starts[-1] == CHUNK_TASKS:
                starts.append(index)
                held = size
        self.spans = [range(*ends) for ends in pairwise([*starts, len(tasks)])]

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, number: Any) -> Any:
        for index in self.spans[number]:
            if index not in self.keys and index not in self.unreadable:
                self._identify(index)
        return [self._tasks[index] for index in self.todo(self.spans[number])]

    def todo(self, span: range) -> list[int]:
        """The numbers of the tasks that a chunk was given."""
        return [i for i in span if i in self.keys and self.keys[i] not in self.finished]

    def _identify(self, index: int) -> None:
        task, hashes = self._tasks[index], self.hashes
        try:
            own = [hashes.get(f) or hashes.setdefault(f, file_hash(f)) for f in task.files]
        except OSError as error:
            self.unreadable[index] = f"{error.filename}: {error.strerror}."
            return
        self.digests[index] = own[0]
        self.keys[index] = text_hash([self._common, repr(task.extra), *own])


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:  # reported when it is hashed
        return 0


def _packed[S](work: Work[S], settings: S, tasks: Sequence[Task]) -> list[bytes | InputError]:
    with decoders_silenced:  # once for the chunk, since setting it up costs more than a small file
        results = work(tasks, settings) if tasks else []
    return [r if isinstance(r, InputError) else _pack(r) for r in results]


def _pack(result: Result) -> bytes:
    values = result.values
    array = None if values is None else (values.dtype.str, values.shape, values.tobytes())
    return msgpack.packb((array, result.rows, result.files), default=lambda number: number.item())


def _unpack(packed: bytes) -> Result:
    array, rows, files = msgpack.unpackb(packed)
    return Result(array and np.frombuffer(array[2], array[0]).reshape(array[1]), rows, files)


def _report(failures: dict[int, str], total: int, skip_bad: bool) -> None:
    if not failures:
        return
    messages = list(dict.fromkeys(failures[index] for index in sorted(failures)))
    lines = [f"{len(failures):,} of {total:,} input(s) could not be used:"]
    lines += [f"  {message}" for message in messages[:FAILURES_SHOWN]]
    if len(messages) > FAILURES_SHOWN:
        lines.append(f"  and {len(messages) - FAILURES_SHOWN:,} more")
    if len(failures) == total:
        raise InputError("\n".join(lines))
    if not skip_bad:
        lines.append("Mend or remove them, or give --skip-bad. The others are not done twice.")
        raise InputError("\n".join(lines))
    warn("\n".join(lines))


class _Journal:
    """Finished results by key. A transaction a chunk, so a killed run leaves whole chunks."""

    def __init__(self, path: Path) -> None:
        self._base = sqlite3.connect(path)
        self._base.executescript(
            "PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
            "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, packed BLOB)"
        )
        self._path = path

    def keys(self) -> set[str]:
        return {key for (key,) in self._base.execute("SELECT key FROM results")}

    def add(self, results: dict[str, bytes]) -> None:
        with self._base:
            self._base.executemany("REPLACE INTO results VALUES (?, ?)", results.items())

    def get(self, key: str) -> bytes:
        return self._base.execute("SELECT packed FROM results WHERE key = ?", (key,)).fetchone()[0]

    def close(self) -> None:
        empty = self._base.execute("SELECT 1 FROM results LIMIT 1").fetchone() is None
        self._base.close()
        if empty:
            self._path.unlink()
