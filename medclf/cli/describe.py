"""`medclf describe`."""

import sys
from typing import Any

from medclf.cli.chaining import input_of
from medclf.cli.options import Input
from medclf.cli.terminal import harmless
from medclf.commands import job


def describe(source: Input = None, **options: Any) -> None:
    """Show what a table, collection, model or report holds.

    Prints contents and recipe, and for a model its tree or rules, to standard output.

    \b
      medclf describe model.medclf
    """
    text = harmless(job("describe")(input_of(source), **options))
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
