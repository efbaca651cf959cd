"""The frame round every command: its flags, made from settings classes; its events; its result."""

import inspect
import os
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from medclf.cli.terminal import listening
from medclf.commands import command_options
from medclf.core.errors import UsageError, abridge
from medclf.core.settings import About, Option

Input = Annotated[
    str | None,
    typer.Argument(metavar="[INPUT]", show_default=False, help="Else the path that is piped in."),
]
_QUIET = Option(
    "quiet",
    bool,
    False,
    About("Show only warnings and errors.", flags=("--quiet", "-q")),
    "Running",
)


class GroupedCommand(TyperCommand):
    """Lists options under their headings, which Typer itself does only through Rich."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            usual = "Options" if parameter.param_type_name == "option" else "Arguments"
            if record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or usual
                groups.setdefault(heading, []).append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def command(function: Callable[..., Any]) -> Callable[..., None]:
    """Make a command of a function that takes its settings as `**options`; unset ones are `None`.

    Its own keyword-only parameters have an `Option` as their default. Its events are shown while
    it runs, and the path that it returns is printed.
    """
    own = inspect.signature(function).parameters.values()
    options = [p.default for p in own if p.kind == p.KEYWORD_ONLY]
    defaults = {option.name: option.default for option in options}
    options += [*command_options(function.__name__).values(), _QUIET]

    def run(**arguments: Any) -> None:
        for option in options:
            value = _once(option, arguments[option.name])
            arguments[option.name] = defaults.get(option.name) if value is None else value
        with listening(quiet=bool(arguments.pop("quiet"))):
            written = function(**arguments)
        if written is not None:
            typer.echo(os.fsencode(written))

    parameters = [*(p for p in own if p.kind == p.POSITIONAL_OR_KEYWORD), *map(_parameter, options)]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__doc__ = function.__doc__
    return run


def flag(name: str, default: Any, help: str, metavar: str | None = None, **about: Any) -> Any:
    """The default of a command's own keyword. The other arguments are those of `About`."""
    return Option(name, type(default), default, About(help, metavar, **about))


def output_flag(usual: str) -> Any:
    """The default of a command's keyword `output`."""
    return flag("output", usual, "Where to write the result.", "PATH", flags=("--output", "-o"))


def _once(option: Option, given: Any) -> Any:
    """The value of a flag that may have been given several times: lists add up."""
    if not isinstance(given, list) or option.about.repeats:
        return given
    if isinstance(default := option.default, tuple | Mapping) and set(map(type, default)) <= {str}:
        return ",".join(given)
    if len(set(given)) > 1:
        raise UsageError(f"{option.flag} is given as {abridge(given)}; it takes one value.")
    return given[0]


def _parameter(option: Option) -> inspect.Parameter:
    about, default = option.about, option.default
    flags = list(about.flags or [option.flag])
    first = next(iter(get_args(option.annotation)), option.annotation)  # of `int | None`, `int`
    kind: Any = first if first in (int, float, bool) and not about.parse else str
    if kind is bool and default is None:
        flags[0] += f"/--no-{flags[0][2:]}"
    if isinstance(default, tuple):
        default = ",".join(each if isinstance(each, str) else f"{each:g}" for each in default)
    shown = about.shown or (default if kind is not bool and default != {} else None)
    text = about.help + (" Repeatable." if about.repeats else "")
    text += "" if shown in (None, "") else f"  [default: {shown}]"
    told = typer.Option(
        *flags, help=text, metavar=about.metavar, show_default=False, rich_help_panel=option.group
    )
    given: Any = kind if kind is bool else list[kind]
    annotation = Annotated[given | None, told]
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
