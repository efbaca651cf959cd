"""Published networks without their last layer: any of timm's, and some of torchvision's."""

import re
import sys
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from medclf.core.errors import InputError, MedclfError, UsageError, abridge
from medclf.deep.architectures import ImageNetwork

DEFAULT_BACKBONE = "convnext_tiny.fb_in22k"
USUAL_SIDE = 224
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}

# Each with the name of its last layer.
TORCHVISION = {"alexnet": "classifier.6"} | {
    f"shufflenet_v2_x{width}": "fc" for width in ("0_5", "1_0", "1_5", "2_0")
}
ALIASES = {"shufflenet_v2": "shufflenet_v2_x1_0", "shufflenetv2": "shufflenet_v2_x1_0"}


@cache
def backbone_name(given: str) -> str:
    """The name under which timm or torchvision builds the network; nothing is looked up online."""
    import timm

    name = re.sub(r"^(hf[-_]hub:)?timm/", "", given).lower()
    name = ALIASES.get(name, name)
    if name in TORCHVISION:
        return name
    architecture, _, tag = name.partition(".")
    if timm.is_model(architecture) and (not tag or name in timm.list_pretrained(architecture)):
        return name
    near = get_close_matches(name, [*timm.list_pretrained(), *timm.list_models(), *TORCHVISION], 3)
    raise UsageError(
        f"The backbone '{given}' is not a model of timm, nor alexnet or shufflenet_v2. "
        + (f"Did you mean {' or '.join(near)}? " if near else "")
        + "For a file of weights, name its architecture as backbone and the file as --weights."
    )


def takes_one_size(name: str) -> bool:
    """Whether the size is built into the layers, as with most transformers."""
    return bool(getattr(_config(name), "fixed_input_size", False))


def usual_side(name: str) -> int:
    """224, or up to 384 for a network that is built for such a size."""
    side = _config(name).input_size[-1] if takes_one_size(name) else USUAL_SIDE
    return side if side <= 384 else USUAL_SIDE


def _config(name: str) -> Any:
    import timm

    return None if name in TORCHVISION else timm.get_pretrained_cfg(name)


def adapted(
    name: str,
    size: tuple[int, int],
    outputs: int,
    *,
    pretrained: bool,
    weights: str | None = None,
    dropout: float = 0.0,
) -> ImageNetwork:
    """The backbone under a new head. Its weights are the file's, the published ones, or random."""
    if weights and not Path(weights).is_file():
        raise InputError(f"{weights}: there is no such file of weights.")
    build = _from_torchvision if name in TORCHVISION else _from_timm
    try:
        body = build(name, size, pretrained and not weights)
        if weights:
            _fill_from_file(body, weights)
    except Exception as error:  # loaders and hub clients share no class of error
        raise _failure(name, size, pretrained, weights, error) from error
    config = IMAGENET | getattr(body, "pretrained_cfg", {})
    try:
        with torch.no_grad():
            features = body.eval()(torch.zeros(1, 3, *size)).shape[1]
    except (RuntimeError, AssertionError, ValueError) as error:
        raise _failure(name, size, False, None, error) from error
    network = ImageNetwork(
        body, features, outputs, dropout=dropout, mean=config["mean"], std=config["std"]
    )
    # A random head would push the learned features about before it has learned anything itself.
    nn.init.normal_(network.head.weight, std=1e-3)
    nn.init.zeros_(network.head.bias)
    return network


def _from_timm(name: str, size: tuple[int, int], pretrained: bool) -> nn.Module:
    import timm

    built_for = size if takes_one_size(name) else None
    return timm.create_model(name, pretrained=pretrained, num_classes=0, img_size=built_for)


def _from_torchvision(name: str, size: tuple[int, int], pretrained: bool) -> nn.Module:
    from torchvision.models import get_model, get_model_weights

    body = get_model(name)
    if pretrained:
        published = get_model_weights(name)["DEFAULT"]
        body.load_state_dict(
            published.get_state_dict(progress=False, check_hash=True, weights_only=True)
        )
    body.set_submodule(TORCHVISION[name], nn.Identity())
    return body


def _fill_from_file(body: nn.Module, path: str) -> None:
    """Load every weight of the body, and nothing but tensors. A last layer in the file is left."""
    import timm

    state = timm.models.load_state_dict(path, weights_only=True)
    # A family of timm may know its original release's names, and how to resize position codes.
    if translate := getattr(sys.modules[type(body).__module__], "checkpoint_filter_fn", None):
        state = translate(state, body)
    if missing := body.load_state_dict(state, strict=False).missing_keys:
        raise ValueError(f"it lacks {abridge(missing, 2)}")


def _failure(
    name: str, size: tuple[int, int], pretrained: bool, weights: str | None, error: Exception
) -> MedclfError:
    cause = " ".join(str(error).split())[:160] or type(error).__name__
    if weights:
        return InputError(
            f"{weights}: holds no weights for {name} ({cause}). Give that architecture's state "
            "dict, as .safetensors or .pth, or name the right one as backbone."
        )
    if pretrained:
        return MedclfError(
            f"The published weights of {name} could not be fetched ({cause}). Connect to the "
            "internet, or download them elsewhere and give --weights FILE."
        )
    return UsageError(f"{name} cannot take {size[0]}x{size[1]} pictures ({cause}). Set size.")


def layer_depths(body: nn.Module) -> dict[str, float]:
    """For each parameter, the share of the weight layers that lie up to and including it."""
    parameters = dict(body.named_parameters())
    counts = torch.tensor([p.ndim > 1 for p in parameters.values()]).cumsum(0).clamp_min(1)
    return dict(zip(parameters, (counts / counts[-1]).tolist(), strict=True))
