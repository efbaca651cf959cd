"""Keeping a test set apart from the training set, which the record beside a model remembers.

The record holds what the samples were called and a sketch of each, from which no value can be read
back. The search for people then runs on both sets together.
"""

import hashlib
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import polars as pl

from medclf.core import groups
from medclf.core.dataset import FINGERPRINT, KEY, PATIENT_FROM, Dataset
from medclf.core.errors import InputError, abridge
from medclf.core.events import warn
from medclf.core.settings import Json
from medclf.io.pseudonyms import key_marks
from medclf.study.clues import Clues
from medclf.study.copies import CHANCE_TWINS, chance_twins
from medclf.study.neighbours import Scaling, random_directions
from medclf.study.people import find_people

SKETCH_BITS = 128
# Equal rows count as one measurement only in a table with some columns of many values.
MEASURED_COLUMNS, MEASURED_VALUES = 3, 20
_NAMING = ("id", "patient", "meta_recording", "meta_digest", FINGERPRINT, PATIENT_FROM)
_REMEDY = "Test on other patients, or give the model alone to cross-validate its recipe."


@dataclass(frozen=True)
class TrainingRecord:
    """What is remembered of a training set."""

    samples: pl.DataFrame  # see `_samples`
    scaling: Scaling
    keys: tuple[str, ...]  # those that joined its rows
    patient_column: str

    @classmethod
    def of(cls, datasets: list[Dataset]) -> Self:
        """Remember the samples that a model was fitted to, given as a data set for each label."""
        first = datasets[0]
        scaling = Scaling.of(first.measures)
        samples = pl.concat([_samples(data, scaling) for data in datasets], how="diagonal")
        if len(datasets) > 1:
            samples = samples.unique(["id", "sketch"], keep="first", maintain_order=True)
        keys = tuple(dict.fromkeys(key for data in datasets for key in data.people.keys))
        # A column whose values recur, and that was no key, will be none in a test set.
        telling = [
            column.name
            for column in samples
            if not column.name.startswith(KEY)
            or 2 * column.n_unique() > len(column)
            or any(f"`{column.name.removeprefix(KEY)}`" in key for key in keys)
        ]
        return cls(samples.select(telling), scaling, keys, first.people.column)

    def to_json(self) -> Json:
        """As the record beside a model holds it."""
        return vars(self) | {
            "samples": {column.name: column.to_list() for column in self.samples},
            "scaling": asdict(self.scaling),
        }

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        """The inverse of `to_json`."""
        samples = pl.DataFrame(stored["samples"], dict.fromkeys(stored["samples"], pl.String))
        keys = tuple(stored["keys"])
        return cls(samples, Scaling(**stored["scaling"]), keys, stored["patient_column"])


def _samples(data: Dataset, scaling: Scaling) -> pl.DataFrame:
    """Text columns: the names of each sample, its class and group, and hashes of its values."""
    names = [c for c in data.rows if c.name in _NAMING or c.name.startswith(KEY)]
    points = scaling.points(data.measures, data.columns)
    signs = np.packbits(points @ random_directions(points.shape[1], SKETCH_BITS) > 0, axis=1)
    columns = {
        "label": data.y,
        "group": data.groups,
        "sketch": [row.tobytes().hex() for row in signs],
    }
    if data.columns:
        rows = groups.row_bytes(data.X).tolist()
        columns["row"] = [hashlib.blake2b(row, digest_size=8).hexdigest() for row in rows]
        columns["measured"] = _measured(data.X).astype(np.int8)
    return pl.DataFrame(names).with_columns(pl.DataFrame(columns)).cast(pl.String)


def _measured(X: np.ndarray) -> np.ndarray:
    """Whether each row is a measurement that no other person would give."""
    varied = sum(len(np.unique(column[:2000])) > MEASURED_VALUES for column in X.T)
    if varied < MEASURED_COLUMNS:
        return np.zeros(len(X), bool)
    return chance_twins(X, np.arange(len(X))) < CHANCE_TWINS


def apart_from_training(
    data: Dataset, known: TrainingRecord, name: str, *, external: bool
) -> Dataset:
    """Refuse a test set that shares people or files with training; drop its odd copied row."""
    tested = _samples(data, known.scaling)
    if not external:
        _check_comparable(known.samples, tested, name)
    both = pl.concat(
        [
            known.samples.with_columns(split=pl.lit("train")),
            tested.with_columns(split=pl.lit("test")),
        ],
        how="diagonal",
    )
    found = find_people(_clues(both, known, external=external), trusted=known.keys)
    count = len(known.samples)

    def shared(numbers: np.ndarray) -> np.ndarray:
        return np.isin(numbers[count:], numbers[:count])

    declare = f"{_REMEDY} If equal names are other people, give --external."
    if found.persons is not None and found.patients is not None and shared(found.persons).any():
        same = shared(found.persons)
        raise InputError(
            f"{name} shares {len(np.unique(found.persons[count:][same])):,} patient(s) with the "
            f"training set ({abridge(found.patients[count:].filter(same).unique().sort())}), by "
            f"{found.people.source}. {declare}"
        )
    if (same := shared(found.copies)).any():
        raise InputError(
            f"{name} shares {same.sum():,} source file(s) with the training set, as they were or "
            f"flipped, resized or saved again ({abridge(data.rows['id'].filter(same), 3)}). "
            f"{_REMEDY}"
        )
    if shared(found.groups).any():
        raise InputError(
            f"{name} shares patients with the training set: in both together, "
            f"{found.people.source}. {declare}"
        )
    return _without_training_rows(data, known.samples, tested, name) if data.columns else data


def _check_comparable(training: pl.DataFrame, tested: pl.DataFrame, name: str) -> None:
    if "patient" not in training:
        return
    if "patient" not in tested:
        warn("The test set names no patients, so it may share some with the training set.")
        return
    ours, theirs = (key_marks(side["patient"].unique()) for side in (training, tested))
    if ours and theirs and len(ours | theirs) > 1:
        raise InputError(
            f"The DICOM pseudonyms of {name} were made under another key than those of the "
            "training set, so shared patients cannot be found. Make both under one key, or give "
            "--external if these are other people."
        )


def _clues(both: pl.DataFrame, known: TrainingRecord, *, external: bool) -> Clues:
    """Both sets as one. Equal names of files or recordings are no proof, so they get their side."""
    paths = [name for name in ("meta_recording",) if name in both]
    rows = both.with_columns((pl.col("split") + "/" + pl.col(name)).alias(name) for name in paths)
    authority = pl.col(PATIENT_FROM).first() if PATIENT_FROM in rows else pl.lit(None)
    if external:
        rows = rows.with_columns(patient=pl.struct("split", "group").rank("dense").cast(str))
        authority = pl.lit("option")
    signs = np.frombuffer(bytes.fromhex("".join(both["sketch"])), np.uint8).reshape(len(both), -1)
    return Clues(
        rows=rows.with_columns(authority.cast(pl.String).alias(PATIENT_FROM)),
        X=np.unpackbits(signs, axis=1),
        y=groups.value_numbers(both["label"]),
        patient_column=known.patient_column,
    )


def _without_training_rows(
    data: Dataset, training: pl.DataFrame, tested: pl.DataFrame, name: str
) -> Dataset:
    """Equal rows of symptoms are counted, and copies of a measurement are left out."""
    # A row that lies in several groups is a blank, and was not taken for a copy in training.
    own = training.filter(pl.col("measured") == "1", pl.col("group").n_unique().over("row") == 1)
    copies, matches = (tested["row"].is_in(s["row"].implode()).to_numpy() for s in (own, training))
    repeated = training["row"].is_duplicated().to_numpy().mean()
    # Rows repeat within training too, and new people may match as often.
    chance = repeated + 3 * np.sqrt(repeated * (1 - repeated) * 2 / len(data))
    if copies.mean() > 0.5 or matches.mean() > max(0.5, chance):
        raise InputError(
            f"{matches.sum():,} of the {len(data):,} rows of {name} are training rows. {_REMEDY}"
        )
    if common := np.count_nonzero(matches & ~copies):
        warn(f"{common:,} test row(s) equal a training row, as different people's can.")
    if copies.any():
        warn(f"{copies.sum():,} test row(s) are copies of training measurements and are left out.")
    return data.take(np.flatnonzero(~copies))
