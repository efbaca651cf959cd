"""One DICOM file: its header, and its pixels in their true unit."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels.processing import apply_color_lut

from medclf.core.errors import InputError
from medclf.core.window import AIR, Grey
from medclf.io.dicom_codecs import decoder_for
from medclf.io.pixels import by_type, check_size, hounsfield, luma

OTHER_MODALITIES = frozenset({"MR", "PT", "NM", "US", "CR", "DX", "MG", "XA", "RF", "RTDOSE"})


def open_dicom(path: Path, *, pixels: bool = True) -> Dataset:
    """Parse a file, with or without the standard's preamble. Call it inside `reading`."""
    dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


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
    check_size(path, dataset.Rows, dataset.Columns, frame_count(dataset))
    return decoder_for(dataset.file_meta.TransferSyntaxUID).as_array(dataset, index=frame)[0]


def frame_grey(path: Path, dataset: Dataset, frame: int = 0) -> Grey:
    """One frame in its unit.

    MONOCHROME1 says how to show values, not what they are: Hounsfield units stay as the
    rescale gives them, and only pixels without a unit are inverted so that bright is high.
    """
    stored = stored_pixels(path, dataset, frame)
    photometric = dataset.PhotometricInterpretation
    if photometric == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)
        stored = (colours >> 8 * (colours.itemsize - 1)).astype(np.uint8)
    if stored.ndim == 3:
        return by_type(path, luma(stored))

    slope, intercept = (
        frame_value(dataset, frame, "PixelValueTransformationSequence", keyword)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    has_rescale = intercept is not None
    slope, intercept = float(slope or 1), float(intercept or 0)
    identity = (slope, intercept) == (1, 0)
    eight_bit = stored.dtype == np.uint8 and identity
    could_be_ct = dataset.get("Modality") not in OTHER_MODALITIES
    if could_be_ct and not eight_bit and (has_rescale or stored.dtype.kind != "u"):
        values = stored * np.float32(slope) + np.float32(intercept)
        padding = dataset.get("PixelPaddingValue")
        if isinstance(padding, int) and padding * slope + intercept > -AIR:
            values[stored == padding] = AIR
        return hounsfield(path, values)
    if photometric == "MONOCHROME1" and stored.dtype.kind == "u":
        stored = 2 ** int(dataset.BitsStored) - 1 - stored
    if identity and stored.dtype.kind == "u":
        return by_type(path, stored)
    return Grey((stored * slope + intercept).astype(np.float32), "unknown")


def open_slice(path: Path) -> Dataset:
    """Parse a file that must hold a single image."""
    dataset = open_dicom(path)
    if frame_count(dataset) > 1:
        raise InputError(
            f"{path}: holds {frame_count(dataset)} slices, not one image. "
            "Cut it into patches with `medclf rois`."
        )
    return dataset
