"""What a saved model is evaluated on: a test set, or its own training data under new folds."""

from dataclasses import replace

import numpy as np
import polars as pl

from medclf.core.classes import REST, disease_class
from medclf.core.dataset import Dataset
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.folds import given_split
from medclf.core.step import Run
from medclf.io import recipes
from medclf.io.cells import Source
from medclf.io.tables import Table
from medclf.io.values import value_key
from medclf.learn.pipeline import Pipeline
from medclf.learn.plan import Plan
from medclf.study.datasets import (
    against_rest,
    label_columns,
    labelled,
    training_part,
    with_fingerprints,
)
from medclf.study.inputs import read_for
from medclf.study.models import Model
from medclf.study.overlap import TrainingRecord, apart_from_training
from medclf.study.training import (
    TrainingData,
    check_unchanged,
    load_training,
    options_of,
    recorded_input,
)

_LAID_OUT = ("patient", "patient_pattern", "label_pattern")


def own_training(model: Model, run: Run) -> tuple[Plan, TrainingData]:
    """The plan of a model and the data that it was trained on, to be cross-validated."""
    if not (record := model.record):
        raise InputError(
            f"{recipes.recipe_path(model.path)} is missing or is another model's, so the training "
            "data cannot be found."
        )
    plan, name = Plan.of(record.last.settings), str(model.path)
    options = options_of(record.last, run.options)
    audited = tuple(dict.fromkeys(options.confounders + run.options.confounders))
    options = replace(options, confounders=audited, skip_bad=True)
    source = recorded_input(record.last, name)
    data = load_training(source, replace(run, options=options), plan)
    check_unchanged(data.table, record.last, name)
    return plan, data


def load_test(
    model: Model, source: Source, run: Run, *, external: bool
) -> tuple[Table, list[Dataset], bool]:
    """A test set, a data set for each of the model's labels, and whether overlap was ruled out."""
    record = model.record
    known = _training_record(model, run, external=external)
    if record and not external:  # a test set is mostly laid out as the training set was
        options, reading = run.options, record.last.reading
        inherited = {key: getattr(options, key) or reading.get(key) for key in _LAID_OUT}
        run = replace(run, options=options.with_reading(options.reading() | inherited))
    table = with_fingerprints(read_for(model, source, run), run.options)
    columns = label_columns(table)
    if len(columns) != len(model.pipelines):
        raise InputError(f"{table.name} needs the label column(s) {abridge(model.pipelines)}.")
    if record and table.digest == record.last.inputs["input"].hash and "split" not in table.rows:
        raise InputError(
            f"{table.name} is the training set of {model.path}. Test on other patients, or give "
            "the model alone to cross-validate its recipe."
        )
    datasets = []
    for labels, (target, pipeline) in zip(columns, model.pipelines.items(), strict=True):
        data = labelled(table, labels, trusted=known.keys if known else ())
        data = _in_classes_of(data, pipeline, table.name, merged=model.merged)
        if "split" in data.rows and (tested := (data.rows["split"] == "test").to_numpy()).any():
            data = data.take(given_split(tested, data.groups)[1])
            note(f"Testing on the {len(data):,} rows of the test split.")
        if known:
            data = apart_from_training(data, known, table.name, external=external)
        datasets.append(replace(data, target=target))
    return table, datasets, known is not None


def _training_record(model: Model, run: Run, *, external: bool) -> TrainingRecord | None:
    """What the model was trained on. A record of format 1 says too little, so its data is read."""
    if "samples" in (stored := model.record.training or {}):
        return TrainingRecord.from_json(stored)
    try:
        datasets = own_training(model, run)[1].datasets
    except InputError as error:
        if external:
            return None
        raise InputError(
            f"The test set's overlap with the training set cannot be ruled out. {error} If these "
            "are other people, give --external."
        ) from error
    return TrainingRecord.of([training_part(data) for data in datasets])


def _in_classes_of(data: Dataset, pipeline: Pipeline, name: str, *, merged: bool) -> Dataset:
    """The samples under the model's class names; a class that it never saw cannot be scored."""
    classes = tuple(pipeline.classes_.tolist())
    spelt = {value_key(known): known for known in classes}
    y = np.array(
        [label if label in classes else spelt.get(value_key(label), label) for label in data.y]
    )
    data = replace(data, y=y, rows=data.rows.with_columns(pl.Series("label", y)))
    if merged and pipeline.positive_:
        if pipeline.positive_ not in y:
            warn(f"No test sample is labelled '{pipeline.positive_}': all count as '{REST}'.")
        return against_rest(data, pipeline.positive_)
    if unknown := sorted(set(y.tolist()) - set(classes)):
        raise InputError(
            f"{name} has the class(es) {abridge(unknown)}, but the model knows "
            f"{abridge(classes, 20)}. Rename those labels or remove their samples."
        )
    guessed = len(classes) == 2 and disease_class(classes) != pipeline.positive_
    return replace(data, classes=classes, positive=pipeline.positive_, guessed=guessed)
