"""Data sets of SPSS, Stata and SAS, with their value labels."""

import io
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat
from joblib.externals.loky import ProcessPoolExecutor

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.io.cells import Cells, check_size
from medclf.io.frames import as_frame
from medclf.io.values import MISSING_NUMBER

MAX_CELLS = 50_000_000  # the library makes a Python object of each

_FORMATS: dict[str, tuple[str, Callable[..., Any]]] = {
    ".sav": ("SPSS", pyreadstat.read_sav),
    ".zsav": ("SPSS", pyreadstat.read_sav),
    ".por": ("SPSS", pyreadstat.read_por),
    ".dta": ("Stata", pyreadstat.read_dta),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    ".xpt": ("SAS", pyreadstat.read_xport),
}
_XPORT_RECORD = 80  # bytes


def read(raw: bytes, name: str, options: Options) -> Cells:
    """The variables under their names. Values that the file declares missing are null."""
    path = Path(name)
    program, reader = _FORMATS[path.suffix.lower()]
    damaged = InputError(
        f"{name} is cut off, damaged, or no {program} file. Export it again; if its text is in a "
        "code page that it does not name, give --encoding."
    )
    how = {"encoding": options.encoding} if options.encoding and path.suffix != ".por" else {}
    try:
        about = _apart(reader, raw, metadataonly=True, **how)[1]
        rows, most = about.number_rows or 0, MAX_CELLS // max(about.number_columns, 1)
        check_size(name, rows=rows, columns=about.number_columns, cells=0)
        if rows <= most:  # some files do not count their rows
            data, about = _apart(reader, raw, row_limit=0 if rows > 0 else most + 1, **how)
            frame = pl.DataFrame(data, strict=False)
            labels = (
                _catalogued(path, about, how) if program == "SAS" else about.variable_value_labels
            )
    except InputError:
        raise
    except Exception as error:  # the library passes on whatever damaged bytes lead to
        raise damaged from error
    if rows > most or len(frame) > most:
        raise InputError(f"{name} passes the limit of {MAX_CELLS:,} cells. Use a part, or Parquet.")
    if len(frame) < rows or (reader is pyreadstat.read_xport and _ends_inside_a_row(raw, about)):
        raise damaged
    return _labelled(name, as_frame(frame.fill_nan(None)), labels)


def _apart(reader: Callable[..., Any], raw: bytes, **how: Any) -> Any:
    """Read in another process, as a damaged file can crash the library."""
    try:
        return _worker().submit(reader, io.BytesIO(raw), output_format="dict", **how).result()
    except BrokenExecutor:
        _worker.cache_clear()
        raise


@cache
def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, timeout=10, env={"PYTHONFAULTHANDLER": ""})  # a crash is quiet


def _ends_inside_a_row(raw: bytes, about: Any) -> bool:
    """A transport file does not count its rows, but fills its last record with spaces."""
    data = raw[raw.find(b"HEADER RECORD*******OBS") + _XPORT_RECORD :]
    spare = len(data) % (sum(about.variable_storage_width.values()) or 1)
    return bool(len(raw) % _XPORT_RECORD or data[len(data) - spare :].strip())


def _catalogued(data: Path, about: Any, how: dict[str, str]) -> dict[str, dict[Any, str]]:
    """The value labels of a SAS data set. They lie beside it, under the names of their formats."""
    for path in (data.with_suffix(".sas7bcat"), data.with_name("formats.sas7bcat")):
        if path.is_file():
            check_size(str(path), bytes=path.stat().st_size)
            formats = _apart(pyreadstat.read_sas7bcat, path.read_bytes(), **how)[1].value_labels
            labels = {name.upper(): values for name, values in formats.items()}
            used = about.original_variable_types.items()  # a name, perhaps with a width
            return {key: labels.get((f or "").upper().rstrip("0123456789."), {}) for key, f in used}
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
