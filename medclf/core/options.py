"""The options that mean the same in every command."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self, TypedDict

from medclf.core.errors import UsageError, abridge

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]


class Shared(TypedDict, total=False):
    """The keyword arguments that every function of the Python API takes; see `Options`."""

    labels: PathLike | Sequence[PathLike] | None
    label: Names | None
    label_pattern: str | None
    patient: str | None
    patient_pattern: str | None
    layout: str | None
    sheet: str | None
    positive: str | None
    ignore: Names | None
    confounders: Names | None
    mask: PathLike | None
    weights: PathLike | None
    seed: int
    jobs: int | None
    cluster: str | None
    device: str | None
    skip_bad: bool
    force: bool


@dataclass(frozen=True, kw_only=True)
class Options:
    """Shared options, checked and with their defaults."""

    READING: ClassVar = (
        "label", "patient", "patient_pattern", "layout", "sheet", "positive", "ignore",
        "confounders", "label_pattern",
    )  # fmt: skip

    labels: tuple[Path, ...] = ()  # tables of labels for a folder of files
    label: tuple[str, ...] = ()  # the class column, or several for one model each
    label_pattern: str | None = None  # finds the class in a file's id
    patient: str | None = None  # the column that names the patient, or `none`
    patient_pattern: str | None = None  # finds the patient in that column, or in the file's name
    layout: str | None = None  # what the folders of a collection are, such as label/patient/file
    sheet: str | None = None
    positive: str | None = None  # this class against the rest
    ignore: tuple[str, ...] = ()
    confounders: tuple[str, ...] = ()  # columns that are audited and never predict
    mask: Path | None = None  # a mask file, or a folder with one for each image
    weights: Path | None = None  # the backbone's weights, for embeddings
    seed: int = 0
    jobs: int | None = None  # all cores
    cluster: str | None = None  # the address of a Dask scheduler
    device: str | None = None  # the best that torch finds
    skip_bad: bool = False
    force: bool = False

    @classmethod
    def of(cls, shared: Mapping[str, Any]) -> Self:
        """Check keyword arguments; `None` stands for the default."""
        if unknown := shared.keys() - {field.name for field in fields(cls)}:
            raise UsageError(f"Unknown option: {abridge(sorted(unknown))}.")
        given = {key: value for key, value in shared.items() if value is not None}
        for key in given.keys() & {"label", "ignore", "confounders"}:
            given[key] = names(given[key])
        for key in given.keys() & {"positive", "sheet"}:
            given[key] = str(given[key])
        for key in given.keys() & {"mask", "weights"}:
            given[key] = Path(given[key])
        tables = given.get("labels", ())
        tables = [tables] if isinstance(tables, str | os.PathLike) else tables
        given["labels"] = tuple(dict.fromkeys(map(Path, tables)))
        return cls(**given)

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"--jobs is {self.jobs}; give 1 or more, or leave it out for all.")
        if not 0 <= self.seed < 2**31:
            raise UsageError(f"--seed is {self.seed}; give a whole number from 0 to {2**31 - 1}.")
        patterns = {
            "--patient-pattern": self.patient_pattern,
            "--label-pattern": self.label_pattern,
        }
        for flag, pattern in patterns.items():
            try:
                re.compile(pattern or "")
            except re.error as error:
                raise UsageError(f"{flag} is no regular expression: {error}.") from error

    @property
    def no_patients(self) -> bool:
        """Whether `--patient none` declares that the rows are different people."""
        return (self.patient or "").lower() == "none"

    def reading(self) -> dict[str, Any]:
        """The given options that decide how an input is read, as a recipe records them."""
        return {key: value for key in self.READING if (value := getattr(self, key))}

    def files(self) -> dict[str, Path]:
        """The inputs that options name, by role: `labels`, `labels2`, ..., `mask`, `weights`."""
        tables = {f"labels{n if n > 1 else ''}": path for n, path in enumerate(self.labels, 1)}
        return tables | {key: path for key in ("mask", "weights") if (path := getattr(self, key))}


def names(given: Names | None) -> tuple[str, ...]:
    """Names from a comma-separated text or a sequence, each once.

    >>> names("age, sex")
    ('age', 'sex')
    """
    parts = given.split(",") if isinstance(given, str) else given or ()
    return tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))


def one_of(option: str, value: str, known: Iterable[str]) -> str:
    """Return `value` if it is known; else list what the option takes."""
    choices = list(known)
    if value not in choices:
        raise UsageError(f"{option} does not take '{value}'. Choose from: {', '.join(choices)}.")
    return value
