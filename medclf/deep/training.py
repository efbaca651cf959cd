"""The settings of the training loop, which every network shares."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch

from medclf.core.parameters import Rule, among, between, optional, whole
from medclf.deep.sampling import SAMPLINGS

MAX_EPOCHS = 100_000
MAX_BATCH = 65_536
WARM_UP = 0.1  # the share of a cosine schedule over which the rate rises from zero

OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, fused=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9, fused=True),
    "adadelta": partial(torch.optim.Adadelta, rho=0.99, eps=1e-8, foreach=True),
}

# From the share of the training that is done to the share of `rate` that applies.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "cosine": lambda done: min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2,
    "fixed": lambda done: 1.0,
}


@dataclass(kw_only=True, repr=False, eq=False)
class Training:
    """How a network is trained; docs/networks.md explains each setting."""

    epochs: int | None = None  # by the number of samples
    batch: int = 32
    optimiser: str = "adamw"
    rate: float = 1e-3
    schedule: str = "cosine"
    step: int = 0  # in place of the schedule, divide the rate by 10 every so many epochs
    l1: float = 0.0
    l2: float = 0.05
    dropout: float = 0.0
    smoothing: float = 0.0
    clip: float = 0.0  # the longest gradient; 0 for no limit
    sampling: str = "root"
    validation: float = 0.0  # the share of the training patients set aside
    patience: int = 0  # stop after so many epochs without a better validation loss
    precision: str = "mixed"
    random_state: int = 0

    allowed: ClassVar[dict[str, Rule]] = {
        "epochs": optional(whole(1, MAX_EPOCHS)),
        "batch": whole(2, MAX_BATCH),
        "optimiser": among(*OPTIMISERS),
        "rate": between(1e-12, 100),
        "schedule": among(*SCHEDULES),
        "sampling": optional(among(*SAMPLINGS)),
        "precision": among("mixed", "float32"),
        **dict.fromkeys(("step", "patience"), whole(0, MAX_EPOCHS)),
        **dict.fromkeys(("l1", "l2", "clip"), between(0, 1000)),
        **dict.fromkeys(("dropout", "smoothing", "validation"), between(0, 0.95)),
    }

    def rate_share(self, epoch: int, done: float) -> float:
        """The share of `rate` that applies in an epoch, when `done` of all steps are behind."""
        return 0.1 ** (epoch // self.step) if self.step else SCHEDULES[self.schedule](done)
