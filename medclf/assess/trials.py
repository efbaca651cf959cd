"""Fitting and testing candidates on shared folds, with each reducer fitted once a fold."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from medclf.assess.protocols import Division, Fold
from medclf.assess.scoring import Predictions
from medclf.core import events
from medclf.core.dataset import (
    CAUTION,
    RECORDING_LABEL,
    RETEST,
    SEGMENT,
    UNFIT,
    UNSURE,
    Column,
    Dataset,
)
from medclf.core.errors import InputError
from medclf.core.metrics import Floats, Ints
from medclf.core.options import Options
from medclf.core.parallel import one_blas_thread, parallel_map
from medclf.core.units import LEVELS, all_units
from medclf.core.verdicts import Verdicts
from medclf.learn.catalog import make_reducer
from medclf.learn.pipeline import Pipeline
from medclf.learn.plan import Plan, taught_part
from medclf.learn.pooling import Pooling
from medclf.learn.reductions import Reduction, site_column

_KEPT_FOLDS = 3  # the folds whose fitted pipelines are kept, to measure importance with
_NEEDED = ("id", *LEVELS.values(), RECORDING_LABEL, SEGMENT, CAUTION, UNFIT, UNSURE)  # by a fit
_FORWARD, _STEPWISE = (Reduction("forward"),), (Reduction("stepwise"),)


class Candidate(NamedTuple):
    """A plan, and the one setting in which a sweep changed it, as `KEY=VALUE`."""

    plan: Plan
    setting: str = ""

    @property
    def title(self) -> str:
        """A short name, such as `svm after lda`."""
        after = f" after {self.plan.reduce}" if self.plan.reducers else ""
        return self.plan.model + after + (f", {self.setting}" if self.setting else "")


@dataclass(frozen=True, kw_only=True)
class Fit:
    """What one fitted pipeline predicted for its test rows, and what it had learnt."""

    probabilities: Floats
    called: Ints  # the index of each verdict, or NO_VERDICT
    cautions: np.ndarray
    threshold: float | None
    poolings: dict[str, Pooling]  # by level
    dimensions: int | None  # the columns that the model saw
    selected: tuple[str, ...] | None  # the input columns that a selection kept
    explained: dict[str, Floats]  # each projection's shares of the variance
    importances: dict[str, float]
    history: dict[str, list[float]]
    pipeline: Pipeline | None = None
    description: str = ""
    methods: str = ""  # what the model says of settings that it chose itself
    seconds: float | None = None
    warnings: list[str] = field(default_factory=list)
    companions: Fit | None = None  # the same for the fold's companions

    @property
    def verdicts(self) -> Verdicts:
        """What it said of its test rows."""
        return Verdicts(self.probabilities, self.called, self.cautions)


def apply(pipeline: Pipeline, plan: Plan, test: Dataset, *, describe: bool = True) -> Fit:
    """Test a fitted pipeline."""
    probabilities, called, cautions = pipeline.judge(test.X, test.rows)
    if not np.isfinite(probabilities).all():
        raise InputError(
            f"{plan.model} gave probabilities that are not numbers. Look for extreme values in the "
            "data, or choose milder parameters."
        )
    poolings = {level: pipeline.pooling(level) for level in LEVELS}
    pipeline = pipeline.judges(len(test), test.rows)[-1][0]  # that of any events, which are scored
    reducers, model = pipeline.reducers_, pipeline.estimator
    columns: Sequence[Column] = reducers[-1].columns_out_ if reducers else test.columns
    mixes = any(hasattr(reducer, "explained_") for reducer in reducers)
    selects = not mixes and any(hasattr(reducer, "kept_") for reducer in reducers)
    weights = getattr(model, "importances_", None) if not mixes else None
    names = [column.name for column in columns]
    return Fit(
        probabilities=probabilities,
        called=called,
        cautions=cautions,
        threshold=pipeline.threshold_,
        poolings=poolings,
        dimensions=len(columns) if test.columns else None,
        selected=tuple(names) if selects else None,
        explained={
            reduction.method: reducer.explained_
            for reduction, reducer in zip(plan.reducers, reducers, strict=False)
            if hasattr(reducer, "explained_")
        },
        importances={} if weights is None else dict(zip(names, weights.tolist(), strict=True)),
        history=getattr(model, "history_", None) or {},
        methods=model.methods() if hasattr(model, "methods") else "",
        pipeline=pipeline if test.columns else None,
        description=pipeline.describe_model() if describe else "",
    )


class _Trial(NamedTuple):
    """One fold for some plans whose reducers share their work."""

    number: int
    fold: Fold
    plans: dict[int, Plan]  # by candidate


def run_trials(
    data: Dataset,
    candidates: Sequence[Candidate],
    division: Division,
    options: Options,
    *,
    workdir: Path | None = None,
    reducers: list[Any] | None = None,
) -> list[list[Fit]]:
    """The fits of each candidate, fold by fold.

    `reducers` are used as they are in place of fitting them in each fold. That leaks, and serves
    only to show by how much.
    """
    alike: dict[object, dict[int, Plan]] = {}
    for index, candidate in enumerate(candidates):
        chain = _STEPWISE if candidate.plan.reducers == _FORWARD else candidate.plan.reducers
        alike.setdefault(chain or index, {})[index] = candidate.plan
    tasks = [
        _Trial(number, fold, plans)
        for number, fold in enumerate(division.folds)
        for plans in alike.values()
    ]
    # The rows travel with each task, so only those columns go that a fit may read.
    sites = {name for c in candidates if (name := site_column(data, c.plan.reducers))}
    needed = (n for n in data.rows.columns if n in _NEEDED or n in sites or n.startswith(RETEST))
    lean = replace(data, rows=data.rows.select(needed), looks=None)
    work = partial(_run_task, lean, options, workdir, reducers)
    done: Iterable[dict[int, Fit]]
    if len(tasks) == 1 or any(candidate.plan.entry.takes_all_cores for candidate in candidates):
        done = map(work, tasks)  # each fit may use all cores
    else:
        done = parallel_map(work, tasks, jobs=options.jobs, cluster=options.cluster)
    fits: list[list[Fit]] = [[] for _ in candidates]
    with one_blas_thread(), events.progress("Fitting", len(tasks)) as advance:
        for found in done:
            for index, fit in found.items():
                fits[index].append(fit)
            advance(1)
    return fits


def _run_task(
    data: Dataset, options: Options, workdir: Path | None, reducers: list[Any] | None, task: _Trial
) -> dict[int, Fit]:
    data = next(iter(task.plans.values())).reading(data)
    train, test = data.take(task.fold.train), data.take(task.fold.test)
    fits: dict[int, Fit] = {}
    done: dict[object, Fit] = {}
    ranges = None
    with events.warnings_heard() as warnings:
        fitted = _fit_reducers(list(task.plans.values()), train) if reducers is None else {}
        for index, plan in task.plans.items():
            own, seconds = fitted.get(plan.reducers, (reducers, 0.0))
            work = _work(plan, own, train) or index
            if work in done:
                fits[index] = done[work]
                continue
            start = time.perf_counter()
            pipeline = plan.fit(
                train, options=options, workdir=workdir, reducers=own, ranges=ranges
            )
            ranges = pipeline.ranges_
            seconds += time.perf_counter() - start
            fit = apply(pipeline, plan, test, describe=task.number == 0)
            kept = fit.pipeline if task.number < _KEPT_FOLDS else None
            if task.fold.companions.size:
                others = apply(pipeline, plan, data.take(task.fold.companions), describe=False)
                fit = replace(fit, companions=replace(others, pipeline=None))
            fits[index] = done[work] = replace(
                fit, pipeline=kept, seconds=seconds, warnings=warnings
            )
    return fits


def _work(plan: Plan, reducers: list[Any] | None, train: Dataset) -> str | None:
    """What a fit after a selection depends on, so that two that agree are made once."""
    if not reducers or not all(hasattr(reducer, "kept_") for reducer in reducers):
        return None
    if plan.build().needs_held_out(all_units(train)):  # for which the selection is made anew
        return None
    model = plan.build().model
    return repr((reducers[-1].columns_out_, plan.model, plan.balance, model.get_params()))


def _fit_reducers(
    plans: list[Plan], train: Dataset
) -> dict[tuple[Reduction, ...], tuple[list[Any], float]]:
    """Each distinct chain of reducers fitted, with the seconds that it took.

    Forward selection takes the same steps as stepwise until that first drops a column, so it
    goes on from there.
    """
    fitted: dict[tuple[Reduction, ...], tuple[list[Any], float]] = {}
    for plan in sorted(plans, key=lambda plan: plan.reducers == _FORWARD):
        if plan.reducers in fitted:
            continue
        start = time.perf_counter()
        stepwise, seconds = fitted.get(_STEPWISE, ([], 0.0))
        if stepwise:
            forward, rows = make_reducer("forward"), taught_part(train)
            reducers = [forward.fit(rows.X, rows.y, columns=rows.columns, stepwise=stepwise[0])]
        else:
            reducers = plan.fit_reducers(train)
        fitted[plan.reducers] = reducers, seconds + time.perf_counter() - start
    return fitted


def with_companions(fits: Sequence[Fit]) -> list[Fit]:
    """A fit for each fold of `Division.with_companions`."""
    return [*fits, *(fit.companions for fit in fits if fit.companions)]


def predictions_of(fits: Sequence[Fit], truth: Ints) -> Predictions:
    """The predictions of all folds together, and then those for their companions."""
    found = Verdicts.gathered([fit.verdicts for fit in with_companions(fits)])
    return Predictions(truth, found.scored(truth), found.probabilities)
