"""Scores under each protocol, the corrected best, and what is said beside them."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from scipy.stats import t as student
from sklearn.metrics import roc_auc_score

import medclf
from medclf.assess.comparison import best_of
from medclf.assess.intervals import Resampler
from medclf.assess.protocols import divide
from medclf.assess.reliability import calibration_of
from medclf.assess.scorer import Scorer
from medclf.assess.scoring import Outcome, Predictions, Scores
from medclf.assess.settings import Protocol
from medclf.assess.sites import scores_of
from medclf.core.dataset import Dataset
from medclf.core.errors import InputError

TWO = Outcome(("a", "b"), 1)


def predictions(truth, odds):
    return Predictions(truth, (odds > 0).astype(int), expit(np.outer(odds, [-1, 1])))


def labelled(truth, groups, classes=("a", "b")):
    rows = pl.DataFrame({"id": np.arange(len(truth))})
    y = np.array(classes)[truth]
    return Dataset(
        X=np.empty((len(y), 0)), columns=(), rows=rows, y=y, groups=groups, classes=classes
    )


def table(truth, signal=1.0, columns=3, seed=0, classes=("healthy", "ill"), **others):
    X = np.random.default_rng(seed).normal(size=(len(truth), columns))
    X[:, 0] += signal * truth
    frame = pl.DataFrame(X, [f"x{index}" for index in range(columns)])
    return frame.with_columns(label=np.array(classes)[truth], **others)


def evaluated(frame, **options):
    options = {"model": "logistic", "patient": "none", "jobs": 1} | options
    done = medclf.evaluate(frame, **options)
    return done.metrics, " ".join(finding.text for finding in done.reports[0].findings)


@pytest.mark.parametrize("seed", range(6))
def test_the_auc_counts_pairs_of_different_patients_that_one_model_scored(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(40, size=150)
    truth, odds = random.integers(2, size=150), random.integers(-3, 4, size=150) * 1.0
    folds = groups % random.integers(2, 9)
    scores = Scores(predictions(truth, odds), TWO, Resampler(groups, seed=0, folds=folds))
    counted = (truth[:, None] > truth) & (folds[:, None] == folds) & (groups[:, None] != groups)
    ordered = (np.sign(odds[:, None] - odds) + 1) / 2
    assert scores.value("auc") == pytest.approx(ordered[counted].mean())


@pytest.mark.parametrize("folds", ["patient", 10, 7])
@pytest.mark.parametrize("seed", range(4))
def test_a_model_that_follows_the_shares_of_the_classes_has_an_auc_of_a_half(folds, seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(23), random.integers(1, 6, 23))
    truth = (groups < random.integers(2, 12)).astype(int)
    data = labelled(truth, groups)
    division = divide(Protocol(folds=folds), data, seed=seed)
    assert sorted(division.tested) == list(range(len(truth)))
    for fold in division.folds:
        held = np.r_[fold.test, fold.companions]
        assert set(truth[held]) == set(truth[fold.train]) == {0, 1}
        assert not set(groups[held]) & set(groups[fold.train])
    scorer = Scorer(data, division, TWO, 0)
    shares = np.array([truth[fold.train].mean() for fold in division.folds])
    found = scorer(predictions(scorer.truth, logit(shares[scorer.whole.model_numbers])))
    assert found.value("auc") == pytest.approx(0.5)
    assert folds != "patient" or np.ptp(shares) == 0


def test_a_companion_counts_once_however_often_it_is_held_out():
    truth = np.repeat([0, 1, 2], [100, 100, 2])
    data, outcome = labelled(truth, np.arange(202), ("a", "b", "c")), Outcome(("a", "b", "c"))
    scorer = Scorer(data, divide(Protocol(), data, seed=0), outcome, 0)
    called = scorer.truth % 2  # the tiny class is taken for the first
    found = scorer(Predictions(scorer.truth, called, np.eye(3)[called]))
    assert found.per_class["a"]["auc"].value == pytest.approx(1 - 1 / 102)
    assert found.confusion.sum() == 202
    assert found.estimate("mcc").low > 0.9 and found.of_sizeable("auc").low > 0.9


def test_two_false_alarms_and_no_hit_do_not_show_a_negative_correlation():
    truth = np.arange(100) % 2
    odds = np.where(np.isin(np.arange(100), [0, 2]), 1.0, -1.0)
    found = Scores(predictions(truth, odds), TWO, Resampler(np.arange(100), seed=0)).estimate("mcc")
    assert found.value < 0 < found.high


@pytest.mark.parametrize("model", ["logistic", "c45"])
def test_leaving_out_one_patient_scores_noise_at_chance(model):
    truth, found = np.arange(24) % 2, []
    for seed in range(5):
        frame = table(truth, signal=0, columns=2, seed=seed)
        scores = evaluated(frame, model=model, folds="patient")[0]["headline"]
        found.append([scores[name]["value"] for name in ("auc", "balanced_accuracy")])
    assert np.mean(found, axis=0) == pytest.approx([0.5, 0.5], abs=0.12)


def test_intervals_of_a_cross_validated_noise_model_cover_chance():
    random, truth, covered = np.random.default_rng(0), np.arange(60) % 2, []
    data = labelled(truth, np.arange(60))
    division = divide(Protocol(), data, seed=0)
    scorer = Scorer(data, division, TWO, 0)
    for _ in range(400):
        X = random.normal(size=(60, 8))
        odds = [X[f.test] @ (X[f.train].T @ (truth[f.train] - 0.5)) / 30 for f in division.folds]
        auc = scorer(predictions(scorer.truth, np.concatenate(odds))).estimate("auc")
        covered.append([auc.low <= 0.5 <= auc.high, auc.value])
    share, mean = np.mean(covered, axis=0)
    assert 0.92 <= share <= 0.98 and mean == pytest.approx(0.5, abs=0.015)


def sites(count, each=120):
    site = np.repeat(np.arange(count), each)
    truth = (np.random.default_rng(1).random(len(site)) < 0.1 + 0.8 * site / (count - 1)) * 1
    return table(truth, signal=0.6, site=np.array(list("pqrstu"))[site])


def test_sites_are_scored_within_and_the_interval_is_for_a_new_one(tmp_path):
    record, said = evaluated(sites(4), leave_out="site", output=tmp_path / "report")
    rows = pl.read_csv(tmp_path / "report/predictions.csv")
    each = [roc_auc_score(part["label"], part["p_ill"]) for part in rows.partition_by("fold")]
    auc = record["headline"]["auc"]
    assert roc_auc_score(rows["label"], rows["p_ill"]) < 0.5 < min(each)
    assert auc["value"] == pytest.approx(np.mean(each))
    half = student.ppf(0.975, 3) * np.std(each, ddof=1) * np.sqrt(1 + 1 / 4)
    assert half <= auc["value"] - auc["low"] < 1.15 * half
    assert record["results"][0]["mean_over_sites"]["auc"]["low"] > auc["low"]
    assert f"ranges from {min(each):.3f} to {max(each):.3f}" in said
    assert "not shown to beat chance" not in said


def test_three_sites_give_no_interval(tmp_path):
    options = {"model": "logistic,knn", "against": "x1", "output": tmp_path / "report"}
    record, _ = evaluated(sites(3), leave_out="site", **options)
    worse = next(result for result in record["results"] if result["rank"] == 2)
    shown = [*record["headline"].values(), *worse["metrics"].values()]
    shown += [worse["against_best"]["difference"], record["against"]["difference"]]
    assert all(score["low"] is score["high"] is None for score in shown)
    assert record["headline"]["auc"]["value"] > 0.5 and worse["against_best"]["p"] is None
    assert any("No interval is given" in text for text in record["warnings"])
    assert not re.search(r'[ ">(MH]nan\b', (tmp_path / "report/report.html").read_text())


def test_sites_that_are_the_classes_have_no_auc():
    site = np.repeat(np.arange(4), 20)
    frame = table(site % 2, site=np.array(list("pqrs"))[site], meta_age=np.arange(80) % 7)
    record, said = evaluated(frame, leave_out="site")
    assert record["headline"]["auc"]["value"] is None and record["metric"] == "accuracy"
    assert "holds one class only" in said and "confounders" in record["audits"]["not_run"]


def test_sites_that_are_all_perfect_are_still_uncertain():
    truth = np.arange(40) % 2
    resampler = Resampler(np.arange(40), seed=0, crossed=1, folds=np.arange(40) // 10, sites=True)
    found = scores_of(predictions(truth, truth - 0.5), TWO, resampler).estimate("accuracy")
    assert found.low < 0.95 and found.value == found.high == 1


def test_a_clear_winner_needs_no_correction():
    random, truth = np.random.default_rng(0), np.arange(400) % 2
    resampler = Resampler(np.arange(400), seed=0)
    good, poor = (
        Scores(predictions(truth, signal * (truth - 0.5) + random.normal(size=400)), TWO, resampler)
        for signal in (2, 0)
    )
    for name, found in best_of([poor, good], "auc", TWO.metrics).items():
        assert vars(found) == pytest.approx(vars(good.estimate(name)), abs=1e-6)


def test_the_corrected_score_is_the_headline_everywhere(medclf_cli):
    table(np.arange(60) % 2, signal=0).write_csv("noise.csv")
    options = ("--model", "knn", "--sweep", "k=1,3,5,9,15", "--folds", 3, "--jobs", 1)
    said = medclf_cli("evaluate", "noise.csv", *options).err
    record = json.loads(Path("report/metrics.json").read_text())
    headline = record["headline"]["auc"]
    assert headline == record["best"]["corrected"]
    assert headline["value"] < max(r["metrics"]["auc"]["value"] for r in record["results"]) - 0.01
    assert f"AUC: {headline['value']:.3f}" in said
    assert f"<b>{headline['value']:.3f}</b>" in Path("report/report.html").read_text()


def test_a_tiny_class_does_not_switch_the_audits_off():
    truth = np.repeat([0, 1, 2], [900, 98, 2])
    copy = truth + np.random.default_rng(0).uniform(0, 0.5, 1000)
    frame = table(truth, classes=("a", "b", "c"), copy=copy, meta_ward=truth == 1)
    record, _ = evaluated(frame, folds=4)
    warnings = " ".join(record["warnings"])
    assert "copy alone gives the label away" in warnings and "meta_ward alone" in warnings
    assert "not shown to beat" not in warnings and record["headline"]["mcc"]["low"] > 0.9


@pytest.mark.parametrize("rule", [lambda sums: sums >= 2, lambda sums: sums % 2 == 1])
def test_confounders_are_audited_together(rule):
    marks = np.random.default_rng(0).integers(2, size=(3, 300))
    truth = rule(marks.sum(axis=0)) * 1
    frame = table(truth, signal=5, **{f"meta_{n}": m for n, m in zip("pqr", marks, strict=True)})
    record, said = evaluated(frame, folds=5)
    assert not any(found["close"] for found in record["audits"]["confounders"].values())
    assert record["audits"]["confounders_together"]["close"]
    assert any(text.startswith("Together, meta_") for text in record["warnings"])
    assert "No possible confounder" not in said


def test_idle_confounders_and_a_model_that_only_matches_the_largest_class():
    random, truth = np.random.default_rng(0), (np.arange(300) % 10 == 0) * 1
    frame = table(truth, meta_age=random.normal(size=300), meta_sex=random.integers(2, size=300))
    record, said = evaluated(frame, folds=5, threshold="likeliest")
    assert "No possible confounder comes close to the model alone or together" in said
    assert any("not shown to beat the largest class" in text for text in record["warnings"])
    assert "not shown to beat" not in evaluated(table(truth, signal=6), folds=5)[1]


@pytest.mark.parametrize("gone", [40, 3])
def test_the_audit_for_copies_is_not_run_on_pictures_that_are_gone(tmp_path, gone):
    from PIL import Image

    paths, random = (
        [str(tmp_path / f"{number}.png") for number in range(40)],
        np.random.default_rng(0),
    )
    for path in paths[gone:]:
        Image.fromarray(random.integers(256, size=(24, 24), dtype=np.uint8)).save(path)
    record, said = evaluated(table(np.arange(40) % 2, path=pl.Series(paths)), folds=2)
    assert record["audits"]["not_run"]["copied pictures"].startswith(f"{gone} of the 40")
    assert record["audits"]["near_identical_images"] is None
    assert "No picture is" not in said and "No sample is a duplicate" not in said


def test_calibration_is_that_of_statsmodels_with_clustered_errors():
    random, groups = np.random.default_rng(0), np.arange(900) // 3
    odds = random.normal(size=900) * 2
    truth = (random.random(900) < expit(0.4 + 0.6 * odds + random.normal(size=300)[groups])) * 1
    found = calibration_of(Scores(predictions(truth, odds), TWO, Resampler(groups, seed=0)), 1)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    slope = sm.GLM(truth, sm.add_constant(odds), sm.families.Binomial()).fit(**clustered)
    shift = sm.GLM(truth, np.ones(900), sm.families.Binomial(), offset=odds).fit(**clustered)
    for ours, theirs in ((found.slope, slope), (found.intercept, shift)):
        assert ours.value == pytest.approx(theirs.params[-1], abs=1e-4)
        assert (ours.low, ours.high) == pytest.approx(theirs.conf_int()[-1], abs=2e-3)


def test_probabilities_that_separate_or_never_vary_have_no_slope():
    truth, resampler = np.arange(40) % 2, Resampler(np.arange(40), seed=0)
    for odds in (2000 * (truth - 0.5), np.zeros(40)):
        found = calibration_of(Scores(predictions(truth, odds), TWO, resampler), 1)
        assert not found.slope.defined and found.intercept.value == pytest.approx(0, abs=1e-6)


def test_a_model_against_an_existing_score(tmp_path):
    truth = np.arange(300) % 2
    score = np.round(10 - truth + np.random.default_rng(9).normal(0, 1.5, 300))
    frame = table(truth, signal=2, old=pl.Series(score).scatter([0, 1, 2], None))
    record, said = evaluated(frame, against="old", folds=3)
    found = record["against"]
    assert (found["lacking"], found["lower_is_positive"]) == (3, True)
    assert found["auc"]["value"] == pytest.approx(roc_auc_score(truth, -score), abs=0.015)
    assert found["difference"]["low"] > 0 and "The model is better than old" in said
    assert record["results"][0]["dimensions"] == 3 and not record["audits"]["confounders"]

    new = table(truth, signal=2, seed=1, old=score + 0.5)
    for trained_on in (frame, frame.drop("old")):
        model = medclf.train(trained_on, model="logistic", patient="none")
        found = medclf.evaluate(model, new, against="old", external=True).metrics
        auc, own = roc_auc_score(truth, -score), found["headline"]["auc"]["value"]
        assert found["against"]["difference"]["value"] == pytest.approx(own - auc)


@pytest.mark.parametrize(
    ("column", "classes", "message"),
    [("nope", 2, "no such column"), ("word", 2, "holds 'high'"), ("x1", 3, "needs two classes")],
)
def test_a_rival_must_be_numbers_for_two_classes(column, classes, message):
    frame = table(
        np.arange(30) % classes, classes=["a", "b", "c"], word=np.tile(["high", "low", "low"], 10)
    )
    with pytest.raises(InputError, match=message):
        evaluated(frame, against=column)


def test_events_per_predictor_count_patients_and_levels():
    patient = np.arange(240) // 2
    frame = table((patient % 4 == 0) * 1, patient=patient, kind=np.tile(["u", "v", "w"], 80))
    record, said = evaluated(frame, patient="patient", folds=2)
    assert record["events"] == {"name": "ill", "patients": 30, "predictors": 5, "per_predictor": 6}
    assert "the study is too small" in said
    assert "too small" not in evaluated(frame.drop("kind"), patient="patient", folds=2)[1]


@pytest.mark.parametrize("seed", range(12))
def test_awkward_little_studies_give_ordered_intervals_or_none(seed):
    random = np.random.default_rng(seed)
    count, classes = random.integers(4, 16), 2 + seed % 2
    truth = np.r_[np.arange(classes), random.integers(classes, size=count)]
    patient = random.integers(count // 2, size=len(truth)) if seed % 3 else np.arange(len(truth))
    others = {"site": patient % 5, "meta_u": truth % 2, "meta_v": random.random(len(truth))}
    frame = table(truth, classes=("a", "b", "c"), seed=seed, patient=patient, **others)
    protocol = [{}, {"folds": "patient"}, {"leave_out": "site"}, {"holdout": 0.3, "repeats": 2}]
    record, said = evaluated(frame, model="logistic,knn", patient="patient", **protocol[seed // 3])
    assert not re.search(r"\bnan\b", said)
    for scores in (record["headline"], *(result["metrics"] for result in record["results"])):
        for found in scores.values():
            assert (
                found["low"] is None or -1 <= found["low"] <= found["value"] <= found["high"] <= 1
            )
