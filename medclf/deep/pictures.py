"""The kinds of picture, and how pictures reach a network."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from medclf.core.errors import UsageError
from medclf.core.traits import SCALOGRAMS
from medclf.deep.augment import TRAINING_MAPS, as_resampled, augment, colour_constancy, coloured
from medclf.deep.backbones import takes_one_size, usual_side
from medclf.deep.cache import CHUNK, Cache, Decoder
from medclf.io.images import read_grey
from medclf.io.pictures import sample

MIN_SIDE, MAX_SIDE = 8, 1024
GROWTH_ENDS = 0.7  # the share of the training after which pictures have their full size
SIDE_STEP, LEAST_BACKBONE_SIDE = 32, 96
SCALOGRAM_SIZE = (96, 224)  # for a backbone; the wavelets resolve no more frequencies than that
PASS_PIXELS = 8 * 224 * 224  # of one pass when predicting on the CPU; a GPU takes eight times that


class PictureKind(NamedTuple):
    """What suits one kind of picture: its augmentations, its views, and what would spoil it."""

    augment: str
    views: tuple[Callable[[Tensor], Tensor], ...]
    forbidden: tuple[str, ...] = ()
    resampling: str = "bilinear"


def _as_is(x: Tensor) -> Tensor:
    return x


_MOVES_ROWS = ("rotate", "reflect", "shear", "scale", "translate")
KINDS = {
    "photo": PictureKind(
        "rotate+reflect+scale+stretch+translate+sharpness+colour+gamma+vignette",
        (_as_is, lambda x: x.rot90(1, (2, 3)), lambda x: x.flip(2), lambda x: x.mT.flip(2, 3)),
        forbidden=("colourmap",),
    ),
    # The grey level of CT is attenuation, and its grain is texture: neither is changed or blurred.
    "grey": PictureKind(
        "mirror+shear+scale:0.15+translate", (_as_is, lambda x: x.flip(3)), resampling="nearest"
    ),
    # Rows are frequencies. Scaling and translation would mirror some in at the edges.
    "scalogram": PictureKind(
        "roll+stretch+level+mask",
        (_as_is, lambda x: x.roll(x.shape[3] // 2, 3)),
        forbidden=_MOVES_ROWS,
    ),
    # The label is that of the middle in time, so the picture may be shifted only a little.
    "centred-scalogram": PictureKind("roll:0.05+stretch+level+mask", (_as_is,), _MOVES_ROWS),
}


def transfer_size(backbone: str, kind: str, paths: Sequence[str]) -> tuple[int, int]:
    """The size at which pictures reach a backbone, unless the user gives one."""
    side = usual_side(backbone)
    if kind == "photo" or takes_one_size(backbone):
        return side, side
    if kind in SCALOGRAMS:
        return SCALOGRAM_SIZE
    # Enlarging a small patch more than twice costs time and adds nothing.
    sides = [max(grey.pixels.shape) for grey in sample(read_grey, paths)]
    side = min(side, _in_steps(2 * median_low(sides or [side])))
    return side, side


def _in_steps(side: float) -> int:
    return max(int(side) // SIDE_STEP * SIDE_STEP, LEAST_BACKBONE_SIDE)


def parse_size(given: object) -> tuple[int, int]:
    """Height and width from one side or from both.

    >>> parse_size("96x224"), parse_size(64)
    ((96, 224), (64, 64))
    """
    found = re.fullmatch(r"(\d{1,9})(?:x(\d{1,9}))?", str(given))
    sides = [int(side) for side in found.groups(found[1])] if found else [0]
    if not MIN_SIDE <= min(sides) <= max(sides) <= MAX_SIDE:
        raise UsageError(
            f"The size is {given}; give a side from {MIN_SIDE} to {MAX_SIDE} pixels, "
            "or height and width as in 96x224."
        )
    return sides[0], sides[1]


@dataclass(kw_only=True)
class Pictures:
    """The samples of an image network: 8-bit pixels, and what is done to them on the way."""

    pixels: Cache | np.ndarray
    slots: np.ndarray
    decoder: Decoder
    device: torch.device
    amounts: Mapping[str, float] = field(default_factory=dict)
    constancy: bool = False
    most_views: int = 1
    start_size: float = 1.0

    def __post_init__(self) -> None:
        self._views = KINDS[self.decoder.kind].views
        if "colourmap" in self.amounts:
            self._views = tuple(map(_in_colour_map, range(len(TRAINING_MAPS))))
        height, width = self.decoder.size
        if self.decoder.kind == "photo" and height != width:
            self._views = self._views[::2]  # a quarter turn would change the shape
        self.view_count = min(len(self._views), self.most_views)
        pixels = PASS_PIXELS * (1 if self.device.type == "cpu" else 8)
        self.pass_size = min(max(round(pixels / (height * width)), 1), 64)

    def __len__(self) -> int:
        return len(self.slots)

    def varied(self, rows: np.ndarray, done: float) -> Tensor:
        """An augmented batch. Its sides grow from `start_size` of the full ones, in steps."""
        share = self.start_size + (1 - self.start_size) * done / GROWTH_ENDS
        height, width = (min(side, _in_steps(side * share)) for side in self.decoder.size)
        size = self.decoder.size if share >= 1 else (height, width)
        mode = KINDS[self.decoder.kind].resampling
        return augment(self._read(rows), self.amounts, size, mode=mode)

    def views(self, rows: np.ndarray) -> list[Tensor]:
        """The pictures in each colour map, if training used those; else the kind's views."""
        x = self._read(rows)
        if self.decoder.kind == "photo":
            x = as_resampled(x, self.amounts, self.decoder.size)
        return [view(x) for view in self._views[: self.view_count]]

    def digest(self) -> bytes:
        """A hash of the pixels."""
        hashed = hashlib.sha256()
        for start in range(0, len(self.slots), CHUNK):
            hashed.update(self.pixels[self.slots[start : start + CHUNK]].data)
        return hashed.digest()

    def _read(self, rows: np.ndarray) -> Tensor:
        pixels = torch.from_numpy(self.pixels[self.slots[rows]]).to(self.device)
        x = pixels.permute(0, 3, 1, 2).contiguous().float().div_(255)
        return colour_constancy(x) if self.constancy and self.decoder.kind == "photo" else x


def _in_colour_map(number: int) -> Callable[[Tensor], Tensor]:
    return lambda x: coloured(x, torch.full((len(x),), number))
