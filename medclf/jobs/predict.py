"""The `predict` job: a model and new samples to a table of verdicts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from medclf.assess.pooling import LEVELS, normal_class, pool_probabilities
from medclf.core.catalog import STEPS, steps_of
from medclf.core.classes import REST
from medclf.core.dataset import is_bookkeeping
from medclf.core.errors import UsageError
from medclf.core.events import note
from medclf.core.options import Options, PathLike
from medclf.core.parallel import one_blas_thread
from medclf.core.recipe import Input, Recipe
from medclf.core.step import Run
from medclf.io.cells import Source, source_path
from medclf.io.collections import holds
from medclf.io.outputs import FileOutput, FolderOutput
from medclf.io.recipes import new_record
from medclf.io.results import TableOutput, destination, hold
from medclf.io.tables import Table, check_format, in_order, write_table
from medclf.learn.pipeline import Pipeline
from medclf.study.inputs import read_for
from medclf.study.models import Model, model_of


def predict(
    model: PathLike,
    source: Source,
    *,
    output: PathLike | None = None,
    explain: bool = False,
    **keywords: Any,
) -> TableOutput:
    """Apply a model to a table, or to raw files of a kind that its recipe reads.

    Writes `predictions.csv`, which is also `.table`; for whole CT scans, maps beside it. `explain`
    adds the path through a tree, the rules met, or where a network looked.
    """
    source = hold(source, keywords)
    others = [(entry, entry.Settings.take(keywords)) for entry in steps_of("predict")]
    options, place = Options.only(keywords), destination(output, "predictions.csv", source, model)
    trained = model_of(model, options)
    for entry, settings in others:  # such as mapping a scan, which gives no verdict for a sample
        if holds(source, entry.reads, options) and entry.load().takes(trained, source, settings):
            return entry.load().predict(trained, source, place, options)
    opening = trained.plan.entry.opens_with
    step = STEPS[opening].load() if explain and opening else None
    if explain and not (step or hasattr(trained.pipeline.model_, "explain")):
        raise UsageError(
            f"--explain is for trees, rules and image networks, not {trained.plan.model}."
        )
    inputs = [trained.path, source_path(source), *options.files().values()]
    with FileOutput(place, force=options.force, inputs=inputs) as out:
        check_format(out.path)
        pages = out.beside(f"{place.stem}-explained", FolderOutput) if step else None
        by_level = {n: out.beside(f"{place.stem}_by_{n}{place.suffix}", FileOutput) for n in LEVELS}
        table = read_for(trained, source, Run(options, out.work, predicting=True))
        told, read = {"model": trained.digest, "explain": explain}, Input(table.path, table.digest)
        recipe = trained.recipe.without_paths().then(new_record("predict", told, options, read))
        with one_blas_thread():
            found = {name: p.predict_proba(table.X) for name, p in trained.pipelines.items()}
        frame = _by_sample(
            trained, table, found, (step.explain if step else _path) if explain else None
        )
        write_table(frame, out.staged)
        if step and pages:
            with pages:
                step.draw(trained, table, pages.staged, found)
                pages.commit(recipe)
            note(f"The explanations are in {pages.path}.")
        if LEVELS["recording"] in table.rows:
            _write_pooled(trained, table, found, by_level, recipe)
        return TableOutput(place, out.commit(recipe), frame)


def _path(pipeline: Pipeline, X: np.ndarray) -> list[pl.Series]:
    return [pl.Series("explanation", pipeline.model_.explain(pipeline.reduce(X)))]


def _verdicts(model: Model, target: str, probabilities: np.ndarray) -> list[pl.Series]:
    pipeline = model.pipelines[target]
    several = [pl.Series("target", [target] * len(probabilities))] * (len(model.pipelines) > 1)
    by_class = zip(pipeline.classes_, probabilities.T, strict=True)
    return [
        *several,
        pl.Series("predicted", pipeline.decide(probabilities)),
        *(pl.Series(f"p_{name}", column) for name, column in by_class),
    ]


def _by_sample(
    model: Model,
    table: Table,
    found: dict[str, np.ndarray],
    explain: Callable[[Pipeline, np.ndarray], list[pl.Series]] | None,
) -> pl.DataFrame:
    parts = []
    labels = table.labels.get_columns() if table.labels.width == len(found) else []
    carried = [c for c in table.rows.select("^meta_.*$") if not is_bookkeeping(c.name)]
    for index, (target, pipeline) in enumerate(model.pipelines.items()):
        part = table.rows.select(pl.col("^(id|patient)$"))
        if labels and (truth := _truth(labels[index], pipeline, merged=model.merged)) is not None:
            part = in_order(part.with_columns(truth))
        part = part.with_columns(_verdicts(model, target, found[target]))
        if explain:
            part = part.with_columns(explain(pipeline, table.X))
        parts.append(part.with_columns(carried))
    return pl.concat(parts, how="diagonal")


def _truth(labels: pl.Series, pipeline: Pipeline, *, merged: bool) -> pl.Series | None:
    """The known labels, unless they are only the names of folders."""
    if not labels.is_in(pipeline.classes_.tolist()).any():
        return None
    if merged:
        labels = labels.set((labels != pipeline.positive_).fill_null(False), REST)
    return labels.alias("label")


def _write_pooled(
    model: Model,
    table: Table,
    found: dict[str, np.ndarray],
    outputs: dict[str, FileOutput],
    recipe: Recipe,
) -> None:
    """Write a verdict for each recording, and for each patient, beside those of the segments."""
    for level, column in LEVELS.items():
        if column not in table.rows:
            continue
        names, units = np.unique(
            table.rows[column].cast(str).to_numpy().astype(str), return_inverse=True
        )
        parts = []
        for target, pipeline in model.pipelines.items():
            mixed = level in model.mixed_levels[target]
            normal = normal_class(pipeline.classes_.tolist(), pipeline.positive_) if mixed else None
            pooled = pool_probabilities(found[target], units, normal=normal)
            parts.append(pl.DataFrame([pl.Series(level, names), *_verdicts(model, target, pooled)]))
        with outputs[level] as out:
            write_table(pl.concat(parts, how="diagonal"), out.staged)
            out.commit(recipe)
        note(f"The verdict for each {level} is in {out.path}.")
