"""Keys: columns, or parts of ids, folders and file names, that may say whose each row is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from medclf.study.names import Names, Span, numbered
from medclf.study.neighbours import LEAST_SURPRISE, Agreement, Pairs, occurrences

FEW_PEOPLE = 10  # a key has this many values, unless it is a number in the files' names
FEWEST_PEOPLE = 4
MANY_PEOPLE = 20  # from here on, one label for each value is evidence by itself
PURE = 0.9
_SITE = re.compile(
    r"(?i)(?:[a-z]+[\W_])?(?:site|cent(?:er|re)|hosp(?:ital)?|clinic|institution|batch|cohort|"
    r"device|scanner|machine|vendor|camera|stethoscope)s?(?:[\W_]*(?:id|no|code|name|model))?"
)
_MIX = np.uint64(0xD6E8FEB86659FD93)


@dataclass(frozen=True, eq=False)
class Key:
    """A span of the text of a `source`: a column, the file names, or a level of the folders."""

    source: str  # in words that name no one
    names: Names
    span: Span
    codes: np.ndarray  # of each row; 0 where it has none
    column: str | None = None
    in_id: bool = False  # whether the source is what the rows or their files are called
    quantities: np.ndarray | None = None  # where the source is whole numbers, so may be measured
    predictor: int | None = None  # its place among the predictors, if it is one

    @property
    def title(self) -> str:
        """Such as "the first part of `patient_id`"."""
        return f"{self.span.title} of {self.source}" if self.span.title else self.source

    @cached_property
    def numbers(self) -> np.ndarray:
        """The values numbered from 0; a row without one has a number of its own."""
        return numbered(self.codes)

    @property
    def count(self) -> int:
        """The number of values."""
        return int(self.numbers.max()) + 1

    @property
    def says_site(self) -> bool:
        """Whether its column, or the word before it, is called a site or a device."""
        called = [] if self.span.title or not self.column else [self.column]
        words = [*called, *self.names.words_before_end(self.span)]
        return any(map(is_called_site, words))

    def joins(self, groups: np.ndarray) -> bool:
        """Whether some value lies in two groups."""
        codes, groups = self.codes[self.codes > 0], groups[self.codes > 0].astype(np.uint64)
        values, pairs = (np.count_nonzero(np.diff(np.sort(c))) for c in (codes, codes + groups))
        return bool(pairs > values)

    def agreement(self, pairs: Pairs, groups: np.ndarray, strata: np.ndarray) -> Agreement:
        """Whether nearest rows share the key more often than other rows of their class do."""
        rows, nearest = pairs.rows, pairs.nearest[:, 0]
        agree = (self.codes[rows] == self.codes[nearest]) & (self.codes[rows] > 0)
        if agree.sum() < 3:
            return Agreement(0.0, 1.0, 0.0, 0.0)

        def outside_group(codes: np.ndarray) -> np.ndarray:
            """How many rows of the neighbour's stratum, in other groups, have each row's code."""
            everyone = codes + strata.astype(np.uint64)
            wanted = codes[rows] + strata[nearest].astype(np.uint64)
            own = groups.astype(np.uint64) * _MIX
            return occurrences(everyone, wanted) - occurrences(everyone + own, wanted + own[rows])

        chances = outside_group(self.codes) / outside_group(np.zeros_like(self.codes))
        return Agreement.of(agree, chances * (self.codes[rows] > 0), pairs, groups)

    def is_shown_by(self, found: Agreement, pairs: Pairs, y: np.ndarray) -> bool:
        """Whether the agreement of nearest rows makes this a key."""
        if found.surprise <= LEAST_SURPRISE or self._is_quantity(pairs):
            return False
        # To take a predictor for a key costs more than to join rows by an id.
        if self.count >= FEW_PEOPLE and found.is_strong(0.05 if self.predictor is None else 0.2):
            return True
        # Among a few people, even perfect agreement is not five times chance.
        numbered = self.in_id and self.names.ends_in_number(self.span)
        enough = self.count >= (FEWEST_PEOPLE if purity(self.numbers, y) > PURE else FEW_PEOPLE)
        return numbered and enough and 2 * found.share > 1 + found.chance

    def fixes_labels(self, y: np.ndarray) -> bool:
        """Whether many values recur, each under one label, as no measurement's would."""
        # A run of several tokens of a name may hold the class itself.
        if (self.span.title or self.in_id) and (self.span.stop - self.span.start > 1).any():
            return False
        sizes = np.bincount(self.numbers)
        spread_out = np.count_nonzero(sizes > 1) >= MANY_PEOPLE and 10 * sizes.max() < len(y)
        if not spread_out or purity(self.numbers, y) < PURE:
            return False
        if self.quantities is None:
            return True
        # Next values of a measurement share their label too. Those of an id do so only in a file
        # sorted by class, and then each id's rows stand together.
        firsts = np.unique(self.quantities, return_index=True)[1]
        in_blocks = np.count_nonzero(np.diff(self.numbers)) < 1.1 * self.count
        return bool(in_blocks) or purity(np.arange(len(firsts)) // 2, y[firsts]) < 0.5

    def _is_quantity(self, pairs: Pairs) -> bool:
        """Whether neighbours have the next value nearly as often as the same one."""
        if self.quantities is None:
            return False
        ranks = np.unique(self.quantities, return_inverse=True)[1]
        steps = np.abs(ranks[pairs.rows] - ranks[pairs.nearest[:, 0]])
        return bool(3 * np.sum(steps == 1) > np.sum(steps == 0))


def is_called_site(name: str) -> bool:
    """Whether a column or folder of this name says where, or with what, samples were taken."""
    return _SITE.fullmatch(name) is not None


def purity(numbers: np.ndarray, y: np.ndarray) -> float:
    """How far rows that share a number share their class: 0 as by chance, 1 always (a kappa)."""
    pairs = [
        np.sum(counts * (counts - 1.0))
        for values in (numbers * (y.max() + 1) + y, numbers, y, np.zeros_like(y))
        for counts in [np.unique(values, return_counts=True)[1]]
    ]
    if not pairs[1] or pairs[2] == pairs[3]:
        return 1.0
    chance = pairs[2] / pairs[3]
    return float((pairs[0] / pairs[1] - chance) / (1 - chance))


def keys_in(
    texts: pl.Series, source: str, *, column: str | None = None, in_id: bool = False,
    predictor: int | None = None,
) -> Iterator[Key]:  # fmt: skip
    """Each different way in which a span of the texts divides the rows. The whole comes first."""
    names, seen = Names(texts), set()
    numbers = None if in_id else texts.cast(pl.Int64, strict=False)
    whole_numbers = numbers is not None and numbers.null_count() == texts.null_count()
    quantities = numbers.to_numpy() if numbers is not None and whole_numbers else None
    # The parts of a quantity, or of a nominal value such as "not known", name no one.
    plain = whole_numbers or (predictor is not None and not texts.str.contains(r"\d").any())
    for span in [names.whole] if plain else names.spans():
        codes = names.codes(span)
        ordered = np.sort(codes[codes > 0])
        sizes = np.diff(np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True]))
        shape = len(sizes), int(sizes @ sizes), np.count_nonzero(np.diff(codes))
        useful = FEWEST_PEOPLE <= len(sizes) < len(ordered) and shape not in seen
        if useful or not span.title:
            seen.add(shape)
            yield Key(source, names, span, codes, column, in_id, quantities, predictor)
