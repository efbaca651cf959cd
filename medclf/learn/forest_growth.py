"""Growing the trees of a forest, by the Gini impurity, to pure leaves or `min_rows`.

scikit-learn's forests spend about a millisecond of Python on each tree, which on a clinical table
is ten times what the tree takes, and holds the GIL.
"""

from collections.abc import Iterator

import numpy as np

from medclf.core.compiled import kernel

_RADIX_FROM = 40  # rows; fewer are sorted by insertion


def grow_forest(
    rows: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    *,
    trees: int,
    drawn: int | None,
    tried: int,
    min_rows: int,
    extra: bool,
    seed: int,
) -> Iterator[tuple[np.ndarray, ...]]:
    """Each tree as (column or -1, left, right, cut, class shares), by node.

    A tree gets `drawn` rows with replacement, or all. A node tries `tried` columns: at their best
    cut, or with `extra` at a random one. The fall in impurity is added to `gains`, by column.
    """
    values, random = np.ascontiguousarray(rows.T), np.random.default_rng(seed)
    ranks = np.zeros((0, 0) if extra else values.shape, np.int32)
    for rank, column in zip(ranks, values, strict=False):
        rank[:] = np.unique(column, return_inverse=True)[1]
    chances, classes = weights / weights.sum() if np.ptp(weights) else None, codes.max() + 1
    for state in random.integers(1, 2**63, (trees, 1), np.uint64):
        own = weights
        if drawn:  # by weight, since weights inside a tree leave its pure leaves as they are
            picks = random.choice(len(weights), drawn, p=chances)
            own = np.bincount(picks, minlength=len(weights)).astype(float)
        members = np.flatnonzero(own)
        yield _grow(
            values, ranks, codes, own, members, classes, tried, min_rows, extra, state, gains
        )


@kernel
def _uniform(state: np.ndarray) -> float:
    """The next number in [0, 1) of Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) / 2.0**53


@kernel
def _grow(
    values: np.ndarray,
    ranks: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    classes: int,
    tried: int,
    min_rows: int,
    extra: bool,
    state: np.ndarray,
    gains: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """One tree, level by level. A node's rows are `members[starts[node]:ends[node]]`."""
    most = 2 * (len(members) // min_rows) + 1
    tests, lefts = np.zeros(most, np.int64), np.zeros(most, np.int64)
    starts, ends = np.zeros(most, np.int64), np.zeros(most, np.int64)
    cuts, shares = np.zeros(most), np.zeros((most, classes))
    keys, spare = np.zeros(len(members), np.int64), np.zeros(len(members) + 257, np.int64)
    columns, left = np.arange(len(values)), np.zeros(classes)
    ends[0], node, count = len(members), 0, 1
    while node < count:
        rows, sums = members[starts[node] : ends[node]], shares[node]
        for row in rows:
            sums[codes[row]] += weights[row]
        total, squares, present = 0.0, 0.0, 0
        for part in sums:
            total, squares, present = total + part, squares + part * part, present + (part > 0)
        tests[node], best, visited = -1, 0.0, 0
        is_open = present > 1 and len(rows) >= 2 * min_rows
        # Columns are drawn without replacement; more than `tried`, until one can be cut.
        while is_open and visited < len(columns) and (visited < tried or tests[node] < 0):
            pick = visited + int(_uniform(state) * (len(columns) - visited))
            column = columns[pick]
            columns[pick], columns[visited] = columns[visited], column
            visited += 1
            left[:] = 0.0
            if extra:
                share = _uniform(state)
                purity, cut = _random_cut(
                    values[column], rows, codes, weights, sums, left, min_rows, share
                )
            else:
                _sort(ranks[column], rows, keys, spare)
                purity, cut = _best_cut(
                    values[column], keys[: len(rows)], codes, weights, sums, left, min_rows
                )
            if purity > best:
                tests[node], cuts[node], best = column, cut, purity
        if tests[node] >= 0:
            gains[tests[node]] += best - squares / total
            low = 0
            for at in range(len(rows)):
                if values[tests[node], rows[at]] <= cuts[node]:
                    rows[at], rows[low] = rows[low], rows[at]
                    low += 1
            starts[count], ends[count] = starts[node], starts[node] + low
            starts[count + 1], ends[count + 1] = starts[node] + low, ends[node]
            lefts[node], count = count, count + 2
        for label in range(classes):
            sums[label] /= total
        node += 1
    lefts = lefts[:count].copy()
    return tests[:count].copy(), lefts, lefts + 1, cuts[:count].copy(), shares[:count].copy()


@kernel
def _purity(left: np.ndarray, sums: np.ndarray) -> float:
    """Over both sides, the squared class weights over their sum. Higher is less Gini impurity."""
    low = high = low_squares = high_squares = 0.0
    for label in range(len(sums)):
        right = sums[label] - left[label]
        low, low_squares = low + left[label], low_squares + left[label] ** 2
        high, high_squares = high + right, high_squares + right**2
    return low_squares / low + high_squares / high if high > 0 else 0.0


@kernel
def _random_cut(
    values: np.ndarray,
    rows: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    left: np.ndarray,
    min_rows: int,
    share: float,
) -> tuple[float, float]:
    """The purity of the cut at this share of the rows' range, or 0 if it is none; and the cut."""
    low = high = values[rows[0]]
    for row in rows:
        low, high = min(low, values[row]), max(high, values[row])
    cut, below = low + share * (high - low), 0
    if low < high:
        for row in rows:
            is_below = values[row] <= cut
            left[codes[row]] += weights[row] * is_below
            below += is_below
    return (_purity(left, sums) if min_rows <= below <= len(rows) - min_rows else 0.0), cut


@kernel
def _best_cut(
    values: np.ndarray,
    keys: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    left: np.ndarray,
    min_rows: int,
) -> tuple[float, float]:
    """The highest purity of a cut between the sorted rows, or 0 if there is none; and that cut."""
    best, cut = 0.0, 0.0
    for at in range(len(keys) - min_rows):
        row, after = keys[at] & 0xFFFFFFFF, keys[at + 1] & 0xFFFFFFFF
        left[codes[row]] += weights[row]
        if at + 1 >= min_rows and keys[at] >> 32 != keys[at + 1] >> 32:
            purity = _purity(left, sums)
            if purity > best:
                best, cut = purity, values[row] / 2 + values[after] / 2
    return best, cut


@kernel
def _sort(ranks: np.ndarray, rows: np.ndarray, keys: np.ndarray, spare: np.ndarray) -> None:
    """Fill `keys` with the rows in order of rank: the rank in the upper half, the row below it."""
    count, highest = len(rows), 0
    for at in range(count):
        keys[at] = np.int64(ranks[rows[at]]) << 32 | rows[at]
        highest |= keys[at]
    if count < _RADIX_FROM:
        for at in range(1, count):
            key, place = keys[at], at
            while place and keys[place - 1] >> 32 > key >> 32:
                keys[place] = keys[place - 1]
                place -= 1
            keys[place] = key
        return
    firsts, shift = spare[-257:], 32
    while shift < 64 and highest >> shift:
        firsts[:] = 0
        for at in range(count):
            spare[at] = keys[at]
            firsts[(keys[at] >> shift & 255) + 1] += 1
        for digit in range(256):
            firsts[digit + 1] += firsts[digit]
        for at in range(count):
            digit = spare[at] >> shift & 255
            keys[firsts[digit]] = spare[at]
            firsts[digit] += 1
        shift += 8
