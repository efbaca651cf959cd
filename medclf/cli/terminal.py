"""Standard error: notes, warnings, tables and progress. Users' text is never markup there."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from medclf.core import events

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.progress import Progress

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_bars: list[Progress] = []  # the live display, while there is one


def harmless(text: object) -> str:
    """Text with its control characters spelt out, so that it cannot drive the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def console() -> Console:
    """The Rich console on standard error, with markup off."""
    from rich.console import Console

    if _bars:
        return _bars[0].console
    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def show(text: str, *, style: str | None = None) -> None:
    """Print a message, even with --quiet."""
    if sys.stderr.isatty():
        console().print(harmless(text), style=style, soft_wrap=True)
    else:
        print(harmless(text), file=sys.stderr)


def present(*items: RenderableType) -> None:
    """Print results for people, unless --quiet. Users' text in a table must be `harmless`."""
    if events.logger.isEnabledFor(logging.INFO):
        for item in items:
            show(item) if isinstance(item, str) else console().print(item)


class _Handler(logging.Handler):
    """Shows each distinct message once."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.shown:
            self.shown.add(text)
            warning = record.levelno >= logging.WARNING
            show(f"Warning: {text}" if warning else text, style="yellow" if warning else None)


@contextmanager
def _bar(title: str, total: int) -> Iterator[events.Advance]:
    from rich import progress

    outermost = not _bars
    if outermost:
        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
        )
        _bars.append(
            progress.Progress(*columns, console=console(), transient=True, redirect_stdout=False)
        )
        _bars[0].start()
    bars = _bars[0]
    task = bars.add_task(harmless(title), total=total)
    try:
        yield lambda count: bars.advance(task, count)
    finally:
        bars.remove_task(task)
        if outermost:
            _bars.pop().stop()


@contextmanager
def listening(*, quiet: bool) -> Iterator[None]:
    """Show a job's events while the block runs; progress bars only on a terminal."""
    handler, level = _Handler(), events.logger.level
    events.logger.addHandler(handler)
    events.logger.setLevel(logging.WARNING if quiet else logging.INFO)
    token = events.display.set(_bar if sys.stderr.isatty() and not quiet else None)
    try:
        yield
    finally:
        events.display.reset(token)
        events.logger.removeHandler(handler)
        events.logger.setLevel(level)
