"""The record beside each output: what made it, from what, and the record before that."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.core.version import __version__

Recipe = dict[str, Any]

FORMAT = 1
FOLDER_RECIPE = "recipe.json"
# The libraries whose versions bear on results, by import name. Those in use are recorded.
LIBRARIES = {
    "numpy": "numpy",
    "numba": "numba",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "librosa": "librosa",
    "torch": "torch",
    "timm": "timm",
}


def file_hash(path: Path | str) -> str:
    """The first 128 bits of a file's SHA-256, in hexadecimal."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs more than the hash)
        while block := file.read(1 << 16):
            digest.update(block)
    return digest.hexdigest()[:32]


def text_hash(texts: Iterable[str]) -> str:
    """One hash, in the form of `file_hash`, of a sequence of texts."""
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:32]


def new_recipe(
    command: str,
    settings: Mapping[str, Any],
    options: Options,
    *,
    source: Path | None,
    digest: str,
    previous: Recipe | None = None,
) -> Recipe:
    """Describe a step that read `source` (`None` for a stream or frame) with content `digest`."""
    inputs: Recipe = {"input": {"path": source and str(source.absolute()), "hash": digest}}
    for role, path in options.files().items():
        inputs[role] = {"path": str(path.absolute()), "hash": path.is_file() and file_hash(path)}
    used = {name: metadata.version(name) for key, name in LIBRARIES.items() if key in sys.modules}
    recipe = {
        "format": FORMAT,
        "command": command,
        "settings": dict(settings),
        "reading": options.reading(),
        "seed": options.seed,
        "versions": {"medclf": __version__, **used},
        "inputs": inputs,
        "previous": previous,
    }
    return json.loads(json.dumps(recipe, default=os.fspath))


def recipe_path(output: Path) -> Path:
    """Where the recipe of a file or folder lies."""
    if output.is_dir():
        return output / FOLDER_RECIPE
    return output.with_name(f"{output.name}.recipe.json")


def read_recipe(output: Path) -> Recipe | None:
    """The recipe beside `output`, with absolute input paths, or `None` when there is none."""
    path = recipe_path(output)
    if not path.is_file():
        return None
    try:
        recipe = json.loads(path.read_bytes())
        if recipe["format"] > FORMAT:
            raise InputError(f"{path} is from a newer medclf. Upgrade medclf to use it.")
        for step in steps(recipe):
            if not all(isinstance(step[key], dict) for key in ("settings", "reading", "versions")):
                raise TypeError(step["command"])
        for entry in _located(recipe):
            entry["path"] = os.path.normpath(path.parent.resolve() / entry["path"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged. Delete it, and run the command that made {output} again."
        ) from error
    return recipe


def recipe_text(recipe: Recipe, folder: Path) -> str:
    """The recipe as stored in `folder`: paths are relative, so that a project can be moved."""
    stored = json.loads(json.dumps(recipe))
    for entry in _located(stored):
        entry["path"] = relative(os.path.realpath(entry["path"]), folder.resolve())
    return json.dumps(stored, indent=1) + "\n"


def relative(path: str, folder: Path) -> str:
    """`path` as seen from `folder`, with forward slashes; unchanged if on another drive."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:
        return path


def steps(recipe: Recipe | None) -> Iterator[Recipe]:
    """A recipe and those before it, latest first."""
    while recipe:
        yield recipe
        recipe = recipe["previous"]


def find_step(recipe: Recipe | None, *commands: str) -> Recipe | None:
    """The latest step made by one of the commands."""
    return next((step for step in steps(recipe) if step["command"] in commands), None)


def same_work(one: Recipe, other: Recipe) -> bool:
    """Whether two recipes ask for the same thing of the same content."""

    def essence(recipe: Recipe) -> list[Any]:
        hashes = {role: entry["hash"] for role, entry in recipe["inputs"].items()}
        return [hashes, *(recipe[key] for key in ("command", "settings", "reading", "seed"))]

    return essence(one) == essence(other)


def without_paths(recipe: Recipe | None) -> Recipe | None:
    """The settings of each step and nothing that points at files or patients."""
    if recipe is None:
        return None
    kept = {key: recipe[key] for key in ("format", "command", "settings", "seed", "versions")}
    return kept | {"reading": {}, "inputs": {}, "previous": without_paths(recipe["previous"])}


def _located(recipe: Recipe) -> list[dict[str, Any]]:
    return [entry for step in steps(recipe) for entry in step["inputs"].values() if entry["path"]]
