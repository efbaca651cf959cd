"""A network with one hidden layer of logistic units and a softmax output."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from medclf.core.parameters import POSITIVE, among, between, whole
from medclf.learn import forms
from medclf.learn.base import Classifier, Columns


@dataclass(repr=False, eq=False)
class Ann(Classifier):
    """Minimises the summed cross-entropy plus `decay` times the summed squared weights.

    `solver` is "lbfgs", a quasi-Newton method, or "backprop": gradient steps of size `rate` with
    `momentum`, on shuffled batches of a hundredth of the rows (at least 16). `epochs` bounds the
    passes of either. The last column of `hidden_` and of `output_` holds the biases.
    """

    hidden: Annotated[int, whole(1, 2_000)] = 8
    decay: Annotated[float, between(0, 1e6)] = 1e-5
    solver: Annotated[str, among("lbfgs", "backprop")] = "lbfgs"
    epochs: Annotated[int, whole(1, 100_000)] = 100
    rate: Annotated[float, POSITIVE] = 0.3
    momentum: Annotated[float, between(0, 0.999)] = 0.9
    random_state: int = 0

    grid: ClassVar = {"hidden": [4, 8, 16], "decay": [1e-5, 0.01, 0.1, 1.0]}
    after_reducer: ClassVar = {
        "lda": {"hidden": 11},
        "forward": {"hidden": 15},
        "stepwise": {"hidden": 9},
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, columns: Columns = None) -> Self:
        X, codes, weights = self._weighted(X, y, sample_weight)
        table = np.ascontiguousarray(self._encode(X, columns, "standard").T)
        truth = (codes == np.arange(len(self.classes_))[:, None]) * weights / weights.mean()
        rng = np.random.default_rng(self.random_state)
        sizes = self.hidden * (len(table) + 1), len(truth) * (self.hidden + 1)
        bound = np.sqrt([3 / (len(table) + 1), 3 / (self.hidden + 1)])
        start = rng.uniform(-1, 1, sum(sizes)) * np.repeat(bound, sizes)
        train = self._quasi_newton if self.solver == "lbfgs" else self._backpropagate
        flat, losses = train(start, table, truth, self.decay / weights.sum())
        self.hidden_, self.output_ = self._layers(flat, len(table))
        self.history_ = {"loss": losses}
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        table = self._encoded(X).T
        return _forward(self.hidden_, self.output_, table)[1].T

    def as_forms(self) -> list[forms.Form]:
        """The two layers."""
        hidden, output = (
            forms.Linear.of(w[:, :-1], w[:, -1]) for w in (self.hidden_, self.output_)
        )
        return [self.encoder_.form(), hidden, forms.Each("logistic"), output, forms.SOFTMAX]

    def describe(self) -> str:
        """The shape of the network, and how far it was trained."""
        units, inputs = self.hidden_.shape
        shape = f"{inputs - 1} inputs, {units} hidden units, {len(self.output_)} outputs"
        return f"{shape}; {len(self.history_['loss'])} epochs of {self.solver}."

    def _layers(self, flat: np.ndarray, inputs: int) -> tuple[np.ndarray, np.ndarray]:
        end = self.hidden * (inputs + 1)
        return flat[:end].reshape(self.hidden, -1), flat[end:].reshape(-1, self.hidden + 1)

    def _loss(
        self, flat: np.ndarray, table: np.ndarray, truth: np.ndarray, decay: float
    ) -> tuple[float, np.ndarray]:
        """The mean loss and its gradient. `truth`, `(classes, n)`, has each row's weight."""
        hidden, output = self._layers(flat, len(table))
        activations, p = _forward(hidden, output, table)
        weights, count = truth.sum(axis=0), truth.shape[1]
        loss = -weights @ np.log((p * (truth > 0)).sum(axis=0) + 1e-300) / count
        error = p * weights - truth
        hidden_error = output[:, :-1].T @ error * (activations - activations**2)
        gradient = np.empty_like(flat)
        layers = zip(
            self._layers(gradient, len(table)),
            (hidden_error, error),
            (table, activations),
            strict=True,
        )
        for layer, signal, inputs in layers:
            layer[:, :-1], layer[:, -1] = signal @ inputs.T, signal.sum(axis=1)
        return float(loss + decay * flat @ flat), gradient / count + 2 * decay * flat

    def _quasi_newton(self, start: np.ndarray, *problem: Any) -> tuple[np.ndarray, list[float]]:
        from scipy.optimize import minimize

        losses = []
        found = minimize(
            self._loss,
            start,
            problem,
            "L-BFGS-B",
            jac=True,
            callback=lambda intermediate_result: losses.append(float(intermediate_result.fun)),
            options={"maxiter": self.epochs, "maxfun": 5 * self.epochs + 20},
        )
        return found.x, losses

    def _backpropagate(
        self, flat: np.ndarray, table: np.ndarray, truth: np.ndarray, decay: float
    ) -> tuple[np.ndarray, list[float]]:
        rng = np.random.default_rng(self.random_state)
        count, velocity, losses = table.shape[1], np.zeros_like(flat), []
        for _ in range(self.epochs):
            total = 0.0
            for batch in np.array_split(rng.permutation(count), np.clip(count // 16, 1, 100)):
                loss, gradient = self._loss(flat, table[:, batch], truth[:, batch], decay)
                velocity = self.momentum * velocity - self.rate * gradient
                flat = flat + velocity
                total += loss * len(batch)
            losses.append(total / count)
        return flat, losses


def _forward(hidden: np.ndarray, output: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    """The hidden units' activity and the class probabilities, one column a row of the data."""
    activations = hidden[:, :-1] @ table
    activations += hidden[:, -1:]
    activations /= 2
    np.tanh(activations, out=activations)
    activations += 1
    activations /= 2
    p = output[:, :-1] @ activations
    p += output[:, -1:]
    p -= p.max(axis=0)
    np.exp(p, out=p)
    p /= p.sum(axis=0)
    return activations, p
