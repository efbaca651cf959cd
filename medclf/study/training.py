"""Reading what a model is to be trained or cross-validated on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from medclf.core.dataset import Dataset
from medclf.core.errors import InputError
from medclf.core.events import note
from medclf.core.options import Options
from medclf.io import recipes
from medclf.io.batch import Run
from medclf.io.cells import Source, source_path
from medclf.io.collections import read_collection
from medclf.io.recipes import Recipe
from medclf.io.tables import Table, read_table
from medclf.learn.catalog import InputKind
from medclf.learn.plan import Reduction
from medclf.study.datasets import datasets_of, image_table

REDUCED = "meta_reduced"  # marks the output of `reduce`, also when its recipe is lost


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """Samples as they were before any `reduce`, with the reducers to fit again."""

    table: Table
    datasets: list[Dataset]  # one for each label column
    reducers: tuple[Reduction, ...]
    params: dict[str, Any]  # the model's, with files that they name read in
    options: Options  # as given, filled in from the steps before
    inputs: list[Path]  # the files read, which no output may replace

    def recipe(self, command: str, settings: Mapping[str, Any]) -> Recipe:
        """The recipe of a step on this data."""
        table = self.table
        return recipes.new_recipe(
            command,
            settings,
            self.options,
            source=table.path,
            digest=table.digest,
            previous=table.recipe,
        )


def load_training(
    source: Source, run: Run, *, reads: InputKind = "table", params: Mapping[str, Any] | None = None
) -> TrainingData:
    """Read the input of `train` or `evaluate` for a model that reads the given kind."""
    options, params = run.options, dict(params or {})
    inputs = [path for path in (source_path(source), *options.files().values()) if path]
    reducers: tuple[Reduction, ...] = ()
    if reads == "images":
        table = image_table(read_collection(source, "image", options), run)
    elif reads == "exams":
        from medclf.thermo import exams

        params = exams.parameters(params)
        table = read_table(source, options, choose=exams.chooser(params))
        if is_reduced(table):
            raise InputError(f"{table.name} was reduced. Rules need the exams as measured.")
        table = exams.prepare(table, params, options)
    else:
        table, reducers, options = unreduced(read_table(source, options), options)
    for step in recipes.steps(table.recipe):
        options = replace(options, positive=options.positive or step["reading"].get("positive"))
    return TrainingData(
        table=table,
        datasets=datasets_of(table, options),
        reducers=reducers,
        params=params,
        options=options,
        inputs=[*inputs, *filter(None, [table.path])],
    )


def unreduced(table: Table, options: Options) -> tuple[Table, tuple[Reduction, ...], Options]:
    """Go back from the output of `reduce` to the table that it read, and how it was read.

    A reducer has seen every row, so whatever is tested on its output must fit it again.
    """
    reducers: tuple[Reduction, ...] = ()
    while table.recipe and table.recipe["command"] == "reduce":
        step, reduced = table.recipe, table
        reducers = (
            Reduction(step["settings"]["method"], step["settings"]["components"]),
            *reducers,
        )
        # Columns that were left out of the reducer stay out; later options name its output.
        later = {k: v for k, v in options.reading().items() if k in ("positive", "patient_pattern")}
        if lost := options.reading().keys() - later.keys() - step["reading"].keys():
            raise InputError(
                f"{reduced.name} is refitted from the table before `medclf reduce`. Give "
                f"--{sorted(lost)[0]} to that command instead."
            )
        options = replace(options, **_reading(step, later))
        table = read_table(recorded_input(step, reduced.name), options)
        check_unchanged(table, step, reduced.name)
        note(f"{reduced.name} is reduced: going back to {table.name} to fit the reducer anew.")
    if is_reduced(table):
        raise InputError(
            f"{table.name} was reduced, and its recipe is lost or outdated. The reducer has seen "
            "every row, so no score on it would hold. Give the unreduced table with --reduce."
        )
    return table, reducers, options


def is_reduced(table: Table) -> bool:
    """Whether a table shows the marks of a fitted reducer."""
    names = [column.name for column in table.columns]
    discriminants = bool(names) and all(re.fullmatch(r"LD\d+", name) for name in names)
    return REDUCED in table.rows.columns or discriminants


def recorded_input(step: Recipe, name: str) -> Path:
    """The input of an earlier step, which made `name`."""
    entry, command = step["inputs"]["input"], f"`medclf {step['command']}`"
    if not entry["path"]:
        raise InputError(
            f"{name} was made from standard input or a frame, which cannot be read again. Save "
            f"that table as a file and repeat {command} on it."
        )
    path = Path(entry["path"])
    if not path.exists():
        raise InputError(
            f"{name} was made from {path}, which is gone. Put it back, or repeat {command}."
        )
    return path


def check_unchanged(table: Table, step: Recipe, name: str) -> None:
    """Refuse an input that is no longer what the step that made `name` read."""
    if table.digest != step["inputs"]["input"]["hash"]:
        raise InputError(
            f"{table.name} has changed since {name} was made from it: its hash differs. Run "
            f"`medclf {step['command']}` again."
        )


def options_of(step: Recipe, options: Options) -> Options:
    """The options with which an earlier step read its input, and today's for all else."""
    given = _reading(step, {})
    files = {role: Path(file["path"]) for role, file in step["inputs"].items() if role != "input"}
    if tables := tuple(files.pop(role) for role in list(files) if role.startswith("labels")):
        given["labels"] = tables
    given |= files
    return replace(options, **given)


def _reading(step: Recipe, later: Mapping[str, Any]) -> dict[str, Any]:
    read = Options.of({**step["reading"], **later})
    return {key: getattr(read, key) for key in Options.READING}
