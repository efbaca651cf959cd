"""`medclf demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from medclf.commands import job
from medclf.core.catalog import DEMOS


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"),
    only: Annotated[
        str | None, typer.Option(metavar="NAMES", help=f"Some of {', '.join(DEMOS)}.")
    ] = None,
    data_only: Annotated[
        bool, typer.Option("--data-only", help="Write the data and run nothing.")
    ] = False,
    **options: Any,
) -> Any:
    """Make sample data and run the pipelines on it.

    Nothing is downloaded. All the data is synthetic, but for one table that scikit-learn ships.

    \b
      medclf demo --only patterns
    """
    return job("demo")(folder, only=only, data_only=data_only, **options)
