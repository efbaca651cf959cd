"""Reasons to doubt a score: copies, a column that leaks the label, and confounders."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from medclf.assess.alone import predict_alone, predict_together, rank_columns
from medclf.assess.protocols import DEFAULT_FOLDS, Division, divide
from medclf.assess.scorer import Scorer
from medclf.assess.scoring import Predictions, Scores, class_numbers
from medclf.assess.settings import Protocol
from medclf.core.dataset import FINGERPRINT, Dataset, is_audited
from medclf.core.errors import abridge
from medclf.core.groups import row_bytes
from medclf.core.media import IMAGES
from medclf.core.metrics import Floats, Ints

GIVES_AWAY = 0.95  # the balanced accuracy of one predictor
CLOSE = 0.75  # a confounder's share of the model's lead over chance
MOST_STRATA = 8
MOST_CONFOUNDERS = 50
PICTURES = "copied pictures"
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
    """All audits of one evaluation. `predictors` holds the strongest single columns.

    Scores are judged without the tiny classes, which no column can be shown to predict.
    """

    copies: Copies | None
    predictors: dict[str, Scores]
    confounders: list[Confounder]
    together: Confounder | None  # all of two confounders or more
    not_run: dict[str, str]  # why, for each audit that applies and could not be done in full

    @property
    def giveaways(self) -> dict[str, Scores]:
        """The predictors that alone give the label away."""
        return {
            name: scores
            for name, scores in self.predictors.items()
            if scores.of_sizeable("balanced_accuracy").value >= GIVES_AWAY and _leads(scores, "auc")
        }


def audit(data: Dataset, division: Division, model: Scores, *, skipped: str = "") -> Audits:
    """Audit the scores of `model` on `division.tested`. The column `skipped` is no confounder."""
    copies, not_run = _copies(data, _sides(data, division)), {}
    if unseen := _unseen_pictures(data):
        not_run[PICTURES] = (
            f"{unseen:,} of the {len(data):,} pictures could not be read where the table says "
            "they are. Put them back, or make the table again"
        )
    meta = filter(is_audited, data.rows.columns)
    # Scores within sites owe nothing to a column that only differs between them.
    parts = (
        [fold.test for fold in division.folds] if division.kind == "leave-out" else [slice(None)]
    )
    varying = [
        name
        for name in meta
        if name != skipped and any(data.rows[name][part].n_unique() > 1 for part in parts)
    ]
    if np.isnan(model.value("auc")) or len(np.unique(data.groups)) < 2:
        applying = ["single predictors"] * bool(data.columns) + ["confounders"] * bool(varying)
        why = "it takes patients of two classes who were tested by one model"
        return Audits(copies, {}, [], None, not_run | dict.fromkeys(applying, why))
    if untried := varying[MOST_CONFOUNDERS:]:
        not_run["confounders"] = (
            f"only the first {MOST_CONFOUNDERS} were tried, and not {abridge(untried)}"
        )

    judge, described, columns, each = _Judge(data, division, model), [], [], []
    for name in varying[:MOST_CONFOUNDERS]:
        values, levels = _coded(data.rows[name])
        columns.append(values)
        each.append(judge.predict(values, nominal=levels is not None))
        alone, strata = judge.scores(each[-1]), _strata(values[division.tested], levels, model)
        described.append(Confounder(name, alone, _comes_close(alone, model), strata))
    together = None
    if len(described) > 1:
        joint = judge.scores(predict_together(columns, each, judge.truth, judge.splits))
        together = Confounder("all together", joint, _comes_close(joint, model), {})
    described.sort(key=lambda confounder: -confounder.alone.lead("auc"))
    return Audits(copies, judge.strongest_predictors(), described, together, not_run)


class _Judge:
    """Scores columns: on the model's own folds when they are few, else on ten."""

    def __init__(self, data: Dataset, division: Division, model: Scores) -> None:
        self.data, self.seed = data, model.resampler.seed
        self.truth = class_numbers(data.y, model.outcome.classes)
        first = replace(division, folds=[fold for fold in division.folds if fold.repeat == 0])
        if not division.trains or len(first.folds) > _MOST_SHARED_FOLDS:
            first = divide(Protocol(folds=DEFAULT_FOLDS), data, seed=self.seed)
        self.scorer = Scorer(data, first, model.outcome, self.seed)
        # Classes weigh the same, so the few rows of a tiny one would outvote all around them.
        self.learnt = model.sizeable[self.truth]
        self.splits = [(f.train[self.learnt[f.train]], f.test) for f in self.scorer.whole.folds]

    def predict(self, values: Floats, *, nominal: bool) -> Floats:
        classes = len(self.scorer.outcome.classes)
        return predict_alone(values, self.truth, classes, self.splits, nominal=nominal)

    def scores(self, probabilities: Floats) -> Scores:
        predicted = probabilities.argmax(axis=1)
        return self.scorer(Predictions(self.scorer.truth, predicted, probabilities))

    def strongest_predictors(self) -> dict[str, Scores]:
        data, scored = self.data, {}
        if not data.columns:
            return {}
        truth = np.where(self.learnt, self.truth, -1)
        for index in rank_columns(data.X, truth, data.groups, seed=self.seed)[:_SUSPECTS]:
            column = data.columns[index]
            found = self.predict(data.X[:, index], nominal=column.values is not None)
            scored[column.name] = self.scores(found)
        return dict(sorted(scored.items(), key=lambda pair: -pair[1].lead("balanced_accuracy")))


def _unseen_pictures(data: Dataset) -> int:
    """The rows that are of a picture, and lack the fingerprint by which its copies are found."""
    rows = data.rows
    if FINGERPRINT in rows:
        return rows[FINGERPRINT].null_count()
    if "path" not in rows or "meta_recording" in rows:
        return 0
    return sum(path.lower().endswith(IMAGES.suffixes) for path in rows["path"].drop_nulls())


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
    found = scores.of_sizeable(metric)
    return scores.lead(metric) > max(found.value - found.low, _LEAST_LEAD)


def _comes_close(alone: Scores, model: Scores) -> bool:
    """Whether it nears the model's lead by one measure, and has half of it by the other."""
    metrics = ("auc", "balanced_accuracy")
    return all(alone.lead(name) >= model.lead(name) / 2 for name in metrics) and any(
        alone.lead(name) >= CLOSE * model.lead(name) and _leads(alone, name) for name in metrics
    )
