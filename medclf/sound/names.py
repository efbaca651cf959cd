"""Names for the files that are written about recordings and their segments."""

import re
from collections import Counter
from collections.abc import Iterable

_MOST_CHARACTERS = 60


class FileNames:
    """Stems that any file system can hold and tell apart, and that an address needs no escape for.

    >>> names = FileNames()
    >>> names.new("ann/a 1"), names.new("ben/A?1")
    ('a_1', 'A_1~2')
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = Counter(taken)

    def new(self, name: str) -> str:
        """From the last part of an id."""
        stem = re.sub(r"[^\w.-]+", "_", name.rpartition("/")[2])
        stem = stem[-_MOST_CHARACTERS:].lstrip("._-") or "recording"
        self._uses[stem.casefold()] += 1
        count = self._uses[stem.casefold()]
        return f"{stem}~{count}" if count > 1 else stem
