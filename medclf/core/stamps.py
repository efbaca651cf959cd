"""How samples were measured, as one line of text that a table carries in each of its rows.

A recipe is lost when its table is copied or edited; the stamp is not. It names each step with those
of its settings that a model must share: `rois size=64 > features sets=classic levels=256`.
"""

import hashlib
import json
import re
from collections.abc import Iterable

from medclf.core.recipe import Stage

_LONGEST_VALUE = 60  # a longer one stands as its hash


def stamp(stages: Iterable[Stage]) -> str:
    """The stamp of these steps. It holds no separator or quotation mark of CSV."""
    steps = []
    for entry, settings in stages:
        about = settings.options()
        values = {"sets": entry.sets} | {
            name: value
            for name, value in settings.record().items()
            if name not in about or about[name].about.measures
        }
        told = (f"{name}={text}" for name, value in values.items() if (text := _text(value)))
        steps.append(" ".join([str(entry.command), *told]))
    return " > ".join(steps)


def _text(value: object) -> str:
    """A setting as one word, which is empty for one that is off."""
    if value is None or value is False:
        return ""
    if isinstance(value, list | tuple):
        text = "/".join(map(_text, value))
    elif isinstance(value, int | float):
        text = "yes" if value is True else f"{value:.12g}"
    else:
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    if re.fullmatch(rf"[\w./+:-]{{0,{_LONGEST_VALUE}}}", text):
        return text
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def difference(ours: str, theirs: str) -> tuple[str, str] | None:
    """The first command that both stamps have with other settings, and those in words.

    >>> difference("rois size=64 > features levels=32", "features levels=256 masked=yes")
    ('features', 'levels 256, not 32; masked yes, not unset')
    """
    known = _steps(ours)
    for command, other in _steps(theirs).items():
        own = known.get(command, other)
        pairs = ((key, other.get(key, "unset"), own.get(key, "unset")) for key in own | other)
        if told := [f"{key} {new}, not {old}" for key, new, old in pairs if new != old]:
            return command, "; ".join(told)
    return None


def _steps(text: str) -> dict[str, dict[str, str]]:
    steps = (step.split() for step in text.split(">"))
    return {words[0]: dict(w.partition("=")[::2] for w in words[1:]) for words in steps if words}
