"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from medclf.core.errors import InputError, abridge
from medclf.core.options import Options
from medclf.io import header
from medclf.io.cells import Cells, check_size, stripped

MAX_UNPACKED_BYTES = 512 * 1024**2
MAX_SHEET_CELLS = 20_000_000  # from A1 to the last cell; the library holds the empty ones too
_DAMAGE = (
    *(fastexcel.FastExcelError, pl.exceptions.PanicException, zipfile.BadZipFile, zlib.error),
    *(EOFError, OSError, RuntimeError, ValueError),
)


def read(raw: bytes, name: str, options: Options) -> Cells:
    """The table on the sheet of --sheet, or on the only visible sheet that holds one."""
    try:
        if raw.startswith(b"PK"):
            _check_archive(raw, name)
        book = fastexcel.read_excel(raw)
        sheet = _chosen(book, options.sheet, name)
        check_size(name, rows=sheet.height, columns=sheet.width)
        numbers = book.load_sheet(sheet.name, header_row=None, dtypes="float").to_polars()
        columns = [_exact(*pair) for pair in zip(sheet.to_polars(), numbers, strict=True)]
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is not a readable workbook. Save it again, or as CSV.") from error
    grid = pl.DataFrame(columns).select(stripped(pl.all()))
    grid = grid.filter(pl.any_horizontal(False, pl.all().is_not_null()))
    return header.named(grid[header.first_row(grid, name) :], name)


def _check_archive(raw: bytes, name: str) -> None:
    """Refuse what would not fit in memory. Reading the members also tests their checksums."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{name} passes the limit of {MAX_UNPACKED_BYTES:,} bytes unpacked. Save it as CSV."
            )
        for member in archive.infolist():
            extent = _ods_extent if member.filename == "content.xml" else _xlsx_extent
            height, width = extent(archive.read(member))
            if height * width > MAX_SHEET_CELLS:
                raise InputError(
                    f"{name}: a sheet spans {height:,} rows and {width:,} columns; the limit is "
                    f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _xlsx_extent(xml: bytes) -> tuple[int, int]:
    """The last row and column that hold something."""
    last_rows = {c[1]: c[2] for c in re.finditer(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>', xml)}
    width = max(map(_column_number, last_rows), default=0)
    return max(map(int, last_rows.values()), default=0), width


def _ods_extent(xml: bytes) -> tuple[int, int]:
    """The same, in a format that counts repeats of rows and cells."""
    row = column = height = width = 0
    tags = rb'<table:table(?:-(row|cell))?(?=[ >/])(?:[^>]*repeated="(\d+)")?[^>]*'
    for tag in re.finditer(tags, xml):
        count = int(tag[2] or 1)
        if tag[1] != b"cell":
            row, column = row + count if tag[1] else 0, 0
            continue
        column += count
        if b"value-type" in tag[0]:
            height, width = max(height, row), max(width, column)
    return height, width


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))


def _chosen(book: fastexcel.ExcelReader, wanted: str | None, name: str) -> fastexcel.ExcelSheet:
    titles = book.sheet_names
    if wanted is not None:
        by_number = {str(number): title for number, title in enumerate(titles, 1)}
        if wanted not in titles and wanted not in by_number:
            raise InputError(f"{name} has no sheet '{wanted}'. It has: {abridge(titles, 20)}.")
        titles = [wanted if wanted in titles else by_number[wanted]]
    sheets = [book.load_sheet(title, header_row=None, dtypes="string") for title in titles]
    sheets = [sheet for sheet in sheets if sheet.visible == "visible"] or sheets
    filled = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    if len(filled) > 1:
        titles = [sheet.name for sheet in filled]
        raise InputError(f"{name} has several tables: {abridge(titles)}. Choose one with --sheet.")
    return max(filled or sheets, key=lambda sheet: sheet.height)


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Cells as text, with the digits that the library rounds away after nine decimals."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text)
