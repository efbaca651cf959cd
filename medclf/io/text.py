"""Text files, in the encodings that editors and spreadsheets save."""

from pathlib import Path

from charset_normalizer import from_bytes

from medclf.core.errors import InputError

ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp1251"]


def read_text(path: Path) -> str:
    """The text of a file, with `\\n` line ends and no byte-order mark."""
    return decode(path.read_bytes(), str(path))


def decode(raw: bytes, name: str) -> str:
    """The text in `raw`; `name` is for the message when it holds none."""
    matches = from_bytes(raw, cp_isolation=ENCODINGS, threshold=1.0)
    # The library ranks by how word-like the text is. Valid UTF-8 is rarely chance, so it wins.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8.")
    return str(match).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
