"""From new recordings to verdicts, label files and pages."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import soundfile

import medclf
from medclf.core.units import Units
from medclf.core.verdicts import NO_VERDICT, Verdicts
from medclf.learn.pooling import Pooling, learn_pooling
from medclf.sound import demo, timeline
from medclf.sound.annotations import read_annotations
from medclf.sound.stretches import find_stretches, middles
from medclf.sound.synthetic import SAMPLE_RATE, breathing

ODD_NAME = '<b>ill & "odd" #1'
WHEEZING, CYCLES = breathing(["normal"] * 2 + ["wheeze"] * 2 + ["normal"], np.random.default_rng(5))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A model of synthetic breathing, and what it says of new recordings."""
    folder = tmp_path_factory.mktemp("study")
    demo.make(folder, 0)
    options = {"sets": "audio", "task": "abnormal", "jobs": 1}
    table = medclf.features(folder / "recordings", output=folder / "features.csv", **options)
    medclf.train(table.path, model="logistic", output=folder / "model.medclf", jobs=1)
    well = breathing(["normal"] * 5, np.random.default_rng(5))[0]
    new = {ODD_NAME: WHEEZING, "index": well, "long": np.tile(well, 6), "scrap": well[:100]}
    (folder / "new").mkdir()
    for name, samples in (new | {"silent": 0 * well}).items():
        soundfile.write(folder / "new" / f"{name}.wav", samples, SAMPLE_RATE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timeline, "EMBEDDED_SECONDS", 30)
        medclf.predict(
            folder / "model.medclf", folder / "new", output=folder / "p.csv", explain=True, jobs=1
        )
    return folder


def test_each_recording_gets_a_verdict_or_a_reason(study):
    table = pl.read_csv(study / "p_by_recording.csv")
    assert table.columns == ["recording", "predicted", "p_abnormal", "p_normal", "caution"]
    assert table["predicted"].to_list() == ["abnormal", "normal", "normal", None, None]
    assert "under 0.1 s" in table["caution"][3]
    assert "silent" in table["caution"][4]


def test_the_label_file_is_audacitys_and_holds_the_wheezes(study):
    events = read_annotations(study / "p-explained/b_ill_odd_1.txt").events
    assert {label for *_, label in events} == {"abnormal"}
    assert events[0][0] == pytest.approx(CYCLES[2].start, abs=1.5)
    assert events[-1][1] == pytest.approx(CYCLES[3].end, abs=1)
    assert (study / "p-explained/silent.txt").read_text() == ""


def test_evaluate_judges_an_annotated_recording_as_predict_judges_it_bare(study, tmp_path):
    (tmp_path / "marked").mkdir()
    for number, kinds in enumerate((["normal"] * 4, ["normal", "crackle"] * 2), 90):
        sound, cycles = breathing(kinds, np.random.default_rng(number))
        path = tmp_path / "marked" / f"patient{number}.wav"
        soundfile.write(path, sound, SAMPLE_RATE)
        path.with_suffix(".txt").write_text("".join(f"{a}\t{b}\t{c}\n" for a, b, c in cycles))
    shutil.copytree(tmp_path / "marked", tmp_path / "bare", ignore=shutil.ignore_patterns("*.txt"))
    model = study / "model.medclf"
    for name in ("marked", "bare"):
        medclf.predict(model, tmp_path / name, output=tmp_path / f"{name}.csv", jobs=1)
    marked, bare = (pl.read_csv(tmp_path / f"{n}_by_recording.csv") for n in ("marked", "bare"))
    assert marked.equals(bare)
    report = medclf.evaluate(model, tmp_path / "marked", output=tmp_path / "report", jobs=1)
    scores = report.metrics["results"][0]["levels"]["recording"]["metrics"]
    brier = ((bare["p_abnormal"] - pl.Series([0, 1])) ** 2).mean()
    assert scores["brier"]["value"] == pytest.approx(brier, abs=1e-5)
    assert {"icbhi_score", "sprsound_score"} <= scores.keys()


def test_a_recording_that_is_called_ill_has_a_stretch():
    rng = np.random.default_rng(0)
    for _ in range(200):
        risks = rng.beta(0.5, 3, rng.integers(1, 30))
        called = np.where(rng.random(len(risks)) < 0.1, NO_VERDICT, 0)
        windows = Verdicts(np.c_[1 - risks, risks], called, np.full(len(risks), "", object))
        pooling = Pooling("any", rng.uniform(0.1, 0.6), 0, 4, rng.normal(), rng.uniform(0.3, 2))
        starts = np.arange(len(risks)) / 2
        stretches = find_stretches(middles(starts, starts + 1), windows, pooling)
        verdict = pooling.pool(windows, np.zeros(len(risks), int), np.ones(len(risks), bool))
        assert stretches or verdict.called[0] != 1
        assert (np.diff([time for each in stretches for time in each[:2]]) > 0).all()


@pytest.mark.parametrize(
    ("risks", "starts"),
    [([0.3, 0, 0.9, 0.3], [2]), ([0.3, 0, 0.4, 0.3], [2]), ([0.3, 0, 0, 0], [])],
)
def test_a_low_threshold_for_the_mean_makes_no_stretch_of_a_likely_normal_window(risks, starts):
    risks = np.array(risks)
    windows = Verdicts(np.c_[1 - risks, risks], np.zeros(4, int), np.full(4, "", object))
    parts = np.c_[np.arange(4), np.arange(1, 5)]
    found = find_stretches(parts, windows, Pooling("any", 0.1, 0))
    assert [each[:2] for each in found] == [(start, start + 1) for start in starts]


def opened(browser, path):
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(path.as_uri())
    return page, complaints


def test_a_click_plays_a_stretch_from_its_start_to_its_end(browser, study, tmp_path):
    alone = shutil.copy(study / "p-explained/b_ill_odd_1.html", tmp_path / "alone.html")
    page, complaints = opened(browser, alone)
    assert page.inner_text("h1") == ODD_NAME
    assert page.inner_text("#verdict") == "abnormal"
    start, end, _ = read_annotations(study / "p-explained/b_ill_odd_1.txt").events[0]
    audio = page.locator("audio")
    page.locator(".stretch").first.click()
    assert audio.evaluate("a => a.currentTime") >= start - 0.01
    played = audio.evaluate(
        """a => new Promise(done => {
            const tell = () => done([a.played.start(0), a.currentTime, a.duration]);
            if (a.paused) tell(); else a.onpause = tell;
        })"""
    )
    assert played == pytest.approx([start, end, len(WHEEZING) / SAMPLE_RATE], abs=0.5)
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalHeight)") == [96, 64]
    assert not complaints


def test_a_long_page_takes_its_sound_and_strips_from_its_folder(browser, study):
    page, complaints = opened(browser, study / "p-explained/index.html")
    assert page.locator("tbody a").all_inner_texts()[0] == ODD_NAME
    page.get_by_role("link", name="long").click()
    page.locator("#overview").click()
    seconds = soundfile.info(study / "new/long.wav").duration
    audio = page.locator("audio")
    now = audio.evaluate("a => new Promise(done => a.ontimeupdate = () => done(a.currentTime))")
    assert seconds / 2 - 0.5 < now < seconds
    assert page.locator(".scroller").evaluate("s => s.scrollLeft") > 0
    assert page.locator("img").first.evaluate("i => i.decode().then(() => i.naturalWidth)") == 2100
    assert not complaints


def test_a_network_gives_a_timeline_too(study, tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "few").mkdir()
    for path in sorted((study / "recordings").iterdir())[:6]:
        shutil.copy(path, tmp_path / "few")
    pictures = medclf.scalogram(tmp_path / "few", task="abnormal", output=tmp_path / "s", jobs=1)
    params = {"size": 16, "width": 4, "epochs": 1}
    model = medclf.train(pictures, model="light-cnn", params=params, output=tmp_path / "m.medclf")
    table = medclf.predict(
        model, study / "new_recording.wav", output=tmp_path / "p.csv", explain=True
    )
    assert "meta_source" not in table.table
    assert "data:audio/flac" in (tmp_path / "p-explained/new_recording.html").read_text()


def test_one_normal_recording_in_eight_at_most_raises_an_alarm():
    rng = np.random.default_rng(0)
    numbers, ill = np.arange(400).repeat(10), np.arange(400) < 40
    risks = rng.beta(1 + 0.5 * ill[numbers], 9)
    probabilities, every = np.c_[1 - risks, risks], np.ones(len(risks), bool)
    units, truth = Units(numbers, every, ill.astype(int), "any"), ill[numbers].astype(int)
    windows = Verdicts(probabilities, 0 * truth, np.full(len(risks), "", object))
    for limit, least, most in ((None, 0.15, 0.5), (1 / 8, 0.11, 1 / 8)):
        rows, start = np.arange(len(risks)), Pooling("any", None, 0)
        pooling, default = learn_pooling(start, units, rows, probabilities, truth, None, limit)
        called = replace(pooling, threshold=default).pool(windows, numbers, every).called
        assert least < called[~ill].mean() <= most
