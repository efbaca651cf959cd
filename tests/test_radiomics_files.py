"""`features --set radiomics` from files, and a study on its table."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from medclf.io.nifti import nifti_bytes
from medclf.io.recipes import read_recipe
from medclf.texture.radiomics import demo
from medclf.texture.radiomics.settings import Settings


def write(path, voxels, spacing=(1, 1, 2)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(nifti_bytes(voxels, np.diag([*spacing, 1.0])))


def ct(seed=0):
    scan = np.random.default_rng(seed).normal(40, 60, (20, 20, 12))
    scan[:4] -= 900
    return scan.astype(np.int16)


def mask_of(*boxes):
    mask = np.zeros((20, 20, 12), np.uint8)
    for number, box in enumerate(boxes, 1):
        mask[box] = number
    return mask


CUBE, SLAB, SPECK = np.s_[5:11, 5:11, 2:6], np.s_[12:18, 5:15, 8], np.s_[1, 1, 1]
MEASURE = ("features", "scans", "--mask", "masks", "--set", "radiomics")


def settings_of(table="features.csv"):
    return read_recipe(Path(table)).last.settings


def test_each_region_gets_a_row_and_a_speck_is_named(medclf_cli):
    write("scans/a.nii.gz", ct())
    write("masks/a.nii.gz", mask_of(CUBE, SLAB, SPECK))
    ran = medclf_cli(*MEASURE, "--spacing", "none", "--overlay")
    table = pl.read_csv("features.csv")
    assert table["id"].to_list() == ["a#1", "a#2"] and "region 3: texture needs two" in ran.err
    assert table["radiomics_morph_vol_approx"].to_list() == [288, 120]
    assert table["radiomics_stat_mean"][0] == pytest.approx(ct()[CUBE].mean())
    assert np.isfinite(table.select("^radiomics_.*$").to_numpy()).sum() == 2 * 165
    assert Path("features.overlay.html").read_text().count("<img") == 2
    medclf_cli(*MEASURE, "--spacing", "none", "--region", "2", "-o", "one.csv")
    assert pl.read_csv("one.csv")["radiomics_cm_contrast"][0] == table["radiomics_cm_contrast"][1]


@pytest.mark.parametrize(
    ("scan", "mask", "message"),
    [
        (ct(1), mask_of(), "the mask is empty"),
        (ct(1), mask_of(SPECK), "texture needs two voxels"),
        (ct(1) + np.int16(1024), mask_of(CUBE), "not in Hounsfield units"),
    ],
)
def test_a_scan_that_cannot_be_measured_is_a_bad_file(medclf_cli, scan, mask, message):
    for name, pair in {"a": (ct(), mask_of(CUBE)), "b": (scan, mask)}.items():
        write(f"scans/{name}.nii.gz", pair[0])
        write(f"masks/{name}.nii.gz", pair[1])
    assert message in medclf_cli(*MEASURE, "--spacing", "none", code=1).err
    medclf_cli(*MEASURE, "--spacing", "none", "--skip-bad")
    assert pl.read_csv("features.csv")["id"].to_list() == ["a"]


@pytest.mark.parametrize(
    ("scan", "frozen"),
    [
        (ct(), {"bins": None, "bin_width": 25, "bin_start": -1000, "ivh_bins": None}),
        (np.abs(ct()).astype(np.float32) / 77, {"bins": 32, "bin_width": None, "ivh_bins": 1000}),
    ],
)
def test_the_defaults_follow_the_scans_and_are_frozen(medclf_cli, scan, frozen):
    for name, thickness in {"a": 1, "b": 2, "c": 5}.items():
        write(f"scans/{name}.nii.gz", scan, (1, 1, thickness))
        write(f"masks/{name}.nii.gz", mask_of(CUBE), (1, 1, thickness))
    medclf_cli(*MEASURE)
    assert settings_of().items() >= (frozen | {"spacing": 1.3}).items()


def test_the_methods_state_only_the_settings_that_applied(medclf_cli):
    write("scans/a.nii.gz", ct())
    write("masks/a.nii.gz", mask_of(CUBE))

    def methods(*options):
        medclf_cli(*MEASURE, "--filters", "log", *options)
        return Settings.of(settings_of()).traits().methods

    full, few = methods(), methods("--families", "morph,stat", "--spacing", "none")
    for words in ("bin size of 25", "32 bins", "1,000 bins", "After resampling", "cut at 0.5"):
        assert words in full and words not in few
    assert "Contours" not in full and "marching cubes" in few


def test_a_second_readers_masks_may_cover_only_some_scans(medclf_cli):
    for name in "ab":
        write(f"scans/{name}.nii.gz", ct())
        write(f"masks/{name}.nii.gz", mask_of(CUBE))
    write("second/b.nii.gz", mask_of(SLAB))
    medclf_cli(*MEASURE, "--spacing", "none", "--second-mask", "second")
    table = pl.read_csv("features.csv")
    assert table["radiomics_morph_vol_approx"].to_list() == [288, 288]
    assert table["meta_retest_radiomics_morph_vol_approx"].to_list() == [None, 120]


def test_a_study_from_scans_to_other_patients(medclf_cli, monkeypatch):
    monkeypatch.setattr(demo, "PATIENTS", 40)
    demo.make(Path(), 0)
    medclf_cli(*MEASURE, "--labels", "labels.csv", "--perturb", "--filters", "log:1")
    table = pl.read_csv("features.csv")
    ratios = table["meta_retest_radiomics_morph_volume"] / table["radiomics_morph_volume"]
    assert 0.01 < ratios.log().std() < 0.4
    medclf_cli("train", "--model", "lasso", "--reduce", "icc+combat+uncorrelated")
    assert "columns have an ICC of 0.75" in medclf_cli("describe", "model.medclf").out
    other = ("other/scans", "--mask", "other/masks", "--labels", "other/labels.csv")
    medclf_cli("evaluate", "model.medclf", *other)
    metrics, page = json.loads(Path("report/metrics.json").read_text()), Path("report/report.html")
    assert metrics["results"][0]["metrics"]["auc"]["value"] > 0.7
    for words in ("olume alone", "fixed bin size of 25 from -1000", "sigma 1 mm", "cut at 0.5"):
        assert words in page.read_text()

    medclf_cli(
        "features",
        *other,
        "--set",
        "radiomics",
        "--spacing",
        "2",
        "--filters",
        "log:1",
        "-o",
        "coarse.csv",
    )
    coarse = pl.read_csv("coarse.csv")
    expected = roc_auc_score(coarse["label"] == "malignant", coarse["meta_baseline_volume"])
    assert metrics["against"]["auc"]["value"] == pytest.approx(expected, abs=0.005)
    assert "spacing" in medclf_cli("evaluate", "model.medclf", "coarse.csv", code=1).err
