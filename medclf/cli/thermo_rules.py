"""`medclf thermo-rules`."""

from typing import Any

from medclf.cli.chaining import input_of
from medclf.cli.options import Input, output_flag
from medclf.commands import job


def thermo_rules(
    source: Input = None, *, output: str = output_flag("rules.medclf"), **options: Any
) -> Any:
    """Mine readable rules from thermometry exams.

    Writes the model, and beside it rules.csv, or NAME-rules.csv for -o NAME.medclf. For labels of
    each breast, give --label two columns whose headers say right and left.

    \b
      medclf thermo-rules exams.csv --label Cancer | medclf evaluate
    """
    return job("thermo_rules")(input_of(source, default=None), output=output, **options)
