"""The CT demo: synthetic chest scans go to a model, and a new scan comes back as a map."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from medclf.ct.phantom import PATTERNS, chest_phantom
from medclf.io.nifti import nifti_bytes

PATIENTS = 8


def make(folder: Path, seed: int) -> None:
    """Write `scans/` and `labels/` as NIfTI, and `new_scan/` as a DICOM series."""
    for name in ("scans", "labels", "new_scan"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(1, PATIENTS + 1):
        phantom = chest_phantom(seed * (PATIENTS + 1) + number, slices=4)
        for name, voxels in (("scans", phantom.voxels), ("labels", phantom.labels)):
            path = folder / name / f"synthetic_patient{number:02}.nii.gz"
            path.write_bytes(nifti_bytes(voxels.T, axial_affine(phantom.spacing)))
    phantom = chest_phantom(seed * (PATIENTS + 1))
    for number, pixels in enumerate(phantom.voxels):
        dataset = dicom_slice(pixels, number, phantom.spacing, f"SYNTHETIC-{seed}")
        dataset.save_as(folder / "new_scan" / f"{number:03}.dcm", enforce_file_format=True)


def run(folder: Path, jobs: Any) -> Any:
    """Cut labelled tiles, train a model on their texture, and map the new scan."""
    classes = {0: "normal", **PATTERNS}
    tiles = jobs.rois(
        folder / "scans", output=folder / "rois", classes=classes, size=16, mask=folder / "labels"
    )
    table = jobs.features(tiles, output=folder / "features.csv")
    model = jobs.train(table, model="logistic", output=folder / "model.medclf")
    jobs.predict(model, folder / "new_scan", output=folder / "predictions.csv")
    return jobs.evaluate(model, output=folder / "report", folds=4)


def axial_affine(spacing: tuple[float, float, float]) -> NDArray[np.float64]:
    """The NIfTI affine of (columns, rows, slices) that `dicom_slice` would give these voxels."""
    return np.diag([-spacing[2], -spacing[1], spacing[0], 1.0])


def dicom_slice(
    pixels: NDArray[Any], number: int, spacing: tuple[float, float, float], patient: str
) -> Dataset:
    """One axial CT slice, stored as scanners store it: unsigned, with an intercept of -1024."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.CTImageStorage
    dataset.SOPInstanceUID = uid.generate_uid(entropy_srcs=[patient, str(number)])
    dataset.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[patient])
    dataset.Modality, dataset.PatientID, dataset.InstanceNumber = "CT", patient, number + 1
    dataset.Manufacturer, dataset.ConvolutionKernel = "Synthetic", "STANDARD"
    dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    dataset.ImagePositionPatient = [0, 0, round(number * spacing[0], 6)]
    dataset.PixelSpacing = [round(step, 6) for step in spacing[1:]]
    dataset.RescaleSlope, dataset.RescaleIntercept = 1, -1024
    stored = (pixels + 1024).astype(np.uint16)
    dataset.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
    return dataset
