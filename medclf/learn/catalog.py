"""The tables of models and reducers. Their names are also what a model file stores."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from medclf.core.errors import UsageError
from medclf.core.lazy import load
from medclf.core.options import one_of

InputKind = Literal["table", "exams", "images"]


class Entry(NamedTuple):
    """Where an estimator lives, what it is, and what it reads."""

    target: str
    summary: str
    reads: InputKind = "table"

    def load(self) -> Any:
        """Import the estimator's class."""
        return load(f"medclf.{self.target}")

    @property
    def is_network(self) -> bool:
        """Whether one fit takes all cores."""
        return self.target.startswith("deep.")


MODELS = {
    "knn": Entry("learn.knn:Knn", "nearest neighbours"),
    "svm": Entry("learn.svm:Svm", "support vector machine"),
    "smo": Entry("learn.svm:Smo", "linear support vector machine"),
    "gmm": Entry("learn.gmm:Gmm", "Gaussian mixture per class"),
    "ann": Entry("learn.ann:Ann", "network with one hidden layer"),
    "id3": Entry("learn.id3:Id3", "ID3 decision tree"),
    "c45": Entry("learn.c45:C45", "C4.5 decision tree"),
    "logistic": Entry("learn.logistic:Logistic", "logistic regression"),
    "forest": Entry("learn.ensembles:Forest", "random forest"),
    "boosting": Entry("learn.ensembles:Boosting", "gradient-boosted trees"),
    "auto": Entry("learn.auto:Auto", "blend of models chosen on inner folds"),
    "thermo-rules": Entry(
        "thermo.two_stage_model:ThermoRules", "two-stage rule classifier", "exams"
    ),
    "thermo-score": Entry("thermo.scorecard_model:ThermoScore", "scorecard of rules", "exams"),
    "dfnn": Entry("learn.dfnn:Dfnn", "deep feed-forward network"),
    "cnn": Entry("deep.classifiers:Cnn", "convolutional network", "images"),
    "light-cnn": Entry("deep.classifiers:LightCnn", "light convolutional network", "images"),
    "transfer": Entry("deep.classifiers:Transfer", "pretrained network, adapted", "images"),
}
ALIASES = {"j48": "c45"}

REDUCERS = {
    "pca": Entry("learn.projections:Pca", "principal components"),
    "svd": Entry("learn.projections:Svd", "singular value decomposition"),
    "lda": Entry("learn.projections:Lda", "linear discriminants"),
    "forward": Entry("learn.selection:Forward", "forward selection by BIC"),
    "backward": Entry("learn.selection:Backward", "backward selection by BIC"),
    "stepwise": Entry("learn.selection:Stepwise", "stepwise selection by BIC"),
    "rfe": Entry("learn.elimination:Rfe", "recursive feature elimination"),
}

# Estimators that occur only inside others.
PARTS = {
    "encoder": Entry("learn.encode:Encoder", "imputing, one-hot coding and scaling"),
    "tuned": Entry("learn.tuning:Tuned", "search on inner folds"),
    "pipeline": Entry("learn.pipeline:Pipeline", "reducers, model, calibration and threshold"),
}


def model_name(given: str) -> str:
    """The catalogue's name for a model as the user typed it."""
    return one_of("--model", ALIASES.get(given.lower(), given.lower()), MODELS)


def make_model(name: str, params: Mapping[str, Any] | None = None, seed: int = 0) -> Any:
    """An unfitted model with the given parameters."""
    return _make(name, MODELS[model_name(name)], params or {}, seed)


def make_reducer(name: str, components: float | None = None, seed: int = 0) -> Any:
    """An unfitted reducer that keeps `components`: a count, a share, or its own default."""
    params = {} if components is None else {"components": components}
    return _make(name, REDUCERS[one_of("--reduce", name, REDUCERS)], params, seed)


def _make(name: str, entry: Entry, params: Mapping[str, Any], seed: int) -> Any:
    estimator = entry.load()()
    known = estimator.get_params(deep=False)
    if "random_state" in known:
        estimator.set_params(random_state=seed)
        del known["random_state"]
    for key, value in params.items():
        if key not in known:
            has = ", ".join(known) or "none"
            raise UsageError(f"{name} has no parameter '{key}'. It has: {has}.")
        numeric = type(known[key]) in (int, float, bool)
        if numeric and isinstance(value, str):
            raise UsageError(f"{name}: '{key}' takes a value like {known[key]}, not '{value}'.")
    return estimator.set_params(**params)
