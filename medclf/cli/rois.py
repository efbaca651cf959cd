"""`medclf rois`."""

from typing import Any

from medclf.cli.chaining import input_of
from medclf.cli.options import Input, output_flag
from medclf.commands import job


def rois(source: Input = None, *, output: str = output_flag("rois"), **options: Any) -> Any:
    """Cut CT scans into tiles of lung, with an index and a contact sheet.

    INPUT is a DICOM series, a volume (NIfTI, NRRD, MetaImage) or a slice image; a folder of any
    of them; or a table with the columns Image and Mask.

    \b
      medclf rois scans/ --mask labels/ --classes 0=normal,1=ground_glass --size 32
    """
    return job("rois")(input_of(source, default=None), output=output, **options)
