"""Labelled samples, as everything that learns or scores sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from medclf.core.classes import healthy_class

if TYPE_CHECKING:
    import polars as pl

REDUCED = "meta_reduced"  # marks the output of `reduce`, also when its recipe is lost
STAMP = "meta_settings"  # how the row was measured; see `stamps`
PATIENT_FROM = "meta_patient_from"  # option, labels, header, name or folder; or none
FINGERPRINT = "meta_fingerprint"  # of a picture, to find its copies by
KEY = "meta_key_"  # before the name of a column that may identify someone
RECORDING = "meta_recording"
RECORDING_LABEL = "meta_recording_label"  # the class of the whole recording, where it has its own
SEGMENT = "meta_segment"  # how a sample was cut from its recording: event or window
UNSURE = "meta_unsure"  # true where the label is a guess: judged, but neither taught nor scored
SOURCE = "meta_source"  # while predicting: the file that a sample's own file was made from
# Text columns in which a step gives a reason for doubt.
CAUTION = "meta_caution"  # the sample keeps its verdict
UNFIT = "meta_unfit"  # it gets none, and is not trained on
RETEST = "meta_retest_"  # before the name of a predictor, for a second measurement of it
BASELINE = "meta_baseline_"  # before the name of a number to set each model beside
_BOOKKEEPING = (
    "meta_digest", REDUCED, STAMP, PATIENT_FROM, FINGERPRINT, KEY, RECORDING_LABEL, CAUTION, UNFIT,
    UNSURE, SOURCE, RETEST,
)  # fmt: skip


def is_bookkeeping(column: str) -> bool:
    """Whether a column serves only to tell samples and people apart."""
    return column.startswith(_BOOKKEEPING)


def is_audited(column: str) -> bool:
    """Whether a column describes the samples, and so may be a confounder."""
    describes = column.startswith("meta_") and not is_bookkeeping(column)
    return describes and column not in (RECORDING, SEGMENT)


@dataclass(frozen=True)
class Column:
    """A predictor. A nominal one lists its `values`, and `X` holds indices into them.

    The other fields say how its cells were written. A model reads new tables by them.
    """

    name: str
    values: tuple[str, ...] | None = None
    unit: str | None = field(default=None, compare=False)  # "" if the table named none
    decimal: str | None = field(default=None, compare=False)  # "." or ",", if the table showed it
    thousands: str | None = field(default=None, compare=False)  # the mark, if cells had one
    missing: tuple[str, ...] = field(default=(), compare=False)  # what --missing made a gap


def numbered_columns(count: int) -> tuple[Column, ...]:
    """Numeric columns `x1`, `x2`, ... for an array that came without names."""
    return tuple(Column(f"x{index + 1}") for index in range(count))


@dataclass(frozen=True, kw_only=True)
class People:
    """What is known of who is whose in a data set, in words that name no one."""

    sentence: str = ""  # what was found, and on what evidence
    known: bool = True  # false when rows had to be taken as independent
    source: str = ""  # what joined the rows, such as "the first part of `patient_id`"
    guessed: bool = False  # whether only their folders say so, which may be slices or scans
    keys: tuple[str, ...] = ()  # each key that did, to be trusted in a test set
    column: str = "patient"  # what the input called the patient
    copied_pictures: int | None = None  # pictures that repeat another; None without pictures


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """`n` samples with one label each."""

    X: np.ndarray  # (n, p) float64 with NaN for missing; for images, (n,) absolute paths
    columns: tuple[Column, ...]  # empty for images
    rows: pl.DataFrame  # id, label, and whichever exist of patient, split, path and meta_*
    y: np.ndarray  # (n,) class names
    groups: np.ndarray  # (n,) integers; a patient, and copies of one sample, share one
    persons: np.ndarray | None = None  # (n,) integers, where anything names the patients
    people: People = People()
    looks: np.ndarray | None = None  # (n, d) numbers that describe each image
    classes: tuple[str, ...]  # sorted; those of the whole table, even after `take`
    positive: str | None = None  # with two classes
    guessed: bool = False  # whether `positive` is only the rarer, as no name tells the disease
    subclasses: np.ndarray | None = None  # the labels before --positive merged them
    declared: tuple[str, ...] | None = None  # the classes as an ARFF header lists them
    target: str = "label"  # the column that the labels came from
    # `X` and `columns` as each candidate reads them, by the step that opens its input.
    views: Mapping[str | None, tuple[np.ndarray, tuple[Column, ...]]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def measures(self) -> np.ndarray:
        """The (n, d) numbers by which samples are alike or not."""
        return self.X if self.looks is None else self.looks

    @property
    def healthy(self) -> str | None:
        """The class that is known to mean no disease."""
        return None if self.guessed else healthy_class(self.classes, self.positive)

    @property
    def patients(self) -> int | None:
        """How many patients there are, if anything names them."""
        return None if self.persons is None else len(np.unique(self.persons))

    def seen_by(self, view: str | None) -> Dataset:
        """The samples as a model sees them whose input is opened with that step."""
        X, columns = self.views.get(view, (self.X, self.columns))
        return replace(self, X=X, columns=columns)

    def take(self, index: np.ndarray) -> Dataset:
        """The samples at the given row numbers."""
        return replace(
            self,
            X=self.X[index],
            views={},
            rows=self.rows[index],
            y=self.y[index],
            groups=self.groups[index],
            persons=None if self.persons is None else self.persons[index],
            looks=None if self.looks is None else self.looks[index],
            subclasses=None if self.subclasses is None else self.subclasses[index],
        )
