"""The page: what it shows, what it keeps back, and how a browser takes it."""

import json
import re
import shutil
import socket
import subprocess
from html import unescape
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import medclf
from medclf.report.charts import Line, bar_chart, line_chart
from medclf.report.learning import learning_curves

CLASSES = ("<b>bold</b>", "=1+1", "[red]&\x1b")
COLUMN = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Features of images under awkward names; the last image is the first, saved again."""
    folder, random = tmp_path_factory.mktemp("private-folder"), np.random.default_rng(0)
    images = gaussian_filter(random.normal(128, 120, (108, 32, 32)), (0, 1, 1)).astype(np.uint8)
    images[-1] = images[0]
    paths = [f"scan-{row}.png" for row in range(107)] + ["scan-107.jpg"]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(folder / path, quality=90)
    patient = np.arange(108) // 3
    X = random.normal(size=(108, 3)) + (patient % 3)[:, None]
    labels = [CLASSES[number % 3] for number in patient]
    labels[50] = None
    pl.DataFrame(X, [COLUMN, "$x$", "z"]).with_columns(
        id=pl.Series(paths),
        path=pl.Series(paths),
        patient=pl.Series([f"secret{number}" for number in patient]),
        label=pl.Series(labels),
        meta_site=np.where(patient % 2, "<i>north", "south"),
        meta_file=pl.Series([f"secret{number}.dcm" for number in patient]),
    ).write_csv(folder / "table.csv")
    return folder / "table.csv"


@pytest.fixture(scope="module")
def report(table):
    options = {"model": "id3", "reduce": "none,pca,forward", "repeats": 2, "folds": 6}
    return medclf.evaluate(table, output=table.parent / "report", jobs=1, **options).path


def test_the_page_has_every_part_and_its_files_beside_it(report):
    page = (report / "report.html").read_text()
    sections = re.findall(r"<h2[^>]*>(.*?)</h2>", page)
    assert sections[0] == "Findings" and {"Audits", "Methods", "Worst errors"} <= set(sections)
    assert "stratified 6-fold cross-validation by patient, repeated 2 times" in page
    assert "makes no claim that a study complies" in page
    figures = {path.stem: path for path in (report / "figures").iterdir()}
    assert set(figures) >= {
        *("confusion", "roc", "precision_recall", "calibration", "decision"),
        *("ranking", "scree_pca", "importance"),
    }
    for path in figures.values():
        assert path.read_text() in page and "nan" not in re.findall(r"[a-z]+", path.read_text())
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
    classes = pl.read_csv(report / "tables/classes.csv")
    assert {"AUC", "AUC low", "AUC high"} <= set(classes.columns)
    assert classes["Samples"].to_list() == [36, 35, 36, 107]


def test_an_image_saved_again_under_another_patient_is_reported(report):
    record = json.loads((report / "metrics.json").read_text())
    assert record["audits"]["near_identical_images"] == 1
    assert any("near-identical" in text for text in record["warnings"])


def test_the_page_names_no_patient_or_file_unless_asked(report, table):
    for path in (report / "report.html", *report.glob("figures/*"), *report.glob("tables/*")):
        assert not re.search("secret|scan-|private-folder|table.csv", path.read_text())
    asked = medclf.evaluate(table, output=table.parent / "ids", model="knn", show_ids=True, jobs=1)
    page = (asked.path / "report.html").read_text()
    assert re.search(r"scan-\d+\.png, patient secret\d+", page) and "without a label" in page
    assert "<b>Private.</b>" in page and "<img" not in page


def test_pictures_are_on_a_private_page_and_the_report_is_text_and_svg(report):
    page, private = ((report / name).read_text() for name in ("report.html", "private.html"))
    for text in (page, *(path.read_text() for path in report.glob("figures/*"))):
        assert not re.search(r"<img|<image|data:image|base64|img-src", text)
    assert "default-src 'none'" in page and "<b>Private.</b>" not in page
    assert re.search("private.html.*must not be sent", page)
    assert private.count('<img src="data:image/jpeg') == 12 and "<b>Private.</b>" in private
    assert re.findall(r"<br>line (\d+)", private) == re.findall(r"<td>line (\d+)", page)
    assert len(re.findall(r"scan-\d+\.\w+, patient secret\d+", private)) == 12


def test_without_pictures_there_is_no_private_page(table, tmp_path):
    options = {"output": tmp_path / "report", "model": "knn", "jobs": 1}
    assert (medclf.evaluate(table, **options).path / "private.html").exists()
    pl.read_csv(table).drop("path").write_csv(tmp_path / "plain.csv")
    folder = medclf.evaluate(tmp_path / "plain.csv", **options).path
    page = (folder / "report.html").read_text()
    assert "<td>line " in page and "private.html" not in page
    assert not list(folder.rglob("private.html"))


def test_worst_errors_point_at_their_lines_in_the_predictions(report):
    rows = pl.read_csv(report / "predictions.csv")
    lines = re.findall(r"<td>line (\d+)", (report / "report.html").read_text())
    worst = rows[[int(line) - 2 for line in lines]]
    assert (worst["label"] != worst["predicted"]).all() and worst["patient"].n_unique() == 12
    best = json.loads((report / "metrics.json").read_text())["best"]
    assert set(worst["reduce"]) == {best["reduce"]}


def test_labels_stay_text_in_spreadsheets_and_the_terminal(report, table, medclf_cli):
    for path in report.rglob("*.csv"):
        assert not re.search(r'(?m)(^|,)"?=', path.read_text())
    shown = medclf_cli("evaluate", table, "--model", "knn", "--jobs", 1).err
    assert "[red]&\\x1b" in shown and "<b>bold</b>" in shown and "\x1b" not in shown


def test_tables_fit_a_narrow_terminal_with_their_intervals(table, medclf_cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = medclf_cli("evaluate", table, "--model", "knn", "--jobs", 1).err
    drawn = shown[shown.index("Each class") : shown.rindex("Brier")]
    assert max(map(len, drawn.splitlines())) <= 80
    assert len(re.findall(r"\.\d{3}(–| to )", drawn)) > 30
    assert "Accuracy" not in medclf_cli("evaluate", table, "--model", "knn", "--quiet").err


def test_chromium_shows_the_page_offline_and_without_errors(report, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if browser is None:
        pytest.skip("Chromium is not installed")
    command = [
        *(browser, "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr"),
        *(f"--user-data-dir={tmp_path}", f"--log-net-log={tmp_path / 'net.json'}", "--dump-dom"),
    ]

    def load(page):
        ran = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=120)
        events = json.loads((tmp_path / "net.json").read_text())["events"]
        # The browser's own requests have no page as their initiator.
        asked = [e["params"] for e in events if e.get("params", {}).get("initiator") == "null"]
        return ran.stdout, "CONSOLE" in ran.stderr, asked

    dom, complained, asked = load(report / "report.html")
    assert not complained and not asked
    assert "&lt;b&gt;bold&lt;/b&gt;" in dom and COLUMN in unescape(dom)
    assert not re.search("<script|<b>bold|<i>north", dom)
    links = re.findall(r'(?:src|href)="(.*?)"', dom)
    assert all(link.startswith(("#", "data:application/octet-stream,")) for link in links)

    dom, complained, asked = load(report / "private.html")
    assert not complained and not asked
    assert dom.count("<img") == 12 and not re.search("<script|<b>bold", dom)

    with socket.socket() as unused:  # holds a port of this machine, and answers nothing
        unused.bind(("127.0.0.1", 0))
        link = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        (tmp_path / "bad.html").write_text(f'<img src="{link}"><script>oops(</script>')
        _, complained, asked = load(tmp_path / "bad.html")
    assert complained and asked  # so the checks above can fail


def test_charts_take_gaps_and_constant_values():
    lines = [Line("flat", [1, 2, 3], [0.5, np.nan, 0.5]), Line("lost", [1], [np.inf], markers=True)]
    drawn = line_chart(lines, title="t", x_label="x", y_label="y")
    points = ElementTree.fromstring(drawn).find(".//{*}polyline").get("points")
    assert len(points.split()) == 2
    bars = bar_chart(["a", "b"], [0.0, np.nan], title="t", x_label="x")
    assert "0.000" in bars and "nan" not in bars


def test_learning_curves_show_training_and_validation():
    history = {"loss": [2.0, 1.0, np.nan], "validation_loss": [2.0, 1.5], "accuracy": [0.5, 0.6]}
    root = ElementTree.fromstring(learning_curves(history))
    assert len(root.findall(".//{*}polyline")) == 3
    assert {"training", "validation"} <= set(root.itertext())
