"""What sort of pictures a collection holds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from medclf.core.dataset import FINGERPRINT
from medclf.core.errors import InputError
from medclf.core.fingerprints import appearance, fingerprints
from medclf.core.window import DEFAULT_WINDOW
from medclf.io.batch import Result, Task
from medclf.io.images import is_grey_png, read_photo
from medclf.io.volumes import volume_format

SAMPLED = 16
GREY_TOLERANCE = 3  # levels by which JPEG may part the channels of a grey image


def sample[Read](read: Callable[[Path], Read], paths: Sequence[Path | str]) -> Iterator[Read]:
    """Read some files from all over the list. A bad one is reported when all are read."""
    for path in paths[:: max(len(paths) // SAMPLED, 1)]:
        with suppress(InputError):
            yield read(Path(path))


def picture_kind(paths: Sequence[Path | str]) -> str:
    """`photo` for true colour, `scalogram` for levels under one of our colour maps, else `grey`."""
    return next(filter(None, sample(_kind_of_colour, paths)), "grey")


def _kind_of_colour(path: Path) -> str | None:
    if volume_format(path) or is_grey_png(path):
        return None
    if np.ptp(read_photo(path, 32, DEFAULT_WINDOW), axis=2).max() <= GREY_TOLERANCE:
        return None
    from medclf.io.scalograms import read_levels

    with suppress(InputError):
        read_levels(path)
        return "scalogram"
    return "photo"


def look_at(task: Task, settings: None = None) -> Result:
    """Decode a picture, and keep what tells whether it is like another, or a copy of it."""
    picture = read_photo(task.files[0], 64, DEFAULT_WINDOW)
    (fingerprint,) = fingerprints(picture.mean(axis=2)[None])
    return Result(appearance(picture), [{FINGERPRINT: fingerprint}])
