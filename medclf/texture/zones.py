"""The IBSI's families that count things by grey level and size.

A run lies along one direction, and a zone is connected through all 8 or 26 neighbours. Its size is
its number of voxels, or its distance from the region's edge. A voxel's dependence is 1 more than
the number of its neighbours that have its level. All apply the same formulas to a matrix of counts.

Galloway, Comput Graph Image Process 4:172 (1975); Thibault et al., IEEE Trans Biomed Eng 61:630
(2014); Sun and Wee, Comput Vis Graph Image Process 23:341 (1983).
"""

import numpy as np

from medclf.core.compiled import kernel
from medclf.texture.levels import Layout, Levels, k_log_k

RUN_NAMES = (
    "sre", "lre", "lgre", "hgre", "srlge", "srhge", "lrlge", "lrhge",
    "glnu", "glnu_norm", "rlnu", "rlnu_norm", "r_perc", "gl_var", "rl_var", "rl_entr",
)  # fmt: skip
ZONE_NAMES = (
    "sze", "lze", "lgze", "hgze", "szlge", "szhge", "lzlge", "lzhge",
    "glnu", "glnu_norm", "zsnu", "zsnu_norm", "z_perc", "gl_var", "zs_var", "zs_entr",
)  # fmt: skip
DISTANCE_NAMES = (
    "sde", "lde", "lgze", "hgze", "sdlge", "sdhge", "ldlge", "ldhge",
    "glnu", "glnu_norm", "zdnu", "zdnu_norm", "z_perc", "gl_var", "zd_var", "zd_entr",
)  # fmt: skip
DEPENDENCE_NAMES = (
    "lde", "hde", "lgce", "hgce", "ldlge", "ldhge", "hdlge", "hdhge",
    "glnu", "glnu_norm", "dcnu", "dcnu_norm", "dc_perc", "gl_var", "dc_var", "dc_entr", "dc_energy",
)  # fmt: skip
_FORMULAS = len(DEPENDENCE_NAMES)


def runs(levels: Levels) -> np.ndarray:
    """`RUN_NAMES`, averaged over the directions: shape (n, 16). No region is empty."""
    layout, result = levels.layout, np.zeros((len(levels.tops), _FORMULAS))
    lengths = np.empty_like(levels.picture)
    _runs(levels.picture, layout.places, layout.starts, layout.steps, levels.tops, lengths, result)
    return result[:, :-1] / len(layout.steps)


def zones(levels: Levels, depths: np.ndarray | None = None) -> np.ndarray:
    """`ZONE_NAMES`, shape (n, 16); with `edge_distances`, followed by `DISTANCE_NAMES`."""
    layout, result = levels.layout, np.zeros((len(levels.tops), 2, _FORMULAS))
    picture, known = levels.picture, np.zeros(0, np.uint16) if depths is None else depths
    rows = layout.steps[2::3].copy()  # the steps to the same column of each row that touches
    scratch = np.zeros_like(picture), np.empty(len(picture), np.uint32)
    _zones(picture, layout.places, layout.starts, rows, levels.tops, known, *scratch, result)
    return result[:, : 1 if depths is None else 2, :-1].reshape(len(result), -1)


def dependence(levels: Levels) -> np.ndarray:
    """`DEPENDENCE_NAMES`, shape (n, 17), for neighbours at distance 1 with exactly one level."""
    layout, result = levels.layout, np.zeros((len(levels.tops), _FORMULAS))
    alike = np.zeros(len(levels.picture), np.uint8)
    _dependence(
        levels.picture, layout.places, layout.starts, layout.steps, levels.tops, alike, result
    )
    return result


def edge_distances(layout: Layout) -> np.ndarray:
    """For each voxel of a volume, the steps along the axes that it takes to get outside."""
    depths = np.zeros(layout.inside.size, np.uint16)
    _sweep_distances(layout.places, layout.strides[0], layout.strides[1], depths)
    return depths


@kernel
def _sweep_distances(places: np.ndarray, plane: int, row: int, depths: np.ndarray) -> None:
    """Forwards and then backwards. `last` spares reading the value that was just written."""
    above, beside, one = np.uint64(plane), np.uint64(row), np.uint64(1)
    last, before = np.uint16(0), np.uint64(0)
    for k in places:
        last = min(depths[k - above], depths[k - beside], np.uint16(last * (k - one == before)))
        last = depths[k] = np.uint16(last + 1)
        before = np.uint64(k)
    for back in range(len(places)):
        k = places[np.uint64(len(places) - 1 - back)]
        last = min(depths[k + above], depths[k + beside], np.uint16(last * (k + one == before)))
        last = depths[k] = min(depths[k], np.uint16(last + 1))
        before = np.uint64(k)


@kernel(error_model="numpy")
def _add_features(matrix: np.ndarray, sizes: np.ndarray, voxels: int, out: np.ndarray) -> None:
    """Add the features of `matrix`, which counts by (row, level) things of `sizes[row]`."""
    by_level = np.zeros(matrix.shape[1], np.int64)
    total = 0
    for row in range(len(matrix)):
        for level in range(len(by_level)):
            by_level[level] += matrix[row, level]
            total += matrix[row, level]
    share = 1.0 / total

    entropy, size_mean, size_squares = k_log_k(total), 0.0, 0.0
    for row in range(len(matrix)):
        of_size, low, high, squares = 0, 0.0, 0.0, 0.0
        for level in range(1, len(by_level)):
            count = int(np.int64(matrix[row, level]))
            if count > 0:
                of_size += count
                low += count / (level * level)
                high += count * level * level
                squares += count * count
                entropy -= k_log_k(count)
        if of_size > 0:
            p, square = of_size * share, float(sizes[row]) * sizes[row]
            low, high = low * share, high * share
            size_mean += of_size * sizes[row]
            size_squares += of_size * square
            out[0] += p / square
            out[2] += low
            out[3] += high
            out[4] += low / square
            out[5] += high / square
            out[6] += low * square
            out[7] += high * square
            out[10] += p * of_size
            out[11] += p * p
            out[16] += squares * share * share
    size_mean, size_squares = size_mean / total, size_squares / total
    out[1] += size_squares
    out[12] += total / voxels
    out[14] += max(size_squares - size_mean * size_mean, 0.0)
    out[15] += entropy * share

    mean = 0.0
    for level in range(len(by_level)):
        mean += level * by_level[level]
    mean /= total
    for level in range(len(by_level)):
        p = by_level[level] * share
        out[8] += p * by_level[level]
        out[9] += p * p
        out[13] += p * (level - mean) * (level - mean)


@kernel
def _run_lengths(picture: np.ndarray, places: np.ndarray, step: int, lengths: np.ndarray) -> int:
    """Write at each place how long its run along `step` is so far, and return the longest."""
    longest = length = np.uint16(1)
    if step == 1:
        for place in places:
            length = np.uint16(length * (picture[place] == picture[place - np.uint64(1)]) + 1)
            lengths[place], longest = length, max(longest, length)
        return np.int64(longest)  # type: ignore[return-value]
    # Three loops, each simple enough to be vectorised. In the second, no voxel of a stretch
    # depends on another.
    first, stop = np.int64(places[0]), np.int64(places[-1]) + 1
    here, before, out = picture[first:stop], picture[first - step :], lengths[first:]
    for k in range(len(here)):
        out[k] = np.uint16(0xFFFF) if (here[k] == before[k]) & (here[k] > 0) else np.uint16(0)
    stretch = step if step < 16 else step // 16 * 16
    for start in range(first, stop, stretch):
        for at in range(np.uint64(start), np.uint64(min(start + stretch, int(stop)))):
            lengths[at] = np.uint16((lengths[at] & lengths[at - np.uint64(step)]) + 1)
    for k in range(len(here)):
        longest = max(longest, out[k])
    return np.int64(longest)  # type: ignore[return-value]


@kernel
def _runs(
    picture: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    tops: np.ndarray,
    lengths: np.ndarray,
    result: np.ndarray,
) -> None:
    for n in range(len(result)):
        own = places[starts[n] : starts[n + 1]]
        for step in steps:
            matrix = np.zeros(
                (_run_lengths(picture, own, step, lengths) + 1, tops[n] + 1), np.int32
            )
            for place in own:
                matrix[lengths[place], picture[place]] += 1
            # That counted the runs of each length or more, with no branch to mispredict.
            for row in range(1, len(matrix) - 1):
                for level in range(matrix.shape[1]):
                    matrix[row, level] -= matrix[row + 1, level]
            _add_features(matrix, _numbers(len(matrix)), len(own), result[n])


@kernel
def _numbers(count: int) -> np.ndarray:
    """`np.arange`, which numba is slow to compile."""
    numbers = np.zeros(count, np.int64)
    for k in range(count):
        numbers[k] = k
    return numbers


@kernel
def _add_listed(
    levels: np.ndarray, sizes: np.ndarray, top: int, voxels: int, out: np.ndarray
) -> None:
    """Add the features of a list of zones to `out`."""
    largest = 0
    for size in sizes:
        largest = max(largest, size)
    # Sizes that occur are far fewer than the largest size, so each gets a row on first sight.
    rows, distinct = np.zeros(largest + 1, np.int64), 0
    row_sizes = np.zeros(min(largest, len(sizes)) + 1, np.int64)
    for size in sizes:
        if rows[size] == 0:
            distinct += 1
            rows[size], row_sizes[distinct] = distinct, size
    matrix = np.zeros((distinct + 1, top + 1), np.int32)
    for k in range(len(sizes)):
        matrix[rows[sizes[k]], levels[k]] += 1
    _add_features(matrix, row_sizes, voxels, out)


@kernel
def _link(picture: np.ndarray, rows: np.ndarray, links: np.ndarray) -> None:
    """Set a bit for each voxel of an earlier row that touches this one and has its level.

    Bit 3j + t stands for the voxel `rows[j] + 1 - t` before. Two runs along a row are linked only
    where they first touch.
    """
    first = rows[-1] + 1
    here, left, bits = picture[first:], picture[first - 1 :], links[first:]
    for j in range(len(rows)):
        above = picture[first - rows[j] - 1 :]
        for k in range(len(here)):
            level = here[k]
            starts, a = left[k] != level, above[k] == level
            b, c = above[k + 1] == level, above[k + 2] == level
            three = np.uint16(starts & a) | np.uint16(starts & b & ~a) << 1 | np.uint16(c & ~b) << 2
            bits[k] |= np.uint16(three * np.uint16(1 << 3 * j))


# The place of the lowest set bit of each number of 12 bits.
_LOWEST_BIT = np.log2((np.arange(4096) & -np.arange(4096)).clip(1)).astype(np.uint8)


@kernel
def _label(
    picture: np.ndarray, places: np.ndarray, rows: np.ndarray, links: np.ndarray, parent: np.ndarray
) -> int:
    """Write each voxel's zone into `parent`, by union and find, and count the zones."""
    backs = np.zeros(12, np.uint32)
    for bit in range(3 * len(rows)):
        backs[bit] = rows[bit // 3] + 1 - bit % 3
    root = places[0]
    for place in places:
        root = root if picture[place - np.uint64(1)] == picture[place] else place
        parent[place], bits = root, links[place]
        while bits:
            other = parent[parent[place - backs[_LOWEST_BIT[bits]]]]
            bits = np.uint16(bits & (bits - 1))
            while parent[other] != other:
                parent[other] = parent[parent[other]]
                other = parent[other]
            root, other = min(root, other), max(root, other)
            parent[other] = root
    # A parent lies before its child, and so has its zone's number by the time that is needed.
    found = np.uint32(0)
    for place in places:
        before = parent[place]
        parent[place] = found
        parent[place] = parent[before]
        found = np.uint32(found + (before == place))
    return np.int64(found)  # type: ignore[return-value]


@kernel
def _zones(
    picture: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    tops: np.ndarray,
    depths: np.ndarray,
    links: np.ndarray,
    zone_of: np.ndarray,
    result: np.ndarray,
) -> None:
    _link(picture, rows, links)
    for n in range(len(result)):
        own = places[starts[n] : starts[n + 1]]
        found = _label(picture, own, rows, links, zone_of)
        levels, sizes = np.zeros(found, np.int64), np.zeros(found, np.int64)
        distances = np.zeros(found, np.int64)
        for place in own:
            zone = zone_of[place]
            sizes[zone] += 1
            levels[zone] = picture[place]
            if len(depths):  # counted down from the largest, as the array starts at 0
                distances[zone] = max(distances[zone], 65535 - depths[place])
        for k in range(found):
            distances[k] = 65535 - distances[k]
        _add_listed(levels, sizes, tops[n], len(own), result[n, 0])
        if len(depths):
            _add_listed(levels, distances, tops[n], len(own), result[n, 1])


@kernel
def _dependence(
    picture: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    tops: np.ndarray,
    alike: np.ndarray,
    result: np.ndarray,
) -> None:
    first, size = np.int64(places[0]), places[-1] - places[0] + 1
    here, counted = picture[first:], alike[first:]
    for step in steps:
        before, after = picture[first - step :], picture[first + step :]
        for k in range(np.int64(size)):
            counted[k] += np.uint8(before[k] == here[k]) + np.uint8(after[k] == here[k])
    for n in range(len(result)):
        own = places[starts[n] : starts[n + 1]]
        matrix = np.zeros((2 * len(steps) + 1, tops[n] + 1), np.int32)
        for place in own:
            matrix[alike[place], picture[place]] += 1
        _add_features(matrix, _numbers(len(matrix) + 1)[1:], len(own), result[n])
