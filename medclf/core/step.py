"""The step protocol: how any kind of data becomes samples that shared code can learn from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from medclf.core.options import Options
from medclf.core.recipe import Recipe
from medclf.core.traits import StepSettings


@dataclass(frozen=True)
class Samples:
    """Files or measurements, a row each, and where they came from."""

    rows: pl.DataFrame  # id, and whichever exist of path, patient, label, split, meta_*, features
    path: Path | None = None  # the folder, file or table that was named
    recipe: Recipe = field(default_factory=Recipe)
    digest: str = ""  # of the content, where it is known without reading each file

    @property
    def paths(self) -> list[Path]:
        """The files, in the order of the rows."""
        return [Path(path) for path in self.rows["path"]]


@dataclass
class Run:
    """A command in progress."""

    options: Options
    work: Path  # where finished work is kept
    folder: Path = Path()  # where a step that makes files writes them
    companions: dict[str, Path] = field(default_factory=dict)  # where it writes each of those
    predicting: bool = False  # every input is to get a result, fit for training or not
    digests: list[str] = field(default_factory=list)  # of the first file of each task
    content: str = ""  # one hash of all that the batches have read

    def scratch(self, name: str) -> Path:
        """A new folder that goes when the command ends, however it ends."""
        folder = self.work / "staged" / f".{name}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def digest(self, task: int) -> str:
        """A short hash of the first file of a task of the latest batch."""
        return self.digests[task][:16]


class Step[S: StepSettings, Opened: Samples]:
    """One way from a medium to the next. `catalog.StepEntry` says which, and names its settings."""

    uses: ClassVar[tuple[str, ...]] = ()  # which of mask, pixel_unit, weights and device

    def open(self, source: Any, settings: S, options: Options) -> Opened:
        """List the input, which may be the `Samples` of the step before."""
        raise NotImplementedError

    def freeze(self, samples: Opened, settings: S, options: Options) -> S:
        """Add the settings that come from the data. A model repeats them on new data."""
        return settings

    def apply(self, samples: Opened, settings: S, run: Run) -> Samples:
        """Rows with features; or rows with the `path` of each file written under `run.folder`."""
        raise NotImplementedError

    def companions(self, settings: S) -> tuple[str, ...]:
        """The endings of the files that `apply` writes beside the output, in place of its own."""
        return ()

    def takes(self, source: Any, settings: S) -> bool:
        """Whether files of the step's medium are for it, where the next step reads them too."""
        return True

    # A step that opens a model's input may also serve `predict --explain`, with these two:

    def explain(self, pipeline: Any, X: Any) -> list[pl.Series]:
        """Columns for the table of predictions."""
        return []

    def draw(self, model: Any, table: Any, folder: Path, found: Any) -> None:
        """Write pages or pictures. `found` holds the `Verdicts` for each label."""
