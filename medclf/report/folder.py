"""The files of a report folder."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from medclf.core.settings import Json
from medclf.io.table_writing import write_table
from medclf.report.html import render
from medclf.report.page import Report, write_page
from medclf.report.records import level_predictions, sample_predictions, study_record
from medclf.report.tables import cell_text

REPORT_FILES = (
    "report.html", "private.html", "metrics.json", "model.txt", "predictions.csv",
    "predictions_by_*.csv", "figures/*.svg", "tables/*.csv",
)  # fmt: skip


def write_reports(reports: Sequence[Report], folder: Path) -> Json:
    """Write all files, and return the content of `metrics.json`.

    With several labels each has a folder of its own, and the top one gathers their results.
    """
    if len(reports) == 1:
        return _write_one(reports[0], folder)[0]
    results, warnings, frames, links = [], [], [], {}
    for number, report in enumerate(reports, 1):
        target = report.study.data.target
        name = f"{number}-{re.sub('[^A-Za-z0-9_]+', '-', target)[:40]}".rstrip("-")
        (folder / name).mkdir()
        record, frame = _write_one(report, folder / name)
        results += [{"target": target, **result} for result in record["results"]]
        for text in record["warnings"]:
            common = all(text in other.warnings for other in reports)
            warnings.append(text if common else f"{target}: {text}")
        frames.append(frame.insert_column(2, pl.lit(target).alias("target")))
        links[name] = report
    write_table(pl.concat(frames, how="diagonal"), folder / "predictions.csv")
    title = f"Evaluation for {len(reports)} labels"
    page = render("labels.html", title=title, reports=links, cell_text=cell_text)
    (folder / "report.html").write_text(page, "utf-8")
    return _write_record({"results": results, "warnings": list(dict.fromkeys(warnings))}, folder)


def _write_one(report: Report, folder: Path) -> tuple[Json, pl.DataFrame]:
    predictions = sample_predictions(report.study)
    write_table(predictions, folder / "predictions.csv")
    for level, frame in level_predictions(report.study).items():
        write_table(frame, folder / f"predictions_by_{level}.csv")
    write_page(report, folder)
    record = study_record(report.study)
    ordered = {"results": record.pop("results"), "warnings": report.warnings, **record}
    return _write_record(ordered, folder), predictions


def _write_record(record: Json, folder: Path) -> Json:
    text = json.dumps(record, indent=1, allow_nan=False)
    (folder / "metrics.json").write_text(text + "\n", "utf-8")
    return json.loads(text)
