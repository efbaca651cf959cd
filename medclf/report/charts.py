"""Line, bar and matrix charts as SVG, to embed in a page or to save as files.

They are laid out here and drawn by templates: a page of them takes milliseconds, where
importing matplotlib alone takes longer than most evaluations. Each is about as wide as a phone,
so that its text stays legible there, and a long name is wrapped, never cut.
"""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

from medclf.report.html import render

# After Okabe and Ito: told apart with any of the common colour-vision deficiencies.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#333333")
GREY = "#8a96a3"
WIDTH = 400
LETTER = 7.4  # the width that a character may need at the charts' font size
LEADING = 15  # from one line of text to the next


@dataclass(frozen=True)
class Line:
    """A series of a line chart. Points that are not finite are left out.

    `low` and `high` draw a band, or whiskers when the series has `markers`. A `guide` is dashed,
    and grey unless it `follows` the series before it. One without a name is not in the legend.
    """

    name: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    markers: bool = False
    guide: bool = False
    follows: bool = False


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    start: float
    end: float
    powers: bool = False  # whether the values are powers of ten, to be labelled as what they give

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        share = (np.asarray(values, dtype=float) - self.low) / (self.high - self.low)
        return np.asarray(self.start + np.clip(share, -9, 10) * (self.end - self.start)).round(1)

    def ticks(self, *, whole: bool = False) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / max(abs(self.end - self.start) / 52, 2)
        if self.powers and rough < 0.5:
            usual = (0.1, 0.3, 1, 3, 10, 30) if rough > 0.3 else (0.1, 0.2, 0.5, 1, 2, 5, 10)
            shown = [value for value in usual if self.low <= math.log10(value) <= self.high]
            return [(float(self.place(math.log10(value))), f"{value:g}") for value in shown]
        unit = 10.0 ** math.floor(math.log10(rough))
        step = max(next(m * unit for m in (1, 2, 5, 10) if m * unit >= rough), whole, self.powers)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        values = step * np.arange(first, last + 1)
        return [(float(self.place(v)), f"{10.0**v if self.powers else v:.6g}") for v in values]


def _extent(*series: ArrayLike | None, margin: float = 0.0) -> tuple[float, float]:
    values = np.concatenate([np.ravel(np.asarray(s, dtype=float)) for s in series if s is not None])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    room = (high - low) * margin if high - low > 1e-9 else 0.5
    return float(low - room if low else low), float(high + room)


def wrapped(text: str, room: float) -> list[str]:
    """The lines of a text that is to be no wider than `room`. Names break after an underscore."""
    lines = textwrap.wrap(text.replace("_", "_\t"), max(int(room / LETTER), 1), expand_tabs=False)
    return [line.replace("_ ", "_") for line in lines] or [""]


def widest(lines: Sequence[str]) -> int:
    """The room that lines of text need."""
    return math.ceil(LETTER * max(map(len, lines)))


def drawing(template: str, title: str, width: float, height: float, **parts: object) -> Markup:
    """Fill a template that extends `chart.svg`, which sets the title above its `height`."""
    heading = wrapped(title, min(width, 1.5 * WIDTH) / 1.1)
    return render(
        template, title=title, heading=heading, width=width, height=height, leading=LEADING, **parts
    )


def _points(x: NDArray[np.float64], y: NDArray[np.float64]) -> str:
    return " ".join(f"{a:g},{b:g}" for a, b in zip(x, y, strict=True) if math.isfinite(a + b))


def _series(line: Line, colour: str, x_axis: _Axis, y_axis: _Axis) -> dict[str, object]:
    x, y = x_axis.place(line.x), y_axis.place(line.y)
    low, high = (y if edge is None else y_axis.place(edge) for edge in (line.low, line.high))
    banded = line.low is not None and not line.markers
    marks = np.column_stack([x, y, low, high])
    return {
        "colour": colour,
        "guide": line.guide,
        "points": _points(x, y),
        "band": _points(np.r_[x, x[::-1]], np.r_[low, high[::-1]]) if banded else "",
        "marks": marks[np.isfinite(marks).all(axis=1)].tolist() if line.markers else [],
    }


def line_chart(
    lines: Sequence[Line],
    *,
    title: str,
    x_label: str,
    y_label: str,
    x_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
    histograms: Sequence[tuple[str, NDArray[np.int64]]] = (),
) -> Markup:
    """Draw series against shared axes, with a legend below. Ranges default to the data's.

    `histograms` are named counts in equal bins over `x_range`; each gets a strip under the axis.
    """
    x_axis = _Axis(*(x_range or _extent(*(line.x for line in lines))), 58, WIDTH - 14)
    heights = [part for line in lines for part in (line.y, line.low, line.high)]
    y_axis = _Axis(*(y_range or _extent(*heights, margin=0.05)), 274, 10)
    top, strips = 330, []
    for name, counts in histograms:
        places = np.linspace(x_axis.start, x_axis.end, 2 * len(counts) + 1)[1::2].round(1)
        sizes = np.ceil(22 * np.sqrt(counts / counts.max(initial=1)))
        label = wrapped(name, WIDTH - x_axis.start)
        strips.append((top + 12, label, np.column_stack([places, sizes])[counts > 0].tolist()))
        top += 32 + LEADING * len(label)
    series, legend, drawn, left, rows = [], [], 0, 0.0, 0
    for line in lines:
        drawn += not line.guide
        colour = GREY if line.guide and not line.follows else PALETTE[(drawn - 1) % len(PALETTE)]
        series.append(_series(line, colour, x_axis, y_axis))
        if line.name:
            label = wrapped(line.name, WIDTH - 42)
            if left and left + 42 + widest(label) > WIDTH:
                left, top, rows = 0, top + LEADING * rows + 2, 0
            legend.append((round(left) + 20, top, label, colour, line.guide))
            left, rows = left + 30 + widest(label), max(rows, len(label))
    return drawing(
        "lines.svg",
        title,
        WIDTH,
        top + LEADING * rows - 8,
        x=x_axis,
        y=y_axis,
        whole=all(np.asarray(line.x).dtype.kind in "iu" for line in lines),
        x_label=x_label,
        y_label=y_label,
        series=series,
        shade=0.14 if drawn < 4 else 0.06,
        legend=legend,
        strips=strips,
    )


def bar_chart(
    names: Sequence[str],
    values: ArrayLike,
    *,
    title: str,
    x_label: str,
    intervals: ArrayLike | None = None,
    x_range: tuple[float, float] | None = None,
    guide: float | None = None,
    ratios: bool = False,
) -> Markup:
    """Draw one row a name: a bar from zero, or with `intervals` (n, 2) a dot and its whiskers.

    `guide` puts a dashed line at that value. `ratios` makes the axis logarithmic.
    """
    values = np.asarray(values, dtype=float)
    spans = np.column_stack([np.zeros_like(values), values]) if intervals is None else intervals
    scale = (lambda v: np.log10(np.clip(v, 1e-3, 1e3))) if ratios else np.asarray
    spans, line = scale(spans), None if guide is None else scale(guide)
    labels = [wrapped(name, 0.41 * WIDTH) for name in names]
    extent = x_range or _extent(spans, scale(values), line, margin=0.04)
    axis = _Axis(*extent, 12 + max(map(widest, labels)), WIDTH - 52, ratios)
    rows, bottom = [], 8
    for label, value, span in zip(labels, values, np.sort(axis.place(spans)), strict=True):
        if math.isfinite(value):
            middle, text = (
                bottom + LEADING * len(label) / 2,
                f"{value:{'.3g' if ratios else '.3f'}}",
            )
            at = axis.place(scale(value))
            rows.append((middle, label, text, at, *np.where(np.isnan(span), at, span)))
            bottom += LEADING * len(label) + 5
    return drawing(
        "bars.svg",
        title,
        WIDTH,
        bottom + 42,
        x=axis,
        bottom=bottom,
        x_label=x_label,
        rows=rows,
        dots=intervals is not None,
        guide=None if line is None else axis.place(line),
        colour=PALETTE[0],
    )


def confusion_chart(classes: Sequence[str], counts: NDArray[np.int64], *, title: str) -> Markup:
    """Draw a confusion matrix (true class by row), shaded by each cell's share of its row.

    Where the names do not fit under the columns, the classes are numbered.
    """
    size = len(classes)
    least = max(26, widest([str(counts.max())]) + 4)
    cell = max(least, min(250 // size, 110))
    numbered = any(widest(name.replace("_", "_ ").split() or [""]) > cell for name in classes)
    names = [f"{name} ({n})" if numbered else name for n, name in enumerate(classes, 1)]
    labels = [wrapped(name, 122 if size < 10 else 240) for name in names]
    feet = [[str(n)] if numbered else wrapped(name, cell) for n, name in enumerate(classes, 1)]
    left, high = 26 + max(map(widest, labels)), max(cell, LEADING * max(map(len, labels)) + 4)
    return drawing(
        "confusion.svg",
        title,
        max(WIDTH, left + cell * size + 2),
        8 + high * size + LEADING * max(map(len, feet)) + 30,
        left=left,
        cell=cell,
        high=high,
        labels=labels,
        feet=feet,
        counts=counts.tolist(),
        shares=(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).tolist(),
        colour=PALETTE[0],
    )
