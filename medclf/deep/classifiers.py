"""The image networks as estimators. `X` is an array of paths; docs/networks.md has the settings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from medclf.core.errors import UsageError
from medclf.core.options import Options
from medclf.core.parameters import SWITCH, Grid, Params, among, between, check_parameters, whole
from medclf.core.verdicts import Cautions
from medclf.core.window import Window, parse_window
from medclf.deep import backbones, novelty
from medclf.deep.architectures import small_cnn
from medclf.deep.augment import parse_augment
from medclf.deep.cache import Decoder, shared_cache
from medclf.deep.devices import precision, running
from medclf.deep.network import Network
from medclf.deep.pictures import KINDS, Pictures, parse_size, transfer_size
from medclf.deep.saliency import saliency
from medclf.io.pictures import picture_kind

Size = tuple[int, int]
PHOTO_SIDE = 160  # for `transfer`; a pass at 224 costs twice as much

# What no study did, and so what every `paper` preset turns off.
UNADORNED = {"schedule": "fixed", "smoothing": 0.0, "clip": 0.0, "l2": 0.0, "views": 1}
UNADORNED |= {
    "constancy": False,
    "crop": False,
    "finer": False,
    "sampling": "none",
    "correct": False,
}


@dataclass(kw_only=True, repr=False, eq=False)
class ImageClassifier(Network):
    """A network on image files. `kind_`, `size_` and `augment_` are the settings as resolved.

    `usual_` describes the training pictures (see `novelty`); it is `None` if they were too few.
    """

    kind: Annotated[str, among("auto", *KINDS)] = "auto"
    size: int | str | None = None
    window: str | Sequence[float] | None = None
    augment: str | Sequence[str] | None = "auto"
    # Of photos: take out the colour of the light; cut off the surround, and keep the proportions.
    constancy: Annotated[bool, SWITCH] = True
    crop: Annotated[bool, SWITCH] = True
    views: Annotated[int, whole(1, 4)] = 4
    smoothing: float = 0.05

    # Hardware with and without bfloat16 gives probabilities that differ by about 0.01.
    probe_tolerance: ClassVar[float] = 0.05
    grid: ClassVar[Grid] = {"rate": [1e-4, 3e-4, 1e-3]}

    def fit(
        self,
        X: Any,
        y: Any,
        groups: np.ndarray | None = None,
        subclasses: np.ndarray | None = None,
        options: Options | None = None,
        workdir: Path | None = None,
    ) -> Self:
        """Train on the files `X`."""
        check_parameters(self.use(options))
        paths = [str(path) for path in X]
        self.kind_ = picture_kind(paths) if self.kind == "auto" else self.kind
        self.size_ = self._usual_size(paths) if self.size is None else parse_size(self.size)
        kind = KINDS[self.kind_]
        self.augment_ = parse_augment(kind.augment if self.augment == "auto" else self.augment)
        if spoiling := [name for name in kind.forbidden if name in self.augment_]:
            raise UsageError(
                f"The augmentation {spoiling[0]} would spoil a {self.kind_}. Give --param "
                f"augment=auto, which is {kind.augment} here."
            )
        self._train(paths, np.asarray(y), groups, subclasses, workdir)
        self.usual_ = self._usual(paths) if len(paths) >= novelty.LEAST_PICTURES else None
        return self

    def _usual(self, paths: Sequence[str]) -> novelty.Usual:
        """From some of the training pictures, as they are and as augmentation varies them."""
        chosen = np.random.default_rng(0).permutation(len(paths))[: novelty.MOST_PICTURES]
        with running(self._threads()), torch.no_grad():
            torch.manual_seed(self.random_state)
            network: Any = self._network()
            samples = self._samples([paths[row] for row in chosen], network.mean.device)
            parts = np.array_split(np.arange(len(chosen)), -(-len(chosen) // samples.pass_size))
            with precision(samples.device, mixed=self.precision == "mixed"):
                activity = [
                    [
                        novelty.watched(network, x)[1]
                        for x in (samples.views(rows)[0], samples.varied(rows, 1))
                    ]
                    for rows in parts
                ]
        return novelty.usual_of(np.concatenate(activity, axis=1))

    def _forward(self, network: nn.Module, x: torch.Tensor) -> torch.Tensor:
        logits, activity = novelty.watched(network, x)
        far = novelty.distances(self.usual_, activity) if self.usual_ else np.zeros(len(x))
        return torch.column_stack([logits, torch.from_numpy(far).to(logits)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (samples, classes)."""
        probabilities, added = self._answers(X)
        self._last_seen = np.array(X), added[:, 0]
        return probabilities

    def cautions(self, X: Any) -> Cautions:
        """Which pictures are unlike those of training. After `predict_proba` it costs nothing."""
        if not np.array_equal(vars(self).get("_last_seen", [None])[0], X):
            self.predict_proba(X)
        return novelty.cautions_at(self.__dict__.pop("_last_seen")[1])

    def probe(self) -> np.ndarray:
        """One synthetic picture, as the pixels that `predict_proba` also takes."""
        rows, columns, channels = np.indices(self.decoder.shape)
        return (64 + (rows * 3 + columns * 2 + channels * 40) % 128).astype(np.uint8)[None]

    def looked_at(self, X: Any, classes: Sequence[str]) -> Iterator[np.ndarray]:
        """For each file, a map of `size_` from 0 to 1 of what speaks for its class in `classes`."""
        for path, name in zip(X, classes, strict=True):
            with running(self._threads()):
                network: Any = self._network()
                device = next(network.parameters()).device
                picture = self._samples([path], device).views(np.array([0]))[0]
                marked = torch.tensor(self.classes_[self.outputs_][None] == name, device=device)
                found = saliency(network, picture, marked)[0].cpu().numpy()
            yield found

    def describe(self) -> str:
        """The input, then size, cost and training."""
        return (
            f"Input: {self.kind_}, {self.size_[0]}x{self.size_[1]} pixels\n"
            f"Augmentation: {self._changes}\n{super().describe()}"
        )

    def methods(self) -> str:
        """How pictures were prepared and varied, for a report."""
        framing = "stretched to"
        if self.decoder.crop:
            framing = "cropped to the middle of its lit field and resampled to"
        light = ""
        if self.constancy and self.kind_ == "photo":
            light = ", and the colour of the light was removed by shades of grey"
        views = self._samples(self.probe(), torch.device("cpu")).view_count
        return (
            f"Each picture was {framing} {self.size_[0]}x{self.size_[1]} pixels{light}. "
            f"The augmentation in training was {self._changes}"
            + (f". A prediction was the mean over {views} fixed variants" if views > 1 else "")
        )

    @property
    def _changes(self) -> str:
        return ", ".join(f"{name} {amount:g}" for name, amount in self.augment_.items()) or "none"

    def _usual_size(self, paths: Sequence[str]) -> Size:
        raise NotImplementedError

    def _start_size(self) -> float:
        return 1.0

    @property
    def _window(self) -> Window | None:
        return None if self.window is None else parse_window(self.window)

    @property
    def decoder(self) -> Decoder:
        """How a file becomes the network's pixels."""
        size = parse_size("{}x{}".format(*self.size_))
        return Decoder(self.kind_, size, self._window, self.crop and self.kind_ == "photo")

    def _samples(self, X: Any, device: torch.device) -> Pictures:
        decoded = isinstance(X, np.ndarray) and X.dtype == np.uint8
        cache = shared_cache(self.decoder)
        return Pictures(
            pixels=X if decoded else cache,
            slots=np.arange(len(X)) if decoded else cache.slots(X, jobs=self._threads()),
            decoder=self.decoder,
            device=device,
            amounts=self.augment_,
            constancy=self.constancy,
            most_views=self.views,
            start_size=self._start_size(),
        )


@dataclass(kw_only=True, repr=False, eq=False)
class Cnn(ImageClassifier):
    """A small convolutional network for patches of CT (Silva 2017), trained from scratch."""

    depth: Annotated[int, whole(1, 6)] = 4
    width: Annotated[int, whole(1, 128)] = 24
    plain: Annotated[bool, SWITCH] = False
    rate: float = 2e-3
    dropout: float = 0.3

    presets: ClassVar[dict[str, Params]] = {
        "paper": UNADORNED
        | {"plain": True, "optimiser": "adadelta", "rate": 1.0, "augment": "shear+scale+mirror"}
    }

    def _usual_size(self, paths: Sequence[str]) -> Size:
        return 64, 64

    def _epoch_rule(self) -> tuple[float, int, int]:
        return 2000, 10, 60

    def _layers(self, *, fresh: bool) -> nn.Module:
        size, outputs = self.decoder.size, len(self.outputs_)
        return small_cnn(
            size,
            outputs,
            depth=self.depth,
            width=self.width,
            dropout=self.dropout,
            plain=self.plain,
        )


@dataclass(kw_only=True, repr=False, eq=False)
class Transfer(ImageClassifier):
    """A published network under a new last layer: frozen, fine-tuned or from scratch."""

    backbone: str = backbones.DEFAULT_BACKBONE
    weights: str | None = None  # a file to start from, in place of the published weights
    pretrained: Annotated[bool, SWITCH] = True
    # The share of the weight layers, from the input, that do not move.
    frozen: Annotated[float, between(0, 1)] = 0.35
    # The multiple of the rate at the input, rising to 1 at the top.
    depth_pace: Annotated[float, between(0.001, 1)] = 0.3
    head_pace: Annotated[float, between(0.001, 1000)] = 10.0
    start_size: Annotated[float, between(0.1, 1)] = 0.6
    effort: Annotated[float, between(0.1, 100)] = 1.0  # the multiple of the usual number of epochs
    views: int = 2
    batch: int = 16
    rate: float = 2e-4
    clip: float = 1.0

    uses: ClassVar[tuple[str, ...]] = ("device", "weights")
    private_params: ClassVar[tuple[str, ...]] = ("weights",)
    presets: ClassVar[dict[str, Params]] = {
        "paper": UNADORNED
        | {"backbone": "alexnet", "size": 227, "start_size": 1.0, "augment": "rotate+reflect"}
        | {"frozen": 0.0, "depth_pace": 1.0, "head_pace": 1.0, "sampling": "over"}
        | {"optimiser": "sgd", "batch": 128, "epochs": 25, "rate": 1e-3, "step": 5, "l2": 0.01},
        "quick": {"size": 128, "effort": 0.5, "frozen": 0.7},
        "frozen": {"frozen": 1.0, "rate": 1e-3, "start_size": 1.0},
        "scratch": {"pretrained": False, "rate": 1e-3},
    }

    def describe(self) -> str:
        """The backbone, then as for any image network."""
        return f"Backbone: {self._name}\n{super().describe()}"

    @property
    def _name(self) -> str:
        return backbones.backbone_name(str(self.backbone))

    @property
    def _weights_file(self) -> str | None:
        files = {str(file) for file in (self.weights, self._options.weights) if file}
        if len(files) > 1:
            raise UsageError("--weights and --param weights name two files. Give one of them.")
        return next(iter(files), None)

    def _usual_size(self, paths: Sequence[str]) -> Size:
        if self._grows:
            return PHOTO_SIDE, PHOTO_SIDE
        return transfer_size(self._name, self.kind_, paths)

    @property
    def _grows(self) -> bool:
        return self.kind_ == "photo" and not backbones.takes_one_size(self._name)

    def _start_size(self) -> float:
        return self.start_size if self._grows else 1.0

    def _epoch_rule(self) -> tuple[float, int, int]:
        return 250 * self.effort, math.ceil(3 * self.effort), math.ceil(20 * self.effort)

    def _layers(self, *, fresh: bool) -> nn.Module:
        return backbones.adapted(
            self._name,
            self.decoder.size,
            len(self.outputs_),
            pretrained=fresh and self.pretrained,
            weights=self._weights_file if fresh else None,
            dropout=self.dropout,
        )

    def _paces(self, network: Any) -> dict[str, float]:
        if not (self.pretrained or self._weights_file):
            return {}
        paces = {"head.weight": self.head_pace, "head.bias": self.head_pace}
        for name, depth in backbones.layer_depths(network.body).items():
            network.body.get_parameter(name).requires_grad_(depth > self.frozen)
            paces[f"body.{name}"] = self.depth_pace ** round(1 - depth, 1)
        return paces
