"""Sorting DICOM files into series, by their headers and never by their names."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue

from medclf.io.dicom import frame_count, frame_value, open_dicom, stated_unit
from medclf.io.grid import Grid, plane_affine
from medclf.io.pixels import check_size, reading
from medclf.io.pseudonyms import pseudonym

_AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_NOT_SLICES = frozenset(
    {"LOCALIZER", "SCREEN SAVE", "DOSE_INFO", "MIP", "MINIP", "MIN IP", "MAX_IP", "MIN_IP", "VRT"}
)
_SAME_PLACE_MM = 0.01


@dataclass(frozen=True)
class Frame:
    """What the header says of one slice."""

    path: Path
    number: int  # within its file
    series: str
    instance: str
    order: tuple[int, int]  # acquisition and instance number
    size: tuple[int, int]  # rows, columns
    directions: tuple[float, ...]  # along a row, then down a column
    spacing: tuple[float, ...]  # between rows, between columns; empty if not stated
    position: tuple[float, ...]  # empty if not stated
    thickness: float
    patient: str | None
    scanner: str | None
    kernel: str | None
    modality: str | None
    space: str  # the frame of reference
    is_ct: bool  # whether it may be in Hounsfield units

    @property
    def normal(self) -> np.ndarray:
        """The direction across the slice, to the head if the slice is axial."""
        normal = np.cross(self.directions[:3], self.directions[3:])
        return -normal if normal[2] < 0 else normal

    @property
    def is_axial(self) -> bool:
        """Whether the slice lies across the body, a tilted gantry allowed for."""
        return bool(self.normal[2] > 0.7)


def read_frames(path: Path) -> list[Frame]:
    """The slices in a file: none in a scout view, a projection, a report or a mask."""
    with reading(path, "DICOM file"):
        header = open_dicom(path, pixels=False)
        if "Rows" not in header:
            stated = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
            if stated is None or not stated.is_valid or "Image" in stated.name:
                raise ValueError("its header is cut short")
            return []
        if (
            header.get("Modality") in ("SEG", "RTDOSE")
            or header.get("SamplesPerPixel", 1) != 1
            or _NOT_SLICES.intersection(header.get("ImageType") or ())
        ):
            return []
        check_size(path, header.Rows, header.Columns, frame_count(header))
        if frame_count(header) > path.stat().st_size // 16:
            raise ValueError("the file is shorter than its header says")
        patient_id = header.get("PatientID")
    patient = pseudonym(patient_id)  # outside `reading`: a missing key is no fault of the file
    with reading(path, "DICOM file"):
        return [_frame(path, header, number, patient) for number in range(frame_count(header))]


def _frame(path: Path, header: Dataset, number: int, patient: str | None) -> Frame:
    def numbers(group: str, keyword: str, count: int) -> tuple[float, ...]:
        values = tuple(map(float, frame_value(header, number, group, keyword) or ()))
        if len(values) not in (0, count) or not np.isfinite(values).all():
            raise ValueError(f"its {keyword} is not {count} numbers")
        return values

    directions = numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6) or _AXIAL
    spacing = numbers("PixelMeasuresSequence", "PixelSpacing", 2)
    if not 0.9 < np.linalg.norm(np.cross(directions[:3], directions[3:])) < 1.1:
        raise ValueError("its ImageOrientationPatient is no pair of directions")
    thickness = float(frame_value(header, number, "PixelMeasuresSequence", "SliceThickness") or 1)
    kernel = frame_value(header, number, "CTReconstructionSequence", "ConvolutionKernel")
    scanner = " ".join(
        str(header.get(key) or "") for key in ("Manufacturer", "ManufacturerModelName")
    )
    return Frame(
        path=path,
        number=number,
        series=str(header.get("SeriesInstanceUID") or ""),
        instance=str(header.get("SOPInstanceUID") or path),
        order=(int(header.get("AcquisitionNumber") or 0), int(header.get("InstanceNumber") or 0)),
        size=(header.Rows, header.Columns),
        directions=directions,
        spacing=spacing if spacing and min(spacing) > 0 else (),
        position=numbers("PlanePositionSequence", "ImagePositionPatient", 3),
        thickness=thickness if 0 < thickness < 1000 else 1.0,
        patient=patient,
        scanner=scanner.strip() or None,
        kernel=(" ".join(kernel) if isinstance(kernel, MultiValue) else kernel) or None,
        modality=str(header.get("Modality") or "") or None,
        space=str(header.get("FrameOfReferenceUID") or ""),
        is_ct=stated_unit(header, number) != "unknown",
    )


def sort_series(frames: Iterable[Frame]) -> list[tuple[list[Frame], Grid]]:
    """Group slices into volumes, each from the feet to the head, with its grid."""
    groups = defaultdict(list)
    for frame in frames:
        plane = tuple(round(value, 2) for value in (*frame.directions, *frame.spacing))
        # An anonymiser that blanks the patient's id may give all series one UID as well.
        folder = None if frame.patient and frame.series else frame.path.parent
        groups[frame.patient, frame.series, folder, frame.size, plane, frame.is_ct].append(frame)
    return [volume for group in groups.values() for volume in _volumes(group)]


def _volumes(frames: list[Frame]) -> list[tuple[list[Frame], Grid]]:
    """One volume, or several where a series passes the same place more than once."""
    unique = {
        (frame.instance, frame.number, frame.position, frame.order): frame for frame in frames[::-1]
    }
    frames = sorted(unique.values(), key=lambda frame: (frame.order, frame.path, frame.number))
    positions = {frame.position for frame in frames}
    if () in positions or len(positions) == 1 < len(frames):
        return [(frames, _grid(frames, placed=False))]
    normal = frames[0].normal
    seen: Counter[int] = Counter()
    passes = defaultdict(list)
    for frame in frames:
        place = round(float(normal @ frame.position) / _SAME_PLACE_MM)
        passes[seen[place]].append((place, frame))
        seen[place] += 1
    volumes = [[frame for _, frame in sorted(one, key=lambda at: at[0])] for one in passes.values()]
    return [(volume, _grid(volume, placed=True)) for volume in volumes]


def _grid(frames: list[Frame], *, placed: bool) -> Grid:
    first = frames[0]
    extent = (first.size[1], first.size[0], len(frames))
    if not first.spacing:
        return Grid(extent)
    position = first.position if placed else (0, 0, 0)
    affine = plane_affine(first.directions, first.spacing, position, first.thickness)
    if not placed or len(frames) == 1:
        return Grid(extent, affine, placed)
    positions = np.array([frame.position for frame in frames]) * [-1, -1, 1]
    step = affine[:3, 2] = (positions[-1] - positions[0]) / (len(frames) - 1)
    places = (positions - positions[0]) @ step / (step @ step)
    uneven = np.abs(np.diff(positions, axis=0) - step).max() > 0.2 * np.linalg.norm(step)
    return Grid(extent, affine, places=tuple(places.tolist()) if uneven else ())
