"""A blend of unlike models, weighted on inner folds by patient (stacking; Breiman 1996)."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

import numpy as np

from medclf.core.fitting import Context, fit
from medclf.core.options import Options
from medclf.core.parallel import parallel_map
from medclf.core.parameters import Params, Rule
from medclf.core.settings import one_of
from medclf.core.wording import aligned
from medclf.learn import forms
from medclf.learn.base import Classifier, Columns, brier, inner_splits
from medclf.learn.catalog import make_model
from medclf.learn.tuning import ENOUGH_ROWS, INNER_FOLDS, held_out

# Each member's model and its settings here.
MEMBERS: dict[str, tuple[str, Params]] = {
    "forest": ("forest", {}),
    "extra": ("forest", {"extra": True, "oblique": True}),
    "logistic": ("logistic", {}),
    "svm": ("svm", {"kernel": "rbf", "slope": 2.5}),  # its power, fitted here, corrects the slope
    "boosting": ("boosting", {}),
    **{name: (name, {}) for name in ("knn", "smo", "gmm", "ann", "c45")},
}

_USUAL = ["forest", "extra", "logistic", "svm"]
_BOOSTING_ROWS = 250  # for each class; with fewer, boosting costs much and adds nothing
# On a wide table the usual penalty lets logistic regression overfit. Its coefficients then share
# this prior variance, so that their sum of squares does not grow with the columns.
_WIDE_COLUMNS, _ROWS_A_COLUMN, _WIDE_PRIOR = 100, 10, 5.0
_INNER_TREES = 50  # enough to weigh a forest
_POWERS = np.array([1.0, 0.5, 0.7, 1.4, 2.0, 2.8])
_RIDGE = 60.0  # in rows: how strongly the weights are drawn towards being equal
_LEAST_WEIGHT = 0.05
_NAMES = Rule(lambda value: isinstance(value, str | None), "names such as forest,logistic")


@dataclass(repr=False, eq=False)
class Auto(Classifier):
    """The weighted mean of several models' probabilities.

    Each model's probabilities are raised to the power that suits them best, since forests are
    underconfident and linear models overconfident. The weights then minimise the Brier score on
    inner folds, shrunk towards equal weights, as a few hundred rows can hardly tell good models
    apart. Models with little weight are dropped. `models` lists the candidates, as in "svm,knn".
    """

    models: Annotated[str | None, _NAMES] = None
    random_state: int = 0

    @property
    def keeps_rows(self) -> bool:
        """Whether a member consists of training rows."""
        return any(getattr(member, "keeps_rows", False) for member in getattr(self, "members_", ()))

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: np.ndarray | None = None,
        columns: Columns = None,
        options: Options | None = None,
    ) -> Self:
        X, codes, weights = self._weighted(X, y, sample_weight)
        context = Context(groups=groups, columns=self._named(columns), options=options)
        context["sample_weight"] = None if sample_weight is None else weights
        is_wide = X.shape[1] >= _WIDE_COLUMNS and len(X) < _ROWS_A_COLUMN * X.shape[1]
        self.names_ = self._names(len(X))
        count = len(self.names_)
        self.weights_, self.powers_ = np.full(count, 1 / count), np.ones(count)
        self.scores_: list[float] = []
        seed = self.random_state
        if folds := inner_splits(codes, groups, INNER_FOLDS, seed=seed, enough=ENOUGH_ROWS):
            candidates = [self._member(name, _INNER_TREES, is_wide) for name in self.names_]
            tested, probabilities = held_out(candidates, X, codes, folds, context)
            self._weigh(probabilities, codes[tested], weights[tested] / weights.mean())
        chosen = [self._member(self.names_[k], 300, is_wide) for k in np.flatnonzero(self.weights_)]
        work = partial(fit, X=X, y=codes, **context)
        self.members_ = list(parallel_map(work, chosen, jobs=options.jobs if options else 1))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows, used = self._new_rows(X), self.weights_ > 0
        answers = np.array([member.predict_proba(rows) for member in self.members_])
        return np.tensordot(self.weights_[used], _raised(answers, self.powers_[used]), 1)

    def as_forms(self) -> list[forms.Form]:
        """The blend, if each member has forms."""
        used, members = self.weights_ > 0, []
        for member, power in zip(self.members_, self.powers_[used], strict=True):
            if not (own := forms.of(member)):
                return []
            members.append([*own, *forms.raised(power, np.zeros(len(self.classes_)))])
        return [forms.Blend(members, self.weights_[used])]

    def describe(self) -> str:
        """What was chosen, and how each candidate did."""
        ranked = np.argsort(-self.weights_, kind="stable")
        shares = [f"{self.names_[i]} {self.weights_[i]:.0%}" for i in ranked if self.weights_[i]]
        chosen = f"Chosen: {', '.join(shares)}"
        if not self.scores_:
            return f"{chosen}, equally, since there are too few patients for inner folds"
        rows = [
            [self.names_[i], f"{self.weights_[i]:.2f}", f"{self.scores_[i]:.4f}"] for i in ranked
        ]
        return f"{aligned(['Model', 'Weight', 'Brier score on inner folds'], rows)}\n{chosen}"

    def _names(self, rows: int) -> list[str]:
        if self.models is None:
            return _USUAL + ["boosting"] * (rows >= _BOOSTING_ROWS * len(self.classes_))
        given = dict.fromkeys(name.strip() for name in self.models.split(","))
        return [one_of("auto: 'models'", name, MEMBERS) for name in given]

    def _member(self, name: str, trees: int, is_wide: bool) -> Any:
        model, settings = MEMBERS[name]
        if model == "forest":
            share = min(0.25, 3 / self.n_features_in_**0.5)
            settings = {**settings, "trees": trees, "features": share}
        elif model == "logistic" and is_wide:
            settings = {"C": _WIDE_PRIOR / self.n_features_in_}
        return make_model(model, settings, self.random_state)

    def _weigh(self, probabilities: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> None:
        """Set powers, scores and weights from the `(models, rows, classes)` inner answers."""
        from scipy.optimize import nnls

        count, classes = len(probabilities), np.arange(len(self.classes_))
        losses = np.array(
            [
                brier(_raised(probabilities, np.full(count, power)), codes, classes) @ weights
                for power in _POWERS
            ]
        ) / max(weights.sum(), 1e-9)
        self.powers_, self.scores_ = _POWERS[losses.argmin(axis=0)], losses.min(axis=0).tolist()
        errors = _raised(probabilities, self.powers_) - (codes[:, None] == classes)
        errors = (errors * np.sqrt(weights)[:, None]).reshape(count, -1)
        ridge = np.sqrt(_RIDGE * min(self.scores_) + 1e-6) * np.eye(count)
        # Least squares over weights that sum to 1: the last line's target only sets their scale.
        system = np.vstack([errors.T, ridge, np.ones(count)])
        blend = nnls(system, np.append(np.zeros(len(system) - 1), 1.0))[0]
        blend[blend < _LEAST_WEIGHT * blend.sum()] = 0.0
        self.weights_ = blend / blend.sum()


def _raised(probabilities: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Each model's `(rows, classes)` probabilities to its power, summing to 1 again."""
    raised = probabilities ** powers[:, None, None]
    return raised / raised.sum(axis=2, keepdims=True)
