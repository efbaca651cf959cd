"""A study as `report.html`, with its figures as SVG and its tables as CSV beside it.

That page is sent around, so it holds text and SVG alone. Patients' pictures go to `private.html`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from medclf.assess.evaluation import Study
from medclf.assess.intervals import Estimate
from medclf.core.recipe import Recipe
from medclf.core.window import DEFAULT_WINDOW, Window
from medclf.io.table_writing import write_table
from medclf.report import figures, words
from medclf.report.checklist import checklist
from medclf.report.commands import commands
from medclf.report.findings import Finding, study_findings
from medclf.report.html import download_url, render
from medclf.report.methods import methods
from medclf.report.paper import paper_tables
from medclf.report.pictures import thumbnail_url
from medclf.report.tables import Table, cell_text, heading, study_tables

_WORST = 12
_MOST_LINES = 300


@dataclass(frozen=True)
class Report:
    """A study, with what is said of it on the page and in the terminal."""

    study: Study
    findings: list[Finding]
    warnings: list[str]  # those among the findings, and those from reading the input
    tables: Mapping[str, Table]
    recipe: Recipe
    show_ids: bool

    @classmethod
    def of(
        cls, study: Study, recipe: Recipe, from_reading: Sequence[str], *, show_ids: bool
    ) -> Self:
        """Warnings from reading may name files and patients, so the page only counts them."""
        findings = study_findings(study)
        warnings = [finding.text for finding in findings if finding.warning]
        if show_ids:
            findings += [Finding(text, warning=True) for text in from_reading]
        elif from_reading:
            number = words.count(len(from_reading), "warning")
            text = f"Reading the input gave {number}: see metrics.json."
            findings.append(Finding(text, warning=True))
        warnings += from_reading
        return cls(study, findings, warnings, study_tables(study), recipe, show_ids)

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
        subjects = (traits.subject for traits in words.step_traits(study, self.recipe))
        return (
            f"{words.question(study, next(filter(None, subjects), ''))} "
            f"{words.size(study.tested)} were tested, with {study.division.phrase}."
        )

    @property
    def class_names(self) -> dict[str, str]:
        """Each class as it is shown."""
        return words.class_names(self.study)

    @property
    def headlines(self) -> dict[str, Estimate]:
        """The best model's main scores, corrected if it was picked among several."""
        overall = self.study.headline
        pair = ("sensitivity", "specificity") if self.study.data.positive else ("f1", "mcc")
        names = ("accuracy", "balanced_accuracy", "auc", *pair, *self.study.outcome.extra)
        return {heading(name, self.study): overall[name] for name in names if name in overall}


class _Model(NamedTuple):
    title: str
    description: str
    figures: list[figures.Figure]


class _Error(NamedTuple):
    line: int  # in predictions.csv
    name: str
    label: str
    predicted: str
    probability: float
    picture: str


def write_page(report: Report, folder: Path) -> None:
    """Write the page, its files, and the private page if any error has a picture."""
    study, recipe = report.study, report.recipe
    paper, forest_plot = paper_tables(study)
    tables = {**report.tables, **paper}
    drawn = {
        "ranking": list(figures.ranking_figures(study)),
        "performance": list(figures.performance_figures(study)),
        "model": list(figures.model_figures(study)),
        "odds": forest_plot,
    }
    models = [
        _Model(r.candidate.title, r.fits[0].description, list(figures.candidate_figures(study, r)))
        for r in study.ranking
    ]
    (folder / "figures").mkdir()
    for figure in chain(*drawn.values(), *(model.figures for model in models)):
        (folder / "figures" / f"{figure.name}.svg").write_text(figure.svg, "utf-8")
    (folder / "tables").mkdir()
    saved = {}
    for name, table in tables.items():
        if (frame := table.frame()).width:
            write_table(frame, path := folder / "tables" / f"{name}.csv")
            saved[name] = path.read_text("utf-8")
    if described := [model for model in models if model.description]:
        texts = (f"== {m.title} ==\n" * (len(models) > 1) + m.description for m in described)
        (folder / "model.txt").write_text("\n\n".join(texts) + "\n", "utf-8")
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
        tables=tables,
        saved=saved,
        models=[model for model in models if model.description or model.figures],
        fitted_on=words.fitted_on(study),
        class_names=report.class_names,
        glossary=words.glossary(study, words.step_traits(study, recipe)),
        commands=commands(recipe),
        clipped=_clipped,
        download_url=download_url,
        errors=errors,
        pictured=bool(pictured),
        methods=methods(study, recipe),
        checklist=checklist(study, tables),
        cell_text=cell_text,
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
