"""What all estimators on tables share: checked input, class codes and encoding."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from medclf.core.dataset import Column, numbered_columns
from medclf.core.errors import InputError
from medclf.core.fitting import Context, Estimator
from medclf.core.folds import Split, splits
from medclf.core.parameters import Grid, check_parameters
from medclf.learn.encode import Encoder
from medclf.learn.frames import coded, columns_of, is_frame

Columns = tuple[Column, ...] | None


class TableEstimator(Estimator):
    """An estimator of `(n, p)` floats, where NaN is missing and nominal columns hold codes.

    It takes a frame too, whose names and nominal values it keeps in `frame_columns_`.
    """

    frame_columns_: tuple[Column, ...] = ()

    def _validated(self, X: Any, *, reset: bool, min_rows: int = 1) -> np.ndarray:
        """The table as floats. `reset` starts a fit."""
        given = X
        if reset:
            check_parameters(self)
            self.frame_columns_ = columns_of(X) if is_frame(X) else ()
        if self.frame_columns_ and is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            X = coded(X, self.frame_columns_)
        # Inner folds pass the same table on thousands of times, and `check_array` is slow.
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size
        if not plain or np.isinf(X).any():
            X = check_array(
                X, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=min_rows
            )
        validate_data(self, given if is_frame(given) else X, reset=reset, skip_check_array=True)
        return X

    def _labelled(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Start a fit: set `classes_`, and return the table and each row's index into them."""
        y = validate_data(self, y=y)
        X = self._validated(X, reset=True)
        check_consistent_length(X, y)
        if y.dtype.kind != "U":
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return X, codes

    def _new_rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "n_features_in_")
        return self._validated(X, reset=False)

    def _named(self, columns: Columns) -> tuple[Column, ...]:
        return columns or self.frame_columns_ or numbered_columns(self.n_features_in_)

    def _encode(self, X: np.ndarray, columns: Columns, scale: str | None) -> np.ndarray:
        """Fit `encoder_` and apply it.

        Indicators are not scaled: standardised, a rare value would outweigh all other columns.
        """
        self.encoder_ = Encoder(scale).fit(X, columns=self._named(columns))
        self.encoder_.scale_[self.encoder_.codes_ >= 0] = 1.0
        return self.encoder_.transform(X)

    def _encoded(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        return self.encoder_.transform(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, TableEstimator):
    """A classifier whose verdict is its likeliest class. `grid` is what `Tuned` searches."""

    grid: ClassVar[Grid] = {}

    def predict_proba(self, X: Any) -> np.ndarray:
        """The `(n, classes)` probabilities."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _weighted(self, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, ...]:
        """`_labelled`, and a weight for each row."""
        X, codes = self._labelled(X, y)
        if sample_weight is None:
            return X, codes, np.ones(len(X))
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, copy=True)
        if weights.shape != codes.shape or weights.min() < 0 or not weights.any():
            raise InputError("Give one sample weight a row, none negative and not all zero.")
        return X, codes, weights

    def _by_column(self, amounts: np.ndarray) -> np.ndarray:
        """Sum amounts over the encoded columns of each input column, as shares of the whole."""
        sums = np.bincount(self.encoder_.sources_, amounts, self.n_features_in_)
        return sums / (sums.sum() or 1.0)


class Reducer(TransformerMixin, TableEstimator):
    """A transformer to fewer columns, which it names in `columns_out_`."""

    columns_out_: tuple[Column, ...]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the output columns."""
        check_is_fitted(self)
        return np.array([column.name for column in self.columns_out_], dtype=object)


class MetaClassifier(Classifier):
    """A classifier that fits copies of another, and so requests all metadata to pass it on."""

    __metadata_request__fit: ClassVar = dict.fromkeys(Context.__annotations__, True)
    model: Any

    @property
    def _innermost(self) -> Any:
        return self.model._innermost if isinstance(self.model, MetaClassifier) else self.model

    def _validated(self, X: Any, *, reset: bool, min_rows: int = 1) -> np.ndarray:
        if isinstance(self._innermost, TableEstimator):
            return super()._validated(X, reset=reset, min_rows=min_rows)
        return np.asarray(X)  # paths or pixels, which the network checks

    def _new_rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "classes_")
        return self._validated(X, reset=False, min_rows=0)


class NeedsClasses:
    """Marks a reducer as supervised."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.required = True
        return tags


def inner_splits(
    y: np.ndarray, groups: np.ndarray | None, count: int, *, seed: int, enough: int
) -> list[Split]:
    """Folds by patient, only as many as it takes to test `enough` rows.

    A row of a class that its fold's training side lacks tells nothing, and is not tested. So
    there may be no fold at all.
    """
    if len(y) < 2 or (groups is not None and np.all(groups == groups[0])):
        return []
    folds = [
        (train, known)
        for train, test in splits(y, groups, count, seed=seed)
        if len(known := test[np.isin(y[test], y[train])])
    ]
    tested = np.cumsum([len(test) for _, test in folds])
    return folds[: np.searchsorted(tested, enough) + 1]


def probabilities_of(model: Any, X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A model's probabilities for the sorted `classes`, with 0 for those that it never saw."""
    probabilities = np.zeros((len(X), len(classes)))
    probabilities[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(X)
    return probabilities


def brier(probabilities: np.ndarray, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each row's Brier score, from 0 to 1 as reported, for `(..., n, classes)` probabilities."""
    return ((probabilities - (y[:, None] == classes)) ** 2).sum(axis=-1) / 2


def require(valid: bool | np.bool_) -> None:
    """Refuse fitted state that would make a compiled loop read outside its arrays."""
    if not valid:
        raise InputError("The model's arrays do not fit together; it is damaged. Train it again.")
