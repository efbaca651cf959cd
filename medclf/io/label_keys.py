"""Which column of a labels table names the files, and which of its rows each file has."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import polars as pl

from medclf.core.errors import InputError
from medclf.io import layouts, patients
from medclf.io.cells import Cells
from medclf.io.values import MISSING, as_text

NAMING = (
    r"(?i:(?:^|[\W_])(?:id|no|nr|num|number|code|mrn|name|file|filename|path|image|img|scan|"
    r"record|recording)(?:$|[\W_])|patient|subject|participant|lesion|case)|[a-z]I[Dd]$"
)
_EXTENSION = r"(?i)\.(?:png|jpe?g|bmp|tiff?|dcm|nii(?:\.gz)?|nrrd|wav|flac|ogg|mp3|m4a)$"
_TOKEN = r"[\p{L}\p{N}]+"
_SAMPLE = 2_000  # the column is chosen on about so many files
_LONGEST_RUN, _LATEST_START = 5, 6  # in tokens


class Match(NamedTuple):
    """How a table is joined."""

    column: str
    theirs: pl.Series  # each row's name
    ours: pl.Series  # for each file, the one of those names that is its own, or null


class _Form(NamedTuple):
    """A way to call files. Where it has several names for one, the first that is listed counts."""

    kind: Literal["file", "group", "start", "inside"]
    names: Sequence[pl.Expr]


def cell_text(column: pl.Series) -> pl.Series:
    """A column as text, in which words for a gap are null."""
    if column.dtype == pl.String:
        column = column.set(column.str.to_lowercase().is_in(MISSING).fill_null(False), None)
    return as_text(column)


def spelt(names: pl.Series) -> pl.Series:
    """Names without case, punctuation, leading zeros or a trailing `.0`; numbers stay apart.

    >>> spelt(pl.Series(["P-007", "7.0", "a_01_2"])).to_list()
    ['p7', '7', 'a1 2']
    """
    words = names.str.to_lowercase().str.replace(r"\.0+$", "")
    numbers = words.str.replace_all(r"[\W_]+", " ").str.replace_all(r"(^|\D)0+(\d)", "${1}${2}")
    joined = numbers.str.replace_all(r"(\D) ", "${1}").str.replace_all(r" (\D)", "${1}")
    return joined.str.strip_chars().replace("", None)


_SPELLINGS: tuple[Callable[[pl.Series], pl.Series], ...] = (
    lambda names: names,
    lambda names: names.str.to_lowercase(),
    spelt,
    lambda names: spelt(names.str.replace_all(r"[\W_]+", "")),
)


def match_files(
    cells: Cells, files: pl.DataFrame, *, people: Sequence[str], passed: Sequence[str]
) -> Match | None:
    """Join a table to `files`, by their ids, their folders, their claims or tokens of their names.

    `people` are the table's patient columns, and `passed` those that cannot name files.
    """
    columns = {}
    for column in cells.frame:
        names = as_text(column).str.replace_all("\\", "/", literal=True).str.replace(_EXTENSION, "")
        if column.name in passed or (
            column.name not in people and 2 * names.n_unique() <= len(names)
        ):
            continue
        columns[column.name, "written"] = names
        if names.str.contains("/", literal=True).any():
            columns[column.name, "last"] = names.str.strip_chars_end("/").str.replace(r"^.*/", "")
        if patients.HEADER in files:
            columns[column.name, "pseudonym"] = patients.pseudonyms(as_text(column))
    if not columns:
        return None
    sample = files.sample(min(len(files), _SAMPLE), seed=0)
    listed = _stacked([names.drop_nulls().unique() for names in columns.values()], "column")
    forms = _whole_names(files)
    scores = _scores(sample, forms, listed)
    if not (scores["names"] == len(sample)).any():  # no column has a row for each file
        forms += _token_runs(sample["id"])
        scores = _scores(sample, forms, listed)
    if scores.is_empty() and len(sample) < len(files):  # a short table for many files
        sample, forms = files, _whole_names(files)
        scores = _scores(sample, forms, listed)

    best = _best(scores, columns, forms, people, len(sample))
    if not best:
        return None
    (name, theirs, form), *rivals = best
    ours = _resolved(files, form, theirs)
    for rival, names, other in rivals:
        if (rows_of(names, _resolved(files, other, names)) != rows_of(theirs, ours)).any():
            raise InputError(
                f"{cells.name}: the columns {name} and {rival} both name the files, in different "
                "ways. Give --ignore for the one that does not."
            )
    if form.kind == "file" and len(twice := ours.filter(ours.is_duplicated()).drop_nulls()):
        raise InputError(
            f"{cells.name} names files without their folder, and several are called "
            f"'{twice[0]}'. Give their paths."
        )
    return Match(name, theirs, ours) if ours.count() else None


def rows_of(theirs: pl.Series, ours: pl.Series) -> pl.Series:
    """The number of the first row of `theirs` that holds each of `ours`."""
    first = (theirs.is_first_distinct() & theirs.is_not_null()).arg_true()
    return ours.replace_strict(theirs[first], first, default=None, return_dtype=pl.UInt32)


def _parts(ids: pl.Series) -> list[pl.Expr]:
    """Each file's name, then its folders from the innermost out, then its top folder."""
    depth = max(ids.str.count_matches("/", literal=True).unique())
    places = [*range(-1, -2 - depth, -1), *([0] if depth > 1 else [])]
    return [pl.col("id").str.split("/").list.get(at, null_on_oob=True) for at in places]


def _whole_names(files: pl.DataFrame) -> list[_Form]:
    name, *folders = _parts(files["id"])
    claims = [pl.col(column) for column in files.columns if column.startswith("claim:")]
    numbers = [pl.col("id").str.extract(word) for word in (layouts.PATIENT, layouts.CASE)]
    return [
        _Form("file", [pl.col("id")]),
        _Form("file", [name]),
        _Form("group", [pl.col("id").str.extract("^(.*)/")]),
        *(_Form("group", [names]) for names in (*claims, *folders)),
        *(_Form("inside", [names]) for names in numbers),
    ]


def _token_runs(ids: pl.Series) -> list[_Form]:
    """Runs of whole tokens at one place in all names or folders, the longest first."""
    forms = []
    for part in _parts(ids):
        tokens = part.str.extract_all(_TOKEN)
        most = ids.to_frame().select(tokens.list.len().max()).item() or 0
        if most < 2:
            continue
        forms.append(_Form("inside", [part.str.extract(r"^\D*[\W_](\d+)(?:$|[\W_])")]))
        for start in (*range(min(most, _LATEST_START)), *range(-1, -min(most, 4), -1)):
            longest = min(_LONGEST_RUN, most - start if start >= 0 else -start)
            runs = [tokens.list.slice(start, n).list.join(" ") for n in range(longest, 0, -1)]
            if start:  # a small number after another one counts slices or visits
                runs = [pl.when(run.str.contains(r"\p{L}|[1-9]\d\d")).then(run) for run in runs]
            forms.append(_Form("inside" if start else "start", runs))
    return forms


def _stacked(columns: Sequence[pl.Series], name: str) -> pl.DataFrame:
    """Series of names under each other, with their number, place and spelling."""
    frame = pl.concat(
        pl.DataFrame({"text": names}).with_row_index("at").with_columns(pl.lit(number).alias(name))
        for number, names in enumerate(columns)
    ).drop_nulls()
    return frame.with_columns(spelt(frame["text"]).str.replace_all(" ", "").alias("spelt"))


def _scores(sample: pl.DataFrame, forms: Sequence[_Form], listed: pl.DataFrame) -> pl.DataFrame:
    """For each column and form: how many files and names meet, and how many files as written."""
    owners = [number for number, form in enumerate(forms) for _ in form.names]
    names = [names for form in forms for names in form.names]
    called = _stacked(
        sample.select(n.alias(str(at)) for at, n in enumerate(names)).get_columns(), "form"
    )
    return (
        called.with_columns(pl.lit(pl.Series(owners)).gather(pl.col("form")).alias("form"))
        .join(listed, on="spelt", suffix=" listed")
        .group_by("column", "form")
        .agg(
            files=pl.col("at").n_unique(),
            names=pl.col("at listed").n_unique(),
            exact=pl.col("at").filter(pl.col("text") == pl.col("text listed")).n_unique(),
        )
        .sort("column", "form")
    )


def _best(
    scores: pl.DataFrame,
    columns: Mapping[tuple[str, str], pl.Series],
    forms: Sequence[_Form],
    people: Sequence[str],
    count: int,
) -> list[tuple[str, pl.Series, _Form]]:
    """The column of which most rows name a file, with its names and form; several if they tie.

    Plain numbers under a heading that does not speak of names may be ages or row numbers, which
    meet the numbers in file names by chance. They count for less, and never inside a name.
    """
    found: dict[str, tuple[tuple[float, ...], pl.Series, _Form]] = {}
    listed = list(columns.items())
    worded = [names.str.contains(r"\p{L}").any() for names in columns.values()]
    for column, number, files, rows, exact in scores.iter_rows():
        ((name, _), names), form = listed[column], forms[number]
        headed = name in people or bool(re.search(NAMING, name))
        trusted, whole = headed or worded[column], form.kind in ("file", "group")
        if not whole and (2 * files < count or (form.kind == "inside" and not trusted)):
            continue
        weight = 1 if trusted or (whole and 2 * exact > files) else 0.5
        rank = (weight * rows, name not in people or files == count, whole, headed, files, exact)
        if name not in found or rank > found[name][0]:
            found[name] = rank, names, form
    top = max((rank for rank, *_ in found.values()), default=None)
    return [(name, names, form) for name, (rank, names, form) in found.items() if rank == top]


def _resolved(files: pl.DataFrame, form: _Form, theirs: pl.Series) -> pl.Series:
    """Each file's name among `theirs`: as written, else in looser spelling if that is clear."""
    ours = pl.repeat(None, len(files), dtype=pl.String, eager=True)
    listed = theirs.drop_nulls().unique()
    # Tokens that are run together would make other numbers.
    spellings = _SPELLINGS if form.kind in ("file", "group") else _SPELLINGS[:-1]
    for names in form.names:
        for spell in spellings:
            if not len(left := ours.is_null().arg_true()):
                return ours
            own = spell(files[left].select(names).to_series())
            if form.kind == "file" and spell is not spellings[0]:  # a row is one file's alone
                listed = listed.filter(~listed.is_in(ours.drop_nulls().implode()))
                own = own.set(own.is_duplicated(), None)
            keys = spell(listed)
            clear = keys.is_unique() & keys.is_not_null()
            if clear.any():
                pairs = keys.filter(clear), listed.filter(clear)
                ours.scatter(left, own.replace_strict(*pairs, default=None, return_dtype=pl.String))
    return ours
