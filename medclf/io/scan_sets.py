"""The scans under a path, each with its patient and with a name that is safe to pass on."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from medclf.core.dataset import PATIENT_FROM
from medclf.core.errors import InputError, abridge
from medclf.core.events import note
from medclf.core.media import IMAGES
from medclf.core.options import Options
from medclf.core.step import Samples
from medclf.io import batch_lists, layouts, patients, roles
from medclf.io.cells import Source as Input
from medclf.io.cells import existing, read_cells, source_path
from medclf.io.collections import identified, is_table, list_files, medium_files, without_masks
from medclf.io.images import image_format, is_dicom
from medclf.io.label_files import with_labels
from medclf.io.mask_names import names_images
from medclf.io.masks import WHOLE, Masks
from medclf.io.recipes import text_hash
from medclf.io.scans import Source, find_scans

_WITH_MASKS = IMAGES._replace(companions=("_superpixels.png",))


@dataclass(frozen=True, kw_only=True)
class ScanSet(Samples):
    """Scans. A row holds `id` (the source's name), `patient` or null, and any label and split."""

    root: Path
    """Absolute: the folder that was named, or that of the one file."""
    sources: list[Source]
    failures: dict[Path, str]
    """Files whose header cannot be read, with the message."""
    listed: dict[int, Masks] | None = None
    """The masks that a list gives its scans."""


def image_files(root: Path) -> list[Path]:
    """The file that is named, or the images and masks under a folder, as absolute paths."""
    if not existing(root).is_dir():
        return [root.absolute()]
    return [Path(path) for *_, path in medium_files(root, _WITH_MASKS)]


def lists_masks(table: Input, options: Options) -> bool:
    """Whether an input is a table that names a mask for each file."""
    return is_table(table) and batch_lists.mask_column(read_cells(table, options)) is not None


def read_scan_set(given: Input, options: Options, *, only_ct: bool = True) -> ScanSet:
    """Find the scans in a folder or a list. Masks that lie among them are not taken for scans."""
    source = source_path(given)
    if source is None or is_table(given):
        return _from_list(given, options)
    root, files = source.absolute().parent, [source.absolute()]
    if existing(source).is_dir():
        entries = without_masks(source, medium_files(source, IMAGES), options.mask)
        root, files = source.absolute(), [Path(path) for *_, path in entries]
    sources, failures = find_scans(root, files, only_ct=only_ct)
    if not sources:
        raise InputError(
            "\n".join(list(failures.values())[:5])
            or f"{source} holds no {'CT ' if only_ct else ''}scans: no DICOM series, volumes or "
            "slice images."
        )
    rows = _in_folders([scan.name for scan in sources], str(source), options)
    rows = _with_facts(rows, sources)
    rows = patients.with_headers(
        rows, [scan.files[0] if scan.patient else None for scan in sources]
    )
    rows = patients.choose_patients(with_labels(rows, options), options, hide=True)
    if "patient" not in rows:
        rows = rows.with_columns(pl.lit(None, pl.String).alias("patient"))
    elif len(by_folder := rows["id"].filter(rows[PATIENT_FROM] == "folder")):
        note(
            f"Each top folder is one patient, as of {abridge(by_folder, 3)}. If not, give --layout."
        )
    return ScanSet(rows, source, root=root, sources=sources, failures=failures)


def _with_facts(rows: pl.DataFrame, sources: list[Source]) -> pl.DataFrame:
    facts: dict[str, Sequence[str | None]] = {
        "meta_scan": _public_names(sources),
        "meta_scanner": [scan.scanner for scan in sources],
        "meta_kernel": [scan.kernel for scan in sources],
    }
    stated = [pl.Series(name, cells, pl.String) for name, cells in facts.items()]
    return rows.with_columns(c for c in stated if c.count() or c.name not in rows)


def _from_list(table: Input, options: Options) -> ScanSet:
    """A row names a file or the folder of one DICOM series, and may name its mask."""
    cells, path = read_cells(table, options), source_path(table)
    files, column = list_files(table, IMAGES, options), batch_lists.mask_column(cells)
    if column and options.mask:
        raise InputError(f"{cells.name} names the masks in its column {column}. Leave out --mask.")
    masks = batch_lists.paths_in(cells, column, path) if column else []
    if None in masks:
        raise InputError(
            f"{cells.name}, row {masks.index(None) + 1}: {column} is empty. Fill it in."
        )
    regions: list[str | None] = [None] * len(files.rows)
    if numbers := batch_lists.region_column(cells, options):
        note(f"{cells.name}: Label is the mask's value to measure. If a class, give --label Label.")
        regions = cells.frame[numbers].cast(pl.String).to_list()
    found, failures = {}, dict[Path, str]()
    for row, (name, place) in enumerate(zip(files.rows["id"], files.paths, strict=True)):
        try:
            scan = _listed_scan(place)
        except InputError as error:
            failures[place] = str(error)
        else:
            found[row] = replace(scan, name=name, regions=tuple(filter(None, [regions[row]])))
    if not found:
        raise InputError("\n".join(list(failures.values())[:5]))
    sources = list(found.values())
    firsts = pl.Series("path", [str(scan.files[0]) for scan in sources])
    rows = identified(
        replace(files, rows=files.rows[list(found)].with_columns(firsts)), IMAGES, options
    ).rows
    if "patient" not in rows:
        # Rows with one scan and different masks are of one patient.
        shared = firsts.is_duplicated().any() and not options.no_patients
        rows = rows.with_columns(
            (pl.col("id").first().over("path") if shared else pl.lit(None, pl.String)).alias(
                "patient"
            )
        )
    listed = {at: [(WHOLE, mask)] for at, row in enumerate(found) if masks and (mask := masks[row])}
    root = path.absolute().parent if path else Path.cwd()
    return ScanSet(
        _with_facts(rows, sources),
        path,
        root=root,
        sources=sources,
        failures=failures,
        listed=listed,
    )


def _listed_scan(place: Path) -> Source:
    files = image_files(place)
    if place.is_dir():
        files = [file for file in files if is_dicom(file) or not image_format(file)]
    sources, failures = find_scans(place if place.is_dir() else place.parent, files, only_ct=False)
    if failures or len(sources) != 1:
        raise InputError(
            next(iter(failures.values()), None)
            or f"{place}: holds {len(sources)} scans, and a row of a list names one."
        )
    return sources[0]


def _in_folders(names: list[str], source: str, options: Options) -> pl.DataFrame:
    """Folders give a label only when --layout says so: archives nest in many ways."""
    paths = [name.split("/") for name in names]
    is_split = all(len(parts) > 1 and parts[0].lower() in roles.SPLITS for parts in paths)
    levels = layouts.parse_layout(options.layout or ("split" if is_split else ""))
    columns: dict[str, list[str | None]] = {"id": list(names)}
    for depth, level in enumerate(levels):
        if short := [name for name, parts in zip(names, paths, strict=True) if len(parts) <= depth]:
            raise InputError(f"{source}: {abridge(short)} lie(s) less deep than --layout says.")
        columns[patients.OPTION if level == "patient" else level] = [
            re.sub(r"#\d+$", "", parts[depth]) for parts in paths
        ]
    if not options.layout:
        columns[patients.FOLDER] = _top_folders([parts[len(levels) :] for parts in paths])
    columns.pop("*", None)
    rows = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return rows.with_columns(roles.split_of(rows["split"], source)) if "split" in columns else rows


def _top_folders(paths: list[list[str]]) -> list[str | None]:
    """Each scan's first folder below those that all share, unless it is read as a name."""
    paths = [
        [*(name for name in parts[:-1] if not names_images(name)), parts[-1]] for parts in paths
    ]
    while all(len(parts) > 2 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    return [top if rest and not layouts.names_patient(top) else None for top, *rest in paths]


def _public_names(sources: list[Source]) -> list[str]:
    """A name for each scan that serves as a file name.

    Folders of DICOM files are often named after the patient, so a series takes its pseudonym.
    """
    seen: Counter[str] = Counter()
    names = []
    for source in sources:
        name = file_name(source.name)
        if source.patient:
            name = f"{source.patient}_{text_hash([source.series or ''])[:4]}"
        seen[name.casefold()] += 1
        count = seen[name.casefold()]
        names.append(f"{name}~{count}" if count > 1 else name)
    return names


def file_name(text: str) -> str:
    """A label, patient or scan as the name of a file or folder, on any file system."""
    return re.sub(r"[^\w.-]|^[.-]|\.$", "_", text.encode()[-100:].decode(errors="ignore"))
