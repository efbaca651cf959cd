"""Making models and reducers by name."""

from collections.abc import Mapping
from typing import Any

from medclf.core.catalog import MODELS, REDUCERS, Entry
from medclf.core.errors import UsageError
from medclf.core.settings import one_of

ALIASES = {"j48": "c45"}


def model_name(given: str) -> str:
    """The catalogue's name for a model as the user typed it."""
    return one_of("--model", ALIASES.get(given.lower(), given.lower()), MODELS)


def make_model(name: str, params: Mapping[str, Any] | None = None, seed: int = 0) -> Any:
    """An unfitted model with the given parameters."""
    return _make(name, MODELS[model_name(name)], params or {}, seed)


def make_reducer(name: str, components: float | str | None = None, seed: int = 0) -> Any:
    """An unfitted reducer that has `components` for its one setting, or its own default."""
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
