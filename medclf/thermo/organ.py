"""A paired organ as data: its points, which of them are neighbours, and how tables name them."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any, Self

from medclf.core.errors import InputError, abridge
from medclf.core.settings import one_of

BUILT_IN = ("breast", "legs")
MAX_POINTS = 40
MAX_REFERENCES = 4
COLDEST, WARMEST = 0.0, 50.0  # °C; within these, every function fits 16 bits in hundredths

_KEYS = ("name", "points", "centre", "ring", "outside", "references", "plausible", "headers")
_HEADER_KEYS = ("deep", "skin", "sides", "references")
_USUAL_HEADERS = [
    {"deep": "{side}{point}", "skin": "Skin {side}{point}"},
    {"deep": "{side}{point} int", "skin": "{side}{point} sk"},
]


@dataclass(frozen=True)
class Point:
    """A place that is measured on both sides. `at` is (towards the midline, upwards)."""

    id: str
    name: str
    at: tuple[float, float]


@dataclass(frozen=True)
class Convention:
    """One way of heading the columns. Patterns without `{side}` mean one side a row."""

    deep: str
    skin: str
    sides: tuple[str, ...]  # what stands for right and for left
    references: tuple[str, ...]  # what stands for each reference point


@dataclass(frozen=True, kw_only=True)
class Organ:
    """A checked layout; see `breast.toml` for the form that `of` takes."""

    name: str
    points: tuple[Point, ...]
    centre: str | None
    ring: tuple[str, ...]  # neighbours in order, the last next to the first
    outside: tuple[str, ...]  # paired, but left out of the organ's mean and spread
    references: tuple[str, ...]  # the names of unpaired points
    plausible: tuple[float, float]  # °C
    conventions: tuple[Convention, ...]

    @classmethod
    def of(cls, layout: str | Mapping[str, Any]) -> Self:
        """The organ of a built-in name, or of the contents of a layout file.

        >>> len(Organ.of("legs").body)
        12
        """
        if isinstance(layout, str):
            file = resources.files("medclf.thermo") / f"{one_of('--organ', layout, BUILT_IN)}.toml"
            layout = tomllib.loads(file.read_text("utf-8"))
        layout = _section(layout, "the layout", _KEYS)
        references = _texts(layout.get("references", []), "references")
        headers = layout.get("headers", _USUAL_HEADERS)
        _require(isinstance(headers, list) and headers, "write each convention under [[headers]]")
        return cls(
            name=_text(layout.get("name"), "name"),
            points=_points(layout.get("points")),
            centre=_text(layout["centre"], "centre") if "centre" in layout else None,
            ring=_texts(layout.get("ring", []), "ring"),
            outside=_texts(layout.get("outside", []), "outside"),
            references=references,
            plausible=_pair(layout.get("plausible", [15, 43]), "plausible"),
            conventions=tuple(_convention(entry, len(references)) for entry in headers),
        )

    def __post_init__(self) -> None:
        roles = [*self.ring, *self.outside, *([self.centre] if self.centre else [])]
        unknown = sorted(set(roles) - {point.id for point in self.points})
        _require(not unknown, f"add {abridge(unknown)} to [points]")
        _require(len(set(roles)) == len(roles), "name a point once in centre, ring and outside")
        _require(len(self.ring) not in (1, 2), "a ring needs 3 points or more")
        _require(self.body, "leave at least one point that is not outside")
        _require(
            len(self.references) <= MAX_REFERENCES, f"give at most {MAX_REFERENCES} references"
        )
        _require(
            COLDEST <= self.plausible[0] < self.plausible[1] <= WARMEST,
            f"plausible must rise from {COLDEST:g} to {WARMEST:g} °C at most",
        )

    @property
    def body(self) -> tuple[str, ...]:
        """The points of the organ itself."""
        return tuple(point.id for point in self.points if point.id not in self.outside)

    def place(self, point: str) -> str:
        """A point in words.

        >>> Organ.of("breast").place("0"), Organ.of("breast").place("7")
        ('the nipple', 'the outer point (7)')
        """
        name = self.names[point]
        if not name:
            return f"point {point}"
        if point == self.centre or point in self.outside:
            return f"the {name}"
        return f"the {name} point ({point})"

    @property
    def names(self) -> dict[str, str]:
        """Each point's name, empty where the layout gives none."""
        return {point.id: point.name for point in self.points}


def _require(condition: object, remedy: str) -> None:
    if not condition:
        raise InputError(f"The organ's layout cannot be used: {remedy}.")


def _section(value: Any, what: str, keys: tuple[str, ...]) -> Mapping[str, Any]:
    _require(isinstance(value, Mapping), f"{what} must be a table of {', '.join(keys)}")
    unknown = [key for key in value if key not in keys]
    _require(not unknown, f"{what} takes {', '.join(keys)}, but not {abridge(unknown)}")
    return value


def _text(value: Any, what: str) -> str:
    _require(type(value) in (str, int) and str(value).strip(), f"give {what} as a text")
    return str(value).strip()


def _texts(value: Any, what: str) -> tuple[str, ...]:
    _require(isinstance(value, list), f"give {what} as a list")
    return tuple(_text(item, f"each of {what}") for item in value)


def _pair(value: Any, what: str) -> tuple[float, float]:
    listed = isinstance(value, list) and len(value) == 2
    numbers = listed and all(type(item) in (int, float) and abs(item) < 1e6 for item in value)
    _require(numbers, f"give {what} as two numbers, such as [20, 43]")
    return float(value[0]), float(value[1])


def _points(given: Any) -> tuple[Point, ...]:
    if isinstance(given, list):
        given = {point: {} for point in _texts(given, "points")}
    _require(isinstance(given, Mapping) and given, "list the points of one side under [points]")
    _require(len(given) <= MAX_POINTS, f"give at most {MAX_POINTS} points, not {len(given):,}")
    points = []
    for index, (key, value) in enumerate(given.items()):
        _require(
            re.fullmatch(r"[^\W_]{1,12}", key) and not re.fullmatch(r"all|ring|refs?\d*", key),
            f"point '{key}' needs another id, of up to 12 letters and digits",
        )
        entry = _section(value, f"point {key}", ("name", "at"))
        name = _text(entry["name"], f"the name of point {key}") if "name" in entry else ""
        at = _pair(entry.get("at", [index % 3, -(index // 3)]), f"the position of point {key}")
        points.append(Point(key, name, at))
    return tuple(points)


def _convention(given: Any, references: int) -> Convention:
    entry = _section(given, "[[headers]]", _HEADER_KEYS)
    deep, skin = (_text(entry.get(key), f"the {key} header") for key in ("deep", "skin"))
    _require("{point}" in deep and "{point}" in skin, "each header pattern needs {point}")
    _require(("{side}" in deep) == ("{side}" in skin), "put {side} in both headers or in neither")
    if "{side}" not in deep:
        return Convention(deep, skin, (), ())
    sides = _texts(entry.get("sides", ["R", "L"]), "sides")
    _require(len(sides) == 2, "sides must name right and left")
    numbered = [f"T{number + 1}" for number in range(references)]
    names = _texts(entry.get("references", numbered), "references")
    _require(len(names) == references, "[[headers]] must have one entry for each reference")
    return Convention(deep, skin, sides, names)
