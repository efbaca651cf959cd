"""Growing and pruning ID3 and C4.5 trees (Quinlan 1986, 1993).

Tables come by column, `(p, n)`, with NaN for missing. `arity` is each column's number of values,
or 0 for a numeric one. A row whose value is missing goes down every branch with a part of its
weight, so a node's rows are a pair of arrays: row numbers and weights.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from medclf.core.compiled import kernel

TINY = 1e-6  # weights, gains and ratios closer than this are equal, and the first one wins
# x log2 x of the usual weights. Most of a tree's growth would otherwise go into logarithms.
_WHOLE_XLOGX = np.array([0.0, *(x * math.log2(x) for x in range(1, 4096))])


class Tree(NamedTuple):
    """Nodes by number, the root first. The children of a node have consecutive numbers."""

    tests: np.ndarray  # the column tested; -1 at a leaf
    cuts: np.ndarray  # a numeric test sends values up to this to its first child; else NaN
    first: np.ndarray  # the first child
    branches: np.ndarray  # the number of children
    counts: np.ndarray  # (nodes, classes) training weight


def grow(
    table: np.ndarray,
    arity: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    *,
    classes: int,
    min_rows: float,
    by_ratio: bool,
) -> Tree:
    """The unpruned tree. `by_ratio` chooses tests as C4.5 does, otherwise by gain alone."""
    count = table.shape[1]
    # Row 0 is for the nominal columns; a numeric column has its own, sorted by its values.
    order = np.vstack([np.arange(count), np.argsort(table[arity == 0], axis=1)]).astype(np.int32)
    line = np.where(arity == 0, np.cumsum(arity == 0), 0)
    ordinary = arity < 0.3 * count
    averaged = ordinary | ~ordinary.any()  # columns with very many values would inflate the mean
    root = np.bincount(labels, weights, classes)
    columns = arity, line, averaged
    tests, cuts, first, branches, counts = _grow(
        table, columns, order, labels, weights, root, min_rows, by_ratio
    )
    for column in np.flatnonzero(arity == 0):  # a cut is a value that occurs, as in C4.5
        ordered, own = table[column, order[line[column]]], tests == column
        cuts[own] = ordered[ordered.searchsorted(cuts[own], "right") - 1]
    return Tree(tests, cuts, first, branches, counts)


def collapse(tree: Tree) -> None:
    """Turn into a leaf each subtree that makes no fewer training errors than the leaf would."""
    as_leaf = tree.counts.sum(axis=1) - tree.counts.max(axis=1)
    errors = as_leaf.copy()
    for node in np.flatnonzero(tree.tests >= 0)[::-1]:
        errors[node] = errors[tree.first[node] :][: tree.branches[node]].sum()
    tree.tests[errors >= as_leaf - 1e-3] = -1


def compact(tree: Tree) -> Tree:
    """The nodes that can still be reached, numbered level by level."""
    branches = np.where(tree.tests >= 0, tree.branches, 0)
    kept = [0]
    for node in kept:
        kept += range(tree.first[node], tree.first[node] + branches[node])
    cuts = np.where(tree.tests >= 0, tree.cuts, np.nan)
    return linked(tree.tests[kept], cuts[kept], branches[kept], tree.counts[kept])


def linked(tests: np.ndarray, cuts: np.ndarray, branches: np.ndarray, counts: np.ndarray) -> Tree:
    """The tree of nodes that are numbered level by level."""
    return Tree(tests, cuts, 1 + np.cumsum(branches) - branches, branches, counts)


@kernel
def _is_divisible(counts: np.ndarray, min_rows: float) -> bool:
    total, most = 0.0, 0.0
    for weight in counts:
        total, most = total + weight, max(most, weight)
    return total >= 2 * min_rows - TINY and total - most > TINY


@kernel
def _grow(
    table: np.ndarray,
    columns: tuple[np.ndarray, np.ndarray, np.ndarray],
    order: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    root: np.ndarray,
    min_rows: float,
    by_ratio: bool,
) -> tuple[np.ndarray, ...]:
    """The fields of the tree, with each cut midway between two values."""
    arity, line, averaged = columns
    tallies, tested = [root], []
    pending = [(0, order, weights)]
    by_row, scores = np.zeros(table.shape[1]), np.zeros((len(table), 3))
    while pending:
        node, order, weights = pending.pop()
        if not _is_divisible(tallies[node], min_rows):
            continue
        for place in range(len(weights)):
            by_row[order[0, place]] = weights[place]
        _score_tests(table, arity, line, order, labels, by_row, tallies[node], min_rows, scores)
        test = _best_test(scores, averaged, by_ratio)
        if test < 0:
            continue
        cut = np.nan if arity[test] else scores[test, 2]
        counts = np.zeros((arity[test] if arity[test] else 2, len(root)))
        tested.append((node, test, cut, len(tallies), len(counts)))
        parts = _divide(table[test], cut, order, weights, labels, counts)
        for branch in range(len(parts)):
            pending.append((len(tallies), parts[branch][0], parts[branch][1]))
            tallies.append(counts[branch])
    size = len(tallies)
    tests, cuts = np.empty(size, np.int64), np.empty(size)
    first, branches = np.zeros(size, np.int64), np.zeros(size, np.int64)
    counts = np.zeros((size, len(root)))
    for node in range(size):
        tests[node], cuts[node] = -1, np.nan
        for label in range(len(root)):
            counts[node, label] = tallies[node][label]
    for node, test, cut, child, children in tested:
        tests[node], cuts[node], first[node], branches[node] = test, cut, child, children
    return tests, cuts, first, branches, counts


@kernel
def _xlogx(weight: float) -> float:
    if 0 <= weight < len(_WHOLE_XLOGX) and weight == int(weight):
        return float(_WHOLE_XLOGX[int(weight)])
    return weight * math.log2(weight) if weight > TINY else 0.0


@kernel
def _disorder(counts: np.ndarray) -> float:
    """Entropy in bits, times the total weight."""
    total, terms = 0.0, 0.0
    for weight in counts:
        total += weight
        terms += _xlogx(weight)
    return _xlogx(total) - terms


@kernel
def _score_tests(
    table: np.ndarray,
    arity: np.ndarray,
    line: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    by_row: np.ndarray,
    counts: np.ndarray,
    min_rows: float,
    scores: np.ndarray,
) -> None:
    """Fill in each column's gain (NaN if it offers no test), gain ratio and cut."""
    total, classes = counts.sum(), len(counts)
    for column in range(len(table)):
        values, rows = table[column], order[line[column]]
        if not arity[column] and values[rows[0]] == values[rows[-1]]:
            scores[column, 0] = np.nan
            continue
        bags = np.zeros((max(arity[column], 2), classes))
        known, sizes = np.zeros(classes), np.zeros(len(bags))
        if arity[column] or math.isnan(values[rows[-1]]):  # missing values sort last
            for row in rows:
                if not math.isnan(values[row]):
                    bag = int(values[row]) if arity[column] else 1
                    bags[bag, labels[row]] += by_row[row]
                    known[labels[row]] += by_row[row]
                    sizes[bag] += by_row[row]
        else:
            for label in range(classes):
                bags[1, label] = known[label] = counts[label]
            sizes[1] = total
        present, before = sizes.sum(), _disorder(known)
        saved, valid = 0.0, False  # the bits that the test saves, over all rows
        if arity[column]:
            saved, filled = before, 0
            for bag in range(len(bags)):
                saved -= _disorder(bags[bag])
                filled += sizes[bag] >= min_rows - TINY
            valid = filled >= 2
        else:
            least = max(min(0.1 * present / classes, 25.0), min_rows) - TINY
            below, above, left, candidates = bags[0], bags[1], 0.0, 0
            for place in range(len(rows) - 1):
                row, low, high = rows[place], values[rows[place]], values[rows[place + 1]]
                below[labels[row]] += by_row[row]
                above[labels[row]] -= by_row[row]
                left += by_row[row]
                if low < high and left >= least and present - left >= least:
                    candidates += 1
                    bits = before - _disorder(below) - _disorder(above)
                    if bits > saved + TINY * total:
                        saved, sizes[0], sizes[1] = bits, left, present - left
                        middle = (low + high) / 2
                        scores[column, 2] = middle if middle < high else low
            if candidates:
                saved -= math.log2(candidates)
                valid = saved > TINY * total
        spent = _xlogx(total) - _xlogx(total - present)
        for size in sizes:
            spent -= _xlogx(size)
        scores[column, 0] = saved / total if valid else np.nan
        scores[column, 1] = saved / spent if spent > TINY else 0.0


@kernel
def _best_test(scores: np.ndarray, averaged: np.ndarray, by_ratio: bool) -> int:
    """The column of the best gain, or of the best ratio among those of average gain; or -1."""
    gains, tests = 0.0, 0
    for column in range(len(scores)):
        if averaged[column] and not math.isnan(scores[column, 0]):
            gains += scores[column, 0]
            tests += 1
    if by_ratio and not tests:
        return -1
    least = gains / tests - 1e-3 if by_ratio else 0.0
    chosen, best = -1, 0.0
    for column in range(len(scores)):
        merit = scores[column, 1 if by_ratio else 0]
        if scores[column, 0] >= least and merit > best + TINY:
            chosen, best = column, merit
    return chosen


@kernel
def branch_of(value: float, cut: float) -> int:
    """The branch that a value takes, or -1 for a missing one."""
    if math.isnan(value):
        return -1
    return int(value) if math.isnan(cut) else int(value > cut)


@kernel
def _divide(
    values: np.ndarray,
    cut: float,
    order: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each branch's lines of `order`, and the weights of its line 0. Adds to `counts`."""
    sizes, shares, missing = np.zeros(len(counts), np.int64), np.zeros(len(counts)), 0
    for place in range(len(weights)):
        branch = branch_of(values[order[0, place]], cut)
        if branch < 0:
            missing += 1
        else:
            sizes[branch] += 1
            shares[branch] += weights[place]
    known = shares.sum()
    parts = []
    for branch in range(len(counts)):
        share = shares[branch] / known if known > TINY else 1 / len(counts)
        size = sizes[branch] + (missing if share > 0 else 0)
        lines, kept = np.empty((len(order), size), np.int32), np.empty(size)
        for line in range(len(order) if size else 0):
            filled = 0
            for place in range(len(weights)):
                row = order[line, place]
                taken = branch_of(values[row], cut)
                if taken == branch or (taken < 0 and share > 0):
                    lines[line, filled] = row
                    if line == 0:
                        kept[filled] = weights[place] * (share if taken < 0 else 1.0)
                        counts[branch, labels[row]] += kept[filled]
                    filled += 1
        parts.append((lines, kept))
    return parts


@kernel
def _pessimistic(counts: np.ndarray, confidence: float, deviate: float) -> float:
    """The upper confidence limit of a leaf's errors; exact for none, by a normal from one on."""
    total, most = 0.0, 0.0
    for weight in counts:
        total, most = total + weight, max(most, weight)
    if total < TINY:
        return 0.0
    errors = total - most
    seen = max(errors, 1.0)
    limit = max(total, seen)
    if seen + 0.5 < total:
        rate, pull = (seen + 0.5) / total, deviate**2 / total
        reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        limit = total * (rate + pull / 2 + reach) / (1 + pull)
    if errors >= 1:
        return limit
    flawless = total * (1 - confidence ** (1 / total))
    return flawless + errors * (limit - flawless)


@kernel
def _errors_below(
    tree: Tree,
    top: int,
    table: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    confidence: float,
    deviate: float,
) -> float:
    """The pessimistic errors of the subtree at inner node `top`, were it given these rows."""
    errors = 0.0
    pending = [(top, rows, weights)]
    while pending:
        node, rows, weights = pending.pop()
        counts = np.zeros((tree.branches[node], tree.counts.shape[1]))
        parts = _divide(table[tree.tests[node]], tree.cuts[node], rows, weights, labels, counts)
        for branch in range(len(parts)):
            child = tree.first[node] + branch
            if tree.tests[child] < 0:
                errors += _pessimistic(counts[branch], confidence, deviate)
            else:
                pending.append((child, parts[branch][0], parts[branch][1]))
    return errors


def prune(
    tree: Tree, table: np.ndarray, labels: np.ndarray, weights: np.ndarray, confidence: float
) -> None:
    """Prune from the leaves up, in place.

    A subtree gives way to a leaf, or else to its own largest branch, when that is expected to
    make at most 0.1 more errors. A raised branch takes over all the rows, and is pruned again.
    """
    rows = np.arange(len(labels), dtype=np.int32)[None]
    _prune(tree, table, labels, rows, weights, confidence, NormalDist().inv_cdf(1 - confidence))


@kernel
def _prune(
    tree: Tree,
    table: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    confidence: float,
    deviate: float,
) -> None:
    errors = np.zeros(len(tree.tests))
    pending = [(0, rows, weights, False)]
    while pending:
        node, rows, weights, children_done = pending.pop()
        test, first = tree.tests[node], tree.first[node]
        counts = tree.counts[first : first + tree.branches[node]]
        as_leaf = _pessimistic(tree.counts[node], confidence, deviate)
        if test < 0:
            errors[node] = as_leaf
        elif not children_done:
            counts[:] = 0.0
            parts = _divide(table[test], tree.cuts[node], rows, weights, labels, counts)
            pending.append((node, rows, weights, True))
            for branch in range(len(parts)):
                pending.append((first + branch, parts[branch][0], parts[branch][1], False))
        else:
            largest, most, as_tree, as_branch = first, 0.0, 0.0, as_leaf
            for child in range(first, first + len(counts)):
                as_tree += errors[child]
                size = tree.counts[child].sum()
                if size > most - TINY:
                    largest, most = child, max(most, size)
            if tree.tests[largest] >= 0:
                as_branch = _errors_below(
                    tree, largest, table, labels, rows, weights, confidence, deviate
                )
            errors[node] = as_tree
            if as_leaf <= min(as_tree, as_branch) + 0.1 + TINY:
                tree.tests[node], errors[node] = -1, as_leaf
            elif as_branch <= as_tree + 0.1 + TINY:
                tree.tests[node], tree.cuts[node] = tree.tests[largest], tree.cuts[largest]
                tree.first[node], tree.branches[node] = tree.first[largest], tree.branches[largest]
                pending.append((node, rows, weights, False))
