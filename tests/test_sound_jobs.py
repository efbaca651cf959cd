import json
import shutil
import tracemalloc
from collections import Counter

import numpy as np
import polars as pl
import pytest
import soundfile
from scipy.signal import resample_poly

import medclf
from medclf import scalogram
from medclf.core.errors import InputError, UsageError
from medclf.core.events import warnings_heard
from medclf.core.options import Options
from medclf.io.audio import read_stretches
from medclf.io.scalograms import read_levels
from medclf.sound import demo as sounds
from medclf.sound.annotations import read_annotations
from medclf.sound.freezing import choose_settings
from medclf.sound.plan import plan
from medclf.sound.recordings import read_recordings
from medclf.sound.settings import Settings
from medclf.sound.synthetic import SAMPLE_RATE, breathing
from medclf.sound.transform import decibels, frequencies

SOUND = (
    breathing(["wheeze", "crackle", "normal", "both"], np.random.default_rng(0))[0] * 32767
).round()[: 6 * SAMPLE_RATE] / 32768
CYCLES = "0.0\t3.2\t0\t0\n3.2\t4.0\t1\t0\n4.0\t9.0\t1\t1\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(tmp_path, name, samples=SOUND, rate=SAMPLE_RATE, marks=None, **options):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    if marks is not None:
        path.with_suffix(".txt").write_text(marks)
    return path


def drawn(source, **options):
    """The index, the pictures by id, and the warnings."""
    with warnings_heard() as heard:
        folder = scalogram(source, **{"jobs": 1} | options).path
    index = pl.read_csv(folder / "index.csv", schema_overrides={"patient": pl.String})
    pictures = {name: read_levels(folder / path) for name, path in index["id", "path"].rows()}
    return index, pictures, "\n".join(heard)


@pytest.fixture
def icbhi(tmp_path):
    root = tmp_path / "icbhi"
    names = ["101_1b1_Al_sc_Meditron", "103_2b2_Ar_mc_LittC2SE", "156_2b3_Al_mc_AKGC417L"]
    names += ["156_5b3_Pr_mc_AKGC417L", "226_1b1_Pl_sc_LittC2SE"]
    for shift, name in enumerate(names):
        save(root, f"ICBHI_final_database/{name}.wav", np.roll(SOUND, shift), marks=CYCLES)
    listed = [*names[:4], "226_1b1_Pl_sc_Meditron"]
    sides = zip(listed, ["test", "train", "train", "test", "test"], strict=True)
    (root / "ICBHI_challenge_train_test.txt").write_text("".join(f"{n}\t{s}\r\n" for n, s in sides))
    (root / "ICBHI_Challenge_diagnosis.txt").write_text(
        "101\tHealthy\n103\tAsthma\n156\tCOPD\n226\tPneumonia\n"
    )
    (root / "ICBHI_Challenge_demographic_information.txt").write_text(
        "101\t0.75\tF\tNA\t19\t99\r\n156\t80\tM\t22.9\tNA\tNA\r\n226\tNA\tNA\tNA\tNA\tNA\r\n"
    )
    return root


def test_every_way_of_storing_the_samples_gives_one_picture(tmp_path):
    save(tmp_path, "in/16.wav", subtype="PCM_16")
    save(tmp_path, "in/24.WAV", subtype="PCM_24")
    save(tmp_path, "in/float.wav", SOUND * 64, subtype="FLOAT")
    save(tmp_path, "in/flac.flac")
    save(tmp_path, "in/stereo.wav", np.column_stack([SOUND, SOUND]))
    save(tmp_path, "in/right only.wav", np.column_stack([0 * SOUND, SOUND]))
    wav = bytearray((tmp_path / "in/16.wav").read_bytes())
    wav[32] = 4
    (tmp_path / "in/block-align.wav").write_bytes(wav)
    _, pictures, _ = drawn("in")
    assert len(pictures) == 7
    for levels in pictures.values():
        np.testing.assert_array_equal(levels, pictures["16_001"])


@pytest.mark.parametrize("suffix", ["ogg", "mp3"])
def test_lossy_files_are_read_as_a_whole_decoding_reads_them(tmp_path, capfd, suffix):
    path = save(tmp_path, f"a.{suffix}")
    whole = soundfile.read(path, dtype="float32")[0]
    ranges = [(0, 20_000), (9000, 12_000), (30_000, 41_000), (40_000, 60_000)]
    for (start, stop), samples in zip(ranges, read_stretches(path, ranges), strict=True):
        np.testing.assert_allclose(samples, whole[start:stop], atol=1e-5)
    assert len(drawn(path)[0]) == 1
    assert "mpg123" not in capfd.readouterr().err


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_seeking_in_a_lossless_file_gives_the_same_samples(tmp_path, suffix):
    path = save(tmp_path, f"a.{suffix}", np.random.default_rng(0).normal(0, 0.1, 90_000))
    whole = soundfile.read(path, dtype="float32")[0]
    ranges = [(20_001, 30_000), (25_000, 26_000), (60_003, 61_000), (80_000, 99_000)]
    for (start, stop), samples in zip(ranges, read_stretches(path, ranges), strict=True):
        np.testing.assert_array_equal(samples, whole[start:stop])


def test_mixed_rates_share_a_band_and_do_not_show(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 6 * 44_100)
    save(tmp_path, "in/wide.wav", noise, 44_100, subtype="FLOAT")
    narrow = np.fft.irfft(np.fft.rfft(noise)[:12_001])
    save(tmp_path, "in/narrow.wav", narrow, 4000, subtype="FLOAT")
    _, pictures, _ = drawn("in", decomposition="none")
    recipe = json.loads((tmp_path / "scalograms/recipe.json").read_text())
    assert recipe["settings"]["band"] == [50, 1800]
    difference = decibels(pictures["wide_001"]) - decibels(pictures["narrow_001"])
    assert np.abs(difference[:, 4:-4]).max() < 0.5
    with pytest.raises(InputError, match=r"narrow\.wav: its rate of 4,000 Hz .* band= 50,1800"):
        drawn("in", band="50,2500")


def test_a_tone_and_a_click_in_a_file_land_where_they_should(tmp_path):
    time = np.arange(6 * 44_100) / 44_100
    save(tmp_path, "in/tone.wav", 0.5 * np.sin(2 * np.pi * frequencies()[100] * time), 44_100)
    save(tmp_path, "in/click.wav", 0.5 * (time == 2.0), 44_100)
    index, pictures, _ = drawn("in")
    tone = pictures["tone_001"][:, 112]
    assert np.flatnonzero(tone == tone.max()).tolist() == [99, 100, 101]
    assert pictures["click_001"][20].argmax() == int(2 / 6 * 224)
    assert index["meta_imf"].to_list() == [1, 1]
    assert index["meta_imf_correlation"][1] > 0.99


def test_silence_and_scraps_are_named_and_clipping_is_drawn(tmp_path):
    save(tmp_path, "in/silence.wav", np.zeros(SAMPLE_RATE))
    save(tmp_path, "in/constant.wav", np.full(SAMPLE_RATE, 0.3))
    save(tmp_path, "in/scrap.wav", SOUND[: SAMPLE_RATE // 20])
    save(tmp_path, "in/clipped.wav", np.clip(1000 * SOUND, -1, 1))
    _, pictures, heard = drawn("in")
    assert list(pictures) == ["clipped_001"]
    assert all(name in heard for name in ("silence", "constant", "scrap"))
    with pytest.raises(InputError, match="silent"):
        drawn("in/silence.wav")
    with pytest.raises(InputError, match=r"under 0\.1 s"):
        drawn("in/scrap.wav")


def test_icbhi_as_downloaded(icbhi):
    index, _, heard = drawn(icbhi, task="chronic")
    facts = index["patient", "label", "split", "meta_device", "meta_position", "meta_age"]
    assert facts.rows() == [
        ("101", "healthy", "test", "Meditron", "Al", 0.75),
        ("156", "chronic", "train", "AKGC417L", "Al", 80),
        ("156", "chronic", "train", "AKGC417L", "Pr", 80),
        ("226", "non-chronic", "test", "LittC2SE", "Pl", None),
    ]
    assert "156 on both sides" in heard
    assert "226_1b1_Pl_sc_LittC2SE" in heard
    assert "Asthma" in heard


@pytest.mark.parametrize(
    ("task", "labels"),
    [
        (None, ["Healthy"]),
        ("cycle", ["normal", "crackle", "both"]),
        ("abnormal", ["normal", "abnormal", "abnormal"]),
    ],
)
def test_one_icbhi_file_finds_its_lists_and_its_last_cycle_is_cut(icbhi, task, labels):
    index, _, _ = drawn(icbhi / "ICBHI_final_database/101_1b1_Al_sc_Meditron.wav", task=task)
    index = index.filter(meta_segment="event")
    assert index["label"].to_list() == labels
    spans = [(0, 3.2, 3.2), (3.2, 4, 0.8), (4, 6, 2)]
    assert index["meta_start", "meta_end", "meta_duration"].rows() == spans[: len(labels)]


def test_the_diagnosis_list_with_commas_and_a_second_copy_of_the_audio(icbhi):
    tabs = icbhi / "ICBHI_Challenge_diagnosis.txt"
    (icbhi / "patient_diagnosis.csv").write_text(
        "id,disease\n" + tabs.read_text().replace("\t", ",")
    )
    tabs.unlink()
    shutil.copytree(icbhi / "ICBHI_final_database", icbhi / "copy")
    index, _, heard = drawn(icbhi)
    assert index["label"].to_list() == ["Healthy", "COPD", "COPD", "Pneumonia"]
    assert "twice" in heard


def test_icbhi_files_sorted_into_classes_keep_their_patients(tmp_path):
    for name in (
        "ill/107_2b3_Al_mc_AKGC417L",
        "ill/107_2b4_Al_mc_AKGC417L",
        "well/102_1b1_Ar_sc_Meditron",
    ):
        save(tmp_path, f"in/{name}.wav")
    assert drawn("in")[0]["patient", "label"].rows() == [
        ("107", "ill"),
        ("107", "ill"),
        ("102", "well"),
    ]


def test_sprsound_with_its_two_sides(tmp_path):
    events = [
        {"start": "3000", "end": "4500", "type": "Fine Crackle"},
        {"start": 200, "end": 900, "type": "Normal"},
    ]
    for side, name, marks in [
        ("train", "401_4.4_1_p1_41", events),
        ("train", "402_0.3_0_p2_42", []),
        ("test", "401_4.4_1_p3_43", events[:1]),
        ("test", "403_12_0_p4_44", events[1:]),
    ]:
        save(tmp_path, f"in/{side}2022_wav/{name}.wav")
        folder = tmp_path / f"in/{side}2022_json/inner"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps({"event_annotation": marks}))
    index, _, heard = drawn("in", task="abnormal", segments="events")
    assert index["patient", "label", "split", "meta_age", "meta_sex", "meta_start"].rows() == [
        ("401", "abnormal", "train", 4.4, "female", 3),
        ("403", "normal", "test", 12, "male", 0.2),
        ("401", "normal", "train", 4.4, "female", 0.2),
        ("401", "abnormal", "train", 4.4, "female", 3),
    ]
    assert "402_0.3_0_p2_42" in heard
    assert drawn("in/test2022_wav", segments="events")[0]["label"].to_list() == [
        "crackle",
        "normal",
    ]
    with pytest.raises(InputError, match="no diagnoses"):
        drawn("in", task="chronic")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_audacity_labels_as_audacity_saves_them(tmp_path, encoding):
    text = (
        "2,500000\t4,000000\tFine crackles\r\n\\\t100,0\t900,0\r\n0.5\t1.5\t\r\n\r\n3\t3\tpoint\r\n"
    )
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_annotations(tmp_path / "a.txt").events == [
        (0.5, 1.5, None),
        (2.5, 4, "Fine crackles"),
        (3, 3, "point"),
    ]


@pytest.mark.parametrize(
    "line", ["0.5\t1.25\t0\t1", "0.5 1.25  0 1 ", "0.5,1.25,0,1", '"0,5";"1,25";"0";"1"']
)
def test_icbhi_cycles_as_a_spreadsheet_saves_them(tmp_path, line):
    (tmp_path / "a.txt").write_text(line)
    assert read_annotations(tmp_path / "a.txt").events == [(0.5, 1.25, "wheeze")]
    (tmp_path / "a.txt").write_text(f"{line}\n2\t3\t1")
    with pytest.raises(InputError, match="line 2"):
        read_annotations(tmp_path / "a.txt")


def test_labels_that_a_task_does_not_know_are_never_guessed(tmp_path):
    save(tmp_path, "in/patient1.wav", marks="0\t1\tWheezes\n1\t2\tcough\n2\t3\tnormal\n")
    assert drawn("in", segments="events")[0]["label"].to_list() == ["wheeze", "cough", "normal"]
    index, _, heard = drawn("in", task="abnormal", segments="events")
    assert index["label"].to_list() == ["abnormal", "normal"]
    assert "cough" in heard


def test_without_annotations_a_window_slides_and_folders_give_the_class(tmp_path):
    save(tmp_path, "in/normal/anna/a.wav", np.tile(SOUND, 3)[: 14 * SAMPLE_RATE])
    save(tmp_path, "in/wheeze/ben/a.wav", SOUND[: 3 * SAMPLE_RATE])
    index, pictures, _ = drawn("in")
    assert index["meta_start", "meta_end"].rows() == [(0, 6), (6, 12), (8, 14), (0, 3)]
    assert index["path"].n_unique() == len(pictures) == 4
    ben = drawn("in", task="abnormal")[0].filter(patient="ben")
    assert ben["label", "meta_start", "meta_end"].rows() == [("abnormal", 0, 2), ("abnormal", 1, 3)]


def test_bad_files_are_listed_together_and_can_be_skipped(tmp_path):
    save(tmp_path, "in/good.wav")
    save(tmp_path, "in/nan.wav", np.full(SAMPLE_RATE, np.nan), subtype="FLOAT")
    save(tmp_path, "in/slow.wav", rate=500)
    save(tmp_path, "in/backwards.wav", marks="2\t1\tnormal\n")
    save(tmp_path, "in/repeats.wav", marks="0\t6\tnormal\n" * 11)
    save(tmp_path, "in/notes.wav", marks="Recorded after a meal\n")
    (tmp_path / "in/empty.wav").touch()
    cut = save(tmp_path, "in/cut.flac")
    cut.write_bytes(cut.read_bytes()[:20_000])
    with pytest.raises(InputError) as refusal:
        drawn("in")
    for name in (
        "nan.wav",
        "slow.wav",
        "backwards.txt, line 1",
        "notes.txt",
        "repeats.txt",
        "empty.wav",
        "cut.flac",
    ):
        assert name in str(refusal.value)
    assert not (tmp_path / "scalograms").exists()
    assert list(drawn("in", skip_bad=True, task="disease")[1]) == ["good_001"]


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_a_damaged_recording_gives_a_picture_or_a_message(tmp_path, suffix):
    whole = np.frombuffer(save(tmp_path, f"a.{suffix}", SOUND[:SAMPLE_RATE]).read_bytes(), np.uint8)
    rng = np.random.default_rng(0)
    (tmp_path / "in").mkdir()
    for number in range(30):
        damaged = whole[: rng.integers(len(whole))].copy() if number % 3 == 0 else whole.copy()
        reach = min(len(damaged), 64 if number % 3 == 1 else len(whole))
        damaged[rng.integers(reach, size=3)] = rng.integers(256, size=3)
        (tmp_path / f"in/{number}.{suffix}").write_bytes(damaged.tobytes())
    save(tmp_path, "in/good.wav")
    _, pictures, heard = drawn("in", skip_bad=True, band="50,1800")
    assert all(levels.max() == 255 for levels in pictures.values())
    assert "could not be used" in heard


def test_memory_does_not_grow_with_a_recordings_length(tmp_path):
    peaks = []
    for minutes in (0.1, 0.8, 2.4):  # a warm-up, then three whole blocks and nine
        path = save(
            tmp_path,
            f"{minutes}.wav",
            np.tile(resample_poly(SOUND, 6, 1), int(10 * minutes)),
            48_000,
        )
        tracemalloc.start()
        scalogram(path, jobs=1, decomposition="none")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 4e6


def test_abnormal_events_are_drawn_whole_unless_sifting_is_asked_for(tmp_path):
    save(tmp_path, "in/a.wav", marks="1\t2\twheeze\n")
    assert "meta_imf" not in drawn("in", task="abnormal")[0]
    for asked in ({"decomposition": "emd"}, {"sifts": 3}, {"task": "cycle"}):
        assert "meta_imf" in drawn("in", **{"task": "abnormal"} | asked)[0]


def test_workers_change_nothing(icbhi):
    options = {"task": "chronic", "decomposition": "eemd", "trials": 2, "seconds": 2}
    one, two = (drawn(icbhi, jobs=jobs, **options) for jobs in (1, 2))
    assert one[0].equals(two[0])
    np.testing.assert_array_equal(list(one[1].values()), list(two[1].values()))


@pytest.mark.parametrize(
    "options",
    [
        {"task": "cough"},
        {"band": "50"},
        {"band": "900,100"},
        {"band": "nan,nan"},
        {"sifts": 0},
        {"seconds": 600},
        {"trials": 5},
        {"sifts": 5, "decomposition": "none"},
        {"decomposition": "vmd"},
        {"wavelet": "db4"},
        {"colormap": "parula"},
        {"plots": 0},
    ],
)
def test_a_wrong_option_is_named(tmp_path, options):
    with pytest.raises(UsageError, match=f"{next(iter(options))}="):
        scalogram(save(tmp_path, "a.wav"), **options)


def test_plots_take_each_class_and_keep_labels_as_text(tmp_path):
    save(tmp_path, "a.wav", marks="0\t1\tnormal\n1\t2\tnormal\n2\t3\t$\\frac{\n")
    scalogram("a.wav", plots=2, jobs=1)
    assert sorted(path.name for path in tmp_path.glob("scalograms/plots/*")) == [
        "a_001.png",
        "a_003.png",
    ]


def test_the_command_prints_its_folder(tmp_path, medclf_cli):
    save(tmp_path, "a.wav")
    arguments = ["--sifts", 3, "--wavelet", "morl", "--colormap", "jet", "--seconds", 3]
    assert medclf_cli("scalogram", "a.wav", *arguments).out == "scalograms\n"
    assert len(list(tmp_path.glob("scalograms/*.png"))) == 2


def test_features_describe_the_segments_that_pictures_show(icbhi):
    table = pl.read_csv(medclf.features(icbhi, sets="audio", task="cycle", jobs=1).path)
    shared = ["id", "label", "split", "meta_device", "meta_age", "meta_start", "meta_end"]
    assert table[shared].equals(drawn(icbhi, task="cycle")[0][shared])
    assert table.select(pl.exclude("^meta_.*$", "patient", "path", *shared)).width == 394


def test_a_model_judges_a_new_recording_of_another_rate(tmp_path):
    sounds.make(tmp_path, 0)
    table = medclf.features("recordings", sets="audio", task="abnormal", jobs=1)
    model = medclf.train(table.path, model="logistic", params={"C": 0.03}, jobs=1)
    new = resample_poly(soundfile.read("new_recording.wav")[0], 441, 80)
    verdicts = medclf.predict(model.path, save(tmp_path, "new.flac", new, 44_100)).table
    assert verdicts["predicted"][0] == "normal"
    assert verdicts["predicted"][-1] == "abnormal"
    assert pl.read_csv("predictions_by_recording.csv")["predicted"].to_list() == ["abnormal"]
    unfit = save(tmp_path, "unfit.wav", marks="1\t1\tcough\n")
    assert len(medclf.predict(model.path, unfit).table) == 11


def test_real_sprsound_has_all_its_events(data):
    recordings = read_recordings(data / "sound" / "sprsound", Options())
    planned = plan(recordings, Settings(task="abnormal"), predicting=False)
    labels = Counter(cut.span.label for each in planned for cut in each.cuts)
    assert labels == {"normal": 1970, "abnormal": 477}
    assert recordings.rows["patient"].n_unique() == 95


def test_real_icbhi_shares_one_band_and_no_patient_between_its_sides(data):
    recordings = read_recordings(data / "sound" / "icbhi", Options())
    settings = choose_settings(recordings, Settings(), Options())
    assert (settings.task, settings.band) == ("disease", (50, 1800))
    assert recordings.rows["patient", "split"].n_unique() == 53
    assert not recordings.rows["label"].has_nulls()
