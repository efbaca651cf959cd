"""Which temperatures a table holds: from its headers to canonical column names, and to arrays.

A canonical name is a depth, a side and a point: `deep right 3`, `skin reference ref1`. Where a
row is one side of an exam, the sides are `own` and `other` instead of `right` and `left`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from medclf.core.errors import InputError, abridge
from medclf.thermo.organ import Convention, Organ

DEPTHS = ("deep", "skin")
EXAM_SIDES = ("right", "left")
OWN_SIDES = ("own", "other")

Site = tuple[str, str, str]  # depth, side, point
View = dict[Site, np.ndarray]  # own, other and reference sites, each (sides, n) in 0.01 °C


def column_name(site: Site) -> str:
    """The canonical name of a site's column."""
    return " ".join(site)


@dataclass(frozen=True)
class Sensors:
    """The measured part of an organ: each of `depths` at each of `points` on each of `sides`."""

    organ: Organ
    depths: tuple[str, ...]
    sides: tuple[str, ...]  # EXAM_SIDES, OWN_SIDES, or "own" alone
    points: tuple[str, ...]
    references: tuple[str, ...]  # ref1, ref2, ...

    @classmethod
    def complete(cls, organ: Organ) -> Self:
        """Everything that the layout has, for both sides of an exam."""
        references = tuple(f"ref{number + 1}" for number in range(len(organ.references)))
        return cls(organ, DEPTHS, EXAM_SIDES, tuple(organ.names), references)

    @classmethod
    def spanning(cls, organ: Organ, sites: Sequence[Sequence[str]]) -> Self:
        """The sensors of these sites. A depth, outside point or reference may be absent."""
        whole = cls.complete(organ)
        depths, sides, points = ({site[part] for site in sites} for part in range(3))
        own = OWN_SIDES if "other" in sides else OWN_SIDES[:1]
        return cls(
            organ,
            tuple(depth for depth in DEPTHS if depth in depths),
            own if "own" in sides else EXAM_SIDES,
            tuple(point for point in whole.points if point in {*points, *organ.body}),
            tuple(point for point in whole.references if point in points),
        )

    @classmethod
    def of(cls, organ: Organ, names: Sequence[str]) -> Self:
        """The sensors whose canonical `names` these are."""
        sensors = cls.spanning(organ, [name.split() for name in names if len(name.split()) == 3])
        if not names or sensors.names != tuple(names):
            raise InputError(
                f"The thermometry models need the temperatures of a {organ.name} exam, but were "
                f"given {abridge(names, 3)}. Give them the table of exams itself, with no reducer."
            )
        return sensors

    @property
    def per_exam(self) -> bool:
        """Whether a row stands for both sides, so that either can meet a rule."""
        return self.sides == EXAM_SIDES

    @property
    def sites(self) -> tuple[Site, ...]:
        """One for each column, in canonical order."""
        places = [(side, point) for side in self.sides for point in self.points]
        places += [("reference", point) for point in self.references]
        return tuple((depth, side, point) for depth in self.depths for side, point in places)

    @property
    def names(self) -> tuple[str, ...]:
        """The canonical column names."""
        return tuple(map(column_name, self.sites))

    def reference_name(self, point: str) -> str:
        """What the layout calls `ref1`, `ref2`..."""
        return self.organ.references[int(point.removeprefix("ref")) - 1]

    def mirror(self) -> np.ndarray:
        """The order of columns that exchanges the two sides."""
        across = dict(zip(self.sides, reversed(self.sides), strict=True))
        position = {site: index for index, site in enumerate(self.sites)}
        return np.array([position[d, across.get(side, side), p] for d, side, p in self.sites])

    def possible(self, X: np.ndarray) -> np.ndarray:
        """Temperatures in °C, with NaN for those that no living body has."""
        low, high = self.organ.plausible
        return np.where((low <= X) & (high >= X), X, np.nan)

    def view(self, X: np.ndarray) -> View:
        """Rows of (n, sites) °C as seen from each side that can meet a rule, right first."""
        hundredths = np.rint(self.possible(X).T * 100)
        seen = [hundredths, hundredths[self.mirror()]] if self.per_exam else [hundredths]
        role = dict(zip(EXAM_SIDES, OWN_SIDES, strict=True))
        sites = [(depth, role.get(side, side), point) for depth, side, point in self.sites]
        return dict(zip(sites, np.stack(seen, axis=1), strict=True))


@dataclass(frozen=True)
class Headers:
    """What a table's headers were recognised as."""

    sensors: Sensors
    spelling: dict[Site, str]  # how the convention heads every site, in the table or not
    position: dict[Site, int]  # the table's column for each site that it has


def recognise(headers: Sequence[str], organ: Organ) -> Headers:
    """Find the convention that explains most headers, in any order, letter case and spacing.

    Other columns are passed over, unless they belong to another convention: `T1` is the second
    reference point in one and the first in another, so a mixture is never guessed at.
    """
    keys = [_key(header) for header in headers]
    spellings = [spelling(organ, convention) for convention in organ.conventions]
    lookups = [{_key(text): site for site, text in each.items()} for each in spellings]
    if any(len(a) != len(b) for a, b in zip(spellings, lookups, strict=True)):
        raise InputError("The organ's layout gives two temperatures one header; tell them apart.")
    best = int(np.argmax([sum(key in lookup for key in keys) for lookup in lookups]))
    position: dict[Site, int] = {}
    for index, key in enumerate(keys):
        if key in lookups[best] and position.setdefault(lookups[best][key], index) != index:
            first = headers[position[lookups[best][key]]]
            raise InputError(
                f"Columns '{first}' and '{headers[index]}' name the same temperature; keep one."
            )
    if not position:
        first_point = organ.points[0].id
        examples = (
            " and ".join(
                f"'{text}'"
                for (_, side, point), text in each.items()
                if point == first_point and side != "left"
            )
            for each in spellings
        )
        raise InputError(
            f"No column is a {organ.name} temperature. Head them like {'; or '.join(examples)}. "
            "For another organ, give its layout with --organ."
        )
    if mixed := [f"'{h}'" for h in temperatures(headers, organ) if _key(h) not in lookups[best]]:
        usual = spellings[best][next(iter(position))]
        raise InputError(
            f"The headers mix two conventions: {abridge(mixed)} beside '{usual}'. Rename them, or "
            "leave out with --ignore those that are no temperatures."
        )
    return Headers(Sensors.spanning(organ, list(position)), spellings[best], position)


def temperatures(headers: Sequence[str], organ: Organ) -> list[str]:
    """The headers that name a temperature in any convention."""
    known = {_key(text) for each in organ.conventions for text in spelling(organ, each).values()}
    return [header for header in headers if _key(header) in known]


def _key(header: str) -> str:
    return re.sub(r"[\s_.\-]+|\(?°\s*[cсf]\)?|#\d+$", "", header.casefold())


def spelling(organ: Organ, convention: Convention) -> dict[Site, str]:
    """The header that a convention gives each site."""
    whole = Sensors.complete(organ)
    sides = dict(zip(EXAM_SIDES, convention.sides, strict=False)) or {"own": ""}
    words = {(side, p): (word, p) for side, word in sides.items() for p in whole.points}
    for point, word in zip(whole.references, convention.references, strict=False):
        words["reference", point] = ("", word)
    return {
        (depth, *place): pattern.replace("{side}", side).replace("{point}", point)
        for depth, pattern in zip(DEPTHS, (convention.deep, convention.skin), strict=True)
        for place, (side, point) in words.items()
    }
