"""The figures of a study."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from medclf.assess import curves
from medclf.assess.calibration_curve import calibration_curve
from medclf.assess.evaluation import Result, Study
from medclf.report.charts import PALETTE, WIDTH, Line, bar_chart, confusion_chart, line_chart
from medclf.report.learning import learning_charts
from medclf.report.tables import heading
from medclf.report.tree import tree_chart
from medclf.report.words import class_names, fitted_on

_MOST_CURVES = 6
_MOST_IMPORTANT = 15
_MOST_COMPONENTS = 40
_UNIT = (0.0, 1.0)
_FALL_OUT = "Fall-out (1 − specificity)"


class Figure(NamedTuple):
    """An SVG drawing, the name of its file, and how to read it."""

    name: str
    svg: Markup
    caption: str

    @property
    def width(self) -> float:
        """In pixels."""
        return float(str(self.svg).split('width="', 1)[1].partition('"')[0])

    @property
    def wide(self) -> bool:
        """Whether it needs a row of the page to itself."""
        return self.width > WIDTH


def _line(name: str, curve: curves.Curve, *, markers: bool = False) -> Line:
    return Line(name, curve.x, curve.y, curve.low, curve.high, markers=markers)


def _curved_classes(study: Study) -> list[int]:
    """The positive class, or else the largest that are not tiny; each must have an AUC."""
    scores, classes = study.best.scores, study.outcome.classes
    largest = np.argsort(-scores.confusion.sum(axis=1), kind="stable")
    wanted = np.sort(largest[scores.sizeable[largest]][:_MOST_CURVES]).tolist()
    if study.outcome.positive is not None:
        wanted = [study.outcome.positive]
    return [index for index in wanted if scores.per_class[classes[index]]["auc"].defined]


def _of_best(study: Study, what: str) -> str:
    return f"{study.best.candidate.title}: {what}"


def _confusion(study: Study, result: Result, name: str) -> Figure:
    names, title = list(class_names(study).values()), f"{result.candidate.title}: confusion matrix"
    summed = " Counts are summed over the repeats." if study.division.repeats > 1 else ""
    svg = confusion_chart(names, result.scores.confusion, title=title)
    return Figure(name, svg, f"Samples, and their share of the true class.{summed}")


def candidate_figures(study: Study, result: Result) -> Iterator[Figure]:
    """A candidate's tree, if it is one; and the confusion matrix of one that is not the best."""
    ending = "" if result is study.best else f"_{study.ranking.index(result) + 1}"
    if ending:
        yield _confusion(study, result, f"confusion{ending}")
    pipeline = result.fits[0].pipeline
    if pipeline and hasattr(pipeline.estimator, "branches"):
        root, names = pipeline.estimator.branches(pipeline.decision), class_names(study)
        svg = tree_chart(root, names, title=f"{result.candidate.title}: decision tree")
        caption = "Read from the left. In brackets: training rows / those of another class."
        yield Figure(f"tree{ending}", svg, caption)


def performance_figures(study: Study) -> Iterator[Figure]:
    """The confusion matrix and the curves of the best model."""
    classes = study.outcome.classes
    note = " Unlike the scores, this pools the groups." * (study.division.kind == "leave-out")

    def pooled(figure: Figure) -> Figure:
        return figure._replace(caption=figure.caption + note)

    yield pooled(_confusion(study, study.best, "confusion"))
    if shown := _curved_classes(study):
        yield from _discrimination(study, shown)
        yield pooled(_calibration(study))
        yield pooled(_decision(study, shown))
        yield pooled(_trade_off(study, shown[0])) if len(classes) == 2 else _sensitivities(study)


def _how_ranked(study: Study) -> str:
    if study.division.kind == "leave-out":
        return " Samples are ranked within their group, and the curve is for these groups."
    return " Curves pool the folds, and the AUC is within them." * (len(study.division.folds) > 1)


def _discrimination(study: Study, shown: list[int]) -> Iterator[Figure]:
    scores, classes = study.best.scores, study.outcome.classes
    rocs, precisions = [Line("", _UNIT, _UNIT, guide=True)], []
    for index in shown:
        name, shown_name = list(class_names(study).items())[index]
        member, score, resampler = scores.ranking(index)
        roc, pr = curves.discrimination(member, score, resampler)
        rocs.append(_line(f"{shown_name}, AUC {scores.per_class[name]['auc'].value:.3f}", roc))
        precisions.append(_line(shown_name, pr))
    if len(shown) == 1:
        precisions.append(Line("prevalence", _UNIT, [member.mean()] * 2, guide=True))
    which = "" if len(classes) == 2 else " Each class is set against the rest."
    if 1 < len(shown) < len(classes):
        which += f" The {len(shown)} largest are shown."
    which += _how_ranked(study)
    for name, title, lines, x_label, y_label in (
        ("roc", "ROC", rocs, _FALL_OUT, "Sensitivity"),
        ("precision_recall", "precision and recall", precisions, "Recall", "Precision"),
    ):
        svg = line_chart(
            lines,
            title=_of_best(study, title),
            x_label=x_label,
            y_label=y_label,
            x_range=_UNIT,
            y_range=_UNIT,
        )
        yield Figure(name, svg, f"Bands are pointwise 95% intervals.{which}")


def _calibration(study: Study) -> Figure:
    scores, positive = study.best.scores, study.outcome.positive
    seen = scores.predictions
    if positive is None:
        likeliest = seen.probabilities.argmax(axis=1)
        event, stated = likeliest == seen.truth, seen.probabilities.max(axis=1)
        what, sides = "the likeliest class", ["Where it was right", "Where it was wrong"]
    else:
        names = list(class_names(study).values())
        event, stated = seen.truth == positive, seen.probabilities[:, positive]
        what, sides = names[positive], [names[positive], names[1 - positive]]
    svg = line_chart(
        [
            Line("", _UNIT, _UNIT, guide=True),
            _line("", calibration_curve(event, stated, scores.resampler)),
        ],
        title=_of_best(study, f"calibration for {what}"),
        x_label="Predicted probability",
        y_label="Observed share",
        x_range=_UNIT,
        y_range=_UNIT,
        histograms=[
            (name, np.histogram(stated[side], 50, _UNIT)[0])
            for name, side in zip(sides, (event, ~event), strict=True)
        ],
    )
    caption = (
        "On the diagonal, probabilities can be taken at face value. The curve is smoothed, with a "
        "pointwise 95% band. Below it is the spread of the probabilities, on a square-root scale."
    )
    return Figure("calibration", svg, caption)


def _decision(study: Study, shown: list[int]) -> Figure:
    scores = study.best.scores
    truth, probabilities = scores.predictions.truth, scores.predictions.probabilities
    lines, top = [], 0.0
    for index in shown:
        curve, everyone = curves.net_benefit(
            truth == index, probabilities[:, index], scores.resampler
        )
        lines.append(_line(list(class_names(study).values())[index], curve))
        name = "acting on everyone" if index == shown[-1] else ""
        lines.append(Line(name, curve.x, everyone, guide=True, follows=len(shown) > 1))
        top = max(top, float(curve.high.max()))
    svg = line_chart(
        [*lines, Line("", _UNIT, (0, 0), guide=True)],
        title=_of_best(study, "decision curve"),
        x_label="Probability at which one would act",
        y_label="Net benefit",
        x_range=_UNIT,
        y_range=(-0.15 * top, 1.05 * top),
    )
    caption = (
        "True positives per sample, less false positives weighted by the odds of the threshold. "
        "The model is of use where it lies above acting on everyone (dashed) and on no one (zero)."
    )
    return Figure("decision", svg, caption)


def _trade_off(study: Study, positive: int) -> Figure:
    seen, resampler = study.best.scores.predictions, study.best.scores.resampler
    found = curves.trade_off(seen.truth == positive, seen.probabilities[:, positive], resampler)
    svg = line_chart(
        [_line("sensitivity", found[0]), _line("specificity", found[1])],
        title=_of_best(study, "thresholds"),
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
        list(class_names(study).values()),
        found[:, 0],
        intervals=found[:, 1:],
        title=_of_best(study, "sensitivity by class"),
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
        )
        caption = "Scores with 95% intervals. Dashed: what picking the best is worth, corrected."
        yield Figure("ranking", svg, caption)
        if study.outcome.positive is not None and _curved_classes(study):
            yield _rocs(study, study.outcome.positive)


def _rocs(study: Study, positive: int) -> Figure:
    lines = [Line("", _UNIT, _UNIT, guide=True)]
    for result in study.ranking[: len(PALETTE)]:
        member, score, _ = result.scores.ranking(positive)
        sides = np.sort(score[~member]), np.sort(score[member])
        cuts = np.unique([np.inf, *(cut for side in sides for cut in side[:: len(side) // 80 + 1])])
        x, y = (1 - np.searchsorted(side, cuts) / len(side) for side in sides)
        lines.append(Line(f"{result.candidate.title}, AUC {result.scores.value('auc'):.3f}", x, y))
    svg = line_chart(
        lines,
        title="ROC of each model",
        x_label=_FALL_OUT,
        y_label="Sensitivity",
        x_range=_UNIT,
        y_range=_UNIT,
    )
    more = len(study.ranking) > len(PALETTE)
    caption = f"The {'best few' if more else 'models'}, on the same samples.{_how_ranked(study)}"
    return Figure("roc_compared", svg, caption)


def model_figures(study: Study) -> Iterator[Figure]:
    """Importance, scree plots and learning curves."""
    if study.importance:
        names, values = zip(*list(study.importance.values.items())[:_MOST_IMPORTANT], strict=True)
        svg = bar_chart(
            names, values, title=_of_best(study, "importance of columns"), x_label="Importance"
        )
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
        yield Figure(f"scree_{reducer}", svg, f"{fitted_on(study)}.")
    runs = {
        result.candidate.title: [fit.history for fit in result.fits] for result in study.ranking
    }
    for measure, svg in learning_charts(runs).items():
        caption = "No test sample has a part in these."
        if len(study.division.folds) > 1:
            caption = f"Means over the folds, with their range. {caption}"
        yield Figure(f"learning_{measure}", svg, caption)
