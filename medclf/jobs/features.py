"""The `features` job."""

from collections.abc import Sequence
from typing import Any

from medclf.core.catalog import steps_of
from medclf.core.errors import UsageError
from medclf.core.options import PathLike
from medclf.core.settings import names, one_of
from medclf.io.cells import Source
from medclf.io.results import Output
from medclf.study.steps import run_step


def features(
    source: Source,
    *,
    output: PathLike | None = None,
    sets: str | Sequence[str] = "classic",
    **options: Any,
) -> Output:
    """Measure each image, sound segment or exam into a row of `features.csv`, and of `.table`."""
    steps, chosen = {name: e for e in steps_of("features") for name in e.sets}, names(sets)
    entries = {steps[one_of("--set", name, steps)] for name in chosen}
    if len(entries) != 1:
        mixing = "; ".join(", ".join(e.sets) for e in steps_of("features") if len(e.sets) > 1)
        raise UsageError(f"--set cannot combine '{','.join(chosen)}'; only {mixing} mix.")
    return run_step(entries.pop(), source, output, "features.csv", options | {"sets": chosen})
