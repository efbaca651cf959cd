"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from medclf.core.errors import MedclfError
from medclf.core.events import note, progress
from medclf.deep.checkpoints import Checkpoints, History, State
from medclf.deep.devices import precision
from medclf.deep.forecast import Forecast
from medclf.deep.sampling import epoch_batches, log_draw_rates
from medclf.deep.training import OPTIMISERS, Training

BATCH_NORM_SAMPLES = 512
TEACHER_SHARE = 0.5  # of the target; the rest is the label
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


class Samples(Protocol):
    """A network's inputs by row number, on its device."""

    pass_size: int  # how many inputs go through the network at once when predicting
    view_count: int
    device: torch.device

    def __len__(self) -> int: ...

    def varied(self, rows: np.ndarray, done: float) -> Tensor:
        """A training batch, when `done` (0 to 1) of the training is behind."""

    def views(self, rows: np.ndarray) -> list[Tensor]:
        """The fixed variants of a batch, over which a prediction is averaged."""

    def digest(self) -> bytes:
        """A hash of the content."""


@dataclass(kw_only=True)
class Loop:
    """One training of a network, in place."""

    network: nn.Module
    samples: Samples
    targets: np.ndarray  # each row's index into the outputs
    classes: np.ndarray  # the class of each output; accuracy counts classes
    trained: np.ndarray  # row numbers
    set_aside: np.ndarray
    settings: Training
    epochs: int
    rate_factors: dict[str, float]  # of the learning rate, by parameter; 1 if not listed
    teacher: nn.Module | None = None  # a trained network with the same outputs, to distil from

    def __post_init__(self) -> None:
        self.device = self.samples.device
        self.history: History = {}
        self.best: dict[str, Tensor] = {}
        sampling = self.settings.correct and self.settings.sampling
        rates = log_draw_rates(self.targets[self.trained], self.classes, sampling or "none")
        self.offsets = -torch.from_numpy(rates)  # of the logits, to undo the sampling
        self.trainable = {n: p for n, p in self.network.named_parameters() if p.requires_grad}
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self.trainable.items():
            decay = self.settings.l2 if parameter.ndim > 1 else 0.0  # not on biases and gains
            groups.setdefault((self.rate_factors.get(name, 1.0), decay), []).append(parameter)
        self.optimiser = OPTIMISERS[self.settings.optimiser](
            [{"params": ps, "factor": key[0], "weight_decay": key[1]} for key, ps in groups.items()]
        )

    @property
    def kept_epoch(self) -> int:
        """The epoch, from 1, whose weights are the result: the best one if stopping early."""
        if self._stops_early:
            return int(np.argmin(self.history["validation_loss"])) + 1
        return len(self.history["loss"])

    @property
    def _stops_early(self) -> bool:
        return self.settings.patience > 0 and len(self.set_aside) > 0

    def run(self, checkpoints: Checkpoints | None) -> None:
        """Train to the end, from the latest checkpoint if there is one."""
        if checkpoints and (state := checkpoints.latest()):
            self._restore(state)
        start, size = len(self.history.get("loss", ())), self._batches(0).size
        self.forecast = Forecast(self._work_left(start), at_most=self._stops_early)
        with progress("Training", self.epochs * size) as advance:
            advance(start * size)
            for epoch in range(start, self.epochs):
                if (
                    epoch
                    and self._stops_early
                    and epoch - self.kept_epoch >= self.settings.patience
                ):
                    break
                measures = self._epoch(epoch, advance)
                if len(self.set_aside) or epoch + 1 == self.epochs:
                    self._update_batch_norm(epoch)
                for name, value in (measures | self._validate()).items():
                    self.history.setdefault(name, []).append(value)
                if self._stops_early and self.kept_epoch == epoch + 1:
                    self.best = {n: t.clone() for n, t in self.network.state_dict().items()}
                if checkpoints:
                    checkpoints.save(epoch + 1, self._state())
        if self.best:
            self.network.load_state_dict(self.best)
        self.network.eval().zero_grad()
        *_, last = (layer for layer in self.network.modules() if isinstance(layer, nn.Linear))
        last.bias.detach().add_(self.offsets.to(last.bias))

    def _work_left(self, start: int) -> float:
        """The input values that are yet to be trained on; predicting one costs about a third."""
        moments = np.linspace(start / self.epochs, 1, 41)[1::2]
        sizes = [self.samples.varied(self.trained[:1], done).numel() for done in moments]
        epoch = np.mean(sizes) * self._batches(0).size + sizes[-1] * len(self.set_aside) / 3
        return float(epoch * (self.epochs - start))

    def _batches(self, epoch: int) -> np.ndarray:
        settings, targets = self.settings, self.targets[self.trained]
        sampling, seed = settings.sampling or "none", settings.random_state
        return self.trained[
            epoch_batches(targets, self.classes, sampling, settings.batch, epoch=epoch, seed=seed)
        ]

    def _epoch(self, epoch: int, advance: Callable[[int], None]) -> dict[str, float]:
        # A seed for each epoch makes a resumed training equal to an unbroken one.
        torch.manual_seed(self.settings.random_state * 1_000_003 + epoch + 1)
        self.network.train()
        for layer in self.network.modules():
            own = list(layer.parameters(recurse=False))
            if own and not any(parameter.requires_grad for parameter in own):
                layer.training = False  # a frozen batch normalisation keeps its statistics
        batches = self._batches(epoch)
        targets = torch.as_tensor(self.targets[batches], device=self.device)
        outputs = []
        for step, rows in enumerate(batches):
            done = (epoch + (step + 0.5) / len(batches)) / self.epochs
            learning_rate = self.settings.rate * self.settings.rate_share(epoch, done)
            inputs = self.samples.varied(rows, done)
            outputs.append(self._step(inputs, targets[step], learning_rate))
            advance(len(rows))
            self.forecast.advance(inputs.numel())
        loss, accuracy = self._scores(torch.cat(outputs), batches)
        return {"loss": loss, "accuracy": accuracy, "rate": learning_rate}

    def _step(self, inputs: Tensor, targets: Tensor, learning_rate: float) -> Tensor:
        settings = self.settings
        with precision(self.device, mixed=settings.precision == "mixed"):
            if settings.mix or self.teacher:
                inputs, targets = self._softened(inputs, targets)
            outputs = self.network(inputs).float()
        cross_entropy(outputs, targets, label_smoothing=settings.smoothing).backward()
        if settings.l1:
            for parameter in self.trainable.values():
                if parameter.ndim > 1 and parameter.grad is not None:
                    parameter.grad.add_(parameter.detach().sign(), alpha=settings.l1)
        if settings.clip:
            nn.utils.clip_grad_norm_(self.trainable.values(), settings.clip)
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate * group["factor"]
        self.optimiser.step()
        self.optimiser.zero_grad()
        return outputs.detach()

    @torch.no_grad()
    def _softened(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """A batch after mixup (Zhang et al. 2018), with targets that the teacher has softened.

        Each input keeps the larger share of itself, so the history can score it by its own label.
        """
        targets = one_hot(labels, len(self.classes)).float()
        if mix := self.settings.mix:
            share = float(torch.distributions.Beta(mix, mix).sample())
            share = min(share, 1 - share)
            inputs, targets = (x.lerp(x.roll(1, 0), share) for x in (inputs, targets))
        if self.teacher:
            targets = targets.lerp(self.teacher(inputs).float().softmax(1), TEACHER_SHARE)
        return inputs, targets

    def _update_batch_norm(self, epoch: int) -> None:
        """Measure the statistics of batch normalisation anew, on samples as they are predicted.

        The running ones trail the weights, and are those of augmented samples. After a short
        training that alone can turn every verdict.
        """
        layers = [m for m in self.network.modules() if isinstance(m, _BATCH_NORMS) and m.training]
        if not layers:
            return
        self.network.eval()
        for layer in layers:
            layer.reset_running_stats()
            layer.training, layer.momentum = True, None  # a plain mean over the batches
        batches = self._batches(epoch)
        with torch.no_grad(), precision(self.device, mixed=self.settings.precision == "mixed"):
            for step, rows in enumerate(batches[: -(-BATCH_NORM_SAMPLES // batches.shape[1])]):
                self.network(self.samples.views(rows)[step % self.samples.view_count])

    def _validate(self) -> dict[str, float]:
        if not len(self.set_aside):
            return {}
        mixed = self.settings.precision == "mixed"
        parts = in_passes(self.network.eval(), self.samples, self.set_aside, mixed=mixed, views=1)
        outputs = torch.cat([part[0] for part in parts]) + self.offsets
        loss, accuracy = self._scores(outputs, self.set_aside)
        return {"validation_loss": loss, "validation_accuracy": accuracy}

    def _scores(self, outputs: Tensor, rows: np.ndarray) -> tuple[float, float]:
        """Cross-entropy in nats and accuracy."""
        logs, targets = outputs.log_softmax(1).cpu().numpy(), self.targets[rows.ravel()]
        loss = -float(logs[np.arange(len(targets)), targets].mean())
        if not math.isfinite(loss):
            raise MedclfError(
                f"The training diverged at the rate {self.settings.rate:g}. Lower --param rate."
            )
        called = (np.exp(logs) @ np.eye(self.classes.max() + 1)[self.classes]).argmax(axis=1)
        return loss, float(np.mean(called == self.classes[targets]))

    def _state(self) -> State:
        return {
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "best": self.best,
            "history": self.history,
        }

    def _restore(self, state: State) -> None:
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.best, self.history = state["best"], state["history"]
        note(f"Resuming from the checkpoint of epoch {len(self.history['loss'])}.")


def in_passes(
    function: Callable[[Tensor], Tensor],
    samples: Samples,
    rows: np.ndarray,
    *,
    mixed: bool,
    views: int,
) -> Iterator[Tensor]:
    """Apply part of a network to some rows at a time; yield (views, rows, values) on the CPU."""
    count = max(samples.pass_size // views, 1)
    with torch.no_grad(), precision(samples.device, mixed=mixed):  # casts the weights once
        for start in range(0, len(rows), count):
            part = rows[start : start + count]
            # Kernels, and so rounding, follow the batch's shape: one shape makes a sample's
            # result independent of what is predicted with it.
            outputs = function(torch.cat(samples.views(np.resize(part, count))[:views]))
            yield outputs.cpu().double().view(views, count, -1)[:, : len(part)]
