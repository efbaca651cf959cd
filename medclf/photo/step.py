"""Opening pictures for a network, and drawing where it looked."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from medclf.core.dataset import is_bookkeeping
from medclf.core.media import IMAGES
from medclf.core.options import Options
from medclf.core.step import Run, Samples, Step
from medclf.core.verdicts import Verdicts
from medclf.io.batch import each, for_each_file
from medclf.io.cells import Cells, Source
from medclf.io.collections import read_collection
from medclf.io.pictures import look_at, picture_kind
from medclf.io.recipes import text_hash
from medclf.io.tables import Table, table_of
from medclf.photo.settings import Opening


class PictureStep[S: Opening](Step[S, Samples]):
    """Lists pictures, and settles once what kind they are."""

    def open(self, source: Source, settings: S, options: Options) -> Samples:
        return read_collection(source, IMAGES, options)

    def freeze(self, samples: Samples, settings: S, options: Options) -> S:
        if settings.kind != "auto":
            return settings
        return replace(settings, kind=samples.recipe.traits.picture or picture_kind(samples.paths))


class Pictures(PictureStep[Opening]):
    """A collection as a table whose `X` is the paths. Each picture is decoded once, as a check."""

    def apply(self, samples: Samples, settings: Opening, run: Run) -> Table:
        rows, looks = for_each_file(each(look_at), samples, None, run, title="Checking")
        several = run.options.label if len(run.options.label) > 1 else ()
        cells = Cells(str(samples.path or "the table"), rows)
        table = table_of(cells, Options(label=several), expected=())
        named = [n for n in rows.columns if n == "meta_digest" or not is_bookkeeping(n)]
        digest = text_hash([run.content, rows.select(pl.col(named).exclude("path")).write_csv()])
        X = table.rows["path"].to_numpy().astype(str)
        return replace(
            table, X=X, looks=looks, path=samples.path, digest=digest, recipe=samples.recipe
        )

    def draw(self, model: Any, table: Table, folder: Path, found: Mapping[str, Verdicts]) -> None:
        from medclf.photo.explain import explain

        explain(model, table, folder, found)
