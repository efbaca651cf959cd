"""Pictures of where a network looked, and the page that shows them."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from medclf.io.scalograms import COLOUR_MAPS
from medclf.report.html import data_url, render

SIDE = 224
GAP = 4
STRONGEST = 0.65  # the opacity of the map at its peak


class Entry(NamedTuple):
    """One explained image."""

    name: str
    file: str
    verdict: str  # empty if there is none
    probability: float
    picture: bytes
    caution: str = ""


def side_by_side(pixels: np.ndarray, looked: np.ndarray) -> bytes:
    """A PNG of an RGB picture (SIDE, SIDE, 3), and of it in grey under a map from 0 to 1."""
    resized = Image.fromarray(looked.astype(np.float32)).resize(
        (SIDE, SIDE), Image.Resampling.BILINEAR
    )
    weight = np.asarray(resized).clip(0, 1)[..., None]
    heat = COLOUR_MAPS["hot"][(70 + 130 * weight[..., 0]).astype(int)]  # red to yellow
    grey = pixels.mean(axis=2, keepdims=True)
    overlaid = grey + (heat - grey) * STRONGEST * weight
    joined = np.hstack([pixels, np.full((SIDE, GAP, 3), 255), overlaid]).round().astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(joined).save(file, "PNG", compress_level=3)
    return file.getvalue()


def index_page(entries: Sequence[Entry], *, total: int, positive: str | None) -> str:
    """A page with the entries' pictures, out of `total` that were drawn."""
    return render(
        "saliency.html",
        __package__,
        title="Where the network looked",
        entries=entries,
        total=total,
        positive=positive,
        data_url=data_url,
    )
