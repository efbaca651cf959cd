"""What the cells of a column mean: numbers as people write them, or nominal values."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from medclf.core.dataset import Column
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.io.cells import Cells

MISSING = ["?", "na", "n/a", "n.a.", "nan", "null", "#n/a", "#na", "<na>"]
# Among numbers these are gaps too; among words they may be values.
MISSING_NUMBER = [
    *MISSING,
    *("-", "--", "–", "—", ".", "missing", "unknown", "not done", "inf", "-inf", "infinity"),
    *("-infinity", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
]
LARGEST_NUMBER = 1e30
FEW_CODES = 8  # so many numbers may be grades, with words among them: 1, 2, 3, 4a

UNIT = (
    r"%|°[CF]?|[^\W\d]+/\S+|x?10[\^*]\S+|(?i:[kdcmµμunpf]?(?:g|l|m|s|mol|hz|pa|i?u)|mm ?hg|bpm|lbs?"
    r"|min|h|y|yrs?|(?:hour|day|week|month|year)s?)"
)
_NUMBER = r"[+\-−]?[.,]?\d(?:[\d.,]|[\s'’]\d{3}\b)*(?:[eE][+-]?\d+)?"
_LIMITED = rf"'?(?P<limit>[<>]=?|[≤≥])?\s*(?P<number>{_NUMBER})"
_PARTS = rf"^{_LIMITED}(?P<unit>\s*(?:{UNIT})|\s+[\p{{L}}/€$£]\S*)?$"
_DATE = r"^\d{1,4}[-/. ](?:\d\d?|\p{L}{3,9})[-/. ]\d{1,4}(?:[ T]\d\d?:\d\d.*)?$"
_DOUBTFUL = r"(?i)^(?:none|nil|n\.?d\.?|\([\d.,]+\)|[\d.,]+-)$"  # 0 or a gap? Negative or not?
_UNCLEAR = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"  # a fraction, or thousands
_OTHER = {".": ",", ",": "."}
_NO_NUMBER = "is not a number. Correct it, name it a gap with --missing, or --ignore the column."
_BAND = "is also written with the opposite sign. Give numbers throughout, or bands throughout."
_AMBIGUOUS = "may be a fraction or thousands. Name the decimal mark: --decimal point or comma."


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number, perhaps beyond a limit, or the sign of a missing one."""
    return cell.lower() in MISSING_NUMBER or re.fullmatch(_LIMITED, cell) is not None


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as text; whole numbers lose the `.0` that a spreadsheet or pandas gave them."""
    if cells.dtype.is_float() or cells.cast(str).str.contains(r"^-?\d\.\d+[eE][+-]\d+$").all():
        cells = cells.cast(pl.Float64).fill_nan(None)
    if (text := cells.cast(pl.String)).str.contains(r"^-?\d+[.,]0+$").all():
        return text.str.replace(r"[.,]0+$", "")
    return text.str.normalize("NFC")


def as_words(cells: pl.Series, source: str) -> pl.Series:
    """Nominal values: gaps are null, and `Yes` and `yes` take the commoner spelling."""
    text, spelling, changes = as_text(cells), dict[str, str](), dict[str, str | None]()
    counts = text.drop_nulls().alias("value").value_counts()
    for value in counts.sort("count", "value", descending=[True, False])["value"]:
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
    """Reads the columns of one table. `decimal` is the decimal mark, if the user has named it."""

    table: Cells
    decimal: str | None = None

    def read(self, name: str, trained: Column | None = None) -> tuple[Column, np.ndarray] | str:
        """A column with its values, or why it cannot predict. A `trained` one is read as it was."""
        column = trained or Column(name, self.table.declared.get(name))
        if column.values is not None:
            return column, self._codes(as_text(self.table.frame[name]), column)
        cells = self.table.codes.get(name, self.table.frame[name])
        values = cells.cast(pl.Float64, strict=False)
        sure = cells.dtype != pl.String or self._decimals(".", set(), column) == {"."}
        if values.count() == cells.count() and (sure or not cells.str.contains(_UNCLEAR).any()):
            return self._numeric(cells, values, column, [None], ".", None)
        parts = _parts(cells)
        return (not trained and self._nominal(cells, parts)) or self._parsed(cells, parts, column)

    def _nominal(self, cells: pl.Series, parts: pl.DataFrame) -> tuple[Column, np.ndarray] | str:
        """As `read`, but empty text for measurements."""
        numbers = parts.drop_nulls("number")
        words = len(parts) - len(numbers) - parts["cell"].str.contains(_DOUBTFUL).sum()
        if len(parts) and (parts["cell"].str.contains(_DATE) & parts[","].is_null()).all():
            return "it holds dates"
        # Bands such as <65 and >=65, 3 and >3, or 6 days and 2 weeks are no measurements.
        bands = numbers["limit"].count() == len(numbers) or len(_units(numbers["unit"])) > 1
        bands |= numbers["number"].str.extract(r"^(\d+)$").drop_nulls().is_duplicated().any()
        if parts.is_empty() or not (words or bands) or len(numbers) > max(FEW_CODES, words):
            return ""
        text = as_words(cells, self.table.name)
        values = tuple(sorted(text.drop_nulls().unique()))
        if len(values) > max(20, text.count() / 2) or text.count() == len(values) < len(text) / 4:
            return "it is text that differs from row to row"
        if len(numbers) > words:
            note(f"{self.table.name}, column {cells.name} is nominal: {abridge(values, 9)}.")
        return (column := Column(cells.name, values)), self._codes(text, column)

    def _parsed(
        self, cells: pl.Series, parts: pl.DataFrame, column: Column
    ) -> tuple[Column, np.ndarray]:
        """Numbers as people write them. A result beyond a detection limit counts as that limit."""
        values, own = parts["."].fill_null(parts[","]), _proven(parts)
        self._refuse(cells, parts["cell"].filter(values.is_null()), _NO_NUMBER)
        below, above = (parts.filter(pl.col("limit").str.contains(s)) for s in ("[<≤]", "[>≥]"))
        self._refuse(cells, below.join(above, "number")["cell"], _BAND)
        decimal, thousands = min(own, default="."), None
        for mark, other in _OTHER.items():
            marked = parts["number"].str.contains(mark, literal=True)
            if (unclear := marked & (parts[mark] != parts[other]).fill_null(False)).any():
                if len(found := self._decimals(mark, own, column)) != 1:
                    self._refuse(cells, parts["cell"].filter(unclear), _AMBIGUOUS)
                values = parts[decimal := found.pop()].zip_with(unclear, values)
            if decimal == other and parts[other].filter(marked).count():
                thousands = mark
        if limited := cells.is_in(pl.concat([below, above])["cell"].implode()).sum():
            note(f"{self.table.name}, column {cells.name}: {limited:,} read as their limit.")
        values = cells.replace_strict(parts["cell"], values, default=None, return_dtype=pl.Float64)
        return self._numeric(cells, values, column, parts["unit"].to_list(), decimal, thousands)

    def _numeric(
        self, cells: pl.Series, values: pl.Series, column: Column, units: list[str | None],
        decimal: str, thousands: str | None,
    ) -> tuple[Column, np.ndarray]:  # fmt: skip
        """Check a column's numbers and their unit, and record how they were written."""
        where, array = f"{self.table.name}, column {cells.name}", values.to_numpy(writable=True)
        array[np.isinf(array)] = np.nan
        if gaps := np.isnan(array).sum() - cells.null_count():
            note(f"{where}: {gaps:,} mark(s) of a gap read as missing.")
        if (huge := np.abs(array) > LARGEST_NUMBER).any():
            self._refuse(cells, cells.filter(huge), f"is beyond {LARGEST_NUMBER:g}. Correct it.")
        units = [unit or self.table.units.get(cells.name) for unit in units if values.count()]
        unit, *others = _units(units) or [""]
        # A spreadsheet turns 5% into 0.05, so a bare number is never taken for a percentage.
        if others or (not all(units) and "%" in (unit, column.unit)):
            other = others[0] if others else "bare numbers"
            raise InputError(f"{where} mixes {unit or '%'} and {other}. Give all in one unit.")
        agrees = len(_units([unit, column.unit])) < 2 if column.unit else unit in column.name
        if column.unit is not None and not agrees:
            was = column.unit or "numbers without a unit"
            raise InputError(f"{where} is in {unit}; the model knows {was}. Convert it to that.")
        shown = decimal if thousands or (array > np.floor(array)).any() else None
        return Column(column.name, None, unit, shown, thousands), array

    def _codes(self, text: pl.Series, column: Column) -> np.ndarray:
        exact = {value: code for code, value in enumerate(column.values or ())}
        loose = {value_key(value): code for value, code in exact.items()}
        present = text.drop_nulls().unique().sort()
        codes = {value: exact.get(value, loose.get(value_key(value))) for value in present}
        if unseen := [v for v, code in codes.items() if code is None and v.lower() not in MISSING]:
            warn(
                f"{self.table.name}, column {column.name}: {text.is_in(unseen).sum():,} value(s) "
                f"not met in training count as missing ({abridge(unseen)})."
            )
        return text.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy()

    def _decimals(self, mark: str, own: set[str], trained: Column) -> set[str]:
        """The decimal marks that have evidence, for a number such as 4.500 that has `mark`."""
        found = {self.decimal} if self.decimal else set(own or self._table_marks)
        if not self.decimal and trained.decimal and mark in (trained.decimal, trained.thousands):
            found.add(trained.decimal)
        return found | {"."} if mark == "." and self.table.points else found

    @cached_property
    def _table_marks(self) -> set[str]:
        text = [cells for cells in self.table.frame if cells.dtype == pl.String]
        return _proven(_parts(pl.concat([cells.head(10_000 // len(text) + 1) for cells in text])))

    def _refuse(self, cells: pl.Series, bad: pl.Series, why: str) -> None:
        if (row := cells.is_in(bad.implode()).index_of(True)) is not None:
            where = f"{self.table.name}, row {row + 1}, column {cells.name}"
            raise InputError(f"{where}: '{cells[row]}' {why}")


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Each distinct cell that is no gap: its limit, number, unit, and value under either mark."""
    text = cells.drop_nulls().unique(maintain_order=True).alias("cell")
    text = text.filter(~text.str.to_lowercase().is_in(MISSING_NUMBER))
    parts = text.str.extract_groups(_PARTS).struct.unnest().with_columns(text)
    digits = pl.col("number").str.replace_all(r"[\s'’]", "").str.replace("−", "-")
    for mark, other in _OTHER.items():
        form = rf"^[+-]?(?:\d*|[1-9]\d{{0,2}}(?:\{other}\d{{3}})+)(?:\{mark}\d*)?(?:[eE].*)?$"
        plain = digits.str.extract(form, 0).str.replace_many([other, mark], ["", "."])
        parts = parts.with_columns(plain.cast(pl.Float64, strict=False).alias(mark))
    return parts


def _proven(parts: pl.DataFrame) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    return {m for m, other in _OTHER.items() if parts[m].filter(parts[other].is_null()).count()}


def _units(written: Iterable[str | None]) -> list[str]:
    """The different units, each in one of its spellings."""
    units = filter(None, dict.fromkeys(written))
    return [*{value_key(u).replace("μ", "u").removesuffix("s"): u.strip() for u in units}.values()]
