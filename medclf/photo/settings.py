"""The settings of embeddings, and of reading pictures for a network."""

from collections.abc import Sequence
from dataclasses import dataclass

from medclf.core.settings import derived, option
from medclf.core.traits import StepSettings, Traits
from medclf.core.window import Window, parse_window


def _size(given: int | str | Sequence[int]) -> str:
    return "x".join(map(str, given)) if isinstance(given, list | tuple) else str(given)


@dataclass(frozen=True, kw_only=True)
class Opening(StepSettings):
    """The kind of picture, which becomes the network's parameter `kind`."""

    kind: str = option("auto", "photo, grey or scalogram.", "NAME", shown="as the pictures are")


@dataclass(frozen=True, kw_only=True)
class Settings(Opening):
    """Of `--set embedding`."""

    backbone: str = option("", "The network.", "NAME")
    size: str = option("", "The picture's side in pixels.", "N", parse=_size)
    window: Window | None = option(None, "The same.", "CENTRE,WIDTH", parse=parse_window)
    weights: str | None = derived(None)  # the hash of a file of them

    def traits(self) -> Traits:
        """The sentence for the methods."""
        return Traits(methods="A pretrained network embedded each picture", window=self.window)
