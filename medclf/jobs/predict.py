"""The `predict` job: a model and new samples to a table of verdicts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from medclf.core.catalog import STEPS, steps_of
from medclf.core.classes import REST
from medclf.core.dataset import RECORDING, is_bookkeeping
from medclf.core.events import note, warn
from medclf.core.options import Options, PathLike
from medclf.core.parallel import one_blas_thread
from medclf.core.recipe import Input
from medclf.core.settings import refuse_rest
from medclf.core.step import Run
from medclf.core.units import LEVELS, is_pooled, levels_in, unit_numbers
from medclf.core.verdicts import NO_VERDICT, Verdicts
from medclf.io.cells import Source, source_path
from medclf.io.collections import holds
from medclf.io.outputs import FileOutput, FolderOutput
from medclf.io.recipes import new_record
from medclf.io.results import TableOutput, destination, hold
from medclf.io.table_writing import check_format, write_table
from medclf.io.tables import Table, in_order
from medclf.learn import reasons
from medclf.learn.pipeline import Pipeline
from medclf.study.inputs import in_code_page, read_for
from medclf.study.models import Model, model_of
from medclf.study.unused import refuse_unused

Explain = Callable[[Pipeline, np.ndarray], list[pl.Series]]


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
    adds the values that mattered most, the path through a tree, the lines or rules met, or where a
    network looked.
    """
    source = hold(source, keywords)
    others = [(entry, entry.Settings.take(keywords)) for entry in steps_of("predict")]
    options, place = Options.only(keywords), destination(output, "predictions.csv", source, model)
    trained = model_of(model, options)
    options = in_code_page(trained, options)
    for entry, settings in others:  # such as mapping a scan, which gives no verdict for a sample
        files = bool(trained.stages) and holds(source, entry.reads, options)
        if files and entry.load().takes(trained, source, settings):
            steps = [entry, *(stage.entry for stage in trained.stages)]
            options.refuse(["labels", "label_pattern", "positive"], "a scan is mapped, not judged")
            refuse_rest({"explain": explain or None}, "a scan, whose map is its explanation")
            refuse_unused(options, source, steps=steps, models=[trained.plan.entry])
            return entry.load().predict(trained, source, place, options)
        if not files:
            refuse_rest(dict(vars(settings)), f"this input, which holds no {entry.reads.name}")
    opening = trained.plan.entry.opens_with
    step = STEPS[opening].load() if explain and opening else None
    drawn = [
        e for e, _ in trained.stages if explain and e.draws and holds(source, e.reads, options)
    ]
    drawing = drawn[0].load() if drawn else step
    inputs = [trained.path, source_path(source), *options.files().values()]
    with FileOutput(place, force=options.force, inputs=inputs) as out:
        check_format(out.path)
        pages = out.beside(f"{place.stem}-explained", FolderOutput) if drawing else None
        by_level = {n: out.beside(f"{place.stem}_by_{n}{place.suffix}", FileOutput) for n in LEVELS}
        table = read_for(trained, source, Run(options, out.work, predicting=True))
        told, read = {"model": trained.digest, "explain": explain}, Input(table.path, table.digest)
        recipe = trained.recipe.without_paths().then(new_record("predict", told, options, read))
        with one_blas_thread():
            found = {name: p.judge(table.X, table.rows) for name, p in trained.pipelines.items()}
        explainer = step.explain if step else partial(_reasons, trained)
        frame = _by_sample(trained, table, found, explainer if explain else None)
        write_table(frame, out.staged)
        if drawing and pages:
            with pages:
                drawing.draw(trained, table, pages.staged, found)
                pages.commit(recipe)
            note(f"The explanations are in {pages.path}.")
        _tell_cautions(frame)
        for level in LEVELS if RECORDING in table.rows else levels_in(table.rows):
            if LEVELS[level] in table.rows:
                with by_level[level] as pooled:
                    write_table(_by_level(trained, table, found, level), pooled.staged)
                    pooled.commit(recipe)
                note(f"The verdict for each {level} is in {pooled.path}.")
        return TableOutput(place, out.commit(recipe), frame)


def _reasons(model: Model, pipeline: Pipeline, X: np.ndarray) -> list[pl.Series]:
    with one_blas_thread():
        return [pl.Series("explanation", reasons.explain(pipeline, X, model.columns), pl.String)]


def _verdicts(model: Model, target: str, found: Verdicts) -> list[pl.Series]:
    several = [pl.Series("target", [target] * len(found.called))] * (len(model.pipelines) > 1)
    return [*several, *found.columns(model.pipelines[target].classes_)]


def _by_sample(
    model: Model,
    table: Table,
    found: dict[str, Verdicts],
    explain: Explain | None,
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
            part = part.with_columns(_explained(explain, pipeline, table, found[target]))
        parts.append(part.with_columns(carried))
    return pl.concat(parts, how="diagonal")


def _explained(explain: Explain, pipeline: Pipeline, table: Table, found: Verdicts) -> pl.DataFrame:
    """Each row as the model that judged it explains it; empty where there is no verdict."""
    judges = pipeline.judges(len(table.X), table.rows)
    frame = pl.concat(pl.DataFrame(explain(judge, table.X[at])) for judge, at in judges)
    order = np.argsort(np.concatenate([at for _, at in judges]))
    withheld = pl.Series(found.called == NO_VERDICT)
    return pl.DataFrame([column[order].set(withheld, None) for column in frame])


def _truth(labels: pl.Series, pipeline: Pipeline, *, merged: bool) -> pl.Series | None:
    """The known labels, unless they are only the names of folders."""
    if not labels.is_in(pipeline.classes_.tolist()).any():
        return None
    if merged:
        labels = labels.set((labels != pipeline.positive_).fill_null(False), REST)
    return labels.alias("label")


def _by_level(model: Model, table: Table, found: dict[str, Verdicts], level: str) -> pl.DataFrame:
    """A verdict for each recording or patient, from those of its samples."""
    units = unit_numbers(table.rows, level)
    names = table.rows[LEVELS[level]].cast(pl.String)[np.unique(units, return_index=True)[1]]
    parts = []
    for target, pipeline in model.pipelines.items():
        pooled = pipeline.pooling(level).pool(found[target], units, is_pooled(table.rows, units))
        part = pl.DataFrame([names.alias(level), *_verdicts(model, target, pooled)])
        parts.append(part.drop_nulls(level).sort(level, maintain_order=True))
    return pl.concat(parts, how="diagonal")


def _tell_cautions(frame: pl.DataFrame) -> None:
    doubted = frame.drop_nulls("caution").sort(
        pl.col("predicted").is_not_null(), maintain_order=True
    )
    if len(doubted):
        warn(
            f"{len(doubted):,} of {len(frame):,} samples have a caution, and "
            f"{doubted['predicted'].null_count():,} of those no verdict. {doubted['id'][0]}: "
            f"{doubted['caution'][0]}."
        )
