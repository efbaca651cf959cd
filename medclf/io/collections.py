"""Collections: files in folders or listed in a table, with their labels and patients."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import polars as pl

from medclf.core.dataset import PATIENT_FROM
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options
from medclf.io import layouts, patients, recipes, roles
from medclf.io.cells import Source, existing, read_cells, source_path
from medclf.io.label_files import described, with_labels
from medclf.io.outputs import MANIFEST
from medclf.io.recipes import Recipe
from medclf.io.tables import in_order

Kind = Literal["image", "sound"]

INDEX = "index.csv"
SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".parquet", ".arff", ".xlsx", ".xls", ".ods")
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "dicomdir", "@eadir")
_ISIC_COMPANIONS = ("_superpixels.png", "_segmentation.png")
_UNREAD_SUFFIXES = {
    "image": (".gif", ".webp", ".heic", ".jp2", ".pgm", ".ppm", ".nrrd", ".mha", ".mhd"),
    "sound": (".m4a", ".aac", ".wma", ".aif", ".aiff", ".opus"),
}


@dataclass(frozen=True)
class Collection:
    """Files and what is known of them."""

    rows: pl.DataFrame  # id, path (absolute), and whichever exist of patient, label, split, meta_*
    path: Path | None = None  # the folder, file or table that was named
    recipe: Recipe | None = None  # of a folder that medclf wrote

    @property
    def paths(self) -> list[Path]:
        """The files, in the order of the rows."""
        return [Path(path) for path in self.rows["path"]]


def is_table(source: Source) -> bool:
    """Whether an input is a table, as opposed to a folder or a raw file."""
    path = source_path(source)
    return path is None or (path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir())


def kind_in(source: Source, options: Options) -> Kind:
    """Whether a collection holds recordings, or else images."""
    path = source_path(source)
    if path is None or is_table(source):
        frame = read_cells(source, options.sheet).frame
        column = roles.find(frame.columns, "path")
        names = frame[column].cast(pl.String).drop_nulls().to_list() if column else []
    else:
        names = [name for _, name, _ in walk(path)] if path.is_dir() else [path.name]
    return "sound" if any(name.lower().endswith(SOUND_SUFFIXES) for name in names) else "image"


def read_collection(source: Source, kind: Kind, options: Options) -> Collection:
    """List the images or recordings in a folder, in a table with a `path` column, or one file."""
    return identified(list_files(source, kind, options), kind, options)


def list_files(source: Source, kind: Kind, options: Options) -> Collection:
    """The files, with what their folders or their table say; patients are still claims."""
    path = source_path(source)
    index = path / INDEX if path and (existing(path) / MANIFEST).is_file() else None
    if index and index.is_file():
        source = index
    recipe = None
    if is_table(source):
        table = source_path(source)
        if table and table.name == INDEX and (table.parent / MANIFEST).is_file():
            recipe = recipes.read_recipe(table.parent)
        rows = _listed(source, kind, options)
    else:
        assert path is not None
        rows = _found(path, kind, options)
    return Collection(rows, path, recipe)


def identified(files: Collection, kind: Kind, options: Options) -> Collection:
    """Listed files with their labels and patients."""
    rows, path = files.rows, files.path
    if kind == "image":
        pictures = rows["path"].str.contains(r"(?i)\.(?:png|jpe?g|bmp|tiff?)$")
        rows = patients.with_headers(rows, rows["path"].set(pictures, None).to_list())
    rows = patients.choose_patients(with_labels(rows, options), options)
    if "patient" in rows and len(lacking := rows["id"].filter(rows["patient"].is_null())):
        warn(
            f"{len(lacking):,} file(s) name no patient and count as one each "
            f"({abridge(lacking, 3)})."
        )
        rows = rows.with_columns(
            pl.col("patient").fill_null(pl.col("id")), pl.col(PATIENT_FROM).fill_null("name")
        )
    counts = [f"{len(rows):,} {kind} file(s)"] + [
        f"{rows[column].drop_nulls().n_unique():,} {plural}"
        for column, plural in (("label", "class(es)"), ("patient", "patient(s)"))
        if column in rows.columns
    ]
    note(f"{path or 'The table'}: {', '.join(counts)}.")
    return replace(files, rows=in_order(rows))


def walk(root: Path) -> Iterator[tuple[tuple[str, ...], str, str]]:
    """The folders from `root` down, name and path of each file, in order of name.

    Hidden files, system clutter and the outputs of medclf inside `root` are passed over.
    """

    def visit(
        folder: str, parts: tuple[str, ...], above: frozenset[str]
    ) -> Iterator[tuple[tuple[str, ...], str, str]]:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        real = os.path.realpath(folder)
        if real in above or (parts and any(entry.name == MANIFEST for entry in entries)):
            return
        for entry in entries:
            name = unicodedata.normalize("NFC", entry.name)
            if name.startswith(".") or name.lower() in _CLUTTER:
                continue
            if name.encode(errors="replace").decode() != name:
                raise InputError(f"{folder} holds {name!a}, a name that is not UTF-8. Rename it.")
            if entry.is_dir():
                yield from visit(entry.path, (*parts, name), above | {real})
            elif entry.is_file() or not Path(entry.path).exists():  # a broken link is reported
                yield parts, name, entry.path

    return visit(str(root.absolute()), (), frozenset())


def _stem_finder(kind: Kind) -> Callable[[str, str], str | None]:
    """A function from a file's name and path to its stem, or `None` if it is of another kind."""
    suffixes: tuple[str, ...] = SOUND_SUFFIXES
    if kind == "image":
        from medclf.io.images import IMAGE_SUFFIXES, is_dicom

        suffixes = tuple(sorted(IMAGE_SUFFIXES, key=len, reverse=True))

    def stem(name: str, path: str) -> str | None:
        lower = name.lower()
        if lower.endswith(suffixes):
            return name[: -next(len(suffix) for suffix in suffixes if lower.endswith(suffix))]
        return name if kind == "image" and is_dicom(Path(path)) else None

    return stem


def _found(root: Path, kind: Kind, options: Options) -> pl.DataFrame:
    stem_of = _stem_finder(kind)
    entries = list(walk(root)) if root.is_dir() else [((), root.name, str(root.absolute()))]
    files = [
        (folders, stem, name, path)
        for folders, name, path in entries
        if not (root.is_dir() and name.lower().endswith(_ISIC_COMPANIONS))
        and (stem := stem_of(name, path)) is not None
    ]
    if unread := [name for _, name, _ in entries if name.lower().endswith(_UNREAD_SUFFIXES[kind])]:
        warn(
            f"{root}: {len(unread):,} file(s) in formats that are not read ({abridge(unread, 3)})."
        )
    if not files:
        others = "recordings need --set audio" if kind == "image" else "WAV, FLAC, OGG or MP3"
        raise InputError(f"{root} holds no {kind} files ({others}). Check the name.")
    stems = Counter((folders, stem) for folders, stem, _, _ in files)
    columns: dict[str, list[str | None]] = {
        "id": [
            "/".join((*at, stem if stems[at, stem] == 1 else name)) for at, stem, name, _ in files
        ],
        "path": [path for *_, path in files],
    }
    if options.layout:
        levels = layouts.parse_layout(options.layout)
    else:
        folders = sorted({at for at, _ in stems})
        labelled = bool(options.labels or options.label_pattern)
        levels = layouts.guess_layout(folders, str(root), labelled=labelled)
    note(f"{root}: the layout is {'/'.join([*levels, 'file'])}.")
    claim = patients.OPTION if options.layout else patients.FOLDER
    for depth, level in enumerate(levels):
        if level != "*":
            columns[claim if level == "patient" else level] = [
                at[depth] if depth < len(at) else None for at, *_ in files
            ]
    rows = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    if "split" in columns:
        rows = rows.with_columns(roles.split_of(rows["split"], str(root)))
    return rows


def _listed(source: Source, kind: Kind, options: Options) -> pl.DataFrame:
    cells = read_cells(source, options.sheet)
    if not roles.find(cells.frame.columns, "path"):
        raise InputError(
            f"{cells.name} has no column 'path'. This step reads {kind} files: name a folder of "
            "them, or a table that lists them."
        )
    rows = described(cells, Options() if options.labels else options, beside=source_path(source))
    for row in rows["path"].is_null().arg_true().head(1):
        raise InputError(f"{cells.name}, row {row + 1}: the path is empty. Fill it in.")
    if not roles.find(cells.frame.columns, "id"):
        typed = cells.frame[roles.require(cells, "path", "the files")].cast(pl.String)
        rows = rows.with_columns(typed.str.replace(r"(\.nii)?\.\w+$", "").alias("id"))
    return rows
