import numpy as np
import pytest
import texture_oracles as oracle

from medclf.core.errors import InputError, UsageError
from medclf.io.images import read_8bit
from medclf.texture.sets import Settings, columns, measure

NAMES = columns(Settings())
HARALICK = np.s_[5:19]


def classic(grey, levels=256, mask=None):
    masks = None if mask is None else mask[None]
    return measure(grey.astype(np.uint8)[None], "8-bit", Settings(levels=levels), masks)[0]


def named(grey, **arguments):
    return dict(zip(NAMES, classic(grey, **arguments), strict=True))


def awkward_pictures():
    rng = np.random.default_rng(0)
    y, x = np.indices((40, 48))
    apart = np.where(x < 24, rng.integers(0, 40, x.shape), rng.integers(200, 256, x.shape))
    return {
        "flat": np.full((16, 16), 90),
        "two levels": 255 * (rng.random((32, 32)) < 0.3),
        "stripes": x % 2 * 200,
        "wide stripes": y // 3 % 3 * 100,
        "checkerboard": (x + y) % 2 * 255,
        "noisy checkerboard": (x + y) % 2 * 150 + rng.integers(0, 100, x.shape),
        "disconnected levels": apart,
        "one odd pixel": np.where((x == 7) & (y == 9), 255, 0),
        "odd corner": np.where(x + y == 0, 255, 0),
        "ramp": np.tile(np.arange(256), (6, 1)),
        "diagonal ramp": 3 * (x + y) % 256,
        "white noise 61x61": rng.integers(0, 256, (61, 61)),
        "white noise 40x64": rng.integers(0, 256, (40, 64)),
        "smallest": rng.integers(0, 256, (5, 5)),
        "mirrored": np.hstack([apart, 255 - apart[:, ::-1]]),
    }


@pytest.fixture(scope="module")
def real(data):
    folder = data / "image"
    tiles = [read_8bit(path) for path in sorted(folder.glob("covid-rois/*/*/*.png"))[::60]]
    slices = sorted(folder.glob("ct-slices/nsclc*/*.dcm"))[2::3]
    return tiles + [read_8bit(path)[230:294, 100:164] for path in slices]


def test_the_columns_are_the_28_of_the_study():
    haralick = (
        "energy contrast correlation variance idm sum_average sum_variance sum_entropy entropy "
        "difference_variance difference_entropy imc1 imc2 mcc"
    )
    assert " ".join(NAMES) == (
        f"mean median std skewness kurtosis glcm_{haralick.replace(' ', ' glcm_')} "
        "laws_wave laws_wave_ri laws_ripple laws_ripple_ri laws_level "
        "psd_mean psd_std psd_median fractal_dimension"
    )


@pytest.mark.parametrize("levels", [256, 32])
@pytest.mark.parametrize("name", awkward_pictures())
def test_haralick_values_match_dense_matrices_on_awkward_pictures(name, levels):
    grey = awkward_pictures()[name]
    values = classic(grey, levels)
    assert np.isfinite(values).all()
    assert values[HARALICK] == pytest.approx(oracle.dense_haralick(grey, levels), abs=1e-6)


@pytest.mark.parametrize("levels", [256, 32])
def test_all_28_match_the_oracles_on_real_ct(real, levels):
    for grey in real:
        parts = [oracle.dense_haralick(grey, levels), oracle.laws(grey), oracle.spectrum(grey)]
        expected = np.hstack([oracle.moments(grey), *parts])
        assert classic(grey, levels) == pytest.approx(expected, abs=1e-6, rel=1e-12)


@pytest.mark.parametrize("levels", [256, 32])
def test_13_match_mahotas(real, levels):
    pytest.importorskip("mahotas")
    for grey in real:
        expected = oracle.mahotas_haralick(grey, levels)[:13]
        expected[5] += 2  # its levels count from 0
        assert classic(grey, levels)[HARALICK][:13] == pytest.approx(expected, abs=1e-6)


def test_random_pictures_and_masks_match_the_oracles():
    rng = np.random.default_rng(1)
    for _ in range(60):
        shape, levels = rng.integers(8, 30, 2), int(rng.choice([2, 3, 7, 32, 100]))
        grey = rng.choice(rng.integers(0, 256, rng.integers(2, 40)), shape)
        grey = np.sort(grey, axis=1) if rng.random() < 0.5 else grey
        mask = rng.random(shape) < rng.uniform(0.3, 1)
        mask[1:7, 2:8] = True
        parts = [oracle.dense_haralick(grey, levels, mask), oracle.laws(grey, mask)]
        expected = np.hstack([oracle.moments(grey[mask]), *parts])
        assert classic(grey, levels, mask)[:24] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("shape", [(61, 61), (40, 64), (64, 41), (16, 16), (200, 190)])
def test_the_half_spectrum_gives_what_the_whole_would(shape):
    grey = np.random.default_rng(2).integers(0, 256, shape)
    assert classic(grey)[24:] == pytest.approx(oracle.spectrum(grey), rel=1e-9)


def test_a_flat_picture_has_its_documented_values():
    ones = ("energy", "correlation", "idm", "mcc")
    expected = dict.fromkeys(NAMES, 0) | {f"glcm_{name}": 1 for name in ones}
    expected |= {"mean": 90, "median": 90, "glcm_sum_average": 182}
    expected |= {"laws_level": 90 * 256, "fractal_dimension": 2}
    assert named(np.full((20, 20), 90)) == pytest.approx(expected, abs=1e-12)


def test_wave_and_ripple_look_along_the_rows():
    values = named(np.tile([0, 0, 100, 100], (12, 3)))
    assert (values["laws_wave"], values["laws_wave_ri"]) == (16 * 200, 16 * 100)
    assert (values["laws_ripple"], values["laws_ripple_ri"]) == (16 * 200, 16 * 100)


def test_levels_change_the_cooccurrence_features_alone():
    grey = awkward_pictures()["white noise 61x61"]
    changed = np.array(NAMES)[classic(grey) != classic(grey, 32)]
    assert tuple(changed) == NAMES[HARALICK]


def brownian_surfaces(hurst, side, count):
    """Corners of larger surfaces made in the frequency domain, so that they do not wrap round."""
    noise = np.random.default_rng(3).normal(size=(count, 2 * side, 2 * side))
    frequency = np.hypot(np.fft.fftfreq(2 * side)[:, None], np.fft.rfftfreq(2 * side))
    frequency[0, 0] = np.inf
    heights = np.fft.irfft2(np.fft.rfft2(noise) * frequency ** -(hurst + 1))[:, :side, :side]
    heights -= heights.min(axis=(1, 2), keepdims=True)
    return np.rint(heights * 255 / heights.max(axis=(1, 2), keepdims=True)).astype(np.uint8)


@pytest.mark.parametrize("hurst", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_a_fractional_brownian_surface_has_dimension_3_minus_h(hurst):
    large = measure(brownian_surfaces(hurst, 256, 3), "8-bit", Settings(levels=2))[:, -1]
    assert large == pytest.approx(3 - hurst, abs=0.1)

    small = brownian_surfaces(hurst, 64, 40)
    disc = np.broadcast_to(np.hypot(*np.indices((64, 64)) - 31.5) < 32, small.shape)
    cut = disc & (np.indices((64, 64)).sum(axis=0) > 50)
    for masks in (None, disc, cut):
        dimensions = measure(small, "8-bit", Settings(levels=2), masks)[:, -1]
        assert dimensions.mean() == pytest.approx(3 - hurst, abs=0.1)


@pytest.mark.parametrize("levels", [1, 257, 2.5, "many"])
def test_levels_outside_the_scale_are_refused(levels):
    with pytest.raises(UsageError, match="--levels"):
        Settings.of({"levels": levels})


def test_wider_pixels_cannot_pass_as_8_bits():
    with pytest.raises(InputError, match="uint8"):
        measure(np.full((1, 8, 8), 300), "8-bit", Settings())
