"""CSV and its kin."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from statistics import mode

import polars as pl

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.io import header
from medclf.io.cells import Cells, check_size, stripped
from medclf.io.text import decode

QUOTED = r"(?s)^'(.*)'$"  # as Weka and databases quote text
_GUARDED = r"^'('*[=+\-@\t\r])"  # the apostrophe keeps a spreadsheet from running the text
_JOINER = "\x1f"  # ASCII's unit separator, which no one types


def read(raw: bytes, name: str, options: Options) -> Cells:
    """The table in a text file. From the header on, every line must have as many fields."""
    text = decode(raw, name, options.encoding).rstrip("\x1a")
    hint = re.match(r'"?sep=([^"\n])"?(?=\n)', text)
    separator, text = (hint[1], text[hint.end() :]) if hint else (_separator(text, name), text)
    check_size(name, rows=text.count("\n"), cells=text.count(separator))
    records = dict(_records(text, separator, name)) or {1: ""}
    counts = [record.count(_JOINER) + 1 for record in records.values()]
    check_size(name, rows=len(counts), columns=max(counts))
    fields = pl.Series(list(records.values())).str.split_exact(_JOINER, max(counts) - 1)
    grid = fields.struct.unnest().select(stripped(pl.all()))
    if "'" in text:
        grid = grid.select(pl.all().str.replace(QUOTED, "${1}").str.replace(_GUARDED, "${1}"))
    usual = mode(counts[(start := header.first_row(grid, name)) :])
    if not any(column.count() for column in grid[start:, min(usual, counts[start]) :]):
        counts[start] = usual  # the header and the rows differ by a closing separator
    for number, count in zip(list(records)[start:], counts[start:], strict=True):
        if count != usual:
            raise InputError(
                f"{name}, line {number}: {count} field(s) where other lines have {usual}. Mend "
                f"the line; text that holds {separator!r} needs double quotation marks."
            )
    points = separator == "," and not options.decimal
    return replace(header.named(grid[start:], name), points=points)


def _separator(text: str, name: str) -> str:
    sample = "\n".join(text[:100_000].split("\n")[:50])
    if len(present := [sign for sign in ",;\t|" if sign in sample] or [","]) == 1:
        return present[0]
    from clevercsv import Detector  # a quarter of a second, which most tables do not need

    if (dialect := Detector().detect(sample, delimiters=present)) and dialect.delimiter:
        return dialect.delimiter
    raise InputError(f"{name}: the separator is unclear. Name it in a first line such as sep=;")


def _records(text: str, separator: str, name: str) -> Iterator[tuple[int, str]]:
    """The line number of each record that holds something, and its fields joined by `_JOINER`."""
    lines = enumerate(re.sub(f'" +(?=[{re.escape(separator)}\n])', '"', text).split("\n"), 1)
    for number, line in lines:
        record = line.replace(separator, _JOINER)
        if '"' in line:
            onward = (f"{part}\n" for _, part in chain([(number, line)], lines))
            reader = csv.reader(onward, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                record = _JOINER.join(next(reader))
            except csv.Error as error:
                raise InputError(f"{name}, line {number}: close the quotation mark.") from error
        if record.strip():  # the joiner counts as white space
            yield number, record
