"""Writing a file or folder whole or not at all, and losing nothing that was there.

    with FileOutput(path, force=False, inputs=[source]) as output:
        output.staged.write_text("...")
        output.commit(recipe)

All is written in a hidden work folder beside the output and moved into place by `commit`. That
folder also holds the lock against a second run, and what a run that fails or is killed has
finished; it goes when the run succeeds.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from medclf.core.errors import InputError, MedclfError, abridge
from medclf.core.events import note
from medclf.core.options import PathLike
from medclf.core.recipe import Recipe
from medclf.io import recipes
from medclf.io.recipes import FOLDER_RECIPE, file_hash

MANIFEST = ".medclf-files"  # in an output folder: the files that medclf wrote, with their hashes
# These files mark a folder as complete, so they are deleted first and written last.
_MARKS = ("index.csv", "metrics.json", FOLDER_RECIPE)


class _Output:
    def __init__(self, path: PathLike, *, force: bool, inputs: Iterable[Path | None] = ()) -> None:
        self.path = Path(path)
        self._force = force
        self._inputs = [source.resolve() for source in inputs if source]
        self._place = self.path.resolve()
        self.work = self._place.parent / f".{self._place.name}.medclf-work"
        self.staged = self.work / "staged" / self._place.name
        self._committed = False

    def __enter__(self) -> Self:
        self._check()
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(self.work / "lock", timeout=0)
            self._lock.acquire()
        except Timeout as error:
            raise MedclfError(
                f"Another medclf run is writing {self.path}. Wait for it, or choose another -o."
            ) from error
        except OSError as error:
            raise MedclfError(
                f"Cannot write {self.path}: {error.strerror}. Choose another place with -o."
            ) from error
        shutil.rmtree(self.staged.parent, ignore_errors=True)
        self.staged.parent.mkdir()
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self.staged.parent, ignore_errors=True)
        resumable = not self._committed and any(
            file.is_file() and file.name != "lock" for file in self.work.rglob("*")
        )
        if not resumable:
            shutil.rmtree(self.work, ignore_errors=True)
        self._lock.release()
        if not resumable:  # Windows deletes no open lock file
            with suppress(OSError):
                self.work.rmdir()

    def protect(self, inputs: Iterable[Path]) -> None:
        """Protect further inputs, such as the files that an index names."""
        self._inputs += [source.resolve() for source in inputs]
        self._check()

    def _check(self) -> None:
        raise NotImplementedError

    def _refuse_inputs(self, places: Iterable[Path]) -> None:
        if clashes := set(places).intersection(self._inputs):
            raise InputError(f"{min(clashes)} is an input of this command. Choose another -o.")

    def _refuse_foreign(self, names: object) -> None:
        if not self._force:
            raise InputError(
                f"{names} exists, and is not as medclf wrote it. Choose another -o, or replace "
                "it with --force."
            )


class FileOutput(_Output):
    """One file, with its recipe beside it. Write `staged`, then `commit`."""

    def _check(self) -> None:
        self._refuse_inputs([self._place])
        if self._place.exists() and not self._place.is_file():
            raise InputError(f"{self.path} is not a plain file. Give -o the name of a file.")
        if self._place.exists() and not _own_recipe(self._place):
            self._refuse_foreign(self.path)

    def commit(self, recipe: Recipe) -> Recipe:
        """Put the staged file in place, and return its recipe."""
        self._check()
        record, staged_record = recipes.recipe_path(self._place), recipes.recipe_path(self.staged)
        stamped = replace(recipe, hash=file_hash(self.staged))
        staged_record.write_text(recipes.recipe_text(stamped, self._place.parent), "utf-8")
        old = _own_recipe(self._place)
        if old and not old.same_work(recipe):
            self._move_aside(record)
        # The recipe goes in first, so that a killed run never leaves our file without its recipe.
        self._place.unlink(missing_ok=True)
        staged_record.replace(record)
        self.staged.replace(self._place)
        self._committed = True
        return stamped

    def _move_aside(self, record: Path) -> None:
        aside = self._place.with_name(f"{self._place.stem}.previous{self._place.suffix}")
        self._refuse_inputs([aside])
        if aside.exists() and not _own_recipe(aside):
            self._refuse_foreign(aside)
        aside.unlink(missing_ok=True)
        shutil.copyfile(record, recipes.recipe_path(aside))
        self._place.replace(aside)
        note(f"The earlier {self.path}, made in another way, is now {aside.name}.")


class FolderOutput(_Output):
    """A folder, with its recipe inside. Write files under `staged`, then `commit`."""

    def __enter__(self) -> Self:
        super().__enter__().staged.mkdir()
        return self

    def _check(self) -> None:
        self._refuse_inputs([self._place])
        if self._place.exists() and not self._place.is_dir():
            raise InputError(f"{self.path} is a file. Give -o the name of a folder.")

    def commit(self, recipe: Recipe) -> Recipe:
        """Put the staged files in place of those of an earlier run, and return the recipe."""
        (self.staged / FOLDER_RECIPE).write_text(recipes.recipe_text(recipe, self._place), "utf-8")
        new = {name: file_hash(self.staged / name) for name in _names_under(self.staged)}
        (self.staged / MANIFEST).write_text(json.dumps(new), "utf-8")
        old = self._own_files(self._place, to_receive=new)
        before = FOLDER_RECIPE in old and recipes.read_recipe(self._place)
        if before and not before.same_work(recipe):
            aside = self._place.with_name(f"{self._place.name}.previous")
            _clear(aside, self._own_files(aside, to_receive=old))
            with suppress(OSError):
                aside.rmdir()
            # Rename or copy, never move file by file: a run killed here leaves the old one whole.
            _move(self._place, aside, old, shutil.copy2)
            note(f"The earlier {self.path}, made in another way, is now {aside.name}.")
        else:
            _clear(self._place, old)
        _move(self.staged, self._place, list(new), shutil.move)
        self._committed = True
        return recipe

    def _own_files(self, folder: Path, *, to_receive: Iterable[str]) -> list[str]:
        """The files of an earlier run that are unchanged; any other in the way is refused."""
        if not folder.exists():
            return []
        try:
            listed = dict(json.loads((folder / MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError):
            listed = {}
        present = set(_names_under(folder)) if listed else set()
        own = {name for name in present & set(listed) if file_hash(folder / name) == listed[name]}
        foreign = [folder / name for name in to_receive if name not in own]
        foreign = [file for file in foreign if file.exists()]
        self._refuse_inputs([folder, *foreign, *(folder / name for name in own)])
        self._refuse_inputs({(folder / name).parent for name in own})
        if foreign:
            self._refuse_foreign(abridge(foreign, 3))
        return sorted(own)


def _own_recipe(file: Path) -> Recipe | None:
    """The recipe of a file that is exactly as medclf wrote it."""
    try:
        return recipes.own_recipe(file)
    except InputError:
        return None


def _names_under(folder: Path) -> list[str]:
    names = []
    for parent, _, files in os.walk(folder):
        prefix = Path(parent).relative_to(folder).as_posix()
        names += [name if prefix == "." else f"{prefix}/{name}" for name in files]
    return sorted(name for name in names if name != MANIFEST)


def _clear(folder: Path, names: list[str]) -> None:
    """Delete the named files, and the subfolders that this leaves empty."""
    for name in sorted(names, key=lambda name: (name != FOLDER_RECIPE, name not in _MARKS)):
        (folder / name).unlink(missing_ok=True)
    (folder / MANIFEST).unlink(missing_ok=True)
    for parent in sorted({up for name in names for up in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()


def _move(
    source: Path, target: Path, names: list[str], transfer: Callable[[Path, Path], object]
) -> None:
    """Move the named files with their manifest: in one step, when the folder can be renamed."""
    alone = not Path.cwd().is_relative_to(source) and len(_names_under(source)) == len(names)
    if alone and not target.exists():
        source.rename(target)
        return
    target.mkdir(exist_ok=True)
    shutil.copyfile(source / MANIFEST, target / MANIFEST)
    for name in sorted(names, key=lambda name: name in _MARKS):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        transfer(source / name, target / name)
    _clear(source, names)
