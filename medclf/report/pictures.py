"""Small pictures of samples."""

from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.window import DEFAULT_WINDOW, Window, parse_window
from medclf.io import recipes
from medclf.io.recipes import Recipe
from medclf.report.html import data_url

_THUMBNAIL = 160


def window_of(recipe: Recipe | None) -> Window:
    """The CT window through which the features saw the images."""
    given = next(filter(None, (s["settings"].get("window") for s in recipes.steps(recipe))), None)
    return parse_window(given) if given else DEFAULT_WINDOW


def small_picture(path: str | None, size: int, window: Window) -> NDArray[np.uint8] | None:
    """RGB of shape (size, size, 3). A table outlives its files, so one that is gone is no error."""
    from medclf.io.images import read_photo

    try:
        return read_photo(Path(path), size, window) if path else None
    except InputError:
        return None


def thumbnail_url(path: str | None, window: Window) -> str:
    """A picture to embed, with none of its file's metadata; empty if there is none."""
    if not path or (picture := small_picture(path, _THUMBNAIL, window)) is None:
        return ""
    from PIL import Image

    buffer = BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=88)
    return data_url(buffer.getvalue(), "image/jpeg")
