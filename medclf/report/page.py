"""A study as `report.html`, with its figures as SVG and its tables as CSV beside it.

That page is sent around, so it holds text and SVG alone. Patients' pictures go to `private.html`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from medclf.assess.evaluation import Study
from medclf.assess.intervals import Estimate
from medclf.core.recipe import Recipe
from medclf.core.window import DEFAULT_WINDOW, Window
from medclf.io.tables import write_table
from medclf.report import figures
from medclf.report.checklist import checklist
from medclf.report.findings import Finding, count, study_findings
from medclf.report.html import render
from medclf.report.methods import methods
from medclf.report.pictures import thumbnail_url
from medclf.report.tables import Table, brief, cell_text, heading, study_tables

_WORST = 12
_MOST_LINES = 100


@dataclass(frozen=True)
class Report:
    """A study, with what is said of it on the page and in the terminal."""

    study: Study
    findings: list[Finding]
    warnings: list[str]  # those among the findings, and those from reading the input
    tables: Mapping[str, Table]
    show_ids: bool

    @classmethod
    def of(cls, study: Study, from_reading: Sequence[str], *, show_ids: bool) -> Self:
        """Warnings from reading may name files and patients, so the page only counts them."""
        findings = study_findings(study)
        warnings = [finding.text for finding in findings if finding.warning]
        if show_ids:
            findings += [Finding(text, warning=True) for text in from_reading]
        elif from_reading:
            text = (
                f"Reading the input gave {count(len(from_reading), 'warning')}: see metrics.json."
            )
            findings.append(Finding(text, warning=True))
        return cls(study, findings, [*warnings, *from_reading], study_tables(study), show_ids)

    @property
    def title(self) -> str:
        """What was evaluated."""
        study, target = self.study, self.study.data.target
        subject = f"{len(study.results)} models" if study.picked else study.best.candidate.title
        return f"Evaluation of {subject}" + (
            "" if target.lower() in ("label", "class") else f" for {target}"
        )

    @property
    def summary(self) -> str:
        """On what, and how."""
        study = self.study
        whose = f" of {count(study.patients, 'patient')}" if study.patients else ""
        size = (
            f"{count(len(study.tested), 'sample')}{whose} in {len(study.outcome.classes)} classes"
        )
        return f"{size}, tested with {study.division.phrase}."

    @property
    def headlines(self) -> dict[str, Estimate]:
        """The best model's main scores."""
        overall = self.study.best.scores.overall
        pair = ("sensitivity", "specificity") if self.study.data.positive else ("f1", "mcc")
        names = ("accuracy", "balanced_accuracy", "auc", *pair, *self.study.outcome.extra)
        return {heading(name, self.study): overall[name] for name in names if name in overall}


class _Error(NamedTuple):
    line: int  # in predictions.csv
    name: str
    label: str
    predicted: str
    probability: float
    picture: str


def write_page(report: Report, folder: Path, recipe: Recipe) -> None:
    """Write the page, its files, and the private page if any error has a picture."""
    study = report.study
    drawn = {
        "ranking": list(figures.ranking_figures(study)),
        "performance": list(figures.performance_figures(study)),
        "model": list(figures.model_figures(study)),
    }
    (folder / "figures").mkdir()
    for figure in (figure for group in drawn.values() for figure in group):
        (folder / "figures" / f"{figure.name}.svg").write_text(figure.svg, "utf-8")
    (folder / "tables").mkdir()
    for name, table in report.tables.items():
        write_table(table.frame(), folder / "tables" / f"{name}.csv")
    if description := study.best.fits[0].description:
        (folder / "model.txt").write_text(description + "\n", "utf-8")
    errors = _worst_errors(report, recipe.traits.window or DEFAULT_WINDOW)
    if pictured := [error for error in errors if error.picture]:
        title = "Private: pictures of the worst errors"
        private = render("private.html", title=title, report=report, errors=pictured)
        (folder / "private.html").write_text(private, "utf-8")
    page = render(
        "report.html",
        title=report.title,
        report=report,
        figures=drawn,
        description=_clipped(description),
        description_title="As fitted in the first fold" if study.division.trains else "As saved",
        errors=errors,
        pictured=bool(pictured),
        methods=methods(study, recipe),
        checklist=checklist(study),
        cell_text=cell_text,
        brief=brief,
    )
    (folder / "report.html").write_text(page, "utf-8")


def _clipped(text: str) -> str:
    lines = text.splitlines()
    if len(lines) <= _MOST_LINES:
        return text
    rest = f"... and {len(lines) - _MOST_LINES:,} more lines. The whole text is in model.txt."
    return "\n".join([*lines[:_MOST_LINES], rest])


def _worst_errors(report: Report, window: Window) -> list[_Error]:
    study, division = report.study, report.study.division
    seen, classes = study.best.scores.predictions, study.outcome.classes
    wrong = np.flatnonzero(seen.truth != seen.predicted)
    wrong = wrong[np.argsort(seen.probabilities[wrong, seen.truth[wrong]], kind="stable")]
    firsts = np.unique(study.data.groups[division.tested[wrong]], return_index=True)[1]
    before = 2 + study.results.index(study.best) * len(division.tested)  # the header is line 1
    lines = before + np.argsort(division.in_row_order)
    errors = []
    for index in wrong[np.sort(firsts)[:_WORST]]:
        row = study.data.rows.row(int(division.tested[index]), named=True)
        name = row["id"] + (f", patient {row['patient']}" if "patient" in row else "")
        truth, predicted = seen.truth[index], seen.predicted[index]
        probability = float(seen.probabilities[index, predicted])
        picture = thumbnail_url(row.get("path"), window)
        line = int(lines[index])
        errors.append(_Error(line, name, classes[truth], classes[predicted], probability, picture))
    return errors
