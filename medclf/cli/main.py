"""The `medclf` program: its commands, and the one place where errors become exit codes."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from medclf import commands
from medclf.cli.options import GroupedCommand, command
from medclf.core.allocator import allow_tuning
from medclf.core.errors import MedclfError, UsageError
from medclf.core.version import __version__

COMMANDS = tuple(name.replace("_", "-") for name in commands.COMMANDS)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"medclf {__version__}")
        raise typer.Exit


def _medclf(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """From medical data to a classifier and a score that holds on new patients.

    Research software, not a medical device. Each command writes files and prints the path of its
    result, so commands chain:

    \b
      medclf features rois/ | medclf train --model svm | medclf evaluate
    """


def build_app(names: Sequence[str] = COMMANDS, *, flags: bool = True) -> typer.Typer:
    """The Typer application with the given commands. To list them, no `flags` need be made."""
    app = typer.Typer(
        name="medclf",
        callback=_medclf,
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich would double the time that --help takes
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        module = name.replace("-", "_")
        function = getattr(import_module(f"medclf.cli.{module}"), module)
        add = app.command(name, cls=GroupedCommand, help=function.__doc__)
        add(command(function) if flags else lambda: None)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, and exit: 0 for success, 1 for bad input, 2 for wrong usage."""
    if arguments is not None:
        return _run(list(arguments))
    codes: list[int] = []
    atexit.register(_exit_at_once, codes)  # first, so that it runs after the libraries' own
    try:
        _run(sys.argv[1:])
    except SystemExit as stop:
        if isinstance(stop.code, int):
            codes.append(stop.code)
        raise


def _run(arguments: list[str]) -> None:
    named = [name for name in arguments[:1] if name in COMMANDS]
    # medclf spreads work itself; idle BLAS threads would only spin beside it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The imports make nearly so many objects, which live to the end: none needs collecting.
    gc.set_threshold(300_000)
    allow_tuning()
    try:
        app = build_app(named or COMMANDS, flags=bool(named) or "_MEDCLF_COMPLETE" in os.environ)
        app(args=arguments, prog_name="medclf")
    except MedclfError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        _fail("Out of memory. Lower --jobs, or use a part of the data.", 1)
    except OSError as error:
        full = error.errno == errno.ENOSPC or "No space left" in str(error)
        remedy = " Make room and run the command again." if full else ""
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.{remedy}", 1)


def _exit_at_once(codes: list[int]) -> None:
    """Skip the freeing of every module and object, which takes a tenth of a second."""
    if codes:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(codes[0])


def _fail(message: str, code: int) -> None:
    from medclf.cli.terminal import show

    show(f"Error: {message}", style="red")
    sys.exit(code)
