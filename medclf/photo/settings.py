"""The settings of embeddings, and of reading pictures for a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from medclf.core.settings import derived, option
from medclf.core.traits import StepSettings, Traits
from medclf.core.window import Window, parse_window


def _size(given: int | str | Sequence[int]) -> str:
    return "x".join(map(str, given)) if isinstance(given, list | tuple) else str(given)


@dataclass(frozen=True, kw_only=True)
class Opening(StepSettings):
    """The kind of picture, which becomes the network's parameter `kind`."""

    kind: str = option("auto", "photo, grey or scalogram.", "NAME", shown="as the pictures are")

    def traits(self) -> Traits:
        """What the samples are, where no earlier step has said so."""
        return Traits(subject="photos" if self.kind == "photo" else "")


@dataclass(frozen=True, kw_only=True)
class Settings(Opening):
    """Of `--set embedding`."""

    backbone: str = option("", "The network.", "NAME")
    size: str = option("", "The picture's side in pixels.", "N", parse=_size)
    window: Window | None = option(None, "The same.", "CENTRE,WIDTH", parse=parse_window)
    weights: str | None = derived(None)  # the hash of a file of them

    def traits(self) -> Traits:
        """The sentence for the methods."""
        weights = "the user's weights" if self.weights else "its published weights"
        methods = (
            f"Each picture was stretched to {self.size} pixels and passed through the network "
            f"{self.backbone}, with {weights}, in float32. The features are the inputs of its "
            "last layer"
        )
        if self.window:
            centre, width = self.window
            methods += (
                f". Grey values went through a window of centre {centre:g} and width {width:g}"
            )
        return replace(super().traits(), methods=methods, window=self.window)
