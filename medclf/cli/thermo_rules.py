"""`medclf thermo-rules`."""

from pathlib import Path
from typing import Any

from medclf.cli.chaining import input_of
from medclf.cli.options import Input, OutputPath
from medclf.commands import job


def thermo_rules(
    source: Input = None, output: OutputPath = Path("rules.medclf"), **options: Any
) -> Any:
    """Mine readable rules from thermometry exams.

    Writes the model, and rules.csv beside it. For labels of each breast, give --label two columns
    whose headers say right and left.

    \b
      medclf thermo-rules exams.csv --label Cancer | medclf evaluate
    """
    return job("thermo_rules")(input_of(source, default=None), output=output, **options)
