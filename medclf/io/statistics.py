"""Data sets of SPSS, Stata and SAS, with their value labels."""

import io
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.io.cells import Cells, check_size
from medclf.io.frames import as_frame
from medclf.io.values import MISSING_NUMBER

_FORMATS = {
    ".sav": ("SPSS", pyreadstat.read_sav),
    ".zsav": ("SPSS", pyreadstat.read_sav),
    ".por": ("SPSS", pyreadstat.read_por),
    ".dta": ("Stata", pyreadstat.read_dta),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    ".xpt": ("SAS", pyreadstat.read_xport),
}
_XPORT_RECORD = 80  # bytes. The format counts no rows, but a whole file ends with a whole record


def read(raw: bytes, name: str, options: Options) -> Cells:
    """The variables under their names. Values that the file declares missing are null."""
    path = Path(name)
    program, reader = _FORMATS[path.suffix.lower()]
    damaged = InputError(
        f"{name} is cut off, damaged, or no {program} file. Export it again; if its text is in a "
        "code page that it does not name, give --encoding."
    )
    how: dict[str, Any] = {"output_format": "polars"}
    if options.encoding and reader is not pyreadstat.read_por:
        how["encoding"] = options.encoding
    try:
        about = reader(io.BytesIO(raw), metadataonly=True, **how)[1]
        rows, columns = about.number_rows or 0, about.number_columns
        check_size(name, rows=rows, columns=columns)
        frame, about = reader(io.BytesIO(raw), **how)
        check_size(name, rows=len(frame), columns=columns)
        labels = about.variable_value_labels
        if program == "SAS":
            formats = _catalogue(path, how)
            labels = {
                key: formats.get(f.upper().rstrip("0123456789."), {})
                for key, f in about.original_variable_types.items()
                if f
            }
    except InputError:
        raise
    except Exception as error:  # the library passes on whatever damaged bytes lead to
        raise damaged from error
    if len(frame) < rows or (reader is pyreadstat.read_xport and len(raw) % _XPORT_RECORD):
        raise damaged
    return _labelled(name, as_frame(frame), labels)


def _catalogue(data: Path, how: dict[str, Any]) -> dict[str, dict[Any, str]]:
    """SAS keeps value labels apart, by the name of their format: in NAME or formats.sas7bcat."""
    for path in (data.with_suffix(".sas7bcat"), data.with_name("formats.sas7bcat")):
        if path.is_file():
            formats = pyreadstat.read_sas7bcat(path, **how)[1].value_labels
            return {name.upper(): labels for name, labels in formats.items()}
    return {}


def _labelled(name: str, frame: pl.DataFrame, labels: dict[str, dict[Any, str]]) -> Cells:
    """Show each code as its label. A variable is nominal if all of its values have one."""
    columns, declared, codes = [], {}, {}
    for column in frame:
        given = labels.get(column.name) or {}
        present = column.drop_nulls().unique().sort().to_list() if given else []
        words = {code: given.get(code, "").strip() or _plain(code) for code in present}
        if words:
            if column.dtype.is_numeric():  # as a measurement, 999 = unknown is a gap
                gaps = [code for code, word in words.items() if word.lower() in MISSING_NUMBER]
                codes[column.name] = column.replace(gaps, None) if gaps else column
            if words.keys() <= given.keys():
                declared[column.name] = tuple(dict.fromkeys(words.values()))
            column = column.replace_strict(words, default=None, return_dtype=pl.String)
        columns.append(column)
    return Cells(name, pl.DataFrame(columns), declared=declared, codes=codes)


def _plain(code: object) -> str:
    return str(code).removesuffix(".0") if isinstance(code, float) else str(code)
