"""`medclf features`."""

from typing import Any

from medclf.cli.chaining import input_of
from medclf.cli.options import Input, flag, output_flag
from medclf.commands import job
from medclf.core.catalog import steps_of

_SETS = ", ".join(name for entry in steps_of("features") for name in entry.sets)


def features(
    source: Input = None,
    *,
    output: str = output_flag("features.csv"),
    sets: str = flag("sets", ("classic",), f"Of {_SETS}.", "NAMES", flags=("--set",)),
    **options: Any,
) -> Any:
    """Measure images, recordings or exams into a table.

    INPUT is a folder LABEL/[PATIENT/]file, a flat folder with --labels, a table with a path
    column, or one file; for --set thermo, a table of exams.

    \b
      medclf features rois/ --set classic,lung
    """
    return job("features")(input_of(source, default=None), output=output, sets=sets, **options)
