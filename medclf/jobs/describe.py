"""The `describe` job: what a file or folder holds, in words."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medclf.core.catalog import steps_of
from medclf.core.dataset import is_audited
from medclf.core.errors import InputError, abridge
from medclf.core.media import IMAGES
from medclf.core.options import Options
from medclf.core.settings import Json
from medclf.core.wording import aligned
from medclf.io import recipes
from medclf.io.cells import Source, existing, source_path
from medclf.io.collections import holds, is_table, read_collection
from medclf.io.models import is_model
from medclf.io.results import hold
from medclf.io.tables import Table, read_table
from medclf.study.datasets import every_row
from medclf.study.unused import refuse_unused

MOST_CLASSES_SHOWN = 50


def describe(source: Source, **keywords: Any) -> str:
    """The contents and recipe of a table, collection, model, report or recipe, as plain text."""
    path = source_path(source)
    if hasattr(source, "model") or (path and is_model(existing(path))):
        from medclf.study.models import model_of

        options = Options.only(keywords)
        options.refuse(options.given, "a model is described as it was saved")
        return model_of(source, options).describe()
    source, options = hold(source, keywords), Options.only(keywords)
    options.refuse(["positive"], "nothing is fitted")
    if path and path.name.endswith(recipes.FOLDER_RECIPE):
        owner = path.with_name(path.name.removesuffix(recipes.FOLDER_RECIPE).rstrip(".") or "_")
        parts = [recipes.read_recipe(path.parent if path.stem == "recipe" else owner).describe()]
    elif path and (
        (path / "metrics.json").is_file() or path.name in ("metrics.json", "report.html")
    ):
        folder = path if path.is_dir() else path.parent
        parts = [_report(folder / "metrics.json"), recipes.read_recipe(folder).describe()]
    elif is_table(source):
        refuse_unused(options, source)
        parts = _table(read_table(source, options))
    else:
        # Pictures lie beside other data, as figures or scanned forms, more often than the reverse.
        media = [e.reads for e in steps_of("features") if e.reads.suffixes and e.reads != IMAGES]
        medium = next((medium for medium in media if holds(source, medium, options)), IMAGES)
        refuse_unused(options, source, steps=[e for e in steps_of("features") if e.reads == medium])
        collection = read_collection(source, medium, options)
        rows = collection.rows
        labels = rows.select(pl.col("^label$"))
        parts = [
            f"Collection: {len(rows):,} files",
            *_rows(rows, labels),
            collection.recipe.describe(),
        ]
    return "\n\n".join(part for part in parts if part)


def _table(table: Table) -> list[str]:
    lines, columns, rows, people = [], table.columns, table.rows, ""
    if table.X.size:
        data = every_row(table)
        columns, rows, people = data.columns, data.rows, data.people.sentence
    for column, values in zip(table.columns, table.X.T, strict=True):
        if column not in columns:
            continue
        known = values[~np.isnan(values)]
        kind, span = "nominal", abridge(column.values or ())
        if column.values is None:
            kind, span = "numeric", f"{known.min():.6g} to {known.max():.6g}" if known.size else ""
            span = f"{span} {column.unit or ''}".strip()
        lines.append([column.name, kind, f"{len(values) - len(known):,}", span])
    return [
        f"Table: {len(table.rows):,} rows, {len(columns):,} predictors",
        *_rows(rows, table.labels),
        people,
        aligned(["Column", "Type", "Missing", "Values"], lines) if lines else "",
        table.recipe.describe(),
    ]


def _rows(rows: pl.DataFrame, labels: pl.DataFrame) -> list[str]:
    """Patients, splits, carried columns and classes."""
    known = "patient" in rows
    patients = f"{rows['patient'].drop_nulls().n_unique():,}" if known else "not named"
    facts = [f"Patients: {patients}"]
    if "split" in rows:
        counts = rows["split"].value_counts().sort("split").iter_rows()
        facts.append("Split: " + ", ".join(f"{name} {count:,}" for name, count in counts))
    if carried := [name for name in rows.columns if is_audited(name)]:
        facts.append(f"Carried along: {', '.join(carried)}")
    if not labels.width:
        facts.append("Classes: none; name them with --label or --labels")
    parts = ["\n".join(facts)]
    for column in labels:
        sums = [pl.len(), *([pl.col("patient").n_unique()] if known else [])]
        counted = rows.with_columns(column.alias("label")).group_by("label").agg(sums).sort("label")
        lines = [
            [name or "(no label)", *(f"{count:,}" for count in counts)]
            for name, *counts in counted.head(MOST_CLASSES_SHOWN).iter_rows()
        ]
        parts.append(
            aligned([f"Class ({column.name})", "Samples", "Patients"][: counted.width], lines)
        )
    return parts


def _report(path: Path) -> str:
    try:
        content = json.loads(existing(path).read_bytes())
        names = ("accuracy", "balanced_accuracy", "auc")
        lines = [
            [result["model"], result["reduce"], *(_estimate(result["metrics"][n]) for n in names)]
            for result in content["results"]
        ]
        warnings = [f"Warning: {text}" for text in content["warnings"]]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Run `medclf evaluate` again.") from error
    header = ["Model", "Reducer", "Accuracy", "Balanced accuracy", "AUC"]
    return "\n".join([aligned(header, lines), *warnings])


def _estimate(metric: Json) -> str:
    value, low, high = (
        "-" if metric[k] is None else f"{metric[k]:.3f}" for k in ("value", "low", "high")
    )
    return f"{value} ({low} to {high})"
