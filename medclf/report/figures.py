"""The figures of a study."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from medclf.assess import curves
from medclf.assess.evaluation import Study
from medclf.report.charts import WIDE, Line, bar_chart, confusion_chart, line_chart
from medclf.report.learning import learning_charts
from medclf.report.tables import heading

_MOST_CURVES = 6
_MOST_IMPORTANT = 15
_MOST_COMPONENTS = 40
_UNIT = (0.0, 1.0)


class Figure(NamedTuple):
    """An SVG drawing, the name of its file, and how to read it."""

    name: str
    svg: Markup
    caption: str
    wide: bool = False


def _line(name: str, curve: curves.Curve, *, markers: bool = False) -> Line:
    return Line(name, curve.x, curve.y, curve.low, curve.high, markers=markers)


def _curved_classes(study: Study) -> list[int]:
    """The positive class, or else the largest ones; each must have samples on both sides."""
    counts = study.best.scores.confusion.sum(axis=1)
    wanted = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CURVES]).tolist()
    if study.outcome.positive is not None:
        wanted = [study.outcome.positive]
    return [index for index in wanted if 0 < counts[index] < counts.sum()]


def performance_figures(study: Study) -> Iterator[Figure]:
    """The confusion matrix and the curves of the best model."""
    scores, classes = study.best.scores, study.outcome.classes
    summed = " Counts are summed over the repeats." if study.division.repeats > 1 else ""
    yield Figure(
        "confusion",
        confusion_chart(classes, scores.confusion, title="Confusion matrix"),
        f"Samples, and their share of the true class.{summed}",
        wide=len(classes) > 8,
    )
    if shown := _curved_classes(study):
        yield from _discrimination(study, shown)
        yield _calibration(study)
        yield _decision(study, shown)
        yield _trade_off(study, shown[0]) if len(classes) == 2 else _sensitivities(study)


def _discrimination(study: Study, shown: list[int]) -> Iterator[Figure]:
    scores, classes = study.best.scores, study.outcome.classes
    truth, probabilities = scores.predictions.truth, scores.predictions.probabilities
    rocs, precisions = [Line("", _UNIT, _UNIT, guide=True)], []
    for index in shown:
        name = classes[index]
        roc, pr = curves.discrimination(truth == index, probabilities[:, index], scores.resampler)
        rocs.append(_line(f"{name}, AUC {scores.per_class[name]['auc'].value:.3f}", roc))
        precisions.append(_line(name, pr))
    if len(shown) == 1:
        precisions.append(Line("prevalence", _UNIT, [np.mean(truth == shown[0])] * 2, guide=True))
    which = "" if len(classes) == 2 else " Each class is set against the rest."
    if 1 < len(shown) < len(classes):
        which += f" The {len(shown)} largest are shown."
    for name, title, lines, x_label, y_label in (
        ("roc", "ROC", rocs, "Fall-out (1 − specificity)", "Sensitivity"),
        ("precision_recall", "Precision and recall", precisions, "Recall", "Precision"),
    ):
        svg = line_chart(
            lines, title=title, x_label=x_label, y_label=y_label, x_range=_UNIT, y_range=_UNIT
        )
        yield Figure(name, svg, f"Bands are pointwise 95% intervals.{which}")


def _calibration(study: Study) -> Figure:
    scores, positive = study.best.scores, study.outcome.positive
    seen = scores.predictions
    if positive is None:
        name, event = "the predicted class", seen.predicted == seen.truth
        stated = seen.probabilities[np.arange(len(event)), seen.predicted]
    else:
        name, event = study.outcome.classes[positive], seen.truth == positive
        stated = seen.probabilities[:, positive]
    curve = curves.calibration(event, stated, scores.resampler)
    svg = line_chart(
        [Line("", _UNIT, _UNIT, guide=True), _line(name, curve, markers=True)],
        title="Calibration",
        x_label="Predicted probability",
        y_label="Observed share",
        x_range=_UNIT,
        y_range=_UNIT,
    )
    caption = "On the diagonal, probabilities can be taken at face value. Bars are 95% intervals."
    return Figure("calibration", svg, caption)


def _decision(study: Study, shown: list[int]) -> Figure:
    scores = study.best.scores
    truth, probabilities = scores.predictions.truth, scores.predictions.probabilities
    lines, top = [], 0.0
    for index in shown:
        curve, everyone = curves.net_benefit(
            truth == index, probabilities[:, index], scores.resampler
        )
        lines.append(_line(study.outcome.classes[index], curve))
        top = max(top, float(curve.high.max()))
    if len(shown) == 1:
        lines.append(Line("act on everyone", curve.x, everyone, guide=True))
    svg = line_chart(
        [*lines, Line("", _UNIT, (0, 0), guide=True)],
        title="Decision curve",
        x_label="Probability at which one would act",
        y_label="Net benefit",
        x_range=_UNIT,
        y_range=(-0.15 * top, 1.05 * top),
    )
    caption = (
        "True positives per sample, less false positives weighted by the odds of the threshold. "
        "The model is of use where it lies above acting on everyone and above zero (on no one)."
    )
    return Figure("decision", svg, caption)


def _trade_off(study: Study, positive: int) -> Figure:
    seen, resampler = study.best.scores.predictions, study.best.scores.resampler
    found = curves.trade_off(seen.truth == positive, seen.probabilities[:, positive], resampler)
    svg = line_chart(
        [_line("sensitivity", found[0]), _line("specificity", found[1])],
        title="Thresholds",
        x_label="Threshold on the probability",
        y_label="Share classified rightly",
        x_range=_UNIT,
        y_range=_UNIT,
    )
    caption = (
        "A threshold read off this figure has seen the test samples, and its scores would "
        "flatter. Set one on training samples with --sensitivity."
    )
    return Figure("thresholds", svg, caption)


def _sensitivities(study: Study) -> Figure:
    per_class = study.best.scores.per_class
    found = np.array([astuple(scores["sensitivity"]) for scores in per_class.values()])
    svg = bar_chart(
        list(per_class),
        found[:, 0],
        intervals=found[:, 1:],
        title="Sensitivity by class",
        x_label="Sensitivity",
        x_range=_UNIT,
    )
    return Figure(
        "sensitivities", svg, "The share of each class that was found, with 95% intervals."
    )


def ranking_figures(study: Study) -> Iterator[Figure]:
    """The candidates' scores, when there are several."""
    if len(study.results) > 1:
        found = np.array([astuple(r.scores.estimate(study.metric)) for r in study.ranking])
        svg = bar_chart(
            [result.candidate.title for result in study.ranking],
            found[:, 0],
            intervals=found[:, 1:],
            title="Ranking",
            x_label=heading(study.metric, study),
            guide=study.picked.value if study.picked and study.picked.defined else None,
            width=WIDE,
        )
        caption = "Scores with 95% intervals. Dashed: what picking the best is worth, corrected."
        yield Figure("ranking", svg, caption, wide=True)


def model_figures(study: Study) -> Iterator[Figure]:
    """Importance, scree plots and learning curves."""
    if study.importance:
        names, values = zip(*list(study.importance.values.items())[:_MOST_IMPORTANT], strict=True)
        svg = bar_chart(names, values, title="Importance of columns", x_label="Importance")
        yield Figure("importance", svg, study.importance.method)
    for reducer, shares in study.explained.items():
        numbers = np.arange(1, len(shares) + 1)[:_MOST_COMPONENTS]
        lines = [
            Line("each", numbers, shares[numbers - 1], markers=True),
            Line("cumulative", numbers, shares.cumsum()[numbers - 1], markers=True),
        ]
        svg = line_chart(
            lines,
            title=f"Scree plot of {reducer}",
            x_label="Component",
            y_label="Share of variance",
            x_range=(0.5, len(numbers) + 0.5),
            y_range=_UNIT,
        )
        yield Figure(f"scree_{reducer}", svg, "Fitted on the training samples of the first fold.")
    runs = {
        result.candidate.title: [fit.history for fit in result.fits] for result in study.ranking
    }
    for measure, svg in learning_charts(runs).items():
        caption = "Means over the folds, with their range. No test sample has a part in these."
        yield Figure(f"learning_{measure}", svg, caption)
