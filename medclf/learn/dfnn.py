"""The deep feed-forward network, for tables. It needs the extra `deep`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from medclf.core.options import Options
from medclf.core.parameters import Grid, Params, Rule, among
from medclf.deep.architectures import ACTIVATIONS, feed_forward
from medclf.deep.network import Network
from medclf.deep.rows import Rows
from medclf.learn.base import Columns, TableEstimator

MAX_LAYERS, MAX_WIDTH = 16, 4096


def _widths(given: object) -> list[int]:
    """The widths in a text like 64x32, or in a list; 0 for a part that is not a number."""
    text = "x".join(map(str, given)) if isinstance(given, list | tuple | np.ndarray) else str(given)
    words = re.split(r"\s*[x,]\s*", text.strip("[]() "))
    return [int(word) if re.fullmatch(r"[0-9]{1,9}", word) else 0 for word in words]


def _are_layers(given: object) -> bool:
    widths = _widths(given)
    return len(widths) <= MAX_LAYERS and 1 <= min(widths) <= max(widths) <= MAX_WIDTH


LAYERS = Rule(_are_layers, f"up to {MAX_LAYERS} widths from 1 to {MAX_WIDTH:,}, as in 64x32")


@dataclass(kw_only=True, repr=False, eq=False)
class Dfnn(Network, TableEstimator):
    """Dense layers on standardised columns. Layers and optimiser are those of Silva (2017)."""

    hidden: Annotated[int | str, LAYERS] = "230x230x230"
    activation: Annotated[str, among(*ACTIVATIONS)] = "tanh"
    batch: int = 64
    optimiser: str = "adadelta"
    rate: float = 1.0
    schedule: str = "fixed"
    l1: float = 1e-5
    l2: float = 1e-5
    sampling: str = "none"
    patience: int = 20
    precision: str = "float32"

    grid: ClassVar[Grid] = {"dropout": [0.0, 0.3], "activation": [*ACTIVATIONS]}
    presets: ClassVar[dict[str, Params]] = {"paper": {"patience": 0, "dropout": 0.0}}

    def fit(
        self,
        X: Any,
        y: Any,
        groups: np.ndarray | None = None,
        columns: Columns = None,
        options: Options | None = None,
        workdir: Path | None = None,
    ) -> Self:
        """Train on a table (n, columns); early stopping sets whole `groups` aside."""
        self.use(options)
        X, codes = self._labelled(X, y)
        self._encode(X, columns, "standard")
        return self._train(X, self.classes_[codes], groups, None, workdir)

    def _epoch_rule(self) -> tuple[float, int, int]:
        return 0, 300, 300

    def _layers(self, *, fresh: bool) -> Any:
        shape = len(self.encoder_.sources_), _widths(self.hidden), len(self.outputs_)
        return feed_forward(*shape, activation=self.activation, dropout=self.dropout)

    def _samples(self, X: Any, device: Any) -> Rows:
        return Rows(self.encoder_.transform(X), device)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (rows, classes)."""
        return super().predict_proba(self._new_rows(X))

    def _threads(self) -> int:
        return 1  # matrix products this small are slower on several threads
