"""DICOM segmentations (SEG) and structure sets (RTSTRUCT) as masks."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset

from medclf.core.errors import InputError
from medclf.io.dicom import frame_count, frame_value, open_dicom, stored_pixels
from medclf.io.grid import TOLERANCE, Grid, plane_affine
from medclf.io.masks import Piece, labelled, lattice_of, placed, tight_box
from medclf.io.pixels import MAX_PIXELS, Unreadable, reading

MAX_FILE_BYTES = 2**30
MAX_FRAMES = 20_000
MAX_WORK = 5_000_000_000  # pixels that are unpacked or filled for one file
MAX_CROSSINGS = 5_000_000  # of a structure's outlines with the rows of one slice
_CROSSING_COST = 50  # in pixels
_TOO_INTRICATE = "its outlines are over the limit of length. Export fewer or simpler structures."


class Drawn(NamedTuple):
    """What a mask says that it was drawn on."""

    series: set[str]
    frames_of_reference: set[str]


def drawn_on(path: Path) -> Drawn:
    """The series and frames of reference that a mask names."""
    with reading(path, "DICOM mask"):
        header = _opened(path, pixels=False)
        spaces = [header, *header.get("ReferencedFrameOfReferenceSequence", ())]
        series = [*header.get("ReferencedSeriesSequence", ())] + [
            one
            for space in spaces
            for study in space.get("RTReferencedStudySequence", ())
            for one in study.get("RTReferencedSeriesSequence", ())
        ]
        uids = [space.get("FrameOfReferenceUID") for space in spaces] + [
            roi.get("ReferencedFrameOfReferenceUID")
            for roi in header.get("StructureSetROISequence", ())
        ]
        named = (one.get("SeriesInstanceUID") for one in series)
        return Drawn({str(uid) for uid in named if uid}, {str(uid) for uid in uids if uid})


def dicom_pieces(path: Path, grid: Grid, image: Path | str) -> Iterator[Piece]:
    """Each segment or structure, a slice at a time, on the grid of its scan."""
    if grid.affine is None or not grid.placed:
        raise InputError(
            f"{path}: a DICOM mask lies in the patient, and {image} states no place there. Give "
            "the series that it was drawn on."
        )
    with reading(path, "DICOM mask"):
        dataset = _opened(path, pixels=True)
        read = _structures if "StructureSetROISequence" in dataset else _segments
        yield from read(path, dataset, grid, image)


def _opened(path: Path, *, pixels: bool) -> Dataset:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: is over the limit of {MAX_FILE_BYTES:,} bytes for a DICOM mask. Export "
            "fewer regions."
        )
    dataset = open_dicom(path, pixels=pixels)
    last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
    if isinstance(last, RawDataElement) and len(last.value or b"") < last.length < 0xFFFFFFFF:
        raise ValueError("it is cut off")
    return dataset


def _segments(path: Path, dataset: Dataset, grid: Grid, image: Path | str) -> Iterator[Piece]:
    """A frame holds one slice of one segment or, in a label map, of all."""
    count, kind = frame_count(dataset), dataset.SegmentationType
    pixels = dataset.Rows * dataset.Columns
    if count > MAX_FRAMES or pixels > MAX_PIXELS or count * pixels > MAX_WORK:
        raise InputError(
            f"{path}: {count:,} frames of {dataset.Columns}x{dataset.Rows} are over the limit of "
            f"{MAX_FRAMES:,} frames, or {MAX_WORK:,} pixels in all. Export fewer segments."
        )
    names = {
        int(segment.SegmentNumber): str(segment.get("SegmentLabel") or segment.SegmentNumber)
        for segment in dataset.SegmentSequence
    }
    assert grid.spacing is not None
    for frame in range(count):
        directions, spacing, position, gap = (
            frame_value(dataset, frame, group, keyword)
            for group, keyword in (
                ("PlaneOrientationSequence", "ImageOrientationPatient"),
                ("PixelMeasuresSequence", "PixelSpacing"),
                ("PlanePositionSequence", "ImagePositionPatient"),
                ("PixelMeasuresSequence", "SpacingBetweenSlices"),
            )
        )
        if not (directions and spacing and position):
            raise ValueError("its frames state no place in the patient")
        gap = abs(float(gap or 0))
        own = Grid(
            (dataset.Columns, dataset.Rows, 1),
            plane_affine(directions, spacing, position, gap or 1),
        )
        lattice = lattice_of(path, own.checked(), grid, image)
        if gap > 1.5 * grid.steps[lattice.axes[2]] and min(grid.extent) > 1:
            raise _between_slices(path, image, grid)
        values = _frame(path, dataset, frame)
        if kind == "LABELMAP":
            values = np.where(values == dataset.get("PixelPaddingValue", 0), 0, values)
        else:
            full = int(dataset.MaximumFractionalValue) if kind == "FRACTIONAL" else 1
            number = frame_value(
                dataset, frame, "SegmentIdentificationSequence", "ReferencedSegmentNumber"
            )
            values = (values >= (full + 1) // 2) * np.uint16(number)
        for value, box, inside in labelled(path, values[None], 0):
            yield from placed(value, names[value], lattice, box, inside)


def _frame(path: Path, dataset: Dataset, frame: int) -> NDArray[Any]:
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        return stored_pixels(path, dataset, frame)
    # Frames of single bits follow each other without a gap, so one may start within a byte.
    size = dataset.Rows * dataset.Columns
    start, skipped = divmod(frame * size, 8)
    packed = np.frombuffer(dataset.PixelData, np.uint8, (skipped + size + 7) // 8, start)
    bits = np.unpackbits(packed, bitorder="little")[skipped : skipped + size]
    return bits.reshape(dataset.Rows, dataset.Columns)


def _structures(path: Path, dataset: Dataset, grid: Grid, image: Path | str) -> Iterator[Piece]:
    """Closed outlines in millimetres. Points and open lines mark no region."""
    names = {
        int(roi.ROINumber): str(roi.get("ROIName") or roi.ROINumber)
        for roi in dataset.StructureSetROISequence
    }
    if "ROIContourSequence" not in dataset:
        raise ValueError("it is cut off")
    lattice, work = lattice_of(path, grid, grid, image), 0
    for roi in dataset.ROIContourSequence:
        number = int(roi.ReferencedROINumber)
        outlines = defaultdict(list)
        for contour in roi.get("ContourSequence", ()):
            if contour.ContourGeometricType.startswith("CLOSED"):
                points = grid.file_index(_points(contour))
                # The axis across the outline; that of the file's slices, where it may be either.
                axis = 2 if np.ptp(points[:, 2]) < TOLERANCE else np.ptp(points, axis=0).argmin()
                on = grid.nearest(int(axis), points[:, axis])
                if axis == 2 and grid.uneven and np.isnan(on).all():
                    continue  # on a slice that the scan lacks
                if np.isnan(on).any() or np.ptp(on):
                    raise _between_slices(path, image, grid)
                outlines[int(axis), int(on[0])].append(np.delete(points, axis, 1))
        for (axis, at), polygons in outlines.items():
            sides = [side for own, side in enumerate(grid.extent) if own != axis]
            if not 0 <= at < grid.extent[axis]:
                yield Piece(number, names[number], None, np.zeros((0, 0, 0), bool))
                continue
            corner, plane = filled(polygons, sides)
            heights = (np.diff(polygon[:, 1].clip(0, sides[1])) for polygon in polygons)
            crossings = sum(np.abs(height).sum() for height in heights)
            if (work := work + plane.size + _CROSSING_COST * crossings) > MAX_WORK:
                raise Unreadable(_TOO_INTRICATE)
            inside = np.expand_dims(plane, axis)
            if inside.size and (box := tight_box(inside)):
                starts = np.insert(corner, axis, at).tolist()
                spans = zip(starts, box, strict=True)
                moved = tuple(slice(start + s.start, start + s.stop) for start, s in spans)
                yield from placed(number, names[number], lattice, moved, inside[box])


def _points(contour: Dataset) -> NDArray[np.float64]:
    """From the element's own bytes: pydicom would make an object of each number."""
    text = contour.get_item("ContourData").value
    points = np.array(text.rstrip(b" \0").split(b"\\"), float).reshape(-1, 3)
    if len(points) != contour.NumberOfContourPoints or not np.abs(points).max() < 1e6:
        raise ValueError("an outline is damaged")
    return points


def filled(
    polygons: list[NDArray[np.float64]], sides: list[int]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The pixels whose centres lie in an odd number of polygons, so that an inner one is a hole.

    Points are (x, y) in pixels. Returns the corner of a box within `sides`, and the box as [x, y].
    """
    starts = np.concatenate(polygons)
    ends = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    low, high = (
        np.ceil(edge).clip(0, sides).astype(np.intp) for edge in (starts.min(0), starts.max(0))
    )
    first, last = np.ceil(np.sort([starts[:, 1], ends[:, 1]], axis=0)).clip(low[1], high[1])
    counts = (last - first).astype(np.intp)
    if counts.sum() > MAX_CROSSINGS:
        raise Unreadable(_TOO_INTRICATE)
    edge = np.repeat(np.arange(len(counts)), counts)
    y = first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    (x0, y0), (x1, y1) = starts[edge].T, ends[edge].T
    x = np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0)).clip(low[0], high[0])
    flips = np.zeros(high - low + (1, 0), bool)
    np.logical_xor.at(flips, (x.astype(np.intp) - low[0], y.astype(np.intp) - low[1]), True)
    return low, np.logical_xor.accumulate(flips, axis=0)[:-1]


def _between_slices(path: Path, image: Path | str, grid: Grid) -> InputError:
    return InputError(
        f"{path}: was drawn on other slices than those of {image}, {grid}. Give the whole series "
        "that it was drawn on, or export it as a label map on this grid."
    )
