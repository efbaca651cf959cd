"""Images decoded once, into a temporary file that is mapped into memory a batch at a time."""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from medclf.core.errors import InputError, MedclfError
from medclf.core.events import progress
from medclf.core.parallel import parallel_map
from medclf.core.traits import SCALOGRAMS
from medclf.core.window import Window
from medclf.deep.framing import framed
from medclf.io.images import open_photo, read_photo
from medclf.io.scalograms import read_levels

CHUNK = 16
MARGIN = 7 / 6  # a cropped photo is kept so much larger, for augmentation to draw on


@dataclass(frozen=True)
class Decoder:
    """From a file to upright 8-bit pixels, for a network that takes pictures of `size`."""

    kind: str
    size: tuple[int, int]
    window: Window | None = None
    crop: bool = False  # frame a photo, where otherwise all of a picture is stretched to fit

    @property
    def shape(self) -> tuple[int, int, int]:
        """Height, width and channels. Photos have three channels, all else has one."""
        height, width = (round(side * (MARGIN if self.crop else 1)) for side in self.size)
        return height, width, 3 if self.kind == "photo" else 1

    def __call__(self, path: Path | str) -> np.ndarray:
        if self.crop:  # from twice the size, so that our filter sets the sharpness and not JPEG's
            photo = open_photo(Path(path), 2 * max(self.shape), self.window)
            return np.array(framed(photo, self.shape[:2]))
        if self.kind in SCALOGRAMS:
            image = Image.fromarray(read_levels(path))
        else:
            image = Image.fromarray(read_photo(Path(path), max(self.size), self.window))
        image = image.convert("RGB" if self.kind == "photo" else "L")
        return np.array(image.resize(self.size[::-1], Image.Resampling.BILINEAR)).reshape(
            self.shape
        )

    def as_shown(self, path: Path, side: int) -> np.ndarray:
        """What the network sees of a file, as an RGB square for people to look at."""
        if self.crop:
            return np.array(Image.fromarray(self(path)).resize((side, side)))
        return read_photo(path, side, self.window)

    def several(self, paths: Sequence[str]) -> np.ndarray:
        """The pixels of each file, stacked."""
        return np.stack([self(path) for path in paths])


class Cache:
    """What one decoder gave, each image in a numbered slot of a file without a name."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._slots: dict[tuple[str, int, int], int] = {}

    def slots(self, paths: Sequence[str], *, jobs: int) -> np.ndarray:
        """The slot of each image; one that is new or has changed is decoded first."""
        keys = [_identity(path) for path in paths]
        if new := [key for key in dict.fromkeys(keys) if key not in self._slots]:
            chunks = [new[start : start + CHUNK] for start in range(0, len(new), CHUNK)]
            names = [[key[0] for key in chunk] for chunk in chunks]
            decoded = parallel_map(self._decoder.several, names, jobs=jobs)
            with progress("Decoding images", len(new)) as advance:
                for chunk, pixels in zip(chunks, decoded, strict=True):
                    self._append(pixels)
                    self._slots |= {key: len(self._slots) + n for n, key in enumerate(chunk)}
                    advance(len(chunk))
        return np.array([self._slots[key] for key in keys])

    def __getitem__(self, slots: np.ndarray) -> np.ndarray:
        """A copy of these slots. The mapping ends with the call, so that no page stays resident."""
        shape = (len(self._slots), *self._decoder.shape)
        return np.asarray(np.memmap(self._file, np.uint8, "r", shape=shape)[slots])

    def _append(self, pixels: np.ndarray) -> None:
        self._file.seek(len(self._slots) * pixels[0].size)
        try:
            pixels.tofile(self._file)
        except OSError as error:
            raise MedclfError(
                f"{tempfile.gettempdir()} has no room for the decoded images "
                f"({pixels[0].size // 1000:,} kB each). Set TMPDIR to a folder on a larger disk."
            ) from error


@lru_cache(maxsize=2)
def shared_cache(decoder: Decoder) -> Cache:
    """The process's cache for a decoder, so that no fold of an evaluation decodes again."""
    return Cache(decoder)


def _identity(path: str) -> tuple[str, int, int]:
    try:
        status = Path(path).stat()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    return str(path), status.st_size, status.st_mtime_ns
