"""Learning curves of networks."""

from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup

from medclf.report.charts import PALETTE, WIDTH, Line, line_chart
from medclf.report.html import render

History = Mapping[str, Sequence[float]]


def learning_charts(runs: Mapping[str, Sequence[History]]) -> dict[str, Markup]:
    """Charts of `loss` and `accuracy` by epoch: for each name, the mean and range of its runs.

    Where there are too few colours for both sides, the curves are those of validation alone.

    >>> runs = {name: [{"loss": [2, 1], "validation_loss": [3, 2]}] for name in "abcde"}
    >>> chart = learning_charts(runs)["loss"]
    >>> "e, validation" in chart, "a, training" in chart
    (True, False)
    """
    charts = {}
    for measure in ("loss", "accuracy"):
        lines = [
            _line(f"{name}, {side}" if len(runs) > 1 else side, values)
            for name, histories in runs.items()
            for side, key in (("training", measure), ("validation", f"validation_{measure}"))
            if (values := [history[key] for history in histories if len(history.get(key, ()))])
        ]
        if len(lines) > len(PALETTE):
            lines = [line for line in lines if line.name.endswith("validation")] or lines
        if lines:
            title, y_label = f"Learning curve: {measure}", measure.title()
            shown = lines[: len(PALETTE)]
            charts[measure] = line_chart(shown, title=title, x_label="Epoch", y_label=y_label)
    return charts


def learning_curves(history: History) -> str:
    """One SVG file with the charts of a single run side by side."""
    charts = list(learning_charts({"": [history]}).values())
    return str(render("row.svg", charts=charts, width=WIDTH + 20, height=410))


def _line(name: str, runs: list[Sequence[float]]) -> Line:
    values = np.ma.masked_all((len(runs), max(map(len, runs))))  # a run may have stopped early
    for index, run in enumerate(runs):
        values[index, : len(run)] = np.ma.masked_invalid(run)
    mean, low, high = (f(axis=0).filled(np.nan) for f in (values.mean, values.min, values.max))
    return Line(name, np.arange(1, len(mean) + 1), mean, low, high, markers=len(mean) < 6)
