"""A fitted estimator as plain data and back, so that no stored model holds code.

The state of an estimator is its parameters and its public attributes that end in `_`. Only
classes named in the catalogue are ever built.
"""

from collections import ChainMap
from typing import Any

import numpy as np

from medclf.core.catalog import MODELS, PARTS, REDUCERS
from medclf.core.dataset import Column

Arrays = dict[str, np.ndarray]

_ENTRIES = ChainMap(MODELS, REDUCERS, PARTS)


def pack(estimator: Any) -> tuple[Any, Arrays]:
    """A JSON tree, and the arrays that it names."""
    arrays: Arrays = {}
    return _pack(estimator, arrays), arrays


def unpack(tree: Any, arrays: Arrays) -> Any:
    """The inverse of `pack`. A malformed tree raises `KeyError`, `TypeError` or `ValueError`."""
    if isinstance(tree, list):
        return [unpack(branch, arrays) for branch in tree]
    if not isinstance(tree, dict):
        return tree
    match tree:
        case {"array": str(name)}:
            return arrays[name]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(branches)}:
            return tuple(unpack(branches, arrays))
        case {"dict": dict(branches)}:
            return {key: unpack(branch, arrays) for key, branch in branches.items()}
        case {"column": str(name), **rest}:
            facts: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in rest.items()}
            return Column(name, **facts)
        case {"estimator": str(name), "params": params, "fitted": fitted}:
            estimator = _ENTRIES[name].load()(**unpack(params, arrays))
            for key, value in unpack(fitted, arrays).items():
                if not _is_state(key):
                    raise ValueError(f"'{key}' is not fitted state")
                vars(estimator)[key] = value
            return estimator
    raise ValueError(f"unknown entry {sorted(tree)}")


def _is_state(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.startswith("_")


def _pack(value: Any, arrays: Arrays) -> Any:
    match value:
        case np.generic():
            return _pack(value.item(), arrays)
        case float() if not np.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            name = str(len(arrays))
            arrays[name] = value.astype(str) if value.dtype == object else value
            return {"array": name}
        case list():
            return [_pack(item, arrays) for item in value]
        case tuple() if type(value) is tuple:
            return {"tuple": _pack(list(value), arrays)}
        case dict() if all(isinstance(key, str) for key in value):
            return {"dict": {key: _pack(item, arrays) for key, item in value.items()}}
        case Column():
            return {"column" if key == "name" else key: item for key, item in vars(value).items()}
    kind = f"{type(value).__module__}:{type(value).__name__}"
    names = {entry.target: name for name, entry in _ENTRIES.items()}
    if kind not in names:
        raise TypeError(f"{kind} is not plain data and not in the catalogue")
    private = getattr(value, "private_params", ())
    params = {key: item for key, item in value.get_params(deep=False).items() if key not in private}
    fitted = {key: item for key, item in vars(value).items() if _is_state(key)}
    return {
        "estimator": names[kind],
        "params": _pack(params, arrays),
        "fitted": _pack(fitted, arrays),
    }
