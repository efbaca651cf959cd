"""`features --set thermo`: the diagnostic functions of each exam, as a table for any classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from medclf.core.dataset import KEY
from medclf.core.options import Options
from medclf.io.batch import Run
from medclf.io.cells import Source
from medclf.io.tables import Table, read_table
from medclf.thermo import exams
from medclf.thermo.functions import MISSING, measure
from medclf.thermo.library import library
from medclf.thermo.sensors import Sensors


def open_input(source: Source, options: Options, choices: Mapping[str, Any]) -> Table:
    """The table of exams, without the columns that are no temperatures."""
    return read_table(source, options, choose=exams.chooser(exams.parameters(choices)))


def freeze(
    table: Table, sets: Sequence[str], choices: Mapping[str, Any], options: Options
) -> dict[str, Any]:
    """The organ's layout, and the temperatures that the functions are made from."""
    params = exams.parameters(choices)
    return {**params, "inputs": list(exams.sensors_in(table, exams.organ_of(params)).names)}


def extract(table: Table, settings: Mapping[str, Any], run: Run) -> pl.DataFrame:
    """A column for each function where a row is one side.

    A whole exam has two values of each. They stand as `_high` and `_low`, so that exchanging the
    sides changes nothing. What follows from those is left out: absolute values, and the `_low` of
    an asymmetry.
    """
    table = exams.prepare(table, settings, run.options, columns=settings["inputs"])
    sensors = Sensors.of(exams.organ_of(settings), settings["inputs"])
    functions = [f for f in library(sensors) if not (sensors.per_exam and f.absolute)]
    columns = []
    for function, sides in zip(functions, measure(functions, sensors, table.X), strict=True):
        values = np.where(sides == MISSING, np.nan, sides / 100)
        ends = {"": values[0]}
        if sensors.per_exam and function.swapped != "same":
            ends = {"_high": np.fmax(*values)}
            ends |= {} if function.swapped else {"_low": np.fmin(*values)}
        columns += [pl.Series(function.name + end, v, nan_to_null=True) for end, v in ends.items()]
    keys = [c.alias(KEY + c.name) for c in table.unused if c.name not in run.options.ignore]
    return table.describing().hstack([*keys, *columns])
