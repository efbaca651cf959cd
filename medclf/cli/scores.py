"""An evaluation in the terminal."""

from collections.abc import Sequence
from enum import Enum
from pathlib import Path

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from medclf.cli.terminal import console, harmless, present
from medclf.report.page import Report
from medclf.report.tables import Table, brief, cell_text

_MOST_CONFUSED_CLASSES = 10
_MOST_STACKED_ROWS = 12
_GAP = 2  # between two columns
_SHORT = {
    "Sensitivity": "Sens.",
    "Specificity": "Spec.",
    "Precision": "Prec.",
    "Balanced accuracy": "Bal. acc.",
    "Dimensions": "Dim.",
    "Always the largest class": "Largest class",
}
# Columns that go, in this order, when a table is wider than the terminal.
_SPARE = ("Accuracy", "Patients", "Fall-out", "Difference", "D", "MCC", "Classes", "Precision")


class _Form(Enum):
    """Where intervals stand: beside each score, under it, or beside a row's first score alone."""

    BESIDE = " ({})"
    STACKED = "\n{}"
    FIRST = "  {}"


def show_report(report: Report, folder: Path) -> None:
    """Print the main tables, and the findings that were not already given as warnings."""
    study = report.study
    names = ["ranking", "left_out", "classes", "confusion", "scores"]
    if len(study.outcome.classes) > _MOST_CONFUSED_CLASSES:
        names.remove("confusion")
    present(Text(f"\n{harmless(report.title)}", "bold"), report.summary)
    present(*(f"  {name}: {estimate}" for name, estimate in report.headlines.items()))
    present(*(_fitted(report.tables[name]) for name in names if name in report.tables))
    present("", *(finding.text for finding in report.findings if not finding.warning))
    present(f"The whole report is {folder / 'report.html'}.")


def _fitted(table: Table) -> RenderableType:
    """The table in the fullest form that the terminal's width allows."""
    room, columns = console().width, list(range(len(table.header)))
    compact = _Form.STACKED if len(table.rows) <= _MOST_STACKED_ROWS else _Form.FIRST
    forms = [(columns, _Form.BESIDE), (columns, compact)]
    for name in (name for name in _SPARE if name in table.header[2:]):
        forms.append(([index for index in forms[-1][0] if table.header[index] != name], compact))
    for shown, form in forms:
        drawn = _drawn(table, shown, form)
        if _width(drawn) <= room:
            break
    return Group(Text(f"\n{harmless(table.title)}", "bold"), drawn)


def _width(table: RichTable) -> int:
    """With no cell folded. Rich's own measuring takes as long as printing the table."""
    texts = ("\n".join(map(str, (column.header, *column.cells))) for column in table.columns)
    return sum(max(map(cell_len, text.splitlines()), default=0) + _GAP for text in texts) - _GAP


def _drawn(table: Table, columns: Sequence[int], form: _Form) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index in columns:
        name = Text(harmless(_SHORT.get(table.header[index], table.header[index])))
        ragged = table.is_text(index) or (form is not _Form.STACKED and table.has_estimates(index))
        drawn.add_column(name, justify="left" if ragged else "right", overflow="fold")
    for row in table.rows:
        cells, intervals = [], 0
        for text, interval in (cell_text(row[index]) for index in columns):
            cell = Text(harmless(text))
            if interval and not (form is _Form.FIRST and intervals):
                cell.append(form.value.format(brief(interval)), "dim")
                intervals += 1
            cells.append(cell)
        drawn.add_row(*cells)
    return drawn
