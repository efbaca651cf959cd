"""The tables of a study, defined once for the page, the terminal and the CSV files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import polars as pl

from medclf.assess.evaluation import Study
from medclf.assess.intervals import Estimate
from medclf.assess.protocols import Fold
from medclf.assess.scoring import FEW_PATIENTS, Scores
from medclf.assess.sites import SiteScores
from medclf.core.metrics import TITLES
from medclf.report.words import class_names

Cell = str | int | float | Estimate | None

_PER_CLASS = ("sensitivity", "specificity", "fall_out", "precision", "f1", "d", "mcc", "auc")
_BRIEF = ("accuracy", "balanced_accuracy", "auc")


@dataclass(frozen=True)
class Table:
    """Rows of cells under a header, with a note on how to read them."""

    title: str
    header: list[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    saved: pl.DataFrame | None = None  # where the file has other columns than the page

    def is_text(self, column: int) -> bool:
        """Whether a column holds words, as opposed to figures."""
        return any(isinstance(row[column], str) for row in self.rows)

    def has_estimates(self, column: int) -> bool:
        """Whether a column holds scores with intervals."""
        return any(isinstance(row[column], Estimate) for row in self.rows)

    def frame(self) -> pl.DataFrame:
        """The table to save: each estimate becomes a value, a low and a high column."""
        if self.saved is not None:
            return self.saved
        columns: dict[str, list[object]] = {}
        for index, name in enumerate(self.header):
            cells = [row[index] for row in self.rows]
            if not self.has_estimates(index):
                columns[name] = list(cells)
                continue
            for suffix, part in (("", "value"), (" low", "low"), (" high", "high")):
                columns[name + suffix] = [getattr(cell, part, None) for cell in cells]
        return pl.DataFrame(columns, strict=False).fill_nan(None)


def cell_text(cell: Cell) -> tuple[str, str]:
    """A cell as it is shown, and its interval if it has one."""
    if isinstance(cell, Estimate):
        if not cell.defined:
            return "undefined", ""
        interval = "" if np.isnan(cell.low) else f"{cell.low:.3f} to {cell.high:.3f}"
        return f"{cell.value:z.3f}", interval
    if isinstance(cell, float):
        if np.isnan(cell):
            return "", ""
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}", ""
    if isinstance(cell, int):
        return f"{cell:,}", ""
    return cell or "", ""


def brief(interval: str) -> str:
    """An interval for a narrow column.

    >>> brief("0.125 to 0.250")
    '.125–.250'
    """
    short = interval.replace("0.", ".")
    return short.replace(" to ", ", " if "-" in short else "–")


def heading(metric: str, study: Study | None = None) -> str:
    """A metric's name at the head of a column. A field's own metric needs the study."""
    title = (study.outcome.metrics if study else TITLES)[metric]
    return title[0].upper() + title[1:]


def _estimates(scores: Scores, metrics: Sequence[str]) -> list[Cell]:
    return [scores.estimate(name) for name in metrics]


def _share_distinct(study: Study) -> float:
    """Samples per prediction: under 1 when repeats test them again."""
    return len(study.tested) / len(study.division.tested)


def _size(study: Study, scores: Scores) -> list[Cell]:
    samples = round(len(scores.predictions.truth) * _share_distinct(study))
    return [samples, int(scores.resampler.patients.max()) + 1] if study.has_patients else [samples]


def _size_header(study: Study) -> list[str]:
    return ["Samples", "Patients"][: 1 + study.has_patients]


def _scores(study: Study) -> Table:
    best = study.best
    columns = {"Per sample" if best.levels else "Score": best.scores}
    columns |= {f"Per {name}": scores for name, scores in best.levels.items()}
    if study.leaky:
        columns["With leaks"] = study.leaky
    rows: list[list[Cell]] = [
        [
            heading(name, study),
            *(scores.overall[name] for scores in columns.values()),
            study.baseline[name],
        ]
        for name in study.outcome.metrics
    ]
    if best.levels:  # each has a largest class of its own
        accuracies = (scores.baseline["accuracy"] for scores in columns.values())
        rows.append(["Accuracy of the largest class", *accuracies, study.baseline["accuracy"]])
    positive = study.data.positive
    scope = (
        f"for {class_names(study)[positive]}"
        if positive
        else "means over the classes, each against the rest"
    )
    note = (
        f"Sensitivity, specificity, fall-out, precision, F1, D and AUC are {scope}. D is the "
        "harmonic mean of sensitivity and specificity. Low fall-out and Brier score are good."
    )
    header = ["Metric", *columns, "Always the largest class"]
    notes = [note, *(level.rule for level in study.levels)]
    if study.picked:
        header.insert(1, "Corrected")
        for row, name in zip_longest(rows, study.outcome.metrics):
            row.insert(1, study.headline.get(name))
        notes.append("Report the corrected scores: the others flatter, as this model was picked.")
    return Table(f"Scores of {best.candidate.title}", header, rows, " ".join(notes))


def _per_class(study: Study) -> Table:
    scores = study.best.scores
    counts = np.round(scores.confusion.sum(axis=1) * _share_distinct(study)).astype(int).tolist()
    metrics = [*_PER_CLASS, "accuracy"]
    rows: list[list[Cell]] = [
        [name, *[count, int(patients)][: 1 + study.has_patients], *map(found.get, metrics)]
        for (name, found), count, patients in zip(
            scores.per_class.items(), counts, scores.patients, strict=True
        )
    ]
    rows.append(["Macro mean", *_size(study, scores), *map(scores.macro.get, metrics)])
    header = ["Class", *_size_header(study), *map(heading, metrics)]
    return Table(f"Each class against the rest, by {study.best.candidate.title}", header, rows)


def _confusion(study: Study) -> Table:
    classes = study.outcome.classes
    counts = study.best.scores.confusion.tolist()
    rows: list[list[Cell]] = [[name, *row] for name, row in zip(classes, counts, strict=True)]
    note = "Counts are summed over the repeats." if study.division.repeats > 1 else ""
    return Table("Confusion matrix", ["True \\ predicted", *classes], rows, note)


def _ranking(study: Study) -> Table | None:
    if len(study.results) == 1:
        return None
    metrics, tabular = list(dict.fromkeys([study.metric, *_BRIEF])), bool(study.data.columns)
    rows: list[list[Cell]] = [
        [
            result.candidate.title,
            *_estimates(result.scores, metrics),
            result.comparison.difference if result.comparison else None,
            result.comparison.p_adjusted if result.comparison else None,
            *[result.dimensions][:tabular],
            round(result.seconds, 3),
        ]
        for result in study.ranking
    ]
    header = ["Model", *(heading(name, study) for name in metrics), "Difference", "p"]
    header += [*["Dimensions"][:tabular], "Seconds"]
    note = (
        f"Ranked by {study.outcome.metrics[study.metric]}, on the same samples. p is from a paired "
        "test of the difference from the best, adjusted for all comparisons. Dimensions are the "
        "columns that the model saw, and seconds the time of one training."
    )
    return Table("Ranking", header, rows, note)


def _selection(study: Study) -> Table | None:
    shares = study.selection
    if not shares:
        return None
    names = list(dict.fromkeys(name for kept in shares.values() for name in kept))
    totals = {name: sum(kept.get(name, 0.0) for kept in shares.values()) for name in names}
    chosen = sorted(filter(totals.__getitem__, names), key=lambda name: -totals[name])
    rows: list[list[Cell]] = [
        [name, *(round(100 * kept.get(name, 0)) for kept in shares.values())] for name in chosen
    ]
    note = (
        "The percentage of trainings in which each method kept the column. Others were never kept."
    )
    return Table("Columns selected", ["Column", *shares], rows, note) if rows else None


def _alone(study: Study) -> Table | None:
    audits = study.audits
    columns = [(c.name, "describes the sample", c.alone) for c in audits.confounders]
    if audits.together:
        columns.append((audits.together.name, "describe the sample", audits.together.alone))
    columns += [(name, "predictor", scores) for name, scores in audits.predictors.items()]
    if not columns:
        return None
    columns.insert(0, (study.best.candidate.title, "the model", study.best.scores))
    metrics = ("balanced_accuracy", "auc")
    rows: list[list[Cell]] = [
        [name, role, *map(scores.of_sizeable, metrics)] for name, role, scores in columns
    ]
    if rival := study.rival:
        rows.insert(1, [rival.name, "the rival, as it ranks the samples", None, rival.auc])
    note = (
        "Each column alone, cross-validated: all that describe the sample, and the predictors that "
        f"look strongest on all rows. Classes of under {FEW_PATIENTS} patients beside larger ones "
        f"are left out. Chance is {study.best.scores.chance['balanced_accuracy']:.3f} for balanced "
        "accuracy and 0.500 for AUC."
    )
    return Table("What one column scores", ["Column", "Role", *map(heading, metrics)], rows, note)


def _strata(study: Study) -> Table | None:
    rows: list[list[Cell]] = [
        [confounder.name, name, *_size(study, scores), *_within(scores)]
        for confounder in study.audits.confounders
        for name, scores in confounder.strata.items()
    ]
    header = ["Column", "Group", *_size_header(study), "Classes", *map(heading, _BRIEF)]
    note = (
        "A model that only reads a confounder falls to chance inside its groups. Numbers are cut "
        "into thirds, and folds are pooled. A group with one class has no balanced accuracy or AUC."
    )
    return Table("The model inside each group", header, rows, note) if rows else None


def _within(scores: Scores) -> list[Cell]:
    classes = int(np.count_nonzero(scores.patients))
    return [
        classes,
        *(scores.estimate(n) if classes > 1 or n == "accuracy" else None for n in _BRIEF),
    ]


def _fold_name(study: Study, fold: Fold) -> str:
    """A value that was left out is not shown where it could name a patient."""
    alone = study.division.kind == "leave-out" and len(np.unique(study.data.groups[fold.test])) < 2
    return "(one patient)" if alone else fold.name


def _left_out(study: Study) -> Table | None:
    scores, folds = study.best.scores, study.division.folds
    if not isinstance(scores, SiteScores):
        return None
    rows: list[list[Cell]] = [
        [_fold_name(study, folds[n]), len(folds[n].train), *_size(study, part), *_within(part)]
        for n, part in scores.parts.items()
    ]
    header = ["Left out", "Trained on", *_size_header(study), "Classes", *map(heading, _BRIEF)]
    note = "Each interval is for more patients of the same group."
    return Table("Each group left out", header, rows, note)


def _calibration(study: Study) -> Table | None:
    results = study.ranking if study.data.positive else [study.best]
    rows: list[list[Cell]] = [
        [result.candidate.title, class_names(study)[name], found.slope, found.intercept]
        for result in results
        for name, found in result.calibration.items()
    ]
    note = (
        "A slope under 1 means probabilities that are too extreme; an intercept over 0, that they "
        "are too low. There is no slope where the probabilities separate the classes or are equal."
    )
    return Table("Calibration", ["Model", "Class", "Slope", "Intercept"], rows, note)


def _importance(study: Study) -> Table | None:
    found = study.importance
    if not found:
        return None
    rows: list[list[Cell]] = [[name, round(value, 6)] for name, value in found.values.items()]
    return Table("Importance", ["Column", "Importance"], rows, found.method)


def _history(study: Study) -> Table | None:
    rows: list[list[Cell]] = [
        [
            result.candidate.title,
            _fold_name(study, fold),
            fold.repeat + 1,
            name,
            epoch,
            float(value),
        ]
        for result in study.results
        for fold, fit in zip(study.division.folds, result.fits, strict=True)
        for name, values in fit.history.items()
        for epoch, value in enumerate(values, 1)
    ]
    header = ["Model", "Fold", "Repeat", "Measure", "Epoch", "Value"]
    return Table("Training history", header, rows) if rows else None


_TABLES: dict[str, Callable[[Study], Table | None]] = {
    "scores": _scores,
    "classes": _per_class,
    "confusion": _confusion,
    "ranking": _ranking,
    "calibration": _calibration,
    "selection": _selection,
    "alone": _alone,
    "groups": _strata,
    "left_out": _left_out,
    "importance": _importance,
    "history": _history,
}


def study_tables(study: Study) -> dict[str, Table]:
    """The tables that apply to a study, by the name of their file."""
    return {name: table for name, make in _TABLES.items() if (table := make(study))}
