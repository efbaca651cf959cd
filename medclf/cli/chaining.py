"""Finding a command's input when it is not named: in the pipe, or in `features.csv`."""

import os
import stat
import sys

from medclf.core.errors import InputError, UsageError

DEFAULT_INPUT = "features.csv"
LONGEST_LINE = 8192


def piped() -> str | None:
    """The path that the step before printed, or `None` when standard input is no pipe."""
    try:
        if not stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode):
            return None
    except (OSError, ValueError, AttributeError):  # closed, or replaced by a program
        return None
    line = os.fsdecode(sys.stdin.buffer.readline(LONGEST_LINE)).rstrip("\r\n")
    if not line:
        raise InputError(
            "Nothing came through the pipe, so the step before has failed. If there is no such "
            "step, name the input."
        )
    if not os.path.exists(line):  # noqa: PTH110 (Path.exists raises on a long line)
        raise InputError(
            f"The pipe gave '{line[:80]}', which is no path. For a table on standard input, give "
            "- as the input."
        )
    return line


def input_of(named: str | None, *, default: str | None = DEFAULT_INPUT) -> str:
    """A command's input. One that is named leaves standard input untouched."""
    if found := named or piped() or default:
        return found
    raise UsageError("Name the input, or pipe its path in.")
