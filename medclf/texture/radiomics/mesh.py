"""The volume and area of a mask's marching-cubes mesh, without building the mesh.

The mesh of a binary mask has its vertices halfway between voxel centres. What it holds inside one
cube of 8 voxels depends only on which of them are in the region, so it is enough to count the
cubes of each of the 256 kinds. Lorensen and Cline, Comput Graph 21:163 (1987).
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product

import numpy as np

from medclf.core.compiled import kernel
from medclf.texture.levels import Layout

Spacing = tuple[float, float, float]
Point = tuple[int, ...]  # in half voxels from a cube's first corner

_CORNERS = list(product((0, 2), repeat=3))  # corner k is bit k of a cube's kind


def volume_and_area(layout: Layout, spacing: Spacing) -> tuple[float, float]:
    """In mm³ and mm², of the one region of a layout."""
    counts = np.zeros(256, np.int64)
    flat = layout.inside.reshape(-1).view(np.uint8)
    _count_cubes(flat, layout.strides[0], layout.strides[1], np.empty_like(flat), counts)
    voxel = spacing[0] * spacing[1] * spacing[2]
    return float(counts @ _table()[0]) * voxel, float(counts @ _areas(spacing))


@kernel
def _count_cubes(
    inside: np.ndarray, plane: int, row: int, squares: np.ndarray, counts: np.ndarray
) -> None:
    right, below, across = inside[1:], inside[row:], inside[row + 1 :]
    for k in range(len(across)):
        squares[k] = inside[k] | right[k] << 1 | below[k] << 2 | across[k] << 3
    above, whole = squares[plane:], 0
    for k in range(len(across) - plane):
        kind = np.uint8(squares[k] | above[k] << 4)
        whole += kind == 255
        if np.uint8(kind + 1) > 1:  # neither empty nor whole
            counts[kind] += 1
    counts[255] = whole


@lru_cache(maxsize=64)
def _areas(spacing: Spacing) -> np.ndarray:
    """The area of the surface in each kind of cube."""
    _, kinds, normals = _table()
    z, y, x = spacing
    return np.bincount(kinds, np.sqrt(normals**2 @ np.square([y * x, z * x, z * y])), 256)


@cache
def _table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The volume inside each kind of cube; and each triangle's kind and its area as a vector."""
    loops = ((kind, tuple(loop)) for kind in range(256) for loop in _loops(kind))
    found = [(kind, triangle) for kind, loop in loops for triangle in _triangles(loop)[1]]
    kinds, corners = np.array([kind for kind, _ in found]), np.array([t for _, t in found]) / 2
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    # By the divergence theorem for the field (z, 0, 0): the flux through the triangles, and through
    # the inside part of the cube's top face. That part is what the bottom face of a cube with an
    # empty top lets in and its triangles let out.
    flux = np.bincount(kinds, normals[:, 0] * corners[:, :, 0].mean(axis=1), 256)
    faces = np.bincount(kinds, normals[:, 0], 256)
    return flux + faces[np.arange(256) >> 4], kinds, normals


def _loops(kind: int) -> Iterator[list[Point]]:
    """The closed curves in which the surface meets the faces of a cube.

    Where a face has two inside corners on a diagonal, they are cut off from each other.
    """
    inside = {corner for bit, corner in enumerate(_CORNERS) if kind >> bit & 1}
    following: dict[Point, Point] = {}
    for ring, middles in _faces():
        for k in range(4):
            if ring[k] in inside and ring[k - 1] not in inside:
                last = next(j for j in range(k, k + 4) if ring[(j + 1) % 4] not in inside)
                following[middles[k - 1]] = middles[last % 4]
    while following:
        loop = [min(following)]
        while (point := following.pop(loop[-1])) != loop[0]:
            loop.append(point)
        yield loop


@cache
def _faces() -> list[tuple[list[Point], list[Point]]]:
    """Each face's corners, anticlockwise from outside, and the middle of the edge after each."""
    faces = []
    for axis, side in product(range(3), (0, 2)):
        square = [(side, 0, 0), (side, 2, 0), (side, 2, 2), (side, 0, 2)][:: side - 1]
        ring = np.roll(square, axis, axis=1)
        middles = (ring + np.roll(ring, -1, axis=0)) // 2
        faces.append((list(map(tuple, ring.tolist())), list(map(tuple, middles.tolist()))))
    return faces


@cache
def _triangles(loop: tuple[Point, ...]) -> tuple[float, list[tuple[Point, ...]]]:
    """The cut of a loop into triangles that has the most area, and that area.

    That gives the surfaces of the classic table, by a rule that favours no axis.
    """
    cuts = []
    for k in range(1, len(loop) - 1):
        triangle = loop[0], loop[k], loop[-1]
        a, b, c = (math.dist(triangle[side], triangle[side - 1]) ** 2 for side in range(3))
        area = math.sqrt(4 * a * b - (a + b - c) ** 2) / 4  # Heron's formula
        (before, first), (after, second) = _triangles(loop[: k + 1]), _triangles(loop[k:])
        cuts.append((before + area + after, [*first, triangle, *second]))
    return max(cuts, key=lambda cut: round(cut[0], 6), default=(0.0, []))
