"""Collections: files in folders or listed in a table, with their labels and patients."""

import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress, filterfalse
from pathlib import Path

import polars as pl

from medclf.core.catalog import steps_of
from medclf.core.dataset import PATIENT_FROM
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.media import TABLE, Medium
from medclf.core.options import Options
from medclf.core.recipe import Recipe
from medclf.core.step import Samples
from medclf.io import batch_lists, layouts, patients, recipes, roles
from medclf.io.cells import READERS, Held, Source, existing, read_cells, source_path
from medclf.io.images import is_dicom
from medclf.io.label_files import described, with_labels
from medclf.io.mask_names import masks_among, may_be_mask, named_masks, names_images
from medclf.io.outputs import MANIFEST
from medclf.io.tables import in_order

INDEX = "index.csv"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".data", *READERS)
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "dicomdir", "@eadir")
Entry = tuple[tuple[str, ...], str, str]  # the folders from the root down, the name, the path


def is_table(source: Source) -> bool:
    """Whether an input is a table, as opposed to a folder or a raw file."""
    if isinstance(source, Held | Samples):
        return isinstance(source, Held)
    path = source_path(source)
    return path is None or (path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir())


def holds(source: Source, medium: Medium, options: Options) -> bool:
    """Whether an input is, holds or lists anything of a medium."""
    path = source_path(source)
    if not medium.suffixes:
        return is_table(source)
    if path is None or is_table(source):
        cells = read_cells(source, options)
        if medium.dicom and batch_lists.mask_column(cells) and batch_lists.file_column(cells):
            return True
        column = batch_lists.file_column(cells)
        listed = cells.frame[column].cast(pl.String).drop_nulls() if column else ()
        return any(_stem(name, None, medium) is not None for name in listed)
    return any(_stem(name, file, medium) is not None for _, name, file in _entries(path))


def recipe_of(source: Source) -> Recipe:
    """The recipe of an input that medclf wrote and that is unchanged; else an empty one."""
    if isinstance(source, Held | Samples):
        return source.recipe
    if (path := source_path(source)) is None:
        return Recipe()
    folder = path.parent if path.name == INDEX else path
    return (
        recipes.read_recipe(folder) if (folder / MANIFEST).is_file() else recipes.own_recipe(path)
    )


def read_collection(source: Source, medium: Medium, options: Options) -> Samples:
    """List the files of a medium in a folder, in a table with a `path` column, or one file."""
    if isinstance(source, Samples):
        return source
    return identified(list_files(source, medium, options), medium, options)


def list_files(source: Source, medium: Medium, options: Options) -> Samples:
    """The files, with what their folders or their table say; patients are still claims."""
    path, recipe = source_path(source), recipe_of(source)
    if path and not isinstance(source, Held) and (existing(path) / MANIFEST).is_file():
        source = path / INDEX if (path / INDEX).is_file() else source
    if path and not is_table(source):
        return Samples(_found(path, medium, options), path)
    rows = _listed(source, medium, options)
    if path and (table := source_path(source)) and table.name == INDEX:
        _name_unlisted(table.parent, rows, medium)
    # A table of features lists the files that it was measured on; its recipe is not theirs.
    return Samples(rows, path, Recipe() if recipe.writes(TABLE) else recipe)


def _name_unlisted(folder: Path, rows: pl.DataFrame, medium: Medium) -> None:
    """Name the files that were added to a folder of ours, which is read by its index."""
    if not (folder / MANIFEST).is_file():
        return
    own, listed = _written(str(folder)), set(rows["path"])
    entries = (
        (at, name, path)
        for at, name, path in walk(folder.resolve())
        if "/".join((*at, name)) not in own and path not in listed
    )
    if added := ["/".join((*at, name)) for at, name, _ in of_medium(entries, medium)]:
        warn(
            f"{folder}: {len(added):,} file(s) are not in its {INDEX}, and are not read "
            f"({abridge(added, 3)}). Add a row for each, or keep them in a folder of their own."
        )


def identified(files: Samples, medium: Medium, options: Options) -> Samples:
    """Listed files with their labels and patients."""
    rows, path = files.rows, files.path
    if medium.dicom:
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
    counts = [f"{len(rows):,} {medium.name}"] + [
        f"{rows[column].drop_nulls().n_unique():,} {plural}"
        for column, plural in (("label", "class(es)"), ("patient", "patient(s)"))
        if column in rows.columns
    ]
    note(f"{path or 'The table'}: {', '.join(counts)}.")
    return replace(files, rows=in_order(rows))


def walk(root: Path, passed: list[Entry] | None = None) -> Iterator[Entry]:
    """The files under `root`, in order of name, without hidden ones and system clutter.

    What medclf wrote into a folder inside `root` is not yielded, but added to `passed`.
    """

    def visit(
        folder: str, parts: tuple[str, ...], above: frozenset[str], ours: frozenset[str]
    ) -> Iterator[Entry]:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        real = os.path.realpath(folder)
        if real in above:
            return
        if parts and any(entry.name == MANIFEST for entry in entries):
            ours |= {os.path.normpath(f"{folder}/{name}") for name in _written(folder)}
        for entry in entries:
            name = unicodedata.normalize("NFC", entry.name)
            if name.startswith(".") or name.lower() in _CLUTTER:
                continue
            if name.encode(errors="replace").decode() != name:
                raise InputError(f"{folder} holds {name!a}, a name that is not UTF-8. Rename it.")
            if entry.is_dir():
                yield from visit(entry.path, (*parts, name), above | {real}, ours)
            elif ours and os.path.normpath(entry.path) in ours:
                if passed is not None:
                    passed.append((parts, name, entry.path))
            elif entry.is_file() or not Path(entry.path).exists():  # a broken link is reported
                yield parts, name, entry.path

    return visit(str(root.absolute()), (), frozenset(), frozenset())


def _written(folder: str) -> set[str]:
    """The names of the files that medclf wrote into a folder."""
    try:
        return set(json.loads(Path(folder, MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{Path(folder, MANIFEST)} is damaged, so the files that medclf wrote there cannot "
            "be told from others. Move that folder away, or write it again with --force."
        ) from error


def _entries(root: Path) -> Iterable[Entry]:
    return walk(root) if root.is_dir() else [((), root.name, str(root.absolute()))]


def of_medium(entries: Iterable[Entry], medium: Medium) -> list[Entry]:
    """The files of a medium. A file that is named like the DICOM files beside it counts as one.

    It may have been emptied or cut short, and is then reported as a bad file.
    """
    known = [(entry, _stem(entry[1], entry[2], medium) is not None) for entry in entries]
    if all(is_known for _, is_known in known) or not medium.dicom:
        return [entry for entry, is_known in known if is_known]
    forms = [(at, re.sub(r"\d+", "0", name)) for (at, name, _), _ in known]
    usual = {form for form, (_, is_known) in zip(forms, known, strict=True) if is_known}
    return [entry for form, (entry, _) in zip(forms, known, strict=True) if form in usual]


def medium_files(root: Path, medium: Medium) -> list[Entry]:
    """The files of a medium under a folder, once the user has been told what is not read."""
    if not root.is_dir():
        return of_medium(_entries(root), medium)
    passed: list[Entry] = []
    entries = [e for e in walk(root, passed) if not e[1].lower().endswith(medium.companions)]
    if unread := [name for _, name, _ in entries if name.lower().endswith(medium.unread)]:
        warn(
            f"{root}: {len(unread):,} file(s) in formats that are not read ({abridge(unread, 3)})."
        )
    samples = {"/".join(at) for at, name, _ in passed if name == INDEX}
    if samples and of_medium(passed, medium):
        warn(
            f"{root}: what medclf wrote into {abridge(sorted(samples), 3)} is not read. Name such "
            "a folder itself as the input."
        )
    return of_medium(entries, medium)


def without_masks(root: Path, files: list[Entry], mask: Path | None) -> list[Entry]:
    """The files that are neither masks of the others nor under `mask`."""
    names = ("/".join((*at, name)) for at, name, _ in files)
    if not root.is_dir() or not (mask or any(map(may_be_mask, names))):
        return files
    paths, base = [Path(path) for *_, path in files], root.absolute()
    masks = set(masks_among(base, paths))
    if mask is None and masks:
        note(f"{root}: {len(masks):,} file(s) are masks, and no samples. --mask {root} uses them.")
    elif mask and mask.resolve() == root.resolve():
        masks |= set(compress(paths, named_masks(base, paths)))
    elif mask and mask.resolve().is_relative_to(root.resolve()):
        inside = base / mask.resolve().relative_to(root.resolve())
        masks |= {path for path in paths if path.is_relative_to(inside)}
    return [entry for entry, path in zip(files, paths, strict=True) if path not in masks]


def _stem(name: str, path: str | None, medium: Medium) -> str | None:
    """A file's name without its extension, or `None` if it is of another medium."""
    lower = name.lower()
    if lower.endswith(medium.suffixes):
        return name[: -next(len(suffix) for suffix in medium.suffixes if lower.endswith(suffix))]
    return name if medium.dicom and path and is_dicom(Path(path)) else None


def _found(root: Path, medium: Medium, options: Options) -> pl.DataFrame:
    entries = medium_files(root, medium)
    files = [
        (folders, _stem(name, None, medium) or name, name, path)
        for folders, name, path in (
            without_masks(root, entries, options.mask) if medium.dicom else entries
        )
    ]
    if entries and not files:
        raise InputError(f"{root} holds nothing but masks. Name the images as the input.")
    if not files:
        others = (
            e for e in steps_of("features") if e.reads.suffixes and holds(root, e.reads, options)
        )
        hint = next(
            (f"Its {e.reads.name} need --set {e.sets[0]}." for e in others), "Check the name."
        )
        raise InputError(f"{root} holds no {medium.name} ({abridge(medium.suffixes, 6)}). {hint}")
    stems = Counter((folders, stem) for folders, stem, _, _ in files)
    columns: dict[str, list[str | None]] = {
        "id": [
            "/".join((*at, stem if stems[at, stem] == 1 else name)) for at, stem, name, _ in files
        ],
        "path": [path for *_, path in files],
    }
    places = [at for at, *_ in files]
    if options.layout:
        levels = layouts.parse_layout(options.layout)
    else:
        labelled = bool(options.labels or options.label_pattern)
        kept = int(labelled)  # beside labels, the top level is passed over anyway
        telling = {at: (*at[:kept], *filterfalse(names_images, at[kept:])) for at in set(places)}
        places = [telling[at] for at in places]
        folders = sorted(set(places))
        levels = layouts.guess_layout(folders, str(root), labelled=labelled)
    note(f"{root}: the layout is {'/'.join([*levels, 'file'])}.")
    claim = patients.OPTION if options.layout else patients.FOLDER
    for depth, level in enumerate(levels):
        if level != "*":
            columns[claim if level == "patient" else level] = [
                at[depth] if depth < len(at) else None for at in places
            ]
    rows = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    if "split" in columns:
        rows = rows.with_columns(roles.split_of(rows["split"], str(root)))
    return rows


def _listed(source: Source, medium: Medium, options: Options) -> pl.DataFrame:
    cells = batch_lists.as_collection(read_cells(source, options), options)
    if not roles.find(cells.frame.columns, "path"):
        raise InputError(
            f"{cells.name} has no column 'path' or 'image'. This step reads {medium.name}: name a "
            "folder of them, or a table that lists them."
        )
    rows = described(cells, Options() if options.labels else options, beside=source_path(source))
    for row in rows["path"].is_null().arg_true().head(1):
        raise InputError(f"{cells.name}, row {row + 1}: the path is empty. Fill it in.")
    if not roles.find(cells.frame.columns, "id"):
        typed = cells.frame[roles.require(cells, "path", "the files")].cast(pl.String)
        rows = rows.with_columns(typed.str.replace(r"(\.nii)?\.\w+$", "").alias("id"))
    return rows
