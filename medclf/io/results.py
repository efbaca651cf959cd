"""What the jobs return, and their inputs from memory. No result changes because of a later call."""

import atexit
import html
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medclf.core.errors import InputError
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Recipe
from medclf.core.settings import Keywords
from medclf.io.cells import Held, Source, read_cells, source_path
from medclf.io.frames import as_frame
from medclf.io.outputs import earlier_names
from medclf.io.recipes import read_recipe


@dataclass(frozen=True, repr=False)
class Output:
    """The file or folder just written. It can be given to the next job as its input."""

    path: Path
    recipe: Recipe

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<medclf {type(self).__name__} at {self.path}>"


@dataclass(frozen=True, repr=False)
class TableOutput(Output):
    """A table's file, and its content."""

    table: pl.DataFrame

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.table}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(str(self.path))}</p>{self.table._repr_html_()}"


def hold(source: Any, keywords: Keywords) -> Source:
    """An input as it is now, so that it can be read again whatever happens to it meanwhile.

    An array's classes and patients may come as `(X, y)`, or as the keywords `label` and `patient`.
    """
    if isinstance(source, TableOutput):
        return Held(str(source.path), source.table, source.path, source.recipe)
    if isinstance(source, Output) and source.path.is_dir():
        return _unchanged(source)
    if isinstance(source, Held) or source_path(source):
        return source
    if isinstance(source, str):
        options = Options.of({key: keywords.get(key) for key in ("encoding", "decimal")})
        return Held(**vars(read_cells(source, options)))
    if isinstance(source, tuple):
        source, keywords["label"] = source
    is_pictures = isinstance(source, np.ndarray) and source.ndim > 2
    frame = _as_files(source) if is_pictures else as_frame(source)
    for role in ("label", "patient"):
        given: Any = keywords.get(role)
        if hasattr(given, "shape") or (isinstance(given, list) and len(given) == len(frame) > 2):
            if np.shape(given) != (len(frame),):
                raise InputError(f"--{role} has shape {np.shape(given)}, for {len(frame):,} rows.")
            values = as_frame(given.to_frame() if hasattr(given, "to_frame") else np.c_[given])
            frame = frame.with_columns(values[:, -1].alias(role))
            del keywords[role]
    return Held("the table", frame, from_python=True)


def _unchanged(folder: Output) -> Path:
    for path in (folder.path, *takewhile(Path.exists, earlier_names(folder.path, is_folder=True))):
        if read_recipe(path).same_work(folder.recipe):
            return path
    raise InputError(f"{folder.path} has been replaced since. Make it again, with its own -o.")


def _as_files(pictures: np.ndarray) -> pl.DataFrame:
    from medclf.io.images import encode_patch

    folder, paths = Path(tempfile.mkdtemp(dir=_private_folder())), []
    for number, picture in enumerate(pictures, 1):
        suffix, content = encode_patch(picture, in_hu=False)  # their values must show it
        paths.append(str(folder / f"{number}{suffix}"))
        Path(paths[-1]).write_bytes(content)
    return pl.DataFrame({"path": paths}).with_row_index("id", 1)


def destination(output: PathLike | None, usual: str, *inputs: Any) -> Path:
    """Where a job writes. Results of frames and arrays go to a folder that goes at exit."""
    if output is None and any(map(_is_from_python, inputs)):
        return Path(tempfile.mkdtemp(dir=_private_folder()), usual)
    return Path(output or usual)


def _is_from_python(source: Any) -> bool:
    if (path := source_path(source)) and _private_folder.cache_info().currsize:
        return path.is_relative_to(_private_folder())
    return isinstance(source, Held) and source.from_python


@cache
def _private_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="medclf-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
