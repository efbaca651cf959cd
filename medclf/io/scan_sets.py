"""The scans under a path, each with its patient and with a name that is safe to pass on."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from medclf.core.dataset import PATIENT_FROM
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options
from medclf.core.step import Samples
from medclf.io import layouts, patients, roles
from medclf.io.cells import existing
from medclf.io.collections import walk
from medclf.io.images import IMAGE_SUFFIXES, is_dicom
from medclf.io.label_files import with_labels
from medclf.io.masks import is_named_mask
from medclf.io.recipes import text_hash
from medclf.io.scans import Source, find_scans

_UNREAD_SUFFIXES = (".nrrd", ".mha", ".mhd", ".img", ".zip")


@dataclass(frozen=True, kw_only=True)
class ScanSet(Samples):
    """Scans. A row holds `id` (the source's name), `patient` or null, and any label and split."""

    root: Path
    """Absolute: the folder that was named, or that of the one file."""
    sources: list[Source]
    failures: dict[Path, str]
    """Files whose header cannot be read, with the message."""


def image_files(root: Path) -> list[Path]:
    """The file that is named, or the image files under a folder, as absolute paths."""
    if not existing(root).is_dir():
        return [root.absolute()]
    paths = [Path(path) for *_, path in walk(root)]
    if unread := [path.name for path in paths if path.suffix.lower() in _UNREAD_SUFFIXES]:
        warn(f"{root}: {abridge(unread, 3)} not read. Unpack archives; convert volumes to NIfTI.")
    return [path for path in paths if path.name.lower().endswith(IMAGE_SUFFIXES) or is_dicom(path)]


def read_scan_set(source: Path, options: Options) -> ScanSet:
    """Find the scans under `source`. Masks that lie among them are not taken for scans."""
    root = source.absolute() if source.is_dir() else source.absolute().parent
    files = image_files(source)
    if options.mask and options.mask.resolve() == root.resolve():
        files = [file for file in files if not is_named_mask(str(file.relative_to(root)))]
    elif options.mask and options.mask.resolve().is_relative_to(root.resolve()):
        inside = root / options.mask.resolve().relative_to(root.resolve())
        files = [file for file in files if not file.is_relative_to(inside)]
    sources, failures = find_scans(root, files)
    if not sources:
        raise InputError(
            "\n".join(list(failures.values())[:5])
            or f"{source} holds no CT scans: no DICOM series, NIfTI volumes or slice images."
        )
    rows = _in_folders([scan.name for scan in sources], str(source), options)
    facts: dict[str, Sequence[str | None]] = {
        "meta_scan": _public_names(sources),
        "meta_scanner": [scan.scanner for scan in sources],
        "meta_kernel": [scan.kernel for scan in sources],
    }
    rows = rows.with_columns(pl.Series(name, cells, pl.String) for name, cells in facts.items())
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
