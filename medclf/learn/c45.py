"""C4.5, with the defaults of Weka's J48."""

from typing import Any, ClassVar, Self

from medclf.core.parameters import SWITCH, between, whole
from medclf.learn.base import Columns
from medclf.learn.tree_growth import collapse, grow, prune
from medclf.learn.trees import DecisionTree


class C45(DecisionTree):
    """A tree by gain ratio with pessimistic pruning and subtree raising (Quinlan 1993).

    Two branches of a test must hold `min_rows` each. A lower `confidence` prunes more. A row with
    a missing value goes down every branch by weight, in training and in prediction.
    """

    allowed: ClassVar = {
        "confidence": between(1e-6, 0.5),
        "min_rows": whole(1, 1_000_000),
        "prune": SWITCH,
    }
    grid: ClassVar = {"confidence": [0.25, 0.1, 0.01], "min_rows": [2, 5, 20]}

    def __init__(self, confidence: float = 0.25, min_rows: int = 2, prune: bool = True) -> None:
        self.confidence = confidence
        self.min_rows = min_rows
        self.prune = prune

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        columns: Columns = None,
        declared: tuple[str, ...] = (),
    ) -> Self:
        """`declared` are the classes that the file lists: J48 counts those without rows too."""
        X, codes, weights = self._weighted(X, y, sample_weight)
        self.columns_ = self._named(columns)
        table, labels, weights = self._training(X, codes, weights)
        classes = max(len(self.classes_), len(declared))
        least = float(self.min_rows)
        tree = grow(
            table, self._arity(), labels, weights, classes=classes, min_rows=least, by_ratio=True
        )
        collapse(tree)
        if self.prune:
            prune(tree, table, labels, weights, float(self.confidence))
        self._keep(tree)
        return self
