import numpy as np
import pytest

from medclf.core.errors import InputError
from medclf.core.folds import assign_folds, holdout


@pytest.mark.parametrize("seed", range(40))
def test_no_patient_is_divided_and_no_fold_is_empty(seed):
    rng = np.random.default_rng(seed)
    patients = rng.integers(rng.integers(2, 60), size=150)
    y = rng.choice(list("abc"), 150, p=[0.8, 0.18, 0.02])
    folds = assign_folds(y, patients, 10, seed=seed)
    assert len(set(zip(patients, folds, strict=True))) == len(set(patients))
    assert set(folds) == set(range(min(10, len(set(patients)))))
    train, test = holdout(y, patients, 0.2, seed=seed)
    assert len(train) and len(test) and not set(patients[train]) & set(patients[test])


@pytest.mark.parametrize("visits", [1, 4])
def test_classes_are_spread_evenly(visits):
    patients = np.repeat(np.arange(103), visits)
    y = np.where(patients < 21, "rare", "common")
    folds = assign_folds(y, patients, 10, seed=0)
    assert np.ptp(np.bincount(folds[y == "rare"])) == np.ptp(np.bincount(folds)) == visits
    assert (folds != assign_folds(y, patients, 10, seed=1)).mean() > 0.5
    _, test = holdout(y, patients, 0.2, seed=0)
    assert ((y[test] == "rare").sum(), len(test)) == (4 * visits, 20 * visits)


def test_one_patient_cannot_be_split():
    with pytest.raises(InputError, match="one patient"):
        assign_folds(np.array(["a", "b"]), np.zeros(2), 10, seed=0)
