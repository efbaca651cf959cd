"""`export`: the page in a real browser against `predict`, and what is refused."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import medclf
from medclf.thermo.organ import Organ
from medclf.thermo.sensors import Sensors, spelling
from medclf.thermo.synthetic import synthetic_exams

BOLD, SCRIPT = "<b>", "</script><script>document.title='{{ run }}'</script>"
ROWS = 200

# Types each row into the form, as text or by choosing an option, and reads the page.
ENTER = """(rows) => rows.map((cells) => {
  cells.forEach((cell, index) => {
    const input = document.getElementById(`field-${index}`);
    if (!input) return;
    const option = [...(input.options ?? [])].find((each) => each.textContent === cell);
    input.value = input.options && cell ? (option?.value ?? "other") : (cell ?? "");
  });
  document.getElementById("patient").dispatchEvent(new Event("input"));
  const section = document.querySelector("section");
  return {
    p: JSON.parse(section.dataset.probabilities),
    verdict: section.dataset.verdict || null,
    caution: section.querySelector(".cautions").children.length > 0,
    reasons: [...section.querySelectorAll(".reasons tr")].map((row) =>
      [...row.cells].map((cell) => cell.textContent)),
  };
})"""


def patients(count, seed):
    """Synthetic, with gaps, a unit, decimal commas, and names that look like markup."""
    rng = np.random.default_rng(seed)
    age, sugar, marker = (
        rng.integers(25, 90, count),
        rng.normal(7, 2, count),
        rng.normal(size=count),
    )
    pain, smoker = (
        rng.choice(["none", "<i>mild", "severe"], count),
        rng.choice(["no", "yes"], count),
    )
    risk = (age - 70) / 10 + (sugar - 7) / 2 + marker * (1 + (smoker == "yes"))
    risk += 2 * (pain == "severe") + rng.logistic(size=count) / 2
    cells = {
        "age": age.astype(str),
        "sugar": [f"{value:.1f} mmol/L".replace(".", ",") for value in sugar],
        BOLD: [f"{value:.2f}".replace(".", ",") for value in marker],
        SCRIPT: pain,
        "smoker": smoker,
    }
    gapped = {
        name: [None if rng.random() < 0.06 else str(cell) for cell in column]
        for name, column in cells.items()
    }
    return pl.DataFrame(gapped).with_columns(
        diagnosis=np.where(risk > 0.5, "sick", "healthy"),
        grade=np.select([risk > 2, risk > 0.5], ["late", "early"], "normal"),
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calculator")
    patients(300, 0).write_csv(folder / "train.csv", separator=";")
    new = patients(ROWS, 1).drop("diagnosis", "grade")
    for row in range(10):
        new[row, SCRIPT] = "never seen"
        new[row + 10, "age"] = str(100 + 60 * row)
        for name in new.columns[: row % 5]:
            new[row + 20, name] = None
    new.write_csv(folder / "new.csv", separator=";")
    return folder


def trained(folder, label="diagnosis", **options):
    ignore = ",".join({"diagnosis", "grade"} - set(label.split(","))) or None
    options |= {"label": label, "ignore": ignore, "output": folder / "m.medclf", "jobs": 1}
    return medclf.train(folder / "train.csv", **options)


@pytest.fixture(scope="module")
def tab(browser):
    page = browser.new_page()
    page.problems, page.requests = [], []
    page.on("pageerror", lambda error: page.problems.append(error))
    page.on("console", lambda message: page.problems.append(message.text))
    page.on("request", lambda request: page.requests.append(request.url))
    return page


@pytest.fixture
def opened(tab, folder):
    """Export a model and open its page, which must neither complain nor fetch anything."""

    def open_page(model, width=1100, **options):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(medclf.export(model, output=folder / "c.html", **options).path.as_uri())
        return tab

    yield open_page
    problems, tab.problems[:] = tab.problems[:], []
    assert not problems and set(tab.requests) == {(folder / "c.html").as_uri()}


def compare(page, model, source, cells):
    """Enter each row, and hold the page to `predict`. Gives both sides' answers."""
    found = page.evaluate(ENTER, cells.rows())
    table = medclf.predict(model, source, output=model.path.with_name("p.csv"), explain=True).table
    assert len(found) == ROWS
    np.testing.assert_allclose([row["p"] for row in found], table.select("^p_.*$"), 0, 1e-9)
    # The form asks only for columns that the model uses, so the others raise no caution.
    complete = page.locator(".field").count() == cells.width
    for row, expected in zip(found, table.iter_rows(named=True), strict=True):
        if complete or not (expected["caution"] or row["caution"]):
            assert row["verdict"] == expected["predicted"]
            assert row["caution"] == bool(expected["caution"])
    return found, table


MODELS = {
    "logistic": {},
    "logistic, textbook": {"params": {"penalty": "none"}, "sensitivity": 0.95},
    "logistic, three classes": {"label": "grade", "calibrate": True, "reduce": "pca"},
    "lasso": {},
    "scorecard": {},
    "scorecard, three classes": {"label": "grade", "params": {"lines": 4}},
    "c45": {"tune": True},
    "c45, components": {"reduce": "lda", "threshold": 0.2},
    "id3": {"label": "grade"},
    "forest": {"params": {"trees": 30}},
    "forest, oblique": {"label": "grade", "params": {"trees": 20, "oblique": True, "extra": True}},
    "boosting": {"params": {"rounds": 30}},
    "boosting, three classes": {"label": "grade", "params": {"rounds": 10}, "reduce": "forward"},
    "smo": {"label": "grade"},
    "ann": {"params": {"epochs": 20}},
    "auto": {"params": {"models": "logistic,c45,smo"}},
}


@pytest.mark.parametrize("name", MODELS)
def test_the_page_equals_predict(name, folder, opened):
    model = trained(folder, model=name.partition(",")[0], **MODELS[name])
    cells = pl.read_csv(folder / "new.csv", separator=";", infer_schema=False)
    found, table = compare(opened(model), model, folder / "new.csv", cells)
    assert table["predicted"].n_unique() >= 3 and 0 < table["predicted"].null_count() < 30
    for row, text in zip(found, table["explanation"], strict=True):
        if text and row["verdict"] and text.startswith("Probability"):
            reasons = [f"{value} ({size.replace('−', '-')})" for value, size in row["reasons"]]
            assert sorted(reasons) == sorted(re.findall(r"(?:by|;) (.+?%\))", text))
        elif text and row["verdict"]:
            assert all(line in text for line, _ in row["reasons"] if "unknown" not in line)


@pytest.mark.parametrize(
    ("name", "by_side"), [("thermo-score", False), ("thermo-rules", False), ("thermo-score", True)]
)
def test_the_page_equals_predict_on_exams(name, by_side, folder, opened):
    sensors = Sensors.complete(Organ.of("breast"))
    heads = spelling(sensors.organ, sensors.organ.conventions[0])
    names = [heads[site] for site in sensors.sites]
    train = synthetic_exams(sensors, 200, seed=1, heat=(0.3, 2))
    label = np.where(train.ill, train.side if by_side else "cancer", "none")
    pl.DataFrame(train.X, names).with_columns(label=label).write_csv(folder / "exams.csv")
    model = medclf.train(folder / "exams.csv", model=name, output=folder / "m.medclf", jobs=1)
    X, rng = synthetic_exams(sensors, ROWS // (1 + by_side), seed=2).X, np.random.default_rng(0)
    X[rng.random(X.shape) < 0.005] = np.nan
    X[rng.random(X.shape) < 0.002] = 3.5
    pl.DataFrame(X, names, nan_to_null=True).write_csv(folder / "new_exams.csv")
    if by_side:
        X = np.stack([X, X[:, sensors.mirror()]], axis=1).reshape(ROWS, -1)
    cells = pl.DataFrame(X).fill_nan(None).select(pl.all().cast(str).str.replace(r"\.", ","))
    found, table = compare(opened(model), model, folder / "new_exams.csv", cells)
    assert table["predicted"].drop_nulls().n_unique() == 2
    for row, text in zip(found, table["explanation"], strict=True):
        assert not row["verdict"] or len(row["reasons"]) == 1 + len(re.findall(r"Rule \d", text))


@pytest.fixture(scope="module")
def logistic(folder):
    options = {"label": "diagnosis", "ignore": "grade", "missing": "age=999", "jobs": 1}
    return medclf.train(
        folder / "train.csv", model="logistic", output=folder / "l.medclf", **options
    )


def test_a_phone_and_a_keyboard_suffice_and_names_stay_text(logistic, opened):
    page = opened(logistic, width=320)
    assert page.inner_text("#summary") == "Fill in the form"
    for keys in ("81", "9,5", "1.2", "s", "y"):
        page.keyboard.press("Tab")
        page.keyboard.type(keys)
        box = page.evaluate("document.activeElement.getBoundingClientRect().toJSON()")
        assert box["height"] >= 44 and box["bottom"] <= page.locator("#summary").bounding_box()["y"]
    assert re.fullmatch(r"Verdict: sick \(.* for sick\)", page.inner_text("#summary"))
    assert page.get_by_label(SCRIPT).input_value() != "" and page.get_by_label(BOLD).count() == 1
    assert page.get_by_label("sugar (mmol/L)").input_value() == "9,5"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "result"
    assert f"{SCRIPT} = severe" in page.inner_text(".reasons") and "research only" in page.content()
    assert (
        page.title() == "Calculator for diagnosis" and page.locator("form b, form i").count() == 0
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("status").filter(has_text="Fill in the form").wait_for()


def test_numbers_are_read_as_typed_or_refused(logistic, opened):
    page = opened(logistic)
    page.get_by_label("sugar").fill("7")

    def answer(text):
        page.get_by_label("age").fill(text)
        return page.get_attribute("section", "data-probabilities")

    for alike in (
        ("61,5", " 61.5 ", "6.15e1", ">61,5", "61,5000", "６１.５"),
        ("1234.5", "1.234,5", "1,234.5", "1 234,5"),
        ("", "?", "N/A", "999", "999,0"),
        ("-3", "−3"),
    ):
        assert len(answers := set(map(answer, alike))) == 1 and answers != {"[]"}
    for bad in ("sixty", "6 1", "1,2,3", "0x10", "61 kg", "1.234", "1e999"):
        assert answer(bad) == "[]" and page.inner_text(".verdict") == "Correct age"
        assert page.locator(".risk").is_hidden()


def test_a_short_form_allows_as_many_gaps_as_predict(folder, opened):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 8))
    table = pl.DataFrame(X, list("abcdefgh")).with_columns(label=X[:, :3].sum(axis=1) > 0)
    table[0, "h"] = None
    options = {"reduce": "forward:3", "output": folder / "m.medclf", "jobs": 1}
    model = medclf.train(table, model="logistic", **options)
    new = pl.DataFrame(
        [[None, 1, 1] + [0] * 5, [None, None, 1] + [0] * 5], list("abcdefgh"), orient="row"
    )
    page = opened(model)
    found = page.evaluate(ENTER, new.cast(pl.String).rows())
    expected = medclf.predict(model, new).table["caution"].is_not_null().to_list()
    assert page.locator(".field").count() == 3
    assert [row["caution"] for row in found] == expected == [False, True]


def test_each_label_has_its_result_and_its_score(folder, opened):
    options = {"label": "diagnosis,grade", "model": "c45", "folds": 2, "jobs": 1}
    medclf.evaluate(folder / "train.csv", output=folder / "both", **options)
    page = opened(trained(folder, label="diagnosis,grade", model="c45"))
    page.evaluate(ENTER, [["88", "12", "2", "severe", "yes"]])
    assert page.locator(".verdict").all_inner_texts() == ["Verdict: sick", "Verdict: late"]
    assert page.inner_text("footer").count("cross-validated on the 300 rows") == 2


def test_a_score_is_stated_only_for_the_same_recipe_and_data(medclf_cli):
    patients(120, 0).drop("grade").write_csv("a.csv")
    patients(80, 1).drop("grade").write_csv("b.csv")
    label = ("--label", "diagnosis", "--jobs", 1)
    medclf_cli("evaluate", "a.csv", *label, "--model", "c45,logistic", "--folds", 2)

    def page(*training):
        medclf_cli("train", *training, *label)
        assert medclf_cli("export").out == "calculator.html\n"
        return Path("calculator.html").read_text()

    record = json.loads(Path("report/metrics.json").read_text())
    assert record["best"]["model"] == "logistic"
    auc = record["headline"]["auc"]
    for other in (("b.csv",), ("a.csv", "--param", "C=0.1"), ("a.csv", "--ignore", "age")):
        assert "No score on patients outside" in page(*other, "--model", "logistic")
    assert "no report on model.medclf" in medclf_cli("export", "--report", "report", code=1).err
    assert f"AUC {auc['value']:.2f} ({auc['low']:.2f} to" in page("a.csv", "--model", "logistic")
    medclf_cli("evaluate", "model.medclf", "b.csv", "--external", "-o", "outside")
    assert "score in outside" in medclf_cli("export").err
    assert "an external set of 80 rows" in Path("calculator.html").read_text()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("knn", "consists of training rows"),
        ("svm", "consists of training rows"),
        ("gmm", "cannot apply gmm"),
    ],
)
def test_a_model_that_cannot_be_served_is_refused(name, reason, folder, tmp_path):
    with pytest.raises(medclf.InputError, match=reason):
        medclf.export(trained(folder, model=name), output=tmp_path / "c.html")
    assert not list(tmp_path.iterdir())
