"""What holds for every texture set."""

import numpy as np
import pytest

from medclf.core.errors import InputError
from medclf.core.window import apply_window
from medclf.texture.sets import SETS, Settings, columns, measure

ALL = Settings(sets=tuple(SETS))


def patches(count, height=40, width=36, seed=0):
    rng = np.random.default_rng(seed)
    spread = rng.uniform(5, 400, (count, 1, 1))
    return (rng.normal(-600, spread, (count, height, width))).astype(np.int16)


def blobs(count, height=40, width=36):
    rng = np.random.default_rng(1)
    y, x = np.indices((height, width))
    radii, holes = rng.uniform(12, 20, (count, 1, 1)), rng.random((count, height, width)) < 0.1
    return (np.hypot(y - 20, x - 18) < radii) & ~(holes & (x < 12))


def test_no_column_name_is_used_twice():
    assert len(set(columns(ALL))) == 28 + 126 + 103


def test_pixels_outside_the_mask_change_nothing():
    hu, masks = patches(6), blobs(6)
    expected = measure(hu, "HU", ALL, masks)
    assert np.isfinite(expected).all()
    for outside in (0, -1024, 30000, patches(6, seed=5)):
        assert np.array_equal(measure(np.where(masks, hu, outside), "HU", ALL, masks), expected)


def test_no_pixel_value_stands_for_outside():
    grey = np.zeros((1, 12, 12), np.uint8)
    grey[0, :3] = 255
    values = dict(zip(columns(ALL), measure(grey, "8-bit", ALL, grey >= 0)[0], strict=True))
    assert values["mean"] == values["ibsi_stat_mean"] == 255 / 4


def test_a_rectangular_mask_gives_what_the_crop_would():
    hu, masks = patches(3), np.zeros((3, 40, 36), bool)
    masks[:, 5:30, 7:25] = True
    assert np.array_equal(measure(hu, "HU", ALL, masks), measure(hu[:, 5:30, 7:25], "HU", ALL))


@pytest.mark.parametrize("masks", [None, blobs(50)], ids=["whole", "masked"])
def test_a_row_does_not_depend_on_its_batch(masks):
    hu = patches(50)
    singly = [
        measure(hu[k : k + 1], "HU", ALL, None if masks is None else masks[k : k + 1])[0]
        for k in range(50)
    ]
    assert np.array_equal(measure(hu, "HU", ALL, masks), singly)


@pytest.mark.parametrize("name", SETS)
def test_a_region_that_holds_the_stated_square_has_every_feature(name):
    side, rng = SETS[name].square, np.random.default_rng(2)
    masks = rng.random((60, 20, 20)) < rng.uniform(0, 0.03, (60, 1, 1))
    for mask, (y, x) in zip(masks, rng.integers(0, 20 - side, (60, 2)), strict=True):
        mask[y : y + side, x : x + side] = True
    assert np.isfinite(measure(patches(60, 20, 20), "HU", Settings(sets=(name,)), masks)).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (3, 7), (4, 4), (4, 30)])
def test_features_that_fit_nowhere_are_missing(shape):
    values = dict(zip(columns(ALL), measure(patches(1, *shape), "HU", ALL)[0], strict=True))
    assert np.isfinite([values["mean"], values["ibsi_stat_mean"]]).all()
    assert np.isnan([values["laws_level"], values["lbp4_0"]]).all()


def test_an_empty_mask_and_an_empty_batch():
    assert np.isnan(measure(patches(1), "HU", ALL, np.zeros((1, 40, 36), bool))).all()
    assert measure(patches(0), "HU", ALL).shape == (0, len(columns(ALL)))


def test_features_frozen_in_8_bits_take_hu_through_the_window():
    hu, settings = patches(2), Settings(sets=tuple(SETS), unit="8-bit", window=(-600, 1500))
    grey = apply_window(hu, (-600, 1500))
    assert np.array_equal(measure(hu, "HU", settings), measure(grey, "8-bit", settings))


@pytest.mark.parametrize(
    ("unit", "settings", "message"),
    [
        ("8-bit", Settings(sets=("lung",), unit="HU"), "measured in Hounsfield"),
        ("unknown", Settings(), "Give --window"),
        ("unknown", Settings(window=(-600, 1500)), "is for Hounsfield"),
        ("HU", Settings(window=(624, 1400), window_unit="unknown"), "is for values of unknown"),
    ],
)
def test_pixels_in_another_unit_than_the_settings_are_refused(unit, settings, message):
    with pytest.raises(InputError, match=message):
        measure(np.ones((1, 9, 9), np.uint8), unit, settings)


def test_a_picture_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit is 16,777,216"):
        measure(np.broadcast_to(np.uint8(0), (1, 4097, 4096)), "8-bit", Settings())
