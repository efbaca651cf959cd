"""The options that several commands share, and the frame round every command."""

import inspect
import math
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from medclf.cli.terminal import listening
from medclf.core.errors import UsageError
from medclf.learn.catalog import MODELS, REDUCERS


def option(kind: Any, text: str, metavar: str | None = None, *flags: str) -> Any:
    """The annotation of an option."""
    return Annotated[kind, typer.Option(*flags, help=text, metavar=metavar, show_default=False)]


Input = Annotated[
    str | None,
    typer.Argument(metavar="[INPUT]", show_default=False, help="Else the path that is piped in."),
]
OutputPath = Annotated[
    Path, typer.Option("--output", "-o", metavar="PATH", help="Where to write the result.")
]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="KEY=VALUE", help="A parameter of the model; repeatable."),
]
Components = Annotated[
    float | None,
    typer.Option(metavar="N", help="What the reducer keeps: a count, or a share such as 0.99."),
]
MODEL_NAMES, REDUCER_NAMES = ", ".join(MODELS), ", ".join(REDUCERS)

# name: (annotation, default)
_SHARED: dict[str, tuple[Any, Any]] = {
    "preset": (option(str | None, "paper: the study's exact setting.", "NAME"), None),
    "tune": (option(bool, "Search parameters on inner folds by patient.", None, "--tune"), False),
    "balance": (option(str | None, "oversample, undersample or weights.", "HOW"), None),
    "calibrate": (
        option(bool, "Calibrate probabilities on inner folds.", None, "--calibrate"),
        False,
    ),
    "sensitivity": (
        option(float | None, "Set the threshold to reach this, as 0.9.", "SHARE"),
        None,
    ),
    "labels": (
        option(list[Path] | None, "A table of labels by file or patient; repeatable.", "FILE"),
        None,
    ),
    "label_pattern": (option(str | None, "Finds the class in a file's name.", "REGEX"), None),
    "label": (option(str | None, "The class column; several give a model each.", "COLUMN"), None),
    "patient": (option(str | None, "The patient column; none if all rows differ.", "COLUMN"), None),
    "patient_pattern": (
        option(str | None, "Finds the patient in an id or file name.", "REGEX"),
        None,
    ),
    "layout": (option(str | None, "What the folders are, as label/patient/file.", "LEVELS"), None),
    "sheet": (option(str | None, "The sheet of a workbook, by name or number.", "NAME"), None),
    "positive": (option(str | None, "This class against the rest.", "CLASS"), None),
    "ignore": (option(str | None, "Columns to leave out, comma-separated.", "COLUMNS"), None),
    "confounders": (option(str | None, "Columns to audit; they never predict.", "COLUMNS"), None),
    "mask": (option(Path | None, "A mask, or a folder with one for each image.", "PATH"), None),
    "weights": (option(Path | None, "The backbone's weights, for embeddings.", "FILE"), None),
    "seed": (option(int, "The seed of all that is random.  [default: 0]", "N"), 0),
    "jobs": (option(int | None, "Cores to use.  [default: all]", "N"), None),
    "cluster": (option(str | None, "Run on the Dask scheduler at this address.", "ADDRESS"), None),
    "device": (option(str | None, "cpu, cuda or mps.  [default: the best there is]", "NAME"), None),
    "skip_bad": (
        option(bool, "Go on without files that cannot be read.", None, "--skip-bad"),
        False,
    ),
    "force": (option(bool, "Replace a file that medclf did not write.", None, "--force"), False),
    "quiet": (option(bool, "Show only warnings and errors.", None, "--quiet", "-q"), False),
}
FITTING = ("preset", "tune", "balance", "calibrate", "sensitivity")
TABLE = ("label", "patient", "patient_pattern", "sheet", "positive", "ignore", "confounders")
COLLECTION = ("labels", "label_pattern", *TABLE, "layout")
RUNNING = ("seed", "jobs", "cluster", "device", "skip_bad", "force")


def command(*shared: str) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Make a command of a function that takes the named shared options as `**shared`.

    Its events are shown while it runs, and the path that it returns is printed.
    """

    def frame(function: Callable[..., Any]) -> Callable[..., None]:
        @wraps(function)
        def run(*, quiet: bool, **arguments: Any) -> None:
            with listening(quiet=quiet):
                written = function(**arguments)
            if written is not None:
                typer.echo(os.fsencode(written))

        own = inspect.signature(function).parameters.values()
        parameters = [parameter for parameter in own if parameter.kind != parameter.VAR_KEYWORD]
        for name in (*shared, "quiet"):
            annotation, default = _SHARED[name]
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(
                inspect.Parameter(name, keyword, default=default, annotation=annotation)
            )
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return frame


def parse_value(text: str) -> Any:
    """A parameter's value as typed: a number, true, false, none, or else text."""
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    for kind in (int, float):
        try:
            number = kind(text)
        except ValueError:
            continue
        if kind is int or math.isfinite(number):
            return number
    return text


def parse_params(pairs: list[str] | None) -> dict[str, Any]:
    """The `--param KEY=VALUE` options as a mapping."""
    params = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise UsageError(f"--param takes KEY=VALUE, not '{pair}'.")
        params[key.strip().replace("-", "_")] = parse_value(value.strip())
    return params


def count_or_share(components: float | None) -> float | None:
    """`--components` as an integer when it is a count."""
    return int(components) if components and components.is_integer() else components
