"""The `evaluate` job: cross-validate models, or test a saved one, and write the report."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from medclf.assess.candidates import candidates_of
from medclf.assess.evaluation import Design, Study
from medclf.assess.protocols import whole_test_set
from medclf.assess.settings import Protocol, Scrutiny
from medclf.assess.trials import Candidate, apply
from medclf.core.errors import UsageError
from medclf.core.events import note, warn, warnings_heard
from medclf.core.options import Options, PathLike
from medclf.core.parallel import one_blas_thread
from medclf.core.recipe import Input, Recipe
from medclf.core.settings import Json
from medclf.core.step import Run
from medclf.io import roles
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FolderOutput
from medclf.io.recipes import as_json, new_record
from medclf.io.results import Output, destination, hold
from medclf.learn.plan import Choice, Fitting
from medclf.report.folder import REPORT_FILES, write_reports
from medclf.report.page import Report
from medclf.study.datasets import in_views, set_aside
from medclf.study.models import Model, is_trained, model_of
from medclf.study.testing import load_test, own_training
from medclf.study.training import TrainingData, load_training
from medclf.study.unused import refuse_unused


@dataclass(frozen=True, repr=False)
class Evaluated(Output):
    """The report folder, the content of its `metrics.json`, and a report for each label."""

    metrics: Json
    reports: list[Report]
    page: str

    def __repr__(self) -> str:
        scores = (f"{k} {v}" for report in self.reports for k, v in report.headlines.items())
        return "\n".join([super().__repr__(), *scores])

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox srcdoc="{html.escape(self.page)}" width="100%" height="720"></iframe>'
        )


def evaluate(
    source: Source = "features.csv",
    test: Source | None = None,
    *,
    output: PathLike | None = None,
    **options: Any,
) -> Evaluated:
    """Score models on patients whom they have not seen, audit the scores, and write `report/`.

    `source` is a table or a collection, on which each of `model` (our names, or scikit-learn
    classifiers) is cross-validated after each of `reduce`. Or it is a model, which is applied to
    `test`; without `test`, its recipe is cross-validated on its training data.
    """
    trained = is_trained(source)
    source = source if trained else hold(source, options)
    test = None if test is None else hold(test, options)
    choice, fitting = Choice.take(options), Fitting.take(options)
    design = Design(
        protocol=Protocol.take(options),
        scrutiny=Scrutiny.take(options),
        options=Options.only(options),
    )
    saved = model_of(source, design.options) if trained else None
    _check_usage(choice, fitting, design, saved=trained, tested=test is not None)
    place, inputs = destination(output, "report", source, test), [*map(source_path, (source, test))]
    inputs += design.options.files().values()
    out = FolderOutput(place, force=design.options.force, inputs=inputs, writes=REPORT_FILES)
    with out, one_blas_thread():
        run = Run(design.options, out.work)
        if saved and test is not None:
            studies, recipe, heard = _tested(saved, test, design, run)
        else:
            with warnings_heard() as heard:
                views, candidates = _load(source, saved, choice, fitting, design, run)
            first = next(iter(views.values()))
            out.protect(first.inputs)
            recipe, workdir = first.recipe("evaluate", {}), out.work / "checkpoints"
            design = replace(design, candidates=candidates, traits=recipe.traits, workdir=workdir)
            design = replace(design, options=replace(run.options, weights=first.options.weights))
            studies = list(_cross_validated(views, design))
        recipe.last.settings.update(as_json(design.record(studies[0])))
        said = {study.data.people.sentence for study in studies}
        from_reading = [text for text in heard if text not in said]
        show_ids = design.scrutiny.show_ids
        reports = [Report.of(s, recipe, from_reading, show_ids=show_ids) for s in studies]
        metrics = write_reports(reports, out.staged)
        for text in metrics["warnings"]:
            if text not in heard:
                warn(text)
        page = (out.staged / "report.html").read_text("utf-8")
        return Evaluated(place, out.commit(recipe), metrics, reports, page)


def _check_usage(
    choice: Choice, fitting: Fitting, design: Design, *, saved: bool, tested: bool
) -> None:
    scrutiny = design.scrutiny
    if tested and not saved:
        raise UsageError("With two inputs, the first is a model file and the second its test set.")
    if scrutiny.external and not tested:
        raise UsageError(
            "--external is about a test set: `medclf evaluate MODEL INPUT --external`."
        )
    if saved and choice.model:
        raise UsageError("The input is a trained model. To compare others, give --model a table.")
    refits = (choice, fitting, design.protocol) != (Choice(), Fitting(), Protocol())
    if tested and (refits or scrutiny.sweep or scrutiny.compare_leaky):
        raise UsageError(
            "A model is applied to a test set as it was saved, so options for folds and fitting "
            "do not apply. Give those for fitting to `medclf train`."
        )


def _load(
    source: Source, saved: Model | None, choice: Choice, fitting: Fitting, design: Design, run: Run
) -> tuple[dict[str | None, TrainingData], list[Candidate]]:
    """The candidates, and the input as each would read it alone, by its opening step."""
    sweep = design.scrutiny.sweep
    if saved:
        refuse_unused(run.options, None, models=[saved.plan.entry], folds=True)
        plan, data = own_training(saved, run)
        note(f"No test set: the recipe of {saved.path} is tested anew on {data.table.name}.")
        for key, value in run.options.reading().items():
            if key != "confounders" and value != getattr(data.options, key):
                flag = Options.options()[key].flag
                raise UsageError(
                    f"{saved.path} was trained without this {flag}, and its data is read as it "
                    f"was then. Give {flag} to `medclf train`, or evaluate the table itself."
                )
        given = {k: v for k, v in vars(fitting).items() if v and k != "params"}
        plans = [replace(plan, **given)]
        return {plan.entry.opens_with: data}, candidates_of(plans, choice, fitting.params, sweep)
    plans = choice.plans(replace(fitting, params={}), run.options.seed)
    refuse_unused(run.options, source, models=[plan.entry for plan in plans], folds=True)
    candidates, views = candidates_of(plans, choice, fitting.params, sweep), {}
    for number, (plan, setting) in enumerate(candidates):
        if (view := plan.entry.opens_with) not in views:
            views[view] = load_training(source, run, plan)
        candidates[number] = Candidate(views[view].completed(plan), setting)
    return views, candidates


def _cross_validated(views: dict[str | None, TrainingData], design: Design) -> Iterator[Study]:
    for datasets in zip(*(data.datasets for data in views.values()), strict=False):
        apart = (set_aside(data, design.protocol.leave_out, "--leave-out") for data in datasets)
        apart = (set_aside(data, design.scrutiny.against, "--against") for data in apart)
        yield design.cross_validate(in_views(dict(zip(views, apart, strict=True))))


def _tested(
    model: Model, source: Source, design: Design, run: Run
) -> tuple[list[Study], Recipe, list[str]]:
    """The studies of a saved model on a test set, their recipe, and the warnings from reading."""
    external, options, rival = design.scrutiny.external, run.options, design.scrutiny.against
    if rival and not roles.find([column.name for column in model.columns], rival):
        run = replace(run, options=replace(options, confounders=(*options.confounders, rival)))
    with warnings_heard() as heard:
        table, datasets, checked = load_test(model, source, run, external=external)
    design = replace(design, candidates=[Candidate(model.plan)], traits=model.recipe.traits)
    studies = []
    for data, pipeline in zip(datasets, model.pipelines.values(), strict=True):
        division = whole_test_set(data, external=external, checked=checked)
        studies.append(design.test(data, division, apply(pipeline, model.plan, data)))
    record = new_record("evaluate", {}, options, Input(table.path, table.digest))
    record.inputs["model"] = Input(model.path.absolute(), model.digest)
    return studies, model.recipe.then(record), heard
