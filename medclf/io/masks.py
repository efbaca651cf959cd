"""Masks of any format, read as named or numbered regions on the grid of their scan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError, abridge
from medclf.io.grid import Box, Grid, Lattice
from medclf.io.images import is_dicom_mask, read_mask, whole_labels
from medclf.io.pixels import MAX_VOXELS
from medclf.io.volumes import open_volume, volume_format

WHOLE = -1
Masks = list[tuple[int, Path]]
"""Files, each with the place of its slice in a DICOM series, or `WHOLE`."""
MAX_LABELS = 200


class Region(NamedTuple):
    """One label, segment or structure. Regions may overlap."""

    number: int
    name: str  # the number, where the file gives no name
    box: Box  # slices, rows and columns of the scan
    mask: NDArray[np.bool_]  # of the shape of the box


class Piece(NamedTuple):
    """Part of a region as a reader finds it, in the scan's axial order; no box if off the scan."""

    number: int
    name: str
    box: Box | None
    mask: NDArray[np.bool_]


def read_regions(
    masks: Masks, grid: Grid, image: Path | str, wanted: Sequence[str] = ()
) -> list[Region]:
    """The regions that are not empty, by number; with `wanted`, those of these names or numbers.

    One value in several files is one region. DICOM files each keep their own structures.
    """
    found: dict[tuple[int, str, Path | None], list[Piece]] = defaultdict(list)
    names, asked, held = dict[str, None](), {name.casefold() for name in wanted}, 0
    for place, path in masks:
        own = path if not volume_format(path) and is_dicom_mask(path) else None
        for piece in _pieces(path, place, grid, image, dicom=own is not None):
            names[piece.name] = None
            if len(names) > MAX_LABELS:
                raise _no_mask(path, len(names))
            if asked and asked.isdisjoint((piece.name.casefold(), str(piece.number))):
                continue
            if piece.box is None:
                raise InputError(
                    f"{path}: region {piece.name} reaches beyond {image}, {grid}. Give the whole "
                    "scan that it was drawn on."
                )
            _check_held(path, held := held + piece.mask.size)
            found[piece.number, piece.name, own].append(piece)
    if names and not found:
        raise InputError(
            f"{masks[0][1]}: holds no region {abridge(wanted)}. It has: {abridge(names, 20)}."
        )
    regions: list[Region] = []
    for key in sorted(found, key=lambda key: key[0]):
        number, name, _ = key
        twins = sum(region.name.partition("~")[0] == name for region in regions)
        box = _round(piece.box for piece in found[key] if piece.box)
        _check_held(masks[0][1], sum(r.mask.size for r in regions) + int(np.prod(_sides(box))))
        mask = _joined(found.pop(key), box)
        regions.append(Region(number, f"{name}~{twins + 1}" if twins else name, box, mask))
    return regions


def label_planes(regions: Sequence[Region], grid: Grid) -> dict[int, NDArray[Any]]:
    """The numbers of the regions on each slice that has any. Of two, the smaller lies on top."""
    dtype = np.min_scalar_type(max((region.number for region in regions), default=0))
    planes: dict[int, NDArray[Any]] = defaultdict(lambda: np.zeros(grid.shape[1:], dtype))
    for region in sorted(regions, key=lambda region: -np.count_nonzero(region.mask)):
        for at, inside in enumerate(region.mask, start=region.box[0].start):
            if inside.any():
                planes[at][region.box[1:]][inside] = region.number
    return dict(sorted(planes.items()))


def _pieces(
    path: Path, place: int, grid: Grid, image: Path | str, *, dicom: bool
) -> Iterator[Piece]:
    if dicom:
        from medclf.io.dicom_masks import dicom_pieces

        yield from dicom_pieces(path, grid, image)
    elif volume_format(path):
        with open_volume(path) as volume:
            lattice = lattice_of(path, volume.grid, grid, image)
            if volume.layers > 1 and not volume.segments:
                raise InputError(f"{path}: has several values a voxel. Save it as a label map.")
            for start, slab in volume.slabs():
                for layer in range(volume.layers):
                    for value, box, inside in labelled(path, slab[..., layer], start):
                        named = volume.segments.get((layer, value), (value, str(value)))
                        yield from placed(*named, lattice, box, inside)
    else:
        picture = read_mask(path)
        own = Grid((picture.shape[1], picture.shape[0], 1))
        if place == WHOLE:
            lattice = lattice_of(path, own, grid, image)
        else:  # a picture lies as its DICOM slice is stored, and is turned with it
            lattice_of(path, own, Grid((*grid.extent[:2], 1)), image)
            columns, rows = (np.arange(size) for size in grid.extent[:2])
            lattice = Lattice(grid, (0, 1, 2), (columns, rows, np.array([place])))
        for value, box, inside in labelled(path, picture[None], 0):
            yield from placed(value, str(value), lattice, box, inside)


def lattice_of(path: Path, own: Grid, grid: Grid, image: Path | str) -> Lattice:
    """Where a mask's voxels lie in its scan. A mask on another grid is refused."""
    if (lattice := grid.lattice(own)) is None:
        raise InputError(
            f"{path}: the mask lies on another grid than {image}. Mask: {own}. Image: {grid}. "
            "Resample the mask to the image's grid, by nearest neighbour."
        )
    return lattice


def placed(
    number: int, name: str, lattice: Lattice, box: Box, inside: NDArray[np.bool_]
) -> Iterator[Piece]:
    """What `labelled` found, as a piece of the scan; none if it lies between the scan's slices."""
    found = lattice.place(box, inside)
    if found is None or found[1].size:
        yield Piece(number, name, *(found or (None, inside)))


def labelled(
    path: Path, slab: NDArray[Any], first: int
) -> Iterator[tuple[int, Box, NDArray[np.bool_]]]:
    """Each value but 0 of a slab that starts at slice `first`, with its box, in file order."""
    if (outer := tight_box(slab != 0)) is None:
        return
    values = slab[outer]
    if values.dtype.kind == "f" or values.min() < 0:
        values = whole_labels(path, values)
    top = values.max()
    inside = values == top
    if np.count_nonzero(inside) == np.count_nonzero(values):
        parts = [(top, tuple(slice(0, side) for side in values.shape), inside)]
    else:
        from scipy.ndimage import find_objects

        present = np.unique(values[values > 0])
        if len(present) > MAX_LABELS:
            raise _no_mask(path, len(present))
        boxes = find_objects(np.searchsorted(present, values, "right"))
        parts = [(v, box, values[box] == v) for v, box in zip(present, boxes, strict=True)]
    starts = outer[0].start + first, outer[1].start, outer[2].start
    for value, box, inside in parts:
        moved = [slice(at + s.start, at + s.stop) for at, s in zip(starts, box, strict=True)]
        yield int(value), tuple(moved[::-1]), inside.T


def tight_box(mask: Any) -> Box | None:
    """The smallest box round the true voxels of three axes, if there are any."""
    slices = mask.reshape(len(mask), -1).any(axis=1).nonzero()[0]
    if not len(slices):
        return None
    plane = mask[slices[0] : slices[-1] + 1].any(axis=0)
    spans = slices, plane.any(axis=1).nonzero()[0], plane.any(axis=0).nonzero()[0]
    return tuple(slice(int(span[0]), int(span[-1]) + 1) for span in spans)


def _round(boxes: Iterable[Box]) -> Box:
    spans = zip(*boxes, strict=True)
    return tuple(slice(min(s.start for s in span), max(s.stop for s in span)) for span in spans)


def _sides(box: Box) -> list[int]:
    return [span.stop - span.start for span in box]


def _joined(pieces: list[Piece], box: Box) -> NDArray[np.bool_]:
    if len(pieces) == 1:
        return np.ascontiguousarray(pieces[0].mask)
    mask = np.zeros(_sides(box), bool)
    while pieces:
        *_, own, inside = pieces.pop()
        spans = zip(own or (), box, strict=True)
        mask[tuple(slice(s.start - o.start, s.stop - o.start) for s, o in spans)] |= inside
    return mask


def _check_held(path: Path, voxels: int) -> None:
    if voxels > MAX_VOXELS:
        raise InputError(
            f"{path}: the boxes round its regions are over the limit of {MAX_VOXELS:,} voxels in "
            "all. Save a mask with fewer regions."
        )


def _no_mask(path: Path, count: int) -> InputError:
    return InputError(
        f"{path}: holds {count:,} labels or more, and the limit is {MAX_LABELS}. If it was "
        "smoothed or resized, save it again with hard edges."
    )
