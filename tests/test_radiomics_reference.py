"""The features in three dimensions against the IBSI's and PyRadiomics' published values."""

import ast
import csv
import math
import re
from collections import defaultdict
from pathlib import Path

import nibabel
import numpy as np
import pytest

import medclf
from medclf.io.recipes import read_recipe
from medclf.texture.radiomics.features import columns, completed, measure, volume_of
from medclf.texture.radiomics.filters import responses
from medclf.texture.radiomics.resampling import Volume, tight
from medclf.texture.radiomics.settings import Settings


def features(voxels, mask, stored=(1.0, 1.0, 1.0), unit="HU", **given):
    settings = completed(Settings.of(given), unit, whole=voxels.dtype.kind != "f")
    region = tight(tuple(slice(0, side) for side in mask.shape), mask > 0)
    values = measure(volume_of(voxels, stored, unit, settings), *region, settings)
    names = (name.removeprefix("radiomics_") for name in columns(settings))
    return dict(zip(names, values.tolist(), strict=True))


def read(path):
    return np.asarray(nibabel.load(path).dataobj).T


def misses(values, references):
    """The features outside their tolerance, which is the rounding where none is stated."""
    wrong = {}
    for tag, value in values.items():
        reference, tolerance = references[tag]
        rounding = 0.5 * 10 ** (math.floor(math.log10(abs(reference) or 1e-9)) - 2)
        if not abs(value - reference) <= (tolerance or rounding):
            wrong[tag] = value, reference, tolerance
    return wrong


def ibsi_values(data, table):
    path = data / f"image/ibsi/ibsi_1_reference_values_{table}.csv"
    with path.open(encoding="utf-8-sig") as file:
        return {
            row["tag"].removesuffix("_3D_avg").removesuffix("_3D"): (
                float(row["reference value"]),
                float(row["tolerance"]),
            )
            for row in csv.DictReader(file)
            if row["reference value"]
        }


@pytest.fixture(scope="module")
def tumour(data):
    folder = data / "image/ct-slices/ibsi-lung-ct/nifti"
    scan, mask = read(folder / "image/phantom.nii.gz"), read(folder / "mask/mask.nii.gz")
    return scan, mask, (3.0, 0.977, 0.977)


def test_the_digital_phantom(data):
    folder = data / "image/ibsi/digital-phantom"
    scan, mask = read(folder / "image/phantom.nii.gz"), read(folder / "mask/mask.nii.gz")
    values = features(
        scan.astype(np.int16), mask, (2.0, 2.0, 2.0), "unknown", bin_width=1, families="all"
    )
    assert len(values) == 169
    assert misses(values, ibsi_values(data, "digital_phantom")) == {}


CONFIGURATIONS = {
    "C": {"resegment": "-1000,400", "ivh_bin_width": 2.5},
    "D": {"outliers": 3, "bins": 32},
    "E": {
        "interpolation": "cubic",
        "resegment": "-1000,400",
        "outliers": 3,
        "bins": 32,
        "ivh_bins": 1000,
    },
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_the_configurations_of_the_ct_phantom(data, tumour, name):
    values = features(*tumour, spacing=2, families="all", **CONFIGURATIONS[name])
    assert misses(values, ibsi_values(data, f"config_{name}")) == {}


@pytest.mark.parametrize(
    ("test", "phantom", "name", "border"),
    [
        ("2_a", "impulse", "log:3", "zero"),
        ("2_b", "checkerboard", "log:5", "mirror"),
        ("2_c", "checkerboard", "log:5:2d", "mirror"),
        ("5_a_1", "impulse", "db2:LHL", "zero"),
        ("5_a_2", "impulse", "db2:LHL:rot", "zero"),
        ("6_a_1", "sphere", "coif1:HHL", "periodic"),
        ("6_a_2", "sphere", "coif1:HHL:rot", "periodic"),
        ("7_a_1", "checkerboard", "haar:LLL:2:rot", "mirror"),
        ("7_a_2", "checkerboard", "haar:HHH:2:rot", "mirror"),
    ],
)
def test_the_response_maps(data, test, phantom, name, border):
    folder = data / "image/ibsi/filters"
    volume = Volume(read(folder / f"phantoms/{phantom}.nii.gz"), (2.0,) * 3, (2.0,) * 3)
    (found,) = responses(volume, (slice(0, 64),) * 3, [name], border)
    reference = read(folder / f"maps/{test}-ValidCRM.nii.gz")
    assert np.abs(found - reference).max() <= 0.01 * np.ptp(reference)


def test_the_values_of_filtered_ct(data, tumour):
    values = features(
        *tumour,
        spacing=1,
        interpolation="cubic",
        resegment="-1000,400",
        filters="log:1.5,db3:LLH:rot",
        families="stat",
    )
    with (data / "image/ibsi/filters/reference_values.csv").open() as file:
        rows = list(csv.DictReader(file, delimiter=";"))
    prefixes = {"1.B": "", "3.B": "log_1p5_", "6.B": "db3_LLH_rot_"}
    references = {
        prefixes[row["filter_id"]] + row["feature_tag"]: (
            float(row["consensus_value"]),
            float(row["tolerance"]),
        )
        for row in rows
        if row["filter_id"] in prefixes
    }
    assert len(values) == 54
    assert misses(values, references) == {}


def guide_names():
    """PyRadiomics' names and ours, from the tables of the guide; those marked * differ a little."""
    names, text = {}, (Path(__file__).parents[1] / "docs/pyradiomics.md").read_text()
    for theirs, ours, pairs in re.findall(r"^\| `(\w+)_` \| `(\w+)_` \| (.+) \|$", text, re.M):
        for name, tag, mark in re.findall(r"(\w+) `(\w+)`(\*?)", pairs):
            names[f"original_{theirs}_{name}"] = f"{ours}_{tag}", bool(mark)
    return names


def recorded_cases(folder):
    cases = defaultdict(dict)
    for path in sorted(folder.glob("baseline/*.csv")):
        with path.open() as file:
            header, *rows = csv.reader(file)
        for column, case in enumerate(header[1:], 1):
            if path.stem != "baseline_shape2D":
                cases[case] |= {row[0]: row[column] for row in rows}
    return cases


@pytest.mark.parametrize("case", ["brain1", "breast1"])
@pytest.mark.parametrize("variant", ["", "_normalization", "_resegmentation"])
def test_the_recorded_values_of_pyradiomics(data, tmp_path, case, variant):
    folder = data / "image/pyradiomics-cases"
    recorded = recorded_cases(folder)[case + variant]
    said = ast.literal_eval(recorded["diagnostics_Configuration_Settings"])
    settings = {"bin_width": said.get("binWidth", 25), "bin_start": "multiple"}
    if said["normalize"]:
        settings["normalise"] = said["normalizeScale"]
    if said["resegmentRange"]:
        assert said["resegmentMode"] == "sigma"
        settings["outliers"] = said["resegmentRange"][1]
    row = medclf.features(
        folder / f"{case}_image.nrrd",
        mask=folder / f"{case}_label.nrrd",
        sets="radiomics",
        spacing="none",
        output=tmp_path / "features.csv",
        **settings,
    ).table.row(0, named=True)
    errors = {
        name: abs(row[f"radiomics_{tag}"] / float(recorded[name]) - 1)
        for name, (tag, differs) in guide_names().items()
        if name in recorded and not differs and float(recorded[name])
    }
    assert len(errors) > 85
    meshed = re.compile("MeshVolume|Surface|Sphericity")
    assert {n: e for n, e in errors.items() if e > (3e-3 if meshed.search(n) else 1e-5)} == {}


def test_a_series_with_contours_gives_the_features_of_its_nifti_copy(data, tmp_path):
    forms = [
        ("dicom/image", "dicom/mask", "a.csv"),
        ("nifti/image/phantom.nii.gz", "nifti/mask/mask.nii.gz", "b.csv"),
    ]
    folder = data / "image/ct-slices/ibsi-lung-ct"
    first, second = (
        medclf.features(folder / scan, mask=folder / mask, sets="radiomics", output=tmp_path / name)
        .table.select("^radiomics_.*$")
        .to_numpy()
        for scan, mask, name in forms
    )
    np.testing.assert_allclose(first, second, rtol=0.02)
    recorded = (read_recipe(tmp_path / name).last.settings for *_, name in forms)
    assert ["Contours" in Settings.of(r).traits().methods for r in recorded] == [True, False]
