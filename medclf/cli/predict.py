"""`medclf predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from medclf.cli.chaining import input_of
from medclf.cli.options import Input, flag, output_flag
from medclf.cli.terminal import harmless, present
from medclf.commands import job

ROWS_SHOWN = 10


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", show_default=False)],
    source: Input = None,
    *,
    output: str = output_flag("predictions.csv"),
    explain: bool = flag("explain", False, "Give each sample's reasons, or a saliency map."),
    **options: Any,
) -> Any:
    """Apply a model to new samples.

    INPUT is a table, or raw files of the kind that the model's recipe starts from: ROIs, a CT
    scan, recordings, photos or exams.

    \b
      medclf predict model.medclf new_rois/
    """
    result = job("predict")(model, input_of(source), output=output, explain=explain, **options)
    if "predicted" in result.table:
        _show(result.table)
    return result


def _show(frame: Any) -> None:
    from rich import box
    from rich.table import Table

    names = [name for name in ("id", "target", "predicted", "explanation") if name in frame]
    names += ["caution"] * bool(frame["caution"].head(ROWS_SHOWN).count())
    more = f"The first {ROWS_SHOWN} of {len(frame):,}." if len(frame) > ROWS_SHOWN else None
    table = Table(*names, "probability", box=box.SIMPLE_HEAD, caption=more, caption_justify="left")
    for row in frame.head(ROWS_SHOWN).iter_rows(named=True):
        probability = "" if row["predicted"] is None else f"{row['p_' + row['predicted']]:.3f}"
        table.add_row(*(harmless(row[name] or "") for name in names), probability)
    present(table)
