"""Reading new samples as a model's recipe demands: a table, or the raw files that it began with."""

from collections.abc import Sequence
from dataclasses import replace

from medclf.core.dataset import STAMP
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.media import TABLE
from medclf.core.options import Options
from medclf.core.recipe import Record, Stage
from medclf.core.step import Run
from medclf.io import roles
from medclf.io.cells import Cells, Source, existing, read_cells, source_path
from medclf.io.collections import holds, is_table, recipe_of
from medclf.io.tables import Table, read_table, table_of
from medclf.io.values import value_key
from medclf.study.models import Model
from medclf.study.steps import check_settings, replay, stamp_of
from medclf.study.training import check_unchanged, options_of, recorded_input
from medclf.study.unused import refuse_unused


def read_for(model: Model, source: Source, run: Run) -> Table:
    """The samples of `source`, with the model's columns in the model's coding."""
    run.options = replace(in_code_page(model, run.options), known_labels=tuple(model.pipelines))
    name, before = str(source_path(source) or "The table"), recipe_of(source)
    if value_key(run.options.positive or "") != value_key(model.pipeline.positive_ or ""):
        run.options.refuse(["positive"], "the model has its own; give it to `medclf train`")
    # The model holds its own reducers. A score on the rows of a reduced table is one on those of
    # its source; a verdict is always on the cells that were given.
    if before and before.last.command == "reduce" and not run.predicting:
        earlier = replace(run, options=options_of(before.last, run.options))
        table = read_for(model, recorded_input(before.last, name), earlier)
        check_unchanged(table, before.last, name)
        note(f"{name} is reduced: going back to {table.name}, which the model reduces itself.")
        return table
    if model.plan.entry.opens_with is None and _is_measured(model, source, run.options):
        refuse_unused(run.options, source, models=[model.plan.entry])
        table = read_table(source, run.options, expected=model.columns)
        check_settings(model.recipe, made := table.stamp(), table.name)
        if stamp_of(model.recipe) and not made:
            warn(
                f"{table.name} has no recipe and no column {STAMP}, so it was not checked that it "
                f"was measured with the model's settings: {stamp_of(model.recipe)}."
            )
        return table
    stages = model.stages
    for number, (entry, settings) in enumerate(stages):
        if holds(source, entry.reads, run.options) and entry.load().takes(source, settings):
            steps = [stage.entry for stage in stages[number:]]
            refuse_unused(run.options, source, steps=steps, models=[model.plan.entry])
            if not entry.reads.suffixes:  # a table, whose gaps are marked as they were in training
                run.options = _with_marks(model.recipe.records[number], source, run.options)
            return measured(model, stages[number:], source, run)
    wanted = [stage.entry.reads.name for stage in stages]
    if model.plan.entry.opens_with is None:
        wanted.append(f"a table with the columns {abridge(c.name for c in model.columns)}")
    raise InputError(f"{name} is nothing that {model.path} can read. Give {', or '.join(wanted)}.")


def in_code_page(model: Model, options: Options) -> Options:
    """The options with the code page of the model's training table, unless they name another."""
    pages = (options.encoding, *(record.reading.get("encoding") for record in model.recipe))
    return replace(options, encoding=next(filter(None, pages), None))


def _with_marks(training: Record, source: Source, options: Options) -> Options:
    """The options with those entries of a recorded --missing that bear on this table."""
    if not (marks := training.reading.get("missing")):
        return options
    has = read_cells(source, options).frame.columns
    kept = (m for m in marks if "=" not in m or roles.find(has, m.rpartition("=")[0]))
    return replace(options, missing=(*options.missing, *kept))


def _is_measured(model: Model, source: Source, options: Options) -> bool:
    """Whether an input is a table of the model's columns, not one that lists files or exams."""
    if path := source_path(source):
        existing(path)
    if not is_table(source):
        return False
    if not model.stages or recipe_of(source).writes(TABLE):
        return True
    has = set(read_cells(source, options).frame.columns)
    raw = any(holds(source, stage.entry.reads, options) for stage in model.stages)
    return not raw or 2 * len({column.name for column in model.columns} & has) >= len(model.columns)


def measured(model: Model, stages: Sequence[Stage], source: Source, run: Run) -> Table:
    """What the last steps of a model make of raw data."""
    made = replay(stages, source, run, model.recipe)
    if isinstance(made, Table):
        return made
    several = tuple(model.pipelines) if len(model.pipelines) > 1 else ()
    labels = tuple(name for name in several if roles.meta_name(name) in made.rows.columns)
    cells = Cells(str(made.path or "the table"), made.rows)
    table = table_of(cells, Options(label=labels), expected=model.columns)
    return replace(table, path=made.path, digest=made.digest, recipe=made.recipe)
