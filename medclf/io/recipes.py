"""The record beside each output, as JSON: what made it, from what, and the record before that."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.core.recipe import Input, Recipe, Record
from medclf.core.settings import Json
from medclf.core.version import __version__

FORMAT = 2
FOLDER_RECIPE = "recipe.json"
UNFINISHED = ".medclf-unfinished"  # in a folder whose files are being replaced one by one
# The libraries whose versions bear on results, by import name. Those in use are recorded.
LIBRARIES = {name: name for name in ("numpy", "numba", "scipy", "librosa", "torch", "timm")}
LIBRARIES |= {"sklearn": "scikit-learn", "skimage": "scikit-image"}


def file_hash(path: Path | str) -> str:
    """The first 128 bits of a file's SHA-256, in hexadecimal."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs more than the hash)
        while block := file.read(1 << 16):
            digest.update(block)
    return digest.hexdigest()[:32]


def bytes_hash(content: bytes) -> str:
    """The `file_hash` of a file with this content."""
    return hashlib.sha256(content).hexdigest()[:32]


def text_hash(texts: Iterable[str]) -> str:
    """One hash, in the form of `file_hash`, of a sequence of texts."""
    return bytes_hash("\0".join(texts).encode(errors="replace"))


def new_record(
    command: str, settings: Json, options: Options, source: Input, files: Mapping[str, Path] = {}
) -> Record:
    """Describe a run that read `source`, the files that its options name, and further `files`."""
    inputs = {"input": source._replace(path=source.path and source.path.absolute())}
    for role, path in (options.files() | dict(files)).items():
        inputs[role] = Input(path.absolute(), file_hash(path) if path.is_file() else None)
    loaded = {name: sys.modules[key] for key, name in LIBRARIES.items() if key in sys.modules}
    used = {name: str(module.__version__) for name, module in loaded.items()}
    return Record(
        command=command,
        settings=as_json(settings),
        reading=as_json(options.reading()),
        seed=options.seed,
        versions={"medclf": __version__, **used},
        inputs=inputs,
    )


def as_json(settings: Json) -> Json:
    """Settings as they come back from a file, so that those of two runs can be compared."""
    return json.loads(json.dumps(settings, default=_plain))


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def recipe_path(output: Path) -> Path:
    """Where the recipe of a file or folder lies."""
    if output.is_dir():
        return output / FOLDER_RECIPE
    return output.with_name(f"{output.name}.recipe.json")


def read_recipe(output: Path) -> Recipe:
    """The recipe beside `output`, with absolute paths; an empty one when there is none."""
    if output.is_dir() and (output / UNFINISHED).exists():
        raise InputError(f"The command that wrote {output} was interrupted. Run it again.")
    path = recipe_path(output)
    if not path.is_file():
        return Recipe()
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(f"{path} is from a newer medclf. Upgrade medclf to use it.")
        return from_json(stored, path.parent.resolve())
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged. Delete it, and run the command that made {output} again."
        ) from error


def own_recipe(file: Path) -> Recipe:
    """The recipe of a file that is exactly as medclf wrote it; else an empty one."""
    recipe = read_recipe(file) if file.is_file() else Recipe()
    return recipe if recipe and recipe.hash == file_hash(file) else Recipe()


def from_json(stored: Json, folder: Path = Path()) -> Recipe:
    """A recipe of any format so far, whose paths start from `folder`."""
    records, step = [], stored
    while step:
        inputs = {
            role: Input(e["path"] and Path(os.path.normpath(folder / e["path"])), e["hash"] or None)
            for role, e in step["inputs"].items()
        }
        plain = {key: step[key] for key in ("command", "seed")} | {"stamp": step.get("stamp", "")}
        plain |= {key: dict(step[key]) for key in ("settings", "reading", "versions")}
        records.append(Record(inputs=inputs, **plain))
        step = step["previous"]
    return Recipe(tuple(reversed(records)), stored.get("hash"), stored.get("training"))


def to_json(recipe: Recipe, folder: Path = Path()) -> Json:
    """The recipe as stored in `folder`: paths are relative, so that a project can be moved."""
    stored: Json = {}
    for record in recipe:
        inputs = {
            role: {
                "path": path and relative(os.path.realpath(path), folder.resolve()),
                "hash": hash,
            }
            for role, (path, hash, _) in record.inputs.items()
        }
        stored = {"format": FORMAT, **vars(record), "inputs": inputs, "previous": stored or None}
    beside = {"hash": recipe.hash, "training": recipe.training}
    return stored | {key: value for key, value in beside.items() if value}


def recipe_text(recipe: Recipe, folder: Path) -> str:
    """The content of a recipe's file."""
    return json.dumps(to_json(recipe, folder), indent=1) + "\n"


def relative(path: str, folder: Path) -> str:
    """`path` as seen from `folder`, with forward slashes; unchanged if on another drive."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:
        return path
