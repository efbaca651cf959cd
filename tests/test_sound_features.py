import numpy as np
import pytest
from scipy.stats import spearmanr

from medclf.sound.conditioning import condition
from medclf.sound.decomposition import decompose
from medclf.sound.features import measure
from medclf.sound.segments import SHORTEST_SECONDS, TASKS, Span, class_of, cut, slide

SAMPLE_RATE = 8000


def breath(seconds, seed=0):
    return np.cumsum(np.random.default_rng(seed).normal(size=round(seconds * SAMPLE_RATE)))


def features(samples, **options):
    signal = condition(samples, SAMPLE_RATE, **options)
    found = measure(signal, decompose(signal), [slice(0, len(signal))], **options)
    return {name: values[0] for name, values in found.items()}


def test_loudness_changes_no_feature():
    assert features(1e-4 * breath(1)) == pytest.approx(features(breath(1)), abs=1e-3)


def test_no_feature_follows_the_duration_of_a_steady_sound():
    durations = np.geomspace(0.5, 3, 150)
    table = [list(features(breath(each, seed)).values()) for seed, each in enumerate(durations)]
    assert max(abs(spearmanr(durations, column)[0]) for column in np.transpose(table)) < 0.35


def test_crackles_and_wheezes_raise_their_own_features():
    plain = breath(2)
    time = np.arange(len(plain)) / SAMPLE_RATE
    crackles = 60 * np.exp(-(time % 0.09) / 0.002) * np.sin(2 * np.pi * 500 * (time % 0.09))
    wheeze = 3 * np.sin(2 * np.pi * 420 * time)
    normal, crackling, wheezing = (features(plain + extra) for extra in (0, crackles, wheeze))
    assert crackling["peakedness_8"] > max(normal["peakedness_8"], wheezing["peakedness_8"]) + 0.5
    assert wheezing["tone_mean_4"] > max(normal["tone_mean_4"], crackling["tone_mean_4"]) + 1


@pytest.mark.parametrize("band", [(50.0, 2500.0), (50.0, 450.0), (20.0, 3000.0), (400.0, 800.0)])
def test_awkward_sounds_give_the_same_finite_features(band):
    time = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    click = (time == 0.5).astype(float)
    sounds = (breath(SHORTEST_SECONDS), np.sin(3000 * time), np.sign(np.sin(900 * time)), click)
    for samples in sounds:
        values = features(samples, band=band)
        assert values.keys() == features(breath(1)).keys()
        assert np.isfinite(list(values.values())).all()


def test_events_are_cut_to_the_window_and_to_the_recording():
    events = [Span(0, 2.9), Span(1.1, 4.1), Span(3, 10), Span(5, 18), Span(16, 25), Span(30, 40)]
    pieces = cut(events, 20, TASKS["disease"], 6)
    times = [[span[:2] for span in piece] for piece in pieces]
    assert times == [[], [(1.1, 4.1)], [(3, 9)], [(5, 11), (11, 17)], [(16, 20)], []]
    assert cut(events[:1], 20, TASKS["abnormal"], 6) == [events[:1]]


@pytest.mark.parametrize("task", TASKS.values())
def test_windows_are_equal_and_cover_the_recording(task):
    for duration in np.random.default_rng(0).uniform(0.1, 40, 200):
        spans = slide(duration, 6, task.step)
        assert np.ptp([end - start for start, end, _ in spans]) < 1e-9
        assert spans[0].start == 0
        assert duration - 0.6 <= spans[-1].end <= duration + 1e-9


@pytest.mark.parametrize(
    ("label", "task", "expected"),
    [
        ("Wheeze+Crackle", "cycle", "both"),
        ("crackles and wheezes", "cycle", "both"),
        ("Fine Crackle", "cycle", "crackle"),
        ("Rhonchi", "abnormal", "abnormal"),
        ("Cough", "cycle", "Cough"),
        ("Cough", "abnormal", None),
        ("URTI", "chronic", "non-chronic"),
        ("URTI", "disease", "URTI"),
    ],
)
def test_labels_become_a_tasks_classes(label, task, expected):
    assert class_of(label, TASKS[task]) == expected
