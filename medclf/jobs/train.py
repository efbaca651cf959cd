"""The `train` job: a table or a collection of images to a model file."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from medclf.assess.pooling import LEVELS, labels_vary
from medclf.core.dataset import Dataset
from medclf.core.errors import InputError, UsageError
from medclf.core.events import note, warn
from medclf.core.options import Options, PathLike, Shared
from medclf.core.parallel import one_blas_thread
from medclf.io.batch import Run
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FileOutput
from medclf.io.results import Output
from medclf.io.tables import write_table
from medclf.learn.plan import Plan, Reduction
from medclf.study.datasets import training_part
from medclf.study.models import KEEPS_ROWS, Model, save_model
from medclf.study.overlap import TrainingRecord
from medclf.study.training import load_training


@dataclass(frozen=True)
class Trained(Output):
    """The model file, the model in it, and what it was trained on (a data set for each label)."""

    model: Model
    datasets: list[Dataset]
    recipe: dict[str, Any]


def train(
    source: Source = "features.csv",
    *,
    output: PathLike = "model.medclf",
    model: str = "svm",
    reduce: str | None = None,
    components: float | None = None,
    params: Mapping[str, Any] | None = None,
    preset: str | None = None,
    tune: bool = False,
    balance: str | None = None,
    calibrate: bool = False,
    sensitivity: float | None = None,
    **shared: Unpack[Shared],
) -> Trained:
    """Fit a model, with its reducer if any, and write it. It reports no score: see `evaluate`."""
    options = Options.of(shared)
    own = () if reduce in (None, "none") else (Reduction(str(reduce), components),)
    if components is not None and not own:
        raise UsageError("--components says what a reducer keeps; give --reduce as well.")
    plan = Plan(
        model=model,
        reducers=own,
        preset=preset,
        tune=tune,
        balance=balance,
        calibrate=calibrate,
        sensitivity=sensitivity,
        seed=options.seed,
    )
    plan.entry.load()  # a missing extra is named before any file is read
    with FileOutput(output, force=options.force, inputs=[source_path(source)]) as out:
        data = load_training(source, Run(options, out.work), reads=plan.entry.reads, params=params)
        out.protect(data.inputs)
        plan = replace(plan, reducers=data.reducers + own, params=data.params)
        datasets = [_to_fit(dataset) for dataset in data.datasets]
        first, checkpoints = datasets[0], out.work / "checkpoints"
        with one_blas_thread():
            fitted = {d.target: plan.fit(d, options=options, workdir=checkpoints) for d in datasets}
        recipe = data.recipe("train", plan.settings())
        trained = Model(
            plan=plan,
            columns=first.columns,
            pipelines=fitted,
            merged=first.subclasses is not None,
            mixed_levels={dataset.target: _mixed_levels(dataset) for dataset in datasets},
            samples=len(first),
            patients=first.patients,
            recipe=recipe,
            path=out.path,
        )
        save_model(trained, out.staged)
        _tell(trained)
        if plan.params.get("keep_checkpoints") and checkpoints.exists():
            _keep_checkpoints(checkpoints, out.path)
        out.commit(recipe | {"training": TrainingRecord.of(datasets).to_json()})
    if history := getattr(trained.pipeline.model_, "history_", None):
        _write_history(history, trained, options)
    return Trained(out.path, trained, datasets, recipe)


def _to_fit(data: Dataset) -> Dataset:
    data = training_part(data)
    if (data.y == data.y[0]).all():
        raise InputError(f"The training split holds one class only, '{data.y[0]}'. It needs two.")
    return data


def _mixed_levels(data: Dataset) -> list[str]:
    truth = np.searchsorted(data.classes, data.y)
    return [
        level
        for level, column in LEVELS.items()
        if column in data.rows
        and labels_vary(truth, data.rows[column].rank("dense").fill_null(0).to_numpy().astype(int))
    ]


def _tell(model: Model) -> None:
    note(f"Trained {model.plan.model} on {model.trained_on}.")
    for pipeline in model.pipelines.values():
        if pipeline.model_ is None:
            warn("The selection kept no column, so the model gives every sample the same answer.")
        elif model.plan.tune or model.plan.model == "auto":
            note(pipeline.model_.describe().partition("\n\n")[0])
        if pipeline.threshold_ is not None:
            note(f"The threshold for '{pipeline.positive_}' is {pipeline.threshold_:.3g}.")
    if model.keeps_rows:
        note(KEEPS_ROWS)


def _keep_checkpoints(checkpoints: Path, model: Path) -> None:
    kept = model.with_name(f"{model.stem}-checkpoints")
    shutil.copytree(checkpoints, kept, dirs_exist_ok=True)
    note(f"The checkpoints are in {kept}.")


def _write_history(history: dict[str, list[float]], model: Model, options: Options) -> None:
    """Write `history.csv` and its curves beside the model."""
    from medclf.report.learning import learning_curves

    frame = pl.DataFrame(history).with_row_index("epoch", 1)
    stem = "history" if model.path.stem == "model" else f"{model.path.stem}-history"
    with FileOutput(model.path.with_name(f"{stem}.csv"), force=options.force) as out:
        write_table(frame, out.staged)
        out.commit(model.recipe)
    with FileOutput(out.path.with_suffix(".svg"), force=options.force) as curves:
        curves.staged.write_text(learning_curves(history), "utf-8")
        curves.commit(model.recipe)
    note(f"Loss and accuracy by epoch are in {out.path} and {curves.path}.")
