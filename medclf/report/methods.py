"""The methods text of a report, written from the recipes and the run."""

import json
from collections.abc import Iterator, Mapping

import numpy as np

from medclf.assess.evaluation import Study
from medclf.assess.intervals import CROSSED_VARIANCE, REPLICATES
from medclf.core.catalog import REDUCERS
from medclf.core.errors import abridge
from medclf.core.recipe import Recipe
from medclf.learn.plan import Plan
from medclf.report.findings import count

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
    for _, settings in recipe.stages:
        if sentence := settings.traits().methods:
            measuring = {k: v for k, v in settings.record().items() if v is not False}
            yield f"{sentence}{_settings(measuring)}."
    sizes = [f"{name}: {int((data.y == name).sum()):,}" for name in data.classes]
    whose = f" of {count(data.patients, 'patient')}" if data.patients else ""
    name = "data" if study.division.trains else "test set"
    yield f"The {name} held {count(len(data), 'sample')}{whose} ({abridge(sizes, 30)})."
    if data.positive:
        yield f"The positive class was {data.positive}."
    if not data.columns:
        return
    nominal = sum(column.values is not None for column in data.columns)
    yield f"There were {count(len(data.columns), 'predictor')} ({nominal or 'none'} nominal)."
    missing = np.isnan(data.X)
    if missing.any():
        yield (
            f"{count(int(missing.sum()), 'value')} in {count(int(missing.any(1).sum()), 'sample')} "
            f"were missing ({missing.mean():.1%}); no sample was dropped for that, and whatever a "
            "model filled in came from its training samples."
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
    return {k: v for k, v in model.get_params(deep=False).items() if k not in hidden}


def _models(study: Study) -> Iterator[str]:
    plans = [result.candidate.plan for result in study.results]
    plan = study.best.candidate.plan
    chosen = f"{plan.model}, {plan.entry.summary}{_settings(_parameters(plan))}"
    if plan.reducers:
        steps = (
            REDUCERS[method].summary + (f" (keeping {kept:g})" if kept else "")
            for method, kept in plan.reducers
        )
        chosen += f", after {' and then '.join(steps)}"
    if len(plans) > 1:
        models = ", ".join(dict.fromkeys(f"{p.model} ({p.entry.summary})" for p in plans))
        yield f"We compared {len(plans)} candidates. Models: {models}."
        if any(p.reducers for p in plans):
            yield f"Reducers: {', '.join(dict.fromkeys(p.reduce for p in plans))}."
        if varied := [
            result.candidate.setting for result in study.results if result.candidate.setting
        ]:
            yield f"One setting was varied at a time: {', '.join(dict.fromkeys(varied))}."
        yield f"The best by {study.outcome.metrics[study.metric]} was {chosen}."
    else:
        yield f"The model was {chosen}."
    if plan.tune:
        yield "Its other parameters were searched on inner folds of the training samples."
    if plan.balance:
        yield f"In training, {_BALANCES[plan.balance]}."
    if plan.calibrate:
        yield "Probabilities were calibrated on inner folds of the training samples."
    thresholds = [fit.threshold for fit in study.best.fits if fit.threshold is not None]
    if thresholds:
        aim = f" to reach a sensitivity of {plan.sensitivity:g}" if plan.sensitivity else ""
        span = " to ".join(dict.fromkeys(f"{edge(thresholds):.3g}" for edge in (min, max)))
        ill = study.data.positive or "any disease"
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
        kept = "Each patient's samples and any copies" if study.has_patients else "Any copies"
        yield (
            f"{kept} of one sample stayed on one side of every split. All that learns from data "
            "was fitted on the training side alone."
        )
    people = study.data.people
    if not people.known:
        yield "No patients were named or found in the data, so rows were taken as independent."
    elif people.source:
        yield f"Rows were grouped by {people.source}." if study.has_patients else people.sentence
    if len(division.folds) > 1:
        yield "Scores were computed on the predictions of all test folds together."
    yield from (level.rule for level in study.levels)


def _statistics(study: Study, recipe: Recipe) -> Iterator[str]:
    units = "patients" if study.has_patients else "rows"
    allowance = f", with the variance raised {CROSSED_VARIANCE} times as the folds overlap"
    yield (
        f"The 95% intervals are Wilson's, for the effective sample size found from {REPLICATES:,} "
        f"bootstrap samples of {units}{allowance * study.division.crossed}."
    )
    if study.picked:
        yield (
            f"Candidates were compared by a paired permutation test over {units}, adjusted for all "
            "pairs by the largest statistic, and the best one's score was corrected by repeating "
            f"the choice in each bootstrap sample and scoring it on the {units} left out."
        )
    if study.permutation:
        times = count(len(study.permutation.scores), "time")
        yield f"The evaluation was repeated {times} with the labels shuffled among {units}."
    versions = {name: version for record in recipe for name, version in record.versions.items()}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield f"Software: {listed}. The random seed was {recipe.last.seed}."
