"""Growing and pruning ID3 and C4.5 trees (Quinlan 1986, 1993).

Tables come by column, `(p, n)`, with NaN for missing. `arity` is each column's number of values,
or 0 for a numeric one. A row whose value is missing goes down every branch with a part of its
weight, so a node's rows are a pair of arrays: row numbers and weights.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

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
    occurring = [np.unique(values) for values in table]
    root = np.bincount(labels, weights, classes)
    nodes: list[list[Any]] = [[-1, np.nan, 0, 0, root]]
    pending = [(0, order, weights)] if _is_divisible(root, min_rows) else []
    by_row, scores = np.zeros(count), np.zeros((len(table), 3))
    while pending:
        node, order, weights = pending.pop()
        by_row[order[0]] = weights
        _score_tests(table, arity, line, order, labels, by_row, nodes[node][4], min_rows, scores)
        test = _best_test(scores, averaged, by_ratio)
        if test < 0:
            continue
        cut, branches = np.nan, arity[test] or 2
        if not arity[test]:
            cut = occurring[test][occurring[test].searchsorted(scores[test, 2], "right") - 1]
        nodes[node][:4] = test, cut, len(nodes), branches
        counts = np.zeros((branches, classes))
        parts = _divide(table[test], cut, order, weights, labels, counts)
        for part, tally in zip(parts, counts, strict=True):
            if _is_divisible(tally, min_rows):
                pending.append((len(nodes), *part))
            nodes.append([-1, np.nan, 0, 0, tally])
    return Tree(*map(np.array, zip(*nodes, strict=True)))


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


def _is_divisible(counts: np.ndarray, min_rows: float) -> bool:
    tally = counts.tolist()
    return sum(tally) >= 2 * min_rows - TINY and sum(tally) - max(tally) > TINY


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
    level = confidence, NormalDist().inv_cdf(1 - confidence)
    errors = np.zeros(len(tree.tests))
    pending = [(0, np.arange(len(labels), dtype=np.int32)[None], weights, False)]
    while pending:
        node, rows, weights, children_done = pending.pop()
        test, first = tree.tests[node], tree.first[node]
        children = slice(first, first + tree.branches[node])
        as_leaf = _pessimistic(tree.counts[node], *level)
        if test < 0:
            errors[node] = as_leaf
        elif not children_done:
            tree.counts[children] = 0.0
            parts = _divide(
                table[test], tree.cuts[node], rows, weights, labels, tree.counts[children]
            )
            pending.append((node, rows, weights, True))
            pending += [(first + branch, *part, False) for branch, part in enumerate(parts)]
        else:
            sizes = tree.counts[children].sum(axis=1)
            largest = first + np.flatnonzero(sizes > sizes.max() - TINY)[-1]
            as_tree, as_branch = errors[children].sum(), as_leaf
            if tree.tests[largest] >= 0:
                as_branch = _errors_below(tree, largest, table, labels, rows, weights, *level)
            errors[node] = as_tree
            if as_leaf <= min(as_tree, as_branch) + 0.1 + TINY:
                tree.tests[node], errors[node] = -1, as_leaf
            elif as_branch <= as_tree + 0.1 + TINY:
                for field in (tree.tests, tree.cuts, tree.first, tree.branches):
                    field[node] = field[largest]
                pending.append((node, rows, weights, False))
