"""Finding a command's input when it is not named: in the pipe, or in `features.csv`."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from select import select

from medclf.core.catalog import MODELS
from medclf.core.errors import InputError, UsageError
from medclf.core.lazy import load

DEFAULT_INPUT = "features.csv"
LONGEST_LINE = 8192


def for_fitting(models: str | None) -> Iterator[str]:
    """The modules that fits of these models, as `--model` lists them, will or may well import."""
    yield "medclf.learn.pipeline"
    for name in (models or "").split(","):
        if name in MODELS:
            yield MODELS[name].target.partition(":")[0]
        if name == "auto":
            yield "medclf.learn.ensembles"
    yield "sklearn.svm"  # with most of what other models take from scikit-learn


def piped(meanwhile: Iterable[str] = ()) -> str | None:
    """The path that the step before printed into a pipe or a file, if standard input is one.

    A file that has been read from is someone else's, such as a loop's list or the shell's script.
    The modules `meanwhile` are imported for as long as the step before is still at work.
    """
    try:
        mode = os.fstat(descriptor := sys.stdin.fileno()).st_mode
        is_unread_file = stat.S_ISREG(mode) and os.lseek(descriptor, 0, os.SEEK_CUR) == 0
    except OSError, ValueError, AttributeError:  # closed, or replaced by a program
        return None
    if not (stat.S_ISFIFO(mode) or is_unread_file):
        return None
    for module in meanwhile if os.name == "posix" else ():
        if not select([descriptor], [], [], 0)[0]:
            load(module)
    line = os.fsdecode(sys.stdin.buffer.readline(LONGEST_LINE)).rstrip("\r\n")
    if not line:
        raise InputError(
            "Nothing came on standard input, so the step before has failed. If there is no such "
            "step, name the input."
        )
    if not os.path.exists(line):  # noqa: PTH110 (Path.exists raises on a long line)
        raise InputError(
            f"Standard input gave '{line[:80]}', which is no path. If it holds a table, give - as "
            "the input."
        )
    return line


def input_of(
    named: str | None, *, default: str | None = DEFAULT_INPUT, meanwhile: Iterable[str] = ()
) -> str:
    """A command's input. One that is named leaves standard input untouched."""
    if found := named or piped(meanwhile) or default:
        return found
    raise UsageError("Name the input, or pipe its path in.")
