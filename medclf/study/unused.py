"""Refusing a shared option where nothing would apply it, before any work is done."""

from collections.abc import Iterable
from pathlib import Path

from medclf.core.catalog import STEPS, Entry, StepEntry
from medclf.core.options import Options
from medclf.io.cells import READERS, Source, source_path
from medclf.io.collections import is_table

_OF_COLUMNS = ("label", "ignore", "confounders", "missing", "decimal", "encoding", "sheet")
_OF_SOME = {
    "mask": "nothing here measures inside a mask",
    "pixel_unit": "nothing here reads Hounsfield units",
    "weights": "no pretrained network is run",
    "device": "no network is run",
}


def refuse_unused(
    options: Options,
    source: Source | None,
    *,
    steps: Iterable[StepEntry] = (),
    models: Iterable[Entry] = (),
    folds: bool = False,
    files: Iterable[Path] = (),
) -> None:
    """`steps` will run on `source`, then `models`, in `folds` or not.

    A step or a model lists in `uses` those of `_OF_SOME` that it applies. `source` is `None` where
    the data is read as a recipe says. `files` are further tables that a step reads.
    """
    if not options.given:
        return
    models = list(models)
    steps = list(steps) or [STEPS[model.opens_with] for model in models if model.opens_with]
    entries: list[StepEntry | Entry] = [*steps, *models]
    for name, reason in _OF_SOME.items():
        users = (getattr(entry.load(), "uses", ()) for entry in entries)
        is_moot = name == "device" and options.device == "cpu"
        if name in options.given and not is_moot and not any(name in uses for uses in users):
            options.refuse([name], reason)
    measures_files = any(step.command and step.reads.suffixes for step in steps)
    if not (measures_files or (folds and not all(model.takes_all_cores for model in models))):
        options.refuse(["cluster"], "this work is done on one machine")
    if source is None:
        options.refuse(["labels", "mask", "pixel_unit"], "the data is read as it was for training")
        return
    tables: list[Path | None] = [*options.labels, *files]
    if is_table(source):
        tables.append(source_path(source))
        options.refuse(["layout"], "the input is a table, not a folder")
    if not (steps and steps[0].reads.suffixes):
        reason = "the input is a table of values; name its class column with --label"
        options.refuse(["labels", "label_pattern"], reason)
    if not tables:
        columns = _OF_COLUMNS if options.no_patients else (*_OF_COLUMNS, "patient")
        options.refuse(columns, "it is about a table's columns, and no table is read")
    if not any(path and READERS.get(path.suffix.lower()) == READERS[".xlsx"] for path in tables):
        options.refuse(["sheet"], "no workbook is read")
