"""The tables of steps, models, reducers and demos. They are filled from above, by `register`.

An entry names its code as `module:name`, so that nothing is imported before it is needed. The names
of models and reducers are also what a model file stores.
"""

from importlib import import_module
from typing import Any, NamedTuple

from medclf.core.lazy import load
from medclf.core.media import TABLE, Medium


class Entry(NamedTuple):
    """An estimator or a demo: where it lives, and what it is."""

    target: str
    summary: str
    opens_with: str | None = None  # the step that opens the input of a model that reads raw data
    takes_all_cores: bool = False

    def load(self) -> Any:
        """Import it."""
        return load(self.target)


class StepEntry(NamedTuple):
    """A `Step`: where it lives, the command that runs it, and what it reads and writes."""

    target: str
    settings: str  # its settings class, in a module that is quick to import
    command: str | None  # None for a step that only opens a model's input
    reads: Medium
    writes: Medium = TABLE
    sets: tuple[str, ...] = ()  # its names for `features --set`
    draws: bool = False  # whether it shows its own input under `predict --explain`, in any recipe

    def load(self) -> Any:
        """The step."""
        return load(self.target)()

    @property
    def Settings(self) -> Any:
        """Its settings class."""
        return load(self.settings)


STEPS: dict[str, StepEntry] = {}
MODELS: dict[str, Entry] = {}
REDUCERS: dict[str, Entry] = {}
PARTS: dict[str, Entry] = {}  # estimators that occur only inside others
DEMOS: dict[str, Entry] = {}
_TABLES: dict[str, dict] = {
    "STEPS": STEPS, "MODELS": MODELS, "REDUCERS": REDUCERS, "PARTS": PARTS, "DEMOS": DEMOS,
}  # fmt: skip


def register(package: str) -> None:
    """Add a kind of data: the entries of its package's `STEPS`, `MODELS`, `DEMOS` and so on."""
    module = import_module(package)
    for name, table in _TABLES.items():
        table.update(getattr(module, name, {}))


def steps_of(command: str) -> list[StepEntry]:
    """The steps that a command may run."""
    return [entry for entry in STEPS.values() if entry.command == command]
