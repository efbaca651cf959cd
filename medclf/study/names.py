"""Ids and file names as runs of tokens, without case, punctuation or leading zeros."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from medclf.io.label_keys import spelt

MOST_CHARACTERS = 200
MOST_TOKENS = 12  # from either end of a name
_TOKEN = r"[^\p{L}\p{M}\d]*(?:[\p{L}\p{M}]+|\d+)"
_BASE = 0x9E3779B97F4A7C15  # of the polynomial hash; odd, so that it has an inverse
_POWERS, _INVERSE_POWERS = (
    np.power(np.uint64(base), np.arange(MOST_CHARACTERS + 1, dtype=np.uint64))
    for base in (_BASE, pow(_BASE, -1, 2**64))
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class Span(NamedTuple):
    """Some consecutive tokens of each name, such as "the first two parts"."""

    title: str  # empty for the whole name
    start: np.ndarray
    stop: np.ndarray


class Names:
    """A column of text, cut into tokens: runs of letters and runs of digits.

    A part is what stands between punctuation, so `P001_v2` has two parts and four tokens.
    """

    def __init__(self, texts: pl.Series) -> None:
        distinct = texts.fill_null("").unique(maintain_order=True)
        self._name = texts.fill_null("").cast(pl.Enum(distinct)).to_physical().to_numpy()
        plain = distinct.str.head(MOST_CHARACTERS).str.replace(r"^(\d+)[.,]0+$", "${1}")
        self._tokens = plain.str.extract_all(_TOKEN)
        self._counts = self._tokens.list.len().to_numpy().astype(np.int64)
        self._firsts = np.cumsum(self._counts) - self._counts
        written = self._tokens.filter(self._counts > 0).explode()
        bare = written.str.replace(r"^[^\p{L}\p{M}\d]+", "")
        self._numeric = bare.str.contains(r"^\d").to_numpy()
        self._opens_part = (bare.str.len_bytes() < written.str.len_bytes()).to_numpy().copy()
        self._opens_part[self._firsts[self._counts > 0]] = True
        self._words = bare.str.normalize("NFKC").str.to_lowercase().str.strip_chars_start("0")
        places = np.arange(len(bare)) - np.repeat(self._firsts, self._counts)
        hashes = self._words.hash().to_numpy() | np.uint64(1)
        self._sums = np.r_[np.zeros(1, np.uint64), np.cumsum(hashes * _POWERS[places])]

    @property
    def whole(self) -> Span:
        """All of each name."""
        return Span("", np.zeros_like(self._counts), self._counts)

    def codes(self, span: Span) -> np.ndarray:
        """A hash of each row's span; 0 where it is empty."""
        sums = self._sums[self._firsts + span.stop] - self._sums[self._firsts + span.start]
        return (sums * _INVERSE_POWERS[span.start])[self._name]

    def written(self, span: Span) -> pl.Series:
        """Each row's span as it was written; null where it is empty."""
        start, stop = (pl.lit(pl.Series(places)) for places in (span.start, span.stop))
        tokens = self._tokens.list.slice(start, stop - start)
        text = tokens.list.join("").str.replace(r"^[^\p{L}\p{M}\d]+", "").replace("", None)
        return text.gather(self._name)

    def words_before_end(self, span: Span) -> list[str]:
        """The commonest last word of the span or before it, which often says what it counts."""
        last = (self._firsts + span.stop - 1)[span.stop > 0]
        at = np.maximum(last - self._numeric[last], self._firsts[span.stop > 0])
        words = self._words.gather(at[~self._numeric[at]])
        common = words.mode().sort().head(1).to_list()
        return [word for word in common if 2 * (words == word).sum() > len(last)]

    def ends_in_number(self, span: Span) -> bool:
        """Whether most spans end in digits."""
        last = (self._firsts + span.stop - 1)[span.stop > 0]
        return bool(2 * self._numeric[last].sum() > len(span.stop))

    def spans(self) -> Iterator[Span]:
        """The whole name, its beginnings, and its single numbers and parts."""
        zero, counts = np.zeros_like(self._counts), self._counts
        yield self.whole
        parts, numbers = self._places(self._opens_part), self._places(self._numeric)
        for k, name in enumerate(_ORDINALS):
            title = f"the first {k + 1} parts" if k else "the first part"
            yield Span(title, zero, parts[:, k + 1])
            yield Span(f"all up to the {name} number", zero, np.minimum(numbers[:, k] + 1, counts))
        part_counts = (parts < counts[:, None]).sum(axis=1)
        from_end = [parts[np.arange(len(parts)), np.maximum(part_counts - k, 0)] for k in (1, 2, 3)]
        for k, stop in enumerate(from_end, 1):
            title = f"all but the last {k} parts" if k > 1 else "all but the last part"
            yield Span(title, zero, np.where(stop > 0, stop, counts))
        yield Span("the last part", from_end[0], counts)
        yield Span("the last 2 parts", from_end[1], counts)
        for k, name in enumerate(_ORDINALS):
            yield Span(f"the {name} number", numbers[:, k], np.minimum(numbers[:, k] + 1, counts))
            yield Span(f"the {name} part", parts[:, k], parts[:, k + 1])
        for k in range(1, min(MOST_TOKENS, int(counts.max(initial=0)))):
            yield Span(f"the first {k} words or numbers", zero, np.minimum(k, counts))

    def _places(self, marked: np.ndarray) -> np.ndarray:
        """For each name, the places of its first marked tokens; its length where there is none."""
        at = np.flatnonzero(marked)
        owner = np.searchsorted(self._firsts + self._counts, at, side="right")
        rank = np.arange(len(at)) - np.searchsorted(owner, owner)
        places = np.repeat(self._counts[:, None], MOST_TOKENS + 1, axis=1)
        kept = rank < MOST_TOKENS
        places[owner[kept], rank[kept]] = (at - self._firsts[owner])[kept]
        return places


def person_codes(ids: pl.Series) -> np.ndarray:
    """A code for each id, the same however it is spelt; 0 for none.

    `P-007`, `p7` and `P 7` are one, and so are `123-456` and `123456`. `1-11` and `11-1` are two.
    """
    names = spelt(ids)
    unpunctuated = spelt(ids.str.replace(r"\.0+$", "").str.replace_all(r"[\W_]+", ""))
    names = unpunctuated.zip_with(unpunctuated.is_in(names.drop_nulls().implode()), names)
    return names.rank("dense").fill_null(0).to_numpy().astype(np.uint64)


def numbered(codes: np.ndarray) -> np.ndarray:
    """Codes as numbers from 0, in the order of their first rows; each 0 is a value of its own."""
    own = ~np.arange(len(codes), dtype=np.uint64)  # from the largest down, which no code is
    _, firsts, numbers = np.unique(np.where(codes, codes, own), True, True)
    return firsts.argsort().argsort()[numbers]


def natural_order(texts: pl.Series) -> np.ndarray:
    """The order that puts `slice 9` before `slice 10`."""
    padded = texts.fill_null("").str.to_lowercase().str.replace_all(r"\d+", "0" * 12 + "${0}")
    keys = padded.str.replace_all(r"0*(\d{12})", "${1}").str.replace_all(r"[^\w/]+|_", " ")
    return keys.arg_sort().to_numpy().astype(np.int64)
