"""What a set of rules finds in an exam: which are met, by how much, where, and on which side."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from medclf.thermo.functions import MISSING, OPEN, measure
from medclf.thermo.mining import inside
from medclf.thermo.rules import Rule
from medclf.thermo.sensors import EXAM_SIDES, Sensors, Site

_TENTH = 10


class Finding(NamedTuple):
    """A rule that was met. `side` is "right", "left", "both", or empty where a row is one side."""

    number: int  # of the rule, from 1
    rule: Rule
    side: str
    value: int  # 0.01 °C, on the side where it is furthest past the limit
    sentence: str
    marks: tuple[Site, ...]  # the temperatures in question, as the sensors name them


class Findings(NamedTuple):
    """All that the rules say of one row."""

    met: list[Finding]
    unmeasured: list[int]  # numbers of the rules that are not met and lack a temperature
    missing: list[Site]
    side: str  # the side that the met rules point to; empty if none is met or a row is one side

    def emphasis(self) -> dict[Site, float]:
        """Each temperature's part in the rules met, scaled to 1, leaving out the unsuspected side.

        A rule's weight, times the degrees by which it is exceeded, is split among its points.
        """
        opposite = {"right": "left", "left": "right"}.get(self.side)
        sums: dict[Site, float] = {}
        for _, rule, _, value, _, marks in self.met:
            excess = min(value - rule.low, rule.high - value) + _TENTH
            for site in marks:
                if site[1] != opposite:
                    share = rule.weight * excess / len({point for _, _, point in marks})
                    sums[site] = sums.get(site, 0) + share
        most = max(sums.values(), default=1)
        return {site: total / most for site, total in sums.items()}

    def point(self) -> str | None:
        """The paired point that the rules met are most about."""
        shares = {site: share for site, share in self.emphasis().items() if site[1] != "reference"}
        return max(shares, key=shares.__getitem__)[2] if shares else None


def examine(rules: Sequence[Rule], sensors: Sensors, X: np.ndarray) -> Iterator[Findings]:
    """The findings in each row of (n, sites) temperatures."""
    values = measure([rule.function for rule in rules], sensors, X)
    met = np.zeros(values.shape, bool)
    for rule, sides, out in zip(rules, values, met, strict=True):
        out[:] = inside(sides, rule.low, rule.high)
    view = sensors.view(X)
    spots = [rule.function.spots(view) for rule in rules]
    direction = np.array([-1 if rule.low == -OPEN else 1 for rule in rules], int)[:, None, None]
    further = np.where(met, values * direction, MISSING).argmax(axis=1)
    unmeasured = (values == MISSING).any(axis=1) & ~met.any(axis=1)
    absent, sites = np.isnan(sensors.possible(X)), sensors.sites
    sides = _suspect_sides(rules, sensors, X, values, met) if sensors.per_exam else [""] * len(X)
    for row, side in enumerate(sides):
        found = []
        for index in np.flatnonzero(met[:, :, row].any(axis=1)).tolist():
            seen, located = further[index, row], spots[index]
            spot = None if located is None else str(located[seen, row])
            value, both = int(values[index, seen, row]), bool(met[index, :, row].all())
            found.append(_finding(index + 1, rules[index], sensors, value, seen, both, spot))
        yield Findings(
            found,
            (np.flatnonzero(unmeasured[:, row]) + 1).tolist(),
            [sites[index] for index in np.flatnonzero(absent[row])],
            side if found else "",
        )


def _finding(
    number: int, rule: Rule, sensors: Sensors, value: int, seen: int, both: bool, spot: str | None
) -> Finding:
    function, own = rule.function, sensors.sides[seen]
    sentence = function.phrase.say(function.phrase.amount(value))
    if spot is not None:
        extreme = any(term.statistic in ("max", "min") for term in function.terms)
        sentence += f"; {'it is' if extreme else 'most of all at'} {sensors.organ.place(spot)}"
    side = ("both" if both else own) if sensors.per_exam else ""
    marked = sensors.sides if sensors.per_exam and function.swapped == "same" else (own,)
    points = {*function.focus, spot}
    marks = tuple(
        (depth, name, point)
        for depth, role, point in function.sites
        if point in points and role != "other"
        for name in (marked if role == "own" else (role,))
    )
    return Finding(number, rule, side, value, sentence, marks)


def _suspect_sides(
    rules: Sequence[Rule], sensors: Sensors, X: np.ndarray, values: np.ndarray, met: np.ndarray
) -> list[str]:
    """For each exam, the side that the rules met point to.

    A rule met on one side only counts by its weight times the degrees between the sides. A tie
    goes to the side with the point most above its counterpart.
    """
    right_lead = np.zeros(len(X))
    for rule, (right, left), (on_right, on_left) in zip(rules, values, met, strict=True):
        # An asymmetry differs between the sides by twice its size.
        gap = np.abs(right.astype(float) - left) / (2 if rule.function.swapped else 1)
        gap[(right == MISSING) | (left == MISSING)] = 100
        # Being cooler than the other side is a sign of that side.
        cooler = rule.low == -OPEN and [t.source for t in rule.function.terms] == ["asymmetry"]
        right_lead += rule.weight * gap * (on_right.astype(int) - on_left) * (-1 if cooler else 1)
    hundredths = np.rint(sensors.possible(X) * 100)
    body = [side == "right" and p in sensors.organ.body for _, side, p in sensors.sites]
    excess = np.nan_to_num((hundredths - hundredths[:, sensors.mirror()])[:, body])
    right_lead = np.where(right_lead == 0, excess.max(axis=1) + excess.min(axis=1), right_lead)
    return np.select([right_lead > 0, right_lead < 0], EXAM_SIDES, "both").tolist()


def site_in_words(site: Site, sensors: Sensors) -> str:
    """Such as `right 3 (skin)`."""
    depth, side, point = site
    if side == "reference":
        return f"{sensors.reference_name(point)} ({depth})"
    return f"{'point' if side == 'own' else side} {point} ({depth})"
