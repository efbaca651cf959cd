"""Keeping the image libraries quiet while a file is read, and no longer.

They warn of every small rule that a real file breaks. What stops the reading is an InputError.
"""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

_MODULES = re.compile(r"(pydicom|PIL|nibabel)\b")
_LOGGERS = ("imagecodecs", "tifffile", "nibabel.global", "PIL.TiffImagePlugin")

_lock, _undo, _readers = threading.RLock(), ExitStack(), 0


@contextmanager
def decoders_silenced() -> Iterator[None]:
    """All threads share filters and loggers: the first reader sets them, the last restores them."""
    global _readers
    with _lock:
        if not _readers:
            # Not `catch_warnings`: that could bring back the filters of another thread's block.
            warnings.filterwarnings("ignore", module=_MODULES.pattern)
            _undo.callback(_remove_filter, warnings.filters)
            for logger in map(logging.getLogger, _LOGGERS):
                _undo.callback(setattr, logger, "disabled", logger.disabled)
                logger.disabled = True
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if not _readers:
                _undo.close()


def _remove_filter(filters: Any) -> None:
    with suppress(ValueError):  # the program has reset its filters meanwhile
        filters.remove(("ignore", None, Warning, _MODULES, 0))
