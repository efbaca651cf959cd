"""`medclf features`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from medclf.cli.chaining import input_of
from medclf.cli.options import Input, OutputPath
from medclf.commands import job
from medclf.core.catalog import steps_of

_SETS = ", ".join(name for entry in steps_of("features") for name in entry.sets)
Sets = Annotated[str, typer.Option("--set", metavar="NAMES", help=f"Of {_SETS}.")]


def features(
    source: Input = None,
    output: OutputPath = Path("features.csv"),
    sets: Sets = "classic",
    **options: Any,
) -> Any:
    """Measure images, recordings or exams into a table.

    INPUT is a folder LABEL/[PATIENT/]file, a flat folder with --labels, a table with a path
    column, or one file; for --set thermo, a table of exams.

    \b
      medclf features rois/ --set classic,lung
    """
    return job("features")(input_of(source, default=None), output=output, sets=sets, **options)
