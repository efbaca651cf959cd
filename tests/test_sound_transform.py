import hashlib

import numpy as np
import pytest
from PIL import Image
from scipy.signal import butter, freqs

from medclf.core.errors import InputError, UsageError
from medclf.io.scalograms import COLOUR_MAPS, encode, read_levels
from medclf.sound.conditioning import BAND, SAMPLE_RATE, condition, gain
from medclf.sound.transform import column_power, decibels, frequencies, picture
from medclf.sound.wavelets import response

TIME = np.arange(6 * SAMPLE_RATE) / SAMPLE_RATE


def full_length_power(signal, rows):
    """The Morse transform from its formula, at every sample, then averaged over each column."""
    pad = len(signal) // 12
    spectrum = np.fft.rfft(np.pad(signal, pad, mode="reflect"))
    hertz = np.fft.rfftfreq(len(signal) + 2 * pad, 1 / SAMPLE_RATE)
    edges = np.rint(np.linspace(0, len(signal), 225)).astype(int)
    for centre in frequencies()[rows]:
        morse = 2 * (hertz / centre) ** 20 * np.exp(20 / 3 * (1 - (hertz / centre) ** 3))
        wave = np.fft.ifft(spectrum * morse, len(signal) + 2 * pad)[pad:-pad]
        yield np.add.reduceat(np.abs(wave) ** 2, edges[:-1]) / np.diff(edges)


def test_the_filter_is_scipys_butterworth_up_to_the_upper_edge():
    hertz = np.geomspace(5, 2500, 50)
    _, theirs = freqs(*butter(6, BAND, "bandpass", analog=True), hertz)
    np.testing.assert_allclose(gain(hertz, BAND), np.abs(theirs), rtol=1e-6)


@pytest.mark.parametrize("rate", [6000, 8000, 10_000, 11_025, 44_100, 44_101, 96_000])
def test_every_rate_gives_the_same_signal_without_delay(rate):
    def chord(time):
        return np.sin(2 * np.pi * 310 * time) + np.sin(2 * np.pi * 730 * time)

    time = np.arange(3 * rate) / rate
    noisy = 5 + chord(time) + np.sin(2 * np.pi * 8 * time) + np.sin(2 * np.pi * 2900 * time)
    expected = chord(1 + TIME[:SAMPLE_RATE])
    signal = condition(noisy, rate, keep=slice(rate, 2 * rate))
    np.testing.assert_allclose(signal, expected / np.abs(expected).max(), atol=2e-3)


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_a_constant_is_silence(value):
    assert not condition(np.full(8000, value), 8000).any()
    assert not picture(np.zeros(SAMPLE_RATE)).any()


def test_the_picture_is_that_of_a_full_length_transform():
    rng = np.random.default_rng(0)
    sound = np.cumsum(rng.normal(size=48_000)) * np.sin(np.arange(48_000) / 3000) ** 4
    sound[rng.integers(0, 48_000, 40)] += 60
    signal, rows = condition(sound, 8000), np.arange(0, 224, 7)
    truth = np.array(list(full_length_power(signal, rows)))
    power = column_power(signal)
    top = truth > 1e-6 * power.max()
    assert np.percentile(np.abs(10 * np.log10(power[rows] / truth))[top], 99) < 0.2
    errors = decibels(picture(signal))[rows] - 10 * np.log10(truth / power.max())
    assert np.percentile(np.abs(errors[top]), 99) < 0.3


@pytest.mark.parametrize("wavelet", ["morse", "morl", "mexh", "gaus4", "cgau3", "cmor1.5-1.0"])
@pytest.mark.parametrize("row", [20, 190])
def test_a_tone_lands_in_its_row_with_its_power(wavelet, row):
    tone = 0.5 * np.sin(2 * np.pi * frequencies()[row] * TIME[:SAMPLE_RATE])
    power = column_power(tone, wavelet=wavelet)[:, 18]
    assert abs(power.argmax() - row) <= (wavelet != "morse")
    assert power.max() == pytest.approx(0.25, rel=0.01)


def test_a_pywavelets_wavelet_gives_the_power_of_pywavelets():
    import pywt

    signal = condition(np.random.default_rng(1).normal(size=8000), 8000)
    centres = frequencies(rows=4)[1:3]
    waves, _ = pywt.cwt(signal, SAMPLE_RATE / centres, "cmor1.5-1.0", precision=16)
    theirs = (np.abs(waves) ** 2).reshape(2, -1, 441).mean(axis=2)
    ours = column_power(signal, wavelet="cmor1.5-1.0", rows=4, hop=441)[1:3]
    for row in range(2):
        assert np.corrcoef(ours[row, 5:-5], theirs[row, 5:-5])[0, 1] > 0.995


@pytest.mark.parametrize("wavelet", ["db4", "cmor", "cmor1-0", "cmor0-1", "nonsense", ""])
def test_a_wavelet_that_cannot_be_used_is_named(wavelet):
    with pytest.raises(UsageError, match="--wavelet"):
        response(wavelet)


@pytest.mark.parametrize("column", [1, 100, 222])
def test_a_click_lands_in_its_column(column):
    click = np.zeros(len(TIME))
    click[int((column + 0.5) * len(TIME) / 224)] = 1
    assert (picture(click)[:150].argmax(axis=1) == column).all()


def test_a_short_signal_fills_the_picture_without_blanks_or_seams():
    levels = picture(np.sin(2 * np.pi * 200 * TIME[: int(1.3 * SAMPLE_RATE)]))
    assert levels.shape == (224, 224)
    assert levels.max(axis=0).min() >= 250
    assert not levels[:60].any()


@pytest.mark.parametrize("colours", COLOUR_MAPS)
def test_levels_come_back_from_a_png_exactly(tmp_path, colours):
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    (tmp_path / "a.png").write_bytes(encode(levels, colours))
    with Image.open(tmp_path / "a.png") as image:
        np.testing.assert_array_equal(image.convert("RGB"), COLOUR_MAPS[colours][levels])
        image.convert("RGB").save(tmp_path / "rgb.png")
    for name in ("a.png", "rgb.png"):
        np.testing.assert_array_equal(read_levels(tmp_path / name), levels)


def test_the_colours_are_those_of_stored_scalograms_and_networks():
    digests = {name: hashlib.sha256(rgb).hexdigest()[:12] for name, rgb in COLOUR_MAPS.items()}
    assert digests == {
        "viridis": "f3633a8fab59",
        "hsv": "d7a83606339a",
        "jet": "a88099df8cb7",
        "hot": "98cd4105cf01",
        "gray": "72432263dbfe",
    }


def test_a_picture_of_other_colours_is_no_scalogram(tmp_path):
    Image.new("RGB", (4, 4), (90, 10, 10)).save(tmp_path / "photo.png")
    (tmp_path / "text.png").write_text("no picture")
    for name in ("photo.png", "text.png"):
        with pytest.raises(InputError, match=name):
            read_levels(tmp_path / name)
