"""`medclf reduce`."""

from typing import Any

from medclf.cli.chaining import input_of
from medclf.cli.options import Input, output_flag
from medclf.cli.terminal import present
from medclf.commands import job


def reduce(
    source: Input = None, *, output: str = output_flag("reduced.csv"), **options: Any
) -> Any:
    """Project or select the columns of a table.

    Without INPUT or a pipe, reads features.csv. train and evaluate go back from the result to the
    unreduced table, so that the reducer never sees a tested patient.

    \b
      medclf reduce features.csv --method lda | medclf evaluate --model svm
    """
    reduced = job("reduce")(input_of(source), output=output, **options)
    present(reduced.reducer.describe())
    return reduced
