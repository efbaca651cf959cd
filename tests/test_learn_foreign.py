"""Classifiers of scikit-learn inside medclf's pipeline."""

import numpy as np
import pytest
from sklearn import get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from medclf.core.dataset import Column
from medclf.core.errors import UsageError
from medclf.learn.foreign import Foreign
from medclf.learn.pipeline import Pipeline

COLUMNS = (Column("age"), Column("colour", ("red", "green", "blue")))


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(50, 10, 90), np.arange(90) % 3]
    return X, np.where(X[:, 1] == 1, "ill", "well")


def test_gaps_are_filled_and_nominal_columns_coded_without_scaling(table):
    X, y = table
    X[0, 0] = np.nan
    by_hand = np.c_[np.nan_to_num(X[:, 0], nan=X[1:, 0].mean()), np.eye(3)[X[:, 1].astype(int)]]
    given = LogisticRegression()
    ours = Pipeline(Foreign(given)).fit(X, y, columns=COLUMNS).predict_proba(X)
    assert not hasattr(given, "coef_")
    np.testing.assert_allclose(ours, given.fit(by_hand, y).predict_proba(by_hand), atol=1e-3)


def test_a_column_transformer_gets_names_and_text(table):
    coder = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["age"]))
    model = Foreign(make_pipeline(coder, GaussianNB())).fit(*table, columns=COLUMNS)
    assert "onehotencoder__colour_green" in model.estimator_[0].get_feature_names_out()
    assert model.score(*table) == 1


@pytest.mark.parametrize("cv", [None, 3, KFold(3), GroupKFold(3)])
@pytest.mark.parametrize("place", ["alone", "in a pipeline", "calibrated"])
def test_a_search_keeps_a_patient_on_one_side(cv, place):
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(60), 4)
    X, y = rng.normal(size=(60, 5))[groups], (np.arange(60) % 2)[groups]
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, cv=cv)
    given, find = {
        "alone": (search, lambda fitted: fitted),
        "in a pipeline": (make_pipeline(StandardScaler(), search), lambda fitted: fitted[-1]),
        "calibrated": (
            CalibratedClassifierCV(search, cv=2),
            lambda fitted: fitted.calibrated_classifiers_[0].estimator,
        ),
    }[place]
    model = Pipeline(Foreign(given), balance="weights").fit(X, y, groups=groups).model_
    assert find(model.estimator_).best_score_ < 0.8  # 1 if a patient's copies are split
    assert not get_config()["enable_metadata_routing"]


def test_an_unset_seed_is_set(table):
    forest = make_pipeline(RandomForestClassifier(5))
    assert Foreign(forest, 7).fit(*table).estimator_[0].random_state == 7
    assert (
        Foreign(RandomForestClassifier(5, random_state=1), 7).fit(*table).estimator_.random_state
        == 1
    )


@pytest.mark.parametrize(
    "given", [RidgeClassifier(), OutputCodeClassifier(GaussianNB(), code_size=8)]
)
def test_probabilities_agree_with_the_verdicts_of_a_model_that_has_none(table, given):
    X, y = table
    model = Foreign(given).fit(X, y, columns=COLUMNS)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) == 1


def test_what_is_no_classifier_is_refused(table):
    with pytest.raises(UsageError, match="not a scikit-learn classifier"):
        Foreign(LinearRegression()).fit(*table)
