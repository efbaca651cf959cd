"""`light-cnn`: a network for scalograms that is trained from scratch and fits a small device."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, ClassVar

import torch
from torch import Tensor, nn

from medclf.core.errors import UsageError
from medclf.core.parameters import SWITCH, Params, whole
from medclf.deep.architectures import ImageNetwork, check_size
from medclf.deep.classifiers import UNADORNED, ImageClassifier, Size, Transfer

STAGES = (1, 2, 3)  # the filters of each, as multiples of `width`
PUBLISHED_CONVOLUTIONS = ((64, 5), (64, 3), (96, 3), (96, 3))  # filters, side
PUBLISHED_DENSE = (256, 128, 64, 32, 16, 8)
PUBLISHED_DROPOUT = (1, 1 / 2, 1 / 4, 1 / 8, 0.0325 / 0.6, 0)  # as shares of the first, 0.6


class _RowContext(nn.Module):
    """Adds two channels: each pixel against the mean of its row, and the row's height.

    The first is free of the stethoscope's frequency response. The second tells the convolutions,
    which are the same everywhere, at which frequency they are.
    """

    def forward(self, x: Tensor) -> Tensor:
        level = x.mean(1, keepdim=True)
        height = torch.linspace(-1, 1, x.shape[2], device=x.device)[:, None].expand_as(level)
        joined = torch.cat([x, 3 * (level - level.mean(3, keepdim=True)), height], 1)
        return joined.contiguous(memory_format=torch.channels_last)


def _convolution(before: int, after: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class _Stage(nn.Module):
    """Halves both sides, then adds a residual convolution."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.down, self.residual = _convolution(before, after, 2), _convolution(after, after)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return x + self.residual(x)


class _TimePooling(nn.Module):
    """Each filter's mean over the picture, and its mean and peak over the middle half in time."""

    def forward(self, x: Tensor) -> Tensor:
        track, quarter = x.mean(2), x.shape[3] // 4
        middle = track[..., quarter : x.shape[3] - quarter]
        return torch.cat([track.mean(2), middle.mean(2), middle.amax(2)], 1)


def residual_cnn(outputs: int, *, width: int, dropout: float) -> ImageNetwork:
    """Seven 3x3 convolutions and pooling over time, for pictures of any size."""
    widths = [width * 3 // 4, *(width * factor for factor in STAGES)]
    stages = (_Stage(before, after) for before, after in pairwise(widths))
    body = nn.Sequential(_RowContext(), _convolution(5, widths[0], 2), *stages, _TimePooling())
    return ImageNetwork(body, 3 * widths[-1], outputs, dropout=dropout)


def published_cnn(size: Size, outputs: int, *, dropout: float) -> ImageNetwork:
    """The network of Shuvo et al. (arXiv 2009.04402); `dropout` is its first dense layer's."""
    check_size(size, 48)
    layers: list[nn.Module] = []
    (height, width), before = size, 3
    for after, side in PUBLISHED_CONVOLUTIONS:
        convolution = nn.Conv2d(before, after, side)
        layers += [convolution, nn.ReLU(inplace=True), nn.BatchNorm2d(after), nn.MaxPool2d(2)]
        height, width, before = (height - side + 1) // 2, (width - side + 1) // 2, after
    layers.append(nn.Flatten())
    sizes = pairwise([height * width * before, *PUBLISHED_DENSE])
    for (before, after), share in zip(sizes, PUBLISHED_DROPOUT, strict=True):
        dense = nn.Linear(before, after)
        # torch's default start shrinks the signal sixfold in variance at each of these layers.
        nn.init.kaiming_uniform_(dense.weight, a=0.5)
        nn.init.constant_(dense.bias, 0.1)
        layers += [dense, nn.ReLU(), nn.Dropout(dropout * share)]
    return ImageNetwork(nn.Sequential(*layers), PUBLISHED_DENSE[-1], outputs)


@dataclass(kw_only=True, repr=False, eq=False)
class LightCnn(ImageClassifier):
    """A small residual network, or if `plain` the layers of Shuvo et al. (2020)."""

    plain: Annotated[bool, SWITCH] = False
    width: Annotated[int, whole(4, 128)] = 32
    teacher: str | None = None  # a backbone, which is adapted as by `transfer` and then imitated
    rate: float = 3e-3
    dropout: float = 0.2
    clip: float = 1.0

    presets: ClassVar[dict[str, Params]] = {
        "paper": UNADORNED
        | {"optimiser": "adam", "rate": 1e-5, "batch": 6, "sampling": "batches", "dropout": 0.6}
        | {"plain": True, "augment": "colourmap", "size": 224}
    }

    def _usual_size(self, paths: Sequence[str]) -> Size:
        return (224, 224) if self.plain else (64, 224)

    def _epoch_rule(self) -> tuple[float, int, int]:
        return (400, 5, 30) if self.plain else (600, 5, 30)

    def _teacher(self) -> Transfer | None:
        if self.teacher is None:
            return None
        shared = ("window", "augment", "constancy", "crop", "sampling", "precision", "random_state")
        return Transfer(
            backbone=self.teacher,
            kind=self.kind_,
            correct=False,  # it is imitated on batches as they are drawn
            size="{}x{}".format(*self.size_),
            **{name: getattr(self, name) for name in shared},
        )

    def _layers(self, *, fresh: bool) -> nn.Module:
        if self.plain and self.width != LightCnn.width:
            raise UsageError("The parameter width does not apply with plain: leave one out.")
        if self.plain:
            return published_cnn(self.decoder.size, len(self.outputs_), dropout=self.dropout)
        return residual_cnn(len(self.outputs_), width=self.width, dropout=self.dropout)
