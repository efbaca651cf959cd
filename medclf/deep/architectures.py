"""The layers of each network. Image networks take pictures (n, 1 or 3, height, width), 0 to 1."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from medclf.core.errors import UsageError

CNN_DENSE = 128
ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}


class ImageNetwork(nn.Module):
    """Standardised channels, a body that gives features, and a linear head."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        body: nn.Module,
        features: int,
        outputs: int,
        *,
        dropout: float = 0.0,
        mean: Sequence[float] = (0.5, 0.5, 0.5),
        std: Sequence[float] = (0.25, 0.25, 0.25),
    ) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1))
        self.body = body
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(features, outputs)

    def features(self, x: Tensor) -> Tensor:
        """What the head sees: (n, features), in float32."""
        x = torch.addcmul(-self.mean / self.std, x, 1 / self.std)
        return self.body(x.contiguous(memory_format=torch.channels_last)).float()

    def forward(self, x: Tensor) -> Tensor:
        features = self.dropout(self.features(x))
        # Outputs in bfloat16 would have 3 digits, and tie.
        with torch.autocast(x.device.type, enabled=False):
            return self.head(features)


def feed_forward(
    inputs: int, hidden: Sequence[int], outputs: int, *, activation: str, dropout: float
) -> nn.Module:
    """Dense layers of the `hidden` widths."""
    layers: list[nn.Module] = []
    for before, after in pairwise([inputs, *hidden]):
        layers += [nn.Linear(before, after), ACTIVATIONS[activation](), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(hidden[-1], outputs))


def small_cnn(
    size: tuple[int, int], outputs: int, *, depth: int, width: int, dropout: float, plain: bool
) -> ImageNetwork:
    """`depth` padded 3x3 convolutions, each pooled 2x2 and twice as wide, then one dense layer.

    Unless `plain`, each convolution is batch-normalised, and the dense layer sees only the mean
    of each filter, since a texture is the same everywhere.
    """
    check_size(size, 2**depth)
    widths = [3, *(width * 2**level for level in range(depth))]
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        # Pooling first leaves a quarter of the values to what follows.
        layers += [nn.Conv2d(before, after, 3, padding=1, bias=plain), nn.MaxPool2d(2)]
        layers += [nn.Identity() if plain else nn.BatchNorm2d(after), nn.ReLU()]
    places = (size[0] >> depth) * (size[1] >> depth) if plain else 1
    layers += [nn.Identity() if plain else nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    layers += [nn.Linear(widths[-1] * places, CNN_DENSE), nn.ReLU()]
    return ImageNetwork(nn.Sequential(*layers), CNN_DENSE, outputs, dropout=dropout)


def check_size(size: tuple[int, int], least: int) -> None:
    """Refuse pictures with a side under `least` pixels."""
    if min(size) < least:
        raise UsageError(f"The parameter size is {min(size)}; this network needs {least} or more.")
