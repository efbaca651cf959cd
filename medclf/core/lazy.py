"""Importing by name, so that a command pays only for the libraries that it uses."""

from importlib import import_module
from typing import Any

from medclf.core.errors import MedclfError

EXTRAS = {
    "torch": "deep",
    "torchvision": "deep",
    "timm": "deep",
    "safetensors": "deep",
    "distributed": "cluster",
}


def load(target: str) -> Any:
    """Import `module` or `module:name`; a missing extra is named with its install command."""
    module, _, name = target.partition(":")
    try:
        found = import_module(module)
    except ModuleNotFoundError as error:
        extra = EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        raise MedclfError(
            f"This needs the extra '{extra}'. In your clone of medclf, run: "
            f'pip install ".[{extra}]"'
        ) from error
    return getattr(found, name) if name else found
