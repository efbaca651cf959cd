"""NIfTI, NRRD and MetaImage: voxels, geometry, units, limits and damage."""

import gzip
import itertools
import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from samples import damage
from volumes import SPACING, VOLUME, series, volume

import medclf
from medclf.core.errors import InputError
from medclf.ct.demo import axial_affine
from medclf.io import volumes
from medclf.io.nifti import nifti_bytes
from medclf.io.scans import find_scans, read_scan
from medclf.io.units import Told

NAMES = ["a.nii", "a.nii.gz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"]
RNG = np.random.default_rng(0)


def read_series(folder, **options):
    (source,), failures = find_scans(folder, sorted(folder.iterdir()), **options)
    assert not failures
    return read_scan(source)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_every_format_gives_the_scan_of_the_dicom_series(tmp_path, name, compress, monkeypatch):
    monkeypatch.setattr(volumes, "SLAB_VOXELS", 1000)
    grid = read_series(series(tmp_path / "dicom")).grid
    for dtype in (np.int16, np.int32, np.float32, np.float64):
        scan = read_scan(volume(tmp_path / name, VOLUME.astype(dtype), compress=compress))
        assert (scan.unit, scan.modality, scan.voxels.dtype) == ("HU", "CT", np.int16)
        assert np.array_equal(scan.voxels, VOLUME) and scan.grid.matches(grid)


@pytest.mark.parametrize("name", ["b.nrrd", "b.mha"])
def test_any_orientation_as_itk_writes_it(tmp_path, name):
    upright = read_scan(volume(tmp_path / "a.nrrd", start=(3, -20, 7)))
    image = SimpleITK.ReadImage(tmp_path / "a.nrrd")
    for letters in itertools.product("LR", "AP", "SI"):
        for order in itertools.permutations(letters):
            SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, "".join(order)), tmp_path / name)
            scan = read_scan(tmp_path / name)
            assert np.array_equal(scan.voxels, VOLUME) and scan.grid.matches(upright.grid)


def test_other_ways_to_write_a_header(tmp_path):
    grid = read_scan(volume(tmp_path / "a.nii")).grid
    steps = axial_affine(SPACING)[:3, :3].T
    header = {"space": "RAS", "space directions": steps, "space origin": [0, 0, 0]}
    nrrd.write(str(tmp_path / "b.nrrd"), VOLUME.T.astype(">i2"), header | {"encoding": "bzip2"})
    nibabel.save(nibabel.Nifti2Image(VOLUME.T, axial_affine(SPACING)), tmp_path / "c.nii")
    data = (tmp_path / "a.nii").read_bytes()
    (tmp_path / "d.NII.GZ").write_bytes(gzip.compress(data[:999]) + gzip.compress(data[999:]))
    (tmp_path / "e.raw").write_bytes(b"other data" + VOLUME.astype(">i2").tobytes())
    (tmp_path / "e.mhd").write_bytes(
        b"\xef\xbb\xbfDimSize=17 13 6\r\n\r\nElementSize = 0.8 0.7 2.5\r\nPosition = 0 0 0\r\n"
        b"ElementByteOrderMSB = True\r\nElementType = MET_SHORT\r\nHeaderSize = -1\r\n"
        b"ElementDataFile = e.raw"
    )
    for name in ("b.nrrd", "c.nii", "d.NII.GZ", "e.mhd"):
        scan = read_scan(tmp_path / name)
        assert np.array_equal(scan.voxels, VOLUME) and scan.grid.matches(grid), name


@pytest.mark.parametrize("name", ["../a.raw", "ABSOLUTE", "gone.raw", "LIST"])
def test_a_header_reads_only_a_file_beside_it(tmp_path, name):
    text = volume(tmp_path / "a.mhd", compress=False).read_text()
    (tmp_path / "in").mkdir()
    name = name.replace("ABSOLUTE", str(tmp_path / "a.raw"))
    (tmp_path / "in/b.mhd").write_text(text.replace("a.raw", name))
    with pytest.raises(InputError, match="not one file in its folder"):
        read_scan(tmp_path / "in/b.mhd")


def test_scans_with_equal_headers_are_told_apart_by_their_voxels(tmp_path):
    for name, voxels in (("p1", VOLUME), ("p2", VOLUME // 2)):
        volume(tmp_path / f"in/{name}/scan.mhd", voxels, compress=False)
    table = medclf.features(tmp_path / "in", sets="ibsi", output=tmp_path / "f.csv", jobs=1).table
    assert table["meta_digest"].n_unique() == table["ibsi_stat_mean"].n_unique() == 2


def _tissues(*parts):
    """Voxels of equal shares of tissues, each given by its mean and deviation."""
    return np.concatenate([RNG.normal(*part, (2, 20, 20)) for part in parts])


CHEST = _tissues((-1000, 10), (-850, 50), (40, 20)).round().clip(-1024)
MR = np.abs(_tissues((0, 10), (400, 60), (900, 80))).round()
VALUES = {
    "chest": (CHEST, "HU"),
    "padded": (np.r_[CHEST, np.full((9, 20, 20), -3024)], "HU"),
    "fat and muscle": (_tissues((-100, 15), (50, 15)), "HU"),
    "offset": (CHEST + 1024, "unknown"),
    "offset and padded": (np.r_[CHEST + 1024, np.full((2, 20, 20), -2000)], "unknown"),
    "MR": (MR, "unknown"),
    "MR with overshoot": (MR - 8, "unknown"),
    "MR filled round": (np.r_[MR, np.full((3, 20, 20), -1000)], "unknown"),
    "z-scores": ((MR - MR.mean()) / MR.std(), "unknown"),
    "phase": (RNG.integers(-4096, 4096, MR.shape), "unknown"),
    "SUV": (MR / 100, "unknown"),
    "Bq/ml": (MR * 20 - 900, "unknown"),
}


@pytest.mark.parametrize("kind", VALUES)
def test_only_values_that_show_it_are_hounsfield_units(tmp_path, kind):
    values, unit = VALUES[kind]
    path = volume(tmp_path / "a.nii", values.astype(np.float32))
    assert read_scan(path, Told(among_hu=True)).unit == unit
    assert [read_scan(path, Told(told)).unit for told in ("HU", "unknown")] == ["HU", "unknown"]


def test_a_stated_modality_outranks_the_values(tmp_path):
    path = volume(tmp_path / "a.mha")
    path.write_bytes(b"Modality = MET_MOD_MR\n" + path.read_bytes())
    pet = read_series(series(tmp_path / "pet", Modality="PT"), only_ct=False)
    assert [(s.unit, s.modality) for s in (read_scan(path), pet)] == [
        ("unknown", "MR"),
        ("unknown", "PT"),
    ]
    with pytest.raises(InputError, match="not in Hounsfield units"):
        read_scan(path, Told("HU"))


def test_real_mr_and_pet_are_not_hounsfield_units_and_ct_is(data):
    folder = data / "image"
    for unit, *patterns in (
        ("unknown", "pyradiomics-cases/*_image.nrrd", "sarcoma/*/PET_image*"),
        ("HU", "lidc-nodules/images/*", "sarcoma/*/CT_image*"),
    ):
        assert {read_scan(path).unit for one in patterns for path in folder.glob(one)} == {unit}


def test_projections_and_iodine_maps_are_no_scans(tmp_path):
    series(tmp_path / "ct")
    series(tmp_path / "mip", SeriesInstanceUID="1.2", ImageType=["DERIVED", "SECONDARY", "MIP"])
    series(tmp_path / "iodine", SeriesInstanceUID="1.3", RescaleType="MGML")
    sources, _ = find_scans(tmp_path, sorted(tmp_path.glob("*/*")))
    assert [source.name for source in sources] == ["ct"]


def test_slices_keep_their_places_where_some_are_missing(tmp_path):
    grid = read_series(series(tmp_path, without=(2, 3))).grid
    heights = grid.millimetres(np.outer(range(4), (1, 0, 0)))[:, 2]
    assert heights == pytest.approx([0, 2.5, 10, 12.5])
    even, places = grid.evenly()
    assert (even.spacing, even.shape, places.tolist()) == (SPACING, VOLUME.shape, [0, 1, 4, 5])


@pytest.mark.parametrize(("down", "code"), [((0, 1, 0), 1), ((0, 0.9397, -0.342), 0)])
def test_a_tilted_gantry_gives_no_qform(tmp_path, down, code):
    grid = read_series(series(tmp_path, ImageOrientationPatient=[1, 0, 0, *down])).grid
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(nifti_bytes(VOLUME.T, grid.affine)))
    assert image.header["qform_code"] == code and np.allclose(image.affine, grid.affine)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_volume_is_bad_or_reads_whole(tmp_path, name, compress, capfd):
    rng, path = np.random.default_rng(0), volume(tmp_path / name, compress=compress)
    has_checksum = name == "a.nii.gz" or (compress and name != "a.nii")
    for file in sorted(tmp_path.iterdir()):
        data = file.read_bytes()
        cuts = (data[:length] for length in rng.integers(len(data), size=15))
        for damaged in (*cuts, *(damage(data, rng) for _ in range(45))):
            file.write_bytes(damaged)
            try:
                scan = read_scan(path)
            except InputError as error:
                assert name in str(error)
                continue
            assert scan.voxels.size == VOLUME.size
            if has_checksum or data.startswith(damaged):
                assert np.array_equal(scan.grid.from_axial(scan.voxels), VOLUME.T)
        file.write_bytes(data)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("9000 9000 2", "over the limit"),
        ("1000 1000 2000", "over the limit"),
        ("1000 1000 1000", "shorter than its header"),
        ("4 4 4", "longer than its header"),
        ("4 4 4 4", "two or three axes"),
    ],
)
def test_a_header_is_not_believed_past_its_file_or_the_limits(tmp_path, sizes, message):
    zeros = bytes(2**22)
    (tmp_path / "a.mha").write_bytes(
        f"DimSize = {sizes}\nElementType = MET_SHORT\nCompressedData = True\n".encode()
        + b"ElementDataFile = LOCAL\n"
        + zlib.compress(zeros, 1)
    )
    (tmp_path / "a.nrrd").write_bytes(
        f"NRRD0004\ntype: short\nsizes: {sizes}\nencoding: gzip\n\n".encode()
        + gzip.compress(zeros, 1)
    )
    for name in ("a.mha", "a.nrrd"):
        with pytest.raises(InputError, match=message):
            read_scan(tmp_path / name)
