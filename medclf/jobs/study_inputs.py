"""What an evaluation needs of its data beyond what training does."""

from dataclasses import replace

import numpy as np

from medclf.core.dataset import Dataset
from medclf.core.errors import InputError
from medclf.io import recipes, roles
from medclf.io.recipes import Recipe
from medclf.io.tables import predictor_frame


def is_sound(recipe: Recipe | None) -> bool:
    """Whether the samples are segments of lung sounds."""
    return any(
        step["command"] == "scalogram" or "audio" in step["settings"].get("sets", ())
        for step in recipes.steps(recipe)
    )


def set_aside(data: Dataset, name: str | None) -> Dataset:
    """Turn a predictor into a `meta_*` column: a site that is left out cannot also predict."""
    names = [column.name for column in data.columns]
    if name is None or (found := roles.find(names, name)) is None:
        return data
    if len(names) == 1:
        raise InputError(f"--leave-out {name}: that is the only column to predict from.")
    index = names.index(found)
    values = predictor_frame(data.X[:, [index]], [data.columns[index]]).to_series()
    text = values.cast(str).str.strip_suffix(".0") if values.dtype.is_float() else values
    return replace(
        data,
        X=np.delete(data.X, index, axis=1),
        columns=data.columns[:index] + data.columns[index + 1 :],
        rows=data.rows.with_columns(text.alias(roles.meta_name(name))),
    )
