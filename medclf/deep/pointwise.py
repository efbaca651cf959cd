"""Quicker dense layers on the CPU, where they act on each place of a picture.

torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD processors, and
convolves with oneDNN, which uses it on any. A dense layer over (n, height, width, channels) is a
1x1 convolution, and as such runs up to twice as fast. Such layers are most of a ConvNeXt.
Without AVX-512 it is MKL that is faster, by up to a half.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear
from torch.nn.grad import conv2d_weight


def speed_up_pointwise(network: nn.Module) -> None:
    """Run the dense layers as convolutions whenever they are given pictures in float32."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            vars(layer)["forward"] = partial(_dense, layer)


def _dense(layer: nn.Linear, x: Tensor) -> Tensor:
    if x.ndim != 4 or torch.is_autocast_enabled("cpu"):  # bfloat16 goes to oneDNN as it is
        return linear(x, layer.weight, layer.bias)
    return _Pointwise.apply(x, layer.weight, layer.bias)


def _channels_first(x: Tensor) -> Tensor:
    return x.contiguous().permute(0, 3, 1, 2)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return conv2d(_channels_first(x), weight[:, :, None, None], bias).permute(0, 2, 3, 1)


class _Pointwise(torch.autograd.Function):
    """The input's gradient is a forward convolution too, for which oneDNN has its best kernels."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias).detach()  # not a view, so it may be changed in place

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), gradient = ctx.saved_tensors, gradients[0].contiguous()
        of_input, of_weight, of_bias = ctx.needs_input_grad
        pair = _channels_first(x), (*weight.shape, 1, 1), _channels_first(gradient)
        return (
            _product(gradient, weight.T.contiguous()) if of_input else None,
            conv2d_weight(*pair).flatten(1) if of_weight else None,
            gradient.sum((0, 1, 2)) if of_bias else None,
        )
