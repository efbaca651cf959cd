"""Collections of recordings: ICBHI and SPRSound as downloaded, and any other, with annotations."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import polars as pl

from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options
from medclf.core.step import Samples
from medclf.io import patients
from medclf.io.audio import Header, read_header
from medclf.io.cells import Source, source_path
from medclf.io.collections import identified, is_table, list_files, walk
from medclf.io.roles import SPLITS
from medclf.sound import RECORDINGS, icbhi
from medclf.sound.annotations import Annotations, read_annotations

ICBHI, SPRSOUND = "ICBHI", "SPRSound"
# What a database's file names say, as columns.
NAMES = {
    ICBHI: r"^(?P<patient>\d{3})_\d+[a-z]\d+_(?P<meta_position>Tc|[APL][lr])_[sm]c_"
    r"(?P<meta_device>[A-Za-z0-9]+)",
    SPRSOUND: r"^(?P<patient>\d+)_(?P<meta_age>\d+(?:\.\d+)?)_(?P<meta_sex>[01])_"
    r"(?P<meta_position>p\d)_\d+",
    # King Abdullah University Hospital: one recording under three filters, B, D and E.
    "KAUH": r"^(?P<meta_filter>[BDE])P(?P<patient>\d+)_[^,]+,[^,]+,[^,]+, ?\d+ ?, ?[MF]",
}
_ANNOTATION_ENDINGS = (".txt", "_labels.txt", "_label.txt", ".labels.txt")
_LIST_LEVELS = 3  # ICBHI's lists lie this many folders above the recordings at most


@dataclass(frozen=True, kw_only=True)
class Recordings(Samples):
    annotations: tuple[Path | None, ...]  # of each row
    diagnosed: bool  # the labels are those of ICBHI's diagnosis list
    database: str | None  # whose file names they have

    @cached_property
    def headers(self) -> list[Header | InputError]:
        """Each recording's header, or why it cannot be read."""
        return [_attempt(read_header, path) for path in self.paths]

    @cached_property
    def marks(self) -> list[Annotations | InputError | None]:
        """What each annotation file says, or why it cannot be read."""
        return [_attempt(read_annotations, path) if path else None for path in self.annotations]


def _attempt[T](read: Callable[[Path], T], path: Path) -> T | InputError:
    try:
        return read(path)
    except OSError as error:
        return InputError(f"{error.filename}: {error.strerror}.")
    except InputError as error:
        return error


def read_recordings(source: Source, options: Options) -> Recordings:
    """List recordings with their patients, labels and annotation files."""
    root = None if is_table(source) else source_path(source)
    files = _files_under(root) if root else []
    sounds = [file for file in files if file.suffix.lower() in RECORDINGS.suffixes]
    database = _database([file.stem for file in sounds])
    if root is None or database is None:
        found = list_files(source, RECORDINGS, options)
        database = _database([path.stem for path in found.paths])
        marks = _json_files([], found.paths) if database == SPRSOUND else {}
        found = replace(found, rows=_with_name_facts(found.rows, database))
        return _annotated(identified(found, RECORDINGS, options), marks, database, diagnosed=False)

    lists = icbhi.find_lists([*files, *_files_above(root)]) if database == ICBHI else {}
    marks = _json_files(files, sounds) if database == SPRSOUND else {}
    tops = {file.relative_to(root.absolute()).parts[:1] for file in sounds}
    sorted_by_user = root.is_dir() and {top[0].lower() for top in tops} <= SPLITS.keys()
    flat = len({file.parent for file in sounds}) == 1 or "diagnoses" in lists or marks
    layout = options.layout or ("*" if flat and not sorted_by_user else None)
    found = list_files(source, RECORDINGS, replace(options, layout=layout))
    rows = _with_name_facts(_each_once(found.rows) if layout == "*" else found.rows, database)
    rows = _with_lists(rows, lists) if database == ICBHI else _with_folder_split(rows, root)
    used = "".join(f", {role} from {path.name}" for role, path in lists.items())
    note(f"{root}: named as in {database}{used}.")
    diagnosed = "diagnoses" in lists and not (options.labels or options.label_pattern)
    found = identified(replace(found, rows=rows), RECORDINGS, options)
    return _annotated(found, marks, database, diagnosed=diagnosed)


def _files_under(root: Path) -> list[Path]:
    return [Path(path) for *_, path in walk(root)] if root.is_dir() else [root.absolute()]


def _files_in(folder: Path) -> list[Path]:
    """The visible files of a folder that was not named, and so may be closed to us."""
    try:
        return sorted(f for f in folder.iterdir() if not f.name.startswith(".") and f.is_file())
    except OSError:
        return []


def _files_above(root: Path) -> list[Path]:
    """Files near `root` that bear a name under which ICBHI's lists are published."""
    published = ("icbhi_challenge", "patient_diagnosis", "demographic_info")
    near = [file for up in root.resolve().parents[:_LIST_LEVELS] for file in _files_in(up)]
    return [file for file in near if file.name.lower().startswith(published)]


def _database(stems: Sequence[str]) -> str | None:
    """The database whose names most of the recordings have."""
    for database, pattern in NAMES.items():
        if 2 * sum(bool(re.match(pattern, stem)) for stem in stems) > len(stems):
            return database
    return None


def _stems(rows: pl.DataFrame) -> pl.Series:
    return rows["path"].str.extract(r"([^/\\]*?)(?:\.[^./\\]*)?$")


def _each_once(rows: pl.DataFrame) -> pl.DataFrame:
    """Some downloads hold the same recordings in two folders."""
    first = _stems(rows).is_first_distinct()
    if copies := rows["id"].filter(~first).to_list():
        warn(
            f"{len(copies):,} recording(s) are there twice and are read once "
            f"({abridge(copies, 2)})."
        )
    return rows.filter(first)


def _with_name_facts(rows: pl.DataFrame, database: str | None) -> pl.DataFrame:
    """Add the patient, chest position and what else a database's file names hold."""
    if database is None:
        return rows
    facts = _stems(rows).str.extract_groups(NAMES[database]).struct.unnest()
    if database == SPRSOUND:
        sexes = pl.col("meta_sex").replace({"0": "male", "1": "female"})
        facts = facts.with_columns(sexes, pl.col("meta_age").cast(pl.Float64))
    facts = facts.rename({"patient": patients.DATABASE})
    return rows.with_columns(facts.drop(rows.columns, strict=False))


def _with_lists(rows: pl.DataFrame, lists: dict[str, Path]) -> pl.DataFrame:
    names = _stems(rows).to_list()
    owners = [name.partition("_")[0] for name in names]
    columns = []
    if "diagnoses" in lists:
        diagnoses = icbhi.read_diagnoses(lists["diagnoses"])
        if lacking := sorted(set(owners) - diagnoses.keys()):
            warn(f"{lists['diagnoses']} has no diagnosis for patient(s) {abridge(lacking)}.")
        columns.append(pl.Series("label", list(map(diagnoses.get, owners)), pl.String))
    if "ages" in lists:
        people = icbhi.read_people(lists["ages"])
        ages, sexes = zip(*(people.get(patient, (None, None)) for patient in owners), strict=True)
        columns += [
            pl.Series("meta_age", ages, pl.Float64),
            pl.Series("meta_sex", sexes, pl.String),
        ]
    if "split" in lists and "split" not in rows.columns:
        columns.append(pl.Series("split", icbhi.read_split(lists["split"], names)))
    return rows.with_columns(columns)


def _with_folder_split(rows: pl.DataFrame, root: Path) -> pl.DataFrame:
    """SPRSound's sides, from folders such as `train2022_wav`. One test set shares patients."""
    sides = rows["id"].str.extract(r"(?i)(?:^|/)(train|test)[^/]*wav/").str.to_lowercase()
    if sides.has_nulls() or sides.n_unique() < 2:
        return rows
    names = _stems(rows)
    side_of = icbhi.patient_sides(dict(zip(names, sides, strict=True)), root)
    return rows.with_columns(pl.Series("split", [side_of[n.partition("_")[0]] for n in names]))


def _json_files(files: Sequence[Path], sounds: Sequence[Path]) -> dict[str, Path]:
    """SPRSound's annotations by stem: in the input, or where `wav` in a folder's name is `json`."""
    folders = sorted({sound.parent for sound in sounds})
    twins = [up.parent / up.name.replace("wav", "json") for up in folders if "wav" in up.name]
    near = [file for twin in twins if twin.is_dir() for file in _files_under(twin)]
    near += [file for folder in folders for file in _files_in(folder)]
    return {file.stem: file for file in (*near, *files) if file.suffix.lower() == ".json"}


def _annotated(
    found: Samples, marks: dict[str, Path], database: str | None, *, diagnosed: bool
) -> Recordings:
    """Pair each recording with its entry in `marks`, or with the text file of its name."""

    @cache
    def by_name(folder: Path) -> dict[str, Path]:
        return {file.name.casefold(): file for file in _files_in(folder)}

    def annotation(path: Path) -> Path | None:
        beside = (by_name(path.parent).get(path.stem.casefold() + e) for e in _ANNOTATION_ENDINGS)
        return marks.get(path.stem) or next(filter(None, beside), None)

    annotations = tuple(map(annotation, found.paths))
    return Recordings(
        **vars(found), annotations=annotations, diagnosed=diagnosed, database=database
    )
