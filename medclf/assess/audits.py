"""Reasons to doubt a score: copies, a column that leaks the label, and confounders."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from medclf.assess.alone import predict_alone, rank_columns
from medclf.assess.intervals import Resampler
from medclf.assess.protocols import DEFAULT_FOLDS, Division
from medclf.assess.scoring import Outcome, Predictions, Scores, class_numbers
from medclf.core import folds
from medclf.core.dataset import Dataset, is_audited
from medclf.core.groups import row_bytes
from medclf.core.metrics import Floats, Ints

GIVES_AWAY = 0.95  # the balanced accuracy of one predictor
CLOSE = 0.75  # a confounder's share of the model's lead over chance
MOST_STRATA = 8
MOST_CONFOUNDERS = 50
_SUSPECTS = 5
_LEAST_LEAD = 0.05
_MOST_SHARED_FOLDS = 20


@dataclass(frozen=True)
class Copies:
    """Counts of rows that repeat an earlier row's values or image."""

    repeated: int
    across_folds: int  # of them, in other people, who were not kept together
    conflicting: int  # of them, with another label


@dataclass(frozen=True)
class Confounder:
    """What a describing column scores alone, and the model's scores inside its groups."""

    name: str
    alone: Scores
    close: bool
    strata: dict[str, Scores]


@dataclass(frozen=True)
class Audits:
    """All audits of one evaluation. `predictors` holds the strongest single columns."""

    copies: Copies | None
    predictors: dict[str, Scores]
    confounders: list[Confounder]

    @property
    def giveaways(self) -> dict[str, Scores]:
        """The predictors that alone give the label away."""
        return {
            name: scores
            for name, scores in self.predictors.items()
            if scores.value("balanced_accuracy") >= GIVES_AWAY and _leads(scores, "auc")
        }


def audit(data: Dataset, division: Division, model: Scores) -> Audits:
    """Audit the scores of `model` on `division.tested`."""
    copies = _copies(data, _sides(data, division))
    if len(np.unique(data.groups)) < 2:
        return Audits(copies, {}, [])

    judge = _Judge(data, division, model.outcome, model.resampler.seed)
    meta = filter(is_audited, data.rows.columns)
    varying = [name for name in meta if data.rows[name].n_unique() > 1]
    described = []
    for name in varying[:MOST_CONFOUNDERS]:
        values, levels = _coded(data.rows[name])
        alone = judge.scores(values, nominal=levels is not None)
        strata = _strata(values[division.tested], levels, model)
        described.append(Confounder(name, alone, _comes_close(alone, model), strata))
    described.sort(key=lambda confounder: -confounder.alone.value("auc"))
    return Audits(copies, judge.strongest_predictors(), described)


class _Judge:
    """Scores single columns: on the model's own folds when they are few, else on ten."""

    def __init__(self, data: Dataset, division: Division, outcome: Outcome, seed: int) -> None:
        self.data, self.outcome, self.seed = data, outcome, seed
        self.truth = class_numbers(data.y, outcome.classes)
        self.splits = [(fold.train, fold.test) for fold in division.folds if fold.repeat == 0]
        shared = division.trains and division.kind != "leave-out"
        if not shared or len(self.splits) > _MOST_SHARED_FOLDS:
            self.splits = folds.splits(data.y, data.groups, DEFAULT_FOLDS, seed=seed)
        self.tested = np.concatenate([test for _, test in self.splits])
        self.resampler = Resampler(
            data.groups[self.tested], seed=seed, crossed=len(self.splits) > 1
        )

    def scores(self, values: Floats, *, nominal: bool) -> Scores:
        classes = len(self.outcome.classes)
        found = predict_alone(values, self.truth, classes, self.splits, nominal=nominal)
        predictions = Predictions(self.truth[self.tested], found.argmax(axis=1), found)
        return Scores(predictions, self.outcome, self.resampler)

    def strongest_predictors(self) -> dict[str, Scores]:
        data = self.data
        if not data.columns:
            return {}
        suspects = rank_columns(data.X, self.truth, data.groups, seed=self.seed)[:_SUSPECTS]
        scored = [
            (column.name, self.scores(data.X[:, index], nominal=column.values is not None))
            for index, column in ((index, data.columns[index]) for index in suspects)
        ]
        return dict(sorted(scored, key=lambda pair: -pair[1].value("balanced_accuracy")))


def _sides(data: Dataset, division: Division) -> Ints:
    """Numbers that differ between two rows when one is tested by a model trained on the other."""
    if division.repeats > 1 or not division.trains:
        return data.groups
    sides = np.full(len(data), -1)
    sides[division.tested] = division.fold_numbers
    return sides


def _copies(data: Dataset, sides: Ints) -> Copies | None:
    if data.columns:
        keys = row_bytes(data.X)
    elif "meta_digest" in data.rows.columns and "meta_recording" not in data.rows.columns:
        keys = data.rows["meta_digest"].to_numpy().astype(str)
    else:
        return None
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    first = firsts[kinds]
    return Copies(
        len(data) - len(firsts),
        int((sides != sides[first]).sum()),
        int((data.y != data.y[first]).sum()),
    )


def _coded(column: pl.Series) -> tuple[Floats, list[str] | None]:
    """A column as numbers, or as codes with their names. Missing values are NaN."""
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and numbers.n_unique() > MOST_STRATA:
        values = numbers.to_numpy()
        return np.where(np.isfinite(values), values, np.nan), None
    return text.rank("dense").cast(pl.Float64).to_numpy() - 1, sorted(set(text.drop_nulls()))


def _strata(values: Floats, levels: list[str] | None, model: Scores) -> dict[str, Scores]:
    """The model's scores in each third of a number, or in the commonest values of a name.

    A value that only one patient has could identify them, so it is not named.
    """
    known = ~np.isnan(values)
    members = {}
    if levels is None and known.any():
        # Each patient's value counts once, or those with many samples would fill a third alone.
        once = np.unique(np.column_stack([model.resampler.patients, values])[known], axis=0)
        low, high = np.quantile(once[:, 1], [1 / 3, 2 / 3])
        members = {
            f"up to {low:.4g}": values <= low,
            f"{low:.4g} to {high:.4g}": (low < values) & (values <= high),
            f"over {high:.4g}": values > high,
        }
    elif levels is not None:
        codes = np.where(known, values, len(levels)).astype(np.int64)
        patients = model.resampler.patients_in(codes, len(levels) + 1)[:-1]
        common = np.argsort(-patients, kind="stable")[:MOST_STRATA]
        shown = np.sort(common[patients[common] > 1])
        members = {levels[code]: codes == code for code in shown}
        members["(others)"] = known & ~np.isin(codes, shown)
    members["(missing)"] = ~known
    strata = {name: np.flatnonzero(inside) for name, inside in members.items() if inside.any()}
    return {name: model.take(rows) for name, rows in strata.items()} if len(strata) > 1 else {}


def _leads(scores: Scores, metric: str) -> bool:
    """Whether a score is above chance by more than its uncertainty, and by enough to matter."""
    found = scores.estimate(metric)
    return scores.lead(metric) > max(found.value - found.low, _LEAST_LEAD)


def _comes_close(alone: Scores, model: Scores) -> bool:
    """Whether it nears the model's lead by one measure, and has half of it by the other."""
    metrics = ("auc", "balanced_accuracy")
    return all(alone.lead(name) >= model.lead(name) / 2 for name in metrics) and any(
        alone.lead(name) >= CLOSE * model.lead(name) and _leads(alone, name) for name in metrics
    )
