import itertools

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom.dataset import Dataset

from medclf.core.errors import InputError
from medclf.ct.demo import axial_affine, dicom_slice
from medclf.io.mask_names import MaskFolder
from medclf.io.masks import WHOLE, read_regions
from medclf.io.scans import find_scans, read_scan

SPACING = (2.5, 0.7, 0.8)
VOLUME = np.random.default_rng(0).integers(-1024, 500, (5, 12, 16)).astype(np.int16)


def write_series(folder, volume=VOLUME, prefix="", change=lambda dataset, at: None):
    """Files without extension, whose names and instance numbers are out of slice order."""
    folder.mkdir(parents=True, exist_ok=True)
    for at, name in enumerate(np.random.default_rng(1).permutation(len(volume))):
        dataset = dicom_slice(volume[at], at, SPACING, "patient")
        dataset.InstanceNumber = int(name)
        change(dataset, at)
        dataset.save_as(folder / f"{prefix}IM{name}", enforce_file_format=True)


def read_labels(path, grid, image):
    return read_regions([(WHOLE, path)], grid, image)[0].mask


def scans_in(folder):
    sources, failures = find_scans(folder, sorted(p for p in folder.rglob("*") if p.is_file()))
    assert not failures
    return sources, [read_scan(source) for source in sources]


def test_slices_are_ordered_by_position(tmp_path):
    write_series(tmp_path / "a")
    (source,), (scan,) = scans_in(tmp_path)
    np.testing.assert_array_equal(scan.voxels, VOLUME)
    assert (source.name, scan.unit, scan.grid.spacing) == ("a", "HU", SPACING)


@pytest.mark.parametrize("field", ["SeriesInstanceUID", "AcquisitionNumber"])
def test_series_and_acquisitions_in_one_folder_stay_apart(tmp_path, field):
    def second(dataset, at):
        setattr(dataset, field, "2")
        dataset.SOPInstanceUID = f"2.{at}"

    write_series(tmp_path / "a")
    write_series(tmp_path / "a", VOLUME[:3] + 1, "x", second)
    sources, scans = scans_in(tmp_path)
    assert [source.name for source in sources] == ["a", "a#2"]
    np.testing.assert_array_equal(scans[0].voxels, VOLUME)
    np.testing.assert_array_equal(scans[1].voxels, VOLUME[:3] + 1)


def test_copies_scouts_and_reformats_are_left_out(tmp_path):
    write_series(tmp_path)
    write_series(tmp_path, prefix="copy of ")
    write_series(
        tmp_path, VOLUME[:1], "s", lambda d, at: setattr(d, "ImageType", ["A", "LOCALIZER"])
    )
    write_series(
        tmp_path,
        VOLUME,
        "c",
        lambda d, at: setattr(d, "ImageOrientationPatient", [1, 0, 0, 0, 0, -1]),
    )
    _, (scan,) = scans_in(tmp_path)
    np.testing.assert_array_equal(scan.voxels, VOLUME)


def test_a_prone_series_is_turned(tmp_path):
    def prone(dataset, at):
        dataset.ImageOrientationPatient = [-1, 0, 0, 0, -1, 0]

    write_series(tmp_path, VOLUME[:, ::-1, ::-1], change=prone)
    np.testing.assert_array_equal(scans_in(tmp_path)[1][0].voxels, VOLUME)


def test_a_missing_slice_shows(tmp_path):
    write_series(
        tmp_path, change=lambda d, at: setattr(d, "ImagePositionPatient", [0, 0, at + at // 4])
    )
    assert scans_in(tmp_path)[1][0].grid.uneven


def test_enhanced_multi_frame(tmp_path):
    def group(sequence, **values):
        outer, inner = Dataset(), Dataset()
        inner.update(values)
        setattr(outer, sequence, [inner])
        return outer

    dataset = dicom_slice(VOLUME[::-1], 0, SPACING, "patient")
    del dataset.ImagePositionPatient, dataset.RescaleIntercept
    dataset.SharedFunctionalGroupsSequence = [
        group("PixelValueTransformationSequence", RescaleIntercept=-1024)
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        group("PlanePositionSequence", ImagePositionPatient=[0, 0, -at]) for at in range(5)
    ]
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(scans_in(tmp_path)[1][0].voxels, VOLUME)


def test_a_slice_cut_short_is_named(tmp_path):
    write_series(tmp_path)
    whole = (tmp_path / "IM2").read_bytes()
    for length in range(0, len(whole) - 1, 23):
        (tmp_path / "IM2").write_bytes(whole[:length])
        with pytest.raises(InputError, match="IM2"):
            sources, failures = find_scans(tmp_path, sorted(tmp_path.iterdir()))
            for message in failures.values():
                raise InputError(message)
            for source in sources:
                read_scan(source)


def test_nifti_in_any_axis_order_is_the_dicom_volume(tmp_path):
    write_series(tmp_path / "dicom")
    _, (dicom,) = scans_in(tmp_path / "dicom")
    upright = nibabel.Nifti1Image(VOLUME.T, axial_affine(SPACING))
    for order, flips in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        image = upright.as_reoriented(np.c_[order, flips])
        nibabel.save(image, tmp_path / "a.nii")
        scan = read_scan(tmp_path / "a.nii")
        np.testing.assert_array_equal(scan.voxels, VOLUME)
        np.testing.assert_array_equal(scan.grid.from_axial(scan.voxels), image.get_fdata())
        assert scan.grid.matches(dicom.grid) and scan.grid.spacing == SPACING
        place = tuple(scan.grid.index_to_axial(np.array([[1, 2, 3]]))[0])
        assert scan.voxels[place] == image.get_fdata()[1, 2, 3]


def test_nifti_slope_and_intercept(tmp_path):
    image = nibabel.Nifti1Image((VOLUME.T + 1024).astype(np.uint16), axial_affine(SPACING))
    image.header.set_slope_inter(1, -1024)
    nibabel.save(image, tmp_path / "a.nii.gz")
    scan = read_scan(tmp_path / "a.nii.gz")
    assert (scan.unit, scan.voxels.dtype) == ("HU", np.int16)
    np.testing.assert_array_equal(scan.voxels, VOLUME)


def test_the_ibsi_scan_is_the_same_in_both_formats(data):
    folder = data / "image/ct-slices/ibsi-lung-ct"
    _, (dicom,) = scans_in(folder / "dicom")
    nifti = read_scan(folder / "nifti/image/phantom.nii.gz")
    np.testing.assert_array_equal(dicom.voxels, nifti.voxels)
    assert read_labels(folder / "nifti/mask/mask.nii.gz", dicom.grid, "ct").any()


def test_a_mask_on_another_grid_is_refused_with_both_geometries(tmp_path):
    write_series(tmp_path / "a")
    _, (scan,) = scans_in(tmp_path / "a")
    labels = (VOLUME > 0).astype(np.uint8)
    shifted = axial_affine(SPACING)
    shifted[2, 3] = 2.5
    for voxels, affine, shown in (
        (labels[:, :6], axial_affine((2.5, 1.4, 0.8)), "16x6x5 voxels"),
        (labels, axial_affine((2.5, 1, 1)), "1x1x2.5 mm"),
        (labels, shifted, r"from \(0.0, 0.0, 2.5\)"),
    ):
        nibabel.save(nibabel.Nifti1Image(voxels.T, affine), tmp_path / "m.nii")
        with pytest.raises(InputError, match=rf"Mask: .*{shown}.*Image: 16x12x5 voxels of 0.8x0.7"):
            read_labels(tmp_path / "m.nii", scan.grid, "a")
    Image.fromarray(labels[0]).save(tmp_path / "m.png")
    with pytest.raises(InputError, match="Mask: 16x12 pixels"):
        read_labels(tmp_path / "m.png", scan.grid, "a")


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("p1", "p1.nii.gz"),
        ("p1_ct", "P1-seg.nii.gz"),
        ("volume-1", "segmentation-1.nii"),
        ("p1_0000", "p1.nii.gz"),
        ("p1/imaging", "p1/mask.nii.gz"),
        ("covid/p1", "p1_mask.png"),
        ("p1/study/series", "p1.nii.gz"),
    ],
)
def test_masks_are_found_by_name(tmp_path, image, mask):
    masks = MaskFolder(tmp_path, [tmp_path / name for name in (mask, "p11.png", "p01.png")])
    assert masks.find(image, by_folder=True) == [tmp_path / mask]
    assert masks.find("p2", by_folder=True) == []


def test_two_masks_for_one_image_are_refused(tmp_path):
    masks = MaskFolder(tmp_path, [tmp_path / "a_mask.png", tmp_path / "a_seg.png"])
    with pytest.raises(InputError, match="several masks"):
        masks.find("a")
