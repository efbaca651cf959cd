"""From a table to labelled samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from medclf.core import parallel
from medclf.core.classes import REST, disease_class, positive_class
from medclf.core.dataset import FINGERPRINT, KEY, STAMP, Dataset
from medclf.core.errors import InputError, UsageError, abridge
from medclf.core.events import note, warn
from medclf.core.folds import given_split
from medclf.core.groups import link
from medclf.core.media import TABLE
from medclf.core.options import Options
from medclf.io import roles
from medclf.io.batch import Task
from medclf.io.pictures import look_at
from medclf.io.pseudonyms import key_marks
from medclf.io.tables import Table, in_order, predictor_frame
from medclf.io.values import as_text, value_key
from medclf.study.clues import Clues
from medclf.study.people import find_people
from medclf.study.sentinels import name_sentinels

MAX_CLASSES = 200


def with_fingerprints(table: Table, options: Options) -> Table:
    """A table that lists pictures, with their fingerprints; a file that is gone gets none."""
    if FINGERPRINT in table.rows or "path" not in table.rows or "meta_recording" in table.rows:
        return table
    prints = parallel.parallel_map(_fingerprint, table.rows["path"].to_list(), jobs=options.jobs)
    column = pl.Series(FINGERPRINT, list(prints), pl.String)
    return replace(table, rows=table.rows.with_columns(column)) if column.count() else table


def _fingerprint(path: str | None) -> str | None:
    try:
        return look_at(Task((Path(path),))).rows[0][FINGERPRINT] if path else None
    except InputError:
        return None


def datasets_of(table: Table, options: Options) -> list[Dataset]:
    """One data set for each label column, to train on."""
    found, table = [], with_fingerprints(table, options)
    for labels in label_columns(table):
        data = labelled(table, labels)
        if options.positive is not None:
            data = against_rest(data, _named_class(options.positive, data, table.name))
        _check_classes(data, table.name)
        if len(data.classes) == 2 and data.positive is None:
            counts = [int((data.y == name).sum()) for name in data.classes]
            guessed = disease_class(data.classes) is None
            data = replace(data, positive=positive_class(data.classes, counts), guessed=guessed)
        if data.positive is not None:
            why = ", as the rarer; --positive names the disease" * data.guessed
            note(f"The positive class of {data.target} is '{data.positive}'{why}.")
        found.append(data)
    # One model file has one list of columns, so a key for any label is one for all.
    shared = [c for c in found[0].columns if all(c in data.columns for data in found[1:])]
    return [
        data
        if len(data.columns) == len(shared)
        else replace(data, X=data.X[:, [c in shared for c in data.columns]], columns=tuple(shared))
        for data in found
    ]


def label_columns(table: Table) -> list[pl.Series]:
    """The table's labels, of which there must be some."""
    if table.labels.width == 0:
        columns = abridge((column.name for column in table.columns), 60)
        remedy = f"Name the class column with --label: {columns}."
        if "path" in table.rows.columns:
            remedy = "Put the files in a folder for each class, or give --labels FILE."
        raise InputError(f"{table.name} has no labels. {remedy}")
    return table.labels.get_columns()


def labelled(table: Table, labels: pl.Series, *, trusted: Sequence[str] | None = None) -> Dataset:
    """The rows that have a label, grouped by patient and by copy.

    For a test set, `trusted` are the keys of the training set, and the predictors stay as they are.
    """
    kept = labels.is_not_null().arg_true().to_numpy()
    if not kept.size:
        raise InputError(f"{table.name}: the column {labels.name} is empty. Give labels.")
    if lacking := len(labels) - len(kept):
        warn(f"{lacking:,} row(s) without a label in {labels.name} are left out.")
    if table.X.size == 0:
        remedy = "Check --ignore."
        if "path" in table.rows.columns:
            remedy = "Run `medclf features` on it first, or choose cnn, light-cnn or transfer."
        raise InputError(f"{table.name} has no column to predict from. {remedy}")
    X, rows = table.X[kept], in_order(table.rows.with_columns(labels.alias("label")))[kept]
    if "patient" in rows.columns:
        for row in rows["patient"].is_null().arg_true().head(1):
            raise InputError(
                f"{table.name}, row {kept[row] + 1}: the patient is empty, so the row cannot be "
                "kept with that patient's others. Fill it in."
            )
    y = rows["label"].to_numpy().astype(str)
    looks = None if table.looks is None else table.looks[kept]
    clues = Clues(
        rows=rows.with_columns(column[kept].alias(KEY + column.name) for column in table.unused),
        X=X if looks is None else looks,
        columns=table.columns,
        y=np.unique(y, return_inverse=True)[1],
        users_columns=looks is None and trusted is None and not table.recipe.writes(TABLE),
        patient_column=table.patient_column,
    )
    if clues.users_columns and STAMP not in rows:
        name_sentinels(table.name, table.columns, X)
    found = find_people(clues, trusted=trusted or ())
    (note if found.people.known else warn)(found.people.sentence)
    rows = clues.rows.drop("patient", strict=False)
    rows = rows.with_columns(
        cells.alias(roles.meta_name(name)) for name, cells in found.sites.items()
    )
    for name in found.sites:
        note(f"{table.name}: `{name}` is taken for a site or device, and audited as a confounder.")
    if found.patients is not None:
        rows = in_order(rows.with_columns(found.patients.alias("patient")))
        if len(key_marks(found.patients.unique())) > 1:
            warn(
                f"{table.name} holds DICOM pseudonyms that were made under different keys, so a "
                "patient who is in two of its parts counts as two. Make all under one key."
            )
    keys = [table.columns[index] for index in found.keys]
    for cells in predictor_frame(X[:, found.keys], keys) if keys else ():
        note(f"{table.name}: the column {cells.name} is left out, as it identifies people.")
        rows = rows.with_columns(as_text(cells).alias(KEY + cells.name))
    if keys and len(keys) == len(table.columns):
        raise InputError(f"{table.name} has no column to predict from besides its ids.")
    return Dataset(
        X=np.delete(X, found.keys, axis=1) if keys else X,
        columns=tuple(column for column in table.columns if column not in keys),
        rows=rows,
        y=y,
        groups=found.groups,
        persons=found.persons,
        people=found.people,
        looks=looks,
        classes=tuple(np.unique(y).tolist()),
        declared=table.declared.get(labels.name),
        target=labels.name.removeprefix("meta_"),
    )


def every_row(table: Table) -> Dataset:
    """All rows grouped by patient, for work that needs no labels."""
    labels = table.labels.get_columns() or [pl.repeat(None, len(table.rows), eager=True)]
    return labelled(table, labels[0].cast(str).fill_null(""))


def against_rest(data: Dataset, positive: str) -> Dataset:
    """The same samples with every other class named `rest`."""
    y = np.where(data.y == positive, positive, REST)
    return replace(
        data,
        y=y,
        rows=data.rows.with_columns(pl.Series("label", y)),
        classes=tuple(sorted([positive, REST])),
        positive=positive,
        subclasses=data.y,
        declared=None,
    )


def set_aside(data: Dataset, name: str | None, flag: str) -> Dataset:
    """Turn a predictor into a `meta_*` column: a site that is left out, or a rival score."""
    names = [column.name for column in data.columns]
    if name is None or (found := roles.find(names, name)) is None:
        return data
    if len(names) == 1:
        raise InputError(f"{flag} {name}: that is the only column to predict from.")
    index = names.index(found)
    values = predictor_frame(data.X[:, [index]], [data.columns[index]]).to_series()
    return replace(
        data,
        X=np.delete(data.X, index, axis=1),
        columns=data.columns[:index] + data.columns[index + 1 :],
        rows=data.rows.with_columns(as_text(values).alias(roles.meta_name(name))),
    )


def in_views(views: Mapping[str | None, Dataset]) -> Dataset:
    """One data set, on whose folds each candidate sees what it would see alone."""
    data, *others = sorted(views.values(), key=lambda data: -data.rows.width)
    for other in others:
        if not (data.rows["id"].equals(other.rows["id"]) and np.array_equal(data.y, other.y)):
            raise UsageError(
                "--model mixes models that read other samples from this input, so they cannot "
                "share folds. Evaluate them apart."
            )
        data = replace(data, groups=link(data.groups, other.groups))
    return replace(data, views={name: (view.X, view.columns) for name, view in views.items()})


def training_part(data: Dataset) -> Dataset:
    """The samples to fit on: all, or under a `split` those that are not for testing."""
    if "split" not in data.rows or not (tested := (data.rows["split"] == "test").to_numpy()).any():
        return data
    if tested.all():
        raise InputError(
            "Every patient is in the test split, so nothing is left to fit on. To use all rows, "
            "give --ignore split."
        )
    kept = given_split(tested, data.groups)[0]
    note(f"Fitting on {len(kept):,} of {len(data):,} rows; the test split's patients are left out.")
    return data.take(kept)


def _named_class(name: str, data: Dataset, source: str | Path) -> str:
    alike = [known for known in data.classes if value_key(known) == value_key(name)]
    if name == REST or not alike:
        raise InputError(
            f"--positive {name}: the classes of {source} are {abridge(data.classes, 20)}. Name one "
            f"of them other than '{REST}'."
        )
    return name if name in alike else alike[0]


def _check_classes(data: Dataset, source: str) -> None:
    count = len(np.unique(data.y))
    if count < 2:
        raise InputError(f"{source} holds one class only, '{data.y[0]}'. Training needs two.")
    if count > MAX_CLASSES or (count > 20 and 2 * count > len(data)):
        raise InputError(
            f"{source}: {data.target} has {count:,} different values in {len(data):,} rows, too "
            f"many for classes (the limit is {MAX_CLASSES}). Check --label."
        )
