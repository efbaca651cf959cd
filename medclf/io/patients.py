"""Whose each file is: the one choice among options, tables, DICOM headers, names and folders.

Readers state what they know as claims, which are columns of text beside `id` and `path`.
`choose_patients` turns the claims into the columns `patient` and `meta_patient_from`.
"""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from medclf.core.dataset import KEY, PATIENT_FROM
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options
from medclf.io import layouts, roles
from medclf.io.pseudonyms import pseudonym

OPTION = "claim:option"  # the column of --patient, or the patient level of --layout
LISTED = "claim:listed"  # the patient column of a table that lists the files
LABELS = "claim:labels"  # the patient column of a labels table
HEADER = "claim:header"  # the pseudonym of a DICOM patient id
DATABASE = "claim:database"  # the patient in a known database's file names
LESION = "claim:lesion"  # a table's lesion or case, of which a patient may have several
FOLDER = "claim:folder"  # a folder that does not say what it is
_NAME, _CASE = "claim:name", "claim:case"  # `patient 3` and `case 3` in a name or folder
_SOURCES = {
    OPTION: "option",
    LISTED: "labels",
    LABELS: "labels",
    HEADER: "header",
    DATABASE: "name",
    _NAME: "name",
    LESION: "labels",
    _CASE: "name",
    FOLDER: "folder",
}
_GUESSES = ("name", "folder")
_FEW = 10  # up to so many folders may well be sites, magnifications or parts of a download
_PERSONAL = ("PatientName", "PatientBirthDate", "PatientSex")


def choose_patients(rows: pl.DataFrame, options: Options, *, hide: bool = False) -> pl.DataFrame:
    """Replace the claims by `patient`, null where unknown, and `meta_patient_from`.

    Each row takes the first claim that it has. Folders, names and headers that lose the choice
    but would join further files are carried on as keys. With `hide`, a patient or key taken from
    the name or folder of a file that has a DICOM patient id becomes a pseudonym.
    """
    declared = PATIENT_FROM in rows and (rows[PATIENT_FROM] == "none").all()
    asked = options.patient or options.patient_pattern or LABELS in rows
    plain = rows.select(pl.exclude("^claim:.*$", PATIENT_FROM))
    if options.no_patients or (declared and not asked):
        return plain.with_columns(pl.lit("none").alias(PATIENT_FROM))
    claims = _claims(rows, options, hide=hide)
    if claims.is_empty():
        return plain
    sources = {name: pl.lit(source) for name, source in _SOURCES.items()}
    if PATIENT_FROM in rows:  # what an earlier step guessed stays a guess
        earlier = rows[PATIENT_FROM].cast(pl.String).replace("none", None)
        sources[LISTED] = pl.lit(earlier.fill_null("labels"))
    patient, source = claims.select(
        pl.coalesce(claims.columns).alias("patient"),
        pl.coalesce(
            pl.when(pl.col(name).is_not_null()).then(sources[name]) for name in claims.columns
        ).alias(PATIENT_FROM),
    )
    lost = [
        claim.alias(KEY + claim.name.removeprefix("claim:"))
        for claim in claims
        if claim.n_unique() > 1 and not _lies_within(claim, patient)
    ]
    kept: list[pl.Series] = []
    for key in (*plain.select(f"^{KEY}.*$"), *lost):
        if not any((key.is_null() | key.eq_missing(other)).all() for other in (patient, *kept)):
            kept.append(key)
    if HEADER in rows:
        kept = [_hidden(key, rows[HEADER]) for key in kept]
    return plain.select(pl.exclude(f"^{KEY}.*$")).with_columns(patient, source).with_columns(kept)


def _claims(rows: pl.DataFrame, options: Options, *, hide: bool) -> pl.DataFrame:
    """The claims that name anyone, in order of authority."""
    found = {name: rows[name] for name in _SOURCES if name in rows}
    if options.patient and OPTION not in found:
        warn(f"--patient {options.patient} names a column, but there is no table. Give --labels.")
    if options.patient_pattern:
        texts = found[OPTION] if options.patient and OPTION in found else rows["id"]
        known = texts.is_not_null().arg_true()
        matches = roles.patients_by_pattern(texts[known], options.patient_pattern, "The files")
        found[OPTION] = texts.clone().scatter(known, matches)
    found |= _in_names(rows["id"], found.get(FOLDER))
    if HEADER in rows:
        found[HEADER] = _believed(rows, found[_NAME].fill_null(found[_CASE]))
        for name in found.keys() & {LISTED, LABELS, LESION}:
            found[name] = _hidden(found[name], rows[HEADER])
        for name in found.keys() & {_NAME, _CASE, FOLDER} if hide else ():
            found[name] = pseudonyms(found[name]).zip_with(rows[HEADER].is_not_null(), found[name])
    order = [name for name in _SOURCES if name in found and found[name].count()]
    if (
        {LISTED, LABELS} <= set(order)
        and PATIENT_FROM in rows
        and rows[PATIENT_FROM].is_in(_GUESSES).all()
    ):
        order.insert(order.index(LABELS), order.pop(order.index(LISTED)))
    if FOLDER in order:
        labels = rows.get_column("label", default=None)
        for part in (LESION, _CASE):
            if part in order and _holds_parts(found[FOLDER], found[part], labels):
                order.append(order.pop(order.index(part)))
    return pl.DataFrame([found[name].alias(name) for name in order])


def _in_names(ids: pl.Series, folders: pl.Series | None) -> dict[str, pl.Series]:
    """The claims of words such as `patient` or `case` with a number, anywhere in the ids."""
    first, last = str(ids.min()), str(ids.max())
    shared = next((at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), 0)
    own = ids.str.slice(first.rfind("/", 0, shared) + 1)  # a folder round all files tells least
    found = {}
    for name, pattern in ((_NAME, layouts.PATIENT), (_CASE, layouts.CASE)):
        numbers = own.str.extract(pattern).fill_null(ids.str.extract(pattern))
        found[name] = "patient" + numbers
        if folders is not None:  # a folder such as `Patient 3` stays as it is written
            whole = folders.str.extract(f"^(?:{pattern})$")
            if numbers.count() and whole.eq_missing(numbers).all():
                found[name] = folders.zip_with(whole.is_not_null(), whole)
    return found


def _lies_within(inner: pl.Series, outer: pl.Series) -> bool:
    """Whether all rows with one value of `inner` have one value of `outer`."""
    pairs = pl.DataFrame({"inner": inner, "outer": outer}).drop_nulls().unique()
    return not pairs["inner"].is_duplicated().any()


def _holds_parts(folders: pl.Series, parts: pl.Series, labels: pl.Series | None) -> bool:
    """Whether folders are patients with several lesions or cases each, given as `parts`."""
    count, inside = folders.drop_nulls().n_unique(), parts.drop_nulls().n_unique()
    if _lies_within(folders, parts):
        return False
    if labels is not None and labels.count() and _lies_within(labels, folders):
        return False  # they are the classes
    if _lies_within(parts, folders):
        return count > _FEW or inside <= _FEW * count
    return count >= inside  # of two that cross, the one with few values only counts or sorts


def with_headers(rows: pl.DataFrame, files: Sequence[str | Path | None]) -> pl.DataFrame:
    """Add what the DICOM header of each row's file says of its patient; `None` is passed over."""
    headers = [_header(Path(file)) if file else None for file in files]
    if not any(headers):
        return rows
    names = ["claim:id", *(f"claim:{field}" for field in _PERSONAL)]
    cells = [header or [None] * len(names) for header in headers]
    said = pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String), orient="row")
    bare = pl.all().str.to_lowercase().str.replace_all(r"[\W_]+", "")
    return rows.with_columns(said.drop(names[0]).select(bare)).with_columns(
        pseudonyms(said[names[0]]).alias(HEADER)
    )


def _header(path: Path) -> list[str | None] | None:
    from medclf.io.images import is_dicom
    from medclf.io.pixels import reading

    try:
        if not is_dicom(path):
            return None
        from medclf.io.dicom import open_dicom

        with reading(path, "DICOM file"):
            header = open_dicom(path, pixels=False)
            return [str(header.get(key) or "").strip() or None for key in ("PatientID", *_PERSONAL)]
    except InputError, OSError:  # listed with the other bad files when it is read
        return None


def _believed(rows: pl.DataFrame, named: pl.Series) -> pl.Series:
    """The headers' patients, without the ids that different people share.

    Two of name, birth date and sex must differ, since one may be a slip. Where all files have
    one id, one of them is enough, or file names that tell of several patients.
    """
    only = rows[HEADER].drop_nulls().n_unique() == 1
    fields = pl.col(f"claim:{field}" for field in _PERSONAL)
    differing = pl.sum_horizontal((fields.drop_nulls().n_unique() > 1).over(HEADER))
    several = named.filter(rows[HEADER].is_not_null()).drop_nulls().n_unique() > 1
    void = (differing >= 1) | several if only else differing >= 2
    believed = rows.select(pl.when(~void).then(HEADER)).to_series()
    if doubted := rows["id"].filter(rows[HEADER].is_not_null() & believed.is_null()).to_list():
        note(
            f"Different people share the DICOM patient id of {abridge(doubted, 3)}. It is not used."
        )
    return believed


def pseudonyms(names: pl.Series) -> pl.Series:
    """The pseudonym that each name would have as a DICOM patient id; null for a placeholder."""
    known = {name: pseudonym(name) for name in names.drop_nulls().unique()}
    return names.replace(known) if known else names


def _hidden(names: pl.Series, headers: pl.Series) -> pl.Series:
    """`names`, but as pseudonyms where they are DICOM patient ids: a pseudonym is never undone."""
    masked = pseudonyms(names)
    return masked.zip_with(masked.is_in(headers.drop_nulls().implode()).fill_null(False), names)
