"""`medclf demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from medclf.cli.options import flag
from medclf.commands import job
from medclf.core.catalog import DEMOS


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"),
    *,
    only: str = flag("only", (), f"Some of {', '.join(DEMOS)}.", "NAMES"),
    data_only: bool = flag("data_only", False, "Write the data and run nothing."),
    **options: Any,
) -> Any:
    """Make sample data and run the pipelines on it.

    Nothing is downloaded. All the data is synthetic, but for one table that scikit-learn ships.

    \b
      medclf demo --only patterns
    """
    return job("demo")(folder, only=only, data_only=data_only, **options)
