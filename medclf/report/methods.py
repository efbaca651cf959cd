"""The methods text of a report, written from the recipes and the run."""

import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from medclf.assess.evaluation import Result, Study
from medclf.core.catalog import REDUCERS
from medclf.core.errors import abridge
from medclf.core.recipe import Recipe
from medclf.learn.plan import Plan
from medclf.report.statistics import on_intervals, on_scores
from medclf.report.words import class_names, count, listed, size, step_traits

_BALANCES = {
    "oversample": "the rarer classes were oversampled",
    "undersample": "the commoner classes were undersampled",
    "weights": "classes were given equal weight",
}


def methods(study: Study, recipe: Recipe) -> list[str]:
    """Paragraphs on the data, the models, the validation and the statistics."""
    parts = (_data(study, recipe), _models(study), _validation(study), _statistics(study, recipe))
    return [" ".join(part) for part in parts]


def _settings(settings: Mapping[str, object]) -> str:
    """Settings in brackets, without those that are unset, nested, or could be a path."""
    shown = []
    for key, value in settings.items():
        items = value if isinstance(value, list | tuple) else [value]
        plain = all(isinstance(item, str | int | float) for item in items) and 0 < len(items) < 9
        text = (
            ", ".join(item if isinstance(item, str) else json.dumps(item) for item in items)
            if plain
            else ""
        )
        if text and key != "random_state" and not {"/", "\\"} & set(text):
            shown.append(f"{key.replace('_', ' ')} {text}")
    return f" ({'; '.join(shown)})" if shown else ""


def _data(study: Study, recipe: Recipe) -> Iterator[str]:
    data = study.data
    yield from (f"{traits.methods}." for traits in step_traits(study, recipe) if traits.methods)
    names = class_names(study)
    sizes = [f"{shown}: {int((data.y == name).sum()):,}" for name, shown in names.items()]
    held = "data" if study.division.trains else "test set"
    yield f"The {held} held {size(data)} ({abridge(sizes, 30)})."
    if data.positive:
        yield f"The positive class was {names[data.positive]}."
    if not data.columns:
        return
    nominal = sum(column.values is not None for column in data.columns)
    yield f"There were {count(len(data.columns), 'predictor')} ({nominal or 'none'} nominal)."
    missing = np.isnan(data.X)
    if missing.any():
        yield (
            f"{count(int(missing.sum()), 'value')} in {count(int(missing.any(1).sum()), 'sample')} "
            f"were missing ({missing.mean():.1%}); no sample was dropped for that."
        )
    else:
        yield "No value was missing."


def _parameters(plan: Plan) -> dict[str, object]:
    if plan.foreign is not None:
        return plan.foreign.get_params(deep=False)
    model = plan.build().model
    searched = set(model.model.grid) - set(model.fixed) if plan.tune else ()
    model = model.model if plan.tune else model
    hidden = {*getattr(model, "private_params", ()), *searched}
    found = {k: v for k, v in model.get_params(deep=False).items() if k not in hidden}
    return found | {key: "none" for key in found if key in plan.params and found[key] is None}


def _preparation(estimator: object, has_gaps: bool) -> list[str]:
    if (encoder := getattr(estimator, "encoder_", None)) is None:
        return []
    return ["gaps got the training mean or commonest level"] * has_gaps + encoder.methods()


def _model(result: Result, has_gaps: bool) -> str:
    plan, pipeline = result.candidate.plan, result.fits[0].pipeline
    text = f"Model {plan.model}: {plan.entry.summary}{_settings(_parameters(plan))}."
    prepared = _preparation(pipeline and pipeline.estimator, has_gaps)
    if own := result.fits[0].methods:
        text += f" {own}."
    if epochs := [len(fit.history["loss"]) for fit in result.fits if "loss" in fit.history]:
        text += f" Training ran for {_span(epochs, ',')} epoch(s)."
    return f"{text} For it, {listed(prepared)}." if prepared else text


def _span(values: Sequence[float], form: str) -> str:
    """From the least to the largest, or one value if they read the same."""
    return " to ".join(dict.fromkeys(f"{edge(values):{form}}" for edge in (min, max)))


def _reducers(result: Result, has_gaps: bool) -> str:
    plan, pipeline, parts = result.candidate.plan, result.fits[0].pipeline, []
    for reduction, fitted in zip(
        plan.reducers, pipeline.reducers_ if pipeline else [], strict=False
    ):
        rule = f"keeping {fitted.methods()}" if hasattr(fitted, "methods") else reduction.setting
        prepared = _preparation(fitted, has_gaps)
        parts.append(REDUCERS[reduction.method].summary + (f", {rule}" if rule else ""))
        parts[-1] += f" ({listed(prepared)})" if prepared else ""
    left = _span([fit.dimensions or 0 for fit in result.fits], ",")
    return f"Reduction {plan.reduce}: {', and then '.join(parts)}; it left {left} column(s)."


def _models(study: Study) -> Iterator[str]:
    plan, results = study.best.candidate.plan, study.results
    has_gaps = bool(study.data.columns) and bool(np.isnan(study.data.X).any())
    if len(results) > 1:
        yield f"We compared {len(results)} candidates."
    for result in {r.candidate.plan.model: r for r in reversed(study.ranking)}.values():
        yield _model(result, has_gaps and not result.candidate.plan.reducers)
    for result in {
        r.candidate.plan.reduce: r for r in results if r.candidate.plan.reducers
    }.values():
        yield _reducers(result, has_gaps)
    if varied := [result.candidate.setting for result in results if result.candidate.setting]:
        yield f"One setting was varied at a time: {', '.join(dict.fromkeys(varied))}."
    if len(results) > 1:
        yield f"The best by {study.outcome.metrics[study.metric]} was {study.best.candidate.title}."
    if plan.tune:
        yield "Its other parameters were searched on inner folds of the training samples."
    if plan.balance:
        yield f"In training, {_BALANCES[plan.balance]}."
    if plan.calibrate:
        yield "Probabilities were calibrated on inner folds of the training samples."
    thresholds = [fit.threshold for fit in study.best.fits if fit.threshold is not None]
    if thresholds:
        aim = f" to reach a sensitivity of {plan.sensitivity:g}" if plan.sensitivity else ""
        span = _span(thresholds, ".3g")
        ill = class_names(study).get(study.data.positive or "", "any disease")
        how = "was fixed beforehand" if plan.threshold else f"was set on training samples{aim}"
        yield f"The threshold for {ill} ({span}) {how}."
    else:
        yield "Each sample was given its likeliest class."


def _validation(study: Study) -> Iterator[str]:
    division = study.division
    if not division.trains:
        yield f"The saved model was applied, unchanged, to {division.phrase}."
        if division.kind == "external":
            yield "Its patients were declared to be other people than those of the training set."
        if not division.checked:
            yield "Overlap with the training set could not be checked."
    else:
        yield f"Performance was estimated with {division.phrase}."
        if len(division.folds) == 1:
            train, test = (
                size(study.data.take(rows))
                for rows in (division.folds[0].train, division.folds[0].test)
            )
            yield f"Training took {train}, and testing {test}."
        kept = "Each patient's samples and any copies" if study.has_patients else "Any copies"
        yield (
            f"{kept} of one sample stayed on one side of every split. All that learns from data "
            "was fitted on the training side alone."
        )
    people = study.data.people
    if not people.known:
        yield "No patients were named or found in the data, so rows were taken as independent."
    elif people.source:
        yield people.sentence
    yield from on_scores(study)
    yield from (level.rule for level in study.levels)


def _statistics(study: Study, recipe: Recipe) -> Iterator[str]:
    units = "patients" if study.has_patients else "rows"
    yield from on_intervals(study)
    if study.permutation:
        times = count(len(study.permutation.scores), "time")
        yield f"The evaluation was repeated {times} with the labels shuffled among {units}."
    versions = {name: version for record in recipe for name, version in record.versions.items()}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield f"Software: {listed}. The random seed was {recipe.last.seed}."
