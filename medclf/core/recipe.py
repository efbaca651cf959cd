"""A recipe: the steps that led to an output, from the first to the last."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from medclf.core.catalog import StepEntry, steps_of
from medclf.core.errors import InputError
from medclf.core.media import Medium
from medclf.core.settings import Json
from medclf.core.traits import StepSettings, Traits


class Input(NamedTuple):
    """What a command read. One that came from memory is `held`, for as long as Python runs."""

    path: Path | None
    hash: str | None
    held: Any = None


class Stage(NamedTuple):
    """A step, with the settings that it ran under."""

    entry: StepEntry
    settings: StepSettings


@dataclass(frozen=True, kw_only=True)
class Record:
    """One run of a command."""

    command: str
    settings: Json
    seed: int
    versions: dict[str, str]
    reading: Json = field(default_factory=dict)  # the options that said how to read the input
    inputs: dict[str, Input] = field(default_factory=dict)  # by role; the main one is `input`
    stamp: str = ""  # of an input that medclf measured, where that has lost its recipe

    @property
    def stage(self) -> Stage | None:
        """The step that was run; none for commands such as `train`, which fit and test."""
        entries, sets = steps_of(self.command), set(self.settings.get("sets") or ())
        if not entries or self.command == "predict":
            return None
        if not (found := [entry for entry in entries if sets <= set(entry.sets)]):
            raise InputError(
                f"The recipe needs the feature set {', '.join(sorted(sets))}, which this medclf "
                "lacks. Upgrade it, or register the package that has that set."
            )
        return Stage(found[0], found[0].Settings.of(self.settings))


@dataclass(frozen=True)
class Recipe:
    """Empty for an input that medclf did not write."""

    records: tuple[Record, ...] = ()
    hash: str | None = None  # of the output, where that is a file
    training: Json | None = None  # beside a model: what is remembered of its training set

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def __bool__(self) -> bool:
        return bool(self.records)

    @property
    def last(self) -> Record:
        """The run that wrote the output."""
        return self.records[-1]

    def then(self, record: Record) -> Recipe:
        """The recipe of the next output."""
        return Recipe((*self.records, record))

    @property
    def stages(self) -> list[Stage]:
        """The steps that lead from raw data to the samples."""
        return [stage for record in self if (stage := record.stage)]

    def writes(self, medium: Medium) -> bool:
        """Whether some step has made this medium."""
        return any(stage.entry.writes == medium for stage in self.stages)

    @property
    def traits(self) -> Traits:
        """What the steps tell of the samples, all together."""
        return Traits.merged(stage.settings.traits() for stage in self.stages)

    def same_work(self, other: Self) -> bool:
        """Whether both ask for the same thing of the same content."""

        def essence(record: Record) -> tuple[object, ...]:
            hashes = {role: entry.hash for role, entry in record.inputs.items()}
            return hashes, record.command, record.settings, record.reading, record.seed

        return bool(self and other) and essence(self.last) == essence(other.last)

    def without_paths(self) -> Recipe:
        """The settings of each step, and nothing that points at files or patients."""
        kept = ({k: v for k, v in r.reading.items() if k in ("encoding", "missing")} for r in self)
        pairs = zip(self, kept, strict=True)
        return Recipe(tuple(replace(record, reading=how, inputs={}) for record, how in pairs))

    def describe(self) -> str:
        """A line for each command."""
        lines, as_text = [], json.JSONEncoder(ensure_ascii=False).encode
        for number, record in enumerate(self, 1):
            told = [
                f"{key}={value if isinstance(value, str) else as_text(value)}"
                for key, value in (record.settings | record.reading | {"seed": record.seed}).items()
                if value not in (None, [], {}) and value is not False and len(str(value)) < 200
            ]
            version = record.versions.get("medclf")
            lines.append(f"  {number}. {record.command} (medclf {version}): {', '.join(told)}")
        return "\n".join(["Recipe:", *lines]) if lines else ""
