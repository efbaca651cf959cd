"""Keeping the image libraries quiet while a file is read, and no longer.

They warn of every small rule that a real file breaks. What stops the reading is an InputError.
"""

import logging
import re
import threading
import warnings
from contextlib import suppress
from typing import Any

_MODULES = re.compile(r"(pydicom|PIL|nibabel|nrrd)\b")
_NAMES = ("imagecodecs", "tifffile", "nibabel.global", "PIL.TiffImagePlugin")
_LOGGERS = [logging.getLogger(name) for name in _NAMES]


class _Silence:
    """All threads share filters and loggers: the first reader sets them, the last restores them."""

    _lock, _readers = threading.RLock(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._readers += 1
            if self._readers == 1:
                # Not `catch_warnings`, which could bring back another thread's temporary filters.
                warnings.filterwarnings("ignore", module=_MODULES.pattern)
                self._filters: Any = warnings.filters
                self._silenced = [logger for logger in _LOGGERS if not logger.disabled]
                for logger in self._silenced:
                    logger.disabled = True

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._readers -= 1
            if self._readers == 0:
                for logger in self._silenced:
                    logger.disabled = False
                with suppress(ValueError):  # the program has reset its filters meanwhile
                    self._filters.remove(("ignore", None, Warning, _MODULES, 0))


decoders_silenced = _Silence()
