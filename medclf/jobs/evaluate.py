"""The `evaluate` job: cross-validate models, or test a saved one, and write the report."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Unpack

from medclf.assess.candidates import Sweep, candidates_of, kind_read
from medclf.assess.evaluation import Design, Study
from medclf.assess.permutation import MAX_PERMUTATIONS
from medclf.assess.protocols import Protocol, whole_test_set
from medclf.assess.trials import Candidate, apply
from medclf.core.errors import UsageError
from medclf.core.events import note, warn, warnings_heard
from medclf.core.options import Names, Options, PathLike, Shared, names, one_of
from medclf.core.parallel import one_blas_thread
from medclf.io import recipes
from medclf.io.batch import Run
from medclf.io.cells import Source, source_path
from medclf.io.models import is_model
from medclf.io.outputs import FolderOutput
from medclf.io.recipes import Recipe
from medclf.io.results import Output
from medclf.jobs.study_inputs import is_sound, set_aside
from medclf.learn.plan import Plan
from medclf.report.folder import write_reports
from medclf.report.page import Report
from medclf.study.models import Model, open_model
from medclf.study.testing import load_test, own_training
from medclf.study.training import TrainingData, load_training

RANKING_METRICS = (
    "accuracy", "balanced_accuracy", "sensitivity", "specificity", "precision", "f1", "d", "mcc",
    "auc", "icbhi_score",
)  # fmt: skip


@dataclass(frozen=True)
class Evaluated(Output):
    """The report folder, the content of its `metrics.json`, and a report for each label."""

    metrics: dict[str, Any]
    reports: list[Report]


@dataclass(frozen=True)
class _Grid:
    """The options that say what to fit. `fitting` holds those of `Plan` that were given."""

    models: tuple[str, ...]
    reducers: tuple[str, ...]
    components: float | None
    params: Mapping[str, Any]
    sweep: Sweep
    fitting: dict[str, Any]


def evaluate(
    source: Source = "features.csv",
    test: Source | None = None,
    *,
    output: PathLike = "report",
    model: Names | None = None,
    reduce: Names | None = None,
    components: float | None = None,
    params: Mapping[str, Any] | None = None,
    sweep: Sweep | None = None,
    preset: str | None = None,
    tune: bool = False,
    balance: str | None = None,
    calibrate: bool = False,
    sensitivity: float | None = None,
    folds: int | str | None = None,
    repeats: int = 1,
    holdout: float | None = None,
    leave_out: str | None = None,
    external: bool = False,
    metric: str | None = None,
    permutations: int = 0,
    compare_leaky: bool = False,
    show_ids: bool = False,
    **shared: Unpack[Shared],
) -> Evaluated:
    """Score models on patients whom they have not seen, audit the scores, and write a report.

    `source` is a table or a collection of images, on which each of `model` (default svm) is
    cross-validated after each of `reduce`. Or it is a saved model, which is applied to `test`;
    without `test`, its recipe is cross-validated on its training data. `sweep` maps parameters
    to the values to try, one parameter at a time.
    """
    options = Options.of(shared)
    fitting = {
        "preset": preset, "tune": tune or None, "balance": balance,
        "calibrate": calibrate or None, "sensitivity": sensitivity,
    }  # fmt: skip
    given = {key: value for key, value in fitting.items() if value is not None}
    grid = _Grid(names(model), names(reduce), components, params or {}, sweep or {}, given)
    if not 0 <= permutations <= MAX_PERMUTATIONS:
        raise UsageError(f"--permutations is {permutations}; give up to {MAX_PERMUTATIONS:,}.")
    design = Design(
        candidates=(),
        protocol=Protocol(folds=folds, holdout=holdout, leave_out=leave_out, repeats=repeats),
        options=options,
        metric=metric and one_of("--metric", metric.replace("-", "_"), RANKING_METRICS),
        permutations=permutations,
        compare_leaky=compare_leaky,
    )
    path = source_path(source)
    saved = open_model(path, options) if path and is_model(path) else None
    _check_usage(grid, design, saved=saved is not None, tested=test is not None, external=external)
    inputs = [path, None if test is None else source_path(test)]
    with FolderOutput(output, force=options.force, inputs=inputs) as out, one_blas_thread():
        run = Run(options, out.work)
        if saved and test is not None:
            studies, recipe, heard = _tested(saved, test, design, run, external=external)
        else:
            with warnings_heard() as heard:
                data, candidates = _load(source, saved, grid, run)
            out.protect(data.inputs)
            design = replace(design, candidates=candidates, workdir=out.work / "checkpoints")
            studies, recipe = list(_cross_validated(data, design)), data.recipe("evaluate", {})
        recipe["settings"] = _settings(studies[0], design) | {"show_ids": show_ids}
        said = {study.data.people.sentence for study in studies}
        from_reading = [text for text in heard if text not in said]
        reports = [Report.of(study, from_reading, show_ids=show_ids) for study in studies]
        record = write_reports(reports, out.staged, recipe)
        for text in record["warnings"]:
            if text not in heard:
                warn(text)
        return Evaluated(out.commit(recipe), record, reports)


def _check_usage(grid: _Grid, design: Design, *, saved: bool, tested: bool, external: bool) -> None:
    if tested and not saved:
        raise UsageError("With two inputs, the first is a model file and the second its test set.")
    if external and not tested:
        raise UsageError("--external is about a test set: medclf evaluate MODEL INPUT --external.")
    if saved and grid.models:
        raise UsageError("The input is a trained model. To compare others, give --model a table.")
    refits = any(vars(grid).values()) or design.protocol != Protocol() or design.compare_leaky
    if tested and refits:
        raise UsageError(
            "A model is applied to a test set as it was saved, so options for folds and fitting "
            "do not apply. Give those for fitting to `medclf train`."
        )


def _load(
    source: Source, saved: Model | None, grid: _Grid, run: Run
) -> tuple[TrainingData, list[Candidate]]:
    """The data to cross-validate on, and the candidates."""
    reducers = grid.reducers or ("none",)
    if saved:
        plan, data = own_training(saved, run)
        note(f"No test set: the recipe of {saved.path} is tested anew on {data.table.name}.")
        for key, value in run.options.reading().items():
            if key != "confounders" and value != getattr(data.options, key):
                option = f"--{key.replace('_', '-')}"
                raise UsageError(
                    f"{saved.path} was trained without this {option}, and its data is read as it "
                    f"was then. Give {option} to `medclf train`, or evaluate the table itself."
                )
        plans = [replace(plan, **grid.fitting)]
        return data, candidates_of(plans, reducers, grid.components, grid.params, grid.sweep)
    plans = [Plan(model=n, seed=run.options.seed, **grid.fitting) for n in grid.models or ("svm",)]
    reads = kind_read(plans)
    candidates_of(plans, reducers, grid.components, grid.params, grid.sweep)  # before any reading
    data = load_training(source, run, reads=reads, params=grid.params)
    plans = [replace(plan, reducers=data.reducers) for plan in plans]
    return data, candidates_of(plans, reducers, grid.components, data.params, grid.sweep)


def _cross_validated(data: TrainingData, design: Design) -> Iterator[Study]:
    recipe = data.table.recipe
    design = replace(design, sound=is_sound(recipe))
    for dataset in data.datasets:
        yield design.cross_validate(set_aside(dataset, design.protocol.leave_out))


def _tested(
    model: Model, source: Source, design: Design, run: Run, *, external: bool
) -> tuple[list[Study], Recipe, list[str]]:
    """The studies of a saved model on a test set, their recipe, and the warnings from reading."""
    with warnings_heard() as heard:
        table, datasets, checked = load_test(model, source, run, external=external)
    design = replace(design, candidates=[Candidate(model.plan)], sound=is_sound(model.recipe))
    studies = []
    for data, pipeline in zip(datasets, model.pipelines.values(), strict=True):
        division = whole_test_set(data, external=external, checked=checked)
        studies.append(design.test(data, division, apply(pipeline, model.plan, data)))
    recipe = recipes.new_recipe(
        "evaluate", {}, run.options, source=table.path, digest=table.digest, previous=model.recipe
    )
    model_file = model.path.absolute()
    recipe["inputs"]["model"] = {"path": str(model_file), "hash": recipes.file_hash(model_file)}
    return studies, recipe, heard


def _settings(study: Study, design: Design) -> dict[str, Any]:
    plans = [result.candidate.plan.settings() for result in study.results]
    settings = {
        "plans": plans,
        "protocol": study.division.kind,
        **asdict(design.protocol),
        "metric": study.metric,
        "permutations": design.permutations,
        "compare_leaky": design.compare_leaky,
    }
    return json.loads(json.dumps(settings, default=os.fspath))
