"""Selecting columns without a model: by relevance, by redundancy, and by reproducibility."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from medclf.core.dataset import RETEST, Column
from medclf.core.errors import InputError, abridge
from medclf.core.parameters import Rule
from medclf.learn.base import Columns
from medclf.learn.encode import Encoder
from medclf.learn.selection import Selector

_LIMIT = Rule(
    lambda value: isinstance(value, int | float) and 0 < value <= 1, "a correlation such as 0.9"
)
_LEAST_PAIRS = 5


@dataclass(repr=False, eq=False)
class Mrmr(Selector):
    """Minimum redundancy, maximum relevance (Peng, Long and Ding 2005).

    Each step takes the column with the most information on the class, less its mean information on
    those taken before. Information is -log(1 - r²) / 2, for the correlation r of ranks.
    """

    components: int | None = 10

    def fit(self, X: Any, y: Any, columns: Columns = None) -> Self:
        X, codes = self._labelled(X, y)
        ranks, sources, relevance = _ranked(X, codes, self._named(columns))
        kept: list[int] = []
        redundancy, is_open = np.zeros(len(ranks)), relevance > 0
        while is_open.any() and len(kept) < (self.components or 10):
            gains = _information(relevance) - redundancy / max(len(kept), 1)
            best = int(np.where(is_open, gains, -np.inf).argmax())
            kept.append(sources[best])
            redundancy += _information((ranks @ ranks[best]) ** 2)
            is_open &= sources != sources[best]
        return self._keep(kept or [0], columns)

    def methods(self) -> str:
        """What is kept, as a report states it."""
        return f"at most {self.components}, with information estimated from rank correlations"

    def describe(self) -> str:
        """The columns kept, in the order of their choice."""
        return self._kept_line()


@dataclass(repr=False, eq=False)
class Uncorrelated(Selector):
    """Drop each column whose Spearman correlation with a kept one is above `components`.

    Columns are tried from the most relevant down, so of two alike the more telling stays.
    Constant columns go too.
    """

    components: Annotated[float, _LIMIT] = 0.9  # type: ignore[assignment]

    def fit(self, X: Any, y: Any, columns: Columns = None) -> Self:
        X, codes = self._labelled(X, y)
        ranks, sources, relevance = _ranked(X, codes, self._named(columns))
        kept, is_open = set(), ranks.any(axis=1)
        for index in np.argsort(-relevance.round(9), kind="stable"):
            if is_open[index]:
                kept.add(sources[index])
                is_open &= np.abs(ranks @ ranks[index]) <= min(self.components, 1 - 1e-9)
        return self._keep(sorted(kept) or [0], columns)

    def methods(self) -> str:
        """What is kept, as a report states it."""
        return f"the more relevant of any two with a Spearman correlation above {self.components:g}"

    def describe(self) -> str:
        """The limit, and the columns kept."""
        return f"No two correlate above {self.components:g}. {self._kept_line()}"


def _ranked(
    X: np.ndarray, codes: np.ndarray, columns: tuple[Column, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The encoded columns' ranks as centred rows of length 1, and each one's source.

    Last comes its relevance: the share of its variance that lies between the classes.
    """
    from scipy.stats import rankdata

    encoder = Encoder(None).fit(X, columns=columns)
    ranks = rankdata(encoder.transform(X).T, axis=1) - (len(X) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
    members = codes[:, None] == np.unique(codes)
    between = ((ranks @ members) ** 2 / members.sum(axis=0)).sum(axis=1)
    return ranks, encoder.sources_, between


def _information(explained: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(1 - explained, 1e-12)) / 2


@dataclass(repr=False, eq=False)
class Icc(Selector):
    """Drop each column that agrees with its second measurement by an ICC below `components`.

    It is ICC(2,1) of Shrout and Fleiss (1979): the absolute agreement of single measurements. It is
    taken over the rows that have both. A column without a second measurement is kept.
    """

    components: Annotated[float, _LIMIT] = 0.75  # type: ignore[assignment]

    def fit(
        self, X: Any, y: Any, columns: Columns = None, retests: np.ndarray | None = None
    ) -> Self:
        """`retests` is a structured array, whose fields are named like the columns."""
        X, _ = self._labelled(X, y)
        named = self._named(columns)
        fields = set(() if retests is None else retests.dtype.names or ())
        self.tested_ = np.flatnonzero([column.name in fields for column in named])
        if retests is None or not self.tested_.size:
            raise InputError(
                f"icc needs a second measurement of the columns, in columns named {RETEST}NAME. "
                "`medclf features --set radiomics` writes them with --second-mask or --perturb."
            )
        second = np.column_stack([retests[named[index].name] for index in self.tested_])
        self.iccs_ = _agreement(X[:, self.tested_], second)
        dropped = set(self.tested_[self.iccs_ < self.components].tolist())
        if len(dropped) == len(named):
            raise InputError(
                f"No column reaches an ICC of {self.components:g}; the best has "
                f"{self.iccs_.max():.2f}. Check the second masks, or lower it, as icc:0.5."
            )
        self.dropped_ = [named[index].name for index in sorted(dropped)]
        return self._keep([index for index in range(len(named)) if index not in dropped], columns)

    def methods(self) -> str:
        """What is kept, as a report states it."""
        return f"those with an ICC(2,1) of {self.components:g} or more"

    def describe(self) -> str:
        """How many columns passed, and those that did not."""
        passed = f"{len(self.tested_) - len(self.dropped_)} of {len(self.tested_)} columns"
        dropped = f" Dropped: {abridge(self.dropped_, 60)}" * bool(self.dropped_)
        return f"{passed} have an ICC of {self.components:g} or more.{dropped}"


def _agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each column's ICC(2,1); 0 for one that does not vary."""
    counts = (~np.isnan(first + second)).sum(axis=0)
    if counts.min() < _LEAST_PAIRS:
        raise InputError(
            f"icc needs {_LEAST_PAIRS} training samples with a second measurement, and a column "
            f"has {counts.min()}. Measure more of them twice."
        )
    rows, error = (np.nanvar(a, axis=0, ddof=1) / 2 for a in (first + second, first - second))
    readers = counts * np.nanmean(first - second, axis=0) ** 2 / 2
    total = rows + error + 2 * (readers - error) / counts
    return (rows - error) / np.where(total > 0, total, np.inf)
