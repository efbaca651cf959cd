"""The options that mean the same in every command."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal, Self

from medclf.core.errors import UsageError, abridge
from medclf.core.settings import (
    BaseSettings,
    Json,
    Keywords,
    check_count,
    derived,
    names,
    one_of,
    option,
    paths,
)

PathLike = str | os.PathLike[str]
NO_PATIENT = "none"  # as --patient: the rows are different people


def _code_page(name: str) -> str:
    try:
        "a".encode(name := str(name))
    except LookupError as error:
        raise UsageError(f"--encoding {name} is unknown. Give a name such as cp1252.") from error
    return name


def _mark(name: str) -> str:
    marks = {"point": ".", "comma": ",", ".": ".", ",": ","}
    return marks[one_of("--decimal", name, marks)]


@dataclass(frozen=True, kw_only=True)
class Options(BaseSettings):
    """How an input is read, and how the work is run."""

    TABLE: ClassVar = (
        "label", "patient", "patient_pattern", "sheet", "encoding", "decimal", "missing",
        "positive", "ignore", "confounders",
    )  # fmt: skip
    READING: ClassVar = (*TABLE, "label_pattern", "layout")
    RUNNING: ClassVar = ("seed", "jobs", "cluster", "device", "skip_bad", "force")

    labels: tuple[Path, ...] = option(
        (), "A table of labels by file or patient.", "FILE", parse=paths, path=True, repeats=True
    )
    label: tuple[str, ...] = option(
        (), "The class column; several give a model each.", "COLUMN", parse=names
    )
    label_pattern: str | None = option(None, "Finds the class in a file's name.", "REGEX")
    patient: str | None = option(None, "The patient column; none if all rows differ.", "COLUMN")
    patient_pattern: str | None = option(None, "Finds the patient in an id or file name.", "REGEX")
    layout: str | None = option(None, "What the folders are, as label/patient/file.", "LEVELS")
    sheet: str | None = option(None, "A workbook's sheet, by name or number.", "NAME", parse=str)
    encoding: str | None = option(
        None, "The code page of tables that are not Unicode, as cp1252.", "NAME", parse=_code_page
    )
    decimal: str | None = option(None, "The decimal mark: point or comma.", "MARK", parse=_mark)
    missing: tuple[str, ...] = option(
        (), "What stands for a gap: -99 in any predictor, or bmi=0 in one.", "VALUES", parse=names
    )
    positive: str | None = option(None, "This class against the rest.", "CLASS", parse=str)
    ignore: tuple[str, ...] = option((), "Columns to leave out.", "COLUMNS", parse=names)
    confounders: tuple[str, ...] = option(
        (), "Columns to audit; they never predict.", "COLUMNS", parse=names
    )
    mask: Path | None = option(None, "A mask, or a folder of masks.", "PATH", path=True)
    pixel_unit: Literal["HU", "unknown"] | None = option(
        None, "HU or unknown, for files that state none.", "UNIT", shown="by the values"
    )
    weights: Path | None = option(None, "The backbone's weights, to embed with.", "FILE", path=True)
    seed: int = option(0, "The seed of all that is random.", "N")
    jobs: int | None = option(None, "Cores to use.", "N", shown="all")
    cluster: str | None = option(None, "Run on the Dask scheduler at this address.", "ADDRESS")
    device: str | None = option(None, "cpu, cuda or mps.", "NAME", shown="the best there is")
    skip_bad: bool = option(False, "Go on without files that cannot be read.")
    force: bool = option(False, "Replace a file that medclf did not write.")
    # A model's label columns, which a test set need not name again.
    known_labels: tuple[str, ...] = derived(())
    given: tuple[str, ...] = derived(())  # those that the user set, and no recipe filled in

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"--jobs is {self.jobs}; give 1 or more, or leave it out for all.")
        if self.pixel_unit is not None:
            one_of("--pixel-unit", self.pixel_unit, ("HU", "unknown"))
        check_count("--seed", self.seed, 0, 2**31 - 1)
        for name in ("patient_pattern", "label_pattern"):
            try:
                re.compile(getattr(self, name) or "")
            except re.error as error:
                flag = self.options()[name].flag
                raise UsageError(f"{flag} is no regular expression: {error}.") from error

    @classmethod
    def take(cls, keywords: Keywords) -> Self:
        """As for any settings, but remembering which were given."""
        options, known = super().take(keywords), cls.options().items()
        return replace(
            options, given=tuple(n for n, o in known if getattr(options, n) != o.default)
        )

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Stop if the user gave one of these options."""
        if name := next((name for name in names if name in self.given), None):
            raise UsageError(f"{self.options()[name].flag} does not apply: {reason}.")

    @classmethod
    def only(cls, keywords: Keywords) -> Self:
        """From the keywords that are left when a command's own settings have been taken."""
        options = cls.take(keywords)
        if keywords:
            raise UsageError(f"Unknown option: {abridge(sorted(keywords))}.")
        return options

    @property
    def no_patients(self) -> bool:
        """Whether `--patient none` declares that the rows are different people."""
        return (self.patient or "").lower() == NO_PATIENT

    def reading(self) -> Json:
        """The given options that decide how an input is read, as a recipe records them."""
        return {key: value for key in self.READING if (value := getattr(self, key))}

    def with_reading(self, reading: Json) -> Self:
        """The same options, but reading as recorded."""
        read = self.of(reading)
        return replace(self, **{key: getattr(read, key) for key in self.READING})
