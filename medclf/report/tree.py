"""A decision tree as a drawing, from its root on the left to a row for each leaf."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from markupsafe import Markup

from medclf.report.charts import LEADING, PALETTE, WIDTH, drawing, widest, wrapped

if TYPE_CHECKING:  # its module loads numba
    from medclf.learn.trees import Branch

MOST_LEAVES = 60  # a larger tree is drawn to the depth that fits


@dataclass
class _Box:
    lines: list[str]
    left: float
    right: float
    height: float
    colour: str = ""
    middle: float = 0.0
    children: list[_Box] = field(default_factory=list)


def tree_chart(root: Branch, names: Mapping[str, str], *, title: str) -> Markup:
    """Each box holds a condition, and a leaf its verdict too, in the colour of its class.

    `names` says how each class is shown.
    """
    depth, level = 0, [root]
    while any(branch.children for branch in level):
        if len(level := [c for b in level for c in b.children or [b]]) > MOST_LEAVES and depth:
            break
        depth += 1
    bottom = 4.0

    def place(branch: Branch, left: float, depth: int) -> _Box:
        nonlocal bottom
        opened = bool(branch.children) and depth > 0
        lines = wrapped(branch.condition or "all", 112 if opened else 190)
        if not opened:
            verdict = names[branch.called] + branch.verdict.removeprefix(branch.called)
            more = f"{sum(1 for _ in _leaves(branch))} further leaves"
            lines += wrapped(more if branch.children else f"→ {verdict}", 190)
        box = _Box(lines, left, left + widest(lines) + 8, LEADING * len(lines) + 6)
        top = bottom
        if opened:
            box.children = [place(child, box.right + 14, depth - 1) for child in branch.children]
            box.middle = (box.children[0].middle + box.children[-1].middle) / 2
        elif not branch.children:
            box.colour = PALETTE[list(names).index(branch.called) % len(PALETTE)]
        box.middle = max(box.middle, top + box.height / 2)
        bottom = max(bottom, box.middle + box.height / 2 + 5)
        return box

    boxes = [place(root, 1, depth)]
    for box in boxes:
        boxes.extend(box.children)
    width = max(WIDTH, *(box.right + 1 for box in boxes))
    return drawing("tree.svg", title, width, bottom, boxes=boxes)


def _leaves(branch: Branch) -> Iterator[Branch]:
    pending = [branch]
    while pending:
        pending += (branch := pending.pop()).children
        if not branch.children:
            yield branch
