"""C4.5, with the defaults of Weka's J48."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from medclf.core.parameters import SWITCH, between, whole
from medclf.learn.base import Columns
from medclf.learn.tree_growth import collapse, grow, prune
from medclf.learn.trees import DecisionTree


@dataclass(repr=False, eq=False)
class C45(DecisionTree):
    """A tree by gain ratio with pessimistic pruning and subtree raising (Quinlan 1993).

    Two branches of a test must hold `min_rows` each. A lower `confidence` prunes more. A row with
    a missing value goes down every branch by weight, in training and in prediction.
    """

    confidence: Annotated[float, between(1e-6, 0.5)] = 0.25
    min_rows: Annotated[int, whole(1, 1_000_000)] = 2
    prune: Annotated[bool, SWITCH] = True

    grid: ClassVar = {"confidence": [0.25, 0.1, 0.01], "min_rows": [2, 5, 20]}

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
