"""`medclf train`."""

from typing import Any

from medclf.cli.chaining import for_fitting, input_of
from medclf.cli.options import Input, output_flag
from medclf.commands import job


def train(
    source: Input = None, *, output: str = output_flag("model.medclf"), **options: Any
) -> Any:
    """Fit a model to a table or to a collection of images.

    Without INPUT or a pipe, reads features.csv. Rows of a test split are left out.

    \b
      medclf train features.csv --model svm --reduce lda
    """
    needed = for_fitting(options["model"] or "auto")
    return job("train")(input_of(source, meanwhile=needed), output=output, **options)
