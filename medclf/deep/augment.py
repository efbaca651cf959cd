"""Random changes to a whole batch of pictures, on the device.

Pictures are float tensors (n, channels, height, width) from 0 to 1. All changes of geometry are
joined into one affine map, so a picture is resampled once. Random numbers are drawn on the CPU,
which gives the same changes on any device.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, pad

from medclf.core.errors import UsageError
from medclf.core.settings import one_of
from medclf.io.scalograms import COLOUR_MAPS

TRAINING_MAPS = ("viridis", "hsv", "jet", "hot")
MINKOWSKI_POWER = 6
VIGNETTE_RADII = (0.9, 1.4)  # in half-widths; a corner lies at 1.41


def _uniform(count: int, amount: float) -> Tensor:
    return (2 * torch.rand(count) - 1) * amount


def _signs(count: int, chance: float) -> Tensor:
    return torch.where(torch.rand(count) < chance, -1.0, 1.0)


def _maps(count: int, **entries: Tensor) -> Tensor:
    """Affine maps (count, 3, 3): the identity, but for entries named by row and column."""
    maps = torch.eye(3).repeat(count, 1, 1)
    for (row, column), values in ((tuple(name), values) for name, values in entries.items()):
        maps[:, "xyt".index(row), "xyt".index(column)] = values
    return maps


def _rotate(count: int, degrees: float) -> Tensor:
    angle = _uniform(count, math.radians(degrees))
    return _maps(count, xx=angle.cos(), xy=-angle.sin(), yx=angle.sin(), yy=angle.cos())


def _reflect(count: int, chance: float) -> Tensor:
    return _maps(count, xx=_signs(count, chance), yy=_signs(count, chance))


def _mirror(count: int, chance: float) -> Tensor:
    return _maps(count, xx=_signs(count, chance))


def _scale(count: int, share: float) -> Tensor:
    factor = _uniform(count, math.log1p(share)).exp()
    return _maps(count, xx=factor, yy=factor)


def _stretch(count: int, share: float) -> Tensor:
    return _maps(count, xx=_uniform(count, math.log1p(share)).exp())


def _shear(count: int, degrees: float) -> Tensor:
    return _maps(count, xy=_uniform(count, math.radians(degrees)).tan())


def _translate(count: int, share: float) -> Tensor:
    return _maps(count, xt=_uniform(count, 2 * share), yt=_uniform(count, 2 * share))


def _each(values: Tensor, x: Tensor) -> Tensor:
    """One value a picture, or one a channel, ready to broadcast over `x`."""
    return values.to(x.device).view(len(x), -1, 1, 1)


def _roll(x: Tensor, share: float) -> Tensor:
    width = x.shape[3]
    shifts = _each((_uniform(len(x), share) * width).long(), x)
    return x.gather(3, ((torch.arange(width, device=x.device) + shifts) % width).expand_as(x))


def _level(x: Tensor, share: float) -> Tensor:
    mean = x.mean((1, 2, 3), keepdim=True)
    contrast, offset = (_each(_uniform(len(x), share), x) for _ in range(2))
    return (x + (x - mean) * contrast + offset).clamp_(0, 1)


def _mask(x: Tensor, share: float) -> Tensor:
    mean = x.mean((1, 2, 3), keepdim=True)
    for axis, shape in ((2, (-1, 1)), (3, (1, -1))):
        place = torch.linspace(0, 1, x.shape[axis], device=x.device).view(shape)
        centre, length = _each(torch.rand(len(x)), x), _each(torch.rand(len(x)) * share, x)
        x = torch.where((place - centre).abs() < length / 2, mean, x)
    return x


def _colour(x: Tensor, share: float) -> Tensor:
    """Brightness, contrast and saturation by up to `share`, and each channel by a quarter of it."""
    count, channels = x.shape[:2]
    brightness, contrast, saturation = (1 + _uniform(count, share).view(-1, 1, 1) for _ in range(3))
    gains = brightness * (1 + _uniform(count * channels, share / 4).view(count, -1, 1))
    mixing = gains * contrast * (saturation * torch.eye(channels) + (1 - saturation) / channels)
    offsets = _each(gains * (1 - contrast), x) * x.mean((2, 3), keepdim=True)
    return torch.baddbmm(offsets[..., 0], mixing.to(x.device), x.flatten(2)).view_as(x).clamp_(0, 1)


def _gamma(x: Tensor, share: float) -> Tensor:
    """The tone curve of a camera: a power of up to 1 + `share`, or its inverse."""
    return x.pow(_each(_uniform(len(x), math.log1p(share)).exp(), x))


def _sharpness(x: Tensor, share: float) -> Tensor:
    """Add or take away up to `share` of the finest detail."""
    return x.lerp(_blurred(x, 2), _each(_uniform(len(x), share), x)).clamp_(0, 1)


def _blurred(x: Tensor, middle: int) -> Tensor:
    """Filtered along both axes with the weights 1, `middle`, 1."""
    x = pad(x, (1, 1, 1, 1), mode="reflect")
    x = (x[:, :, :-2] + middle * x[:, :, 1:-1] + x[:, :, 2:]) / (middle + 2)
    return (x[..., :-2] + middle * x[..., 1:-1] + x[..., 2:]) / (middle + 2)


def _vignette(x: Tensor, chance: float) -> Tensor:
    """The black surround of a dermoscope's round lens."""
    rows, columns = (torch.linspace(-1, 1, side, device=x.device) for side in x.shape[2:])
    radii = torch.empty(len(x)).uniform_(*VIGNETTE_RADII)
    radii[torch.rand(len(x)) >= chance] = 2
    return x * ((_each(radii, x) - torch.hypot(rows[:, None], columns)) * 12).clamp_(0, 1)


def _colour_map(x: Tensor, chance: float) -> Tensor:
    choices = torch.randint(len(TRAINING_MAPS), (len(x),)) * (torch.rand(len(x)) < chance)
    return coloured(x, choices)


class Change(NamedTuple):
    """An augmentation with its usual and its largest amount."""

    function: Callable[..., Tensor]
    usual: float
    most: float = 1.0


# These give affine maps from the output to the input.
MOVES = {
    "translate": Change(_translate, 0.08),
    "stretch": Change(_stretch, 0.2),
    "rotate": Change(_rotate, 180, 180.0),
    "shear": Change(_shear, 12, 60.0),
    "scale": Change(_scale, 0.3),
    "reflect": Change(_reflect, 0.5),
    "mirror": Change(_mirror, 0.5),
}
# These give pictures, and follow the moves in this order.
PAINTS = {
    "roll": Change(_roll, 0.5),
    "level": Change(_level, 0.1),
    "mask": Change(_mask, 0.15),
    "sharpness": Change(_sharpness, 1.0),
    "colour": Change(_colour, 0.25),
    "gamma": Change(_gamma, 0.3),
    "vignette": Change(_vignette, 0.15),
    "colourmap": Change(_colour_map, 1.0),
}


def parse_augment(given: str | Sequence[str] | None) -> dict[str, float]:
    """Augmentations and their amounts, from names with an optional amount.

    >>> parse_augment("rotate:30+mirror")
    {'rotate': 30.0, 'mirror': 0.5}
    """
    text = "+".join(map(str, given)) if isinstance(given, list | tuple) else str(given or "none")
    known, amounts = MOVES | PAINTS, {}
    for word in re.split(r"[+,\s]+", text.strip()):
        name, _, amount = word.partition(":")
        if one_of("augment", name, [*known, "none"]) in known:
            _, usual, most = known[name]
            if amount and not (re.fullmatch(r"\d*\.?\d+", amount) and float(amount) <= most):
                raise UsageError(
                    f"augment: '{word}' needs an amount from 0 to {most:g}, as in {name}:{usual}."
                )
            amounts[name] = float(amount or usual)
    return amounts


def augment(
    x: Tensor, amounts: Mapping[str, float], size: tuple[int, int], *, mode: str = "bilinear"
) -> Tensor:
    """Change each picture at random and bring it to `size`. Edges are filled by reflection."""
    maps = [move.function(len(x), amounts[name]) for name, move in MOVES.items() if name in amounts]
    if maps:
        grid = _grid(size, x.device) @ reduce(torch.matmul, maps)[:, :2].to(x.device).mT
        x = grid_sample(x, grid.view(-1, *size, 2), mode, "reflection", align_corners=False)
    elif x.shape[2:] != size:
        x = interpolate(x, size, mode="bilinear", antialias=True)
    for name, paint in PAINTS.items():
        if name in amounts:
            x = paint.function(x, amounts[name])
    return x


def as_resampled(x: Tensor, amounts: Mapping[str, float], size: tuple[int, int]) -> Tensor:
    """Unchanged pictures at `size`, with the grain that `augment` gives them in training.

    Larger pictures are resampled just as they are there. Those that have the size already get the
    mean blur of bilinear resampling at a random offset, a variance of 1/6 pixel² on each axis.
    """
    moves = amounts.keys() & MOVES.keys()
    if x.shape[2:] != size:
        return interpolate(x, size, mode="bilinear", antialias=not moves)
    return _blurred(x, 10) if moves - {"reflect", "mirror"} else x


@cache
def _grid(size: tuple[int, int], device: torch.device) -> Tensor:
    """The pixel centres from -1 to 1, as rows (x, y, 1)."""
    rows, columns = ((torch.arange(side) + 0.5) * 2 / side - 1 for side in size)
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, torch.ones_like(x)], dim=2).view(-1, 3).to(device)


def coloured(x: Tensor, choices: Tensor) -> Tensor:
    """Draw each picture's grey levels with the colour map of that number."""
    levels = (x.mean(1) * 255).round_().long() + 256 * _each(choices, x)[:, 0]
    return _colour_table(x.device)[levels].permute(0, 3, 1, 2)


@cache
def _colour_table(device: torch.device) -> Tensor:
    return torch.cat([torch.tensor(COLOUR_MAPS[name]) for name in TRAINING_MAPS]).to(device) / 255


def colour_constancy(x: Tensor) -> Tensor:
    """Take the colour of the light out of photos, by shades of grey (Finlayson and Trezzi 2004).

    The light e is the Minkowski mean (p = 6) of each channel, taken on every fourth row and
    column. A channel is multiplied by the root mean square of e over its own e.
    """
    light = x[:, :, ::4, ::4].pow(MINKOWSKI_POWER).mean((2, 3), keepdim=True)
    light = light.pow(1 / MINKOWSKI_POWER).clamp_min(1 / 255)
    return (x * (light.square().mean(1, keepdim=True).sqrt() / light)).clamp_(0, 1)
