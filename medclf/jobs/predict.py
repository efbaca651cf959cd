"""The `predict` job: a model and new samples to a table of verdicts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from medclf.assess.pooling import LEVELS, normal_class, pool_probabilities
from medclf.core.classes import REST
from medclf.core.dataset import is_bookkeeping
from medclf.core.errors import UsageError
from medclf.core.events import note
from medclf.core.lazy import load
from medclf.core.options import Options, PathLike, Shared
from medclf.core.parallel import one_blas_thread
from medclf.io import recipes
from medclf.io.batch import Run
from medclf.io.cells import Source, source_path
from medclf.io.collections import is_table
from medclf.io.outputs import FileOutput, FolderOutput
from medclf.io.results import Output
from medclf.io.tables import Table, check_format, in_order, write_table
from medclf.learn.pipeline import Pipeline
from medclf.study.inputs import read_for
from medclf.study.models import Model, open_model

# What `--explain` draws besides the column of words, by what the model reads.
_PICTURES = {
    "exams": "medclf.thermo.explain:explain",
    "images": "medclf.photo.explain:explain",
}


@dataclass(frozen=True)
class Predicted(Output):
    """The file of predictions, and its content."""

    table: pl.DataFrame


def predict(
    model: PathLike,
    source: Source,
    *,
    output: PathLike | None = None,
    explain: bool = False,
    **shared: Unpack[Shared],
) -> Output:
    """Apply a model to a table, or to raw files of the kind that its recipe starts from.

    Writes `predictions.csv`; for whole CT scans, a folder of maps. `explain` adds the path through
    a tree, the rules met, or where a network looked.
    """
    options = Options.of(shared)
    trained = open_model(Path(model), options)
    if _maps_scans(trained, source):
        return load("medclf.ct.maps:map_scans")(trained, source, output, options)
    if explain and not _explains(trained):
        raise UsageError(
            f"--explain is for trees, rules and image networks, not {trained.plan.model}."
        )
    inputs = [trained.path, source_path(source), *options.files().values()]
    with FileOutput(output or "predictions.csv", force=options.force, inputs=inputs) as out:
        check_format(out.path)
        table = read_for(trained, source, Run(options, out.work, predicting=True))
        settings = {"model": recipes.file_hash(trained.path), "explain": explain}
        recipe = recipes.new_recipe(
            "predict",
            settings,
            options,
            source=table.path,
            digest=table.digest,
            previous=trained.recipe,
        )
        with one_blas_thread():
            found = {name: p.predict_proba(table.X) for name, p in trained.pipelines.items()}
        frame = _by_sample(trained, table, found, explain=explain)
        write_table(frame, out.staged)
        if explain and (pictures := _PICTURES.get(trained.plan.entry.reads)):
            place = out.path.with_name(f"{out.path.stem}-explained")
            with FolderOutput(place, force=options.force, inputs=inputs) as folder:
                load(pictures)(trained, table, folder.staged, found)
                note(f"The explanations are in {folder.commit(recipe)}.")
        if LEVELS["recording"] in table.rows:
            _write_pooled(trained, table, found, out.path, recipe, options)
        return Predicted(out.commit(recipe), frame)


def _maps_scans(model: Model, source: Source) -> bool:
    return not is_table(source) and load("medclf.ct.maps:is_scan")(model, source)


def _explains(model: Model) -> bool:
    return model.plan.entry.reads in _PICTURES or hasattr(model.pipeline.model_, "explain")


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
    model: Model, table: Table, found: dict[str, np.ndarray], *, explain: bool
) -> pl.DataFrame:
    parts = []
    labels = table.labels.get_columns() if table.labels.width == len(found) else []
    carried = [c for c in table.rows.select("^meta_.*$") if not is_bookkeeping(c.name)]
    for index, (target, pipeline) in enumerate(model.pipelines.items()):
        part = table.rows.select(pl.col("^(id|patient)$"))
        if labels and (truth := _truth(labels[index], pipeline, merged=model.merged)) is not None:
            part = in_order(part.with_columns(truth))
        part = part.with_columns(_verdicts(model, target, found[target]))
        if explain and model.plan.entry.reads == "exams":
            part = part.with_columns(load("medclf.thermo.explain:columns")(pipeline, table.X))
        elif explain and hasattr(pipeline.model_, "explain"):
            words = pipeline.model_.explain(pipeline.reduce(table.X))
            part = part.with_columns(pl.Series("explanation", words))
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
    beside: Path,
    recipe: recipes.Recipe,
    options: Options,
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
        place = beside.with_name(f"{beside.stem}_by_{level}{beside.suffix}")
        with FileOutput(place, force=options.force) as out:
            write_table(pl.concat(parts, how="diagonal"), out.staged)
            note(f"The verdict for each {level} is in {out.commit(recipe)}.")
