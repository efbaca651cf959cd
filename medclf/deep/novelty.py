"""How unlike its training pictures a picture is to a network.

The measure is the Mahalanobis distance (Lee et al. 2018) of an early layer's activity. The last
layers will not do: training fits them to the labels, and they put a blank picture among the naevi.
"""

import math
from contextlib import ExitStack

import numpy as np
from torch import Tensor, nn

from medclf.core.verdicts import Cautions

DEPTH = 1 / 3  # of the layer that is read, as a share of the weight layers
MOST_PICTURES, LEAST_PICTURES = 256, 8  # of training, that stand for what is usual
FOLDS, SHRINKAGE, USUAL_SHARE = 4, 0.05, 0.95
DOUBTFUL, UNFIT = 1.4, 2.0  # in multiples of the distance within which `USUAL_SHARE` lie

Usual = dict[str, np.ndarray]


def watched(network: nn.Module, x: Tensor) -> tuple[Tensor, np.ndarray]:
    """The logits of a batch, and the mean of each channel that reaches an early layer."""
    found: list[Tensor] = []

    def keep(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if not found:
            last = inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]
            found.append(last.reshape(len(x), -1, last.shape[-1]).float().mean(1))

    layers = [m for m in network.modules() if isinstance(m, nn.Conv2d | nn.Linear)]
    with ExitStack() as hooks:
        for layer in layers[math.ceil(DEPTH * len(layers)) :]:  # not every one is called
            hooks.enter_context(layer.register_forward_pre_hook(keep))
        logits = network(x)
    return logits, found[0].cpu().double().numpy()


def usual_of(activity: np.ndarray) -> Usual:
    """A centre and a whitening matrix, from the activity (variants, pictures, values) of training.

    They are scaled so that `USUAL_SHARE` of the pictures, each left out of the fit, lie within 1.
    """
    folds = np.arange(activity.shape[1]) % FOLDS
    left_out = [
        distances(_fitted(activity[:, folds != k]), activity[:, folds == k]) for k in range(FOLDS)
    ]
    unit = max(np.quantile(np.hstack(left_out), USUAL_SHARE), 1e-6)
    usual = _fitted(activity)
    return usual | {"whitening": (usual["whitening"] / unit).astype(np.float32)}


def _fitted(activity: np.ndarray) -> Usual:
    rows = activity.reshape(-1, activity.shape[-1])
    centre, spread = rows.mean(axis=0), rows.std(axis=0)
    spread = spread + 0.01 * spread.mean() + 1e-9
    scaled = (rows - centre) / spread
    covariance = scaled.T @ scaled / len(rows) + SHRINKAGE * np.eye(len(centre))
    return {"centre": centre, "whitening": np.linalg.inv(np.linalg.cholesky(covariance)) / spread}


def distances(usual: Usual, activity: np.ndarray) -> np.ndarray:
    """The distance from the centre, for activity whose last axis holds the values."""
    return np.linalg.norm((activity - usual["centre"]) @ usual["whitening"].T, axis=-1)


def cautions_at(found: np.ndarray) -> Cautions:
    """The cautions for pictures at these distances."""
    reason = (
        "unlike the training pictures: its colours and textures are {:.1f} times as far from "
        "theirs as is usual"
    )
    reasons = [reason.format(distance) if distance > DOUBTFUL else "" for distance in found]
    return Cautions(np.array(reasons, object), found > UNFIT)
