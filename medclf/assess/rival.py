"""A model against a score that is already in use, such as a risk score in a column of the table."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from medclf.assess.intervals import Estimate
from medclf.assess.protocols import Division
from medclf.assess.scoring import Scores
from medclf.assess.sites import scores_of
from medclf.core.dataset import BASELINE, KEY, Dataset, is_audited
from medclf.core.errors import InputError, abridge
from medclf.core.metrics import Floats


@dataclass(frozen=True)
class Rival:
    """Both AUCs and their paired difference, on the tested samples that have the score."""

    name: str
    auc: Estimate
    model_auc: Estimate
    difference: Estimate  # the model's less the score's
    lower_is_positive: bool
    lacking: int  # tested samples without the score


def rival_column(data: Dataset, name: str) -> pl.Series:
    """The score of each row, under the name that the data set has for it."""
    if data.positive is None:
        raise InputError(
            f"--against needs two classes, and there are {len(data.classes)}. Set one against the "
            "rest with --positive."
        )
    predictors = [column.name for column in data.columns]
    spellings = [_plain(prefix + name) for prefix in ("meta_", KEY, "")]
    names = [*filter(lambda column: column.startswith("meta_"), data.rows.columns), *predictors]
    found = next((column for column in names if _plain(column) in spellings), None)
    if found is None:
        known = abridge([*predictors, *filter(is_audited, data.rows.columns)], 30)
        raise InputError(f"--against {name}: there is no such column among {known}.")
    if found in data.rows.columns:
        cells = data.rows[found]
    else:
        index = predictors.index(found)
        cells = pl.Series(found, data.X[:, index], nan_to_null=True)
        if levels := data.columns[index].values:
            cells = pl.Series(found, levels).gather(cells.cast(pl.Int64))
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if len(words := cells.filter(numbers.is_null()).drop_nulls()) or not numbers.count():
        holds = f"holds '{words[0]}'" if len(words) else "is empty"
        raise InputError(f"--against {name}: the column {holds}. Give a column of numbers.")
    return numbers


def usual_rival(data: Dataset) -> tuple[str, pl.Series] | tuple[None, None]:
    """The title and values of the baseline that the table brings, such as a region's volume.

    With several classes, or beside another rival, it is scored among the confounders instead.
    """
    for cells in data.rows.select(f"^{BASELINE}.+$") if data.positive else ():
        if (numbers := cells.cast(pl.Float64, strict=False)).count():
            return f"{cells.name.removeprefix(BASELINE)} alone", numbers
    return None, None


def _plain(name: str) -> str:
    return name.casefold().replace(" ", "_")


def compare_with_rival(
    name: str, values: Floats, division: Division, model: Scores, optimism: float
) -> Rival:
    """Rank the same pairs of samples by `values`, one for each row of the data set.

    The score is read in the direction that favours it, and the model's AUC is less its `optimism`.
    """
    lacking = int(np.isnan(values[np.unique(division.tested)]).sum())
    values = values[division.with_companions.tested]
    if not (known := np.flatnonzero(~np.isnan(values))).size:
        raise InputError(f"--against {name}: the column is empty for all tested samples.")
    predictions, outcome = model.paired.predictions.take(known), model.outcome
    resampler = model.paired.resampler.take(known)
    own = scores_of(predictions, outcome, resampler)
    ranks = np.unique(values[known], return_inverse=True)[1] / len(known)
    readings = [
        scores_of(
            replace(predictions, probabilities=np.column_stack([p, p])), outcome, resampler.fixed()
        )
        for p in (ranks, 1 - ranks)
    ]
    lower = readings[0].value("auc") < 0.5
    return Rival(
        name=name,
        auc=readings[lower].estimate("auc"),
        model_auc=own.estimate("auc").less(optimism),
        difference=own.less(readings[lower], "auc").less(optimism),
        lower_is_positive=lower,
        lacking=lacking,
    )
