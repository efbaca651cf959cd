import csv
import math

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from medclf.core.errors import InputError, UsageError
from medclf.texture.sets import Settings, columns, measure, measure_volume

NAMES = columns(Settings(sets=("ibsi",)))


def ibsi(volume, mask=None, **settings):
    volume = np.array(volume, ndmin=3)
    mask = None if mask is None else np.array(mask, ndmin=3)
    values = measure_volume(volume, "HU", Settings(sets=("ibsi",), **settings), mask)
    return {name.removeprefix("ibsi_"): value for name, value in zip(NAMES, values, strict=True)}


def read(path):
    return np.asarray(nibabel.load(path).dataobj).T


def misses(values, data, table):
    """The features outside the tolerance, or the rounding, of the IBSI's reference values."""
    path = data / f"image/ibsi/ibsi_1_reference_values_{table}.csv"
    with path.open(encoding="utf-8-sig") as file:
        rows = {row["tag"]: row for row in csv.DictReader(file)}
    wrong = {}
    for tag, value in values.items():
        row = rows.get(tag) or rows.get(f"{tag}_2D_avg") or rows[f"{tag}_2D"]
        reference, tolerance = float(row["reference value"]), float(row["tolerance"])
        rounding = 0.5 * 10 ** (math.floor(math.log10(abs(reference))) - 2)
        if not abs(value - reference) <= (tolerance or rounding):
            wrong[tag] = value, reference, tolerance
    return wrong


@pytest.fixture(scope="module")
def tumour(data):
    folder = data / "image/ct-slices/ibsi-lung-ct/nifti"
    return read(folder / "image/phantom.nii.gz"), read(folder / "mask/mask.nii.gz")


@pytest.mark.parametrize("levels", [{"bin_width": 1}, {"bins": 6}])
def test_the_digital_phantom(data, levels):
    folder = data / "image/ibsi/digital-phantom"
    values = ibsi(
        read(folder / "image/phantom.nii.gz"), read(folder / "mask/mask.nii.gz"), **levels
    )
    assert len(values) == 103
    assert misses(values, data, "digital_phantom") == {}


def test_configuration_a(data, tumour):
    assert misses(ibsi(*tumour, bin_width=25, resegment=(-500, 400)), data, "config_A") == {}


def test_configuration_b(data, tumour):
    def to_2_mm(volume):
        """Bilinear, with the centres of both grids aligned, as the configuration prescribes."""
        old, step = np.array(volume.shape), np.array([1, 2 / 0.977, 2 / 0.977])
        new = np.ceil(old / step).astype(int)
        offset = (old - 1 - step * (new - 1)) / 2
        return ndimage.affine_transform(
            volume, np.diag(step), offset, tuple(new), float, order=1, mode="nearest"
        )

    image, mask = map(to_2_mm, tumour)
    values = ibsi(np.rint(image), mask >= 0.5, bins=32, resegment=(-500, 400))
    assert misses(values, data, "config_B") == {}


def test_values_that_can_be_worked_out_on_paper():
    values = ibsi([[1, 1, 2], [3, 2, 1]], bin_width=1)
    # Zones: three 1s, joined across a corner; two 2s, likewise; one 3.
    assert values["szm_z_perc"] == pytest.approx(3 / 6)
    assert values["szm_lze"] == pytest.approx((9 + 4 + 1) / 3)
    # 5 runs along the rows and each diagonal, 6 down the columns.
    assert values["rlm_r_perc"] == pytest.approx((5 + 5 + 5 + 6) / 24)
    differences = {1: 1 + 4 / 5 + 2 / 3, 2: 2 / 3 + 2 / 5, 3: 5 / 3}
    weighted = (3 * differences[1] + 2 * differences[2] + differences[3]) / 6
    assert values["ngt_coarseness"] == pytest.approx(1 / weighted)
    assert (values["ih_mode"], values["ih_max_grad"], values["ih_min_grad_g"]) == (1, -1, 1)


def test_zones_match_connected_components_on_random_pictures():
    rng = np.random.default_rng(0)
    for _ in range(40):
        picture = rng.integers(1, rng.integers(3, 7), rng.integers(2, 25, 2))
        mask = rng.random(picture.shape) < 0.8
        picture[0, 0], mask[0, :2] = 1, True
        zones = [
            (level, size)
            for level in range(1, 7)
            for size in np.bincount(
                ndimage.label((picture == level) & mask, np.ones((3, 3)))[0].ravel()
            )[1:]
        ]
        level, size = np.array(zones, float).T
        values = ibsi(picture, mask, bin_width=1)
        assert values["szm_lzlge"] == pytest.approx(np.mean(size**2 / level**2))
        assert values["szm_zs_var"] == pytest.approx(size.var())
        assert values["stat_p10"] == pytest.approx(np.percentile(picture[mask], 10))


@pytest.mark.parametrize("levels", [{"bin_width": 25}, {"bins": 32}])
def test_a_flat_region_is_finite(levels):
    values = ibsi(np.full((6, 7), -812.3), **levels)
    assert np.isfinite(list(values.values())).all()
    assert (values["stat_var"], values["ih_max"], values["ngt_coarseness"]) == (0, 1, 1e6)


def test_resegmenting_drops_pixels_and_anchors_the_bins():
    values = ibsi([[-900, -400, -300], [-400, -300, 900]], bin_width=100, resegment=(-500, 400))
    assert (values["stat_min"], values["stat_max"]) == (-400, -300)
    assert (values["ih_min"], values["ih_max"]) == (2, 3)


def test_a_region_left_empty_is_missing_and_spares_the_others():
    patches = np.stack([np.full((4, 4), -1000), np.arange(16).reshape(4, 4)])
    values = measure(patches, "HU", Settings(sets=("ibsi",), resegment=(-500, 400)))
    assert np.isnan(values[0]).all() and np.isfinite(values[1]).all()


def test_too_fine_a_bin_width_is_refused():
    with pytest.raises(InputError, match="limit is 4,096"):
        ibsi([[0, 1000], [5, 7]], bin_width=0.01)


@pytest.mark.parametrize(
    "settings",
    [{"bins": 1}, {"bins": 8, "bin_width": 2}, {"bin_width": 0}, {"resegment": "400,-500"}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(UsageError, match=r"--bin|--resegment"):
        Settings.of(settings)
