"""A small synthetic scan with two regions, written in each format of scans and masks."""

import nibabel
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from medclf.ct.demo import axial_affine, dicom_slice

SPACING = (2.5, 0.7, 0.8)
VOLUME = np.random.default_rng(0).integers(-1024, 500, (6, 13, 17)).astype(np.int16)
LABELS = np.zeros(VOLUME.shape, np.uint8)
LABELS[1:4, 2:8, 3:9], LABELS[3:5, 8:12, 10:16] = 1, 2
LABELS[2, 4:6, 5:7] = 0
NAMES = {1: "Tumour", 2: "Lymph node"}


def volume(path, voxels=VOLUME, start=(0, 0, 0), spacing=SPACING, compress=True):
    """NIfTI by nibabel, the others by ITK. `start` is the first voxel's slice, row and column."""
    path.parent.mkdir(parents=True, exist_ok=True)
    origin = np.multiply(start, spacing)[::-1]
    if ".nii" in path.name:
        affine = axial_affine(spacing)
        affine[:3, 3] = origin * (-1, -1, 1)
        nibabel.save(nibabel.Nifti1Image(voxels.T, affine), path)
        return path
    import SimpleITK

    image = SimpleITK.GetImageFromArray(voxels)
    image.SetSpacing(spacing[::-1])
    image.SetOrigin(origin.tolist())
    SimpleITK.WriteImage(image, path, compress)
    return path


def series(folder, patient="P1", voxels=VOLUME, without=(), **fields):
    folder.mkdir(parents=True, exist_ok=True)
    for at, pixels in enumerate(voxels):
        dataset = dicom_slice(pixels, at, SPACING, patient)
        dataset.update({"FrameOfReferenceUID": _uid(patient, "space"), **fields})
        if at not in without:
            dataset.save_as(folder / f"IM{at}", enforce_file_format=True)
    return folder


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def _uid(*sources):
    return uid.generate_uid(entropy_srcs=list(sources))


def _saved(path, dataset, kind, patient):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.update({"SOPClassUID": kind, "SOPInstanceUID": _uid(path.name), "PatientID": patient})
    dataset.FrameOfReferenceUID = _uid(patient, "space")
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)
    return path


def segmentation(path, patient="P1", kind="BINARY", **fields):
    """The frames that are not empty, from the head down. A frame is no whole number of bytes."""
    frames = [(n, at) for n in NAMES for at in range(5, -1, -1) if (LABELS[at] == n).any()]
    planes = np.array([LABELS[at] == n for n, at in frames])
    stored = {
        "BINARY": np.packbits(planes, bitorder="little"),
        "FRACTIONAL": np.where(planes, 200, 100).astype(np.uint8),
        "LABELMAP": np.array([LABELS[at] for _, at in frames]),
    }[kind]
    bits = 1 if kind == "BINARY" else 8
    dataset = item(
        Modality="SEG", SegmentationType=kind, MaximumFractionalValue=255, Rows=13, Columns=17,
        NumberOfFrames=len(frames), BitsAllocated=bits, BitsStored=bits, HighBit=bits - 1,
        SamplesPerPixel=1, PixelRepresentation=0, PhotometricInterpretation="MONOCHROME2",
        SegmentSequence=[item(SegmentNumber=n, SegmentLabel=name) for n, name in NAMES.items()],
        ReferencedSeriesSequence=[item(SeriesInstanceUID=_uid(patient))],
        PixelData=stored.tobytes(),
    )  # fmt: skip
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
            PixelMeasuresSequence=[item(PixelSpacing=[0.7, 0.8], SpacingBetweenSlices=2.5)],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 2.5 * at])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=n)],
        )
        for n, at in frames
    ]
    dataset.update(fields)
    return _saved(path, dataset, uid.SegmentationStorage, patient)


def outline(at, top, bottom, left, right, kind="CLOSED_PLANAR"):
    """Round the pixels [top:bottom, left:right] of a slice."""
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    points = [(0.8 * (x - 0.5), 0.7 * (y - 0.5), 2.5 * at) for x, y in corners]
    data = [f"{value:.3f}" for point in points for value in point]
    return item(ContourGeometricType=kind, NumberOfContourPoints=4, ContourData=data)


def structure_set(path, patient="P1", shift=0.0, further=()):
    """It names no series, only the frame of reference. The tumour has a hole."""
    outlines = {
        1: [*(outline(at + shift, 2, 8, 3, 9) for at in (1, 2, 3)), outline(2, 4, 6, 5, 7)],
        2: [outline(at, 8, 12, 10, 16) for at in (3, 4)],
        3: [outline(0, 1, 5, 1, 5, "OPEN_PLANAR"), *further],
    }
    names = {**NAMES, 3: "Körper"}
    dataset = item(
        Modality="RTSTRUCT",
        SpecificCharacterSet="ISO_IR 100",
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, name in names.items()],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=own) for n, own in outlines.items()
        ],
    )
    return _saved(path, dataset, uid.RTStructureSetStorage, patient)
