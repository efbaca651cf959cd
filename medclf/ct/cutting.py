"""The work of `rois` on one scan: find the lungs, place the tiles, and cut them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.window import Grey
from medclf.ct.classes import name_values, regions_of
from medclf.ct.figures import evenly, layers
from medclf.ct.lungs import find_lungs
from medclf.ct.resampling import resize
from medclf.ct.settings import Tiling
from medclf.ct.tiles import Tiles, cut, pixel_size, prepare, prepared_shape, pure_tiles
from medclf.io.batch import Facts, Result, Task
from medclf.io.grid import Grid
from medclf.io.images import encode_patch
from medclf.io.scan_tasks import naming, place_of, read_task, read_task_labels

MAX_TILE_PIXELS = 200_000_000
"""Of one scan; 300 slices of lung, cut without overlap, hold about 15 million."""
MAX_TILES = 500_000
COLUMNS = ("region", "slice", "row", "column", "position", "purity")


def cut_scan(task: Task, tiling: Tiling) -> Result:
    """`values` has the `COLUMNS` of each tile, and `rows` one summary of the scan.

    `files` holds the tiles, and then the layers of the slices for the contact sheet.
    """
    scan = read_task(task)
    grid, place = scan.grid, place_of(task)
    spacing = pixel_size(tiling, grid.spacing)
    with naming(place):
        shape = prepared_shape(tiling, grid.shape, grid.spacing)
    marked = "masks" in task.extra or "points" in task.extra
    method = "none" if marked and 0 not in tiling.classes else tiling.lungs
    lungs = find_lungs(Grey(scan.voxels, scan.unit), grid.spacing, method)

    summary: Facts = {"names": [], "unnamed": []}
    regions: dict[int, NDArray[Any]] = {}
    if "points" in task.extra:
        summary["names"], tiles = _at_points(task.extra, grid, shape, tiling.size)
    else:
        if marked:
            labels, names = read_task_labels(task, grid)
            if tiling.all_slices:
                blank = np.zeros(grid.shape[1:], np.uint8)
                labels = {at: labels.get(at, blank) for at in range(len(lungs))}
            with naming(task.files[-1]):
                numbers, summary = _numbering(names, tiling.classes)
            regions = {at: regions_of(plane, lungs[at], numbers) for at, plane in labels.items()}
        planes = regions.items() if marked else enumerate(lungs)
        tiles = {at: pure_tiles(resize(plane, shape, "nearest"), tiling) for at, plane in planes}
    tiles = {at: found for at, found in tiles.items() if len(found.corners)}
    _check_count(sum(len(found.corners) for found in tiles.values()), tiling.size, place)

    with_lung = np.flatnonzero(lungs.any(axis=(1, 2))).tolist()
    worth_seeing = (list(tiles) if marked else with_lung) or range(len(lungs))
    shown = evenly(worth_seeing, task.extra["shown"])
    table, pictures = [np.empty((0, len(COLUMNS)))], []
    patches: list[tuple[str, bytes]] = []
    for at in sorted({*tiles, *shown}):
        with naming(place):
            grey = prepare(tiling, Grey(scan.voxels[at], scan.unit), shape)
        if at in tiles:
            patches += map(encode_patch, cut(grey.pixels, tiles[at].corners, tiling.size))
            table.append(_described(tiles[at], at, grid, shape))
        if at in shown:
            masks = [lungs[at], regions.get(at, np.zeros_like(lungs[at]))]
            pictures.append(layers(grey, masks, 1 if spacing else grid.aspect))
    summary |= {
        "suffix": patches[0][0] if patches else "",
        "shown": shown,
        "picture": pictures and pictures[0].shape,
        "shape": shape,
        "spacing": (spacing, spacing) if spacing else grid.spacing and grid.spacing[1:],
    }
    files = [data for _, data in patches] + [picture.tobytes() for picture in pictures]
    return Result(np.concatenate(table), [summary], files)


def _check_count(count: int, size: int, place: Path) -> None:
    if count > min(MAX_TILES, MAX_TILE_PIXELS / size**2):
        raise InputError(
            f"{place}: {count:,} tiles are over the limit for one scan, {MAX_TILES:,} tiles or "
            f"{MAX_TILE_PIXELS:,} pixels. Raise --stride."
        )


def _numbering(
    found: Mapping[int, str], classes: Mapping[int, str]
) -> tuple[dict[int, int], Facts]:
    """The region of each mask value, from 1; the regions' classes and the values without one."""
    named = name_values(found, classes) | ({0: classes[0]} if 0 in classes else {})
    names = list(dict.fromkeys(named.values()))
    numbers = {value: 1 + names.index(name) for value, name in named.items()}
    return numbers, {"names": names, "unnamed": [v for v in found if v not in named]}


def _at_points(
    extra: Mapping[str, Any], grid: Grid, shape: tuple[int, int], size: int
) -> tuple[list[str | None], dict[int, Tiles]]:
    """The classes in a table of coordinates, and a tile centred on each of its points."""
    points = extra["points"]
    given = np.array([point[:3] for point in points])
    if grid.shape[0] == 1:
        given[given == -1] = 0
    places = grid.index_to_axial(given) if extra["axes"] == "file" else given
    centres = np.floor((places + 0.5) * (1, *np.divide(shape, grid.shape[1:]))).astype(np.intp)
    corners = centres - (0, size // 2, size // 2)
    last = (grid.shape[0] - 1, shape[0] - size, shape[1] - size)
    for row in np.flatnonzero(((corners < 0) | (corners > last) | (given < 0)).any(axis=1))[:1]:
        raise InputError(
            f"{points[row][4]}: a tile of {size} pixels round this point does not lie within "
            f"the scan, {grid}. Give the slice and the tile's centre, counted from 0."
        )
    names = list(dict.fromkeys(point[3] for point in points))
    chosen: dict[tuple[int, ...], int] = {}
    for corner, point in zip(corners.tolist(), points, strict=True):
        if chosen.setdefault(tuple(corner), 1 + names.index(point[3])) != 1 + names.index(point[3]):
            raise InputError(f"{point[4]}: an earlier row gives this point another class.")
    rows = np.array([(*corner, region) for corner, region in sorted(chosen.items())])
    slices = {at: rows[rows[:, 0] == at] for at in np.unique(rows[:, 0]).tolist()}
    return names, {
        at: Tiles(r[:, 1:3], r[:, 3], np.full(len(r), np.nan)) for at, r in slices.items()
    }


def _described(tiles: Tiles, at: int, grid: Grid, shape: tuple[int, int]) -> NDArray[np.float64]:
    """The `COLUMNS` of a slice's tiles; rows and columns count the prepared slice's pixels."""
    count = len(tiles.corners)
    placed = grid.affine is not None and grid.placed
    height = grid.millimetres(np.array([[at, 0, 0]]))[0, 2] if placed else np.nan
    return np.c_[
        tiles.regions, np.full(count, at), tiles.corners, np.full(count, height), tiles.shares
    ]
