import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.signal import argrelmax, argrelmin

from medclf.core.errors import InputError
from medclf.sound.conditioning import SAMPLE_RATE, condition
from medclf.sound.decomposition import choose, decompose, likeness
from medclf.sound.sifting import emd

TIME = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE


def tone(hertz):
    return np.sin(2 * np.pi * hertz * TIME)


def breath(seed, seconds=0.5):
    noise = np.random.default_rng(seed).normal(size=int(8000 * seconds))
    return condition(np.cumsum(noise), 8000)


def correlation(first, second):
    inner = slice(len(first) // 10, -len(first) // 10)
    return np.corrcoef(first[inner], second[inner])[0, 1]


@pytest.mark.parametrize("sifts", [None, 1, 10])
def test_any_signal_is_the_sum_of_its_parts(sifts):
    rng = np.random.default_rng(0)
    for length in [*range(12), *rng.integers(12, 3000, 60)]:
        noise = rng.normal(size=length)
        for signal in (noise, noise.cumsum(), noise.round(), noise.clip(-0.1, 0.1), 0 * noise):
            parts = emd(signal, sifts=sifts)
            assert len(parts) <= 10
            np.testing.assert_allclose(parts.sum(axis=0), signal, atol=1e-9)


def test_one_sift_subtracts_the_mean_of_scipys_splines():
    signal = breath(1)
    places = np.arange(len(signal))
    upper, lower = (
        CubicSpline(at, signal[at])(places) for (at,) in (argrelmax(signal), argrelmin(signal))
    )
    residue = emd(signal, modes=1, sifts=1)[1]
    np.testing.assert_allclose(residue[1000:-1000], (upper + lower)[1000:-1000] / 2, atol=1e-9)


def test_sifting_stops_at_the_first_relative_change_under_a_fifth():
    signal = 0.3 * tone(900) + tone(60)
    steps = [signal, *(emd(signal, modes=1, sifts=count)[0] for count in (1, 2))]
    changes = [np.sum((steps[i] - steps[i + 1]) ** 2) / np.sum(steps[i] ** 2) for i in (0, 1)]
    assert changes[0] > 0.2 > changes[1]
    np.testing.assert_array_equal(emd(signal, modes=1)[0], steps[2])


def test_two_tones_come_apart_and_the_louder_is_chosen():
    signal = 0.5 * tone(900) + tone(120)
    imfs = list(decompose(signal))
    assert correlation(imfs[0], tone(900)) > 0.999
    assert correlation(imfs[1], tone(120)) > 0.999
    _, number, score = choose(signal, imfs)
    assert number == 2
    assert score == pytest.approx(np.corrcoef(imfs[1], signal)[0, 1])


def test_the_choice_is_that_among_all_imfs_though_few_are_sifted():
    rng, unread = np.random.default_rng(0), 0
    for seed in range(60):
        hum, noise = rng.exponential(0.3, 2) ** 2
        signal = hum * tone(rng.uniform(50, 900)) + noise * breath(seed)
        imfs, all_imfs = iter(decompose(signal)), emd(signal)[:-1]
        scores = np.corrcoef(signal, all_imfs)[0, 1:]
        assert choose(signal, imfs)[1:] == (scores.argmax() + 1, pytest.approx(scores.max()))
        unread += len(list(imfs))
    assert unread > 100


@pytest.mark.parametrize("phase", np.linspace(0, 6, 7))
def test_a_tone_is_its_own_imf_up_to_both_ends(phase):
    signal = np.sin(2 * np.pi * 203 * TIME + phase)
    np.testing.assert_allclose(emd(signal, sifts=10)[0], signal, atol=0.01)


def test_the_ends_do_not_swing_out():
    for seed in range(20):
        assert np.abs(emd(breath(seed, 0.2), sifts=10)).max() < 1.5


def test_a_flat_top_is_one_extremum_and_a_stair_is_none():
    stairs = np.tile([0, 1, 1, 2, 2, 2, 1, 1, 0, -1, -1, -2, -2, -2, -1, -1], 20)
    np.testing.assert_allclose(emd(stairs, sifts=3)[0], stairs, atol=1e-12)


def test_fixed_sifts_agree_with_pyemd():
    from PyEMD import EMD

    signal = breath(2)
    theirs = EMD(FIXE=10).emd(signal, max_imf=3)
    ours = emd(signal, sifts=10)
    assert min(correlation(ours[mode], theirs[mode]) for mode in range(3)) > 0.99


@pytest.mark.parametrize("method", ["emd", "eemd", "ceemdan"])
@pytest.mark.parametrize("gain", [1e-6, 3e4])
def test_loudness_changes_nothing(method, gain):
    signal = breath(3, 0.2)
    loud, plain = (list(decompose(s, method, trials=3)) for s in (gain * signal, signal))
    np.testing.assert_allclose(np.array(loud) / gain, plain, atol=1e-8)


@pytest.mark.parametrize("method", ["eemd", "ceemdan"])
def test_an_ensemble_follows_its_seed_and_finds_both_tones(method):
    signal = (tone(900) + tone(100))[:4000]
    first, again, other = (decompose(signal, method, trials=8, seed=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first[0], other[0])
    assert len(first) <= 9
    for hertz in (900, 100):
        assert max(likeness(tone(hertz)[:4000], imf)[0] for imf in first) > 0.9


def test_without_an_imf_the_signal_itself_is_chosen():
    signal = tone(100)
    assert choose(signal, decompose(signal, "none"))[1:] == (None, None)
    assert not list(decompose(np.linspace(0, 1, 50)))


@pytest.mark.parametrize("signal", [[0.0, np.nan, 1.0], np.zeros((5, 2))])
def test_only_one_channel_of_finite_samples_is_sifted(signal):
    with pytest.raises(InputError, match="one channel of finite"):
        emd(signal)
