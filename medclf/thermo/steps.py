"""The steps that read exams: for the models of rules, and for `features --set thermo`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medclf.core.dataset import KEY
from medclf.core.options import Options
from medclf.core.step import Run, Samples, Step
from medclf.core.verdicts import Verdicts
from medclf.io.cells import Source
from medclf.io.tables import Table, read_table
from medclf.thermo import exams
from medclf.thermo.functions import MISSING, measure
from medclf.thermo.library import library
from medclf.thermo.organ import Organ
from medclf.thermo.sensors import Sensors
from medclf.thermo.settings import Settings


class _ExamStep(Step[Settings, Table]):
    def open(self, source: Source, settings: Settings, options: Options) -> Table:
        """The table of exams, without the columns that are no temperatures."""
        return read_table(
            source, options, choose=exams.chooser(Organ.of(exams.layout_of(settings.organ)))
        )

    def freeze(self, samples: Table, settings: Settings, options: Options) -> Settings:
        """The organ's layout, and the temperatures that the table has."""
        layout = exams.layout_of(settings.organ)
        return replace(
            settings, organ=layout, inputs=exams.sensors_in(samples, Organ.of(layout)).names
        )


def _sensors(settings: Settings) -> Sensors:
    return Sensors.of(Organ.of(exams.layout_of(settings.organ)), settings.inputs)


class Exams(_ExamStep):
    """The temperatures under the names that the models of rules know."""

    def apply(self, samples: Table, settings: Settings, run: Run) -> Table:
        return exams.prepare(samples, _sensors(settings))

    def explain(self, pipeline: Any, X: np.ndarray) -> list[pl.Series]:
        from medclf.thermo.explain import columns

        return columns(pipeline, X)

    def draw(self, model: Any, table: Table, folder: Path, found: Mapping[str, Verdicts]) -> None:
        from medclf.thermo.explain import explain

        explain(model, table, folder, found)


class Functions(_ExamStep):
    """The diagnostic functions of each exam, as a table for any classifier."""

    def apply(self, samples: Table, settings: Settings, run: Run) -> Samples:
        """A column for each function where a row is one side.

        A whole exam has two values of each. They stand as `_high` and `_low`, so that exchanging
        the sides changes nothing. What follows from those is left out: absolute values, and the
        `_low` of an asymmetry.
        """
        sensors = _sensors(settings)
        table = exams.prepare(samples, sensors)
        functions = [f for f in library(sensors) if not (sensors.per_exam and f.absolute)]
        columns = []
        for function, sides in zip(functions, measure(functions, sensors, table.X), strict=True):
            values = np.where(sides == MISSING, np.nan, sides / 100)
            ends = {"": values[0]}
            if sensors.per_exam and function.swapped != "same":
                ends = {"_high": np.fmax(*values)}
                ends |= {} if function.swapped else {"_low": np.fmin(*values)}
            columns += [
                pl.Series(function.name + end, v, nan_to_null=True) for end, v in ends.items()
            ]
        keys = [c.alias(KEY + c.name) for c in table.unused if c.name not in run.options.ignore]
        return Samples(table.describing().hstack([*keys, *columns]))
