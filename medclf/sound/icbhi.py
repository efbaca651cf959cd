"""The lists that come with the ICBHI 2017 database: diagnoses, ages and the official split."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from medclf.core.errors import InputError, abridge
from medclf.core.events import warn
from medclf.io.roles import SPLITS
from medclf.io.text import read_text

# What each list's file name holds, in the challenge's download and in its copies.
LISTS = {"diagnoses": "diagnosis", "ages": "demographic", "split": "train_test"}
_SEXES = {"F": "female", "M": "male"}


def find_lists(files: Sequence[Path]) -> dict[str, Path]:
    """The first of `files` that is each list."""
    texts = [file for file in files if file.suffix.lower() in (".txt", ".csv", ".tsv")]
    named = {role: [f for f in texts if word in f.name.lower()] for role, word in LISTS.items()}
    return {role: found[0] for role, found in named.items() if found}


def read_diagnoses(path: Path) -> dict[str, str]:
    """Each patient's diagnosis."""
    return _pairs(path, "a patient's number and a diagnosis")


def read_people(path: Path) -> dict[str, tuple[float | None, str | None]]:
    """Each patient's age in years and sex, where they are known."""
    people = {}
    for _, cells in _lines(path):
        patient, age, sex, *_ = *cells, "", ""
        years = float(age.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", age) else None
        people[patient] = years, _SEXES.get(sex[:1].upper())
    return people


def read_split(path: Path, names: Sequence[str]) -> list[str]:
    """The side of each named recording. A patient listed on both sides is kept out of the test."""
    listed = _pairs(path, "a recording's name and train or test")
    if unknown := [side for side in listed.values() if side.lower() not in SPLITS]:
        raise InputError(f"{path}: '{unknown[0]}' is neither train nor test. Correct it.")
    if lacking := [name for name in names if name not in listed]:
        warn(
            f"{path} does not list {abridge(lacking, 3)}: it may stand there under another "
            "device's name. Such a recording goes where its patient is, or else to the training "
            "side."
        )
    sides = patient_sides({name: SPLITS[side.lower()] for name, side in listed.items()}, path)
    return [sides.get(name.partition("_")[0], "train") for name in names]


def patient_sides(recordings: Mapping[str, str], source: Path) -> dict[str, str]:
    """Each patient's side, from that of recordings whose names begin with the patient."""
    found: dict[str, set[str]] = {}
    for name, side in recordings.items():
        found.setdefault(name.partition("_")[0], set()).add(side)
    if both := [patient for patient, sides in found.items() if len(sides) > 1]:
        warn(
            f"{source} has patient(s) {abridge(both)} on both sides. Their recordings are taken "
            "out of the test side and used for training."
        )
    return {patient: "train" if len(sides) > 1 else min(sides) for patient, sides in found.items()}


def _pairs(path: Path, expected: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, cells in _lines(path):
        key = cells[0]
        if len(cells) < 2 or not cells[1]:
            raise InputError(f"{path}, line {number}: expected {expected}. Mend the line.")
        if pairs.setdefault(key, cells[1]) != cells[1]:
            raise InputError(
                f"{path}, line {number}: {key} is '{cells[1]}' here and '{pairs[key]}' above. "
                "Keep one of the lines."
            )
    if not pairs:
        raise InputError(f"{path} has no line with {expected}. Download the list again.")
    return pairs


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each line that begins with a patient; others are headings."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        separator = next((mark for mark in "\t;|," if mark in line), None)
        cells = [cell.strip().strip("\"'") for cell in line.strip("\t;|, ").split(separator)]
        if cells and (key := re.fullmatch(r"(\d{3}(?:_\w+)?)(?:\.0+|\.wav)?", cells[0])):
            yield number, [key[1], *cells[1:]]
