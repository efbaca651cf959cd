"""Weka's attribute-relation file format, read and written."""

import re
from collections.abc import Iterator, Mapping

import polars as pl

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.io.cells import Cells, check_size, literal
from medclf.io.text import decode

# Commas and white space both only separate, so doubled or trailing ones add no value.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^\s,{}%'"][^\s,{}%]*""")
_SPECIAL = re.compile(r"""['"{}%]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC_TYPES = ("numeric", "real", "integer")


class _Malformed(Exception):
    """A fault in one line; `read` adds the file and the line number."""


def read(raw: bytes, name: str, options: Options) -> Cells:
    """The rows, with numeric attributes as numbers. The last attribute is the class."""
    text = decode(raw, name, options.encoding)
    types: dict[str, str | tuple[str, ...]] = {}
    rows: list[list[str]] = []
    line_numbers: list[int] = []
    in_data = False
    for number, line in enumerate(text.split("\n"), 1):
        try:
            tokens = _tokens(line)
            if not tokens:
                continue
            if in_data:
                rows.append(_row(tokens, types))
                line_numbers.append(number)
            elif tokens[0].lower() == "@attribute":
                _declare(tokens[1:], types)
            elif tokens[0].lower() == "@data" and types:
                in_data = True
                check_size(name, rows=text.count("\n") - number, columns=len(types))
            elif tokens[0].lower() != "@relation":
                raise _Malformed("expected @relation, @attribute or, after those, @data")
        except _Malformed as error:
            raise InputError(f"{name}, line {number}: {error}. Mend that line.") from None
    if not rows:
        raise InputError(f"{name} has no rows. An ARFF file lists them after the line @data.")
    columns = [
        _column(attribute, kind, cells, name, line_numbers)
        for (attribute, kind), cells in zip(types.items(), zip(*rows, strict=True), strict=True)
    ]
    declared = {key: kind for key, kind in types.items() if isinstance(kind, tuple)}
    dates = tuple(key for key, kind in types.items() if kind == "date")
    return Cells(name, pl.DataFrame(columns), declared=declared, dates=dates, label=[*types][-1])


def _tokens(line: str) -> list[str]:
    if not _SPECIAL.search(line):
        return line.replace(",", " ").split()
    tokens = []
    for match in _TOKEN.finditer(line):
        if match[0] in ("'", '"'):
            raise _Malformed("a quotation mark is not closed")
        if match[0][0] != "%":
            tokens.append(match[0])
    return tokens


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _declare(tokens: list[str], types: dict[str, str | tuple[str, ...]]) -> None:
    if len(tokens) < 2:
        raise _Malformed("an attribute needs a name and a type")
    attribute, kind = literal(_unquote(tokens[0])), tokens[1].lower()
    if attribute in types:
        raise _Malformed(f"the attribute '{attribute}' is declared twice")
    if kind == "{" and "}" in tokens[3:]:  # a weight may follow, which no model of ours uses
        types[attribute] = tuple(dict.fromkeys(map(_unquote, tokens[2 : tokens.index("}")])))
    elif kind.partition("[")[0] in _NUMERIC_TYPES:
        types[attribute] = "numeric"
    elif kind in ("string", "date"):
        types[attribute] = kind
    else:
        raise _Malformed(f"'{attribute}' is not numeric, string, date or a list such as {{a,b}}")


def _row(tokens: list[str], types: Mapping[str, str | tuple[str, ...]]) -> list[str]:
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        raise _Malformed("the row has a weight, and medclf takes none")
    if tokens[0] != "{":
        if len(tokens) != len(types):
            raise _Malformed(f"{len(tokens)} value(s) for {len(types)} attributes")
        return tokens
    if tokens[-1] != "}" or len(tokens) % 2:
        raise _Malformed("a sparse row is {index value, index value, ...}")
    row = [_quote(kind[0]) if isinstance(kind, tuple) else "0" for kind in types.values()]
    for index, value in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not re.fullmatch("[0-9]{1,9}", index) or int(index) >= len(row):
            raise _Malformed(f"'{index}' is no attribute number from 0 to {len(row) - 1}")
        row[int(index)] = value
    return row


def _column(
    attribute: str,
    kind: str | tuple[str, ...],
    cells: tuple[str, ...],
    name: str,
    line_numbers: list[int],
) -> pl.Series:
    text = pl.Series(
        attribute, [None if cell == "?" else _unquote(cell) for cell in cells], pl.String
    )
    if kind in ("string", "date"):
        return text
    column = text.cast(pl.Float64, strict=False) if kind == "numeric" else text
    known = column.is_not_null() if kind == "numeric" else text.is_in(list(kind))
    if (row := (text.is_not_null() & ~known).index_of(True)) is not None:
        wanted = "a number" if kind == "numeric" else "among its declared values"
        raise InputError(
            f"{name}, line {line_numbers[row]}: '{text[row]}' in '{attribute}' is not {wanted}. "
            "Mend it, or write ? for a missing value."
        )
    return column


def _quote(text: str) -> str:
    if re.fullmatch(r"[\w.+-]+", text):
        return text
    escaped = re.sub(r"['\\]", r"\\\g<0>", text)
    for letter, control in _ESCAPES.items():
        escaped = escaped.replace(control, f"\\{letter}")
    return f"'{escaped}'"


def lines(
    frame: pl.DataFrame, relation: str, declared: Mapping[str, tuple[str, ...]]
) -> Iterator[str]:
    """The lines of an ARFF file. Text is nominal, and `label` goes last, as Weka expects."""
    frame = frame.select(sorted(frame.columns, key=lambda column: column == "label"))
    yield f"@relation {_quote(relation)}\n\n"
    for column in frame:
        kind = "numeric"
        if not column.dtype.is_numeric():
            values = declared.get(column.name) or sorted(
                column.drop_nulls().unique().cast(pl.String)
            )
            kind = "{" + ",".join(map(_quote, values)) + "}" if values else "string"
        yield f"@attribute {_quote(column.name)} {kind}\n"
    yield "\n@data\n"
    for row in frame.fill_nan(None).cast(pl.String).iter_rows():
        yield ",".join("?" if cell is None else _quote(cell) for cell in row) + "\n"
