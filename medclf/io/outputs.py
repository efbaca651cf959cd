"""Writing a file or folder whole or not at all, and losing nothing that was there.

    with FileOutput(path, force=False, inputs=[source]) as output:
        output.staged.write_text("...")
        output.commit(recipe)

All is written in a hidden work folder beside the output and moved into place by `commit`. That
folder also holds the lock against a second run, and what a run that fails or is killed has
finished; it goes when the run succeeds. What stood in the place is deleted only if the same work
made it. Anything else is moved aside, and stays there.
"""

import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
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
from medclf.io.recipes import FOLDER_RECIPE, UNFINISHED, file_hash, recipe_path

MANIFEST = ".medclf-files"  # in an output folder: the files that medclf wrote, with their hashes
FULL_BELOW_BYTES = 1 << 20


class _Output:
    """A place that has been checked. Entering it takes the lock."""

    def __init__(self, path: PathLike, *, force: bool, inputs: Iterable[PathLike | None] = ()):
        self.path = Path(path)
        self._force = force
        self._inputs = list(filter(None, inputs))
        self._place = self.path.resolve()
        self.work = self._place.parent / f".{self._place.name}.medclf-work"
        self.staged = self.work / "staged" / self._place.name
        self._committed = False
        self._check()

    def __enter__(self) -> Self:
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

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        # Each library fails in its own way on a full disk, so the disk is asked.
        failed = isinstance(error, Exception) and not isinstance(error, MedclfError)
        full = failed and shutil.disk_usage(self._place.parent).free < FULL_BELOW_BYTES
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
        if full:
            raise MedclfError(
                f"Cannot write {self.path}: the disk is full. Make room and run the command again."
            ) from error

    def protect(self, inputs: Iterable[PathLike]) -> None:
        """Protect further inputs, such as the files that an index names."""
        self._inputs.extend(inputs)
        self._check()

    def beside[Further: _Output](self, name: str, kind: type[Further]) -> Further:
        """A further output in the same folder. Ask before the work, since asking checks it."""
        return kind(self.path.with_name(name), force=self._force, inputs=self._inputs)

    def _check(self) -> None:
        raise NotImplementedError

    def _read_among(self, places: Iterable[Path]) -> list[Path]:
        """Those of the places that are inputs, under any name."""
        by_identity = {identity: place for place in places if (identity := _identity(place))}
        inputs = set(map(_identity, self._inputs)) if by_identity else set()
        return [place for identity, place in by_identity.items() if identity in inputs]

    def _refuse_inputs(self, places: Iterable[Path]) -> None:
        if clashes := self._read_among(places):
            raise InputError(f"{min(clashes)} is an input of this command. Choose another -o.")

    def _refuse_foreign(self, files: Sequence[Path]) -> None:
        if files and not self._force:
            raise InputError(
                f"{abridge(files, 3)} exists, and is not as medclf wrote it. Choose another -o, "
                "or replace it with --force."
            )

    def _free_name(self) -> Path:
        """The first name for an earlier output that is not taken."""
        names = earlier_names(self._place, is_folder=isinstance(self, FolderOutput))
        return next(name for name in names if not os.path.lexists(name))


class FileOutput(_Output):
    """One file, with its recipe beside it. Write `staged`, then `commit`."""

    def _check(self) -> None:
        if not self._place.exists():
            return
        self._refuse_inputs([self._place])
        if not self._place.is_file():
            raise InputError(f"{self.path} is not a plain file. Give -o the name of a file.")
        if not recipe_path(self._place).exists() and self._read_among(self._place.parents):
            raise InputError(f"{self.path} is an input, or lies among them. Choose another -o.")
        if not _own_recipe(self._place):
            self._refuse_foreign([self.path])

    def commit(self, recipe: Recipe) -> Recipe:
        """Put the staged file in place, and return its recipe."""
        self._check()
        stamped = replace(recipe, hash=file_hash(self.staged))
        text = recipes.recipe_text(stamped, self._place.parent)
        recipe_path(self.staged).write_text(text, "utf-8")
        old = _own_recipe(self._place)
        if self._place.exists() and not (old.same_work(recipe) and old.hash == stamped.hash):
            aside, latest = self._free_name(), next(earlier_names(self._place, is_folder=False))
            if _own_recipe(latest) and not self._read_among([latest]):
                _rename_with_recipe(latest, aside)
                aside = latest
            _rename_with_recipe(self._place, aside)
            note(f"The earlier {self.path} is now {aside.name}.")
        _rename_with_recipe(self.staged, self._place)
        self._committed = True
        return stamped


class FolderOutput(_Output):
    """A folder, with its recipe inside. Write files under `staged`, then `commit`.

    `writes` holds patterns of the files' names, so that a file in the way is found before the work.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        force: bool,
        inputs: Iterable[PathLike | None] = (),
        writes: Sequence[str] = ("index.csv",),
    ):
        self._writes = (*writes, FOLDER_RECIPE)
        self._hashes: dict[tuple[str, int, int], str] = {}
        super().__init__(path, force=force, inputs=inputs)

    def __enter__(self) -> Self:
        super().__enter__().staged.mkdir()
        return self

    def _check(self) -> None:
        self._refuse_inputs([self._place])
        if self._place.exists() and not self._place.is_dir():
            raise InputError(f"{self.path} is a file. Give -o the name of a folder.")
        matches = (file for pattern in self._writes for file in self._place.glob(pattern))
        self._to_replace(file.relative_to(self._place).as_posix() for file in matches)

    def commit(self, recipe: Recipe) -> Recipe:
        """Put the staged files in place of those of an earlier run, and return the recipe."""
        (self.staged / FOLDER_RECIPE).write_text(recipes.recipe_text(recipe, self._place), "utf-8")
        new = {name: file_hash(self.staged / name) for name in _names_under(self.staged)}
        (self.staged / MANIFEST).write_text(json.dumps(new), "utf-8")
        own, foreign = self._to_replace(new)
        is_repeat = not foreign and FOLDER_RECIPE in own and self._made_by(recipe)
        aside, latest = self._free_name(), next(earlier_names(self._place, is_folder=True))
        if own or foreign:
            within = (Path(source).resolve().is_relative_to(latest) for source in self._inputs)
            if not is_repeat and (latest / MANIFEST).exists() and not any(within):
                latest.rename(aside)
                aside = latest
            _move(self._place, aside, [*own, *foreign])
        _move(self.staged, self._place, list(new))
        self._committed = True
        if is_repeat:
            aside.rename(self.staged.with_name(".replaced"))  # it goes with the work folder
        elif own or foreign:
            note(f"The earlier {self.path} is now {aside.name}.")
        return recipe

    def _made_by(self, recipe: Recipe) -> bool:
        unfinished = (self._place / UNFINISHED).exists()
        return not unfinished and recipes.read_recipe(self._place).same_work(recipe)

    def _hash(self, name: str) -> str:
        """Of a file in the folder, which is read again only if it has changed."""
        status = (file := self._place / name).stat()
        if (key := (name, status.st_size, status.st_mtime_ns)) not in self._hashes:
            self._hashes[key] = file_hash(file)
        return self._hashes[key]

    def _to_replace(self, coming: Iterable[str]) -> tuple[list[str], list[str]]:
        """The unchanged files of an earlier run; and those that were edited or are in the way."""
        folder = self._place
        try:
            listed = dict(json.loads((folder / MANIFEST).read_bytes()))
        except OSError, ValueError, TypeError:
            listed = {}
        present = listed.keys() & _names_under(folder) if listed else set()
        own = {name for name in present if self._hash(name) == listed[name]}
        foreign = {name for name in {*coming, *present} - own if (folder / name).exists()}
        self._refuse_inputs(folder / name for name in own | foreign)
        self._refuse_inputs(folder / parent for parent in {Path(name).parent for name in own})
        self._refuse_foreign([self.path / name for name in sorted(foreign)])
        return sorted(own), sorted(foreign)


def earlier_names(path: Path, *, is_folder: bool) -> Iterator[Path]:
    """Where earlier outputs go: the latest to `NAME.previous`, the others to numbers from 1."""
    stem, suffix = (path.name, "") if is_folder else (path.stem, path.suffix)
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(1)))
    return (path.with_name(f"{stem}.previous{number}{suffix}") for number in numbers)


def named_after(output: Path, usual: str, name: str) -> str:
    """The name of a further file: `name` beside the usual output, else with the output's stem.

    >>> named_after(Path("skin.medclf"), "model", "history.csv")
    'skin-history.csv'
    """
    return name if output.stem == usual else f"{output.stem}-{name}"


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of many files costs more)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _own_recipe(file: Path) -> Recipe:
    """The recipe of a file that is exactly as medclf wrote it; else an empty one."""
    try:
        return recipes.own_recipe(file)
    except InputError:
        return Recipe()


def _rename_with_recipe(source: Path, target: Path) -> None:
    """The recipe is at both places meanwhile, so a killed run leaves no file without one."""
    if recipe_path(source).exists():
        shutil.copyfile(recipe_path(source), recipe_path(target))
    source.replace(target)
    recipe_path(source).unlink(missing_ok=True)


def _names_under(folder: Path) -> list[str]:
    names = []
    for parent, _, files in os.walk(folder):
        prefix = Path(parent).relative_to(folder).as_posix()
        names += [name if prefix == "." else f"{prefix}/{name}" for name in files]
    return sorted(name for name in names if name not in (MANIFEST, UNFINISHED))


def _move(source: Path, target: Path, names: list[str]) -> None:
    """Move the named files with their manifest: in one step, when the folder can be renamed.

    A folder that the user shares is changed file by file, and is marked until it is whole again.
    """
    movable = not (Path.cwd().is_relative_to(source) or source.is_mount())
    if movable and not target.exists() and len(_names_under(source)) == len(names):
        source.rename(target)
        return
    target.mkdir(exist_ok=True)
    for folder in (source, target):
        (folder / UNFINISHED).touch()
    with suppress(FileNotFoundError):
        shutil.copyfile(source / MANIFEST, target / MANIFEST)
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, target / name)
    for parent in sorted({up for name in names for up in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (source / parent).rmdir()
    (target / UNFINISHED).unlink()
