"""The `reduce` job: a table to one of fewer columns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl
from sklearn.utils import get_tags

from medclf.core.dataset import Column
from medclf.core.errors import InputError
from medclf.core.events import note, warn
from medclf.core.options import Options, PathLike, Shared, one_of
from medclf.core.parallel import one_blas_thread
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FileOutput
from medclf.io.recipes import Recipe, new_recipe, steps
from medclf.io.results import Output
from medclf.io.tables import Table, check_format, predictor_frame, read_table, write_table
from medclf.learn.catalog import REDUCERS, make_reducer
from medclf.learn.fitting import fit
from medclf.study.datasets import datasets_of, every_row, training_part
from medclf.study.training import REDUCED


@dataclass(frozen=True)
class Reduced(Output):
    """The reduced table, and the fitted reducer, whose `describe()` gives its table or steps."""

    reducer: Any


def reduce(
    source: Source = "features.csv",
    *,
    output: PathLike = "reduced.csv",
    method: str = "pca",
    components: float | None = None,
    plot: bool = False,
    **shared: Unpack[Shared],
) -> Reduced:
    """Project or select columns. `components` is a count, or a share of the variance.

    The reducer is fitted on all rows, or the training rows of a `split`. `train` and `evaluate`
    go back from the result to `source` and fit it again.
    """
    options = Options.of(shared)
    reducer = make_reducer(one_of("--method", method, REDUCERS), components, options.seed)
    earlier = [source_path(source)]
    with FileOutput(output, force=options.force, inputs=earlier) as out:
        check_format(out.path)
        table = read_table(source, options)
        paths = (step["inputs"]["input"]["path"] for step in steps(table.recipe))
        out.protect(Path(path) for path in paths if path)
        with one_blas_thread():
            columns = _fit(reducer, table, options)
            reduced = reducer.transform(table.X[:, [c in columns for c in table.columns]])
        frame = table.describing().with_columns(pl.lit(method).alias(REDUCED))
        frame = frame.with_columns(predictor_frame(reduced, reducer.columns_out_).get_columns())
        write_table(frame, out.staged, paths_from=out.path.parent, columns=reducer.columns_out_)
        note(f"{len(table.columns):,} columns reduced to {reduced.shape[1]:,}.")
        if not reducer.columns_out_:
            warn("No column tells the classes apart well enough to be kept.")
        settings = {"method": method, "components": components}
        recipe = new_recipe(
            "reduce",
            settings,
            options,
            source=table.path,
            digest=table.digest,
            previous=table.recipe,
        )
        if plot:
            _plot(reducer, reduced, table, recipe, out.path, options)
        return Reduced(out.commit(recipe), reducer)


def _fit(reducer: Any, table: Table, options: Options) -> set[Column]:
    """Fit on the training rows, and return the columns that were no keys."""
    if not table.columns:
        raise InputError(f"{table.name} has no column to reduce. Run `medclf features` first.")
    if get_tags(reducer).target_tags.required:
        data, *others = datasets_of(table, options)
        if others:
            raise InputError("This reducer follows one label. For several, use `train --reduce`.")
    else:
        data = every_row(table)
    data = training_part(data)
    fit(reducer, data.X, data.y, columns=data.columns, groups=data.groups)
    return set(data.columns)


def _plot(
    reducer: Any, reduced: np.ndarray, table: Table, recipe: Recipe, beside: Path, options: Options
) -> None:
    from medclf.report.reduction import draw_reduction

    labels = table.labels.get_columns()[:1] or [pl.Series(["all"] * len(reduced))]
    with FileOutput(beside.with_suffix(".png"), force=options.force) as out:
        draw_reduction(reducer, reduced, labels[0].fill_null("unlabelled").to_numpy(), out.staged)
        note(f"The plot is {out.commit(recipe)}.")
