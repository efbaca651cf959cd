"""The table of feature sets, and of the modules that compute each kind."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from medclf.core.errors import UsageError
from medclf.core.lazy import load
from medclf.core.options import Options, one_of


class Kind(NamedTuple):
    """A module with `open_input`, `freeze` and `extract`, and the options that it takes."""

    module: str
    choices: tuple[str, ...]
    reads_by_settings: bool = False  # whether `open_input` must know them

    def load(self) -> Any:
        """Import the module."""
        return load(f"medclf.{self.module}")

    def open(self, source: Any, options: Options, settings: Mapping[str, Any]) -> Any:
        """The collection or table to measure."""
        return self.load().open_input(source, options, *[settings] * self.reads_by_settings)


_TEXTURE = Kind("texture.step", ("levels", "window", "bins", "bin_width", "resegment"))
FEATURE_SETS = {
    "classic": _TEXTURE,
    "lung": _TEXTURE,
    "ibsi": _TEXTURE,
    "audio": Kind(
        "sound.audio_step",
        ("task", "seconds", "band", "decomposition", "sifts", "trials", "wavelet"),
    ),
    "thermo": Kind("thermo.steps", ("organ",), reads_by_settings=True),
    "embedding": Kind("photo.embedding", ("backbone", "size", "window")),
}


def kind_of(sets: Sequence[str]) -> Kind:
    """The one kind that all the sets belong to."""
    kinds = {FEATURE_SETS[one_of("--set", name, FEATURE_SETS)] for name in sets}
    if len(kinds) != 1:
        raise UsageError(
            f"--set cannot combine '{','.join(sets)}'; only classic, lung and ibsi mix."
        )
    return kinds.pop()
