"""`medclf export`."""

from typing import Annotated, Any

import typer

from medclf.cli.chaining import input_of
from medclf.cli.options import flag, output_flag
from medclf.commands import job

_MODEL = typer.Argument(
    metavar="[MODEL]", show_default=False, help="Else the path that is piped in."
)


def export(
    model: Annotated[str | None, _MODEL] = None,
    *,
    output: str = output_flag("calculator.html"),
    report: str | None = flag(
        "report", None, "The report whose score is stated.", "FOLDER", shown="one that is found"
    ),
    **options: Any,
) -> Any:
    """Write a model of a table as a calculator: one page that works offline.

    Without MODEL or a pipe, reads model.medclf. The page states the model's score if a report
    beside the model, or in the current folder, has tested it or its recipe.

    \b
      medclf train clinic.xlsx --label diagnosis --model scorecard | medclf export
    """
    source = input_of(model, default="model.medclf")
    return job("export")(source, output=output, report=report, **options)
