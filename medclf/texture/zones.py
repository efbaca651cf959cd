"""Runs and zones of one grey level: the IBSI's run-length and size-zone families.

A run lies along one direction and a zone is 8-connected. Both families apply the same 16 formulas
to a list of (level, size).

Galloway, Comput Graph Image Process 4:172 (1975); Thibault et al., IEEE Trans Biomed Eng 61:630
(2014).
"""

import math

import numpy as np

from medclf.core.compiled import kernel
from medclf.texture.levels import DIRECTIONS

RUN_NAMES = (
    "sre", "lre", "lgre", "hgre", "srlge", "srhge", "lrlge", "lrhge",
    "glnu", "glnu_norm", "rlnu", "rlnu_norm", "r_perc", "gl_var", "rl_var", "rl_entr",
)  # fmt: skip
ZONE_NAMES = (
    "sze", "lze", "lgze", "hgze", "szlge", "szhge", "lzlge", "lzhge",
    "glnu", "glnu_norm", "zsnu", "zsnu_norm", "z_perc", "gl_var", "zs_var", "zs_entr",
)  # fmt: skip


def runs_and_zones(pictures: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """`RUN_NAMES`, averaged over four directions, and `ZONE_NAMES`: shape (n, 32).

    `pictures` come from `framed`, none is empty, and no level is above its entry in `tops`.
    """
    result = np.zeros((len(pictures), 2, len(RUN_NAMES)))
    _measure(pictures.reshape(len(pictures), -1), pictures.shape[2], tops.astype(np.int64), result)
    result[:, 0] /= len(DIRECTIONS)
    return result.reshape(len(pictures), -1)


@kernel
def _list_runs(
    picture: np.ndarray, step: int, lengths: np.ndarray, levels: np.ndarray, sizes: np.ndarray
) -> int:
    """Fill `levels` and `sizes` with the runs along `step`, and count them."""
    ahead, carried = picture[step:], lengths[step:]
    for k in range(step):
        lengths[k] = 0
    found = np.uint64(0)
    for k in range(len(ahead)):
        level, length = picture[k], lengths[k] + 1
        goes_on = ahead[k] == level
        carried[k] = length * goes_on
        levels[found], sizes[found] = level, length
        found += np.uint64((level > 0) & (not goes_on))
    return int(np.int64(found))


@kernel
def _list_zones(
    picture: np.ndarray, width: int, queue: np.ndarray, levels: np.ndarray, sizes: np.ndarray
) -> int:
    """Fill `levels` and `sizes` with the zones, by flooding a copy, and count them."""
    unvisited = picture.copy()
    found = 0
    for seed in range(len(unvisited)):
        level = unvisited[seed]
        if level == 0:
            continue
        unvisited[seed], queue[0] = 0, seed
        done, size = np.uint64(0), np.uint64(1)
        while done < size:
            here = np.int64(queue[done])
            done += np.uint64(1)
            for step in (-width - 1, -width, 1 - width, -1, 1, width - 1, width, width + 1):
                there = np.uint64(here + step)
                joins = unvisited[there] == level
                unvisited[there] *= not joins
                queue[size] = there
                size += np.uint64(joins)
        levels[found], sizes[found] = level, size
        found += 1
    return found


@kernel(error_model="numpy")
def _add_features(
    levels: np.ndarray, sizes: np.ndarray, top: int, rows: np.ndarray, out: np.ndarray
) -> None:
    """Add the 16 features of a list to `out`. `rows` is scratch by size, all 0 before and after."""
    # Sizes that occur are far fewer than the largest size, so each gets a row on first sight.
    total, distinct = len(levels), 0
    row_sizes = np.zeros(int(math.sqrt(2 * len(rows))) + 2, np.int64)
    for k in range(total):
        if rows[sizes[k]] == 0:
            distinct += 1
            rows[sizes[k]], row_sizes[distinct] = distinct, sizes[k]
    matrix = np.zeros((distinct + 1, top + 1), np.int32)
    for k in range(total):
        matrix[rows[sizes[k]], levels[k]] += 1

    by_level = np.zeros(top + 1, np.int64)
    pixels, size_squares = 0, 0.0
    for row in range(1, distinct + 1):
        size, of_size = row_sizes[row], 0
        rows[size] = 0
        low = high = 0.0
        for level in range(1, top + 1):
            count = matrix[row, level]
            if count > 0:
                p = count / total
                of_size += count
                by_level[level] += count
                low += p / (level * level)
                high += p * level * level
                out[15] -= p * math.log2(p)
        p, square = of_size / total, float(size * size)
        pixels += of_size * size
        size_squares += p * square
        out[0] += p / square
        out[1] += p * square
        out[2] += low
        out[3] += high
        out[4] += low / square
        out[5] += high / square
        out[6] += low * square
        out[7] += high * square
        out[10] += p * of_size
        out[11] += p * p
    out[12] += total / pixels
    out[14] += max(size_squares - (pixels / total) ** 2, 0.0)

    mean = 0.0
    for level in range(top + 1):
        mean += level * by_level[level] / total
    for level in range(top + 1):
        p = by_level[level] / total
        out[8] += p * by_level[level]
        out[9] += p * p
        out[13] += p * (level - mean) ** 2


@kernel
def _measure(pictures: np.ndarray, width: int, tops: np.ndarray, result: np.ndarray) -> None:
    capacity = pictures.shape[1]
    levels, sizes = np.zeros(capacity, np.uint16), np.zeros(capacity, np.uint32)
    scratch, rows = np.zeros(capacity, np.uint32), np.zeros(capacity, np.uint32)
    for n in range(len(pictures)):
        for down, right in DIRECTIONS:
            found = _list_runs(pictures[n], down * width + right, scratch, levels, sizes)
            _add_features(levels[:found], sizes, tops[n], rows, result[n, 0])
        found = _list_zones(pictures[n], width, scratch, levels, sizes)
        _add_features(levels[:found], sizes, tops[n], rows, result[n, 1])
