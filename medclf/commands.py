"""The options of each command, gathered from its settings classes for both flags and keywords."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from medclf.core.catalog import steps_of
from medclf.core.errors import MedclfError
from medclf.core.lazy import load
from medclf.core.options import Options
from medclf.core.settings import Option


class Command(NamedTuple):
    """Its own settings classes, besides those of its steps; and the shared options that it uses."""

    settings: tuple[str, ...]
    shared: tuple[str, ...]


_CHOICE, _FITTING = "medclf.learn.plan:Choice", "medclf.learn.plan:Fitting"
_PROTOCOL, _SCRUTINY = "medclf.assess.settings:Protocol", "medclf.assess.settings:Scrutiny"
_HEADINGS = {
    _CHOICE: "The model", _FITTING: "Fitting", _PROTOCOL: "Dividing the data",
    _SCRUTINY: "Comparing and checking",
}  # fmt: skip
_ALONE = ("seed", "jobs", "force")
_BY_FILE = (*_ALONE, "cluster", "skip_bad")
_FILES = ("labels", *Options.READING)
_MEASURING = (*_FILES, "mask", "pixel_unit", "weights", *Options.RUNNING)
COMMANDS = {
    "rois": Command((), ("mask", "pixel_unit", *_FILES, *_BY_FILE)),
    "features": Command((), _MEASURING),
    "scalogram": Command((), (*_FILES, *_BY_FILE)),
    "thermo_rules": Command(("medclf.thermo.settings:Mining", _FITTING), (*Options.TABLE, *_ALONE)),
    "reduce": Command(("medclf.learn.plan:Reducing",), (*Options.TABLE, *_ALONE)),
    "train": Command((_CHOICE, _FITTING), (*_FILES, "weights", *_ALONE, "device", "skip_bad")),
    "evaluate": Command((_CHOICE, _FITTING, _PROTOCOL, _SCRUTINY), _MEASURING),
    "predict": Command((), _MEASURING),
    "export": Command((), ("force",)),
    "describe": Command((), tuple(name for name in _FILES if name != "positive")),
    "demo": Command((), ("seed", "jobs", "device", "force")),
}


def command_options(name: str) -> dict[str, Option]:
    """All that the user may give. Where a command has feature sets, each has a heading."""
    own, shared = COMMANDS.get(name, Command((), ()))
    classes = [(load(target), _HEADINGS.get(target, ""), tuple[str, ...]()) for target in own]
    classes += [(entry.Settings, "", entry.sets) for entry in steps_of(name)]
    found: dict[str, Option] = {}
    for settings, heading, sets in classes:
        for key, option in settings.options().items():
            if not (about := option.about).help:
                continue
            if earlier := found.get(key):  # several sets have it, each in its own sense
                text = f"{earlier.about.help} For {', '.join(sets)}: {about.help}"
                found[key] = earlier._replace(about=earlier.about._replace(help=text))
            else:
                owners = ", ".join(about.sets or sets)
                found[key] = option._replace(group=f"For --set {owners}" if owners else heading)
    for key in shared:
        heading = "Running" if key in Options.RUNNING else "Reading the input"
        found[key] = Options.options()[key]._replace(group=heading)
    return found


def job(name: str) -> Callable[..., Any]:
    """The function that does a command's work. Its errors name flags."""
    return load(f"medclf.jobs.{name}:{name}")


def python_function(name: str) -> Callable[..., Any]:
    """A job with its options in its signature and its help, whose errors name keywords."""
    work, options = job(name), command_options(name)

    @wraps(work)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return work(*arguments, **keywords)
        except MedclfError as error:
            error.args = (in_keywords(str(error)),)
            raise

    own = [p for p in inspect.signature(work).parameters.values() if p.kind != p.VAR_KEYWORD]
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(key, keyword, default=o.default) for key, o in options.items()]
    vars(call)["__signature__"] = inspect.Signature([*own, *added])
    helps = (f"{key}: {option.about.help}" for key, option in options.items())
    call.__doc__ = "\n".join([inspect.getdoc(work) or "", "", *helps]).strip()
    return call


def in_keywords(message: str) -> str:
    """A message with each flag as its keyword. A quoted command line, or users' text, stays.

    >>> in_keywords("Give --skip-bad, or -o, to `medclf train --force`.")
    'Give skip_bad=, or output=, to `medclf train --force`.'
    """
    keywords = {o.flag: key for name in COMMANDS for key, o in command_options(name).items()}
    keywords |= {
        "-o": "output",
        "--set": "sets",
        "--explain": "explain",
        "--only": "only",
        "--report": "report",
    }
    flags = r"`[^`]*`|'[^' ]*'|(?<![\w-])(--?[a-z][a-z-]*)=?"
    return re.sub(flags, lambda m: f"{keywords[m[1]]}=" if m[1] in keywords else m[0], message)
