"""Pictures of slices: the contact sheet of `rois`, and the overlays of a scan's map."""

import io
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from medclf.core.window import Grey, to_8bit
from medclf.ct.resampling import resize

Colour = tuple[int, int, int]

# Okabe and Ito's colours, which stay apart for colour-blind readers, then six more.
COLOURS: tuple[Colour, ...] = (
    *((230, 159, 0), (86, 180, 233), (0, 158, 115), (204, 121, 167), (213, 94, 0), (0, 114, 178)),
    *((170, 68, 255), (153, 153, 51), (255, 90, 90), (120, 255, 220), (136, 34, 85), (200, 255, 0)),
)
GREEN = 3  # the region number that is drawn in green
LUNG_COLOUR: Colour = (240, 228, 66)
TILE_COLOUR: Colour = (255, 255, 255)
PANEL_SIDE = 320
_BACKGROUND, _TEXT = (24, 24, 27), (235, 235, 235)
_LINE_HEIGHT = 22


class Panel(NamedTuple):
    """One slice to draw. The three arrays have the same shape."""

    levels: NDArray[np.uint8]
    lung: NDArray[Any]
    regions: NDArray[Any]
    """0, or one more than the index of a class."""
    caption: str
    boxes: Sequence[tuple[float, float, float, float, int]] = ()
    """Left, top, right and bottom as shares of the picture, and the box's region."""


def colour_of(region: int) -> Colour:
    """The colour of a class, counted from 1; a tile without a class is white."""
    return COLOURS[(region - 1) % len(COLOURS)] if region else TILE_COLOUR


def evenly(numbers: Sequence[int], count: int) -> list[int]:
    """Up to `count` of the numbers, evenly spread.

    >>> evenly(range(10), 2)
    [2, 7]
    """
    count = min(count, len(numbers))
    return [numbers[(2 * at + 1) * len(numbers) // (2 * count)] for at in range(count)]


def layers(
    grey: Grey, masks: Sequence[NDArray[Any]], aspect: float, side: int = PANEL_SIDE
) -> NDArray[np.uint8]:
    """A slice and its masks, stacked, scaled to fit `side`; `aspect` is a pixel's height/width."""
    extent = np.multiply(grey.pixels.shape, (aspect, 1))
    shape = np.rint(extent * side / extent.max()).clip(1).astype(int).tolist()
    low, high = float(grey.pixels.min()), float(grey.pixels.max())
    window = ((low + high) / 2, high - low or 1) if grey.unit == "unknown" else None
    levels = resize(to_8bit(grey, window), shape, "linear")
    return np.stack([levels, *(resize(mask, shape, "nearest") for mask in masks)]).astype(np.uint8)


def sheet(panels: Sequence[Panel], legend: Sequence[tuple[str, Colour]], columns: int = 4) -> bytes:
    """A PNG of the panels in a grid, each with its caption, under a legend."""
    columns = min(columns, len(panels))
    side = max(max(panel.levels.shape) for panel in panels)
    width = columns * (side + 4) + 4
    entries, left, top = [], 8, 8
    for name, colour in legend:
        text = _fitted(name, width - 40)
        length = 40 + round(_font().getlength(text))
        if left > 8 and left + length > width:
            left, top = 8, top + _LINE_HEIGHT
        entries.append((left, top, text, colour))
        left += length
    top += _LINE_HEIGHT + 4

    rows = -(-len(panels) // columns)
    page = Image.new("RGB", (width, top + rows * (side + _LINE_HEIGHT + 4)), _BACKGROUND)
    draw = ImageDraw.Draw(page)
    for x, y, text, colour in entries:
        draw.rectangle((x, y + 1, x + 13, y + 14), fill=colour)
        draw.text((x + 20, y), text, _TEXT, _font())
    for at, panel in enumerate(panels):
        x, y = 4 + at % columns * (side + 4), top + at // columns * (side + _LINE_HEIGHT + 4)
        draw.text((x + 2, y + 3), _fitted(panel.caption, side - 4), _TEXT, _font())
        page.paste(_drawn(panel), (x, y + _LINE_HEIGHT))
    buffer = io.BytesIO()
    page.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _drawn(panel: Panel) -> Image.Image:
    picture = np.repeat(panel.levels[:, :, None], 3, axis=2)
    palette = np.array([colour_of(region) for region in range(256)], np.float32)
    tinted = panel.regions > 0
    picture[tinted] = 0.65 * picture[tinted] + 0.35 * palette[panel.regions[tinted]]
    lung = np.pad(panel.lung > 0, 1, mode="edge")
    inner = lung[:-2, 1:-1] & lung[2:, 1:-1] & lung[1:-1, :-2] & lung[1:-1, 2:]
    picture[(panel.lung > 0) & ~inner] = LUNG_COLOUR
    image = Image.fromarray(picture)
    draw = ImageDraw.Draw(image)
    for left, top, right, bottom, region in panel.boxes:
        x, y = left * image.width, top * image.height
        box = (x, y, max(x, right * image.width - 1), max(y, bottom * image.height - 1))
        draw.rectangle(box, outline=colour_of(region))
    return image


def _fitted(text: str, width: int) -> str:
    """One line that fits the width; a long text keeps its end, where names differ."""
    text = " ".join(text.split())[-200:]
    while len(text) > 2 and _font().getlength(text) > width:
        text = "…" + text[2:]
    return text


@cache
def _font() -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which has most alphabets, from matplotlib's files and without importing it."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", 13)
