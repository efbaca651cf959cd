import numpy as np
import pytest
import texture_oracles as oracle

from medclf.core.window import apply_window
from medclf.texture.sets import Settings, columns, measure

LUNG = Settings(sets=("lung",))


def lung(pixels, unit="HU", settings=LUNG):
    return dict(zip(columns(LUNG), measure(pixels[None], unit, settings)[0], strict=True))


def parenchyma(shape=(61, 61)):
    rng = np.random.default_rng(0)
    return -860 + rng.normal(0, 8, shape).cumsum(axis=0).clip(-60) + rng.uniform(-100, 100, shape)


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern` to floating")
@pytest.mark.parametrize("shape", [(61, 61), (40, 64), (9, 9)])
def test_values_match_scipy_scikit_image_and_pywavelets(shape):
    hu = parenchyma(shape)
    assert list(lung(hu).values()) == pytest.approx(oracle.lung(hu), rel=1e-6, abs=1e-5)


def test_low_attenuation_shares_count_pixels_strictly_below():
    values = lung(np.repeat([-1000, -950, -900, 0], 25).reshape(10, 10))
    assert [values[f"hu_below_{hu}"] for hu in (980, 950, 910, 856)] == [0.25, 0.25, 0.5, 0.75]


def test_a_flat_picture_has_no_response():
    values = lung(np.full((20, 20), -950))
    responses = ("gradient", "laplacian", "ridge", "wavelet")
    assert max(abs(value) for name, value in values.items() if name.startswith(responses)) < 1e-9
    assert values["lbp1_8"] == values["lbp4_8"] == values["lbp1_lucent_pit"] == 1
    assert (values["gauss4_p1"], values["gauss4_below_950"]) == (-950, 0)


def test_turning_and_mirroring_change_the_wavelet_bands_alone():
    hu = np.rint(parenchyma())
    kept = {name: value for name, value in lung(hu).items() if not name.startswith("wavelet")}
    for moved in (lung(np.rot90(hu)), lung(hu[::-1])):
        assert {name: moved[name] for name in kept} == pytest.approx(kept, abs=1e-5)


def test_8_bit_pictures_return_to_hu_through_the_window():
    hu = parenchyma()
    for window in ((-400, 1400), (-600, 1500)):
        values = lung(apply_window(hu, window), "8-bit", Settings(sets=("lung",), window=window))
        assert values["hu_mean"] == pytest.approx(hu.mean(), abs=0.2)


def test_hu_stored_with_an_offset_give_the_same_values():
    hu = np.rint(parenchyma())
    settings = Settings(sets=("lung",), window=(624, 1400), window_unit="unknown")
    assert lung((hu + 1024).astype(np.uint16), "unknown", settings) == lung(hu)
