"""The two classifiers, on synthetic exams whose truth is known."""

import itertools
import re

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from medclf.core.errors import InputError, UsageError
from medclf.learn.scorecard import card as card_module
from medclf.learn.state import pack, unpack
from medclf.thermo import rule_model as thermo_base
from medclf.thermo.functions import OPEN, measure
from medclf.thermo.mining import inside
from medclf.thermo.organ import Organ
from medclf.thermo.scorecard_model import ThermoScore
from medclf.thermo.sensors import Sensors
from medclf.thermo.synthetic import synthetic_exams
from medclf.thermo.two_stage_model import ThermoRules

BREAST = Sensors.complete(Organ.of("breast"))
TRAIN = synthetic_exams(BREAST, 300, seed=1)
TEST = synthetic_exams(BREAST, 600, seed=2)
both_models = pytest.mark.parametrize("kind", [ThermoRules, ThermoScore])


@pytest.fixture(scope="module", params=[ThermoRules, ThermoScore])
def model(request):
    return request.param().fit(TRAIN.X, TRAIN.ill)


def meeting(model, X):
    rules = model.rules()
    values = measure([rule.function for rule in rules], model.sensors(), X)
    return np.array(
        [inside(v, rule.low, rule.high).any(axis=0) for rule, v in zip(rules, values, strict=True)]
    )


def test_a_hot_spot_anywhere_is_found_at_its_point_and_side(model):
    clear = synthetic_exams(BREAST, 200, seed=3, share=1, heat=(2, 3))
    readings = list(model.readings(clear.X))
    assert all(reading.ill for reading in readings)
    assert [reading.findings.side for reading in readings] == clear.side.tolist()
    assert np.mean(clear.point == [reading.findings.point() for reading in readings]) > 0.95
    assert model.predict(TEST.X)[~TEST.ill].mean() < 0.12


@both_models
def test_a_hot_spot_at_one_point_gives_the_rule_of_that_point(kind):
    exams = synthetic_exams(BREAST, 200, seed=4, heat=(1.5, 2.5), point="6")
    model = kind().fit(exams.X, exams.ill)
    assert model.rules()[0].function.focus == ("6",)
    row = np.full((1, 44), 34.0)
    row[0, BREAST.sites.index(("deep", "left", "6"))] = 36.1
    text = model.explain(row)[0]
    assert "Side: left. Mainly at the lower outer point (6)." in text
    assert re.search(r"left: the lower outer point \(6\) is (2.1|1.87) °C warmer", text)
    assert f"(limit: {model.rules()[0].limits})" in text


def test_swapping_sides_changes_no_score(model):
    X = TEST.X.copy()
    X[np.random.default_rng(0).random(X.shape) < 0.01] = np.nan
    swapped = X[:, BREAST.mirror()]
    assert np.array_equal(model.predict_proba(X), model.predict_proba(swapped))
    across = {"right": "left", "left": "right", "both": "both", "": ""}
    sides = [across[reading.findings.side] for reading in model.readings(X)]
    assert sides == [reading.findings.side for reading in model.readings(swapped)]


def test_swapping_sides_of_some_training_exams_changes_no_rule(model):
    X = TRAIN.X.copy()
    X[::2] = X[::2][:, BREAST.mirror()]
    assert clone(model).fit(X, TRAIN.ill).rules_ == model.rules_


@both_models
def test_shuffled_labels_score_at_chance(kind):
    rng = np.random.default_rng(0)
    model = kind().fit(TRAIN.X, rng.permutation(TRAIN.ill))
    risks = model.predict_proba(TEST.X)[:, 1]
    assert roc_auc_score(rng.permutation(TEST.ill), risks) == pytest.approx(0.5, abs=0.08)
    if kind is ThermoScore:
        assert np.abs(risks - 0.25).max() < 0.2  # the calibration knows that it learnt nothing
    else:
        assert not any(rule.decisive for rule in model.rules())


@pytest.mark.parametrize("bad", [np.nan, 3.0, 345.0])
def test_losing_a_temperature_never_raises_the_risk(model, bad):
    X = np.where(np.random.default_rng(0).random(TEST.X.shape) < 0.05, bad, TEST.X)
    X[0] = bad
    assert (model.predict_proba(X)[:, 1] <= model.predict_proba(TEST.X)[:, 1]).all()
    assert not model.predict(X[:1])[0]
    assert "Not met for want of a temperature: rule 1" in model.explain(X[:1])[0]


@both_models
@pytest.mark.parametrize("gapped", [True, False])
def test_gaps_in_one_class_are_no_evidence(kind, gapped):
    def exams(seed):
        X, ill = synthetic_exams(BREAST, 400, seed=seed, share=0).X, np.arange(400) % 2 == 0
        lacking = (ill == gapped) & (np.random.default_rng(seed).random(400) < 0.9)
        X[np.ix_(lacking, [side == "reference" for _, side, _ in BREAST.sites])] = np.nan
        return X, ill

    model = kind().fit(*exams(0))
    X, ill = exams(1)
    assert roc_auc_score(ill, model.predict_proba(X)[:, 1]) == pytest.approx(0.5, abs=0.12)


def test_stored_counts_are_those_of_the_training_exams(model):
    for rule, met in zip(model.rules(), meeting(model, TRAIN.X), strict=True):
        assert (rule.ill, rule.healthy) == ((met & TRAIN.ill).sum(), (met & ~TRAIN.ill).sum())
        assert rule.informativeness >= 3


def test_a_stored_model_gives_the_same_answers(model):
    again = unpack(*pack(model))
    assert np.array_equal(again.predict_proba(TEST.X), model.predict_proba(TEST.X))
    assert again.describe() == model.describe()
    again.rules_[0]["function"] = "unknown"
    with pytest.raises(InputError, match="damaged"):
        again.predict_proba(TEST.X)


def test_the_card_can_be_added_up_by_hand():
    card = ThermoScore(max_rules=6).fit(TRAIN.X, TRAIN.ill)
    points, met = [rule.weight for rule in card.rules()], meeting(card, TEST.X)
    assert 1 < len(points) <= 6
    assert all(type(each) is int and 1 <= each <= 5 for each in points)
    totals, risks = points @ met, card.predict_proba(TEST.X)[:, 1]
    assert np.array_equal(card.predict(TEST.X), totals >= card.cut_)
    assert len(set(zip(totals, risks, strict=True))) == len(set(totals))
    assert risks.mean() == pytest.approx(TEST.ill.mean(), abs=0.04)
    for a, b in itertools.combinations(meeting(card, TRAIN.X), 2):
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.8
        assert (a & b).sum() / (a | b).sum() < 0.8


def test_inner_folds_keep_a_patient_on_one_side(monkeypatch):
    seen, inner_splits = [], card_module.inner_splits

    def listening(*arguments, **settings):
        seen.extend(inner_splits(*arguments, **settings))
        return seen

    monkeypatch.setattr(card_module, "inner_splits", listening)
    groups = np.arange(100) // 2
    ThermoScore(max_rules=2).fit(TRAIN.X[:100], TRAIN.ill[:100], groups=groups)
    assert len(seen) == 5
    assert not any(set(groups[train]) & set(groups[test]) for train, test in seen)


@pytest.mark.parametrize("s0", ["around", "between"])
def test_the_two_stages_follow_their_definition(s0):
    weak = synthetic_exams(BREAST, 600, seed=5, heat=(0.3, 2))
    model = ThermoRules(s0=s0).fit(weak.X, weak.ill)
    decisive = np.array([rule.decisive for rule in model.rules()])
    weights, met = np.array([rule.weight for rule in model.rules()]), meeting(model, weak.X)
    decided, sums = met[decisive].any(axis=0), weights[~decisive] @ met[~decisive]
    assert decided.any() and sums.any() and not decided[~weak.ill].any()
    assert np.array_equal(model.predict(weak.X), decided | (sums > model.s0_))
    ill, healthy = sums[weak.ill & ~decided], sums[~weak.ill]
    ends = {
        "around": (healthy.mean() + healthy.std(), ill.mean() - ill.std()),
        "between": (max(healthy.mean(), healthy.std()), min(ill.mean(), ill.std())),
    }
    assert model.s0_ == pytest.approx(max(np.mean(ends[s0]), weights[~decisive].min() / 2))


def test_where_illness_is_rare_d_finds_more_and_f1_raises_fewer_alarms():
    weak = synthetic_exams(BREAST, 600, seed=5, share=0.1, heat=(0.2, 1.2))
    d, f1 = (ThermoRules(criterion=c).fit(weak.X, weak.ill).predict(weak.X) for c in ("d", "f1"))
    assert d[weak.ill].sum() > f1[weak.ill].sum()
    assert d[~weak.ill].sum() > f1[~weak.ill].sum()


def test_a_band_is_kept_where_the_ill_lie_between_the_healthy():
    rng, ill = np.random.default_rng(0), np.arange(300) < 100
    X = synthetic_exams(BREAST, 300, seed=6, share=0).X
    gradient = np.where(ill, rng.uniform(1.8, 2.2, 300), rng.choice([0.5, 3.5], 300))
    deep, skin = (BREAST.sites.index((depth, "reference", "ref1")) for depth in BREAST.depths)
    X[:, skin] = X[:, deep] - gradient
    rule = ThermoRules().fit(X, ill).rules()[0]
    assert (rule.ill, rule.healthy) == (100, 0)
    assert -OPEN < rule.low < rule.high < OPEN
    assert all(OPEN in (-r.low, r.high) for r in ThermoRules(bands=False).fit(X, ill).rules())


@both_models
@pytest.mark.parametrize("count", [2, 3, 12])
def test_a_few_or_identical_exams_give_a_defined_model(kind, count):
    for X in (TRAIN.X[:count], np.full((count, 44), 34.0), np.full((count, 44), np.nan)):
        model = kind().fit(X, np.arange(count) % 2)
        assert np.allclose(model.predict_proba(TEST.X[:5]).sum(axis=1), 1)
        assert model.describe() and len(model.explain(TEST.X[:5])) == 5


def test_the_positive_class_need_not_be_the_last():
    y = np.where(TRAIN.ill, "cancer", "healthy")
    model = ThermoRules().fit(TRAIN.X, y, positive="cancer")
    assert roc_auc_score(TEST.ill, model.predict_proba(TEST.X)[:, 0]) > 0.9


def test_unusable_fits_are_refused(monkeypatch):
    with pytest.raises(InputError, match="--positive"):
        ThermoRules().fit(TRAIN.X, np.arange(300) % 3)
    with pytest.raises(InputError, match="44 temperatures"):
        ThermoRules().fit(TRAIN.X[:, :10], TRAIN.ill)
    with pytest.raises(UsageError, match="max_rules"):
        ThermoScore(max_rules=26).fit(TRAIN.X, TRAIN.ill)
    monkeypatch.setattr(thermo_base, "MOST_VALUES", 100_000)
    with pytest.raises(InputError, match="Train on a sample"):
        ThermoRules().fit(TRAIN.X, TRAIN.ill)
