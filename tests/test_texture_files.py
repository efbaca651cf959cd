"""Texture from files as people save them, through the `features` job."""

import json
import re

import nibabel
import numpy as np
import polars as pl
import pytest
import tifffile
from PIL import Image

import medclf
from medclf.core.window import apply_window
from medclf.ct.demo import dicom_slice
from medclf.texture import demo as patterns
from medclf.texture.sets import Settings, columns, measure

ALL = ("classic", "lung", "ibsi")
HU = np.random.default_rng(0).normal(-600, 200, (40, 48)).clip(-1024).astype(np.int16)
GREY = apply_window(HU)
DISC = np.hypot(*(np.indices(HU.shape) - 20)) < 16


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("rois", "masks"):
        (tmp_path / name).mkdir()


def save(path, pixels):
    if path.endswith(".tif"):
        tifffile.imwrite(path, pixels)
    elif path.endswith(".dcm"):
        dicom_slice(pixels, 0, (1, 1, 1), "P1").save_as(path, enforce_file_format=True)
    else:
        Image.fromarray(pixels).save(path)


def table(source="rois", **options):
    path = medclf.features(source, jobs=1, **options).path
    return pl.read_csv(path, schema_overrides={"label": pl.String})


def values(frame, sets=("classic",)):
    return frame.select(columns(Settings(sets=sets))).to_numpy()


def expected(pixels, unit, sets=("classic",), mask=None):
    return measure(pixels[None], unit, Settings(sets=sets), None if mask is None else mask[None])


def test_every_format_of_one_picture_gives_one_row():
    colour = np.dstack([GREY] * 3)
    save("rois/grey.png", GREY)
    save("rois/rgb.png", colour)
    save("rois/rgba.png", np.dstack([colour, np.full_like(GREY, 255)]))
    save("rois/bitmap.bmp", GREY)
    save("rois/signed.tif", HU)
    save("rois/float.tif", HU.astype(np.float32))
    save("rois/slice.dcm", HU)
    found = values(table(sets=ALL), ALL)
    assert np.array_equal(found, np.repeat(expected(GREY, "8-bit", ALL), 7, axis=0))


def test_tiff_and_dicom_keep_their_hu():
    bone = np.where(DISC, HU, 1500).astype(np.int16)
    save("rois/signed.tif", bone)
    save("rois/slice.dcm", bone)
    frame = table(sets=ALL)
    assert np.array_equal(values(frame, ALL), np.repeat(expected(bone, "HU", ALL), 2, axis=0))
    assert frame["ibsi_stat_max"].to_list() == [1500, 1500]


def test_sizes_mix_in_one_folder_and_keep_their_order():
    pictures = [GREY, np.full((61, 61), 9, np.uint8), GREY[:20], 255 * DISC.astype(np.uint8), GREY]
    for number, picture in enumerate(pictures):
        save(f"rois/{number}.png", picture)
    found = values(table())
    assert np.isfinite(found).all()
    assert np.array_equal(found, np.vstack([expected(picture, "8-bit") for picture in pictures]))


def test_unsigned_16_bit_pixels_need_a_window():
    save("rois/offset.png", (HU + 1024).astype(np.uint16))
    save("rois/plain.png", GREY)
    with pytest.raises(medclf.InputError, match=r"offset\.png.*window="):
        table()
    assert np.array_equal(values(table(window="624,1400")), expected(GREY, "8-bit")[[0, 0]])


def test_plain_tissue_is_in_hu_only_among_ct_or_when_the_user_says_so():
    tissue = (np.abs(HU) // 10).astype(np.int16)
    save("rois/liver.tif", tissue)
    with pytest.raises(medclf.InputError, match=r"no known unit.*window=.*pixel_unit= HU"):
        table()
    assert table(sets="ibsi")["ibsi_ih_max"][0] == 32
    assert np.array_equal(values(table(pixel_unit="HU")), expected(tissue, "HU"))
    save("rois/lung.tif", HU)
    assert np.array_equal(values(table())[:1], expected(tissue, "HU"))


@pytest.mark.parametrize(("sets", "remedy"), [("classic", "window="), ("ibsi", "bins=")])
def test_images_are_not_all_measured_in_one_grey_level(sets, remedy):
    save("rois/a.dcm", (30 + HU % 10).astype(np.int16))
    with pytest.raises(medclf.InputError, match=f"30 to 39 HU.*{remedy}"):
        table(sets=sets)


def test_the_recipe_freezes_what_the_sets_use(tmp_path):
    save("rois/a.tif", HU)
    table(sets="classic,ibsi", levels=32, window="-600,1500")
    assert json.loads((tmp_path / "features.csv.recipe.json").read_text())["settings"] == {
        "sets": ["classic", "ibsi"], "levels": 32, "window": [-600, 1500], "window_unit": "HU",
        "unit": "HU", "bins": None, "bin_width": 25, "resegment": None, "masked": False,
        "roi_size": 40, "palette": False, "among_hu": True, "windowed": True,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("name", "options", "stated"),
    [
        ("a.png", {"levels": 32}, {"32 grey levels"}),
        ("a.tif", {}, {"mapped to 8 bits", "width 1400", "256 grey levels"}),
        ("a.tif", {"sets": "lung"}, set()),
        ("a.png", {"sets": "lung"}, {"width 1400"}),
        ("a.tif", {"sets": "ibsi", "resegment": "-900,0"}, {"bin size of 25 from -900"}),
    ],
)
def test_the_methods_state_only_the_settings_that_applied(tmp_path, name, options, stated):
    save(f"rois/{name}", GREY if name.endswith("png") else HU)
    table(**options)
    recipe = json.loads((tmp_path / "features.csv.recipe.json").read_text())
    methods = Settings.of(recipe["settings"]).traits().methods
    phrases = r"mapped to 8 bits|width 1400|\d+ grey levels|bin size of [^.]+|\d+ bins"
    assert set(re.findall(phrases, methods)) == stated


@pytest.mark.parametrize("options", [{"bins": 8}, {"sets": "lung", "levels": 32}])
def test_an_option_of_another_set_is_refused(options):
    save("rois/a.png", GREY)
    with pytest.raises(medclf.UsageError, match="does not apply"):
        table(**options)


def test_a_region_too_small_is_named_and_spares_its_batch():
    save("rois/tiny.png", GREY[:4, :4])
    save("rois/whole.png", GREY)
    with pytest.raises(medclf.InputError, match=r"tiny\.png.*5x5"):
        table()
    assert table(skip_bad=True)["id"].to_list() == ["whole"]


def test_one_picture_past_the_bin_limit_spares_its_batch():
    save("rois/narrow.tif", HU // 100)
    save("rois/wide.tif", HU)
    assert table(sets="ibsi", bin_width=0.1, skip_bad=True)["id"].to_list() == ["narrow"]


def test_masks_of_1_and_of_255_and_other_pixels_outside_give_the_same_row():
    for name, on, outside in (("a", 1, HU), ("b", 255, 0), ("c", 255, 3000)):
        save(f"rois/{name}.tif", np.where(DISC, HU, outside).astype(np.int16))
        save(f"masks/{name}_mask.png", DISC.astype(np.uint8) * on)
    frame = table(sets=ALL, mask="masks")
    assert frame["id"].to_list() == ["a", "b", "c"]
    assert np.array_equal(values(frame, ALL), expected(HU, "HU", ALL, DISC)[[0, 0, 0]])


def test_masks_beside_their_images_are_no_samples():
    save("rois/a.png", GREY)
    save("rois/a_mask.png", DISC)
    assert np.array_equal(values(table(mask="rois")), expected(GREY, "8-bit", mask=DISC))


def test_the_labels_of_a_mask_become_classes_and_a_speck_is_left_out():
    labels = np.where(DISC, 1, 2).astype(np.uint8)
    labels[0, 0] = 3
    save("rois/a.png", GREY)
    save("masks/a.png", labels)
    frame = table(mask="masks")
    assert frame.select("id", "label").rows() == [("a#1", "1"), ("a#2", "2")]
    assert np.array_equal(values(frame)[1:], expected(GREY, "8-bit", mask=labels == 2))


@pytest.mark.parametrize(
    ("name", "mask", "message"),
    [
        ("b", DISC[:30], "another grid.*48x30.*48x40"),
        ("b", DISC & False, "is empty"),
        ("b", GREY, "hard edges"),
        ("b", np.eye(40, 48, dtype=bool), "too thin"),
        ("other", DISC, r"b\.png: no mask"),
    ],
)
def test_a_mask_that_cannot_serve_is_refused(name, mask, message):
    for image in "ab":
        save(f"rois/{image}.png", GREY)
    save("masks/a.png", DISC)
    save(f"masks/{name}.png", mask)
    with pytest.raises(medclf.InputError, match=message):
        table(mask="masks")


def test_only_ibsi_measures_a_volume():
    nibabel.save(nibabel.Nifti1Image(np.dstack([HU, HU + 50]), np.eye(4)), "rois/scan.nii.gz")
    assert table(sets="ibsi")["ibsi_stat_mean"][0] == pytest.approx(HU.mean() + 25)
    with pytest.raises(medclf.InputError, match="medclf rois"):
        table()


def test_a_dicom_series_and_its_nifti_give_the_same_ibsi_values(data):
    folder = data / "image/ct-slices/ibsi-lung-ct"
    options = {"sets": "ibsi", "mask": folder / "nifti/mask", "resegment": "-500,400"}
    dicom, nifti = (table(folder / kind / "image", **options) for kind in ("dicom", "nifti"))
    assert np.array_equal(values(dicom, ("ibsi",)), values(nifti, ("ibsi",)))
    assert nifti["ibsi_ih_mean"][0] == pytest.approx(21.1, abs=0.1)  # IBSI's configuration A


def test_a_model_of_masked_regions_asks_for_masks(tmp_path):
    for number in range(8):
        save(f"rois/case{number}.png", np.where(DISC, GREY, GREY // 3) + np.uint8(number))
        save(f"masks/case{number}.png", np.where(DISC, 1, 2).astype(np.uint8))
    model = medclf.train(medclf.features("rois", mask="masks"), model="knn").path
    with pytest.raises(medclf.InputError, match="mask="):
        medclf.predict(model, "rois")
    verdicts = medclf.predict(model, "rois", mask="masks").table
    assert verdicts["predicted"].to_list() == ["1", "2"] * 8


def test_the_synthetic_patterns_can_be_learnt_but_not_perfectly(tmp_path):
    patterns.make(tmp_path / "demo", 0)
    patterns.run(tmp_path / "demo", medclf)
    frame = pl.read_csv(tmp_path / "demo/features.csv")
    assert (len(frame), frame["label"].n_unique(), frame["patient"].n_unique()) == (360, 6, 36)
    result = json.loads((tmp_path / "demo/report/metrics.json").read_text())["results"][0]
    assert 0.65 < result["metrics"]["accuracy"]["value"] < 0.95
