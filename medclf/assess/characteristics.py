"""The first table of a paper: each column by group, with a test. It counts patients, not rows."""

import itertools
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from medclf.core.dataset import Column, Dataset, is_audited

MAX_PREDICTORS = 200  # more than these are a machine's measures, which no paper lists
MAX_LEVELS = 12
OTHER = "all others"
_SKEWED = 1.0  # the skewness from which a column gets its median, and a test of ranks
_FEW_EXPECTED = 5


@dataclass(frozen=True)
class Patients:
    """A row for each patient: the mean of their numbers, and their commonest level."""

    X: np.ndarray
    columns: list[Column]
    classes: np.ndarray  # indices into the data set's
    first_rows: np.ndarray
    mixed: bool  # whether any patient has rows of several classes


class Characteristic(NamedTuple):
    """A column, or one of its levels. `summaries` is of all patients, and then of each group."""

    column: str
    shown: str  # the level, or the kind of summary
    summaries: list[str]
    missing: int | None = None  # this and the rest stand on a column's first line only
    test: str = ""
    p: float | None = None
    difference: float | None = None  # standardised; the largest, between more than two groups


def patients_of(data: Dataset) -> Patients:
    """A patient has the positive class if any row has, and else their commonest one.

    Only their rows of that class are summarised.
    """
    owners = np.arange(len(data)) if data.persons is None else data.persons
    _, first_rows, owners = np.unique(owners, return_index=True, return_inverse=True)
    labels, count = np.searchsorted(data.classes, data.y), len(first_rows)
    classes = _commonest(labels.astype(float), owners, count).astype(int)
    if data.positive is not None:
        classes[owners[data.y == data.positive]] = data.classes.index(data.positive)
    found = [_coded(column) for column in data.rows if is_audited(column.name)]
    if 0 < len(data.columns) <= MAX_PREDICTORS:
        found = [*zip(data.columns, data.X.T, strict=True), *found]
    own, columns, parts = labels == classes[owners], [], []
    for column, values in found:
        column, values = _as_shown(column, values)
        known = own & ~np.isnan(values)
        if column.values is None:
            sizes = np.bincount(owners[known], minlength=count)
            each = np.bincount(owners[known], values[known], count) / np.where(sizes, sizes, np.nan)
        else:
            each = _commonest(values[known], owners[known], count)
        # Levels that few patients share are names, or as good as names.
        if known.any() and len(column.values or ()) <= max(count // 2, 2):
            columns.append(column)
            parts.append(each)
    return Patients(np.reshape(parts, (-1, count)).T, columns, classes, first_rows, not own.all())


def _coded(column: pl.Series) -> tuple[Column, np.ndarray]:
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count():
        return Column(column.name), numbers.to_numpy()
    levels = tuple(column.cast(str).drop_nulls().unique().sort())
    codes = column.cast(str).rank("dense").cast(pl.Float64) - 1
    return Column(column.name, levels), codes.to_numpy()


def _as_shown(column: Column, values: np.ndarray) -> tuple[Column, np.ndarray]:
    """A number with two values, as 0 and 1, is counted like a level."""
    if column.values is not None or len(seen := np.unique(values[~np.isnan(values)])) > 2:
        return column, values
    codes = np.where(np.isnan(values), np.nan, np.searchsorted(seen, values))
    return Column(column.name, tuple(f"{value:g}" for value in seen)), codes


def _commonest(codes: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """Each owner's commonest code; NaN for one who has none."""
    base = int(codes.max(initial=0)) + 1
    pairs, times = np.unique(owners * base + codes.astype(int), return_counts=True)
    pairs, found = pairs[np.lexsort((-pairs, times))], np.full(count, np.nan)
    found[pairs // base] = pairs % base  # the last, and so commonest, of each stays
    return found


def characteristics(patients: Patients, groups: np.ndarray, count: int) -> list[Characteristic]:
    """The lines of the table. `groups` numbers each patient's group, below `count`."""
    lines = []
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # a group of one, or of equal values
        for column, values in zip(patients.columns, patients.X.T, strict=True):
            known = ~np.isnan(values)
            parts = [values[known & (groups == group)] for group in range(count)]
            first, *rest = (_levels if column.values else _numbers)(column, parts)
            lines += [first._replace(missing=int(np.sum(~known))), *rest]
    return lines


def _numbers(column: Column, parts: list[np.ndarray]) -> list[Characteristic]:
    from scipy import stats

    filled = [part for part in parts if len(part) > 1]
    everyone = np.concatenate(parts)
    skewed = abs(np.mean((everyone - everyone.mean()) ** 3)) > _SKEWED * everyone.std() ** 3
    decimals = int(np.clip(1 - np.floor(np.log10(everyone.std() or 1)), 1, 12))

    def summary(part: np.ndarray) -> str:
        if len(part) < 2:
            return ""
        if skewed:
            return "{1:.{0}f} ({2:.{0}f} to {3:.{0}f})".format(
                decimals, *np.quantile(part, [0.5, 0.25, 0.75])
            )
        return f"{part.mean():.{decimals}f} ({part.std(ddof=1):.{decimals}f})"

    shown = "median (quartiles)" if skewed else "mean (SD)"
    line = Characteristic(column.name, shown, [summary(part) for part in (everyone, *parts)])
    if len(filled) < 2 or np.ptp(np.concatenate(filled)) == 0:
        return [line]
    test, run = {
        (True, False): ("Welch's t", lambda: stats.ttest_ind(*filled, equal_var=False)),
        (True, True): ("Mann-Whitney", lambda: stats.mannwhitneyu(*filled)),
        (False, False): ("ANOVA", lambda: stats.f_oneway(*filled)),
        (False, True): ("Kruskal-Wallis", lambda: stats.kruskal(*filled)),
    }[len(filled) == 2, bool(skewed)]
    moments = [(part.mean(keepdims=True), part.var(ddof=1).reshape(1, 1)) for part in filled]
    return [line._replace(test=test, p=float(run().pvalue), difference=_difference(moments))]


def _levels(column: Column, parts: list[np.ndarray]) -> list[Characteristic]:
    from scipy import stats

    names = np.array(column.values, dtype=object)
    table = np.array([np.bincount(part.astype(int), minlength=len(names)) for part in parts])
    ranked = np.argsort(-table.sum(axis=0), kind="stable")[: np.count_nonzero(table.any(axis=0))]
    listed = np.sort(ranked if len(ranked) <= MAX_LEVELS else ranked[: MAX_LEVELS - 1])
    names, table, sizes = names[listed], table[:, listed], table.sum(axis=1)
    if len(listed) < len(ranked):
        names, table = np.append(names, OTHER), np.column_stack([table, sizes - table.sum(axis=1)])
    lines = []
    for name, counts in zip(names, table.T, strict=True):
        pairs = zip([counts.sum(), *counts], [sizes.sum(), *sizes], strict=True)
        summaries = [f"{n:,} ({n / size:.1%})" if size else "" for n, size in pairs]
        lines.append(Characteristic(column.name, name, summaries))
    if min((table := table[sizes > 0]).shape) < 2:
        return lines
    few = stats.contingency.expected_freq(table).min() < _FEW_EXPECTED
    if few and table.shape == (2, 2):
        test, p = "Fisher's exact", stats.fisher_exact(table).pvalue
    else:
        test = "chi-squared, on few patients" if few else "chi-squared"
        p = stats.chi2_contingency(table).pvalue
    shares = table[:, 1:] / table.sum(axis=1, keepdims=True)
    moments = [(share, np.diag(share) - np.outer(share, share)) for share in shares]
    return [lines[0]._replace(test=test, p=float(p), difference=_difference(moments)), *lines[1:]]


def _difference(moments: list[tuple[np.ndarray, np.ndarray]]) -> float | None:
    """The largest distance between two groups' means, in units of their mean covariance.

    For levels this is Yang and Dalton's (2012). Groups that do not overlap at all have none.
    """
    means, covariances = (np.array(part) for part in zip(*moments, strict=True))
    first, second = np.array(list(itertools.combinations(range(len(means)), 2))).T
    gaps, pooled = (
        (means[first] - means[second])[..., None],
        covariances[first] + covariances[second],
    )
    scaled = np.linalg.pinv(pooled, 1e-12, hermitian=True) @ gaps
    if not np.allclose(pooled @ scaled, gaps, atol=1e-9):
        return None
    return float(np.sqrt(2 * (gaps * scaled).sum(axis=1).max()))
