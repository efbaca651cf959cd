"""A study for programs: the content of `metrics.json` and of the prediction files."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from medclf.assess.audits import PICTURES
from medclf.assess.evaluation import Result, Study
from medclf.assess.intervals import Estimate
from medclf.assess.levels import Level
from medclf.assess.scoring import Scores
from medclf.assess.sites import SiteScores
from medclf.assess.trials import Candidate
from medclf.core.dataset import RECORDING
from medclf.core.settings import Json
from medclf.core.verdicts import NO_VERDICT, Verdicts


def _number(value: float) -> float | None:
    return value if np.isfinite(value) else None


def _estimate(estimate: Estimate) -> dict[str, float | None]:
    return {part: _number(value) for part, value in vars(estimate).items()}


def _estimates(estimates: Mapping[str, Estimate]) -> Json:
    return {name: _estimate(estimate) for name, estimate in estimates.items()}


def _brief(scores: Scores) -> Json:
    return {n: _estimate(scores.estimate(n)) for n in ("accuracy", "balanced_accuracy", "auc")}


def _in_full(scores: Scores) -> Json:
    return {
        "metrics": _estimates(scores.overall),
        "macro": _estimates(scores.macro),
        "per_class": {name: _estimates(found) for name, found in scores.per_class.items()},
        "confusion": scores.confusion.tolist(),
    }


def _doubts(verdicts: Verdicts) -> Json:
    return {
        "cautions": int(np.sum(verdicts.cautions != "")),
        "no_verdict": int(np.sum(verdicts.called == NO_VERDICT)),
    }


def _identity(candidate: Candidate) -> dict[str, str]:
    setting = {"setting": candidate.setting} if candidate.setting else {}
    return {"model": candidate.plan.model, "reduce": candidate.plan.reduce, **setting}


def _result(study: Study, result: Result) -> Json:
    record: Json = _identity(result.candidate) | _in_full(result.scores)
    record["rank"] = study.ranking.index(result) + 1
    record["dimensions"] = result.dimensions
    record |= _doubts(result.verdicts)
    record["levels"] = {
        level.name: _in_full(scores := result.levels[level.name])
        | _doubts(result.pooled[level.name])
        | {"baseline": _estimates(scores.baseline)}
        for level in study.levels
    }
    if test := result.comparison:
        record["against_best"] = {
            "difference": _estimate(test.difference),
            "auc_difference": _estimate(test.auc_difference),
            "p": _number(test.p),
            "p_adjusted": _number(test.p_adjusted),
        }
    if study.data.positive or result is study.best:
        record["calibration"] = {n: _estimates(vars(c)) for n, c in result.calibration.items()}
    if isinstance(scores := result.scores, SiteScores):
        record["mean_over_sites"] = {
            name: _estimate(scores.of_mean(name)) for name in scores.overall
        }
    return record


def _audits(study: Study) -> Json:
    audits, pictures = study.audits, study.data.people.copied_pictures
    together = audits.together
    return {
        "duplicates": audits.copies and vars(audits.copies),
        "near_identical_images": pictures or (None if PICTURES in audits.not_run else pictures),
        "not_run": audits.not_run,
        "confounders_together": together and _brief(together.alone) | {"close": together.close},
        "predictors": {
            name: {"alone": _brief(scores), "gives_away": name in audits.giveaways}
            for name, scores in audits.predictors.items()
        },
        "confounders": {
            confounder.name: {
                "alone": _brief(confounder.alone),
                "close": confounder.close,
                "groups": {name: _brief(scores) for name, scores in confounder.strata.items()},
            }
            for confounder in audits.confounders
        },
    }


def study_record(study: Study) -> Json:
    """Everything measured but the training times, so that the same seed gives the same record."""
    division = study.division
    record = {
        "results": [_result(study, result) for result in study.results],
        "classes": study.outcome.classes,
        "positive": study.data.positive,
        "protocol": {
            "kind": division.kind,
            "folds": len(division.folds) // division.repeats,
            "repeats": division.repeats,
            "by_patient": study.has_patients,
            "samples": len(study.tested),
            "patients": study.patients,
            "groups": len(np.unique(study.tested.groups)),
            "people": study.data.people.sentence,
        },
        "metric": study.metric,
        "headline": _estimates(study.headline),
        "baseline": _estimates(study.baseline),
        "accuracy_over_baseline": _estimate(study.over_largest_class),
        "audits": _audits(study),
    }
    if study.picked:
        record["best"] = _identity(study.best.candidate) | {"corrected": _estimate(study.picked)}
    if rival := study.rival:
        record["against"] = {
            name: _estimate(part) if isinstance(part, Estimate) else part
            for name, part in vars(rival).items()
        }
    if events := study.events:
        record["events"] = vars(events) | {"per_predictor": events.per_predictor}
    if study.selection:
        record["selection"] = study.selection
    if test := study.permutation:
        record["permutation"] = {
            "p": test.p,
            "scores": pl.Series(test.scores).fill_nan(None).to_list(),
        }
    if study.leaky:
        record["leaky"] = _estimates(study.leaky.overall)
    return record


def sample_predictions(study: Study) -> pl.DataFrame:
    """One row for each tested sample and candidate, in the order of the input."""
    order = study.division.in_row_order
    frames = [_frame(study, result, None)[order] for result in study.results]
    return pl.concat(frames)


def level_predictions(study: Study) -> dict[str, pl.DataFrame]:
    """The same for each level above the sample, by its name."""
    return {
        level.name: pl.concat(_frame(study, result, level) for result in study.results)
        for level in study.levels
    }


def _frame(study: Study, result: Result, level: Level | None) -> pl.DataFrame:
    """The predictions for the units of a level, or without one for the samples."""
    if level is None:
        division, found, truth = study.division, result.verdicts, result.scores.predictions.truth
        firsts, keys = np.arange(len(truth)), {"id": "id"}
    else:
        division, found, truth = level.scorer.whole, result.pooled[level.name], level.truth
        firsts, keys = level.firsts, {"recording": RECORDING} if level.name == "recording" else {}
    rows = study.data.rows[division.tested[firsts]]
    classes = pl.Series(study.outcome.classes)
    columns: dict[str, pl.Series | pl.Expr] = {name: rows[column] for name, column in keys.items()}
    columns["patient"] = rows["patient"] if study.has_patients else pl.lit(None, pl.String)
    columns["label"] = classes[truth]
    columns |= {name: pl.lit(text) for name, text in _identity(result.candidate).items()}
    if division.repeats > 1:
        columns["repeat"] = pl.Series(division.repeat_numbers[firsts] + 1)
    columns["fold"] = pl.Series([fold.name for fold in division.folds])[
        division.fold_numbers[firsts]
    ]
    columns |= {column.name: column for column in found.columns(study.outcome.classes)}
    return pl.select(column.alias(name) for name, column in columns.items())
