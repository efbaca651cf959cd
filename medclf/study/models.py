"""A trained model: saving it, and opening it with a check that it still gives the same answers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from medclf.core.dataset import Column
from medclf.core.errors import MedclfError
from medclf.core.options import Options
from medclf.io import recipes
from medclf.io.models import damaged, read_model, write_model
from medclf.io.recipes import Recipe
from medclf.learn import migrations, state
from medclf.learn.pipeline import Pipeline
from medclf.learn.plan import Plan

PROBE_ROWS = 4
PROBE_TOLERANCE = 1e-5


@dataclass(frozen=True, kw_only=True)
class Model:
    """What a model file holds. None of it names a patient or a file."""

    plan: Plan
    columns: tuple[Column, ...]
    pipelines: dict[str, Pipeline]  # by label column
    merged: bool  # whether --positive made one class of all the others
    # For each label, the levels (recording, patient) inside which it varied in training.
    mixed_levels: dict[str, list[str]]
    samples: int
    patients: int | None
    recipe: Recipe
    path: Path = Path()

    @property
    def pipeline(self) -> Pipeline:
        """The pipeline of the first, and mostly only, label."""
        return next(iter(self.pipelines.values()))

    @property
    def trained_on(self) -> str:
        """The size of the training set, in words."""
        if self.patients is None:
            return f"{self.samples:,} rows, with no patient column"
        return f"{self.samples:,} samples of {self.patients:,} patients"

    @property
    def keeps_rows(self) -> bool:
        """Whether the file holds training rows."""
        return any(getattr(p.model_, "keeps_rows", False) for p in self.pipelines.values())


KEEPS_ROWS = "This model consists of training rows, without their ids: share it as you would them."
_PLAIN = ("columns", "pipelines", "merged", "mixed_levels", "samples", "patients")


def save_model(model: Model, path: Path) -> None:
    """Write the model with a few synthetic inputs and its answers to them."""
    private = getattr(model.plan.entry.load(), "private_params", ())
    params = {key: value for key, value in model.plan.params.items() if key not in private}
    settings = replace(model.plan, params=params).settings()
    inputs = [_probe(model, pipeline) for pipeline in model.pipelines.values()]
    answers = [p.predict_proba(X) for p, X in zip(model.pipelines.values(), inputs, strict=True)]
    content = {key: getattr(model, key) for key in _PLAIN}
    tree, arrays = state.pack(content | {"probe_inputs": inputs, "probe_answers": answers})
    recipe = recipes.without_paths(model.recipe | {"settings": settings})
    write_model(path, {"recipe": recipe, "model": tree}, arrays)


def open_model(path: Path, options: Options | None = None) -> Model:
    """Read a model, and refuse it unless it answers its synthetic inputs as when it was saved."""
    manifest, arrays = read_model(path)
    try:
        content = state.unpack(migrations.upgrade(manifest["model"]), arrays)
        recipe = recipes.without_paths(manifest["recipe"])
        assert recipe is not None
        plan = Plan.of(recipe["settings"])
        model = Model(plan=plan, recipe=recipe, path=path, **{k: content[k] for k in _PLAIN})
        probes = zip(content["probe_inputs"], content["probe_answers"], strict=True)
        for pipeline, (X, answers) in zip(model.pipelines.values(), probes, strict=True):
            if hasattr(pipeline.model_, "use"):
                pipeline.model_.use(options)
            tolerance = getattr(pipeline.estimator, "probe_tolerance", PROBE_TOLERANCE)
            if X.dtype.kind == "U" or not np.allclose(
                pipeline.predict_proba(X), answers, 0, tolerance
            ):
                raise damaged(path, "it no longer gives the answers that were saved with it")
    except MedclfError:
        raise
    except Exception as error:  # a stranger's file may hold anything
        raise damaged(path, "its content is not that of a medclf model") from error
    return model


def _probe(model: Model, pipeline: Pipeline) -> Any:
    if not pipeline.reducers_ and hasattr(pipeline.model_, "probe"):
        return pipeline.model_.probe()
    rng = np.random.default_rng(0)
    X = np.zeros((PROBE_ROWS, len(model.columns)))
    for index, column in enumerate(model.columns):
        nominal = column.values and rng.integers(len(column.values), size=PROBE_ROWS)
        X[:, index] = rng.normal(size=PROBE_ROWS) if column.values is None else nominal
    # A missing value stands for a typical one, so these rows are near the data at any scale.
    X[1:][rng.random(X[1:].shape) < 0.8] = np.nan
    return X
