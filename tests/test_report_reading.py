"""The report as a co-author gets it: the lone file, on a phone, on paper, and pasted."""

import html
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import clinic, rois, saved

import medclf
from medclf.assess.calibration_curve import calibration_curve
from medclf.assess.intervals import Resampler

LONG = "interstitial pneumonia of the usual kind, probable"
PHONE, A4 = 390, 688  # pixels; the latter between the margins


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    frame = clinic(240, 1).with_row_index("row")
    third = pl.when(pl.col("row") % 6 == 0).then(pl.lit(LONG)).otherwise("label")
    frame = frame.with_columns(label=third, marker=pl.col("marker") * 0.3 + pl.col("noise"))
    frame = frame.drop("row").rename({"weight": "body_weight_at_the_first_visit_in_kilograms"})
    folder = tmp_path_factory.mktemp("report")
    medclf.evaluate(frame, output=folder, model="c45,logistic", folds=3, jobs=1)
    return folder


@pytest.fixture
def page(browser, report, tmp_path):
    lone = Path(shutil.copy(report / "report.html", tmp_path))
    page = browser.new_page(viewport={"width": PHONE, "height": 800})
    page.goto(lone.as_uri())
    yield page
    page.close()


TEXTS = """[...document.querySelectorAll('svg text')].map(text => {
    const box = text.getBoundingClientRect(), svg = text.closest('figure').querySelector('svg');
    const frame = svg.getBoundingClientRect(), scale = frame.width / svg.viewBox.baseVal.width;
    const outside = Math.max(
        frame.left - box.left, box.right - frame.right, box.bottom - frame.bottom);
    return [text.textContent, parseFloat(getComputedStyle(text).fontSize) * scale, outside];
})"""


@pytest.mark.parametrize(("width", "media", "least"), [(PHONE, "screen", 11), (A4, "print", 7)])
def test_it_fits_a_phone_and_a_sheet_of_paper(page, width, media, least):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    texts = page.evaluate(TEXTS)
    assert len(texts) > 100 and [t for t in texts if t[1] < least or t[2] > 1.5] == []
    assert "…" not in page.inner_text("main")
    if media == "screen":  # a tree's text scrolls, since wrapped lines would lose their depth
        assert page.evaluate("getComputedStyle(document.querySelector('pre')).whiteSpace") == "pre"


def test_tables_paste_and_figures_save(page, report):
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#table-scores'))")
    pasted = page.evaluate("getSelection().toString()")
    assert re.search(r"\nAUC\t0\.\d{3} \(0\.\d{3} to 0\.\d{3}\)\t", pasted)
    for name in ("figures/roc.svg", "tables/odds_ratios.csv"):
        with page.expect_download() as saving:
            page.click(f'a[download="{Path(name).name}"]')
        assert saving.value.path().read_text() == (report / name).read_text()


def test_every_candidate_is_seen_and_each_figure_names_its_model(page, report):
    titles = page.locator("figure svg > title").all_text_contents()
    assert {"c45: decision tree", "c45: confusion matrix", "logistic: ROC"} <= set(titles)
    assert all(title.startswith(("c45: ", "logistic: ", "Ranking")) for title in titles)
    assert (report / "figures/decision.svg").read_text().count("stroke-dasharray") == 5
    cells = re.findall(r">(\d+)</text>", (report / "figures/confusion.svg").read_text())
    assert len(cells) == 9 and "0" in cells


def methods_of(page):
    text = page[page.index('<h2 id="methods">') : page.index('<h2 id="terms">')]
    return html.unescape(re.sub("<.*?>", "", text))


def test_the_methods_are_true_and_their_commands_repeat_the_run(medclf_cli):
    rois("INPUT", patients=12)
    for folder in list(Path("INPUT").glob("*/p*")):
        folder.rename(folder.with_name(f"slice{folder.name[1:]}"))
    medclf_cli("features", "INPUT", "--levels", 32)
    medclf_cli("evaluate", "--model", "knn", "--param", "k=3", "--reduce", "pca", "--holdout", 0.5)
    text = methods_of(Path("report/report.html").read_text())
    assert "Training took 12 samples of 6 presumed patients" in text
    assert "standardised" in text and "explain 99% of the variance" in text
    assert not re.search(r"HU|Hounsfield|window|folds?\b", text)
    first = Path("report/predictions.csv").read_text()
    shutil.rmtree("report"), Path("features.csv").unlink()
    for line in re.findall(r"medclf ((?:features|evaluate) .*)", text):
        medclf_cli(*line.split())
    assert Path("report/predictions.csv").read_text() == first


def test_classes_that_are_numbers_get_their_columns_name(medclf_cli):
    saved(clinic().with_columns(Cancer=(pl.col("label") == "ill").cast(int)).drop("label"), "t.csv")
    shown = medclf_cli("evaluate", "t.csv", "--label", "Cancer", "--model", "knn").err
    assert "to tell Cancer = 1 from Cancer = 0" in shown
    assert "Cancer = 1" in Path("report/figures/confusion.svg").read_text()


def test_the_calibration_curve_follows_the_truth_of_a_rare_disease():
    rng = np.random.default_rng(0)
    risk = rng.beta(0.15, 1.5, 6000)
    event, resampler = rng.random(6000) < risk, Resampler(np.arange(6000), seed=0)
    true = calibration_curve(event, risk, resampler)
    assert true.x.max() > 0.8 and np.abs(true.y - true.x).max() < 0.06
    halved = calibration_curve(event, risk / 2, resampler)
    assert (halved.low > halved.x)[halved.x > 0.05].all()
