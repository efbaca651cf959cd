"""Units: the recordings and patients that samples belong to, and the class of each."""

from typing import NamedTuple

import numpy as np
import polars as pl

from medclf.core.classes import REST
from medclf.core.dataset import RECORDING, RECORDING_LABEL, SEGMENT, UNSURE, Dataset
from medclf.core.folds import class_counts
from medclf.core.groups import value_numbers

LEVELS = {"recording": RECORDING, "patient": "patient"}
EVENT = "event"  # in SEGMENT: a stretch that a labeller marked, which a new recording will not have
UNKNOWN = -1


class Units(NamedTuple):
    """Labelled units of one level.

    `rule` gives both a unit's class and its verdict. It is "mean" where all its samples have one
    label. Else it is "any" (ill if any sample is, with its commonest disease), or "commonest"
    where no class is known to be the healthy one.
    """

    numbers: np.ndarray  # of each sample's unit, from 0
    pooled: np.ndarray  # whether each sample takes part in its unit's verdict
    truth: np.ndarray  # the index of each unit's class, or UNKNOWN
    rule: str


def unit_numbers(rows: pl.DataFrame, level: str, persons: np.ndarray | None = None) -> np.ndarray:
    """Each sample's unit, from 0. Two patients may each have a recording of the same name."""
    if persons is None and "patient" in rows:
        named = rows["patient"].cast(pl.String)
        persons = value_numbers(named if level == "patient" else named.fill_null(""))
    numbers = 0 if persons is None else persons * 2 * len(rows)
    if level != "patient":
        numbers = numbers + value_numbers(rows[LEVELS[level]])
    return np.unique(numbers, return_inverse=True)[1]


def is_event(rows: pl.DataFrame) -> np.ndarray:
    """Whether each sample was marked by a labeller."""
    if SEGMENT not in rows:
        return np.zeros(len(rows), bool)
    return rows[SEGMENT].cast(pl.String).eq_missing(EVENT).to_numpy()


def is_sure(rows: pl.DataFrame) -> np.ndarray:
    """Whether each sample's label can be learned from, and scored against."""
    if UNSURE not in rows:
        return np.ones(len(rows), bool)
    return rows[UNSURE].cast(pl.String).str.to_lowercase().ne_missing("true").to_numpy()


def is_pooled(rows: pl.DataFrame, numbers: np.ndarray) -> np.ndarray:
    """Whether each sample takes part in its unit's verdict: events do only if it has no others."""
    events = is_event(rows)
    return ~events | (np.bincount(numbers, ~events) == 0)[numbers]


def units_of(data: Dataset, level: str, rule: str | None = None) -> Units:
    """The units of a level that the data has, under `rule` or the one that their labels need."""
    numbers = unit_numbers(data.rows, level, data.persons)
    own, truth = _numbered(data.y, data.classes), _numbered(_told(data), data.classes)
    if rule is None:
        mixed = np.count_nonzero(class_counts(own, numbers, len(data.classes)), axis=1) > 1
        vary = mixed.any() or (truth != own)[truth != UNKNOWN].any()
        rule = "mean" if not vary else "commonest" if data.healthy is None else "any"
    counts = class_counts(truth + 1, numbers, len(data.classes) + 1)[:, 1:].astype(float)
    if rule == "any" and data.healthy is not None:
        healthy = counts[:, data.classes.index(data.healthy)]
        healthy.clip(max=0.5, out=healthy)  # below any disease that occurs
    classes = np.where(counts.any(axis=1), counts.argmax(axis=1), UNKNOWN)
    return Units(numbers, is_pooled(data.rows, numbers), classes, rule)


def all_units(data: Dataset) -> dict[str, Units]:
    """The units of each level that the data has."""
    return {level: units_of(data, level) for level in levels_in(data.rows)}


def levels_in(rows: pl.DataFrame) -> list[str]:
    """The levels at which some unit holds several samples."""
    return [
        level
        for level, column in LEVELS.items()
        if column in rows and rows[column].drop_nulls().is_duplicated().any()
    ]


def _told(data: Dataset) -> np.ndarray:
    """What each sample says of its unit: its recording's label where there is one, else its own."""
    if RECORDING_LABEL not in data.rows:
        return data.y
    labels = data.rows[RECORDING_LABEL].cast(pl.String).fill_null(pl.Series(data.y))
    told = labels.to_numpy().astype(str)
    if data.subclasses is None:
        return told
    return np.where(np.isin(told, data.subclasses) & (told != data.positive), REST, told)


def _numbered(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    names, which = np.unique(labels, return_inverse=True)
    return np.array([classes.index(n) if n in classes else UNKNOWN for n in names])[which]
