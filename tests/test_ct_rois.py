import re
import shutil

import nibabel
import numpy as np
import polars as pl
import pytest
from PIL import Image

import medclf
from medclf.core.errors import InputError, UsageError
from medclf.core.window import apply_window
from medclf.ct import cutting as roi_cutting
from medclf.ct.demo import axial_affine, dicom_slice
from medclf.ct.phantom import chest_phantom
from medclf.ct.tiles import prepared_shape
from medclf.io.images import read_grey

PHANTOM = chest_phantom(1, slices=2, side=128)
CLASSES = "1=ground_glass,2=consolidation,3=emphysema"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def nifti(path, voxels=PHANTOM.voxels, spacing=PHANTOM.spacing):
    """In the axis order that most converters write, which is not DICOM's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nibabel.Nifti1Image(voxels.T, axial_affine(spacing))
    nibabel.save(nibabel.as_closest_canonical(image), path)
    return path


def series(folder, patient="MRN-4711", voxels=PHANTOM.voxels, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    for at, pixels in enumerate(voxels):
        dataset = dicom_slice(pixels, at, PHANTOM.spacing, patient)
        dataset.update(fields)
        dataset.save_as(
            folder / f"{fields.get('SeriesInstanceUID', '')}im{9 - at}", enforce_file_format=True
        )
    return folder


def picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def cut(source, output="rois", **options):
    folder = medclf.rois(source, output=output, jobs=1, **({"size": 8} | options)).path
    index = pl.read_csv(
        folder / "index.csv", schema_overrides={"label": pl.String, "patient": pl.String}
    )
    return index, np.array([read_grey(folder / path).pixels for path in index["path"]])


def crops(index, volume, size=8):
    places = index.select("meta_slice", "meta_row", "meta_column").rows()
    return np.array([volume[at, top : top + size, left : left + size] for at, top, left in places])


def test_tiles_are_lung_and_keep_their_hounsfield_units(tmp_path, medclf_cli):
    series(tmp_path / "scan")
    assert medclf_cli("rois", "scan", "--size", 8, "--stride", 5).out == "rois\n"
    index, tiles = cut("scan", stride=5)
    np.testing.assert_array_equal(tiles, crops(index, PHANTOM.voxels))
    assert len(index) > 100 and crops(index, PHANTOM.lungs).mean(axis=(1, 2)).min() > 0.65
    assert index.select("meta_scanner", "meta_kernel").unique().rows() == [
        ("Synthetic", "STANDARD")
    ]
    assert index["meta_position"].to_list() == (60 * index["meta_slice"]).to_list()
    assert "label" not in index.columns
    assert read_grey(tmp_path / "rois/contact_sheet.png").pixels.shape[1] > 600


def test_nothing_that_identifies_the_patient_is_written(tmp_path):
    private = {
        "PatientName": "Doe^Jane",
        "PatientBirthDate": "19570312",
        "InstitutionName": "St Elsewhere",
    }
    series(tmp_path / "scans/Doe_Jane", **private)
    nifti(tmp_path / "Doe_Jane.nii", PHANTOM.labels)
    index, _ = cut("scans/Doe_Jane", mask="Doe_Jane.nii")
    assert re.fullmatch("p-[0-9a-f]{12}-k[0-9a-f]{4}", index["patient"][0])
    for path in (tmp_path / "rois").rglob("*"):
        content = str(path.relative_to(tmp_path)).encode() + (
            path.read_bytes() if path.is_file() else b""
        )
        assert not re.search(b"Doe_J|Jane|19570312|Elsewhere|MRN-4711", content)


@pytest.mark.parametrize("spacing", [None, 2.0])
def test_dicom_and_nifti_give_the_same_features(tmp_path, spacing):
    tables = []
    for name, source in (("a", series(tmp_path / "scan")), ("b", nifti(tmp_path / "scan.nii.gz"))):
        folder = medclf.rois(source, output=name, size=16, spacing=spacing)
        table = pl.read_csv(medclf.features(folder, output=f"{name}.csv").path)
        tables.append(
            table.select("meta_slice", "meta_row", pl.exclude("id", "patient", "path", "^meta_.*$"))
        )
    assert len(tables[0]) > 5 and tables[0].width == 30 and tables[0].equals(tables[1])


def test_mask_labels_become_classes(tmp_path):
    nifti(tmp_path / "scans/p1.nii.gz")
    nifti(tmp_path / "labels/p1_seg.nii.gz", PHANTOM.labels)
    index, _ = cut("scans", mask="labels", stride=4)
    shares = (
        crops(index, PHANTOM.labels) == index["label"].cast(int).to_numpy()[:, None, None]
    ).mean(axis=(1, 2))
    assert set(index["label"]) == {"1", "2", "3"} and shares.min() >= 0.8
    np.testing.assert_allclose(index["meta_purity"], shares, atol=1e-3)

    named, _ = cut("scans", mask="labels", stride=4, classes="0=normal,1=dense,2=dense")
    normal = named.filter(label="normal")
    assert set(named["label"]) == {"normal", "dense"}
    assert crops(normal, PHANTOM.lungs & (PHANTOM.labels == 0)).mean(axis=(1, 2)).min() > 0.65


def test_a_mask_of_0_and_255_is_one_of_0_and_1(tmp_path):
    picture(tmp_path / "a.png", apply_window(PHANTOM.voxels[0]))
    for value in (1, 255):
        picture(tmp_path / f"m{value}.png", PHANTOM.lungs[0] * np.uint8(value))
    for classes in (None, "1=lung"):
        one, other = (cut("a.png", mask=f"m{value}.png", classes=classes)[0] for value in (1, 255))
        assert len(one) > 20 and one.equals(other)


def test_a_mask_on_another_grid_stops_the_command(tmp_path, medclf_cli):
    nifti(tmp_path / "ct.nii")
    nifti(tmp_path / "mask.nii", PHANTOM.labels, (60, 1, 1))
    ran = medclf_cli("rois", "ct.nii", "--mask", "mask.nii", code=1)
    assert "1x1x60 mm" in ran.err and "2.6562x60 mm" in ran.err and not ran.out
    assert not (tmp_path / "rois").exists()


def test_pictures_label_single_slices_of_a_series(tmp_path):
    series(tmp_path / "scans/a")
    picture(tmp_path / "labels/a/im8.png", PHANTOM.labels[1])
    index, tiles = cut("scans", mask="labels", classes=f"0=normal,{CLASSES}", stride=4)
    assert set(index["meta_slice"]) == {1} and index["label"].n_unique() == 4
    assert tiles[index["label"] == "consolidation"].mean() > -200


def test_a_picture_is_turned_with_its_dicom_slice(tmp_path):
    prone = {"ImageOrientationPatient": [-1, 0, 0, 0, -1, 0]}
    series(tmp_path / "scan", voxels=PHANTOM.voxels[:1, ::-1, ::-1], **prone)
    picture(tmp_path / "mask.png", PHANTOM.labels[0, ::-1, ::-1])
    index, tiles = cut("scan/im9", mask="mask.png", stride=4)
    assert tiles[index["label"] == "2"].mean() > -200


def test_a_mask_goes_to_the_series_on_whose_grid_it_lies(tmp_path):
    series(tmp_path / "scans/a")
    series(tmp_path / "scans/a", voxels=PHANTOM.voxels[:, ::2, ::2], SeriesInstanceUID="1.2")
    nifti(tmp_path / "labels/a.nii", PHANTOM.labels)
    index, tiles = cut("scans", mask="labels")
    np.testing.assert_array_equal(tiles, crops(index, PHANTOM.voxels))


def test_masks_beside_their_scans(tmp_path, caplog):
    for name in ("ann", "bob", "eve"):
        nifti(tmp_path / f"data/{name}/ct.nii")
    for name in ("ann", "bob"):
        nifti(tmp_path / f"data/{name}/mask.nii", PHANTOM.labels)
    assert set(cut("data", mask="data")[0]["patient"]) == {"ann", "bob"}
    assert "1 scan(s) have no mask" in caplog.text


def test_a_table_of_coordinates(tmp_path):
    series(tmp_path / "scans/a")
    stored = nibabel.load(nifti(tmp_path / "scans/b.nii")).get_fdata()
    table = tmp_path / "points.csv"
    table.write_text("Scan;Slice;Row;Column;Label\nMRN-4711;1;60;30;=x\nb.nii;0;50;90;../y\n")
    index, tiles = cut("scans", coordinates=table)
    np.testing.assert_array_equal(
        tiles, [PHANTOM.voxels[1, 56:64, 26:34], PHANTOM.voxels[0, 46:54, 86:94]]
    )
    assert not any(path.startswith(".") for path in index["path"])
    assert pl.read_csv(medclf.features("rois").path)["label"].to_list() == ["'=x", "../y"]

    table.write_text("scan,x,y,z,patient\nb,30,70,1,ann\n")
    index, tiles = cut("scans", coordinates=table)
    assert tiles[0, 4, 4] == stored[30, 70, 1] and index["patient"].to_list() == ["ann"]
    for row, message in (
        ("b,2,70,1,p", "row 1: a tile of 8 pixels"),
        ("c,30,70,1,p", "row 1, column scan: 'c' names 0"),
        ("b,-30.5,70,1,p", "row 1, column x"),
        ("b,30,70,1,p\nb,30,70,1,q", "row 2: an earlier row"),
    ):
        table.write_text(f"scan,x,y,z,label\n{row}\n")
        with pytest.raises(InputError, match=message):
            cut("scans", coordinates=table)


@pytest.mark.parametrize(
    ("names", "options", "patients", "labels"),
    [
        (["ann/1", "ann/2", "bob/1"], {}, ["ann", "ann", "bob"], None),
        (["ann/v1/1", "ann/v2/1", "bob/v1/1"], {}, ["ann", "ann", "bob"], None),
        (["train/ann/1", "test/bob/1"], {}, ["bob", "ann"], None),
        (["case1_a", "Case-1_b", "case2_a"], {}, ["patient1", "patient1", "patient2"], None),
        (["x_1", "x_2", "y_1"], {"patient_pattern": "^[a-z]"}, ["x", "x", "y"], None),
        (
            ["ill/ann/1", "well/bob/1"],
            {"layout": "label/patient/file"},
            ["ann", "bob"],
            ["ill", "well"],
        ),
        (["a", "b"], {"labels": "labels.csv"}, ["007", "7"], ["ill", "well"]),
        (["a", "b"], {}, ["a", "b"], None),
    ],
)
def test_patients_and_labels_of_slice_images(tmp_path, names, options, patients, labels):
    (tmp_path / "labels.csv").write_text("file,patient,label\na,007,ill\nb,7,well\n")
    for name in names:
        picture(tmp_path / f"scans/{name}.png", np.zeros((8, 8), np.uint8))
    index, _ = cut("scans", lungs="none", **options)
    assert index["patient"].to_list() == patients
    assert (index["label"].to_list() if "label" in index.columns else None) == labels


def test_two_scans_of_one_patient_are_one_patient(tmp_path):
    series(tmp_path / "scans/before")
    series(tmp_path / "scans/after", SeriesInstanceUID="1.2")
    index, _ = cut("scans")
    assert (index["patient"].n_unique(), index["meta_scan"].n_unique()) == (1, 2)


def test_windows_and_equalisation(tmp_path):
    nifti(tmp_path / "a.nii")
    for name, window in (
        ("high", (-400, 1400)),
        ("low", (-800, 1000)),
        ("-600,1500", (-600, 1500)),
    ):
        index, tiles = cut("a.nii", window=name, lungs="study")
        np.testing.assert_array_equal(tiles, apply_window(crops(index, PHANTOM.voxels), window))
    plain, spread = (cut("a.nii", window="high", equalise=wanted)[1] for wanted in (False, True))
    order = np.argsort(plain, axis=None)
    assert (
        np.corrcoef(plain.ravel()[order], spread.ravel()[order])[0, 1] > 0.7
        and (plain != spread).any()
    )


def test_resampling_brings_scans_to_one_spacing(tmp_path):
    nifti(tmp_path / "scans/coarse.nii")
    fine = PHANTOM.voxels.repeat(2, axis=1).repeat(2, axis=2)
    nifti(tmp_path / "scans/fine.nii", fine, np.divide(PHANTOM.spacing, (1, 2, 2)))
    assert cut("scans")[0]["meta_spacing"].n_unique() == 1
    assert cut("scans", spacing="none")[0]["meta_spacing"].n_unique() == 2
    index, _ = cut("scans", spacing=2.5)
    counts = index["patient"].value_counts()["count"]
    assert set(index["meta_spacing"]) == {2.5} and counts.max() - counts.min() <= 2


def test_a_model_of_one_pixel_size_resamples_a_scan_of_another(tmp_path):
    nifti(tmp_path / "scans/a.nii")
    tiling = medclf.rois("scans", size=8, jobs=1).recipe.stages[-1].settings
    size = tiling.usual_spacing
    assert prepared_shape(tiling, (100, 100), (size * 1.005,) * 2) == (100, 100)
    assert prepared_shape(tiling, (100, 100), (size * 2,) * 2) == (200, 200)


def test_offset_values_need_a_window_of_their_own(tmp_path):
    nifti(tmp_path / "hu/a.nii")
    offset = PHANTOM.voxels + np.int16(1024)
    offset[:, :2] = -2000
    nifti(tmp_path / "scans/a.nii", offset)
    for window in (None, "high"):
        with pytest.raises(InputError, match="window="):
            cut("scans", window=window)
    found, right = cut("scans", window="624,1400")[0], cut("hu", window="high")[0]
    assert len(found) == pytest.approx(len(right), rel=0.2)


def test_an_emptied_slice_is_a_bad_file(tmp_path):
    (series(tmp_path / "scans") / "im9").write_bytes(b"")
    (tmp_path / "scans/README").touch()
    with pytest.raises(InputError, match=r"1 of 2 input.*\n.*im9: is empty"):
        cut("scans")


def test_files_added_to_an_output_folder_are_read_or_named(tmp_path, caplog):
    nifti(tmp_path / "scans/a.nii")
    tiles = len(cut("scans", output="data/normal")[0])
    for label in ("normal", "ill"):
        picture(tmp_path / f"data/{label}/mine.png", np.eye(8, dtype=np.uint8))
    assert set(medclf.features("data", jobs=1).table["id"]) == {"ill/mine", "normal/mine"}
    assert "what medclf wrote into normal is not read" in caplog.text
    assert len(medclf.features("data/normal", jobs=1).table) == tiles
    assert "1 file(s) are not in its index.csv, and are not read (mine.png)" in caplog.text


def test_one_bad_scan_stops_the_output_unless_skipped(tmp_path):
    series(tmp_path / "scans/good")
    (tmp_path / "scans/bad.dcm").write_bytes((tmp_path / "scans/good/im9").read_bytes()[:300])
    for clutter in (".DS_Store", "._x.png", "Thumbs.db", "README"):
        (tmp_path / "scans" / clutter).write_text("x")
    with pytest.raises(InputError, match=r"1 of 2.*\n.*bad\.dcm"):
        cut("scans")
    assert not (tmp_path / "rois").exists() and len(cut("scans", skip_bad=True)[0])


def test_the_result_does_not_depend_on_jobs_or_place(tmp_path):
    for name in "abc":
        nifti(tmp_path / f"scans/{name}.nii")
    shutil.copytree("scans", "moved")
    medclf.rois("scans", output="one", size=16, jobs=1)
    medclf.rois("moved", output="two", size=16, jobs=2)
    assert (tmp_path / "one/.medclf-files").read_text() == (
        tmp_path / "two/.medclf-files"
    ).read_text()


def test_no_tile_and_too_many_tiles(tmp_path, monkeypatch):
    nifti(tmp_path / "a.nii")
    with pytest.raises(InputError, match="No tile of 200 pixels"):
        cut("a.nii", size=200)
    monkeypatch.setattr(roi_cutting, "MAX_TILES", 100)
    with pytest.raises(InputError, match="Raise stride="):
        cut("a.nii", stride=1)


@pytest.mark.parametrize(
    "options",
    [
        {"size": 2},
        {"stride": 0},
        {"purity": 80},
        {"purity": float("nan")},
        {"spacing": 0},
        {"lungs": "otsu"},
        {"window": "lung"},
        {"classes": "1=a"},
        {"classes": "a,b", "mask": "m"},
        {"classes": "1=a,1=b", "mask": "m"},
        {"coordinates": "c", "mask": "m"},
    ],
)
def test_wrong_options(options):
    with pytest.raises(UsageError, match=f"{next(iter(options))}="):
        medclf.rois("scans", **options)


def test_the_covid_slices_give_the_published_tiles(data):
    folder = data / "image/ct-patches/covid19-medseg"
    _, tiles = cut(
        folder / "Imgs", mask=folder / "GT", size=32, classes="1=ground_glass,2=consolidation"
    )
    published = [read_grey(path).pixels for path in (data / "image/covid-rois").rglob("*.png")]
    assert sorted(tile.tobytes() for tile in tiles) == sorted(tile.tobytes() for tile in published)
