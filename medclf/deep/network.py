"""What all networks share as estimators: fitting, stored weights, probabilities, description."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from medclf.core.errors import InputError
from medclf.core.events import progress
from medclf.core.fitting import Estimator
from medclf.core.folds import holdout
from medclf.core.options import Options
from medclf.core.parallel import core_count
from medclf.core.parameters import SWITCH, check_parameters
from medclf.deep.checkpoints import Checkpoints
from medclf.deep.devices import pick_device, placed, running
from medclf.deep.loop import Loop, Samples, in_passes
from medclf.deep.training import Training

_PASSING = ("_live", "_last_seen")  # attributes that are not pickled
USUAL_VALIDATION = 0.15  # set aside when `patience` is given without `validation`


@dataclass(kw_only=True, repr=False, eq=False)
class Network(ClassifierMixin, Estimator, Training):
    """A classifier trained by the one loop. Subclasses give the layers and the samples.

    Fitted state: `weights_` (arrays by torch's names), `outputs_` (the class of each output),
    `history_` (a list per epoch of each measure) and `epoch_` (the one that the weights are of).
    """

    # Learn the labels as they were before --positive merged them.
    finer: Annotated[bool, SWITCH] = True
    keep_checkpoints: Annotated[bool, SWITCH] = False

    uses: ClassVar[tuple[str, ...]] = ("device",)  # of the shared options

    def _epoch_rule(self) -> tuple[float, int, int]:
        """(scale, least, most): `epochs` defaults to scale / sqrt(samples), within those two."""
        raise NotImplementedError

    def _layers(self, *, fresh: bool) -> nn.Module:
        """The untrained network; if not `fresh`, stored weights are about to fill it."""
        raise NotImplementedError

    def _samples(self, X: Any, device: torch.device) -> Samples:
        raise NotImplementedError

    def _paces(self, network: nn.Module) -> dict[str, float]:
        """Freeze what is not to be trained; give the learning rate's factors that are not 1."""
        return {}

    def _teacher(self) -> Any:
        """An untrained classifier of the same inputs, which is fitted first and then imitated."""
        return None

    def _threads(self) -> int:
        return core_count(self._options.jobs)

    @property
    def _options(self) -> Options:
        return vars(self).get("_given_options") or Options()

    def use(self, options: Options | None) -> Self:
        """Take `--device` and `--jobs` for what follows. They are not saved."""
        self._given_options = options
        self.__dict__.pop("_live", None)
        return self

    def _train(
        self,
        X: Any,
        y: np.ndarray,
        groups: np.ndarray | None,
        subclasses: np.ndarray | None,
        workdir: Path | None,
    ) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The training samples are of one class; a classifier needs two.")
        finer = subclasses if self.finer and subclasses is not None else y
        pairs = np.column_stack([labels, np.unique(finer, return_inverse=True)[1]])
        pairs, targets = np.unique(pairs, axis=0, return_inverse=True)
        self.outputs_ = pairs[:, 0]
        trained, set_aside = self._split(targets, groups)
        scale, least, most = self._epoch_rule()
        device = pick_device(self._options.device)
        if teacher := self._teacher():
            teacher.fit(
                np.asarray(X)[trained], targets[trained], options=self._options, workdir=workdir
            )
        with running(self._threads()):
            torch.manual_seed(self.random_state)
            network = placed(self._layers(fresh=True), device)
            samples = self._samples(X, device)
            loop = Loop(
                network=network,
                samples=samples,
                targets=targets,
                classes=self.outputs_,
                trained=trained,
                set_aside=set_aside,
                settings=self,
                epochs=self.epochs or min(max(round(scale / len(y) ** 0.5), least), most),
                rate_factors=self._paces(network),
                teacher=teacher._network() if teacher else None,
            )
            loop.run(self._checkpoints(workdir, loop) if workdir else None)
            with FlopCounterMode(display=False) as counter, torch.no_grad():
                network(samples.views(trained[:1])[0])
        self.weights_ = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        self.history_, self.epoch_ = loop.history, loop.kept_epoch
        self.parameters_ = sum(parameter.numel() for parameter in network.parameters())
        self.trainable_ = sum(parameter.numel() for parameter in loop.trainable.values())
        self.multiply_adds_ = counter.get_total_flops() // 2
        self._live = network
        return self

    def _split(self, targets: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """Rows to train on and rows to validate on. No class is left without training rows."""
        rows = np.arange(len(targets))
        groups = rows if groups is None else groups
        share = self.validation or (USUAL_VALIDATION if self.patience else 0)
        if not share or len(np.unique(groups)) < 2:
            return rows, rows[:0]
        trained, _ = holdout(targets, groups, share, seed=self.random_state)
        needed = groups[~np.isin(targets, targets[trained])]
        kept = np.isin(groups, [*groups[trained], *needed])
        return rows[kept], rows[~kept]

    def _checkpoints(self, workdir: Path, loop: Loop) -> Checkpoints:
        """A folder that only the same settings, samples and starting weights lead to."""
        state = loop.network.state_dict()
        hashed = hashlib.sha256(repr((type(self), self.get_params(), [*state])).encode())
        hashed.update(loop.samples.digest())
        starts = (value.cpu().numpy() for value in state.values())
        for array in (loop.targets, loop.trained, *starts):
            hashed.update(array.tobytes())
        return Checkpoints(workdir / hashed.hexdigest()[:16], self.keep_checkpoints)

    def _network(self) -> nn.Module:
        """The trained network on its device, built from `weights_` when first needed."""
        check_is_fitted(self, "weights_")
        if "_live" not in vars(self):
            check_parameters(self)
            network = self._layers(fresh=False)
            state = {name: torch.tensor(value) for name, value in self.weights_.items()}
            try:
                network.load_state_dict(state)
            except RuntimeError as error:
                raise InputError(
                    "The model's weights do not fit its layers: it is damaged, or was made with "
                    "another version of timm. Train it again."
                ) from error
            self._live = placed(network, pick_device(self._options.device)).eval()
        return self._live

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (samples, classes)."""
        return self._answers(X)[0]

    def _forward(self, network: nn.Module, x: torch.Tensor) -> torch.Tensor:
        """The logits of a batch. A subclass may add columns, which `_answers` returns apart."""
        return network(x)

    def _answers(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and the added columns, each the mean over a sample's views."""
        with running(self._threads()):
            network = self._network()
            samples = self._samples(X, next(network.parameters()).device)
            rows, mixed = np.arange(len(samples)), self.precision == "mixed"
            forward, outputs = partial(self._forward, network), len(self.outputs_)
            parts = []
            with progress("Predicting", len(rows)) as advance:
                for part in in_passes(
                    forward, samples, rows, mixed=mixed, views=samples.view_count
                ):
                    part[..., :outputs] = part[..., :outputs].softmax(2)
                    parts.append(part.mean(0).numpy())
                    advance(part.shape[1])
        shares, added = np.hsplit(np.concatenate(parts), [outputs])
        return shares @ np.eye(len(self.classes_))[self.outputs_], added

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def describe(self) -> str:
        """Size, cost and training of the network."""
        megabytes = sum(array.nbytes for array in self.weights_.values()) / 1e6
        return (
            f"Parameters: {self.parameters_:,}, of which {self.trainable_:,} were trained\n"
            f"Size: {megabytes:,.1f} MB\n"
            f"Multiply-adds: {self.multiply_adds_:,} a pass\n"
            f"Weights of epoch {self.epoch_} of {len(self.history_['loss'])}"
        )

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in super().__getstate__().items() if key not in _PASSING}
