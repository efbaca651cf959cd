"""What every reducer and classifier on tables must do."""

import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from sklearn.utils.metadata_routing import get_routing_for_object

from medclf.core import allocator
from medclf.core.catalog import REDUCERS
from medclf.core.dataset import Column
from medclf.core.errors import InputError, UsageError
from medclf.core.fitting import fit, takes
from medclf.core.options import Options
from medclf.learn.catalog import make_model, make_reducer
from medclf.learn.foreign import Foreign
from medclf.learn.pipeline import Pipeline
from medclf.learn.state import pack, unpack
from medclf.learn.tuning import Tuned

QUICK = {"forest": {"trees": 8}, "boosting": {"rounds": 8, "rate": 0.5}, "ann": {"epochs": 30}}
NAMES = ["knn", "svm", "smo", "gmm", "ann", "id3", "c45", "logistic", "forest", "boosting"]
CLASSIFIERS = {name: make_model(name, QUICK.get(name)) for name in NAMES} | {
    "sparse": make_model("lasso"),
    "scorecard": make_model("scorecard", {"lines": 3}),
    "backprop": make_model("ann", {"solver": "backprop", "epochs": 15}),
    "tuned": Tuned(make_model("c45", {"confidence": 0.2}), fixed=("confidence",)),
    "auto": make_model("auto", {"models": "logistic,c45"}),
}
# These two need more than a table, and have tests of their own.
ESTIMATORS = CLASSIFIERS | {n: make_reducer(n) for n in REDUCERS if n not in ("combat", "icc")}


def awkward(kind):
    """A table whose first column tells the class, and which is troublesome in one way."""
    rng = np.random.default_rng(0)
    y = np.repeat(["a", "b", "c"], 12)
    X = rng.normal(size=(36, 80 if kind == "wide" else 4))
    X[:, 0] += 20 * np.repeat([0, 1, 2], 12)
    columns = [Column(f"x{index}") for index in range(X.shape[1])]
    groups = np.arange(36) // 3
    match kind:
        case "collinear":
            X[:, 1], X[:, 3] = X[:, 0], X[:, 0] - X[:, 2]
        case "constant":
            X[:, 1], X[:, 2] = 0.1, np.nan
        case "exact":
            X[:, 0] = np.repeat([0, 1, 2], 12)
        case "nominal":
            X[:, 1], X[::5, 1:] = rng.integers(3, size=36), np.nan
            columns[1] = Column("colour", ("red", "green", "blue", "never seen"))
        case "one row":
            y[0] = "0"
        case "one patient a class":
            groups = np.repeat([0, 1, 2], 12)
        case "one patient":
            groups = np.zeros(36, int)
        case "units":
            X *= [1e-9, 1e12, 1, 1]
    return X, y, {"columns": tuple(columns), "groups": groups}


def answers(estimator, X):
    return getattr(estimator, "predict_proba", getattr(estimator, "transform", None))(X)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_passes_the_checks_of_scikit_learn(name):
    reason = "weights act on the loss; scaling, inner folds and sampling count rows"
    excused = (
        {} if name in ("c45", "id3") else {"check_sample_weight_equivalence_on_dense_data": reason}
    )
    check_estimator(ESTIMATORS[name], expected_failed_checks=excused, on_skip=None)
    check_dataframe_column_names_consistency(name, ESTIMATORS[name])


@pytest.mark.parametrize(
    "pipeline",
    [
        Pipeline(make_model("logistic")),
        Pipeline(make_model("logistic"), (make_reducer("pca"),), balance="weights"),
        Pipeline(Foreign(LogisticRegression())),
    ],
)
def test_a_pipeline_passes_the_checks_of_scikit_learn(pipeline):
    reason = "weights act on the loss; scaling, inner folds and sampling count rows"
    excused = {"check_sample_weight_equivalence_on_dense_data": reason}
    check_estimator(pipeline, expected_failed_checks=excused, on_skip=None)
    check_dataframe_column_names_consistency("Pipeline", pipeline)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_gives_its_names_and_its_text_is_nominal(library):
    colours = ["red", "green", "blue", None] * 10
    frame = library.DataFrame({"age": np.arange(40.0) % 7, "colour": colours})
    y = np.array(["ill" if colour == "red" else "well" for colour in colours])
    assert "colour = red: ill" in make_model("c45").fit(frame, y).describe()
    assert make_reducer("forward").fit(frame, y).get_feature_names_out().tolist() == ["colour"]
    pipeline = Pipeline(Tuned(make_model("logistic"))).fit(frame, y)
    assert "colour=red" in pipeline.model_.describe()
    new = library.DataFrame({"age": [1.0, 1.0], "colour": ["red", "never seen"]})
    assert pipeline.predict(new).tolist() == ["ill", "well"]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_numpy_integers_are_integers(name):
    X, y, _ = awkward("plain")
    plain = ESTIMATORS[name]
    params = {key: np.int64(v) for key, v in plain.get_params().items() if type(v) is int}
    fits = (clone(plain).set_params(**given).fit(X, y) for given in ({}, params))
    np.testing.assert_array_equal(*(answers(fitted, X) for fitted in fits))


def test_metadata_is_requested_from_the_routing_of_scikit_learn():
    X, y, context = awkward("plain")
    with config_context(enable_metadata_routing=True):
        routed = get_routing_for_object(make_model("svm"))
    assert routed.consumes("fit", context) == {"groups", "columns"}
    fit(make_model("svm"), X, y, **context)
    assert not get_config()["enable_metadata_routing"]


KINDS = ["collinear", "constant", "exact", "wide", "nominal", "one row", "units", "one patient"]


@pytest.mark.parametrize("kind", [*KINDS, "one patient a class"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_copes_with_awkward_tables_and_is_stored_exactly(name, kind):
    X, y, context = awkward(kind)
    estimator = fit(clone(ESTIMATORS[name]), X, y, **context)
    tree, arrays = pack(estimator)
    copy = unpack(json.loads(json.dumps(tree, allow_nan=False)), arrays)
    result = answers(estimator, X)
    np.testing.assert_array_equal(answers(copy, X), result)
    assert copy.describe() == estimator.describe()
    if name in CLASSIFIERS:
        np.testing.assert_allclose(result.sum(axis=1), 1)
        assert estimator.score(X, y) > (0.5 if name == "knn" else 0.85)
    else:
        assert result.shape == (36, len(estimator.columns_out_))
        assert make_model("c45").fit(result, y).score(result, y) > 0.75


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_table_without_any_information_gives_finite_answers(name):
    X, y = np.full((9, 2), [3.0, np.nan]), np.array(list("aaaaaabbb"))
    estimator = fit(clone(ESTIMATORS[name]), X, y)
    assert np.isfinite(answers(estimator, np.array([[3.0, 1.0], [4.0, 0.0]]))).all()


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name != "scorecard"])
def test_weights_shift_the_verdict(name):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(120, 2)), np.array(["a", "b"] * 60)
    assert takes(CLASSIFIERS[name], "sample_weight")
    model = fit(clone(CLASSIFIERS[name]), X, y, sample_weight=np.where(y == "b", 1.9, 0.1))
    assert np.mean(model.predict(rng.normal(size=(200, 2))) == "b") > (
        0.4 if name == "id3" else 0.6
    )


@pytest.mark.parametrize(
    ("name", "params"),
    [("knn", {"k": 0}), ("svm", {"kernel": "cubic"}), ("svm", {"C": -1}), ("gmm", {"form": 3})],
)
def test_a_bad_parameter_is_named(name, params):
    with pytest.raises(UsageError, match=f"{name}: '{next(iter(params))}' is .*; give "):
        make_model(name, params).fit(*awkward("plain")[:2])


@pytest.mark.parametrize(
    ("name", "attribute", "damage"),
    [
        ("knn", "labels_", lambda labels: labels + 99),
        ("knn", "rows_", lambda rows: rows[:, :1]),
        ("forest", "nodes_", lambda nodes: nodes * np.int32([1, 0, 0])),  # a cycle
        ("forest", "nodes_", lambda nodes: nodes * np.int32([99, 1, 1])),
        ("boosting", "roots_", lambda roots: roots + 10**6),
        ("boosting", "leaves_", lambda leaves: leaves[:1]),
        ("c45", "branches_", lambda branches: branches * 3),
        ("c45", "tests_", lambda tests: tests + 99),
        ("id3", "counts_", lambda counts: counts[:1]),
        ("gmm", "means_", lambda means: [mean[:, :1] for mean in means]),
    ],
)
def test_damaged_arrays_never_reach_a_compiled_loop(name, attribute, damage):
    X, y, _ = awkward("plain")
    model = clone(CLASSIFIERS[name]).fit(X, y)
    setattr(model, attribute, damage(getattr(model, attribute)))
    with pytest.raises(InputError, match="damaged"):
        model.predict(X)


def test_a_fit_from_python_leaves_the_process_as_it_was(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(allocator, "_allowed", False)
    monkeypatch.setattr("ctypes.CDLL.mallopt", lambda *_: pytest.fail("mallopt"), raising=False)
    X, y, _ = awkward("plain")

    def fit_and_look():
        fit(Tuned(make_model("svm")), X, y, options=Options(jobs=2))
        make_model("dfnn", {"epochs": 1}).fit(X, y)
        return list(warnings.filters), torch.get_num_threads(), torch.get_rng_state().tolist()

    fit_and_look()  # imports may add filters
    torch.manual_seed(5)
    before = list(warnings.filters), torch.get_num_threads(), torch.get_rng_state().tolist()
    assert fit_and_look() == before
