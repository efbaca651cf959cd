"""What the folders and file names of a collection say of split, label and patient."""

import re
from collections.abc import Sequence

from medclf.core.errors import InputError, UsageError
from medclf.io.roles import SPLITS

LEVELS = ("split", "label", "patient", "*")
# A word and a number, as in `Subj-07_left`. Python and polars both read these patterns.
_NUMBER = r"(?:[^\w/]|_)*(?:id(?:[^\w/]|_)*)?(\d+)"
PATIENT = rf"(?i)(?:patient|subject|(?:^|[^a-z])(?:subj|pat)){_NUMBER}"
CASE = rf"(?i)(?:^|[^a-z])case{_NUMBER}"


def names_patient(name: str) -> bool:
    """Whether a name holds a word such as `patient` or `case`, and a number."""
    return bool(re.search(PATIENT, name) or re.search(CASE, name))


def parse_layout(text: str) -> list[str]:
    """The folder levels of a `--layout` such as `label/patient/file`."""
    levels = text.lower().strip("/").removesuffix("file").strip("/").split("/")
    levels = [level for level in levels if level]
    named = [level for level in levels if level != "*"]
    if not set(levels) <= set(LEVELS) or len(set(named)) < len(named):
        raise UsageError(
            f"--layout does not take '{text}'. Join split, label, patient and * (a level to pass "
            "over) with slashes, as in label/patient/file."
        )
    return levels


def guess_layout(folders: Sequence[tuple[str, ...]], source: str, *, labelled: bool) -> list[str]:
    """The levels of the distinct folders that hold files. `labelled`: an option labels them."""
    tops = {folder[0].lower() if folder else "" for folder in folders}
    if tops <= SPLITS.keys():
        return ["split", *guess_layout([f[1:] for f in folders], source, labelled=labelled)]
    if "train" in tops and tops & {"test", "val", "valid", "validation"}:
        raise InputError(
            f"{source} has train and test folders beside other folders or files. Move those "
            "away, or say what the levels are with --layout."
        )
    depth = max(map(len, folders))
    if depth == 0:
        return []
    if all(names_patient(top) for top in tops if top):
        return ["patient"] if depth == 1 or labelled else ["patient", "label"]
    seconds = {folder[1].lower() for folder in folders if len(folder) > 1}
    if seconds and seconds <= SPLITS.keys():
        return ["*" if labelled else "label", "split", "patient"][: min(depth, 3)]
    if not labelled:
        return ["label", "patient"][:depth]
    # Beside a table of labels, a few folders are classes or parts of a download; many are patients.
    return ["*", "patient"] if depth > 1 else ["patient" if len(tops) > 10 else "*"]
