"""Verdicts for recordings and patients, on synthetic tables."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import medclf
from medclf.core.verdicts import NO_VERDICT, Verdicts
from medclf.learn.pooling import Pooling, expected_highest


def lesions(seed, patients=80, sizes=(40,), share=0.25, gap=2.5, first=0):
    """Every other patient is ill, and shows it in about `share` of their samples."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), np.repeat(sizes, patients // len(sizes)))
    starts = np.r_[True, np.diff(patient) > 0]
    ill = (patient % 2 == 1) & (starts | (rng.random(len(patient)) < share))
    return pl.DataFrame(
        {
            "patient": [f"p{first + number:03}" for number in patient],
            "label": np.where(ill, "lesion", "normal"),
            "x": rng.normal(size=len(ill)) + gap * ill,
        }
    )


def recordings(seed, first=0):
    """Two recordings a patient: ten windows, a marked event, and a label of their own."""
    rng = np.random.default_rng(seed)
    recording, place = np.divmod(np.arange(120 * 11), 11)
    ill = (recording % 3 == 0) & (place < 3)
    return pl.DataFrame(
        {
            "patient": [f"p{first + number // 2}" for number in recording],
            "meta_recording": [f"r{first + number:04}" for number in recording],
            "meta_segment": np.where(place == 0, "event", "window"),
            "meta_recording_label": np.where(recording % 3 == 0, "abnormal", "normal"),
            "meta_unsure": (recording % 3 == 0) & (place > 8),
            "label": np.where(ill, "abnormal", "normal"),
            "x": rng.normal(size=len(ill)) + 3 * ill * np.where(place == 0, -1, 1),
        }
    )


def by(level, output):
    return pl.read_csv(next(output.path.parent.rglob(f"predictions_by_{level}.csv")))


def values(result, *names):
    return [result["metrics"][name]["value"] for name in names]


@pytest.mark.parametrize("draws", [1, 2, 3, 9])
def test_the_expected_highest_is_the_mean_over_all_subsets(draws):
    rng = np.random.default_rng(draws)
    units = rng.permutation(np.repeat(np.arange(4), [1, 2, 5, 7]))
    risks = rng.integers(5, size=len(units)) / 4
    each = [risks[units == unit] for unit in range(4)]
    oracle = [np.mean([max(s) for s in combinations(own, min(draws, len(own)))]) for own in each]
    np.testing.assert_allclose(expected_highest(risks, units, draws), oracle)


def test_many_samples_do_not_make_a_healthy_patient_ill():
    report = medclf.evaluate(lesions(0), model="logistic", folds=4, jobs=1)
    (result,) = report.metrics["results"]
    patient = result["levels"]["patient"]
    assert min(values(patient, "sensitivity", "specificity")) >= 0.9
    assert patient["baseline"]["accuracy"]["value"] == 0.5
    assert report.metrics["baseline"]["accuracy"]["value"] > 0.8


def test_a_common_disease_does_not_make_every_mean_ill():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(60), 40)
    ill = patient % 3 > 0
    table = pl.DataFrame({"patient": patient, "label": ill, "x": rng.normal(0.8 * ill)})
    (result,) = medclf.evaluate(table, model="logistic", folds=3, jobs=1).metrics["results"]
    assert min(values(result["levels"]["patient"], "sensitivity", "specificity")) >= 0.9


@pytest.mark.parametrize("protocol", [{"folds": 3}, {"folds": "patient"}, {"holdout": 0.3}])
def test_events_give_the_score_per_sample_and_every_recording_is_judged(protocol):
    marked = (pl.col("meta_segment") == "window") | (pl.col("patient") > "p12")
    table = recordings(0)[: 40 * 11].filter(marked)
    report = medclf.evaluate(table, model="logistic", jobs=1, **protocol)
    rows, whole = pl.read_csv(report.path / "predictions.csv"), by("recording", report)
    events = table.filter(pl.col("patient").is_in(whole["patient"].to_list()), meta_segment="event")
    assert len(rows) == len(events) and len(whole) == 2 * whole["patient"].n_unique()
    right = rows["predicted"].eq_missing(rows["label"]).mean()
    assert values(report.metrics["results"][0], "accuracy") == [pytest.approx(right)]
    assert right > 0.75


def test_length_alone_raises_no_risk():
    model = medclf.train(lesions(0, sizes=(10, 30), gap=1.5), model="logistic", jobs=1)
    new = lesions(1, patients=400, sizes=(10, 300), gap=0)
    called = (by("patient", medclf.predict(model, new))["predicted"] == "lesion").to_numpy()
    assert called[200:].mean() <= called[:200].mean() < 0.35


def test_sensitivity_is_reached_on_each_level():
    weak = {"patients": 300, "sizes": (8,), "gap": 1.0}
    model = medclf.train(lesions(0, **weak), model="logistic", sensitivity=0.9, jobs=1)
    found = medclf.predict(model, lesions(1, **weak))
    samples = found.table.filter(label="lesion")["predicted"]
    for called in (samples, by("patient", found)["predicted"][1::2]):
        assert (called == "lesion").mean() == pytest.approx(0.9, abs=0.07)


@pytest.mark.parametrize("first", ["normal", "emphysema"])
@pytest.mark.parametrize("model", ["c45", "logistic"])
def test_right_samples_make_right_patients_where_each_has_several_patterns(first, model):
    rng, names = np.random.default_rng(0), np.array([first, "fibrosis", "glass", "honeycomb"])
    pattern = np.concatenate([rng.choice(rng.choice(4, 1 + n % 3), 8) for n in range(60)])
    table = pl.DataFrame(np.eye(4)[pattern] + rng.integers(8, size=(480, 4)) / 50, list("abcd"))
    table = table.with_columns(label=names[pattern], patient=np.repeat(np.arange(60), 8))
    (result,) = medclf.evaluate(table, model=model, folds=3, jobs=1).metrics["results"]
    assert values(result, "accuracy") == values(result["levels"]["patient"], "accuracy") == [1]


def test_evaluate_judges_a_recording_as_predict_does_without_its_annotations():
    model = medclf.train(recordings(0), model="logistic", jobs=1)
    new = recordings(1, first=1000)
    report = medclf.evaluate(model, new, external=True, jobs=1)
    bare = new.filter(meta_segment="window").drop("label", "meta_recording_label", "meta_unsure")
    tested, judged = by("recording", report), by("recording", medclf.predict(model, bare))
    tested = tested.sort("recording")
    assert tested["predicted"].equals(judged["predicted"])
    np.testing.assert_allclose(tested["p_abnormal"], judged["p_abnormal"])
    assert (tested["predicted"] == tested["label"]).mean() > 0.9


def test_marked_events_have_their_own_model_and_unsure_labels_teach_nothing():
    table = recordings(0)
    moved = table.with_columns(x=pl.when("meta_unsure").then(9.0).otherwise("x"))
    models = [medclf.train(each, model="c45", jobs=1) for each in (table, moved)]
    found, again = (medclf.predict(model, table, explain=True).table for model in models)
    assert found["p_abnormal"].equals(again["p_abnormal"])
    events = found.filter(meta_segment="event")
    assert (events["predicted"] == events["label"]).mean() > 0.9
    assert all(f"so {p}" in text for p, text in found.select("predicted", "explanation").rows())


def test_a_recording_with_a_label_that_is_no_class_is_counted_but_not_scored():
    poor = pl.when(pl.col("meta_recording") < "r0010").then(pl.lit("poor"))
    table = recordings(0).with_columns(meta_recording_label=poor.otherwise("meta_recording_label"))
    report = medclf.evaluate(table, model="logistic", folds=3, jobs=1)
    assert len(by("recording", report)) == 110
    assert "10 with a label that is no class" in report.page


def test_samples_without_a_verdict_are_not_pooled():
    risks = np.array([0.9, 0.1, 0.9, 0.9, 0.9, 0.9])
    called = np.array([NO_VERDICT, 0, NO_VERDICT, NO_VERDICT, 1, 1])
    cautions = np.array(["silent", "", "silent", "silent", "loud", "loud"], object)
    samples = Verdicts(np.c_[1 - risks, risks], called, cautions)
    found = Pooling().pool(samples, np.repeat([0, 1, 2], 2), np.ones(6, bool))
    assert found.called.tolist() == [0, NO_VERDICT, 1]
    assert [text.partition(": ")[2] for text in found.cautions] == ["", "silent", "loud"]
