"""Which columns of a table describe its rows: label, patient, id, split and the rest."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from medclf.core.dataset import KEY
from medclf.core.errors import InputError, abridge
from medclf.core.events import note
from medclf.core.options import Options
from medclf.io.cells import Cells
from medclf.io.values import as_text

DESCRIBING = ("id", "patient", "label", "split", "path")
SPLITS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
# In order of preference: a patient may have several cases, and a case several lesions. Names are
# evidence where the data give none; keys under any other name are found in the data.
_NUMBERED = r"[\W_]*(?:id|no|nr|num|number|code|name|#)\.?"
_PATIENT_NAMES = [
    rf"patient(?:{_NUMBERED})?",
    rf"(?:subject|participant)(?:{_NUMBERED})?|(?:pat|pt|subj|person){_NUMBERED}|u?subjid|pid",
    rf"mrn|(?:medical[\W_]*)?record{_NUMBERED}",
    rf"case{_NUMBERED}",
    rf"lesion{_NUMBERED}",
]
_PERSONAL = re.compile(
    r"(?i)(?:.*[\W_])?(?:(?:full|first|last|sur|family|given)[\W_]*name|e-?mail|phone|ssn)|name"
)
_BOOKKEEPING = re.compile(
    r"diagnostics_(?:Versions|Configuration|Image.\w+|Mask.\w+)_|general_info_"
)
_COUNTER_NAME = r"(?i)(?:.*[\W_])?(?:id|index|idx|row|no|nr|number|#|№)\.?|column1|unnamed.*"


def describes(column: str) -> bool:
    """Whether a column of this name is never a predictor."""
    return column.lower() in DESCRIBING or column.lower().startswith("meta_")


def bookkeeping(columns: Sequence[str]) -> list[str]:
    """The columns in which PyRadiomics records its versions, settings and files."""
    found = [name for name in columns if _BOOKKEEPING.match(name)]
    return found and found + [name for name in ("Image", "Mask", "Reader") if name in columns]


def meta_name(column: str) -> str:
    """The name under which a column is carried on without predicting."""
    return f"meta_{column[5:] if column.lower().startswith('meta_') else column}"


def find(columns: Iterable[str], wanted: str) -> str | None:
    """The column of that name; failing that, the one that differs only in case and spacing."""
    names = list(columns)
    if wanted in names:
        return wanted
    alike = [name for name in names if _key(name) == _key(wanted)]
    return alike[0] if len(alike) == 1 else None


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def require(cells: Cells, wanted: str, option: str) -> str:
    """The column that an option names, also if medclf has since made it a `meta_*` column."""
    columns = cells.frame.columns
    if (
        found := find(columns, wanted)
        or find(columns, meta_name(wanted))
        or find(columns, KEY + wanted)
    ):
        return found
    raise InputError(
        f"{cells.name} has no column '{wanted}' for {option}. It has: {abridge(columns, 30)}."
    )


def label_columns(cells: Cells, options: Options) -> list[str]:
    """The class columns: those asked for, else `label`, `class` or the format's own."""
    if options.label:
        return [require(cells, name, "--label") for name in options.label]
    columns = cells.frame.columns
    found = find(columns, "label") or find(columns, "class") or cells.label
    if found and found != "label":
        note(f"{cells.name}: the label is the column {found}.")
    return [found] if found else []


def patient_columns(cells: Cells, options: Options) -> list[str]:
    """All columns that identify a patient or part of one; the first is the patient."""
    named = [
        column
        for pattern in _PATIENT_NAMES
        for column in cells.frame.columns
        if re.fullmatch(pattern, column, re.IGNORECASE) and column not in options.label
    ]
    if options.no_patients:
        return named
    if options.patient:
        return [require(cells, options.patient, "--patient"), *named]
    if named and named[0] != "patient":
        note(f"{cells.name}: the patient is the column {named[0]}.")
    return named


def names_people(column: str) -> bool:
    """Whether a column of this name identifies a patient or a part of one."""
    return any(re.fullmatch(pattern, column, re.IGNORECASE) for pattern in _PATIENT_NAMES)


def holds_names(column: str, values: Sequence[str], codes: np.ndarray) -> bool:
    """Whether a nominal column holds people's names, by its header or by how they are written."""
    if _PERSONAL.fullmatch(column):
        return True
    words = (re.findall(r"[^\s,.]+", value) for value in values)
    spelt = sum(1 < len(name) < 5 and all(map(_is_proper, (name[0], name[-1]))) for name in words)
    # A diagnosis may be written so too, but some diagnosis is common.
    commonest = np.unique(codes[~np.isnan(codes)], return_counts=True)[1].max(initial=0)
    return spelt >= max(0.9 * len(values), 8) and int(commonest) <= max(len(codes) / 12, 4)


def _is_proper(word: str) -> bool:
    return word[0].isupper() and re.fullmatch(r"[^\W\d_]+(?:['’-][^\W\d_]+)*", word) is not None


def is_serial_number(values: np.ndarray) -> bool:
    """Whether numbers look issued, not measured: long, mostly different, and never rounded."""
    known = values[~np.isnan(values)]
    if len(known) < 20 or not np.array_equal(known, np.round(known)) or known.min() < 1000:
        return False
    low, middle, high = np.quantile(known, [0.25, 0.5, 0.75])
    distinct = np.unique(known)
    unrounded = np.mean(distinct % 10 == 0) < 0.4
    return bool(middle >= 1e5 and high < 1.3 * low and 2 * len(distinct) > len(known) and unrounded)


def patients_by_pattern(texts: pl.Series, pattern: str, source: str) -> pl.Series:
    """The first group of `pattern` in each text, or the whole match."""
    search = re.compile(pattern).search
    patients = []
    for text in as_text(texts):
        if not (match := search(text or "")):
            raise InputError(f"{source}: --patient-pattern {pattern} finds nothing in '{text}'.")
        patients.append(match[1] if match.groups() else match[0])
    return pl.Series("patient", patients, pl.String)


def split_of(cells: pl.Series, source: str) -> pl.Series:
    """A column of `train`, `validation` and `test`."""
    text = as_text(cells)
    split = text.str.to_lowercase().replace_strict(SPLITS, default=None, return_dtype=pl.String)
    for row in split.is_null().arg_true().head(1):
        raise InputError(
            f"{source}, row {row + 1}, column {cells.name}: '{text[row] or ''}' is not train, "
            f"validation or test. Correct it, or give --ignore {cells.name}."
        )
    return split


def numbers_rows(name: str, values: np.ndarray) -> bool:
    """Whether a numeric column only counts or identifies the rows."""
    if len(values) < 3 or not np.array_equal(values, np.round(values)):
        return False
    steps = np.diff(values)
    if re.fullmatch(_COUNTER_NAME, name) or re.search("[a-z]I[Dd]$", name):
        return len(np.unique(values)) > 0.9 * len(values)
    if len(values) >= 20 and ((steps > 0).all() or (steps < 0).all() or (steps == 1).mean() > 0.9):
        return True
    return len(values) >= 8 and bool((np.diff(np.sort(values)) == 1).all())
