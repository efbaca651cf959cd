"""The `scalogram` job."""

from typing import Any

from medclf.core.catalog import STEPS
from medclf.core.options import PathLike
from medclf.io.cells import Source
from medclf.io.results import Output
from medclf.study.steps import run_step


def scalogram(source: Source, *, output: PathLike | None = None, **options: Any) -> Output:
    """Draw a 224 x 224 scalogram of each segment of the recordings, in `scalograms/`."""
    return run_step(STEPS["scalogram"], source, output, "scalograms", options)
