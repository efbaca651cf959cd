"""The ways to divide a data set into training and test samples. None divides a patient."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from medclf.assess.intervals import Resampler
from medclf.assess.settings import MAX_FOLDS, Protocol
from medclf.core import folds
from medclf.core.dataset import Dataset
from medclf.core.errors import InputError, abridge
from medclf.core.events import note
from medclf.core.metrics import Ints

DEFAULT_FOLDS = 10
MAX_ROWS_IN_FOLDS = 100_000_000  # rows times folds: each fold lists its rows


@dataclass(frozen=True)
class Fold:
    """The row numbers of one fit and of its test.

    `companions` are held out too, only so that the tested rows can be ranked against them.
    """

    train: Ints
    test: Ints
    name: str
    repeat: int = 0
    companions: Ints = field(default_factory=lambda: np.arange(0))


@dataclass(frozen=True)
class Division:
    """The folds of an evaluation, and a phrase that says how they were drawn."""

    kind: str
    folds: list[Fold]
    phrase: str
    checked: bool = True  # false for a test set that could not be compared with the training set
    models: tuple[int, ...] = ()  # the fold whose model scores each fold; by default its own

    @cached_property
    def tested(self) -> Ints:
        """The row number behind each prediction: the test rows of one fold after another."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def fold_numbers(self) -> Ints:
        """The index into `folds` of each prediction."""
        return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])

    @property
    def model_numbers(self) -> Ints:
        """The fold whose model made each prediction."""
        return np.array(self.models)[self.fold_numbers] if self.models else self.fold_numbers

    @cached_property
    def repeat_numbers(self) -> Ints:
        """The repeat of each prediction, from 0."""
        return np.array([fold.repeat for fold in self.folds])[self.fold_numbers]

    @cached_property
    def in_row_order(self) -> Ints:
        """The order that sorts predictions by repeat, then as the input's rows."""
        return np.lexsort((self.tested, self.repeat_numbers))

    @property
    def trains(self) -> bool:
        """Whether models are fitted in these folds, as opposed to a saved one being tested."""
        return bool(self.folds[0].train.size)

    @property
    def crossed(self) -> float:
        """How far the patients who are tested train the models that test the others.

        It is 1 in folds. Repeats average other noise away, and so raise the share of this.
        """
        repeated = 1 - 1 / self.repeats
        return 1 + 0.2 * repeated if len(self.folds) > self.repeats else repeated

    @cached_property
    def with_companions(self) -> Division:
        """These folds, then the companions of those that have any, each as a fold of its own."""
        numbers = [number for number, fold in enumerate(self.folds) if fold.companions.size]
        added = [replace(self.folds[n], test=self.folds[n].companions) for n in numbers]
        models = (*range(len(self.folds)), *numbers)
        return replace(self, folds=self.folds + added, models=models) if added else self

    def resampler(self, groups: Ints, seed: int, index: Ints) -> Resampler:
        """For the predictions at `index`. `groups` are of the whole data set."""
        return Resampler(
            groups[self.tested[index]],
            seed=seed,
            crossed=self.crossed,
            folds=self.model_numbers[index] if len(self.folds) > 1 else None,
            sites=self.kind == "leave-out",
            borrowed=bool(self.models),
        )

    @property
    def repeats(self) -> int:
        """How often the division was drawn."""
        return max(fold.repeat for fold in self.folds) + 1


def divide(protocol: Protocol, data: Dataset, *, seed: int) -> Division:
    """Draw the folds."""
    if protocol.leave_out:
        return _leave_out(data, protocol.leave_out)
    if protocol.folds == "patient":
        return _each_patient(data, seed)
    if protocol.holdout is not None:
        return _holdout(data, protocol.holdout, protocol.repeats, seed)
    if protocol == Protocol() and has_test_split(data):
        note("Testing on the test split. To cross-validate on all rows, give --folds 10.")
        return _given_split(data)
    return _cross_validation(data, int(protocol.folds or DEFAULT_FOLDS), protocol.repeats, seed)


def has_test_split(data: Dataset) -> bool:
    """Whether a `split` column marks some rows, but not all, for testing."""
    return "split" in data.rows.columns and 0 < (data.rows["split"] == "test").sum() < len(data)


def whole_test_set(data: Dataset, *, external: bool, checked: bool = True) -> Division:
    """All rows test a model that was trained on others."""
    fold = Fold(np.arange(0), np.arange(len(data)), "test")
    if external:
        return Division("external", [fold], "an external test set", checked)
    return Division("test", [fold], "a separate test set")


def _check_size(data: Dataset, count: int) -> None:
    if count * len(data) > MAX_ROWS_IN_FOLDS:
        raise InputError(
            f"{count:,} folds of {len(data):,} rows are over the limit of {MAX_ROWS_IN_FOLDS:,} "
            "rows in all. With so much data --folds 10 is as good."
        )


def _manner(data: Dataset, repeats: int = 1) -> str:
    unit = "row" if data.persons is None else "patient"
    if data.persons is None and 2 * len(np.unique(data.groups)) < len(data):
        unit = "group of rows"
    return f"by {unit}" + (f", repeated {repeats} times" if repeats > 1 else "")


def _seeds(seed: int, repeats: int) -> list[int]:
    """The first repeat has the seed itself; the others do not recur under a neighbouring seed."""
    return [seed, *np.random.default_rng(seed).integers(2**31, size=repeats - 1).tolist()]


def _cross_validation(data: Dataset, count: int, repeats: int, seed: int) -> Division:
    _check_size(data, count * repeats)
    drawn = []
    for repeat, own_seed in enumerate(_seeds(seed, repeats)):
        splits = folds.splits(data.y, data.groups, count, seed=own_seed)
        added = folds.companions(data.y, data.groups, splits, seed=own_seed)
        for number, ((train, test), held) in enumerate(zip(splits, added, strict=True), 1):
            train = np.setdiff1d(train, held, assume_unique=True) if held.size else train
            drawn.append(Fold(train, test, str(number), repeat, held))
    phrase = f"stratified {len(drawn) // repeats}-fold cross-validation {_manner(data, repeats)}"
    return Division("folds", drawn, phrase)


def _each_patient(data: Dataset, seed: int) -> Division:
    count = len(np.unique(data.groups))
    if count > MAX_FOLDS:
        raise InputError(
            f"--folds patient would fit {count:,} models, over the limit of {MAX_FOLDS:,}. "
            "With so many patients --folds 10 is as good."
        )
    drawn = _cross_validation(data, count, 1, seed).folds
    trains = folds.evened(data.y, [fold.train for fold in drawn], seed=seed)
    drawn = [replace(fold, train=train) for fold, train in zip(drawn, trains, strict=True)]
    return Division("patient", drawn, f"leave-one-out cross-validation {_manner(data)}")


def _holdout(data: Dataset, fraction: float, repeats: int, seed: int) -> Division:
    drawn = [
        Fold(*folds.holdout(data.y, data.groups, fraction, seed=own_seed), "test", repeat)
        for repeat, own_seed in enumerate(_seeds(seed, repeats))
    ]
    phrase = f"a stratified hold-out of {100 * fraction:.3g}% {_manner(data, repeats)}"
    return Division("holdout", drawn, phrase)


def _apart_from(data: Dataset, test: Ints, name: str) -> Fold:
    """Train on all rows that share no patient with the test rows."""
    train = np.flatnonzero(~np.isin(data.groups, data.groups[test]))
    if not train.size:
        raise InputError(
            f"Every patient has a sample in '{name}', so none is left to train on when it is "
            "tested. Use --folds 10."
        )
    return Fold(train, test, name)


def _given_split(data: Dataset) -> Division:
    sides = folds.given_split((data.rows["split"] == "test").to_numpy(), data.groups)
    return Division("split", [Fold(*sides, "test")], "the data's own test split")


def _leave_out(data: Dataset, name: str) -> Division:
    spellings = (name.casefold(), f"meta_{name}".casefold())
    column = next((c for c in data.rows.columns if c.casefold() in spellings), None)
    if column is None:
        raise InputError(
            f"--leave-out {name}: there is no such column. "
            f"Besides the predictors there are: {abridge(data.rows.columns, 30)}."
        )
    values = data.rows[column].cast(str).fill_null("unknown").to_numpy().astype(str)
    levels = np.unique(values)
    if not 2 <= len(levels) <= MAX_FOLDS:
        raise InputError(
            f"--leave-out {name}: the column has {len(levels):,} distinct value(s). "
            f"Name one with 2 to {MAX_FOLDS:,}, such as a site or a device."
        )
    _check_size(data, len(levels))
    drawn = [_apart_from(data, np.flatnonzero(values == level), str(level)) for level in levels]
    return Division("leave-out", drawn, f"each value of {column} left out in turn")
