"""The errors that medclf raises on purpose. The command line shows them without a traceback."""

from collections.abc import Iterable


class MedclfError(Exception):
    """A failure with a message for the user: what, where, and the remedy."""


class InputError(MedclfError, ValueError):
    """A file or table that cannot be used as it is."""


class UsageError(MedclfError, ValueError):
    """An option that is unknown, malformed or at odds with another."""


def abridge(names: Iterable[object], most: int = 5) -> str:
    """List the first few names for a message.

    >>> abridge("abcd", 2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
