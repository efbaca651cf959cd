"""The first two tables of a clinical paper: the patients' characteristics, and odds ratios."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from medclf.assess.characteristics import Patients, characteristics, patients_of
from medclf.assess.evaluation import Study
from medclf.assess.odds_ratios import OddsRatios, Ratio, Term, odds_ratios
from medclf.core.errors import abridge
from medclf.learn.plan import Plan
from medclf.report.charts import bar_chart
from medclf.report.figures import Figure
from medclf.report.tables import Cell, Table
from medclf.report.words import class_names, count

_MOST_CLASSES = 12
_MOST_DRAWN = 60


def paper_tables(study: Study) -> tuple[dict[str, Table], list[Figure]]:
    """The tables that apply, by name, and the forest plot."""
    tables = dict(_characteristics(study))
    plans = (result.candidate.plan for result in study.ranking)
    plan = next((p for p in plans if p.model == "logistic" and p.foreign is None), None)
    if plan is None or not study.division.trains:
        return tables, []
    data, folds, outcome = study.data.seen_by(None), study.division.folds, study.outcome
    healthy = outcome.classes[outcome.normal or 0]
    against = next(n for n in outcome.classes if n != data.positive) if data.positive else healthy
    found = odds_ratios(plan, data.take(folds[0].train) if len(folds) == 1 else data, against)
    if found is None:
        return tables, []
    return tables | {"odds_ratios": _odds(study, plan, found)}, list(_forest_plot(study, found))


def _p(value: float | None) -> str:
    if value is None or np.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _characteristics(study: Study) -> Iterator[tuple[str, Table]]:
    data, folds = study.data.seen_by(None), study.division.folds
    patients = patients_of(data)
    if not patients.columns or len(data.classes) > _MOST_CLASSES:
        return
    unit = "patient" if study.has_patients else "row"
    note = (
        f"Counts are of {unit}s, and shares of those with a value. Skewed columns have a median "
        "and a test of ranks. SMD is the standardised mean difference, or the largest between two "
        "groups; over 0.1 is usually called an imbalance. p is not adjusted for the many tests."
    )
    if len(patients.X) < len(data):
        note += " A patient's rows count as their mean, or their commonest level."
    if patients.mixed:
        rule = "in the commonest of them (of equal ones, the first in this table)"
        if data.positive:
            rule = f"as {class_names(study)[data.positive]} if any row is"
        note += f" One with rows of several classes counts once, {rule}."
    names = list(class_names(study).values())
    table = _compared(patients, patients.classes, names, "class", unit, note)
    if len(folds) > 1 or not study.division.trains:
        yield "characteristics", table
        return
    tested = np.isin(patients.first_rows, folds[0].test).astype(int)
    sides = _compared(patients, tested, ["training", "test set"], "side of the split", unit, "")
    both = pl.concat([table.frame(), sides.frame()], how="diagonal_relaxed")
    yield "characteristics", replace(table, saved=both)
    yield "sides", replace(sides, saved=pl.DataFrame())


def _compared(
    patients: Patients, groups: np.ndarray, names: list[str], by: str, unit: str, note: str
) -> Table:
    sizes = [f"{n:,}" for n in (len(groups), *np.bincount(groups, minlength=len(names)))]
    lines = characteristics(patients, groups, len(names))
    rows: list[list[Cell]] = [[f"{unit.title()}s", "", *sizes, None, "", "", ""]]
    for line in lines:
        difference = "" if line.difference is None else f"{line.difference:.2f}"
        name = "" if line.missing is None else line.column
        rows.append([name, line.shown, *line.summaries, line.missing, difference, _p(line.p)])
        rows[-1].append(line.test)
    fixed = ("by", "column", "value", "all", "missing", "test", "p", "smd")
    header = [*fixed[:4], *(f"class {n}" if n in fixed else n for n in names), *fixed[4:]]
    saved: list[list[object]] = [[by, f"{unit}s", "count", *sizes, None, None, None, None]]
    saved += [[by, line.column, line.shown, *line.summaries, *line[3:]] for line in lines]
    return Table(
        f"Characteristics by {by}",
        ["Column", "", "All", *names, "Missing", "SMD", "p", "Test"],
        rows,
        note,
        pl.DataFrame(saved, header, orient="row", infer_schema_length=None),
    )


def _ratio(ratio: Ratio) -> str:
    if np.isnan(ratio.value):
        return "not estimable"
    # An odds ratio for one unit of a finely measured column differs from 1 only in its decimals.
    decimals = int(np.clip(1 - np.floor(np.log10(ratio.high - ratio.low or 1)), 2, 8))
    value, low, high = (f"{n:.{decimals}f}" if 0.01 <= n < 1e4 else f"{n:.2g}" for n in ratio[:3])
    return f"{value} ({low} to {high})"


def _term(study: Study, term: Term) -> str:
    name = term.name + (f" against {term.reference}" if term.reference else "")
    return name if study.data.positive else f"{class_names(study)[term.outcome]}: {name}"


def _odds(study: Study, plan: Plan, found: OddsRatios) -> Table:
    rows: list[list[Cell]] = []
    saved = []
    for term, ratio in found.adjusted.items():
        crude = found.crude.get(term, Ratio())
        rows.append([_term(study, term), _ratio(crude), _p(crude.p), _ratio(ratio), _p(ratio.p)])
        saved.append([term.name, *ratio, *crude, term.reference, term.outcome, found.against])
    figures = ["odds_ratio", "low", "high", "p"]
    names = ["term", *figures, *(f"crude_{n}" for n in figures), "reference", "class", "against"]
    frame = pl.DataFrame(saved, names, orient="row", infer_schema_length=None)
    return Table(
        f"Odds ratios of {_odds_of(study, found)}",
        ["Term", "Crude (95% interval)", "p", "Adjusted (95% interval)", "p"],
        rows,
        " ".join(_odds_note(plan, found)),
        frame.fill_nan(None).with_columns(note=pl.lit(" ".join(_cautions(plan, found)) or None)),
    )


def _odds_of(study: Study, found: OddsRatios) -> str:
    names = class_names(study)
    return f"{names.get(study.data.positive or '', 'each class')} against {names[found.against]}"


def _odds_note(plan: Plan, found: OddsRatios) -> Iterator[str]:
    yield (
        f"Logistic regression, fitted once to {count(found.rows, 'row')}, with Wald intervals. A "
        "number's ratio is for one unit more. Crude ratios are of the column alone, without a "
        "penalty, on the rows that have it; adjusted ones are of all columns together."
    )
    if found.clustered:
        yield "Standard errors are clustered by patient."
    if found.filled:
        yield (
            f"The adjusted fit gave the mean or the commonest level to the gaps in "
            f"{count(found.filled, 'row')}, which its intervals do not allow for."
        )
    yield from _cautions(plan, found)


def _cautions(plan: Plan, found: OddsRatios) -> Iterator[str]:
    if found.penalty is not None:
        yield (
            f"The adjusted ratios are shrunk towards 1 by a penalty (C = {found.penalty:g}), so "
            "their intervals and p are not valid. For a paper, give --param penalty=none."
        )
    if plan.reducers:
        yield (
            f"The terms came from {plan.reduce} on these same rows. If that used the labels, the "
            "intervals are too narrow and p too small."
        )
    if found.separating:
        yield (
            f"Separation: some values of {abridge(found.separating)} occur in one class only, so "
            "the ordinary ratio is infinite. Firth's finite estimate is given for these columns."
        )
    if found.separated:
        yield "The columns together separate the classes, so the adjusted ratios are Firth's."
    if any(np.isnan(ratio.value) for ratio in found.adjusted.values()):
        yield "A term that is constant, or follows from others, is not estimable."


def _forest_plot(study: Study, found: OddsRatios) -> Iterator[Figure]:
    drawn = {term: r for term, r in found.adjusted.items() if not np.isnan(r.value)}
    if 0 < len(drawn) <= _MOST_DRAWN:
        values = np.array(list(drawn.values()))
        svg = bar_chart(
            [_term(study, term) for term in drawn],
            values[:, 0],
            intervals=values[:, 1:3],
            title=f"logistic: adjusted odds ratios of {_odds_of(study, found)}",
            x_label="Odds ratio",
            guide=1.0,
            ratios=True,
        )
        yield Figure(
            "odds_ratios", svg, "With 95% intervals; the table's note says how far they hold."
        )
