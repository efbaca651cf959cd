"""Small pictures of samples."""

from io import BytesIO
from pathlib import Path

from medclf.core.errors import InputError
from medclf.core.window import Window
from medclf.io.images import read_photo
from medclf.report.html import data_url

_THUMBNAIL = 160


def thumbnail_url(path: str | None, window: Window) -> str:
    """A picture to embed, without its file's metadata. Empty if the file is gone."""
    try:
        picture = read_photo(Path(path or ""), _THUMBNAIL, window)
    except InputError:
        return ""
    from PIL import Image

    buffer = BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=88)
    return data_url(buffer.getvalue(), "image/jpeg")
