"""One DICOM file: its header, and its pixels in their true unit."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from isal import igzip_lib
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

from medclf.core.errors import InputError
from medclf.core.window import AIR, Unit
from medclf.io.contents import opened
from medclf.io.dicom_codecs import decoder_for
from medclf.io.pixels import check_size
from medclf.io.units import narrowed

MAX_INFLATED_BYTES = 2**29

# A picture that was captured or converted may be of any modality; its values must tell.
_ANY_MODALITY = ("", "OT", "SC")
_NO_ATTENUATION = frozenset(
    {"MAT_SPECIFIC", "MAT_FRACTIONAL", "EFF_ATOMIC_NUM", "ELECTRON_DENSITY"}
)
_TISSUE = (-900, 1024)  # HU


def open_dicom(path: Path, *, pixels: bool = True) -> Dataset:
    """Parse a file, with or without the standard's preamble. Call it inside `reading`."""
    with opened(path) as file:
        if uid.DeflatedExplicitVRLittleEndian.encode() in (head := file.read(1024)):
            _check_inflated(path, head)
        file.seek(0)
        dataset = pydicom.dcmread(file, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def _check_inflated(path: Path, head: bytes) -> None:
    """pydicom inflates a deflated file whole, so its size is found out first."""
    stream, size = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE), 0
    with path.open("rb") as file:
        file.seek(144 + int.from_bytes(head[140:144], "little"))  # past the file's meta group
        while not stream.eof and (not stream.needs_input or file.peek(1)):
            size += len(stream.decompress(file.read(2**16) if stream.needs_input else b"", 2**22))
            if size > MAX_INFLATED_BYTES:
                raise InputError(
                    f"{path}: inflates to over the limit of {MAX_INFLATED_BYTES:,} bytes. Export "
                    "it without deflating."
                )


def frame_count(dataset: Dataset) -> int:
    """The number of slices in the file."""
    return int(dataset.get("NumberOfFrames") or 1)


def frame_value(dataset: Dataset, frame: int, group: str, keyword: str) -> Any:
    """A value from where enhanced multi-frame files keep it, else from the header itself."""
    for sequence, at in (
        ("PerFrameFunctionalGroupsSequence", frame),
        ("SharedFunctionalGroupsSequence", 0),
    ):
        items = dataset.get(sequence)
        if items and items[at].get(group) and keyword in items[at].get(group)[0]:
            return items[at].get(group)[0].get(keyword)
    return dataset.get(keyword)


def stored_pixels(path: Path, dataset: Dataset, frame: int = 0) -> NDArray[Any]:
    """One frame as the file stores it."""
    if "Rows" not in dataset or not any(
        name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
    ):
        raise InputError(
            f"{path}: this DICOM file holds no image (a report, a structure set, or a file "
            "that was cut short). Leave it out, or export it again."
        )
    check_size(path, dataset.Rows, dataset.Columns)
    return decoder_for(dataset.file_meta.TransferSyntaxUID).as_array(dataset, index=frame)[0]


def stated_unit(dataset: Dataset, frame: int = 0) -> Unit | None:
    """HU for attenuation in CT, unknown for any other quantity; None if the header does not say."""
    modality, kinds = dataset.get("Modality") or "", dataset.get("ImageType") or ()
    if modality not in ("CT", *_ANY_MODALITY) or _NO_ATTENUATION.intersection(kinds):
        return "unknown"
    if table := dataset.get("ModalityLUTSequence"):
        return "HU" if table[0].get("ModalityLUTType") == "HU" else "unknown"
    intercept, quantity = (_rescale(dataset, frame, key) for key in ("Intercept", "Type"))
    quantity = str(quantity or "HU").upper()
    # Scanners write US, unspecified, on plain CT too.
    if not quantity.startswith(("HU", "HOUNSFIELD", "US")):
        return "unknown"
    doubtful = modality != "CT" or intercept is None or (quantity == "US" and "DERIVED" in kinds)
    return None if doubtful else "HU"


def _rescale(dataset: Dataset, frame: int, key: str) -> Any:
    return frame_value(dataset, frame, "PixelValueTransformationSequence", f"Rescale{key}")


def frame_values(path: Path, dataset: Dataset, frame: int = 0) -> tuple[NDArray[Any], Unit | None]:
    """One frame as `narrowed` values after the rescale or table, or as RGB; and the stated unit.

    MONOCHROME1 says how to show values, not what they are: rescaled values stay as they are, and
    only plain grey is inverted so that bright is high.
    """
    stored = stored_pixels(path, dataset, frame)
    photometric, unit = dataset.PhotometricInterpretation, stated_unit(dataset, frame)
    if photometric == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)
        stored = (colours >> 8 * (colours.itemsize - 1)).astype(np.uint8)
    if stored.ndim == 3:
        return stored, "unknown"

    slope, intercept = (_rescale(dataset, frame, key) for key in ("Slope", "Intercept"))
    slope, intercept, values = float(slope or 1), float(intercept or 0), stored
    if dataset.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored, dataset)
    elif (slope, intercept) != (1, 0):
        values = stored * np.float32(slope) + np.float32(intercept)
    elif photometric == "MONOCHROME1" and stored.dtype.kind == "u":
        is_hu = unit == "HU" and stored.itemsize > 1
        values = stored if is_hu else 2 ** int(dataset.BitsStored) - 1 - stored
    values = narrowed(path, values)
    if (padding := _padding(dataset, stored)) is not None and padding.any():
        if unit == "HU" and values.dtype != np.uint8:
            if _TISSUE[0] < values[padding].max() <= _TISSUE[1]:
                # Some files name a value that tissue has too, such as 0. Padding reaches the edge.
                from_left = np.logical_and.accumulate(padding, axis=1)
                padding = from_left | np.logical_and.accumulate(padding[:, ::-1], axis=1)[:, ::-1]
            values = narrowed(path, np.where(padding, np.float32(AIR), values))
        elif not padding.all():
            values = np.where(padding, values[~padding].min(), values)
    return values, unit


def _padding(dataset: Dataset, stored: NDArray[Any]) -> NDArray[np.bool_] | None:
    """The pixels that the header says are no part of the image."""
    given = (dataset.get(key) for key in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    if not (numbers := [value for value in given if isinstance(value, int)]):
        return None
    ends = np.array(numbers).astype(stored.dtype)  # -2000 is often written as 63536
    return (stored >= ends.min()) & (stored <= ends.max())


def open_slice(path: Path) -> Dataset:
    """Parse a file that must hold a single image."""
    dataset = open_dicom(path)
    if frame_count(dataset) > 1:
        raise InputError(
            f"{path}: holds {frame_count(dataset)} slices, not one image. "
            "Cut it into patches with `medclf rois`."
        )
    return dataset
