"""Reading new samples as a model's recipe demands: a table, or the raw files that it began with."""

from dataclasses import replace

from medclf.core.errors import InputError, abridge
from medclf.core.options import Options
from medclf.io import recipes, roles
from medclf.io.batch import Run
from medclf.io.cells import Cells, Source, read_cells, source_path
from medclf.io.collections import Collection, is_table, kind_in, read_collection
from medclf.io.recipes import Recipe
from medclf.io.tables import Table, read_table, table_of
from medclf.jobs.feature_sets import kind_of
from medclf.study.datasets import image_table
from medclf.study.models import Model
from medclf.study.training import options_of, recorded_input

# Settings that say which samples there are and what they are called, not how they are measured.
_ABOUT_SAMPLES = {
    "task",
    "annotated",
    "roi_size",
    "classes",
    "stride",
    "purity",
    "segmentation",
    "coordinates",
}


def read_for(model: Model, source: Source, run: Run) -> Table:
    """The samples of `source`, with the model's columns in the model's coding."""
    options = run.options
    if model.plan.entry.reads == "images":
        return _images(model, source, run)
    step = recipes.find_step(model.recipe, "features")
    path = source_path(source)
    before = path and path.is_file() and recipes.read_recipe(path)
    if before and before["command"] == "reduce":  # the model holds its own reducers
        unreduced = recorded_input(before, str(path))
        return read_for(model, unreduced, replace(run, options=options_of(before, options)))
    if step and _is_raw(model, source, options):
        return _measured(model, step, source, run)
    if not is_table(source):
        raise InputError(
            f"{model.path} was trained on a table, and {source} is none. Give a table with the "
            f"columns {abridge(column.name for column in model.columns)}."
        )
    labels = list(model.pipelines)
    if model.plan.entry.reads == "exams":
        from medclf.thermo import exams

        params, names = dict(model.plan.params), [column.name for column in model.columns]
        table = read_table(source, options, choose=exams.chooser(params), labels_if_present=labels)
        return exams.prepare(table, params, options, columns=names)
    table = read_table(source, options, expected=model.columns, labels_if_present=labels)
    _check_settings(model, table.recipe, table.name)
    return table


def _is_raw(model: Model, source: Source, options: Options) -> bool:
    """Whether an input is yet to be measured: files, or a table without the model's columns."""
    if not is_table(source):
        return True
    if str(source) == "-":
        return False
    path = source_path(source)
    if path and path.is_file() and recipes.find_step(recipes.read_recipe(path), "features"):
        return False
    has = read_cells(source, options.sheet).frame.columns
    step = recipes.find_step(model.recipe, "features")
    listed = roles.find(has, "path") or (step and "thermo" in step["settings"]["sets"])
    return bool(listed) and 2 * len({c.name for c in model.columns} & set(has)) < len(model.columns)


def _measured(model: Model, step: Recipe, source: Source, run: Run) -> Table:
    kind = kind_of(step["settings"]["sets"])
    opened = kind.open(source, run.options, step["settings"])
    _check_settings(model, opened.recipe, str(source_path(source) or "the table"))
    frame = kind.load().extract(opened, step["settings"], run)
    path = source_path(source)
    several = tuple(model.pipelines) if len(model.pipelines) > 1 else ()
    labels = tuple(name for name in several if roles.meta_name(name) in frame.columns)
    cells = Cells(str(path or "the table"), frame)
    table = table_of(cells, Options(label=labels), expected=model.columns)
    digest = getattr(opened, "digest", "") or run.content
    return replace(table, path=path, digest=digest, recipe=opened.recipe)


def _images(model: Model, source: Source, run: Run) -> Table:
    step = recipes.find_step(model.recipe, "scalogram")
    if step is None or kind_in(source, run.options) == "image":
        collection = read_collection(source, "image", run.options)
        _check_settings(model, collection.recipe, str(collection.path or "the table"))
        return image_table(collection, run)
    from medclf.jobs import scalogram
    from medclf.sound import audio_step as audio_features

    folder = run.scratch("scalograms")
    rows = scalogram.draw(
        audio_features.open_input(source, run.options), step["settings"], run, folder
    )
    table = image_table(Collection(rows, source_path(source)), run)
    return replace(table, rows=table.rows.drop("path"))


def _check_settings(model: Model, recipe: Recipe | None, name: str) -> None:
    """Refuse samples that were measured in another way than the training samples."""
    for command in ("features", "scalogram", "rois"):
        ours, theirs = (recipes.find_step(r, command) for r in (model.recipe, recipe))
        if not (ours and theirs):
            continue
        wanted, given = ours["settings"], theirs["settings"]
        keys = sorted(wanted.keys() & given.keys() - _ABOUT_SAMPLES)
        if differ := [f"{k} {given[k]}, not {wanted[k]}" for k in keys if given[k] != wanted[k]]:
            raise InputError(
                f"{name} was made with other settings of `medclf {command}` than the model's "
                f"({'; '.join(differ)}). Make it again with the model's, or give the raw files."
            )
