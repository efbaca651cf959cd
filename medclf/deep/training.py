"""The settings of the training loop, which every network shares."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch

from medclf.core.parameters import SWITCH, among, between, optional, whole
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

    epochs: Annotated[int | None, optional(whole(1, MAX_EPOCHS))] = None  # by the number of samples
    batch: Annotated[int, whole(2, MAX_BATCH)] = 32
    optimiser: Annotated[str, among(*OPTIMISERS)] = "adamw"
    rate: Annotated[float, between(1e-12, 100)] = 1e-3
    schedule: Annotated[str, among(*SCHEDULES)] = "cosine"
    # In place of the schedule, divide the rate by 10 every so many epochs.
    step: Annotated[int, whole(0, MAX_EPOCHS)] = 0
    l1: Annotated[float, between(0, 1000)] = 0.0
    l2: Annotated[float, between(0, 1000)] = 0.05
    dropout: Annotated[float, between(0, 0.95)] = 0.0
    smoothing: Annotated[float, between(0, 0.95)] = 0.0
    # Blend each input and its label with another's, by a share from Beta(mix, mix).
    mix: Annotated[float, between(0, 10)] = 0.0
    clip: Annotated[float, between(0, 1000)] = 0.0  # the longest gradient; 0 for no limit
    sampling: Annotated[str, optional(among(*SAMPLINGS))] = "root"
    # Give probabilities for the classes' true shares, not for those in which they were drawn.
    correct: Annotated[bool, SWITCH] = True
    # The share of the training patients set aside.
    validation: Annotated[float, between(0, 0.95)] = 0.0
    # Stop after so many epochs without a better validation loss.
    patience: Annotated[int, whole(0, MAX_EPOCHS)] = 0
    precision: Annotated[str, among("mixed", "float32")] = "mixed"
    random_state: int = 0

    def rate_share(self, epoch: int, done: float) -> float:
        """The share of `rate` that applies in an epoch, when `done` of all steps are behind."""
        return 0.1 ** (epoch // self.step) if self.step else SCHEDULES[self.schedule](done)
