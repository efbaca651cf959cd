"""A trained model: saving it, and opening it with a check that it still gives the same answers."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from medclf.core.catalog import STEPS
from medclf.core.dataset import Column
from medclf.core.errors import MedclfError, abridge
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Recipe, Stage
from medclf.io import recipes
from medclf.io.cells import source_path
from medclf.io.models import damaged, is_model, read_model, write_model
from medclf.learn import migrations, state
from medclf.learn.pipeline import Pipeline
from medclf.learn.plan import Plan

PROBE_ROWS = 4
PROBE_TOLERANCE = 1e-5


@dataclass(frozen=True, kw_only=True)
class Model:
    """What a model file holds, which names no patient and no file; and where it lies."""

    plan: Plan
    columns: tuple[Column, ...]
    pipelines: dict[str, Pipeline]  # by label column
    merged: bool  # whether --positive made one class of all the others
    samples: int
    patients: int | None
    recipe: Recipe
    path: Path = Path()
    digest: str = ""  # of that file
    beside: Recipe | None = None  # its `record`, where that is in memory

    @cached_property
    def record(self) -> Recipe:
        """The private recipe beside the model; an empty one if that is lost or another's."""
        record = self.beside or recipes.read_recipe(self.path)
        return record if record.hash == self.digest else Recipe()

    @property
    def stages(self) -> list[Stage]:
        """The steps from raw data to what the estimator reads."""
        if (name := self.plan.entry.opens_with) is None:
            return self.recipe.stages
        told = {**self.plan.params, "inputs": [column.name for column in self.columns]}
        return [*self.recipe.stages, Stage(STEPS[name], STEPS[name].Settings.of(told))]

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

    def describe(self) -> str:
        """What it was trained on, its recipe, and what each estimator has learnt."""
        columns = (f"{c.name} ({c.unit})" if c.unit else c.name for c in self.columns)
        facts = [
            f"Model: {self.plan.model} ({self.plan.entry.summary})",
            f"Trained on: {self.trained_on}",
            f"Columns: {abridge(columns, 60)}" if self.columns else "",
            KEEPS_ROWS if self.keeps_rows else "",
        ]
        parts = ["\n".join(filter(None, facts)), self.recipe.describe()]
        for target, pipeline in self.pipelines.items():
            facts = [f"Classes ({target}): {', '.join(pipeline.classes_)}"]
            if pipeline.positive_ is not None:
                facts.append(f"Positive class: {pipeline.positive_}")
            if pipeline.threshold_ is not None:
                facts.append(f"Threshold: {pipeline.threshold_:.4g}")
            facts += verdict_rules(pipeline)
            reducers = (reducer.describe() for reducer in pipeline.reducers_)
            parts += filter(None, ["\n".join(facts), *reducers, pipeline.describe_model()])
        return "\n\n".join(parts)


def verdict_rules(pipeline: Pipeline) -> list[str]:
    """How a sample is judged, and a recording or patient where that was learned, as sentences."""
    levels = (pooling.describe(level) for level, pooling in pipeline.poolings_.items())
    events = pipeline.for_events_
    marked = [f"Marked events have a model of their own: {events.decision}."] if events else []
    return [f"The verdict is {pipeline.decision}.", *marked, *levels]


KEEPS_ROWS = "This model consists of training rows, without their ids: share it as you would them."
_PLAIN = ("columns", "pipelines", "merged", "samples", "patients")


def save_model(model: Model, path: Path) -> None:
    """Write the model with a few synthetic inputs and its answers to them."""
    private = getattr(model.plan.entry.load(), "private_params", ())
    params = {key: value for key, value in model.plan.params.items() if key not in private}
    settings = replace(model.plan, params=params).record()
    inputs = [_probe(model, pipeline) for pipeline in model.pipelines.values()]
    answers = [p.predict_proba(X) for p, X in zip(model.pipelines.values(), inputs, strict=True)]
    content = {key: getattr(model, key) for key in _PLAIN}
    tree, arrays = state.pack(content | {"probe_inputs": inputs, "probe_answers": answers})
    *earlier, last = model.recipe.without_paths()
    recipe = Recipe((*earlier, replace(last, settings=settings)))
    write_model(path, {"recipe": recipes.to_json(recipe), "model": tree}, arrays)


def is_trained(source: object) -> bool:
    """Whether an input is a model: its file, or the result of `train`."""
    path = source_path(source)
    return isinstance(getattr(source, "model", None), Model) or bool(path and is_model(path))


def model_of(source: PathLike, options: Options) -> Model:
    """The model that `train` returned, or the one in a file."""
    if not isinstance(model := getattr(source, "model", None), Model):
        return open_model(Path(source), options)
    for pipeline in model.pipelines.values():
        _run_with(pipeline, options)
    return model


def _run_with(pipeline: Pipeline, options: Options | None) -> None:
    if hasattr(pipeline.model_, "use"):
        pipeline.model_.use(options)
    if pipeline.for_events_:
        _run_with(pipeline.for_events_, options)


def open_model(path: Path, options: Options | None = None) -> Model:
    """Read a model, and refuse it unless it answers its synthetic inputs as when it was saved."""
    manifest, arrays = read_model(path)
    try:
        tree = (
            manifest["model"] if manifest["format"] > 1 else migrations.upgrade(manifest["model"])
        )
        content = state.unpack(tree, arrays)
        for target, levels in content["mixed_levels"].items() if manifest["format"] == 1 else ():
            migrations.upgrade_verdicts(content["pipelines"][target], levels)
        recipe = recipes.from_json(manifest["recipe"]).without_paths()
        plan, plain = Plan.of(recipe.last.settings), {key: content[key] for key in _PLAIN}
        model = Model(plan=plan, recipe=recipe, path=path, digest=recipes.file_hash(path), **plain)
        probes = zip(content["probe_inputs"], content["probe_answers"], strict=True)
        for pipeline, (X, answers) in zip(model.pipelines.values(), probes, strict=True):
            _run_with(pipeline, options)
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
