"""Thermometry through the command line, on tables as people bring them."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from medclf.thermo import explain as thermo_explain
from medclf.thermo.organ import Organ
from medclf.thermo.sensors import Sensors
from medclf.thermo.synthetic import synthetic_exams

BREAST = Sensors.complete(Organ.of("breast"))
EXAMS = synthetic_exams(BREAST, 120, seed=0, heat=(1.5, 2.5))
PLACES = [f"{side}{point}" for side in "RL" for point in range(10)]
FIRST = [f"{depth}{place}" for depth in ("", "Skin ") for place in [*PLACES, "T0", "T1"]]
SECOND = [f"{place} {depth}" for depth in ("int", "sk") for place in [*PLACES, "T1", "T2"]]
QUICK = ("--model", "thermo-rules", "--jobs", 1)


def table(X=EXAMS.X, headers=FIRST, **more):
    frame = pl.DataFrame(X, headers, orient="row").fill_nan(None)
    return frame.with_columns(**{name: pl.Series(values) for name, values in more.items()})


def labelled(X=EXAMS.X, headers=FIRST, **more):
    return table(X, headers, label=EXAMS.ill.astype(int), **more)


@pytest.fixture
def mine(medclf_cli):
    def run(frame, *arguments, code=0):
        frame.write_csv("exams.csv")
        quick = QUICK[2:] if "--model" in arguments else QUICK
        return medclf_cli("thermo-rules", "exams.csv", *quick, *arguments, code=code)

    return run


@pytest.fixture
def predict(medclf_cli):
    def run(frame, *arguments, model="rules.medclf"):
        frame.write_csv("new.csv")
        medclf_cli("predict", model, "new.csv", *arguments)
        return pl.read_csv("predictions.csv", schema_overrides={"id": pl.String})

    return run


def test_rules_csv_can_be_checked_against_the_feature_table(mine, medclf_cli):
    assert mine(labelled(), "--model", "thermo-score").out == "rules.medclf\n"
    medclf_cli("features", "exams.csv", "--set", "thermo")
    rules, features = pl.read_csv("rules.csv"), pl.read_csv("features.csv")
    assert rules["points"].dtype.is_integer()
    for rule in rules.iter_rows(named=True):
        end = "_low" if rule["low"] is None else "_high"
        name = next(n for n in (rule["function"] + end, rule["function"]) if n in features)
        met = features[name] <= rule["high"] if end == "_low" else features[name] >= rule["low"]
        met = met.to_numpy()
        assert rule["support"] == met.sum()
        assert rule["sensitivity"] == pytest.approx(met[EXAMS.ill].mean(), abs=1e-6)
        assert rule["specificity"] == pytest.approx(1 - met[~EXAMS.ill].mean(), abs=1e-6)


def test_either_convention_in_any_order_gives_the_same_rules(mine, predict):
    X = synthetic_exams(BREAST, 120, seed=1, share=0).X
    X[EXAMS.ill, FIRST.index("T1")] -= 3
    mine(labelled(X))
    rules, verdicts = Path("rules.csv").read_text(), predict(table(X))
    assert "ref2" in rules
    other = labelled(X, SECOND)
    other = other.select(np.random.default_rng(0).permutation(other.columns))
    assert predict(other.drop("label")).equals(verdicts)
    mine(other)
    assert Path("rules.csv").read_text() == rules


def test_other_columns_change_nothing(mine, medclf_cli):
    mine(labelled())
    rules = Path("rules.csv").read_text()
    ages = ["about 40", *map(str, range(20, 139))]
    ran = mine(labelled(age=ages, Point=EXAMS.point, side=EXAMS.side, note=["[red]"] * 120))
    assert Path("rules.csv").read_text() == rules
    assert "not used: age, Point, note" in ran.err
    medclf_cli("features", "exams.csv", "--set", "thermo")
    assert not {"age", "Point", "side"} & set(pl.read_csv("features.csv").columns)


def test_a_russian_table_trains_a_model_of_one_breast(mine, predict, medclf_cli):
    names = {f"{a}R{i}": f"{i}{b}" for a, b in (("", "ртм"), ("Skin ", "ик")) for i in range(9)}
    frame = table().select(*names).rename(names)
    frame = frame.with_columns(pl.Series("Result", (EXAMS.side == "right").astype(int)))
    text = frame.write_csv(separator="\t", decimal_comma=True)
    Path("russian.csv").write_bytes(text.encode("cp1251"))
    medclf_cli("thermo-rules", "russian.csv", "--label", "Result", "--encoding", "cp1251", *QUICK)
    assert "other" not in "".join(pl.read_csv("rules.csv")["formula"])
    alone, paired = predict(frame.drop("Result"), "--explain"), predict(table())
    assert (alone["predicted"] == frame["Result"]).mean() > 0.9
    assert paired.filter(meta_side="right")["p_1"].equals(alone["p_1"])
    mine(labelled())
    Path("russian.csv").write_text(text, "utf-8")
    assert "one breast a row" in medclf_cli("predict", "rules.medclf", "russian.csv", code=1).err


def test_the_three_forms_of_labels_by_breast_agree(mine, predict):
    right, left = ((EXAMS.side == side).astype(int) for side in ("right", "left"))
    twice = [table(label=right, side=["R"] * 120), table(label=left, side=["L"] * 120)]
    rules = set()
    for frame, *arguments in (
        (pl.concat(twice),),
        (table(label=np.where(EXAMS.ill, EXAMS.side, "none")),),
        (table(label=[str(side) or None for side in EXAMS.side]),),
        (table(CancerL=left, CancerR=right), "--label", "CancerL,CancerR"),
    ):
        assert "240 samples of 120 patients" in mine(frame, *arguments).err
        rules.add(Path("rules.csv").read_text())
    assert len(rules) == 1
    verdicts = predict(table(), "--explain")
    assert verdicts["id"][:3].to_list() == ["1/right", "1/left", "2/right"]
    assert (verdicts["predicted"].to_numpy() == np.c_[right, left].ravel()).mean() > 0.97
    maps = (
        re.findall(r'translate.*|<text class="side".*', Path(file).read_text("utf-8"))
        for file in ("predictions-explained/exam-1.html", "predictions-explained/exam-2.html")
    )
    assert next(maps) == next(maps) != []  # right is drawn as right on the page of either breast
    swapped = predict(table(EXAMS.X[:, BREAST.mirror()]))
    assert swapped["p_1"][::2].equals(verdicts["p_1"][1::2])


def test_two_breasts_of_one_woman_share_a_fold(mine, medclf_cli):
    mine(table(label=np.where(EXAMS.ill, EXAMS.side, "none")))
    medclf_cli("evaluate", "rules.medclf", "--folds", 3, "--jobs", 1)
    predictions = pl.read_csv("report/predictions.csv")
    assert len(predictions) == 240
    assert predictions["fold"][::2].equals(predictions["fold"][1::2])


def test_cross_validation_of_shuffled_labels_is_at_chance(medclf_cli):
    X = synthetic_exams(BREAST, 400, seed=2).X
    table(X, label=np.random.default_rng(0).integers(2, size=400)).write_csv("exams.csv")
    models = ("--model", "thermo-rules,thermo-score")
    medclf_cli("evaluate", "exams.csv", *models, "--folds", 3, "--jobs", 1)
    for result in json.loads(Path("report/metrics.json").read_text())["results"]:
        assert result["metrics"]["auc"]["value"] == pytest.approx(0.5, abs=0.09)


def test_explanations_name_side_and_point_and_ring_it(mine, predict):
    mine(labelled())
    X = np.full((3, 44), 34.0)
    X[0, [FIRST.index("L7"), FIRST.index("Skin L7")]] += 2.5
    X[1, FIRST.index("R2")] = np.nan
    verdicts = predict(table(X, id=["<b>a", "b", "c"]), "--explain")
    assert verdicts.select("predicted", "side", "point").rows()[:2] == [
        (1, "left", 7),
        (0, None, None),
    ]
    assert "2.5 °C warmer" in verdicts["explanation"][0]
    assert "Missing: right 2 (deep). Not met" in verdicts["explanation"][1]
    page, gapped, index = (
        Path(f"predictions-explained/{name}.html").read_text("utf-8")
        for name in ("exam-1", "exam-2", "index")
    )
    assert page.count("<image ") == 4
    ringed = [line for line in page.splitlines() if '<g class="marked' in line]
    assert ringed and all(">7</text>" in line and ">36.5</text>" in line for line in ringed)
    assert "Missing: right 2 (deep)" in gapped
    assert "&lt;b&gt;a" in page and "<b>a" not in page + index


def test_explanations_follow_a_threshold_set_for_sensitivity(mine, predict, monkeypatch):
    monkeypatch.setattr(thermo_explain, "MOST_PAGES", 2)
    weak = synthetic_exams(BREAST, 120, seed=0, heat=(0, 1.5))
    mine(labelled(weak.X), "--sensitivity", 1)
    verdicts = predict(table(weak.X), "--explain")
    for verdict, text in verdicts.select("predicted", "explanation").rows():
        assert text.startswith(f"Verdict: {verdict},")
    assert len(list(Path("predictions-explained").glob("exam-*.html"))) == 2


@pytest.mark.parametrize("wrong", [3.0, 345.0])
def test_an_impossible_temperature_is_missing_and_its_row_named(mine, wrong):
    X = EXAMS.X.copy()
    X[6, FIRST.index("L3")] = np.nan
    mine(labelled(X))
    rules = Path("rules.csv").read_text()
    X[6, FIRST.index("L3")] = wrong
    assert f"row 7 (L3 = {wrong:g})" in mine(labelled(X)).err
    assert Path("rules.csv").read_text() == rules


@pytest.mark.parametrize(
    ("part", "named"),
    [(np.s_[:], "row 1"), (np.s_[4], "row 5"), (np.s_[:, 22:], "column Skin R0")],
)
def test_fahrenheit_is_refused_by_name(mine, part, named):
    X = EXAMS.X.copy()
    X[part] = X[part] * 1.8 + 32
    message = mine(labelled(X), code=1).err
    assert "Fahrenheit" in message and named in message
    assert not list(Path().glob("rules*"))


def test_headers_in_fahrenheit_or_of_one_name_are_refused(mine, medclf_cli):
    assert (
        "Fahrenheit" in mine(labelled(EXAMS.X * 1.8 + 32, [f"{h} (°F)" for h in FIRST]), code=1).err
    )
    Path("twice.csv").write_text(labelled(again=EXAMS.X[:, 1]).write_csv().replace("again", "R0"))
    assert "name the same temperature" in medclf_cli("thermo-rules", "twice.csv", code=1).err


def test_a_model_of_exams_keeps_the_marks_of_gaps(mine, predict):
    marked = labelled(R4=["fault", *map(str, EXAMS.X[1:, FIRST.index("R4")])])
    mine(marked, "--missing", "fault,label=9")
    blank = marked.with_columns(pl.col("R4").replace("fault", None))
    assert predict(marked.drop("label")).equals(predict(blank.drop("label")))


def test_a_table_without_armpits_references_or_skin_is_enough(mine, predict):
    kept = [name for name in PLACES if not name.endswith("9")]
    mine(labelled().select(*kept, "label"))
    assert (predict(table(), "--explain")["predicted"].to_numpy() == EXAMS.ill).mean() > 0.95


def test_a_lacking_column_is_named_as_the_table_spells_it(mine, medclf_cli):
    assert "L5 sk" in mine(labelled(headers=SECOND).drop("L5 sk"), code=1).err
    mine(labelled())
    table(headers=SECOND).drop("T2 int", "T2 sk").write_csv("new.csv")
    assert "T2 int, T2 sk" in medclf_cli("predict", "rules.medclf", "new.csv", code=1).err


def test_a_word_among_few_temperatures_is_named(mine, medclf_cli):
    mine(labelled())
    table(EXAMS.X[:2], R4=["34.1", "warm"]).write_csv("new.csv")
    message = medclf_cli("predict", "rules.medclf", "new.csv", code=1).err
    assert "row 2, column R4: 'warm'" in message


def test_features_ignore_which_side_is_which_and_feed_any_model(medclf_cli, predict):
    labelled(EXAMS.X[:, BREAST.mirror()]).write_csv("swapped.csv")
    labelled().write_csv("exams.csv")
    medclf_cli("features", "swapped.csv", "--set", "thermo", "-o", "other.csv")
    medclf_cli("features", "exams.csv", "--set", "thermo")
    assert Path("features.csv").read_text() == Path("other.csv").read_text()
    medclf_cli("train", "features.csv", "--model", "knn")
    from_features = predict(pl.read_csv("features.csv"), model="model.medclf")
    assert predict(labelled(headers=SECOND), model="model.medclf").equals(from_features)


def test_another_organ_is_described_by_a_file(mine, predict, medclf_cli):
    Path("hand.toml").write_text(
        'name = "hand"\npoints = ["a", "b", "c", "d"]\n'
        '[[headers]]\ndeep = "{point} {side} in"\nskin = "{point} {side} out"\n'
        'sides = ["dx", "sin"]\n'
    )
    hand = Sensors.complete(Organ.of({"name": "hand", "points": list("abcd")}))
    exams = synthetic_exams(hand, 120, seed=0, heat=(2, 3), point="c")
    names = [
        f"{p} {side} {depth}" for depth in ("in", "out") for side in ("dx", "sin") for p in "abcd"
    ]
    mine(table(exams.X, names, label=exams.ill.astype(int)), "--organ", "hand.toml")
    medclf_cli("features", "exams.csv", "--set", "thermo", "--organ", "hand.toml")
    assert "deep_c_vs_other_high" in pl.read_csv("features.csv").columns
    Path("hand.toml").unlink()
    with zipfile.ZipFile("rules.medclf") as model:
        assert not any(b"hand.toml" in model.read(name) for name in model.namelist())
    verdicts = predict(table(exams.X, names), "--explain")
    assert verdicts["side"].fill_null("").to_list() == exams.side.tolist()
    assert set(verdicts["point"].drop_nulls()) == {"c"}


@pytest.mark.parametrize(
    ("text", "cause"), [("name = ", "not valid TOML"), ('name = "leg"', "list the points")]
)
def test_a_faulty_layout_file_is_named(mine, text, cause):
    Path("leg.toml").write_text(text)
    message = mine(labelled(), "--organ", "leg.toml", code=1).err
    assert "leg.toml" in message and cause in message


@pytest.mark.parametrize(
    "arguments",
    [("--model", "svm"), ("--organ", "liver"), ("-o", "rules.csv"), ("--param", "criterion=auc")],
)
def test_wrong_usage_writes_nothing(mine, arguments):
    mine(labelled(), *arguments, code=2)
    assert [path.name for path in Path().iterdir()] == ["exams.csv"]


def test_a_users_own_rules_csv_is_not_replaced(mine):
    Path("rules.csv").write_text("mine")
    assert "--force" in mine(labelled(), code=1).err
    assert Path("rules.csv").read_text() == "mine"


def test_real_exams_give_a_short_card_that_holds_on_others(data, medclf_cli, predict):
    exams = pl.read_csv(data / "thermo" / "breast.csv").unique(maintain_order=True)
    exams[::2].write_csv("exams.csv")
    medclf_cli("thermo-rules", "exams.csv", "--label", "Cancer", "--jobs", 1)
    assert len(pl.read_csv("rules.csv")) <= 25
    called, ill = predict(exams[1::2])["predicted"].to_numpy(), exams[1::2]["Cancer"].to_numpy()
    assert called[ill == 1].mean() > 0.8 and called[ill == 0].mean() < 0.15
