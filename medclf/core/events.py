"""What a job tells its caller while it runs: notes, warnings and progress.

Notes and warnings go to the `medclf` logger. Progress is shown only when the caller has set a
display, as the command line does.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]

logger = logging.getLogger("medclf")
display: ContextVar[Display | None] = ContextVar("display", default=None)
_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())


def note(text: str) -> None:
    """Tell the user of a choice that was made for them."""
    logger.info("%s", text)


def warn(text: str) -> None:
    """Tell the user of something that bears on the result. Reports repeat it."""
    logger.warning("%s", text)
    for texts in _listeners.get():
        if text not in texts:
            texts.append(text)


@contextmanager
def warnings_heard() -> Iterator[list[str]]:
    """Collect the distinct warnings given inside the block."""
    texts: list[str] = []
    token = _listeners.set((*_listeners.get(), texts))
    try:
        yield texts
    finally:
        _listeners.reset(token)


def progress(title: str, total: int) -> AbstractContextManager[Advance]:
    """Follow `total` steps; the block is given a function to call with each count done."""
    show = display.get()
    return show(title, total) if show else nullcontext(lambda count: None)
