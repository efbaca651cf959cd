"""The `reduce` job: a table to one of fewer columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils import get_tags

from medclf.core.catalog import REDUCERS
from medclf.core.dataset import REDUCED
from medclf.core.errors import InputError, UsageError
from medclf.core.events import note, warn
from medclf.core.fitting import fit
from medclf.core.options import Options, PathLike
from medclf.core.parallel import one_blas_thread
from medclf.core.recipe import Recipe
from medclf.core.settings import one_of
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FileOutput
from medclf.io.results import TableOutput, destination, hold
from medclf.io.table_writing import check_format, write_table
from medclf.io.tables import Table, predictor_frame, read_table
from medclf.learn.catalog import make_reducer
from medclf.learn.plan import Reducing
from medclf.learn.reductions import Reduction, chain_of, retests_of, with_site
from medclf.study.datasets import datasets_of, every_row, training_part
from medclf.study.training import recipe_after
from medclf.study.unused import refuse_unused


@dataclass(frozen=True, repr=False)
class Reduced(TableOutput):
    """The reduced table, and the fitted reducer, whose `describe()` gives its table or steps."""

    reducer: Any


def reduce(
    source: Source = "features.csv", *, output: PathLike | None = None, **keywords: Any
) -> Reduced:
    """Project or select columns, into `reduced.csv`.

    The reducer is fitted on all rows, or the training rows of a `split`. `train` and `evaluate`
    go back from the result to `source` and fit it again.
    """
    source, settings, options = (
        hold(source, keywords),
        Reducing.take(keywords),
        Options.only(keywords),
    )
    place, chain = (
        destination(output, "reduced.csv", source),
        chain_of(settings.method, settings.components),
    )
    if len(chain) > 1:
        raise UsageError("--method takes one reducer. Chain several in `medclf train --reduce`.")
    method = one_of("--method", chain[0].method, REDUCERS)
    reducer = make_reducer(method, chain[0].components, options.seed)
    refuse_unused(options, source)
    with FileOutput(place, force=options.force, inputs=[source_path(source)]) as out:
        check_format(out.path)
        plot = out.beside(f"{place.stem}.png", FileOutput) if settings.plot else None
        table = read_table(source, options)
        out.protect(path for record in table.recipe if (path := record.inputs["input"].path))
        with one_blas_thread():
            reduced = _reduced(reducer, chain, table, options)
        frame = table.describing().with_columns(pl.lit(method).alias(REDUCED))
        frame = frame.with_columns(predictor_frame(reduced, reducer.columns_out_).get_columns())
        write_table(frame, out.staged, paths_from=out.path.parent, columns=reducer.columns_out_)
        note(f"{len(table.columns):,} columns reduced to {reduced.shape[1]:,}.")
        if not reducer.columns_out_:
            warn("No column tells the classes apart well enough to be kept.")
        recipe = recipe_after(table, source, "reduce", settings.record(), options)
        if plot:
            _plot(reducer, reduced, table, recipe, plot)
        return Reduced(place, out.commit(recipe), frame, reducer)


def _reduced(
    reducer: Any, chain: Sequence[Reduction], table: Table, options: Options
) -> np.ndarray:
    """Fit on the training rows and the columns that are no keys, and apply to all rows."""
    if not table.columns:
        raise InputError(f"{table.name} has no column to reduce. Run `medclf features` first.")
    if get_tags(reducer).target_tags.required:
        data, *others = datasets_of(table, options)
        if others:
            raise InputError("This reducer follows one label. For several, use `train --reduce`.")
    else:
        data = every_row(table)
    used, data = set(data.columns), training_part(sited := with_site(data, chain))
    retests = retests_of(data, chain)
    fit(reducer, data.X, data.y, columns=data.columns, groups=data.groups, retests=retests)
    # ComBat needs no labels, so its data has every row, and the site.
    return reducer.transform(
        sited.X
        if len(sited.columns) > len(used)
        else table.X[:, [c in used for c in table.columns]]
    )


def _plot(reducer: Any, reduced: np.ndarray, table: Table, recipe: Recipe, out: FileOutput) -> None:
    from medclf.report.reduction import draw_reduction

    labels = table.labels.get_columns()[:1] or [pl.Series(["all"] * len(reduced))]
    with out:
        draw_reduction(reducer, reduced, labels[0].fill_null("unlabelled").to_numpy(), out.staged)
        out.commit(recipe)
        note(f"The plot is {out.path}.")
