"""The `train` job: a table or a collection of images to a model file."""

import html
import shutil
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from medclf.core.dataset import Dataset
from medclf.core.errors import InputError, UsageError
from medclf.core.events import note, warn
from medclf.core.options import Options, PathLike
from medclf.core.parallel import one_blas_thread
from medclf.core.recipe import Recipe
from medclf.core.step import Run
from medclf.core.verdicts import Cautions
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FileOutput, FolderOutput, named_after
from medclf.io.results import Output, destination, hold
from medclf.io.table_writing import write_table
from medclf.learn.plan import Choice, Fitting
from medclf.study.datasets import training_part
from medclf.study.models import KEEPS_ROWS, Model, save_model, verdict_rules
from medclf.study.overlap import TrainingRecord
from medclf.study.training import load_training
from medclf.study.unused import refuse_unused


@dataclass(frozen=True, repr=False)
class Trained(Output):
    """The model, its file, and what it was trained on (a data set for each label)."""

    model: Model
    datasets: list[Dataset]

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.model.describe()}"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def train(
    source: Source = "features.csv", *, output: PathLike | None = None, **keywords: Any
) -> Trained:
    """Fit a model, with its reducer if any, and write `model.medclf`. It gives no score."""
    source, choice = hold(source, keywords), Choice.take(keywords)
    fitting, options = Fitting.take(keywords), Options.only(keywords)
    (plan, *others), (reducers, *more) = choice.plans(fitting, options.seed), choice.reductions()
    if others or more or plan.foreign is not None:
        raise UsageError(
            "`medclf train` takes one --model and one --reduce, by name. `medclf evaluate` "
            "compares several."
        )
    plan, place = replace(plan, reducers=reducers), destination(output, "model.medclf", source)
    plan.entry.load()  # a missing extra is named before any file is read
    refuse_unused(options, source, models=[plan.entry])
    with FileOutput(place, force=options.force, inputs=[source_path(source)]) as out:
        data = load_training(source, Run(options, out.work), plan)
        out.protect(data.inputs)
        plan = data.completed(plan)
        name = named_after(place, "model", "history")
        suffixes = (".csv", ".svg") if "epochs" in plan.parameter_names() else ()
        curves = [out.beside(name + suffix, FileOutput) for suffix in suffixes]
        keeps = plan.params.get("keep_checkpoints")
        kept = out.beside(f"{place.stem}-checkpoints", FolderOutput) if keeps else None
        datasets = [_to_fit(plan.reading(dataset)) for dataset in data.datasets]
        first, checkpoints = datasets[0], out.work / "checkpoints"
        with one_blas_thread():
            fitted = {d.target: plan.fit(d, options=options, workdir=checkpoints) for d in datasets}
        recipe = data.recipe("train", plan.record())
        trained = Model(
            plan=plan,
            columns=first.columns,
            pipelines=fitted,
            merged=first.subclasses is not None,
            samples=len(first),
            patients=first.patients,
            recipe=recipe,
            path=out.path,
        )
        save_model(trained, out.staged)
        _tell(trained)
        if kept and checkpoints.exists():
            with kept:
                shutil.copytree(checkpoints, kept.staged, dirs_exist_ok=True)
                kept.commit(recipe)
            note(f"The checkpoints are in {kept.path}.")
        recipe = out.commit(replace(recipe, training=TrainingRecord.of(datasets).to_json()))
        trained = replace(trained, digest=str(recipe.hash), beside=recipe)
    if history := getattr(trained.pipeline.model_, "history_", None):
        _write_history(history, trained.recipe, *curves)
    return Trained(place, recipe, trained, datasets)


def _to_fit(data: Dataset) -> Dataset:
    data = training_part(data)
    if unfit := Cautions.in_rows(data.rows).unfit.sum():
        note(f"{unfit:,} of {len(data):,} samples are unfit for a verdict, and are not trained on.")
    if (data.y == data.y[0]).all():
        raise InputError(f"The training split holds one class only, '{data.y[0]}'. It needs two.")
    return data


def _tell(model: Model) -> None:
    note(f"Trained {model.plan.model} on {model.trained_on}.")
    for pipeline in model.pipelines.values():
        if pipeline.model_ is None:
            warn("The selection kept no column, so the model gives every sample the same answer.")
        elif model.plan.tune or model.plan.model == "auto":
            note(pipeline.model_.describe().partition("\n\n")[0])
        if pipeline.threshold_ is not None or pipeline.poolings_:
            note(" ".join(verdict_rules(pipeline)))
    if model.keeps_rows:
        note(KEEPS_ROWS)


def _write_history(
    history: dict[str, list[float]], recipe: Recipe, table: FileOutput, curves: FileOutput
) -> None:
    from medclf.report.learning import learning_curves

    with table, curves:
        write_table(pl.DataFrame(history).with_row_index("epoch", 1), table.staged)
        curves.staged.write_text(learning_curves(history), "utf-8")
        table.commit(recipe)
        curves.commit(recipe)
    note(f"Loss and accuracy by epoch are in {table.path} and {curves.path}.")
