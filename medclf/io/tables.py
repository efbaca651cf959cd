"""Tables of samples: one row each, with describing columns, labels and predictors."""

import os
import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import polars as pl

from medclf.core.dataset import (
    CAUTION,
    FINGERPRINT,
    KEY,
    PATIENT_FROM,
    REDUCED,
    STAMP,
    UNFIT,
    Column,
)
from medclf.core.errors import InputError, UsageError, abridge
from medclf.core.events import note, warn
from medclf.core.options import NO_PATIENT, Options
from medclf.core.recipe import Recipe
from medclf.core.stamps import difference, stamp
from medclf.core.step import Samples
from medclf.core.verdicts import Cautions, unseen_value
from medclf.io import recipes, roles
from medclf.io.cells import Cells, Held, Source, read_cells, source_path
from medclf.io.missing import Marks, blanked, named_marks
from medclf.io.values import MISSING, Reader, as_text, as_words

Choose = Callable[[list[str]], list[str]]

_TEXT_META = ("meta_recording", "meta_digest", FINGERPRINT, KEY)


@dataclass(frozen=True, kw_only=True)
class Table(Samples):
    """A table as read. Its `n` rows have only the describing columns."""

    name: str  # for messages
    labels: pl.DataFrame  # a column of text for each label, under its own name; often one or none
    X: np.ndarray  # (n, p) float64; NaN is missing
    columns: tuple[Column, ...]
    declared: dict[str, tuple[str, ...]] = field(default_factory=dict)  # ARFF's lists of values
    unused: pl.DataFrame = field(default_factory=pl.DataFrame)  # columns that may hold a key
    patient_column: str = "patient"  # as the input called it
    looks: np.ndarray | None = None  # where `X` is paths, (n, d) numbers that describe each image

    def describing(self) -> pl.DataFrame:
        """The rows with their labels, as the next step's table begins."""
        single = self.labels.width == 1
        labels = [c.alias("label" if single else roles.meta_name(c.name)) for c in self.labels]
        return in_order(self.rows.with_columns(labels))

    def stamp(self) -> str:
        """How medclf measured the rows, by their recipe or their own cells; empty if unknown."""
        if self.recipe.stages:
            return stamp(self.recipe.stages)
        cells = self.rows.get_column(STAMP, default=pl.Series(dtype=pl.String)).cast(pl.String)
        first, *others = sorted(cells.drop_nulls().unique(), key=lambda s: (-len(s), s)) or [""]
        for other in others:
            if differ := difference(first, other):
                raise InputError(
                    f"{self.name} joins rows that were made with other settings of `medclf "
                    f"{differ[0]}` ({differ[1]}). Make all with the same."
                )
        return first

    def predictors(self) -> pl.DataFrame:
        """The predictors, nominal ones as text."""
        return predictor_frame(self.X, self.columns)


def in_order(frame: pl.DataFrame) -> pl.DataFrame:
    """The columns with id, patient, label, split and path first."""
    first = [name for name in roles.DESCRIBING if name in frame.columns]
    return pl.DataFrame([frame[name] for name in dict.fromkeys(first + frame.columns)])


def predictor_frame(X: np.ndarray, columns: Sequence[Column]) -> pl.DataFrame:
    """An array of predictors as a frame, nominal ones as text."""
    series = []
    for values, column in zip(X.T, columns, strict=True):
        numbers = pl.Series(column.name, values, nan_to_null=True)
        words = pl.Series(column.name, column.values, pl.String)
        series.append(numbers if column.values is None else words.gather(numbers.cast(pl.UInt32)))
    return pl.DataFrame(series)


def read_table(
    source: Source,
    options: Options,
    *,
    expected: Sequence[Column] | None = None,
    choose: Choose = list,
) -> Table:
    """Read a table and decide what its columns are.

    With `expected`, the predictors are those columns, matched by name and in their coding.
    Otherwise they are those that `choose` keeps of the names that do not describe the row.
    """
    cells = read_cells(source, options)
    has = [name.removeprefix("meta_") for name in cells.frame.columns]
    if not options.label and all(roles.find(has, name) for name in options.known_labels):
        options = replace(options, label=options.known_labels)
    path = source_path(source)
    recipe, digest = Recipe(), ""
    if isinstance(source, Held):
        recipe, digest = source.recipe, source.recipe.hash or ""
    elif path and path.is_file():
        recipe, digest = recipes.read_recipe(path), recipes.file_hash(path)
    if recipe and recipe.hash != digest:
        warn(f"{path} has changed since medclf wrote it, so its recipe no longer applies.")
        recipe = Recipe()
    table = table_of(
        cells, _after(recipe, options, cells), expected=expected, choose=choose, beside=path
    )
    digest = digest or recipes.text_hash([cells.frame.write_csv()])
    return replace(table, path=path, digest=digest, recipe=recipe)


def _after(recipe: Recipe, options: Options, cells: Cells) -> Options:
    """Options that an earlier step has applied name columns that are now `label` and `patient`."""
    for record in reversed(recipe.records):
        reading, has = record.reading, cells.frame.columns
        label = tuple(reading.get("label", ()))
        if len(label) == 1 and label == options.label and "label" in has:
            options = replace(options, label=())
        elif len(label) > 1 and not options.label:
            options = replace(options, label=label)
        given = (options.patient, options.patient_pattern)
        if given == (reading.get("patient"), reading.get("patient_pattern")):
            options = replace(options, patient=None, patient_pattern=None)
    return options


def table_of(
    cells: Cells,
    options: Options,
    *,
    expected: Sequence[Column] | None = None,
    choose: Choose = list,
    beside: Path | None = None,
) -> Table:
    """Sort cells into describing columns, labels and predictors; paths start from `beside`."""
    ignored = [roles.require(cells, name, "--ignore") for name in options.ignore]
    marks, general = named_marks(cells, options.missing)
    cells = blanked(cells, marks)
    everything = cells.frame
    kept = [column for column in cells.frame if not _is_among(column.name, ignored)]
    label = None if cells.label in ignored or _expects(expected, cells.label) else cells.label
    cells = replace(cells, frame=pl.DataFrame(kept), label=label)
    frame = cells.frame
    labels = roles.label_columns(cells, options)
    patients = roles.patient_columns(cells, options)
    carried = [roles.require(cells, name, "--confounders") for name in options.confounders]
    patient = [] if options.no_patients else patients[:1]
    taken = {*labels, *patients, *carried, *filter(roles.describes, frame.columns)}
    path = roles.find(frame.columns, "path")
    if path and (_expects(expected, path) or (expected is None and not _names_files(frame[path]))):
        taken, path = taken - ({path} - {*labels, *patients, *carried}), None  # pathology, perhaps
    rows = _describing(cells, options, patient, path, beside)
    for name in frame.columns:
        if (name in carried or name.lower().startswith("meta_")) and name not in labels:
            rows[roles.meta_name(name)] = _meta(frame[name], cells.name)
    if options.patient or options.patient_pattern:
        authority = "option" if "patient" in rows else NO_PATIENT
        rows[PATIENT_FROM] = pl.repeat(authority, len(frame), eager=True)
    elif "patient" not in rows and PATIENT_FROM in rows and rows[PATIENT_FROM][0] != "none":
        del rows[PATIENT_FROM]
    if expected is None:
        if notes := [name for name in roles.bookkeeping(frame.columns) if name not in taken]:
            note(f"{cells.name}: PyRadiomics' bookkeeping is left out ({abridge(notes, 2)}).")
            taken |= set(notes)
        wanted = dict.fromkeys(choose([n for n in frame.columns if not _is_among(n, taken)]))
    else:
        wanted = _matched(cells, expected)
    if general and not wanted:
        raise UsageError(
            f"{cells.name} has no predictors. Name the column: --missing COLUMN=VALUE."
        )
    marks = {
        name: tuple(dict.fromkeys((*marks.get(name, ()), *general, *(c.missing if c else ()))))
        for name, c in wanted.items()
    }
    reader = Reader(blanked(cells, marks), options.decimal)
    found = _predictors(reader, wanted, marks)
    if expected and (doubts := _unseen(reader.table.frame[list(wanted)], found, rows)).count():
        rows[CAUTION] = doubts
    used = {*labels, *patient, *carried, *(column.name for column, _ in found)}
    unused = [c for c in everything if c.name not in used and not roles.describes(c.name)]
    return Table(
        name=cells.name,
        unused=pl.DataFrame([as_text(column) for column in unused if _may_identify(column)]),
        patient_column=patient[0] if patient else "id" if "patient" in rows else "patient",
        rows=pl.DataFrame(rows),
        labels=pl.DataFrame(
            frame[name] if name in cells.declared else as_words(frame[name], cells.name)
            for name in labels
        ),
        X=np.column_stack([values for _, values in found] or [np.empty((len(frame), 0))]),
        columns=tuple(column for column, _ in found),
        declared=cells.declared,
    )


def _unseen(
    cells: pl.DataFrame, found: list[tuple[Column, np.ndarray]], rows: dict[str, pl.Series]
) -> pl.Series:
    """The rows' cautions, with one more for each nominal value that the model does not know."""
    cautions = Cautions.in_rows(pl.DataFrame(rows).drop(UNFIT, strict=False))
    for written, (column, codes) in zip(cells, found, strict=True):
        if column.values and (gaps := np.flatnonzero(np.isnan(codes))).size:
            added = Cautions.none(len(codes))
            added.reasons[gaps] = [
                "" if text is None or text.lower() in MISSING else unseen_value(column.name, text)
                for text in as_text(written)[gaps]
            ]
            cautions = cautions.joined(added)
    return pl.Series(cautions.reasons.tolist(), dtype=pl.String).replace("", None)


def _is_among(name: str, names: Container[str]) -> bool:
    """Whether a column is one of `names`, or shares its header with one."""
    return name in names or re.sub(r" #\d+$", "", name) in names


def _names_files(cells: pl.Series) -> bool:
    text = cells.cast(pl.String).drop_nulls()
    files = text.str.contains(r"[/\\].*\d|\.\p{L}\w{1,4}$").sum()
    return 2 * files >= len(text) or text.filter(text.str.contains(r"\p{L}")).n_unique() == len(
        text
    )


def _may_identify(cells: pl.Series) -> bool:
    """Whether a column has enough values to be a key, and is no measurement with fractions."""
    sample = cells.gather_every(len(cells) // 2000 + 1)
    numbers = sample.cast(pl.Float64, strict=False).drop_nulls()
    return sample.n_unique() >= 4 and (numbers == numbers.round()).all()


def _expects(expected: Sequence[Column] | None, name: str | None) -> bool:
    return any(column.name == name for column in expected or ())


def _describing(
    cells: Cells, options: Options, patient: list[str], path: str | None, beside: Path | None
) -> dict[str, pl.Series]:
    frame = cells.frame
    found = {role: roles.find(frame.columns, role) for role in ("id", "split")}
    numbers = pl.int_range(1, len(frame) + 1, eager=True).cast(pl.String)
    rows = {"id": as_text(frame[found["id"]]).fill_null(numbers) if found["id"] else numbers}
    if options.patient_pattern:
        first_text = next((c.name for c in frame if not c.dtype.is_numeric()), frame.columns[0])
        column = (patient or [found["id"] or path or first_text])[0]
        rows["patient"] = roles.patients_by_pattern(
            frame[column], options.patient_pattern, cells.name
        )
    elif patient:
        rows["patient"] = as_text(frame[patient[0]])
    elif not options.no_patients and rows["id"].is_duplicated().any():
        note(f"{cells.name}: ids repeat, so rows with one id count as one patient.")
        rows["patient"] = rows["id"]
    if found["split"] and found["split"] not in options.label:
        rows["split"] = roles.split_of(frame[found["split"]], cells.name)
    if path:
        folder = (beside.parent if beside else Path()).resolve()
        join, normal = os.path.join, os.path.normpath  # a Path for each row is slow
        texts = frame[path].cast(pl.String).str.replace_all("\\", "/", literal=True)
        rows["path"] = pl.Series([t and normal(join(folder, t)) for t in texts], dtype=pl.String)
    return rows


def _meta(cells: pl.Series, source: str) -> pl.Series:
    """A carried column: numbers where it holds nothing else, so that it is written back as is."""
    if cells.dtype != pl.String:
        return cells
    if cells.name.startswith(_TEXT_META) or cells.str.contains(r"^0\d|^\d{16}").any():
        return cells
    known = as_words(cells, source) if not cells.name.startswith("meta_") else cells
    for kind in (pl.Int64, pl.Float64):
        numbers = known.str.replace(r"^(-?\d+),(\d\d?)$", "${1}.${2}").cast(kind, strict=False)
        if numbers.null_count() == known.null_count():
            return numbers
    return known


def _predictors(
    reader: Reader, wanted: Mapping[str, Column | None], marks: Marks
) -> list[tuple[Column, np.ndarray]]:
    """The values of each wanted column: as a model's column demands, or as its cells suggest."""
    found, table, first = [], reader.table, reader.table.frame.columns[:1]
    for name, trained in wanted.items():
        read = (
            "it holds dates" if name in table.dates and not trained else reader.read(name, trained)
        )
        if isinstance(read, tuple) and not trained:
            read = _why_no_predictor(*read, first=name in first) or read
        if isinstance(read, str):
            note(f"{table.name}: the column {name} is left out, as {read}.")
        else:
            found.append((trained or replace(read[0], missing=marks[name]), read[1]))
    return found


def _why_no_predictor(column: Column, values: np.ndarray, *, first: bool) -> str | None:
    if column.values:
        return "it names people" if roles.holds_names(column.name, column.values, values) else None
    if roles.numbers_rows(column.name, values):
        return "it only numbers the rows"
    return "it is an id" if first and roles.is_serial_number(values) else None


def _matched(cells: Cells, expected: Sequence[Column]) -> dict[str, Column | None]:
    """The table's name for each of a model's columns, in the model's order."""
    has = cells.frame.columns
    if expected and REDUCED in has:
        raise InputError(
            f"{cells.name} was made by `medclf reduce`. A model holds its own reducer, and reads "
            "the columns as they were before: give it the unreduced table."
        )
    exact = set(has)
    names = [c.name if c.name in exact else roles.find(has, c.name) for c in expected]
    if lacking := [c.name for c, name in zip(expected, names, strict=True) if name is None]:
        spare = exact.difference(names)
        alike = "".join(f" It has '{n}'." for n in get_close_matches(lacking[0], spare, 1))
        raise InputError(
            f"{cells.name} lacks the column(s) {abridge(lacking, 10)}, which the model needs."
            f"{alike} Add them; cells may be empty."
        )
    matched: dict[str, Column | None] = {n: c for n, c in zip(names, expected, strict=True) if n}
    if len(matched) < len(expected):
        raise InputError(f"{cells.name}: spell the columns as the model does; two are alike.")
    if twice := [n for n in matched if f"{n} #2" in exact and f"{n} #2" not in matched]:
        raise InputError(f"{cells.name}: two columns are named {abridge(twice)}. Rename one.")
    return matched
