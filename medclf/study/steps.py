"""Running steps: one as a command, or those of a model's recipe again on new samples."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import polars as pl

from medclf.core.catalog import StepEntry
from medclf.core.dataset import STAMP
from medclf.core.errors import InputError
from medclf.core.events import note
from medclf.core.media import TABLE
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Input, Recipe, Stage
from medclf.core.settings import Keywords, refuse_rest
from medclf.core.stamps import difference, stamp
from medclf.core.step import Run, Samples
from medclf.io import roles
from medclf.io.cells import Source, source_path
from medclf.io.collections import INDEX, recipe_of
from medclf.io.outputs import FileOutput, FolderOutput
from medclf.io.recipes import new_record, text_hash
from medclf.io.results import Output, TableOutput, destination, hold
from medclf.io.table_writing import check_format, write_table
from medclf.io.tables import in_order
from medclf.study.unused import refuse_unused


def run_step(
    entry: StepEntry, source: Source, output: PathLike | None, usual: str, keywords: Keywords
) -> Output:
    """Run a step on an input, and write its table, or its folder of files with an index."""
    source, is_table = hold(source, keywords), entry.writes == TABLE
    sets = keywords.pop("sets", ())
    where = f"--set {','.join(sets)}" if sets else f"`medclf {entry.command}`"
    for name, option in entry.Settings.options().items():
        if option.about.sets and not set(option.about.sets) & set(sets):
            refuse_rest({name: keywords.get(name)}, where)
    options, settings = Options.take(keywords), entry.Settings.take(keywords)
    settings = replace(settings, sets=sets) if hasattr(settings, "sets") else settings
    refuse_rest(keywords, where)
    check_follows(entry, source, where)
    refuse_unused(options, source, steps=[entry], files=settings.files().values())
    inputs = [source_path(source), *options.files().values(), *settings.files().values()]
    place, step = destination(output, usual, source), entry.load()
    if is_table:
        check_format(place)
    kind = FileOutput if is_table else FolderOutput
    with kind(place, force=options.force, inputs=inputs) as out, ExitStack() as stack:
        companions = {
            ending: stack.enter_context(out.beside(place.stem + ending, FileOutput))
            for ending in step.companions(settings)
        }
        samples = step.open(source, settings, options)
        out.protect(samples.rows.get_column("path", default=()))
        settings, run = step.freeze(samples, settings, options), Run(options, out.work, out.staged)
        run.companions = {ending: file.staged for ending, file in companions.items()}
        rows = in_order(step.apply(samples, settings, run).rows)
        if is_table:
            made = stamp([*samples.recipe.stages, Stage(entry, settings)])
            features = [column for column in rows if not roles.describes(column.name)]
            rows = rows.drop(c.name for c in features).with_columns(pl.lit(made).alias(STAMP))
            rows = rows.hstack(features)
            write_table(rows, out.staged, paths_from=place.parent)
            note(f"{len(rows):,} rows of {len(features):,} features.")
        else:
            write_table(rows, out.staged / INDEX)
        named = rows.select("^(id|label)$").write_csv()
        read = Input(source_path(source), samples.digest or text_hash([run.content, named]))
        recorded = settings.record() | ({"sets": sets} if sets else {})
        record = new_record(str(entry.command), recorded, options, read, settings.files())
        if settings.traits().hides_paths:
            hidden = {role: Input(None, file.hash) for role, file in record.inputs.items()}
            record = replace(record, inputs=hidden)
        recipe = out.commit(samples.recipe.then(record))
        for file in companions.values():
            file.commit(recipe)
            note(f"See also {file.path}.")
    return TableOutput(place, recipe, rows) if is_table else Output(place, recipe)


def check_follows(entry: StepEntry, source: Source, where: str) -> None:
    """Refuse, before any work, the output of a step that this one cannot go on from."""
    recipe = recipe_of(source)
    if not recipe.stages or recipe.last.command == "predict":
        return
    before = recipe.stages[-1].entry
    # A table still lists the files that it was measured on.
    offered = before.reads if before.writes == TABLE else before.writes
    if offered != entry.reads or not entry.reads.suffixes:
        raise InputError(
            f"{source_path(source)} was made by `medclf {recipe.last.command}`, and holds "
            f"{before.writes.name}. {where} reads {entry.reads.name}: give it those."
        )


def replay(stages: Sequence[Stage], source: Source, run: Run, recipe: Recipe) -> Samples:
    """Apply steps of a model's `recipe`, with their frozen settings, one after the other."""
    options, first = run.options, None
    for number, (entry, settings) in enumerate(stages):
        step, run.folder = entry.load(), run.scratch(f"step{number}")
        opened = step.open(source, settings, run.options)
        first = first or opened
        check_settings(recipe, stamp(opened.recipe.stages), str(opened.path or "The table"))
        source = made = step.apply(opened, settings, run)
        if entry.writes != TABLE:
            files = pl.lit(f"{run.folder.absolute()}/") + pl.col("path")
            source = Samples(made.rows.with_columns(files.alias("path")))
            run.options = replace(options.with_reading({}), labels=(), mask=None)
    run.options = options
    assert first is not None
    digest = first.digest or made.digest or run.content
    return replace(made, path=first.path, recipe=first.recipe, digest=digest)


def stamp_of(model: Recipe) -> str:
    """How a model's training samples were measured; empty if not by medclf."""
    return " > ".join(filter(None, [model.records[0].stamp, stamp(model.stages)]))


def check_settings(model: Recipe, samples: str, name: str | Path) -> None:
    """Refuse samples whose stamp shows other settings than a model's training samples had."""
    if differ := difference(stamp_of(model), samples):
        raise InputError(
            f"{name} was made with other settings of `medclf {differ[0]}` than the model's "
            f"({differ[1]}). Make it again with the model's, or give the raw files."
        )
