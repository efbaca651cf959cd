"""The frame round every command: its flags, made from settings classes; its events; its result."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from medclf.cli.terminal import listening
from medclf.commands import command_options
from medclf.core.settings import About, Option

Input = Annotated[
    str | None,
    typer.Argument(metavar="[INPUT]", show_default=False, help="Else the path that is piped in."),
]
OutputPath = Annotated[
    Path, typer.Option("--output", "-o", metavar="PATH", help="Where to write the result.")
]
_QUIET = Option(
    "quiet", "bool", False, About("Show only warnings and errors.", flags=("--quiet", "-q"))
)


def command(function: Callable[..., Any]) -> Callable[..., None]:
    """Make a command of a function that takes its settings as `**options`; unset ones are `None`.

    Its events are shown while it runs, and the path that it returns is printed.
    """

    def run(*, quiet: bool | None, **arguments: Any) -> None:
        with listening(quiet=bool(quiet)):
            written = function(**arguments)
        if written is not None:
            typer.echo(os.fsencode(written))

    own = [p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD]
    parameters = [*own, *map(_parameter, (*command_options(function.__name__).values(), _QUIET))]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__doc__ = function.__doc__
    return run


def _parameter(option: Option) -> inspect.Parameter:
    about, default = option.about, option.default
    flags = list(about.flags or [option.flag])
    kind: Any = {"int": int, "float": float, "bool": bool}.get(option.annotation.split()[0], str)
    if about.repeats or about.parse:
        kind = list[str] if about.repeats else str
    elif kind is bool and default is None:
        flags[0] += f"/--no-{flags[0][2:]}"
    plain = ",".join(f"{n:g}" for n in default) if isinstance(default, tuple) else default
    shown = about.shown or (plain if kind is not bool and plain != {} else None)
    text = about.help + (" Repeatable." if about.repeats else "")
    text += "" if shown in (None, "") else f"  [default: {shown}]"
    flag = typer.Option(*flags, help=text, metavar=about.metavar, show_default=False)
    annotation = Annotated[kind | None, flag]
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
