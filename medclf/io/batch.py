"""The runner of all per-file work: parallelism, progress, the list of failures, and resuming."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
import polars as pl

from medclf.core.allocator import reuse_arrays
from medclf.core.errors import InputError, MedclfError
from medclf.core.events import note, progress, warn
from medclf.core.parallel import parallel_map
from medclf.core.step import Run, Samples
from medclf.core.version import __version__
from medclf.io.contents import HeldFiles
from medclf.io.recipes import text_hash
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
    reuse_arrays()
    spans, prefix = _spans(tasks), text_hash([repr((__version__, title, settings))])

    def spread(work: Work[S] | None, chunks: Iterable[Iterable[int]]) -> Iterator[list[_Outcome]]:
        call = partial(_outcomes, work, settings, prefix)
        items = [[tasks[index] for index in chunk] for chunk in chunks]
        if in_place:
            return map(call, items)
        files = (file for task in tasks for file in task.files)
        return parallel_map(call, items, jobs=options.jobs, cluster=options.cluster, files=files)

    options, run.digests = run.options, [""] * len(tasks)
    earlier: dict[int, _Outcome] = {}
    failures: dict[int, str] = {}
    hashes: dict[Path, str] = {}
    try:
        with (
            closing(_Journal(run.work / "journal")) as journal,
            progress(title, len(tasks)) as advance,
        ):
            if finished := journal.rows(prefix):  # only their hashes tell which tasks those were
                hashed = enumerate(chain.from_iterable(spread(None, spans)))
                earlier = {index: outcome for index, outcome in hashed if outcome.key in finished}
            todo = [[index for index in span if index not in earlier] for span in spans]
            for fresh, numbers, span in zip(spread(work, todo), todo, spans, strict=True):
                journal.add((outcome.key, outcome.packed) for outcome in fresh if outcome.packed)
                by_number = dict(zip(numbers, fresh, strict=True))
                for index in span:
                    key, own, packed, failure = earlier.get(index) or by_number[index]
                    hashes.update(zip(tasks[index].files, own, strict=False))
                    if failure:
                        failures[index] = failure
                    else:
                        run.digests[index] = own[0]
                        yield index, _unpack(packed or journal.get(finished[key]))
                advance(len(span))
    except sqlite3.Error as error:
        raise MedclfError(
            f"Cannot keep finished work in {run.work}: {error}. Make room on the disk, or delete "
            "that folder, and run the command again."
        ) from error
    run.content = text_hash([run.content, *hashes.values()])
    if earlier:
        note(f"{len(earlier):,} of {len(tasks):,} were done in an earlier run.")
    _report(failures, len(tasks), options.skip_bad)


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


def _spans(tasks: Sequence[Task]) -> list[range]:
    """The numbers of the tasks of each chunk."""
    starts: list[int] = []
    held = CHUNK_BYTES + 1
    for index, task in enumerate(tasks):
        held += (size := sum(map(_size, task.files)))
        if held > CHUNK_BYTES or index - starts[-1] == CHUNK_TASKS:
            starts.append(index)
            held = size
    return [range(*ends) for ends in pairwise([*starts, len(tasks)])]


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:  # reported when it is hashed
        return 0


class _Outcome(NamedTuple):
    """What a worker tells of a task. One whose files cannot be read has only a `failure`."""

    key: str = ""  # in the journal
    hashes: Sequence[str] = ()  # of its files
    packed: bytes = b""  # its result
    failure: str = ""


def _outcomes[S](
    work: Work[S] | None, settings: S, prefix: str, tasks: Sequence[Task]
) -> list[_Outcome]:
    """Read and hash the files of a chunk, and do any `work` on the tasks that could be read."""
    outcomes = []
    # Silenced once for the chunk, since setting that up costs more than a small file.
    with HeldFiles() as files, decoders_silenced:
        for task in tasks:
            try:
                own = [files.hash(file) for file in task.files]
                outcomes.append(_Outcome(prefix + text_hash([repr(task.extra), *own]), own))
            except OSError as error:
                outcomes.append(_Outcome(failure=f"{error.filename}: {error.strerror}."))
        good = [at for at, outcome in enumerate(outcomes) if outcome.key]
        if work and good:
            for at, result in zip(good, work([tasks[at] for at in good], settings), strict=True):
                told = (b"", str(result)) if isinstance(result, InputError) else (_pack(result), "")
                outcomes[at] = _Outcome(*outcomes[at][:2], *told)
    return outcomes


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
            "CREATE TABLE IF NOT EXISTS results (key TEXT, packed BLOB)"
        )
        self._path = path

    def rows(self, prefix: str) -> dict[str, int]:
        """The row of each key that starts with `prefix`."""
        query = "SELECT key, rowid FROM results WHERE key GLOB ?"
        return dict(self._base.execute(query, (f"{prefix}*",)))

    def add(self, results: Iterable[tuple[str, bytes]]) -> None:
        with self._base:
            self._base.executemany("REPLACE INTO results VALUES (?, ?)", results)

    def get(self, row: int) -> bytes:
        return self._base.execute("SELECT packed FROM results WHERE rowid = ?", (row,)).fetchone()[
            0
        ]

    def close(self) -> None:
        empty = self._base.execute("SELECT 1 FROM results LIMIT 1").fetchone() is None
        self._base.close()
        if empty:
            self._path.unlink()
