"""The `rois` job."""

from typing import Any

from medclf.core.catalog import STEPS
from medclf.core.options import PathLike
from medclf.io.results import Output
from medclf.study.steps import run_step


def rois(source: PathLike, *, output: PathLike | None = None, **options: Any) -> Output:
    """Cut CT scans (DICOM series, NIfTI volumes or slice images) into tiles, in `rois/`."""
    return run_step(STEPS["rois"], source, output, "rois", options)
