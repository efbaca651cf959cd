"""`predict --explain` for the image networks: a picture of where each verdict came from."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from medclf.core.events import progress
from medclf.core.verdicts import NO_VERDICT, Verdicts
from medclf.io.tables import Table
from medclf.photo.saliency import SIDE, Entry, index_page, side_by_side
from medclf.study.models import Model

MOST_ON_PAGE = 120


def explain(model: Model, table: Table, folder: Path, found: Mapping[str, Verdicts]) -> None:
    """Write `ROW-NAME.png` for each image, and `index.html`."""
    entries: list[Entry] = []
    names, several = table.rows["id"].to_list(), len(model.pipelines) > 1
    for target, pipeline in model.pipelines.items():
        (probabilities, called, cautions), network = found[target], pipeline.estimator
        verdicts, positive = pipeline.decide(probabilities), pipeline.positive_index
        rank = np.zeros(len(names)) if positive is None else -probabilities[:, positive]
        rows = np.argsort(rank, kind="stable")
        maps = network.looked_at(table.X[rows], verdicts[rows])
        with progress("Drawing", len(rows)) as advance:
            for place, (row, looked) in enumerate(zip(rows, maps, strict=True)):
                name = names[row] + f" ({target})" * several
                pixels = network.decoder.as_shown(Path(table.X[row]), SIDE)
                picture = side_by_side(pixels, looked)
                file = _file_name(row + 1, name)
                (folder / file).write_bytes(picture)
                if place < MOST_ON_PAGE // len(model.pipelines):
                    chance = probabilities[row, pipeline.classes_ == verdicts[row]][0]
                    verdict = "" if called[row] == NO_VERDICT else verdicts[row]
                    entries.append(Entry(name, file, verdict, chance, picture, cautions[row]))
                advance(1)
    first = None if several else model.pipeline.positive_
    page = index_page(entries, total=len(names) * len(model.pipelines), positive=first)
    (folder / "index.html").write_text(page, "utf-8")


def _file_name(number: int, name: str) -> str:
    """The row's number keeps apart names that differ only in what a file name cannot hold."""
    return f"{number}-{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[-100:]}.png"
