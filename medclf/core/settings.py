"""Settings classes. Each field gives a flag, a keyword, its help, and its place in a recipe."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

from medclf.core.errors import UsageError

Json = dict[str, Any]
Keywords = MutableMapping[str, Any]  # those of a call, not yet checked


class About(NamedTuple):
    """What is known of a field besides its type and default."""

    help: str = ""  # empty for a field that only comes from the data
    metavar: str | None = None
    parse: Callable[[Any], Any] | None = None  # from text, JSON or Python; may raise ValueError
    flags: tuple[str, ...] = ()  # where they do not follow from the name
    shown: str = ""  # the default in words, where it depends on the data
    repeats: bool = False  # the flag may be given several times
    sets: tuple[str, ...] = ()  # the only feature sets that it applies to
    measures: bool = True  # samples made with another value do not suit a model
    recorded: bool = True  # it bears on the result, and so is in the recipe
    path: bool = False  # it names an input, which is hashed and stays out of models


def option(default: Any, help: str, metavar: str | None = None, **about: Any) -> Any:
    """A field that the user gives. The keywords are those of `About`."""
    return field(default_factory=lambda: default, metadata={"": About(help, metavar, **about)})


def derived(default: Any, **about: Any) -> Any:
    """A field that comes from the data, and is frozen in the recipe."""
    return option(default, "", **about)


class Option(NamedTuple):
    """A field of a settings class."""

    name: str
    annotation: Any  # its type
    default: Any
    about: About
    group: str = ""  # its heading in the help

    @property
    def flag(self) -> str:
        """Its name on the command line."""
        return self.about.flags[0] if self.about.flags else f"--{self.name.replace('_', '-')}"

    def read(self, value: Any) -> Any:
        """The field's value from what a user or a recipe gave."""
        parse = Path if self.about.path and not self.about.parse else self.about.parse
        value = value.item() if getattr(value, "shape", None) == () else value
        try:
            return parse(value) if parse else value
        except UsageError:
            raise
        except (TypeError, ValueError) as error:
            form = self.about.metavar
            raise UsageError(f"{self.flag} takes {form}, not '{value}'.") from error


@dataclass(frozen=True, kw_only=True)
class BaseSettings:
    """Subclasses declare fields with `option` and `derived`, and check them in `__post_init__`."""

    @classmethod
    @cache
    def options(cls) -> Mapping[str, Option]:
        """The declared fields, by name."""
        return {
            f.name: Option(f.name, f.type, make(), f.metadata[""])
            for f in fields(cls)
            if f.metadata and callable(make := f.default_factory)
        }

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From a recipe or keywords. Other keys are passed over, and `None` is the default."""
        own = (option for name, option in cls.options().items() if values.get(name) is not None)
        return cls(**{option.name: option.read(values[option.name]) for option in own})

    @classmethod
    def take(cls, keywords: Keywords) -> Self:
        """From those keywords that are the user's to give, which are removed."""
        given = [name for name, option in cls.options().items() if option.about.help]
        return cls.of({name: keywords.pop(name, None) for name in given})

    def record(self) -> Json:
        """The settings as a recipe holds them."""
        kept = (o for o in self.options().values() if o.about.recorded and not o.about.path)
        return {option.name: getattr(self, option.name) for option in kept}

    def files(self) -> dict[str, Path]:
        """The inputs that the settings name, by role; several of one role are numbered from 2."""
        found: dict[str, Path] = {}
        for name, option in self.options().items():
            if option.about.path and (value := getattr(self, name)):
                paths = value if option.about.repeats else [value]
                found |= {f"{name}{n if n > 1 else ''}": p for n, p in enumerate(paths, 1)}
        return found


def refuse_rest(keywords: Keywords, where: str) -> None:
    """Stop on a keyword that no settings class has taken."""
    if left := [name for name, value in keywords.items() if value is not None]:
        raise UsageError(f"--{left[0].replace('_', '-')} does not apply to {where}.")


def names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """Names from a comma-separated text or a sequence, each once.

    >>> names("age, sex")
    ('age', 'sex')
    """
    parts = given.split(",") if isinstance(given, str) else () if given is None else given
    return tuple(dict.fromkeys(filter(None, (str(part).strip() for part in parts))))


def paths(given: Any) -> tuple[Path, ...]:
    """One path or several, each once."""
    return tuple(
        dict.fromkeys(map(Path, [given] if isinstance(given, str | os.PathLike) else given))
    )


def pair(given: str | Sequence[float]) -> tuple[float, float]:
    """Two finite numbers, from the text `A,B` or a sequence."""
    first, second = map(float, given.split(",") if isinstance(given, str) else given)
    if not math.isfinite(first + second):
        raise ValueError(given)
    return first, second


def one_of(option: str, value: str, known: Iterable[str]) -> str:
    """Return `value` if it is known; else list what the option takes."""
    choices = list(known)
    if value not in choices:
        raise UsageError(f"{option} does not take '{value}'. Choose from: {', '.join(choices)}.")
    return value


def check_count(option: str, value: object, low: int, high: int) -> None:
    """Refuse a value that is given and is no whole number in the range."""
    if value is not None and not (isinstance(value, Integral) and low <= int(value) <= high):
        raise UsageError(f"{option} is {value}; give a whole number from {low} to {high:,}.")
