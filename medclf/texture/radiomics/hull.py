"""The convex hull of a mask's mesh: its volume, its area and its longest diameter.

Coordinates are in half voxels, so that all are whole numbers and every test is exact. A hull stays
a hull when its axes are stretched, so the spacing comes in only at the end. Qhull takes longer to
start than this takes for a nodule.
"""

import math

import numpy as np

from medclf.core.compiled import kernel

_ABSENT = 1 << 20  # where a row of the mask starts if it is empty
_SHUFFLE = 2_147_483_647  # a prime; points in a scattered order make the least work


def convex_hull(inside: np.ndarray, ends: np.ndarray, spacing: np.ndarray) -> tuple[float, ...]:
    """Volume, area and diameter in mm, for a framed mask (d, h, w).

    `ends` (2, d, h) holds each row's first column, and minus its last; `empty_ends` starts it.
    """
    votes = np.zeros(ends.size, np.int64)
    _vote(ends.reshape(-1), inside.shape[0], inside.shape[1], votes)
    chosen = np.flatnonzero(votes == 2)
    points = np.empty((3, 6 + 5 * len(chosen)))
    count = _list_points(inside, ends, chosen, points)
    # A hull of n points has at most 2n - 4 faces.
    corners, planes = np.empty((2 * count, 3), np.int64), np.empty((4, 2 * count))
    faces = _wrap(points, count, corners, planes)
    normals, offsets = planes[:3, :faces], planes[3, :faces]
    z, y, x = half = spacing / 2
    area = np.sqrt(np.square([y * x, z * x, z * y]) @ normals**2).sum() / 2
    used = np.zeros(points.shape[1], bool)
    used[corners[:faces]] = True
    return offsets.sum() / 6 * z * y * x, area, _diameter(points.compress(used, 1) * half[:, None])


def empty_ends(depth: int, height: int) -> np.ndarray:
    """`ends` for a mask without voxels."""
    return np.full((2, depth, height), _ABSENT)


@kernel
def _vote(ends: np.ndarray, depth: int, height: int, votes: np.ndarray) -> None:
    """A vote for each end that is a corner of the hull of its slice, and of its coronal plane."""
    chain = np.zeros(depth + height, np.int64)
    for line in range(2 * (depth + height)):
        side, at = line % 2, line // 2
        if at < depth:
            first, stride, count = at * height, 1, height
        else:
            first, stride, count = at - depth, height, depth
        first += side * depth * height
        size = 0
        for k in range(count):  # Andrew's monotone chain
            c = first + k * stride
            if ends[c] == _ABSENT:
                continue
            while size > 1:
                a, b = chain[size - 2], chain[size - 1]
                if (ends[b] - ends[a]) * (c - a) < (ends[c] - ends[a]) * (b - a):
                    break
                size -= 1
            chain[size] = c
            size += 1
        for k in range(size):
            votes[chain[k]] += 1


# From a voxel to its mesh vertices. The first four span a tetrahedron.
_MOVES = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (-1, 0, 0), (0, -1, 0), (0, 0, -1)])
_FIRST_FACES = np.array([(0, 1, 2), (3, 2, 1), (0, 3, 1), (0, 2, 3)])


@kernel
def _list_points(
    inside: np.ndarray, ends: np.ndarray, chosen: np.ndarray, points: np.ndarray
) -> int:
    """The vertices round the chosen ends, and all six round the first."""
    depth, height, count = inside.shape[0], inside.shape[1], 0
    for end in chosen:
        side, z, y = end // (depth * height), end // height % depth, end % height
        x, is_first = abs(ends[side, z, y]), count == 0
        for k in range(6):
            dz, dy, dx = _MOVES[k, 0], _MOVES[k, 1], _MOVES[k, 2]
            if is_first or not (dx == 1 - 2 * side or inside[z + dz, y + dy, x + dx]):
                points[0, count], points[1, count] = 2 * z + dz, 2 * y + dy
                points[2, count] = 2 * x + dx
                count += 1
    return count


@kernel
def _set_face(
    points: np.ndarray, a: int, b: int, c: int, face: int, corners: np.ndarray, planes: np.ndarray
) -> None:
    """A face, with its outward normal of twice its area, and that normal's product with it."""
    corners[face, 0], corners[face, 1], corners[face, 2] = a, b, c
    offset = 0.0
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        normal = (points[u, b] - points[u, a]) * (points[v, c] - points[v, a])
        normal -= (points[v, b] - points[v, a]) * (points[u, c] - points[u, a])
        planes[axis, face] = normal
        offset += normal * points[axis, a]
    planes[3, face] = offset


@kernel(fastmath=True)
def _wrap(points: np.ndarray, count: int, corners: np.ndarray, planes: np.ndarray) -> int:
    """Add the points one by one, each in place of the faces that see it. Return how many remain."""
    for face in range(4):
        first = _FIRST_FACES[face]
        _set_face(points, first[0], first[1], first[2], face, corners, planes)
    faces = np.int64(4)
    seeing, edges = np.zeros(len(corners), np.int64), np.zeros((3 * len(corners), 2), np.int64)
    for turn in range(count):
        new = turn * _SHUFFLE % count
        z, y, x = points[0, new], points[1, new], points[2, new]
        found = 0
        for start in range(0, faces, 32):  # few blocks hold such a face, and a block is one test
            seen, stop = 0, min(start + 32, int(faces))
            for face in range(np.uint64(start), np.uint64(stop)):
                height = planes[0, face] * z + planes[1, face] * y + planes[2, face] * x
                seen += height > planes[3, face]
            at = start
            while seen > 0:
                height = planes[0, at] * z + planes[1, at] * y + planes[2, at] * x
                seeing[found] = at
                found += height > planes[3, at]
                seen -= height > planes[3, at]
                at += 1
        # An edge between two such faces occurs once each way. The others are the horizon.
        rim = 0
        for k in range(found):
            for side in range(3):
                a, b = corners[seeing[k], side], corners[seeing[k], (side + 1) % 3]
                twin = 0
                while twin < rim and (edges[twin, 0] != b) | (edges[twin, 1] != a):
                    twin += 1
                if twin < rim:
                    rim -= 1
                    a, b = edges[rim, 0], edges[rim, 1]
                else:
                    rim += 1
                edges[twin, 0], edges[twin, 1] = a, b
        for k in range(rim):
            place = int(seeing[k] if k < found else faces + k - found)
            _set_face(points, edges[k, 0], edges[k, 1], new, place, corners, planes)
        faces += max(rim - found, 0)
        for k in range(found - 1, rim - 1, -1):  # the last face fills each place that is left over
            faces -= 1
            last = corners[faces]
            _set_face(points, last[0], last[1], last[2], seeing[k], corners, planes)
    return faces  # type: ignore[return-value]


@kernel(fastmath=True)
def _diameter(points: np.ndarray) -> float:
    farthest = 0.0
    for i in range(points.shape[1]):
        for j in range(i):
            z, y = points[0, i] - points[0, j], points[1, i] - points[1, j]
            x = points[2, i] - points[2, j]
            farthest = max(farthest, z * z + y * y + x * x)
    return math.sqrt(farthest)
