"""The diagnostic functions of an organ, generated from its layout.

The five groups are those of Losev and Levshinskii (2017): asymmetry, spread, centre (the nipple),
inner gradient, and second differences. The last is the first three, taken on the gradient.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from medclf.core.errors import InputError
from medclf.thermo.functions import Function, Phrase, Term
from medclf.thermo.sensors import Sensors

SECTOR_SIZES = (2, 3, 4)
SECOND = "second difference"

_WARMER, _GREATER = ("warmer", "cooler"), ("greater", "smaller")
_ENDING = {"deep": ", deep", "skin": ", on the skin", "both": ", deep and skin averaged"}
_GRADIENT = "the deep-to-skin gradient"
_SPREADS = {"sd": "standard deviation", "range": "range"}
_DISTANCES = {"rms": "root mean square", "meanabs": "mean size", **_SPREADS}


class Region(NamedTuple):
    """Points with a statistic over them, as a formula and a sentence name them."""

    points: tuple[str, ...]
    label: str
    words: str
    statistic: str = "mean"
    source: str = "own"

    @property
    def name(self) -> str:
        """Its part of a function's name."""
        return self.label.replace(",", "+") if self.statistic == "mean" else self.statistic

    @property
    def focus(self) -> tuple[str, ...]:
        """The points to mark on a map."""
        return () if self.label in ("all", "ring") else self.points

    def term(self, layer: str, source: str | None = None) -> Term:
        """Its statistic on one layer."""
        return Term(self.statistic, layer, source or self.source, self.points, self.label)


class _Regions:
    """The regions that an organ has; a list is empty where the layout lacks its kind."""

    def __init__(self, sensors: Sensors) -> None:
        self.organ = organ = sensors.organ
        self.paired = len(sensors.sides) == 2
        self.points = [Region((p,), p, organ.place(p)) for p in sensors.points]
        self.centre = [point for point in self.points if point.label == organ.centre]
        self.outside = [point for point in self.points if point.label in organ.outside]
        self.others = [point for point in self.points if point not in self.centre]
        whole = Region(organ.body, "all", f"the {organ.name} as a whole")
        self.whole = [whole] if len(organ.body) > 1 else []
        self.ring = [Region(organ.ring, "ring", "the ring of points")] if organ.ring else []
        self.sectors = [
            self._sector((organ.ring * 2)[start : start + size])
            for size in SECTOR_SIZES
            if size < len(organ.ring)
            for start in range(len(organ.ring))
        ]
        self.wedges = [
            Region(c.points + s.points, f"{c.label},{s.label}", f"{s.words} with {c.words}")
            for c in self.centre
            for s in self.sectors
        ]
        self.references = [
            Region((point,), point, sensors.reference_name(point), source="reference")
            for point in sensors.references
        ]

    def _sector(self, points: tuple[str, ...]) -> Region:
        names = [self.organ.names[point] for point in points]
        span = f"{points[0]} to {points[-1]}"
        where = names[len(names) // 2] if len(names) % 2 else f"{names[0]} to {names[-1]}"
        words = f"the {where} sector ({span})" if all(names) else f"the sector {span}"
        return Region(points, ",".join(points), words)

    def extremes(self, layer: str) -> list[Region]:
        """The two ends of the organ's values in one layer."""
        ends = ("steepest", "flattest") if layer == "gradient" else ("warmest", "coolest")
        return [
            whole._replace(words=f"the {word} point", statistic=statistic)
            for whole in self.whole
            for statistic, word in zip(("max", "min"), ends, strict=True)
        ]

    @property
    def places(self) -> list[Region]:
        """Every point, sector and the whole, the simplest first."""
        return self.points + self.sectors + self.wedges + self.whole


@lru_cache(maxsize=8)
def library(sensors: Sensors) -> tuple[Function, ...]:
    """Every function that the measured temperatures allow, simple ones before their relatives.

    Where two rules are equally good the earlier is kept, so the order favours readable ones.
    """
    regions = _Regions(sensors)
    functions: list[Function] = []
    for layer in sensors.depths:
        functions += _layer(regions, layer)
    if len(sensors.depths) == 2:
        functions += _inner_gradients(regions)
        functions += (replace(f, group=SECOND) for f in _layer(regions, "gradient"))
        functions += _spread_changes(functions[:])
        functions += _distances(regions, "both")
    if not functions:
        raise InputError(
            f"One temperature of one {sensors.organ.name} allows no function; measure more."
        )
    return tuple(functions)


def distinct_functions(sensors: Sensors) -> tuple[Function, ...]:
    """The functions worth mining.

    Where either side may meet a rule, an absolute asymmetry adds nothing and loses the side.
    """
    return tuple(
        function
        for function in library(sensors)
        if not (sensors.per_exam and function.absolute and function.swapped)
    )


def _layer(regions: _Regions, layer: str) -> Iterator[Function]:
    for group in (_asymmetries, _distances, _spreads, _centre, _against_references):
        yield from group(regions, layer)


def _comparison(layer: str, subject: str, baseline: str, *, flip: bool = False) -> Phrase:
    """The subject is so much warmer than the baseline; `flip` if the formula subtracts it."""
    words = _GREATER if layer == "gradient" else _WARMER
    words = (words[1], words[0]) if flip else words
    if layer == "gradient":
        return Phrase(f"{_GRADIENT} at {subject} is", f" than at {baseline}", words)
    return Phrase(f"{subject} is", f" than {baseline}{_ENDING[layer]}", words)


def _quantity(layer: str) -> str:
    return _GRADIENT if layer == "gradient" else "temperature"


def _difference(group: str, layer: str, a: Region, b: Region, *, flip: bool = False) -> Function:
    subject, baseline = (b, a) if flip else (a, b)
    return Function(
        f"{layer}_{a.name}_vs_{b.name}",
        group,
        (a.term(layer), b.term(layer)),
        _comparison(layer, subject.words, baseline.words, flip=flip),
        a.focus + b.focus,
    )


def _with_absolute(function: Function) -> Iterator[Function]:
    phrase = function.phrase
    assert phrase.words
    yield function
    yield replace(
        function,
        name=f"abs_{function.name}",
        phrase=Phrase(phrase.before, f" {' or '.join(sorted(phrase.words))}{phrase.after}"),
        swapped="same" if function.swapped else None,
        absolute=True,
    )


def _asymmetries(regions: _Regions, layer: str) -> Iterator[Function]:
    """Group 1: a place, or a spread, against its mirror image."""
    if not regions.paired:
        return
    for region in regions.places:
        yield from _with_absolute(
            Function(
                f"{layer}_{region.name}_vs_other",
                "asymmetry",
                (region.term(layer, "asymmetry"),),
                _comparison(layer, region.words, "its counterpart on the other side"),
                region.focus,
                "negated",
            )
        )
    for whole in regions.whole:
        for statistic, words in _SPREADS.items():
            spread = whole._replace(statistic=statistic)
            before = f"the {words} of {_quantity(layer)} is"
            yield from _with_absolute(
                Function(
                    f"{layer}_{statistic}_vs_other",
                    "asymmetry",
                    (spread.term(layer), spread.term(layer, "other")),
                    Phrase(before, f" than on the other side{_ENDING.get(layer, '')}", _GREATER),
                    swapped="negated",
                )
            )


def _distances(regions: _Regions, layer: str) -> Iterator[Function]:
    """Group 1: the asymmetries of all points in one number."""
    if not regions.paired:
        return
    for whole in regions.whole:
        yield Function(
            f"{layer}_asymmetry_max",
            "asymmetry",
            (whole._replace(statistic="max").term(layer, "asymmetry"),),
            _comparison(layer, "the point of greatest excess", "its counterpart on the other side"),
        )
        for statistic, words in _DISTANCES.items():
            before = f"the {words} of the side-to-side differences in {_quantity(layer)} is"
            yield Function(
                f"{layer}_asymmetry_{statistic}",
                "asymmetry",
                (whole._replace(statistic=statistic).term(layer, "asymmetry"),),
                Phrase(before, _ENDING.get(layer, "")),
                swapped="same",
            )


def _spreads(regions: _Regions, layer: str) -> Iterator[Function]:
    """Group 2: how uneven one side is."""
    spreads = [(whole, *entry) for whole in regions.whole for entry in _SPREADS.items()]
    for ring in regions.ring:
        spreads += [(ring, "sd", _SPREADS["sd"]), (ring, "roughness", "point-to-point step")]
    for region, statistic, words in spreads:
        yield Function(
            f"{layer}_{region.label}_{statistic}",
            "spread",
            (region._replace(statistic=statistic).term(layer),),
            Phrase(
                f"the {words} of {_quantity(layer)} over {region.words} is", _ENDING.get(layer, "")
            ),
        )
    for whole in regions.whole:
        for point in regions.others:
            yield from _with_absolute(_difference("spread", layer, whole, point, flip=True))
        for region in regions.sectors + regions.wedges + regions.extremes(layer):
            yield _difference("spread", layer, whole, region, flip=True)


def _centre(regions: _Regions, layer: str) -> Iterator[Function]:
    """Group 3: the nipple against the rest."""
    for centre in regions.centre:
        for whole in regions.whole:
            yield from _with_absolute(_difference("centre", layer, centre, whole))
        for region in regions.others + regions.sectors:
            yield _difference("centre", layer, centre, region)


def _against_references(regions: _Regions, layer: str) -> Iterator[Function]:
    """Group 5: the organ against places away from it, which give the body's baseline."""
    inside = [point for point in regions.others if point not in regions.outside]
    sectors = [sector for sector in regions.sectors if len(sector.points) == 3]
    for outside in regions.outside:
        for region in inside + sectors:
            yield _difference(SECOND, layer, region, outside)
    baselines = regions.references
    if len(baselines) > 1:
        for reference in baselines:
            for region in regions.centre + regions.outside + regions.whole:
                yield _difference(SECOND, layer, region, reference)
        points = tuple(reference.label for reference in baselines)
        baselines = [Region(points, "refs", "the reference points", source="reference")]
    for baseline in baselines:
        larger = sectors + regions.whole + regions.ring
        for region in regions.points + larger + regions.extremes(layer):
            yield _difference(SECOND, layer, region, baseline)
    for first, second in pairwise(regions.references):
        yield replace(_difference(SECOND, layer, first, second), swapped="same")


def _inner_gradients(regions: _Regions) -> Iterator[Function]:
    """Group 4: deep minus skin."""
    for region in regions.places + regions.references:
        yield Function(
            f"gradient_{region.name}",
            "gradient",
            (region.term("deep"), region.term("skin")),
            Phrase(f"{region.words} is", " deep than on the skin", _WARMER),
            region.focus,
            "same" if region.source == "reference" else None,
        )


def _spread_changes(functions: list[Function]) -> Iterator[Function]:
    """Group 5: a spread deep minus that on the skin, which is not the spread of the gradient."""
    for function in functions:
        term, *others = function.terms
        if term.layer == "deep" and not others and term.statistic not in ("mean", "max"):
            yield replace(
                function,
                name=f"{function.name}_vs_skin",
                group=SECOND,
                terms=(term, term._replace(layer="skin")),
                phrase=Phrase(function.phrase.before, " deep than on the skin", _GREATER),
            )
