"""Gradient boosting on histograms, with trees grown leaf by leaf (Ke et al. 2017).

scikit-learn has the same method, but no public view of its trees from which to store a model.
"""

import math

import numpy as np
from scipy.special import softmax

from medclf.core.compiled import kernel

MAX_BINS = 255
_RIDGE = 1.0  # on the values of leaves
_NODE = np.dtype(
    [(name, np.int64) for name in ("column", "bin", "left", "start", "stop", "histogram")]
    + [("gain", np.float64), ("value", np.float64)]
)


def boost(
    rows: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    *,
    rounds: int,
    learning_rate: float,
    leaves: int,
    features: float,
    min_rows: int,
    seed: int,
) -> tuple[np.ndarray, list[tuple[np.ndarray, ...]], np.ndarray]:
    """The starting scores, the trees, and each column's gain. Two classes share one score.

    A tree is (column or -1, left, right, cut, values), by node.
    """
    edges = [_edges(values) for values in rows.T]
    bins = np.array(list(map(np.searchsorted, edges, rows.T, strict=False)), np.uint8).T.copy()
    starts, cuts = np.cumsum([0, *map(len, edges)]), np.concatenate(edges)
    truth = codes == np.arange(codes.max() + 1)[:, None]
    prior = np.log(np.maximum(truth @ weights / weights.sum(), 1e-15))
    scores = np.repeat((prior - prior[0])[:, None], len(rows), axis=1)
    scored = range(len(truth) == 2, len(truth))
    rng, width = np.random.default_rng(seed), rows.shape[1]
    histograms, gains = np.empty((leaves, len(cuts), 3)), np.zeros(width)
    trees: list[tuple[np.ndarray, ...]] = []
    for _ in range(rounds):
        p = softmax(scores, axis=0)
        for k in scored:
            offered = rng.random((2 * leaves - 1, width)).argsort() < math.ceil(features * width)
            # Sums of single-precision values are exact in double, so equal splits tie exactly.
            exact = np.stack([p[k] - truth[k], p[k] * (1 - p[k])]) * weights
            derivatives = exact.astype(np.float32)
            nodes = np.zeros(len(offered), _NODE)
            order = _grow(bins, starts, derivatives, offered, min_rows, histograms, nodes)
            nodes = nodes[: nodes["left"].max() + 2 if nodes["left"][0] else 1]
            left, column, values = nodes["left"], nodes["column"], learning_rate * nodes["value"]
            for leaf in np.flatnonzero(left == 0):
                scores[k, order[nodes["start"][leaf] : nodes["stop"][leaf]]] += values[leaf]
            gains += np.bincount(column, nodes["gain"] * (left > 0), width)
            cut = cuts[starts[column] + nodes["bin"]]
            trees.append((np.where(left, column, -1), left, left + 1, cut, values[:, None]))
    return (prior - prior[0])[scored.start :], trees, gains


def _edges(values: np.ndarray) -> np.ndarray:
    """The upper end of each bin: midway between values, or at quantiles if they are many."""
    distinct = np.unique(values)
    if len(distinct) <= MAX_BINS:
        return np.append(distinct[:-1] / 2 + distinct[1:] / 2, np.inf)
    levels = np.linspace(0, 100, MAX_BINS + 1)[1:-1]
    percentiles = np.percentile(np.sort(values), levels, method="averaged_inverted_cdf")
    return np.append(np.unique(percentiles), np.inf)


@kernel
def _grow(
    bins: np.ndarray,
    starts: np.ndarray,
    derivatives: np.ndarray,
    offered: np.ndarray,
    min_rows: int,
    histograms: np.ndarray,
    nodes: np.ndarray,
) -> np.ndarray:
    """Fill `nodes`, always splitting the leaf of most gain. Returns the rows, sorted by node."""
    order, right = np.arange(len(bins)), np.empty(len(bins), np.int64)
    nodes[0].stop, count, smaller, larger = len(bins), 1, 0, 0
    while True:
        # Only the smaller child is counted; the larger has what remains of its parent's sums.
        sums = histograms[nodes[smaller].histogram]
        sums[:] = 0.0
        for row in order[nodes[smaller].start : nodes[smaller].stop]:
            gradient, hessian = derivatives[0, row], derivatives[1, row]
            for column in range(bins.shape[1]):
                cell = np.uint64(starts[column] + bins[row, column])
                sums[cell, 0] += gradient
                sums[cell, 1] += hessian
                sums[cell, 2] += 1.0
        remains, taken = histograms[nodes[larger].histogram].ravel(), sums.ravel()
        for index in range(len(taken) if count > 1 else 0):
            remains[index] -= taken[index]
        for new in range(max(count - 2, 0), count):
            _split(histograms[nodes[new].histogram], starts, offered[new], min_rows, nodes[new])
        best, most = 0, 0.0
        for leaf in range(count):
            if nodes[leaf].left == 0 and nodes[leaf].gain > most:
                best, most = leaf, nodes[leaf].gain
        if most == 0 or count == len(nodes):
            return order
        node = nodes[best]
        middle, moved = node.start, 0
        for row in order[node.start : node.stop]:
            goes_left = bins[row, node.column] <= node.bin
            order[middle] = right[moved] = row
            middle, moved = middle + goes_left, moved + 1 - goes_left
        for index in range(moved):
            order[middle + index] = right[index]
        node.left, nodes[count].start, nodes[count].stop = count, node.start, middle
        nodes[count + 1].start, nodes[count + 1].stop = middle, node.stop
        smaller, larger = (count, count + 1) if middle - node.start < moved else (count + 1, count)
        nodes[smaller].histogram, nodes[larger].histogram = count // 2 + 1, node.histogram
        count += 2


@kernel(error_model="numpy")
def _split(
    sums: np.ndarray, starts: np.ndarray, offered: np.ndarray, min_rows: int, node: np.record
) -> None:
    """Set a node's value and best split, from its sums of gradients, Hessians and rows by bin."""
    gradient = hessian = 0.0
    for cell in range(starts[1]):
        gradient, hessian = gradient + sums[cell, 0], hessian + sums[cell, 1]
    node["value"], unsplit = -gradient / (hessian + _RIDGE), gradient**2 / (hessian + _RIDGE)
    for column in range(len(offered)):
        g = h = rows = 0.0
        for cell in range(starts[column], starts[column + offered[column]]):
            g, h, rows = g + sums[cell, 0], h + sums[cell, 1], rows + sums[cell, 2]
            if min_rows <= rows <= node["stop"] - node["start"] - min_rows:
                gain = g**2 / (h + _RIDGE) + (gradient - g) ** 2 / (hessian - h + _RIDGE) - unsplit
                if gain > node["gain"] and min(h, hessian - h) >= 1e-3:
                    node["gain"], node["column"], node["bin"] = gain, column, cell - starts[column]
