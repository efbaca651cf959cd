"""The labels of files: from tables that are joined to them by name, or from their own names."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import polars as pl

from medclf.core.dataset import KEY
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options
from medclf.io import patients, roles
from medclf.io.cells import Cells, read_cells
from medclf.io.label_keys import NAMING, Match, cell_text, match_files, rows_of, spelt
from medclf.io.tables import table_of
from medclf.io.values import as_words, value_key

NO_CLASS = "other"  # the class of a row whose one-hot columns are all 0
_IDENTIFYING = r"(?i)(?:^|[\W_])(?:id|name|birth|dob|mrn)(?:$|[\W_])|^(?:patient|subject)|birth_?da"
_CLASS = r"(?i)(?:^|[\W_])class(?:$|[\W_])"
_DIAGNOSIS = r"(?i)(?:^|[\W_])(?:dx|target|outcome|label|class)(?:$|[\W_])|diagnos"
_BACKGROUND = r"(?i)(?:^|[\W_])(?:age|sex|gender|male|female|site)(?:$|[\W_])"
_FEW_CODES = 5  # so many codes may be stages or devices
_CODE = r"^\p{L}+[\W_]?\d+$"
_LONG_NUMBER, _DATE = r"^\d{5,}$", r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"


def with_labels(files: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Add to `files` (with `id`) what --labels and --label-pattern say of them."""
    stated = files.get_column("label", default=None) if options.label else None
    if options.labels:
        facts = _from_tables(files, options)
        stated = facts.get_column("label", default=None)
        files = files.with_columns(
            column.fill_null(files[column.name]) if column.name in files else column
            for column in facts
        )
    if options.label_pattern:
        files = files.with_columns(_by_pattern(files["id"], options.label_pattern, stated))
    return files


def _by_pattern(ids: pl.Series, pattern: str, stated: pl.Series | None) -> pl.Series:
    """The first group of `pattern` in each id, or the whole match. It must agree with `stated`."""
    regex, found = re.compile(pattern), []
    for name in ids:
        match = regex.search(name)
        if not (label := match and (match[min(regex.groups, 1)] or "").strip()):
            raise InputError(
                f"--label-pattern {pattern} finds nothing in '{name}'. Change the pattern, or "
                "move that file away."
            )
        found.append(label)
    labels = as_words(pl.Series("label", found), "--label-pattern")
    if stated is not None and (rows := _differing(labels, stated)):
        raise InputError(
            f"{ids[rows[0]]} is '{labels[rows[0]]}' by --label-pattern and '{stated[rows[0]]}' in "
            "the table. Correct one, or leave out the pattern or the table's class column."
        )
    return labels


def _differing(one: pl.Series, other: pl.Series) -> list[int]:
    """The rows in which both columns have a value, and not the same."""
    pairs = pl.DataFrame({"one": cell_text(one), "other": cell_text(other)}).with_row_index()
    unequal = pairs.filter(pl.col("one") != pl.col("other")).iter_rows()
    return [row for row, first, second in unequal if value_key(first) != value_key(second)]


def _from_tables(files: pl.DataFrame, options: Options) -> pl.DataFrame:
    """A row for each file, with what the tables of --labels say of it."""
    waiting = [_with_every_row(read_cells(path, options), files["id"]) for path in options.labels]
    ignored = [name for cells in waiting for name in _found(cells, options.ignore)]
    known = files.select("id", "^claim:(option|listed|header|database|folder)$")
    if options.patient_pattern and not options.patient:
        pattern = options.patient_pattern
        found = roles.patients_by_pattern(files["id"], pattern, "The files")
        known = known.with_columns(found.alias(patients.OPTION))
    merged, rows, keys, groups, alone = None, pl.Series(), [], [], []
    while waiting:
        cells, match = _next_joined(waiting, known, options)
        own = _checked_rows(cells, match, options)
        cells = replace(cells, frame=cells.frame.with_columns(match.theirs.alias("claim:row")))
        keys.append(match.column)
        if len(rest := _undescribed(cells, [*keys, *ignored], options)) == 1:
            alone += rest
        if match.ours.drop_nulls().is_duplicated().any():
            groups.append(match.ours)
        merged, rows = (cells, own) if merged is None else _merged(merged, rows, cells, own, keys)
        # A further table may name the patients or lesions that this one gives the files.
        shared = [name for other in waiting for name in _found(merged, other.frame.columns)]
        known = known.with_columns(
            cell_text(merged.frame[name]).gather(rows).alias(f"claim:column {name}")
            for name in set(shared)
            if name in _people(merged, options) or re.search(NAMING, name)
        )
    assert merged is not None
    keys, ignored, alone = (_found(merged, names) for names in (keys, ignored, alone))
    if len(bare := files["id"].filter(rows.is_null())):
        warn(f"{merged.name}: {len(bare):,} file(s) have no row ({abridge(bare, 3)}).")
    merged = replace(merged, frame=merged.frame.drop("claim:row"))
    if not options.label_pattern:
        merged = _with_label(merged, [*keys, *ignored], alone, options)
    facts = described(merged, options, skip=keys).drop("id", "path", strict=False)
    facts = pl.DataFrame([column.gather(rows) for column in facts])
    if groups and patients.LESION not in facts:  # the files of one row are of one person
        facts = pl.DataFrame([*facts, min(groups, key=pl.Series.n_unique).alias(patients.LESION)])
    return facts


def _with_every_row(cells: Cells, ids: pl.Series) -> Cells:
    """The table with its first line as a row, if that names a file that no other row does."""
    bare = r"^.*[/\\]|\.\p{L}\w*$"
    files = set(ids.str.replace(r"^.*/", ""))
    first = pl.Series(cells.frame.columns).str.replace_all(bare, "")
    if _found(cells, ["label", "class"]) or not any(
        name in files and name not in column.cast(pl.String).str.replace_all(bare, "")
        for name, column in zip(first, cells.frame, strict=True)
    ):
        return cells
    note(f"{cells.name} has no header: its columns are named column1, column2 and so on.")
    columns = (pl.Series([c.name]).append(c.cast(pl.String)) for c in cells.frame)
    return Cells(cells.name, pl.DataFrame({f"column{at}": c for at, c in enumerate(columns, 1)}))


def _found(cells: Cells, names: Sequence[str | None]) -> list[str]:
    """Those of the named columns that this table has."""
    return [found for name in names if name and (found := roles.find(cells.frame.columns, name))]


def _people(cells: Cells, options: Options) -> list[str]:
    """The patient columns of one of several tables, which need not have that of --patient."""
    asked = [] if options.no_patients else _found(cells, [options.patient])
    return roles.patient_columns(
        cells, Options(patient=next(iter(asked), None), label=options.label)
    )


def _next_joined(
    waiting: list[Cells], files: pl.DataFrame, options: Options
) -> tuple[Cells, Match]:
    """Take the first table out of `waiting` that can be joined to the files."""
    for at, cells in enumerate(waiting):
        people, classes = _people(cells, options), _found(cells, [*options.label, "label", "class"])
        # An ignored column serves to join on only where no other does.
        for passed in dict.fromkeys([(*classes, *_found(cells, options.ignore)), (*classes,)]):
            if match := match_files(cells, files, people=people, passed=passed):
                return waiting.pop(at), match
    raise InputError(
        f"{waiting[0].name}: no column names the files, such as '{files['id'][0]}', or their "
        "patients. Add a column with each file's name, or give --patient-pattern."
    )


def _checked_rows(cells: Cells, match: Match, options: Options) -> pl.Series:
    """Each file's row, once rows of one name are seen to agree. Spare rows are counted."""
    theirs, ours = match.theirs, match.ours
    if len(again := (~theirs.is_first_distinct() & theirs.is_not_null()).arg_true()):
        first, free = rows_of(theirs, theirs[again]), _found(cells, [*options.ignore, "id", "path"])
        telling = _found(cells, [*options.label, "label", "class", *_people(cells, options)])
        twice = {
            theirs[again[row]]
            for column in cells.frame
            if column.name not in (match.column, *free)
            and (column.name in telling or _is_fact(column))
            for row in _differing(column[again], column[first])
        }
        if twice:
            raise InputError(
                f"{cells.name} has rows that disagree on {abridge(sorted(twice))}. Keep one row "
                "for each."
            )
    spare = theirs.filter(~theirs.is_in(ours.drop_nulls().implode())).unique(maintain_order=True)
    if len(spare := spare.drop_nulls()):
        warn(f"{cells.name}: {len(spare):,} row(s) name no file ({abridge(spare, 3)}).")
    return rows_of(theirs, ours)


def _merged(
    left: Cells, left_rows: pl.Series, right: Cells, right_rows: pl.Series, keys: Sequence[str]
) -> tuple[Cells, pl.Series]:
    """Two tables as one, in which rows of the same file lie side by side; and each file's row."""
    files = pl.DataFrame({"left": left_rows, "right": right_rows})
    pairs = files.unique(maintain_order=True).filter(pl.any_horizontal(pl.all().is_not_null()))
    name = f"{left.name} and {right.name}"
    columns = {column.name: column.gather(pairs["left"]) for column in left.frame}
    for column in right.frame:
        alike = ("label", "class") if column.name.lower() in ("label", "class") else ()
        ours = next(iter(_found(left, [column.name, *alike])), None)
        theirs = column.gather(pairs["right"])
        if ours is None:
            columns[column.name] = theirs
            continue
        one, other = cell_text(columns[ours]), cell_text(theirs)
        if ours == "claim:row" or (column.name == keys[-1] and ours in keys[:-1]):
            rows = []  # both name the same file, each in its way
        elif ours in keys or column.name in keys:
            rows = _differing(spelt(one), spelt(other))
        else:
            rows = _differing(one, other)
        if rows:
            raise InputError(
                f"{name} disagree on {left.frame['claim:row'][pairs['left'][rows[0]]]}: its {ours} "
                f"is '{one[rows[0]]}' in one and '{other[rows[0]]}' in the other. Correct one."
            )
        columns[ours] = one.fill_null(other)
    numbered = files.join(
        pairs.with_row_index(), on=["left", "right"], how="left", nulls_equal=True,
        maintain_order="left",
    )  # fmt: skip
    return Cells(name, pl.DataFrame(columns), label=left.label or right.label), numbered["index"]


def described(
    cells: Cells, options: Options, *, skip: Sequence[str] = (), beside: Path | None = None
) -> pl.DataFrame:
    """A table about files as describing columns alone, with its patients as a claim.

    Facts such as age become `meta_*`, and what may identify someone `meta_key_*`. `skip` are the
    columns that the table is joined on.
    """
    asked = None if options.no_patients else options.patient
    options = replace(options, patient=asked, patient_pattern=None)
    rows = table_of(cells, options, expected=(), beside=beside)
    frame, ignored = rows.describing(), _found(cells, options.ignore)
    people = [name for name in roles.patient_columns(cells, options) if name not in ignored]
    if "patient" in frame:
        claim = patients.LABELS if skip else patients.LISTED
        if people and re.match(r"(?i)case|lesion", people[0]):
            claim = patients.LESION
        claimed = cell_text(frame["patient"]).alias(patients.OPTION if asked else claim)
        frame = frame.drop("patient").with_columns(claimed)

    used = {*skip, *rows.labels.columns, *ignored, *_found(cells, options.confounders)}
    names = [cell_text(cells.frame[name]) for name in (*people[:1], *skip)]
    facts, keys = [], []
    for column in cells.frame:
        name = column.name
        if name in used or (name == "patient" and name == people[0]):
            continue
        if name.startswith(KEY):
            keys.append(cell_text(column))
        elif roles.describes(name) and not (name in people or (skip and name.lower() == "id")):
            continue
        elif name not in people and _is_fact(column) and not _names_someone(column, names):
            facts.append(name)
        elif not re.search(_CLASS, name):
            keys.append(cell_text(column).alias(KEY + name))
    if facts:
        options = Options(confounders=tuple(facts))
        carried = table_of(Cells(cells.name, cells.frame.select(facts)), options, expected=())
        frame = frame.with_columns(carried.rows.select("^meta_.*$"))
    return frame.with_columns(keys)


def _is_fact(column: pl.Series) -> bool:
    """Whether a column describes samples, where a name or a number would identify them."""
    if re.search(_IDENTIFYING, column.name) or re.search(_CLASS, column.name):
        return False
    text = cell_text(column).drop_nulls()
    kinds = text.n_unique()
    if kinds > 2 and (text.str.contains(_LONG_NUMBER).all() or text.str.contains(_DATE).all()):
        return False
    if column.cast(pl.Float64, strict=False).count() > column.count() / 2:
        return True
    return kinds <= max(20, len(column) / 10) and not 2 < kinds == len(text)


def _names_someone(column: pl.Series, names: Sequence[pl.Series]) -> bool:
    """Whether a column of few values holds codes, other rows' `names`, or a second name for each.

    Short numbers would do so by chance.
    """
    text = cell_text(column)
    values = text.drop_nulls().unique()
    if values.is_empty() or not values.str.contains(r"\p{L}|\d{4}").all():
        return False
    if any(values.is_in(known.drop_nulls().implode()).all() for known in names):
        return True
    if len(values) <= _FEW_CODES:
        return False
    pairs = (pl.DataFrame({"one": text, "other": known}).drop_nulls().unique() for known in names)
    return values.str.contains(_CODE).all() or any(
        len(values) == len(pair) == pair["other"].n_unique() for pair in pairs
    )


def _undescribed(cells: Cells, taken: Sequence[str], options: Options) -> list[str]:
    """The columns that have no role yet, and so may be the class."""
    known = {"claim:row", *taken, *_people(cells, options), *_found(cells, options.confounders)}
    return [name for name in cells.frame.columns if name not in known and not roles.describes(name)]


def _with_label(
    cells: Cells, taken: Sequence[str], alone: Sequence[str], options: Options
) -> Cells:
    """The table with a `label` column, where one other column or one-hot columns stand for it.

    `alone` are the columns that are all that their own table says of the files.
    """
    frame = cells.frame
    if options.label or _found(cells, ["label", "class"]):
        return cells
    if not (rest := _undescribed(cells, taken, options)):
        return cells
    if classes := _one_hot(frame.select(rest)):
        note(
            f"{cells.name}: one-hot classes {abridge(classes, 10)}; a row with none is "
            f"'{NO_CLASS}'."
        )
        flags = {name: pl.col(name).cast(pl.Float64, strict=False) for name in classes}
        label = pl.coalesce(
            *(pl.when(flag == 1).then(pl.lit(name)) for name, flag in flags.items()),
            pl.when(flags[classes[0]].is_not_null()).then(pl.lit(NO_CLASS)),
        )
        return replace(cells, frame=frame.with_columns(label.alias("label")).drop(classes))
    likely = [
        name
        for name in rest
        if name in alone and not re.search(_BACKGROUND, name) and _is_fact(frame[name])
    ]
    if len(chosen := rest if len(rest) == 1 else likely) != 1:
        raise InputError(
            f"{cells.name}: which column is the class? Give --label: {abridge(rest, 30)}."
        )
    note(f"{cells.name}: the label is the column {chosen[0]}.")
    return replace(cells, frame=frame.rename({chosen[0]: "label"}))


def _one_hot(frame: pl.DataFrame) -> list[str]:
    """The neighbouring columns of 0 and 1 that stand for the classes, if that is clear.

    Beside other columns it is not clear where one of those is named like a diagnosis, where the
    flags spell out one variable (`race_1`, `race_2`), or where rows have no flag.
    """
    numbers = frame.cast(pl.Float64, strict=False)

    def is_flag(name: str) -> bool:
        whole = numbers[name].count() == frame[name].count() > 0
        return whole and numbers[name].drop_nulls().is_in([0.0, 1.0]).all()

    def is_class(name: str) -> bool:
        return is_flag(name) and not re.search(_BACKGROUND, name)

    runs = [list(run) for flags, run in groupby(frame.columns, is_class) if flags]
    if len(runs := [run for run in runs if len(run) > 1]) != 1:
        return []
    (classes,) = runs
    flags = numbers.select(classes).filter(pl.any_horizontal(pl.all().is_not_null()))
    if len(flags.drop_nulls()) < len(flags) or ((ones := flags.sum_horizontal()) > 1).any():
        return []
    others = [name for name in frame.columns if name not in classes]
    doubtful = [
        name for name in others if not re.search(_BACKGROUND, name) and _is_fact(frame[name])
    ]
    dummies = others and re.search(r"[\W_]", os.path.commonprefix(classes))  # noqa: RUF071
    if any(re.search(_DIAGNOSIS, name) for name in others) or dummies:
        return []
    return classes if not doubtful or (len(classes) > 2 and (ones == 1).all()) else []
