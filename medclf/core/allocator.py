"""Having glibc reuse freed arrays, instead of faulting their pages in anew each time.

That saves a network's training up to 40% of its time. glibc cannot be put back as it was, so only
medclf's own processes do it: the command line and the workers.
"""

from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # options of mallopt
_allowed = False


def allow_tuning() -> None:
    """Declare this process medclf's own. Until then, the functions below do nothing."""
    global _allowed
    _allowed = True


def _set(options: dict[int, int]) -> None:
    import ctypes
    import platform

    if _allowed and platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def reuse_arrays() -> None:
    """Set the values at which glibc arrives by itself once large arrays have been freed."""
    _set({_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26})


@contextmanager
def memory_kept() -> Iterator[None]:
    """Give no memory back to the system inside the block, however large."""
    _set({_MMAP_MAX: 0, _TRIM_THRESHOLD: -1})
    try:
        yield
    finally:
        reuse_arrays()
