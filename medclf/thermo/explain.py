"""`predict --explain` for the thermometry models: reasons in words, and a page for each exam."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from medclf.core.events import progress, warn
from medclf.core.verdicts import NO_VERDICT, Verdicts
from medclf.io.tables import Table
from medclf.learn.pipeline import Pipeline
from medclf.study.models import Model
from medclf.thermo.pages import ExamPages, index_page
from medclf.thermo.rule_model import in_words
from medclf.thermo.sensors import EXAM_SIDES

MOST_PAGES = 5_000


def columns(pipeline: Pipeline, X: np.ndarray) -> list[pl.Series]:
    """For each row: the side and point in question if it is called ill, and the rules met."""
    sensors = pipeline.estimator.sensors()
    rows = [
        (
            (reading.findings.side or None) if reading.ill else None,
            reading.findings.point() if reading.ill else None,
            in_words(reading, sensors),
        )
        for reading in pipeline.estimator.under(pipeline.decision).readings(X)
    ]
    schema = dict.fromkeys(("side", "point", "explanation"), pl.String)
    frame = pl.DataFrame(rows, schema, orient="row")
    return frame.get_columns()[not sensors.per_exam :]


def explain(model: Model, table: Table, folder: Path, found: Mapping[str, Verdicts]) -> None:
    """Write `index.html` and, for the rows of the highest risk, `exam-ROW.html`."""
    entries = []
    several, names = len(model.pipelines) > 1, table.rows["id"].to_list()
    sides = table.rows["meta_side"].to_list() if "meta_side" in table.rows else [None] * len(names)
    if len(names) > MOST_PAGES:
        warn(f"Pages are drawn for the {MOST_PAGES:,} of {len(names):,} rows of the highest risk.")
    for number, (target, pipeline) in enumerate(model.pipelines.items(), 1):
        risks = found[target].probabilities[:, pipeline.positive_index]
        rows = np.argsort(-risks, kind="stable")[:MOST_PAGES]
        rules = pipeline.estimator.under(pipeline.decision)
        pages = ExamPages(rules, target)
        with progress("Drawing", len(rows)) as advance:
            for row, reading in zip(rows, rules.readings(table.X[rows]), strict=True):
                reading = reading._replace(caution=found[target].cautions[row])
                if found[target].called[row] == NO_VERDICT:
                    reading = reading._replace(verdict="", ill=False)
                if not pages.sensors.per_exam and sides[row] in EXAM_SIDES:
                    reading = reading._replace(findings=reading.findings._replace(side=sides[row]))
                name = names[row] + f" ({target})" * several
                file = f"exam-{row + 1}{f'-{number}' * several}.html"
                (folder / file).write_text(pages.page(name, table.X[row], reading), "utf-8")
                entries.append((name, file, reading))
                advance(1)
    total = len(names) * len(model.pipelines)
    (folder / "index.html").write_text(index_page(entries, total=total), "utf-8")
