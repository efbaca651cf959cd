"""Text files. Unicode is recognised; a code page cannot be, so the user names it."""

from contextlib import suppress
from json import detect_encoding
from pathlib import Path

from medclf.core.errors import InputError


def read_text(path: Path) -> str:
    """The text of a file, with `\\n` line ends and no byte-order mark."""
    return decode(path.read_bytes(), str(path))


def decode(raw: bytes, name: str, code_page: str | None = None) -> str:
    """The text in `raw`, as UTF-8, -16 or -32, or else in `code_page`."""
    for encoding in filter(None, (detect_encoding(raw), code_page)):
        with suppress(UnicodeError):
            if "\0" not in (text := raw.decode(encoding)):
                return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(
        f"{name} is damaged, or not text in {code_page or 'UTF-8'}. Save it as UTF-8, or name a "
        "table's code page: --encoding cp1252 (Western), cp1250 (Central) or cp1251 (Cyrillic)."
    )
