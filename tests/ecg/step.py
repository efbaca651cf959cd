"""The rate and regularity of the beats."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ecg import TRACES
from medclf.core.metrics import ratio
from medclf.core.settings import derived, option
from medclf.core.step import Samples, Step
from medclf.core.traits import Metric, StepSettings, Traits
from medclf.io.batch import Result, each, for_each_file
from medclf.io.collections import read_collection


def found_share(tally, normal):
    return ratio(tally.hits[..., 1 - normal], tally.actual[..., 1 - normal])


@dataclass(frozen=True, kw_only=True)
class Settings(StepSettings):
    hertz: int = option(100, "Samples a second.", "N")
    level: float = derived(0.0)

    def traits(self):
        metrics = {"found": Metric("share of arrhythmias found", found_share)}
        return Traits(methods="Beats were found in ECG traces", metrics=metrics)


def measure(task, settings):
    above = np.loadtxt(task.files[0]) > settings.level
    gaps = np.diff(np.flatnonzero(above[1:] & ~above[:-1])) / settings.hertz
    return Result(np.array([gaps.mean(), gaps.std()]))


class Beats(Step):
    def open(self, source, settings, options):
        return read_collection(source, TRACES, options)

    def freeze(self, samples, settings, options):
        return replace(settings, level=float(np.loadtxt(samples.paths[0]).max() / 2))

    def apply(self, samples, settings, run):
        rows, values = for_each_file(each(measure), samples, settings, run, title="Beats")
        return Samples(rows.hstack(pl.DataFrame(values, ["interval", "spread"], orient="row")))
