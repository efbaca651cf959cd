"""CSV and its kin as a grid of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from medclf.core.errors import InputError
from medclf.core.events import note

# A comma comes last: where another separator fits as well, commas are decimal marks.
SEPARATORS = ("\t", ";", "|", ",")
SAMPLE_ROWS = 100
MAX_COLUMNS = 50_000
BLOCK_CELLS = 500_000

_JOINER = "\x1f"  # ASCII's unit separator, which no one types


def parse(text: str, name: str) -> pl.DataFrame:
    """The cells from the first full row on. Each later row must be as wide, or empty."""
    text = re.sub(r'\A"?sep=."?\n', "\n", text).rstrip("\x1a")
    try:
        separator, width = _dialect(text)
        if width > MAX_COLUMNS:
            raise InputError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
        rows = _full_rows(text, separator, width, name)
        blocks = []
        while block := list(islice(rows, BLOCK_CELLS // width)):
            cells = pl.Series(block, dtype=pl.String).str.split_exact(_JOINER, width - 1)
            blocks.append(cells.struct.unnest())
    except csv.Error as error:
        raise InputError(f"{name}: a quotation mark is not closed. Close or remove it.") from error
    return pl.concat(blocks, rechunk=True) if blocks else pl.DataFrame()


def _records(text: str, separator: str) -> Iterator[tuple[int, str]]:
    """The line number of each record that holds something, and its fields joined by `_JOINER`."""
    lines = enumerate(io.StringIO(text), 1)
    for number, line in lines:
        if '"' in line:
            reader = csv.reader(_continued(line, lines), delimiter=separator, skipinitialspace=True)
            record = _JOINER.join(next(reader))
        else:
            record = line.rstrip("\n").replace(separator, _JOINER)
        if record.strip(f"{_JOINER} \t"):
            yield number, record


def _continued(line: str, lines: Iterator[tuple[int, str]]) -> Iterator[str]:
    """A line and, while a quotation stays open, the lines after it."""
    yield line
    for _, following in lines:
        yield following
    raise csv.Error


def _dialect(text: str) -> tuple[str, int]:
    """The separator that cuts most rows into equally many fields, and that number."""
    best, best_share = (",", 1), 0.0
    for separator in SEPARATORS:
        try:
            sample = list(islice(_records(text[:4_000_000], separator), SAMPLE_ROWS))
        except csv.Error:
            continue
        widths = Counter(record.count(_JOINER) + 1 for _, record in sample)
        del widths[1]
        if widths:
            width, count = max(widths.items(), key=lambda pair: pair[::-1])
            if (share := min(count / len(sample), 0.8)) > max(best_share, 0.3):
                best, best_share = (separator, width), share
    return best


def _full_rows(text: str, separator: str, width: int, name: str) -> Iterator[str]:
    started = False
    for number, record in _records(text, separator):
        count = record.count(_JOINER) + 1
        if count > width:  # separators at the end of a line add nothing
            count = max(record.rstrip(f"{_JOINER} ").count(_JOINER) + 1, width)
        short_header = not started and count == width - 1 > 1
        if count == width or (short_header and _rows_end_empty(text, separator, number)):
            started = True
            yield record
        elif (not started and 2 * count <= width) or record.startswith("#"):
            note(f"{name}: passed over line {number}, which is no row of the table.")
        else:
            raise InputError(
                f"{name}, line {number}: {count} field(s) where other lines have {width}. Mend "
                f"the line; text that holds {separator!r} needs quotation marks."
            )


def _rows_end_empty(text: str, separator: str, header_line: int) -> bool:
    """Whether the rows are wider than the header only by a closing separator."""
    sample = islice(_records(text, separator), SAMPLE_ROWS)
    return all(record.endswith(_JOINER) for number, record in sample if number > header_line)
