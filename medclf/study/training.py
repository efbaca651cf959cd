"""Reading what a model is to be trained or cross-validated on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from medclf.core.catalog import STEPS
from medclf.core.dataset import REDUCED, Dataset
from medclf.core.errors import InputError
from medclf.core.events import note
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Input, Recipe, Record
from medclf.core.settings import Json
from medclf.core.step import Run
from medclf.io.cells import Held, Source, source_path
from medclf.io.recipes import new_record
from medclf.io.tables import Table, read_table
from medclf.learn.plan import Plan
from medclf.learn.reductions import Reduction, chain_of
from medclf.study.datasets import datasets_of
from medclf.study.steps import check_follows


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """Samples as they were before any `reduce`, with what a plan must take over from them."""

    table: Table
    datasets: list[Dataset]  # one for each label column
    reducers: tuple[Reduction, ...]  # to be fitted again
    params: Mapping[str, object]  # of the model, as its opening step has frozen them
    options: Options  # as given, filled in from the steps before
    source: Source  # of `table`
    inputs: list[PathLike]  # the files read, which no output may replace

    def completed(self, plan: Plan) -> Plan:
        """A plan with these reducers before its own, and these parameters."""
        params = {**plan.params, **self.params}
        return replace(plan, reducers=self.reducers + plan.reducers, params=params)

    def recipe(self, command: str, settings: Json) -> Recipe:
        """The recipe of a command on this data."""
        return recipe_after(self.table, self.source, command, settings, self.options)


def recipe_after(
    table: Table, source: Source, command: str, settings: Json, options: Options
) -> Recipe:
    """The recipe of a command that read `source` as this table."""
    read = Input(table.path, table.digest, source if isinstance(source, Held) else None)
    record = new_record(command, settings, options, read)
    return table.recipe.then(replace(record, stamp="" if table.recipe else table.stamp()))


def load_training(source: Source, run: Run, plan: Plan) -> TrainingData:
    """Read the input of `train` or `evaluate` as the plan's model reads it."""
    options, params = run.options, {}
    inputs = [path for path in (source_path(source), *options.files().values()) if path]
    reducers: tuple[Reduction, ...] = ()
    if plan.entry.opens_with is None:
        table, source, reducers, options = _unreduced(source, options)
    else:
        entry = STEPS[plan.entry.opens_with]
        check_follows(entry, source, plan.model)
        step, settings = entry.load(), entry.Settings.of(plan.params)
        samples = step.open(source, settings, options)
        if REDUCED in samples.rows:
            raise InputError(f"{samples.path} was reduced. {plan.model} needs {entry.reads.name}.")
        settings = step.freeze(samples, settings, options)
        table, params = step.apply(samples, settings, run), settings.record()
    for record in reversed(table.recipe.records):
        options = replace(options, positive=options.positive or record.reading.get("positive"))
    return TrainingData(
        table=table,
        datasets=datasets_of(table, options),
        reducers=reducers,
        params=params,
        options=options,
        source=source,
        inputs=[*inputs, *filter(None, [table.path, *table.rows.get_column("path", default=())])],
    )


def _unreduced(
    source: Source, options: Options
) -> tuple[Table, Source, tuple[Reduction, ...], Options]:
    """Go back from the output of `reduce` to the table that it read, and how it was read.

    A reducer has seen every row, so whatever is tested on its output must fit it again.
    """
    table, reducers = read_table(source, options), tuple[Reduction, ...]()
    while table.recipe and (record := table.recipe.last).command == "reduce":
        name = table.name
        reducers = chain_of(record.settings["method"], record.settings["components"]) + reducers
        # Columns that were left out of the reducer stay out; later options name its output.
        later = {k: v for k, v in options.reading().items() if k in ("positive", "patient_pattern")}
        if lost := options.reading().keys() - later.keys() - record.reading.keys():
            raise InputError(
                f"{name} is refitted from the table before `medclf reduce`. Give "
                f"--{sorted(lost)[0]} to that command instead."
            )
        options, source = options.with_reading(record.reading | later), recorded_input(record, name)
        table = read_table(source, options)
        check_unchanged(table, record, name)
        note(f"{name} is reduced: going back to {table.name} to fit the reducer anew.")
    table.stamp()  # refuses rows that were measured in different ways
    names = [column.name for column in table.columns]
    if REDUCED in table.rows or (names and all(re.fullmatch(r"LD\d+", name) for name in names)):
        raise InputError(
            f"{table.name} was reduced, and its recipe is lost or outdated. The reducer has seen "
            "every row, so no score on it would hold. Give the unreduced table with --reduce."
        )
    return table, source, reducers, options


def recorded_input(record: Record, name: str) -> Source:
    """The input of an earlier command, which made `name`."""
    (path, _, held), command = record.inputs["input"], f"`medclf {record.command}`"
    if held is not None:
        return held
    if not path:
        raise InputError(
            f"{name} was made from standard input or a frame, which cannot be read again. Save "
            f"that table as a file and repeat {command} on it."
        )
    if not path.exists():
        raise InputError(
            f"{name} was made from {path}, which is gone. Put it back, or repeat {command}."
        )
    return path


def check_unchanged(table: Table, record: Record, name: str) -> None:
    """Refuse an input that is no longer what the command that made `name` read."""
    if table.digest != record.inputs["input"].hash:
        raise InputError(
            f"{table.name} has changed since {name} was made from it: its hash differs. Run "
            f"`medclf {record.command}` again."
        )


def options_of(record: Record, options: Options) -> Options:
    """The options with which an earlier command read its input, and today's for all else."""
    files = {role: file.path for role, file in record.inputs.items() if file.path}
    labels = tuple(path for role, path in files.items() if role.startswith("labels"))
    return replace(
        options.with_reading(record.reading),
        labels=labels or options.labels,
        mask=files.get("mask", options.mask),
        weights=files.get("weights", options.weights),
    )
