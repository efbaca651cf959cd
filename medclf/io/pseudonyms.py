"""Pseudonyms for DICOM patient ids, and the secret key without which they cannot be guessed."""

import codecs
import hashlib
import os
import re
import secrets
import tempfile
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from medclf.core.errors import MedclfError
from medclf.core.events import note

KEY_VARIABLE = "MEDCLF_PSEUDONYM_KEY"

_PSEUDONYM = re.compile("p-[0-9a-f]{12}(?:-k([0-9a-f]{4}))?")
# What anonymisers write for every patient alike, in the form that `_normalised` gives.
_PLACEHOLDER = re.compile(
    "|0|X{3,}|ANON(YM(E|OUS|I[SZ]ED)?)?(PATIENT)?(ID)?|(NO)?(PATIENT)?ID|PATIENT|UNKNOWN|NONE|NULL"
    "|NAN?|EMPTY|REMOVED|REDACTED|DEIDENTIFIED|DUMMY|NOT(AVAILABLE|SPECIFIED)"
)


def pseudonym(patient_id: object) -> str | None:
    """`p-<hash of the id>-k<mark of the key>`; None for an empty id or a placeholder.

    A key that cannot be read or made is a `MedclfError`, as no input file is at fault.
    """
    patient = _normalised(str(patient_id or ""))
    if _PLACEHOLDER.fullmatch(patient):
        return None
    key = hashlib.sha256(_secret()).digest()
    name = hashlib.blake2b(patient.encode(), key=key, digest_size=6).hexdigest()
    mark = hashlib.blake2b(key=key, digest_size=2).hexdigest()
    return f"p-{name}-k{mark}"


def key_marks(patients: Iterable[str]) -> set[str]:
    """The marks of the keys under which these ids were made; "" for a pseudonym of format 1.

    >>> sorted(key_marks(["P-0123456789AB-K00FF", "p-0123456789ab", "patient 7"]))
    ['', '00ff']
    """
    matches = (_PSEUDONYM.fullmatch(patient.strip().lower()) for patient in patients)
    return {match[1] or "" for match in matches if match}


def key_path() -> Path:
    """The file that holds the key when the variable is not set."""
    from platformdirs import user_config_path

    return user_config_path("medclf", appauthor=False) / "pseudonym.key"


def _normalised(patient_id: str) -> str:
    """An id in capitals, without punctuation, leading zeros or a spreadsheet's `.0`.

    Punctuation goes first, or site 1's patient `1-011` would be site 11's `11-001`. Any change
    here changes users' pseudonyms, and hides their patients from the check for overlap.

    >>> _normalised(" mrn-0047.11 "), _normalised("4711.0")
    ('MRN4711', '4711')
    """
    text = unicodedata.normalize("NFKC", patient_id).strip(" \t\r\n\0").upper()
    text = re.sub(r"[\W_]", "", re.sub(r"^(\d+)\.0$", r"\1", text))
    return re.sub(r"(?<!\d)0+(?=\d)", "", text)


def _secret() -> bytes:
    if secret := _bare(os.fsencode(os.environ.get(KEY_VARIABLE, ""))):
        return secret
    path = key_path()
    try:
        if not path.exists():
            _make_key(path)
        secret = _bare(path.read_bytes())
    except OSError as error:
        raise MedclfError(
            f"The key for DICOM pseudonyms cannot be kept in {path} ({error.strerror}). Make that "
            f"place readable and writable, or set {KEY_VARIABLE} to a long secret and keep it for "
            "the whole study."
        ) from error
    if not secret:
        raise MedclfError(
            f"{path} should hold the key for DICOM pseudonyms, and is empty. Restore it, set "
            f"{KEY_VARIABLE}, or delete the file to get a new key and with it new pseudonyms."
        )
    return secret


def _bare(text: bytes) -> bytes:
    """A key without the byte order mark and the line end that editors add."""
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16", "replace").encode()
    return text.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")


def _make_key(path: Path) -> None:
    """Write a random key, whole or not at all, unless another process gets there first."""
    from filelock import FileLock

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        handle, staged = tempfile.mkstemp(dir=path.parent)  # readable by its owner alone
        with os.fdopen(handle, "w") as file:
            file.write(secrets.token_hex(32) + "\n")
            file.flush()
            os.fsync(handle)
        Path(staged).replace(path)
    note(
        f"Made a secret key for DICOM pseudonyms in {path}. Keep it: another key gives the same "
        f"patients other names. A team can share it by copying the file, or as {KEY_VARIABLE}."
    )
