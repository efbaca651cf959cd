"""The disease, the threshold, and words that follow it."""

import re
from itertools import product

import numpy as np
import polars as pl
import pytest
from samples import leg_exams
from sklearn.linear_model import LogisticRegression

import medclf
from medclf.core.classes import disease_class, healthy_class, positive_class
from medclf.core.errors import InputError, UsageError

PAIRS = """
    control/cancer N/Y notckd/ckd 0/1 -1/1 False/True no/yes B/M benign/malignant normal/benign
    tested_negative/tested_positive no-recurrence-events/recurrence-events LIVE/DIE Normal/Cad
    healthy/not_healthy HC/PD non-melanoma/melanoma NonDemented/Demented other/carcinoma N/AF
    Absence/Presence normal/nodule disease-free/relapse benign_tumour/malignant_tumour -/+
    норма/патология normal/abnormal No_DR/DR alive/dead Control/Case survived/not_survived
"""


def rare(rows=600, ill=60, names=("well", "sick"), seed=0):
    rng = np.random.default_rng(seed)
    codes = np.where(np.arange(rows) < ill, 1 + np.arange(rows) % (len(names) - 1), 0)
    x, z = rng.normal(size=(2, rows))
    return pl.DataFrame({"label": np.array(names)[codes], "x": x + 2 * (codes > 0), "z": z + codes})


def threshold(table, **options):
    return medclf.train(table, jobs=1, **{"model": "logistic", **options}).model.pipeline.threshold_


@pytest.mark.parametrize("pair", PAIRS.split())
def test_the_names_tell_the_disease_in_either_order_even_if_it_is_commoner(pair):
    healthy, ill = pair.split("/")
    assert positive_class([healthy, ill], [1, 9]) == positive_class([ill, healthy], [9, 1]) == ill


@pytest.mark.parametrize("pair", ["1/2", "2/4", "a/b", "F/M", "glioma/lymphoma", "north/south"])
def test_names_that_do_not_tell_leave_the_rarer_for_display(pair):
    classes = pair.split("/")
    assert disease_class(classes) is None and positive_class(classes, [2, 9]) == classes[0]


@pytest.mark.parametrize(
    ("classes", "healthy"),
    [
        ("chronic, healthy, non-chronic", "healthy"),
        ("glioma, meningioma, notumor", "notumor"),
        ("Effusion, No Finding, Nodule", "No Finding"),
        ("compensated, negative, primary", "negative"),
        ("benign keratosis, melanoma, naevus", None),
        ("adenoma, non-small-cell, small-cell", None),
        ("alzheimer, normal pressure hydrocephalus, vascular", None),
        ("0, 1, 2", None),
    ],
)
def test_the_healthy_one_of_several_classes(classes, healthy):
    assert healthy_class(classes.split(", ")) == healthy


@pytest.mark.parametrize("options", [{"sensitivity": 0.9}, {"threshold": 0.2}])
def test_what_depends_on_the_disease_asks_for_it(options):
    table = rare(names=("1", "2"))
    with pytest.raises(InputError, match=r"\(1, 2\) do not tell.*positive"):
        threshold(table, **options)
    assert threshold(table, positive="2", **options) < 0.5
    assert threshold(table, threshold="likeliest") is None


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        *(({"model": name}, 0.1) for name in ("logistic", "knn", "svm", "gmm", "boosting")),
        *(({"model": name}, None) for name in ("c45", "id3", "smo")),
        ({"model": "svm", "preset": "paper"}, None),
        ({"model": "c45", "threshold": 0.3}, 0.3),
        ({"threshold": "likeliest"}, None),
        ({"balance": "weights"}, None),
        ({"balance": "weights", "calibrate": True}, 0.1),
        ({"positive": "well"}, None),  # the commoner outcome
    ],
)
def test_the_threshold(options, expected):
    assert threshold(rare(), **options) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{"threshold": 1.5}, {"threshold": "high"}, {"threshold": 0.2, "sensitivity": 0.9}]
)
def test_a_threshold_that_cannot_be_is_refused(options):
    with pytest.raises(UsageError, match="threshold"):
        threshold(rare(), **options)


@pytest.mark.parametrize("options", [{}, {"sensitivity": 0.9}])
def test_several_diseases_are_told_from_health_first(options):
    names = ("normal", "a", "b", "c")
    model = medclf.train(rare(names=names), model="logistic", jobs=1, **options)
    found = medclf.predict(model, rare(2000, 1000, names, seed=1)).table
    ill = found["predicted"] != "normal"
    assert ill.equals(1 - found["p_normal"] >= model.model.pipeline.threshold_)
    assert ill[:1000].mean() > 0.85 and ill[1000:].mean() < 0.25


def test_a_foreign_classifier_that_weighs_its_classes_is_not_weighed_again():
    models = [LogisticRegression(), LogisticRegression(class_weight="balanced")]
    for result in medclf.evaluate(rare(), model=models, folds=3, jobs=1).metrics["results"]:
        assert min(result["metrics"][n]["value"] for n in ("sensitivity", "specificity")) > 0.75


def test_rare_diseases_are_found_in_real_tables(data, tmp_path):
    exams = medclf.evaluate(
        data / "thermo/breast.csv", label="Cancer", model="logistic", jobs=1, output=tmp_path / "a"
    )
    (result,) = exams.metrics["results"]
    assert min(result["metrics"][n]["value"] for n in ("sensitivity", "specificity")) >= 0.78
    thyroid = medclf.evaluate(
        data / "table/hypothyroid.arff", model="logistic", jobs=1, output=tmp_path / "b"
    )
    health = thyroid.metrics["results"][0]["per_class"]["negative"]
    assert min(health[name]["value"] for name in ("sensitivity", "specificity")) >= 0.85


SETTINGS = [{}, {"sensitivity": 0.95}, {"threshold": 0.15}, {"threshold": 0.97}]
SETTINGS += [{"threshold": 0.3, "calibrate": True}, {"threshold": "likeliest"}]


def holds(condition, row):
    """One test of a printed rule, read as a person would."""
    if found := re.fullmatch(r"(\w+) = \((.+), (.+)\]", condition.replace("inf)", "inf]")):
        return float(found[2]) < row[found[1]] <= float(found[3])
    name, sign, value = condition.split(" ", 2)
    return row[name] == value if sign == "=" else (row[name] > float(value)) == (sign == ">")


@pytest.mark.parametrize(("model", "options"), list(product(["c45", "id3"], SETTINGS)))
def test_a_trees_explanation_rules_and_verdict_agree(model, options):
    rng = np.random.default_rng(len(str(options)))
    names = ("normal", "ill", "other")[: rng.integers(2, 4)]
    table = rare(400, 130, names).with_columns(
        pl.col("x", "z").round(1), colour=rng.choice(["red", "blue", "grey"], 400)
    )
    table = table.with_columns(z=pl.when(pl.int_range(400) % 9 > 0).then("z"))
    trained = medclf.train(table[::2], model=model, jobs=1, **options)
    found = medclf.predict(trained, table, explain=True).table
    rules = re.findall(r"IF (.+) THEN (\w+)", medclf.describe(trained.path))
    checked = 0
    for row, (verdict, text) in zip(
        table.to_dicts(), found["predicted", "explanation"].rows(), strict=True
    ):
        assert re.search(r"\bso (\w+)( \(.*\))?$", text)[1] == verdict
        if row["z"] is not None:
            met = [then for ifs, then in rules if all(holds(c, row) for c in ifs.split(" AND "))]
            assert met in ([], [verdict])  # a leaf without training rows has no rule
            checked += len(met)
    assert checked > 300


@pytest.mark.parametrize(
    ("model", "options"), list(product(["thermo-rules", "thermo-score"], SETTINGS))
)
def test_a_cards_explanation_rules_and_verdict_agree(model, options):
    table = leg_exams(300)
    X = table.drop("label").to_numpy()
    trained = medclf.train(table[:200], model=model, params={"organ": "legs"}, jobs=1, **options)
    card, pipeline = medclf.describe(trained.path), trained.model.pipeline
    worths = dict(re.findall(r"(\d+)\. \[(.+?)\]", card))
    limit = float(re.search(r"(?:From|S0 =) (-?[\d.]*\d)", card.partition("Classes")[2])[1])
    texts = pipeline.model_.explain(X, pipeline.decision)
    for text, verdict in zip(texts, pipeline.predict(X), strict=True):
        assert text.startswith(f"Verdict: {verdict},")
        met = [worths[number] for number in re.findall(r"Rule (\d+)[,:]", text)]
        total = sum(float(number) for worth in met for number in re.findall(r"[\d.]+", worth))
        if "decisive" in met:
            assert verdict == "1"
        elif model == "thermo-score" or abs(total - limit) > 0.05 * (len(met) + 1):  # as rounded
            assert verdict == str(int(total >= limit))
            assert float(re.search(r"(?:cut|S0) is (-?[\d.]*\d)", text)[1]) == limit


@pytest.mark.parametrize("options", SETTINGS)
def test_a_scorecards_explanation_cut_and_verdict_agree(options):
    table = rare(400, 100)
    trained = medclf.train(table[::2], model="scorecard", jobs=1, **options)
    found = medclf.predict(trained, table, explain=True).table
    cut = re.search(r"From (-?\d+) points? up", medclf.describe(trained.path))
    totals = found["explanation"].str.extract(r": (-?\d+) point").cast(int)
    assert (found["predicted"] == "sick").equals(totals >= (int(cut[1]) if cut else 999))


@pytest.mark.parametrize(
    "model", ["knn", "svm", "smo", "gmm", "ann", "lasso", "forest", "boosting"]
)
def test_any_models_explanation_threshold_and_verdict_agree(model):
    table = rare(200, 50)
    for options in SETTINGS[: 1 if model == "forest" else None : 2]:
        trained = medclf.train(table[::2], model=model, jobs=1, **options)
        found = medclf.predict(trained, table[::3], explain=True).table
        limit = trained.model.pipeline.threshold_ or 0.5
        assert (found["predicted"] == "sick").equals(found["p_sick"] >= limit)
        said = found["explanation"].str.extract(r"^Probability of 'sick': \D*([\d.]+)%").cast(float)
        np.testing.assert_allclose(said / 100, found["p_sick"], atol=0.006)
