"""What the cells of a column mean: numbers as people write them, or nominal values."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from medclf.core.dataset import Column
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn

# A spreadsheet runs text that starts with one of these signs, so CSV gets an apostrophe before it.
GUARD = (r"^('*[=+\-@\t\r])", "'${1}")
UNGUARD = (r"^'('*[=+\-@\t\r])", "${1}")

MISSING = ["?", "na", "n/a", "n.a.", "nan", "null", "#n/a", "#na", "<na>"]
# Among numbers these are gaps too; among words they may be values.
MISSING_NUMBER = [
    *MISSING,
    *("-", "--", "–", "—", ".", "none", "nd", "n.d.", "missing", "unknown", "not done"),
    *("inf", "-inf", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
]
LARGEST_NUMBER = 1e30

_NUMBER = r"[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?"
_LIMIT = r"^(?:[<>]=?|[≤≥])\s*"
_UNIT = r"\s*(?:%|°[CF]?)$|\s+[\p{L}€$£][\p{L}\d/²³^]*$"
_DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T]\d\d?:\d\d.*)?$"
_GROUPED = {mark: rf"^[+-]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+$" for mark in ".,"}
_DECIMAL = {mark: rf"^[+-]?[\d.,]*\{mark}\d+(?:[eE][+-]?\d+)?$" for mark in ".,"}


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number or the sign of a missing one."""
    return cell in ("?", "NA") or re.fullmatch(_NUMBER, cell) is not None


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as text; whole numbers lose the `.0` that a spreadsheet or pandas gave them."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    text = cells.cast(pl.String)
    if text.str.contains(r"^-?\d+[.,]0+$").all():
        return text.str.replace(r"[.,]0+$", "")
    return text.str.normalize("NFC")


def as_words(cells: pl.Series, source: str) -> pl.Series:
    """Nominal values: gaps are null, and `Yes` and `yes` take the commoner spelling."""
    text = as_text(cells)
    spelling: dict[str, str] = {}
    changes: dict[str, str | None] = {}
    counts = Counter(dict(text.drop_nulls().alias("value").value_counts().iter_rows()))
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        if value.lower() in MISSING:
            changes[value] = None
        elif spelling.setdefault(value_key(value), value) != value:
            changes[value] = spelling[value_key(value)]
    if merged := [f"'{old}' as '{new}'" for old, new in changes.items() if new]:
        note(f"{source}, column {cells.name}: read {abridge(merged)}.")
    return text.replace(changes) if changes else text


def value_key(value: str) -> str:
    """What two spellings of one nominal value share. Genotypes such as `Aa` keep their case."""
    if re.fullmatch(r"-?\d+[.,]\d+", value):
        return value.replace(",", ".").rstrip("0").rstrip(".")
    if re.fullmatch(r"(?i)(?:([a-z])\1)+", value):
        return value
    return " ".join(unicodedata.normalize("NFKC", value).lower().split()).removesuffix(".")


@dataclass(frozen=True)
class Reader:
    """Reads the columns of one table. Where `1,234` is ambiguous, the other columns decide."""

    source: str
    frame: pl.DataFrame

    def infer(self, name: str) -> tuple[Column, np.ndarray] | str:
        """A column with its values, or the reason why it cannot predict."""
        cells = self.frame[name]
        if (plain := self._plain_numbers(cells)) is not None:
            return Column(name), self._finite(plain)
        known = cells.filter(~cells.str.to_lowercase().is_in(MISSING_NUMBER))
        if len(known) and (known.str.contains(_DATE) & ~known.str.contains(_GROUPED["."])).all():
            return "it holds dates"
        numeric = _bare(known).str.contains(f"^{_NUMBER}$")
        # A few codes with a word among them (1, 2, 3, 4a) are nominal; measurements are not.
        measured = 2 * numeric.sum() > len(known) and known.filter(numeric).n_unique() > 8
        if measured or (numeric.all() and (len(known) or _only_gaps(cells))):
            return Column(name), self.numbers(name)
        values = as_words(cells, self.source)
        column = Column(name, tuple(sorted(values.drop_nulls().unique())))
        distinct = len(column.values or ())
        if (
            distinct > max(20, values.count() / 2)
            or 0 < values.count() == distinct < len(values) / 4
        ):
            return "it is text that differs from row to row"
        if 2 * numeric.sum() > len(known):
            words = abridge(known.filter(~numeric).unique().sort(), 3)
            note(f"{self.source}, column {name} is read as nominal, as it holds {words}.")
        return column, self._codes(values, column)

    def conform(self, name: str, column: Column) -> np.ndarray:
        """The cells under `name` in the type and coding of a known column."""
        if column.values is None:
            return self.numbers(name)
        return self._codes(as_text(self.frame[name]), column)

    def numbers(self, name: str) -> np.ndarray:
        """A numeric column; a result beyond a detection limit counts as that limit."""
        cells = self.frame[name]
        if (plain := self._plain_numbers(cells)) is not None:
            return self._finite(plain)
        gaps = cells.str.to_lowercase().is_in(MISSING_NUMBER).fill_null(False)
        known = cells.set(gaps, None)
        values = self._with_points(_bare(known)).cast(pl.Float64, strict=False)
        if (row := (known.is_not_null() & values.is_null()).index_of(True)) is not None:
            raise InputError(
                f"{self._cell(cells, row)} is not a number. Correct it or leave the cell empty, "
                f"or leave the column out with --ignore."
            )
        counts = {
            "mark(s) of a gap read as missing": gaps.sum(),
            "value(s) such as <0.01 read as the limit": known.str.contains(_LIMIT).sum(),
        }
        if changes := [f"{count:,} {what}" for what, count in counts.items() if count]:
            note(f"{self.source}, column {name}: {'; '.join(changes)}.")
        return self._finite(values)

    def _plain_numbers(self, cells: pl.Series) -> pl.Series | None:
        """The column, if every cell is a number as a program writes it."""
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            return None
        grouped = cells.dtype == pl.String and cells.str.contains(_GROUPED["."]).any()
        return None if grouped and self._table_marks == {","} else values

    def _cell(self, cells: pl.Series, row: int) -> str:
        return f"{self.source}, row {row + 1}, column {cells.name}: '{cells[row]}'"

    def _finite(self, values: pl.Series) -> np.ndarray:
        array = values.cast(pl.Float64).to_numpy(writable=True)
        if (infinite := np.isinf(array)).any():
            note(f"{self.source}, column {values.name}: {infinite.sum()} infinite, so missing.")
            array[infinite] = np.nan
        if (huge := np.abs(array) > LARGEST_NUMBER).any():
            cell = self._cell(values, int(huge.argmax()))
            raise InputError(f"{cell} is beyond {LARGEST_NUMBER:g}. Correct it.")
        return array

    def _codes(self, text: pl.Series, column: Column) -> np.ndarray:
        values = column.values or ()
        exact = {value: code for code, value in enumerate(values)}
        loose = {value_key(value): code for value, code in exact.items()}
        present = text.drop_nulls().unique().sort()
        codes = {value: exact.get(value, loose.get(value_key(value))) for value in present}
        if unseen := [v for v, code in codes.items() if code is None and v.lower() not in MISSING]:
            warn(
                f"{self.source}, column {column.name}: {text.is_in(unseen).sum():,} value(s) not "
                f"met in training count as missing ({abridge(unseen)})."
            )
        return text.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy()

    def _with_points(self, text: pl.Series) -> pl.Series:
        """Numbers with a decimal point and no thousands marks."""
        marks = _decimal_marks(text) or self._table_marks
        ambiguous = text.str.contains(_GROUPED[","]) & text.str.count_matches(",").eq(1)
        if len(marks) != 1 and (marks or text.str.contains(",", literal=True).any()):
            if marks:
                ambiguous |= text.str.contains(_GROUPED["."])
            if (row := ambiguous.index_of(True)) is not None:
                raise InputError(
                    f"{self._cell(text, row)} may be a fraction or thousands. Save the table "
                    "with decimal points and without thousands marks."
                )
        if len(marks) == 1:
            mark, other = (".", ",") if "." in marks else (",", ".")
            grouped = rf"^[+-]?[1-9]\d{{0,2}}(?:\{other}\d{{3}})+(?:\{mark}\d+)?$"
            text = text.str.replace_all(other, "", literal=True).zip_with(
                text.str.contains(grouped), text
            )
        elif not marks:
            whole = text.str.replace_all(r"[.,](\d{3})\b", "${1}")
            text = whole.zip_with(text.str.contains(_GROUPED[","]), text)
        return text.str.replace(",", ".", literal=True)

    @cached_property
    def _table_marks(self) -> set[str]:
        sample = self.frame.head(2000).select(pl.selectors.string())
        return set().union(*(_decimal_marks(column) for column in sample))


def _only_gaps(cells: pl.Series) -> bool:
    return cells.str.to_lowercase().is_in(MISSING).all()


def _bare(text: pl.Series) -> pl.Series:
    """Numbers without limit signs, spaces between thousands, or a unit common to the column."""
    text = text.str.replace(_LIMIT, "").str.replace("−", "-", literal=True)
    text = text.str.replace(r"^'", "").str.replace_all(r"(\d)[\s'’](\d{3})\b", "${1}${2}")
    units = text.str.extract(f"({_UNIT})").str.strip_chars().drop_nulls()
    if units.n_unique() == 1 and (units[0] != "%" or len(units) == text.count()):
        return text.str.replace(_UNIT, "")
    return text


def _decimal_marks(text: pl.Series) -> set[str]:
    """The marks that some cell can only be using as a decimal mark."""
    text = text.filter(~text.str.contains(_DATE))
    return {
        mark
        for mark in ".,"
        if (text.str.contains(_DECIMAL[mark]) & ~text.str.contains(_GROUPED[mark])).any()
    }
