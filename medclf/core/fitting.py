"""Passing each estimator the metadata that it requests, by scikit-learn's metadata routing."""

from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

import numpy as np
from sklearn.base import BaseEstimator

from medclf.core.dataset import Column
from medclf.core.options import Options


class Context(TypedDict, total=False):
    """What a fit may be told besides `X` and `y`; see `Dataset` and `Plan.fit`."""

    sample_weight: np.ndarray | None
    groups: np.ndarray | None
    subclasses: np.ndarray | None
    retests: np.ndarray | None
    columns: tuple[Column, ...] | None
    positive: str | None
    declared: tuple[str, ...] | None
    options: Options | None
    workdir: Path | None


class Estimator(BaseEstimator):
    """An estimator that requests all the metadata that its `fit` names."""

    def get_metadata_routing(self) -> Any:
        routing = super().get_metadata_routing()
        for name, alias in list(routing.fit.requests.items()):
            routing.fit.add_request(param=name, alias=True if alias is None else alias)
        return routing


def takes(estimator: BaseEstimator, name: str) -> bool:
    """Whether the estimator's `fit` requests this metadata."""
    return bool(estimator.get_metadata_routing().consumes("fit", [name]))


def fit[Fitted: BaseEstimator](
    estimator: Fitted, X: Any, y: np.ndarray | None, **context: Unpack[Context]
) -> Fitted:
    """Call `estimator.fit` with the metadata that it requests and that is not `None`."""
    given = {name: value for name, value in context.items() if value is not None}
    requested = estimator.get_metadata_routing().consumes("fit", given)
    return estimator.fit(X, y, **{name: given[name] for name in requested})


def of_rows(context: Context, rows: np.ndarray) -> Context:
    """The metadata of some of the rows."""
    by_row = {
        name: np.asarray(values)[rows]
        for name in ("sample_weight", "groups", "subclasses", "retests")
        if (values := context.get(name)) is not None
    }
    return cast(Context, {**context, **by_row})
