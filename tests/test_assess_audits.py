"""Divisions of the data, and the audits on planted faults."""

import numpy as np
import polars as pl
import pytest

from medclf.assess.audits import audit
from medclf.assess.intervals import Resampler
from medclf.assess.protocols import divide
from medclf.assess.scoring import Outcome, Predictions, Scores
from medclf.assess.settings import Protocol
from medclf.core.dataset import Dataset, numbered_columns
from medclf.core.errors import InputError, UsageError

GROUPS = np.repeat(np.arange(60), 3)
TRUTH = GROUPS % 2


def dataset(X=None, truth=TRUTH, groups=GROUPS, **meta):
    X = np.random.default_rng(0).normal(size=(len(truth), 4)) if X is None else X
    rows = pl.DataFrame({"id": np.arange(len(truth)), "patient": groups, **meta}).cast(pl.String)
    return Dataset(
        X=X,
        columns=numbered_columns(X.shape[1]),
        rows=rows,
        y=np.array(["a", "b"])[truth],
        groups=groups,
        persons=groups,
        classes=("a", "b"),
        positive="b",
    )


def audited(data, **options):
    """Audit a model that is right for nine patients in ten."""
    division = divide(Protocol(), data, seed=0)
    truth, groups = (data.y == "b").astype(int)[division.tested], data.groups[division.tested]
    predicted = np.where(groups % 20 < 2, 1 - truth, truth)
    predictions = Predictions(truth, predicted, np.eye(2)[predicted])
    model = Scores(predictions, Outcome(data.classes, 1), Resampler(groups, seed=0))
    return audit(data, division, model, **options)


@pytest.mark.parametrize(
    ("protocol", "folds", "tested"),
    [
        (Protocol(), 1, 60),
        (Protocol(folds=4, repeats=3), 12, 540),
        (Protocol(folds="patient"), 60, 180),
        (Protocol(folds=100), 60, 180),
        (Protocol(holdout=0.2, repeats=2), 2, 72),
        (Protocol(leave_out="site"), 4, 180),
    ],
)
def test_no_protocol_divides_a_patient(protocol, folds, tested):
    rows = np.arange(180)  # some patients straddle two sites
    data = dataset(split=np.where(rows < 120, "train", "test"), meta_site=rows // 50)
    division = divide(protocol, data, seed=0)
    assert (len(division.folds), len(division.tested)) == (folds, tested)
    for fold in division.folds:
        assert len(fold.train) and not set(GROUPS[fold.train]) & set(GROUPS[fold.test])


def test_repeats_draw_other_folds():
    folds = divide(Protocol(folds=2, repeats=2), dataset(), seed=0).folds
    assert set(folds[0].test) not in (set(folds[2].test), set(folds[3].test))


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 1},
        {"folds": "many"},
        {"holdout": 1.0},
        {"folds": 5, "holdout": 0.2},
        {"folds": "patient", "repeats": 2},
        {"repeats": 0},
    ],
)
def test_senseless_protocols_are_refused(options):
    with pytest.raises(UsageError, match="--"):
        Protocol(**options)


def test_leaving_out_needs_groups_that_leave_someone_to_train_on():
    with pytest.raises(InputError, match="1 distinct"):
        divide(Protocol(leave_out="site"), dataset(meta_site=GROUPS * 0), seed=0)
    with pytest.raises(InputError, match="none is left"):
        divide(Protocol(leave_out="site"), dataset(meta_site=np.arange(180) % 3), seed=0)


def test_only_real_confounders_come_close():
    random = np.random.default_rng(1)
    found = audited(
        dataset(
            meta_device=np.where(TRUTH, "ward", "clinic"),
            meta_age=(20 + 40 * TRUTH + random.normal(0, 8, 60)[GROUPS]).round(),
            meta_sex=random.choice(["f", "m"], 60)[GROUPS],
            meta_weight=random.normal(70, 9, 60)[GROUPS],
            meta_record=[f"record {patient}" for patient in GROUPS],
            meta_constant=GROUPS * 0,
        )
    )
    by_name = {confounder.name: confounder for confounder in found.confounders}
    assert {name for name, c in by_name.items() if c.close} == {"meta_device", "meta_age"}
    assert "meta_constant" not in by_name
    assert list(by_name["meta_sex"].strata) == ["f", "m"]
    assert len(by_name["meta_weight"].strata) == 3
    assert not by_name["meta_record"].strata  # each value would name a patient
    assert not found.giveaways


@pytest.mark.parametrize(
    "leak", [TRUTH + np.linspace(0, 0.9, 180), np.where(TRUTH, np.nan, np.sin(GROUPS))]
)
def test_one_leaking_column_is_found_among_many(leak):
    X = np.random.default_rng(2).normal(size=(180, 300))
    X[:, 123] = leak
    assert list(audited(dataset(X)).giveaways) == ["x124"]


def test_a_leak_is_found_for_a_rare_class():
    groups = np.arange(5000)
    truth = (groups % 100 == 0).astype(int)
    X = np.random.default_rng(3).random((5000, 20))
    X[:, 7] += truth
    assert list(audited(dataset(X, truth, groups)).giveaways) == ["x8"]


def test_duplicates_are_counted():
    X = np.random.default_rng(4).normal(size=(180, 3))
    X[:, 0] = np.nan
    X[1], X[3] = X[0], X[0]
    copies = audited(dataset(X)).copies
    assert (copies.repeated, copies.conflicting) == (2, 1)
