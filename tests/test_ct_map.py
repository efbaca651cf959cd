import re
import shutil

import nibabel
import numpy as np
import polars as pl
import pytest
from PIL import Image

import medclf
from medclf.core.errors import InputError
from medclf.core.window import apply_window
from medclf.ct import demo as scans
from medclf.ct.phantom import PATTERNS, chest_phantom
from medclf.io.images import read_grey, read_mask

NEW = chest_phantom(0)  # the demo's new scan
NAMES = np.array(["normal", *PATTERNS.values()])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    scans.make(folder, 0)
    scans.run(folder, medclf)
    return folder


def agreement(labels, legend, slices=slice(None)):
    """The share of the true lung that is given its true class."""
    names = np.array(["", *pl.read_csv(legend)["label"]])
    return (names[labels] == NAMES[NEW.labels[slices]])[NEW.lungs[slices]].mean()


def volume(folder):
    return nibabel.load(next(folder.glob("*_labels.nii.gz")))


def test_a_new_scan_comes_back_as_a_map(demo):
    maps = demo / "predictions-maps"
    labels = np.asarray(volume(maps).dataobj).T
    np.testing.assert_allclose(volume(maps).affine, scans.axial_affine(NEW.spacing), atol=1e-5)
    assert agreement(labels, maps / "legend.csv") > 0.85
    assert (labels[~NEW.lungs] > 0).sum() < 0.05 * NEW.lungs.sum()

    row = pl.read_csv(demo / "predictions.csv").row(0, named=True)
    for value, name in pl.read_csv(maps / "legend.csv").rows():
        assert row[f"share_{name}"] == pytest.approx((labels == value).sum() / (labels > 0).sum())
    assert row["lung_ml"] == pytest.approx(NEW.lungs.sum() * np.prod(NEW.spacing) / 1000, rel=0.05)
    assert (maps / row["map"]).is_file()
    assert read_grey(next(maps.glob("*_overlay.png"))).pixels.shape[1] > 1000


def test_a_scan_from_a_very_different_scanner_gets_a_caution(demo, tmp_path):
    assert pl.read_csv(demo / "predictions.csv")["caution"][0] is None
    noisy = NEW.voxels + np.random.default_rng(0).normal(0, 150, NEW.voxels.shape).astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(noisy.T, scans.axial_affine(NEW.spacing)), tmp_path / "n.nii")
    found = medclf.predict(demo / "model.medclf", tmp_path / "n.nii", output=tmp_path / "m.csv")
    assert re.search(r"of the tiles .* \w+ is [-\d.]+, but was", found.table["caution"][0])


def test_the_labels_lie_on_the_scans_own_grid(demo, tmp_path):
    turn = [[2, -1], [0, 1], [1, -1]]
    image = nibabel.Nifti1Image(NEW.voxels.T, scans.axial_affine(NEW.spacing)).as_reoriented(turn)
    nibabel.save(image, tmp_path / "new.nii")
    folder = medclf.predict(
        demo / "model.medclf", tmp_path / "new.nii", output=tmp_path / "map", jobs=2
    ).path
    expected = volume(demo / "predictions-maps").as_reoriented(turn)
    np.testing.assert_allclose(volume(folder).affine, image.affine, atol=1e-4)
    np.testing.assert_array_equal(volume(folder).dataobj, expected.dataobj)
    assert (folder / "predictions.csv").is_file()


def test_a_map_leaves_room_for_missing_slices(demo, tmp_path):
    (tmp_path / "in").mkdir()
    for at in (0, 1, 3):
        dataset = scans.dicom_slice(NEW.voxels[at], at, NEW.spacing, "P1")
        dataset.save_as(tmp_path / f"in/{at}.dcm", enforce_file_format=True)
    medclf.predict(demo / "model.medclf", tmp_path / "in", output=tmp_path / "out", jobs=1)
    image = volume(tmp_path / "out")
    np.testing.assert_allclose(image.affine, scans.axial_affine(NEW.spacing), atol=1e-5)
    assert np.asarray(image.dataobj).any(axis=(0, 1)).tolist() == [True, True, False, True]


def test_resampling_and_the_window_are_repeated_on_the_new_scan(demo, tmp_path):
    tiles = medclf.rois(
        demo / "scans",
        output=tmp_path / "rois",
        mask=demo / "labels",
        classes=dict(enumerate(NAMES)),
        size=12,
        spacing=2,
        window="-600,1600",
    )
    table = medclf.features(tiles, output=tmp_path / "f.csv", levels=32)
    model = medclf.train(table, model="logistic", output=tmp_path / "m.medclf")
    folder = medclf.predict(model, demo / "new_scan", output=tmp_path / "map").path
    assert agreement(np.asarray(volume(folder).dataobj).T, folder / "legend.csv") > 0.8


def test_a_mask_takes_the_place_of_the_lungs(demo, tmp_path):
    region = (NEW.labels == 2).astype(np.uint8)
    nibabel.save(nibabel.Nifti1Image(region.T, scans.axial_affine(NEW.spacing)), tmp_path / "m.nii")
    table = medclf.predict(
        demo / "model.medclf", demo / "new_scan", output=tmp_path / "p.csv", mask=tmp_path / "m.nii"
    )
    row = pl.read_csv(table.path).row(0, named=True)
    assert row["lung_voxels"] == region.sum() and row["share_consolidation"] > 0.95


def test_a_slice_image_gets_a_picture_of_labels(demo, tmp_path):
    Image.fromarray(apply_window(NEW.voxels[2])).save(tmp_path / "a.png")
    folder = medclf.predict(demo / "model.medclf", tmp_path / "a.png", output=tmp_path / "map").path
    assert agreement(read_mask(folder / "a_labels.png"), folder / "legend.csv", 2) > 0.8


def test_patches_are_not_taken_for_scans(demo, tmp_path):
    patches = shutil.copytree(demo / "rois/emphysema", tmp_path / "patches")
    for source in (patches, demo / "rois"):
        table = pl.read_csv(
            medclf.predict(demo / "model.medclf", source, output=tmp_path / "p.csv").path
        )
        assert "predicted" in table.columns and len(table) == len(list(source.rglob("*.tif")))


def test_a_model_of_loose_rois_maps_with_their_size(demo, tmp_path, medclf_cli):
    for name in NAMES[1:]:
        shutil.copytree(demo / "rois" / name, tmp_path / "loose" / name)
    medclf.train(medclf.features("loose"), model="logistic")
    ran = medclf_cli("predict", "model.medclf", demo / "new_scan")
    assert ran.out == "predictions.csv\n" and "tiles of 16 pixels" in ran.err
    assert "knows no normal lung" in ran.err


def test_a_network_maps_a_scan(demo, tmp_path):
    pytest.importorskip("torch")
    model = medclf.train(
        demo / "rois", model="cnn", params={"epochs": 3}, output=tmp_path / "m.medclf", jobs=1
    )
    folder = medclf.predict(model, demo / "new_scan/002.dcm", output=tmp_path / "map", jobs=1).path
    assert agreement(np.asarray(volume(folder).dataobj).T[0], folder / "legend.csv", 2) > 0.7


def test_a_scan_without_lung_is_named(demo, tmp_path):
    nibabel.save(
        nibabel.Nifti1Image(np.full((128, 128, 2), 40, np.int16), np.eye(4)), tmp_path / "a.nii"
    )
    with pytest.raises(InputError, match=r"a\.nii: no lung was found"):
        medclf.predict(demo / "model.medclf", tmp_path / "a.nii", output=tmp_path / "p.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["a.nii"]
