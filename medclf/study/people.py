"""The one place that decides who is whose: which rows are one person's, and may not be parted.

The user's option comes first, then what a labels file or header declares, then folders and names.
Whatever was not declared is looked for in the data. When in doubt rows are joined: joining two
people costs a little precision, and parting one person costs the truth.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from medclf.core.dataset import People
from medclf.core.groups import link, link_pairs
from medclf.core.options import NO_PATIENT
from medclf.io import roles
from medclf.study.clues import Clues
from medclf.study.copies import Copies, equal_rows
from medclf.study.evidence import Evidence, Runs
from medclf.study.interpolation import refuse_interpolated
from medclf.study.keys import Key, purity
from medclf.study.names import numbered, person_codes

MOST_KEYS = 4
SITE_SIZE = 8  # the people whom one value must hold, on average, to be a site
_DECLARED = {
    "option": "the option that names them",
    "labels": "the labels file",
    "header": "the headers",
}
_GUESSED = {"folder": "their folders", "name": "their files' names"}


@dataclass(frozen=True, kw_only=True)
class Found:
    """What the search made of the rows."""

    people: People
    groups: np.ndarray  # (n,) from 0; rows of one group stay on one side of every split
    persons: np.ndarray | None  # (n,) from 0, where anything names the patients
    patients: pl.Series | None  # their names, as written
    copies: np.ndarray  # (n,) shared by the rows of one file, picture or measurement
    keys: list[int]  # the predictors that turned out to be keys
    sites: dict[str, pl.Series]  # confounders that were found, to be audited


def find_people(clues: Clues, *, trusted: Collection[str] = ()) -> Found:
    """Group the rows. The keys whose titles are `trusted` need no evidence in these rows."""
    search = _Search(clues)
    if clues.authority != NO_PATIENT:
        search.join_named(trusted)
        search.join_found()
        search.join_runs()
    return search.result()


class _Search:
    """The people so far, and the reasons for them."""

    def __init__(self, clues: Clues) -> None:
        self.clues, self.count = clues, len(clues.y)
        self.evidence, self.copies = Evidence(clues), Copies(clues)
        self.candidates: list[Key] = []
        self.sites: dict[str, pl.Series] = {}
        self.runs: Runs | None = None
        self.column = clues.patient_column
        self._forget()

    def _forget(self) -> None:
        self.persons = np.arange(self.count)
        self.patients: pl.Series | None = None
        self.keys: list[Key] = []
        self.reasons: list[str] = []

    def join_named(self, trusted: Collection[str]) -> None:
        """Take the patient column, and the other columns whose names say that they are people."""
        clues, authority = self.clues, self.clues.authority
        self.candidates = list(clues.keys())
        if "patient" in clues.rows and authority == "folder" and self.candidates[0].says_site:
            self.sites["folder"] = clues.rows["patient"]
        elif "patient" in clues.rows:
            self.patients = clues.rows["patient"]
            self.persons = numbered(person_codes(self.patients))
            self.reasons.append((_DECLARED | _GUESSED).get(authority, self.candidates[0].title))
        if authority == "option":
            self.candidates = [key for key in self.candidates if key.column == "patient"]
        ids_recur = clues.rows.select("^(id|split)$").is_duplicated().any()
        for key in self.candidates:
            column = "" if key.span.title or key.column == "patient" else key.column or ""
            named = ids_recur if column == "id" else roles.names_people(column)
            if not self._join_aliases(column) and (named or key.title in trusted):
                self._join(key, key.title)

    def _join_aliases(self, column: str) -> bool:
        """Join two patients where a column gives each the other's id."""
        if self.patients is None or (aliases := self.clues.texts.get(column)) is None:
            return False
        own, other = numbered(person_codes(pl.concat([self.patients, aliases]))).reshape(2, -1)
        size = 2 * self.count
        mutual = (own != other) & np.isin(own * size + other, other * size + own)
        if 2 * mutual.sum() <= aliases.count():
            return False
        self.persons = link(self.persons, link_pairs(size, own[mutual], other[mutual])[own])
        self.reasons.append(f"`{column}`")
        return True

    def join_found(self) -> None:
        """Join on each key that the data bear out, until none is left."""
        if not self._recur and self.clues.authority != "option":
            self.candidates += self.clues.facts()
        for _ in range(MOST_KEYS):
            supported = self.evidence.for_keys(self.candidates, self.copies.linked(self.persons))
            if not any(self._take(key, why) for key, why in supported):
                return

    def _take(self, key: Key, why: str) -> bool:
        """Make a key people or a site, and say whether that changed anything."""
        self.candidates.remove(key)
        if not self._is_site(key):
            return self._join(key, f"{key.title} ({why})")
        if (name := key.column or "site") in self.sites:
            return False
        self.sites[name] = key.names.written(key.span)
        self.evidence.allow_for(key)
        return True

    def _is_site(self, key: Key) -> bool:
        """Whether each value stands for many people of several classes."""
        # One patient may have many tiles of several classes, but those are named after them.
        may_be_person = key.in_id and not self._recur
        large = int(self.persons.max()) + 1 >= SITE_SIZE * key.count and not may_be_person
        return key.says_site or (large and purity(key.numbers, self.clues.y) < 0.5)

    @property
    def _recur(self) -> bool:
        """Whether patients are known, many of whom have several files or rows."""
        people = link(self.persons, self.clues.files).max() + 1
        return bool(people < 0.9 * (self.clues.files.max() + 1))

    def _join(self, key: Key, reason: str) -> bool:
        """Join on a key, unless it cuts across the people so far and would merge most of them.

        Then the two cannot both be patients. Those so far give way only if their labels are mixed
        as by chance while the key's are not, so that the key alone can leak.
        """
        joined, y = link(self.persons, key.numbers), self.clues.y
        before, after = int(self.persons.max()) + 1, int(joined.max()) + 1
        if after <= max(min(before, key.count) / 2, 1):
            harmless = self.clues.authority != "option" and purity(self.persons, y) < 0.1
            if not harmless or purity(key.numbers, y) < 0.35:
                return False
            if self.patients is not None and self.clues.authority == "folder":
                self.sites["folder"] = self.patients
            self._forget()
            return self._join(key, reason)
        if after == before and key.predictor is None:
            return False
        if self.patients is None or after == key.count < before:
            others = self.clues.rows["id"] if self.patients is None else self.patients
            self.column = key.column or self.column
            self.patients, self.reasons = key.names.written(key.span).fill_null(others), []
        if key.predictor is not None:
            self.evidence.leave_out(key.predictor)
        self.persons = joined
        self.keys.append(key)
        self.reasons.append(reason)
        return True

    def join_runs(self) -> None:
        """Where no key holds, see whether alike rows follow one another."""
        if self.clues.authority == "option":
            return
        if not self._recur:
            self.runs = self.evidence.for_runs(self.copies.linked(self.persons))
        elif self.clues.authority in _GUESSED and not self.keys:
            # A number in the names may count slices, and so recur in each class.
            files = self.copies.linked(np.arange(self.count))
            if not self.evidence.for_keys(self.candidates[:1], files):
                self.runs = self.evidence.for_runs(files)
        if self.runs and self.clues.authority in _GUESSED:
            self._forget()

    def result(self) -> Found:
        """The groups, and the sentence that says where they came from."""
        clues, groups = self.clues, self.copies.linked(self.persons)
        keys = sorted({key.predictor for key in self.keys if key.predictor is not None})
        X = np.delete(clues.X, keys, axis=1) if keys else clues.X
        if clues.users_columns:
            numeric = [not c.values for at, c in enumerate(clues.columns) if at not in keys]
            refuse_interpolated(X[:, numeric], clues.y, groups)
        if self.runs:
            groups = link(groups, self.runs.numbers)
        elif clues.columns and X.size and not self._recur:
            groups = link(groups, equal_rows(X))
        people = People(
            sentence=self._sentence(groups),
            known=bool(self.reasons or self.runs) or clues.authority == NO_PATIENT,
            source=self.runs.reason if self.runs else " and ".join(self.reasons),
            guessed=self._guessed,
            keys=tuple(key.title for key in self.keys),
            column=self.column,
            copied_pictures=self.copies.copied_pictures,
        )
        return Found(
            people=people,
            groups=groups,
            persons=None if self.patients is None else self.persons,
            patients=self.patients,
            copies=self.copies.numbers(self.persons),
            keys=keys,
            sites=clues.named_sites() | self.sites,
        )

    @property
    def _guessed(self) -> bool:
        return self.clues.authority == "folder" and not self.keys

    def _sentence(self, groups: np.ndarray) -> str:
        rows, left = f"{self.count:,} rows", groups.max() + 1
        if self.runs:
            return f"{rows} are kept in {left} unbroken runs, as {self.runs.reason}."
        copies = ""
        if left <= link(self.persons, self.clues.files).max():
            copies = f" Copies and equal rows stay together, which leaves {left:,} groups."
        if self.clues.authority == NO_PATIENT:
            return f"{rows} are different people, as --patient none declares.{copies}"
        if self.reasons:
            people = f"{self.persons.max() + 1:,} people"
            are = "are taken to be" if self._guessed else "are"
            return f"{rows} {are} {people}, by {' and '.join(self.reasons)}.{copies}"
        return (
            f"Patients were looked for in the columns, names and order of the {rows}, and none "
            f"were found, so rows are taken as independent.{copies} If one person gave several "
            "rows, the scores are too high: name the column with --patient."
        )
