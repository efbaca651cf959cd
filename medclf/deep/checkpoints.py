"""The state of a training after an epoch, from which it can go on."""

from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import TypedDict

import torch

from medclf.core.events import warn

History = dict[str, list[float]]


class State(TypedDict):
    """What a checkpoint holds."""

    network: dict[str, torch.Tensor]
    optimiser: dict[str, object]
    best: dict[str, torch.Tensor]
    history: History


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of one training. The folder's name stands for its settings and data."""

    folder: Path
    keep_all: bool = False

    def save(self, epoch: int, state: State) -> None:
        """Write a whole file or none, then drop the earlier ones unless all are to be kept."""
        self.folder.mkdir(parents=True, exist_ok=True)
        earlier, partial = self._files(), self.folder / "partial"
        with partial.open("wb") as file:
            torch.save(state, file)
        path = partial.replace(self.folder / f"epoch-{epoch:06}.pt")
        if not self.keep_all:
            for old in set(earlier) - {path}:
                old.unlink()

    def latest(self) -> State | None:
        """The newest state that can be read. Only tensors and plain values are unpickled."""
        for path in reversed(self._files()):
            try:
                return torch.load(path, map_location="cpu", weights_only=True)
            except RuntimeError, UnpicklingError, EOFError, OSError:
                warn(f"The checkpoint {path.name} is damaged; its epoch is trained again.")
        return None

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("epoch-*.pt"))
