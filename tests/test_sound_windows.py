"""Windows, recordings' own labels, quality, and pictures that do not show an event's length."""

import json

import numpy as np
import polars as pl
import pytest
import soundfile
from scipy.signal import lfilter

import medclf
from medclf.core.errors import UsageError
from medclf.core.events import warnings_heard
from medclf.core.metrics import Tally, tally
from medclf.io.scalograms import read_levels
from medclf.sound.annotations import read_annotations
from medclf.sound.conditioning import SPECTRAL_RATE, condition
from medclf.sound.defaults import BAND
from medclf.sound.quality import quality_of
from medclf.sound.scores import icbhi_score, sprsound_score
from medclf.sound.segments import Span, label_windows, slide
from medclf.sound.synthetic import SAMPLE_RATE, breathing
from medclf.sound.tracks import Frames

SOUND = breathing(["normal"] * 8, np.random.default_rng(0))[0][: 10 * SAMPLE_RATE]
TIME = np.arange(len(SOUND)) / SAMPLE_RATE
NOISE = np.random.default_rng(1).normal(size=len(SOUND))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, samples=SOUND[: 4 * SAMPLE_RATE], marks=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, SAMPLE_RATE)
    if isinstance(marks, dict):
        path.with_suffix(".json").write_text(json.dumps(marks))
    elif marks is not None:
        path.with_suffix(".txt").write_text(marks)
    return path


def measured(source, **options):
    return medclf.features(source, sets="audio", jobs=1, **{"task": "abnormal"} | options).table


def test_windows_take_the_class_of_the_events_that_cover_them(tmp_path):
    path = save(tmp_path / "a.wav", marks="0\t1\tnormal\n2.1\t2.6\twheeze\n")
    table = measured(path, task="cycle")
    assert table.filter(meta_segment="event")["label"].to_list() == ["normal", "wheeze"]
    windows = table.filter(meta_segment="window")
    assert windows["meta_start"].to_list() == [0, 0.5, 1, 1.5, 2, 2.5, 3]
    assert windows["label"].to_list() == ["normal"] * 3 + ["wheeze"] * 2 + ["normal"] * 2
    assert windows.filter("meta_unsure")["meta_start"].to_list() == [1, 2.5, 3]


def test_where_only_adventitious_sounds_are_marked_the_rest_is_normal(tmp_path):
    windows = measured(save(tmp_path / "a.wav", marks="2\t2.5\twheeze\n"), segments="windows")
    assert "meta_unsure" not in windows
    assert windows["label"].to_list().count("normal") == 5


def test_labelling_agrees_with_trying_each_event_on_each_window():
    rng = np.random.default_rng(0)
    for _ in range(100):
        windows = slide(rng.uniform(0.2, 9), int(rng.integers(1, 3)), 0.5)
        times = np.sort(rng.uniform(0, 9, (rng.integers(4), 2)))
        found = label_windows(windows, [Span(*each, "wheeze") for each in times], doubtful=False)
        for (start, end, label), _ in found:
            shares = [(min(b, end) - max(a, start)) / min(b - a, end - start) for a, b in times]
            assert (label == "wheeze") == (max(shares, default=0) >= 0.5)


def test_a_recordings_own_label_counts_without_events(tmp_path):
    labels = ["Normal", "CAS", "DAS", "CAS & DAS", "Poor Quality"]
    for number, label in enumerate(labels):
        marks = {"record_annotation": label, "event_annotation": []}
        save(tmp_path / f"in/40{number}_4.4_1_p1_4{number}.wav", SOUND[number:SAMPLE_RATE], marks)
    with warnings_heard() as heard:
        table = measured("in", task="cycle")
    assert table["label"].to_list() == ["normal", "wheeze", "crackle", "both"]
    assert table["meta_recording_label"].equals(table["label"])
    assert "poor quality are left out: 404" in " ".join(heard)


def test_annotations_change_no_windows_features(tmp_path):
    sound = np.tile(SOUND, 2)
    plain = measured(save(tmp_path / "a/a.wav", sound), window_seconds=1)
    marked = measured(save(tmp_path / "b/a.wav", sound, "7\t12.5\twheeze\n"), window_seconds=1)
    features = pl.exclude("id", "path", "label", "^meta_.*$")
    assert marked.filter(meta_segment="window").select(features).equals(plain.select(features))


def test_a_picture_does_not_show_how_long_its_event_was_drawn(tmp_path):
    marks = "1.8\t2.2\twheeze\n1.1\t2.9\twheeze\n0\t0.2\tnormal\n"
    for context, alike in ((None, True), (False, False)):
        path = save(tmp_path / "a.wav", marks=marks)
        folder = medclf.scalogram(path, task="abnormal", segments="events", context=context).path
        first, long, short = (read_levels(folder / f"a_00{n}.png") for n in (1, 2, 3))
        assert np.array_equal(long, short) == alike
        assert first.shape == (224, 224)


def test_files_that_are_cut_events_get_no_context_which_would_tell_their_length(tmp_path):
    save(tmp_path / "in/normal/a.wav", SOUND[: 2 * SAMPLE_RATE])
    save(tmp_path / "in/wheeze/b.wav", SOUND[:SAMPLE_RATE])
    assert measured("in").select(pl.exclude("id", "path", "label", "^meta_.*$")).width == 185


def test_a_window_for_a_diagnosis_is_refused(tmp_path):
    with pytest.raises(UsageError, match="give seconds"):
        measured(save(tmp_path / "a.wav"), task="disease", window_seconds=2)


def test_hf_lung_phases_take_the_sound_that_lies_in_them(tmp_path):
    lines = ["I 00:00:00.300 00:00:01.400", "D 00:00:00.400 00:00:01.300"]
    (tmp_path / "a.txt").write_text("\r\n".join([*lines, "E 00:01:01.500 00:01:02.750"]))
    assert read_annotations(tmp_path / "a.txt").events == [
        (0.3, 1.4, "crackle"),
        (0.4, 1.3, "crackle"),
        (61.5, 62.75, "normal"),
    ]


def voice():
    pitch = 150 + 40 * np.sin(2 * np.pi * 0.7 * TIME)
    pulses = np.diff(np.floor(np.cumsum(pitch) / SAMPLE_RATE), prepend=0)
    return lfilter([1], [1, -1.6, 0.81], pulses) * np.sin(2 * np.pi * 2 * TIME) ** 2 + NOISE / 300


def rubbing():
    knocks = np.random.default_rng(2).lognormal(0, 1.5, len(TIME) // 200).repeat(200)
    return lfilter([1], [1, -0.9], NOISE * knocks)


@pytest.mark.parametrize(
    ("samples", "word", "unfit"),
    [
        (0 * SOUND, "silent", True),
        (NOISE.round() / 32768, "faint", True),
        (NOISE / 10, "even noise", False),
        (voice(), "speech", False),
        (rubbing(), "rubbing", False),
        (np.clip(20 * SOUND, -1, 1), "clipped", False),
    ],
)
def test_what_is_no_lung_sound_is_named(samples, word, unfit):
    signal = condition(samples, SAMPLE_RATE, new_rate=SPECTRAL_RATE)
    found = quality_of(samples, signal, band=BAND, breathing=True)
    assert word in found.reason
    assert found.unfit == unfit


@pytest.mark.parametrize("gain", [1, 1e-5])
@pytest.mark.parametrize("kind", ["normal", "crackle", "wheeze", "both"])
def test_breathing_raises_no_caution_however_quiet(kind, gain):
    samples = gain * breathing([kind] * 5, np.random.default_rng(3))[0]
    signal = condition(samples, SAMPLE_RATE, new_rate=SPECTRAL_RATE)
    found = quality_of(samples, signal, band=BAND, breathing=True)
    assert found == (None, False)


def test_a_clipped_recording_is_named(tmp_path):
    with warnings_heard() as heard:
        measured(save(tmp_path / "loud.wav", np.clip(20 * SOUND[:SAMPLE_RATE], -1, 1)))
    assert any("clipped" in text and "loud)" in text for text in heard)


def test_summaries_of_tracks_are_numpys():
    tracks = np.random.default_rng(0).normal(size=(3, 50))
    frames = Frames([slice(5, 64), slice(0, 500)], hop=10, length=20)
    for span, part in enumerate((tracks[:, 1:5], tracks[:, :49])):
        np.testing.assert_allclose(frames.mean(tracks)[:, span], part.mean(axis=1))
        expected = np.percentile(part, (25, 90, 100), axis=1)
        np.testing.assert_allclose(frames.percentiles(tracks, (25, 90, 100))[..., span], expected)


@pytest.mark.parametrize(
    ("called", "icbhi", "sprsound"),
    [([0, 0, 0, 1, 1, 1], 5 / 8, (5 / 8 + 3 / 5) / 2), ([1, 1, 1, 1, 0, 1], 0, 0)],
)
def test_the_fields_scores_want_each_sound_in_its_own_class(called, icbhi, sprsound):
    truth, called = np.array([0, 0, 0, 0, 1, 2]), np.array(called)
    sums = Tally(*tally(truth, called, np.eye(3)[called], np.zeros(6, int), 1).sum(axis=1))
    assert (icbhi_score(sums, 0), sprsound_score(sums, 0)) == pytest.approx((icbhi, sprsound))
