"""Testing keys and orders against the data: are the rows that they put together alike?"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from medclf.study.clues import Clues
from medclf.study.keys import Key, purity
from medclf.study.neighbours import Agreement, Pairs, nearest_outside
from medclf.study.runs import FEWEST_RUNS, REACHES, close_in_order, cut_runs

MOST_RECHECKED = 4  # predictors whose neighbours are sought again without them
_SAMPLE_ROWS = 2000


class Runs(NamedTuple):
    """Each row's run, and the evidence for runs in words."""

    numbers: np.ndarray
    reason: str


class Evidence:
    """The rows as points. `strata` are the sets of rows that are alike for a known reason."""

    def __init__(self, clues: Clues) -> None:
        self.clues, self.strata = clues, clues.y
        self._left_out: list[int] = []
        self._all_points = clues.scaling.points(clues.X, clues.columns)
        self._latest: tuple[np.ndarray, Pairs] | None = None

    def allow_for(self, site: Key) -> None:
        """Take the likeness of a site's rows as given, as that of a class's rows is."""
        crossed = site.numbers * (self.strata.max() + 1) + self.strata
        self.strata = np.unique(crossed, return_inverse=True)[1]

    def leave_out(self, predictor: int) -> None:
        """Measure no more distances along a predictor that is a key."""
        self._left_out.append(predictor)
        self._all_points, self._latest = self._points([predictor]), None

    def for_keys(self, keys: Sequence[Key], groups: np.ndarray) -> list[tuple[Key, str]]:
        """The keys that would join groups and that the data bear out, each with why; best first."""
        keys, y = [key for key in keys if key.joins(groups)], self.clues.y
        if not keys:
            return []
        pairs, rechecks, shown = self._nearest(groups), MOST_RECHECKED, {}
        tested = [(key.agreement(pairs, groups, self.strata), key) for key in keys]
        for found, key in sorted(tested, key=lambda pair: -pair[0].excess):
            if not key.is_shown_by(found, pairs, y):
                continue
            if key.predictor is None or key.quantities is None:
                shown[key] = found
            elif (rechecks := rechecks - 1) >= 0:  # it had a part in choosing those neighbours
                others = nearest_outside(self._points(self._tied_to(key.quantities)), groups)
                if key.is_shown_by(found := key.agreement(others, groups, self.strata), others, y):
                    shown[key] = found
        ranked = sorted(shown, key=lambda key: (-round(shown[key].excess), key.count))
        return [(key, f"the nearest row shares it for {shown[key]}") for key in ranked] + [
            (key, "each value keeps to one label")
            for key in keys
            if key not in shown
            and not (key.span.title and "patient" in self.clues.rows)
            and key.fixes_labels(y)
        ]

    def for_runs(self, groups: np.ndarray) -> Runs | None:
        """Unbroken runs of groups, if in some order alike rows follow one another."""
        if groups.max() < FEWEST_RUNS:
            return None
        tried = [(self._in_order(order, groups), name) for name, order in self.clues.orders()]
        if not (shown := [(*found, name) for found, name in tried if found]):
            return None
        found, places, sides, name = max(shown, key=lambda each: each[0].excess)
        order, numbers = np.lexsort((places, sides)), np.empty(len(groups), np.int64)
        breaks = np.flatnonzero(np.diff(sides[order])) + 1
        numbers[order] = cut_runs(self._all_points[order], breaks)
        return Runs(numbers, f"alike rows follow one another in the order of {name} ({found})")

    def _in_order(
        self, order: np.ndarray, groups: np.ndarray
    ) -> tuple[Agreement, np.ndarray, np.ndarray] | None:
        """The evidence for runs, each row's place, and the sides that no run may straddle."""
        clues, pairs = self.clues, self._nearest(groups)
        places = np.unique(groups[order], return_index=True)[1].argsort().argsort()[groups]
        # Long stretches of alike rows with mixed labels are sites, not patients.
        for reach in REACHES if purity(places // 2, clues.y) > 0.5 else REACHES[:1]:
            if (found := close_in_order(places, pairs, groups, self.strata, reach)).is_strong():
                break
        else:
            return None
        if clues.columns and (sorted_by := _monotone(clues.X[order[:: self._step]])):
            pairs = nearest_outside(self._points(sorted_by), groups)
            if not close_in_order(places, pairs, groups, self.strata, reach).is_strong():
                return None
        sides = np.zeros(len(groups), np.int64)
        if "split" in clues.rows:
            sides += (clues.rows["split"] == "test").to_numpy()
        across = sides[pairs.rows] != sides[pairs.nearest[:, 0]]
        crossing = Pairs(pairs.rows[across], pairs.nearest[across])
        if close_in_order(places, crossing, groups, 2 * self.strata + sides, reach).is_strong():
            sides[:] = 0  # the split cuts through the runs, which must then show as overlap
        return found, places, sides

    def _nearest(self, groups: np.ndarray) -> Pairs:
        if self._latest is None or not np.array_equal(self._latest[0], groups):
            self._latest = groups, nearest_outside(self._all_points, groups)
        return self._latest[1]

    def _points(self, without: Collection[int]) -> np.ndarray:
        clues = self.clues
        return clues.scaling.points(clues.X, clues.columns, [*self._left_out, *without])

    @property
    def _step(self) -> int:
        return len(self.strata) // _SAMPLE_ROWS + 1

    def _tied_to(self, values: np.ndarray) -> list[int]:
        """The predictors that say the same as these values, as year of birth does of age."""
        table = np.column_stack([values[:: self._step], self.clues.X[:: self._step]])
        table = np.nan_to_num(table - np.ma.masked_invalid(table).mean(axis=0).filled(0))
        lengths = np.linalg.norm(table, axis=0)
        tied = np.abs(table[:, 0] @ table[:, 1:]) > 0.95 * lengths[0] * lengths[1:]
        return np.flatnonzero(tied).tolist()


def _monotone(X: np.ndarray) -> list[int]:
    """The columns by which these rows are sorted."""
    steps = np.diff(X, axis=0)
    up, down = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    return np.flatnonzero(10 * np.minimum(up, down) < np.maximum(up, down)).tolist()
