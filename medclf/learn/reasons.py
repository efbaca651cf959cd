"""Why a row got its probability, in the user's own columns, for any model of a table."""

from collections.abc import Callable

import numpy as np

from medclf.core.dataset import Column
from medclf.core.events import progress
from medclf.core.verdicts import call
from medclf.core.wording import percent, unknown_in_words, value_in_words
from medclf.learn import forms
from medclf.learn.pipeline import Pipeline

MOST_REASONS = 4
LEAST_SHARE = 0.1  # of the largest effect, for another to be named
LEAST_EFFECT = 0.0005
_CELLS_AT_ONCE = 2_000_000


def explain(pipeline: Pipeline, X: np.ndarray, columns: tuple[Column, ...]) -> list[str]:
    """For each row the model's own account if it has one, or else the values of most effect."""
    if gives_own_account(pipeline, columns):
        return pipeline.model_.explain(pipeline.reduce(X), pipeline.decision)
    used, probabilities = used_columns(pipeline), pipeline.predict_proba(X)
    shown = call(probabilities, pipeline.threshold_, pipeline.healthy_)
    if len(pipeline.classes_) == 2 and pipeline.positive_index is not None:
        shown[:] = pipeline.positive_index
    typical = pipeline.predict_proba(np.full((1, X.shape[1]), np.nan))[0]
    texts, step = [], max(_CELLS_AT_ONCE // (2 * (len(used) + 1) * X.shape[1]), 1)
    with progress("Explaining", len(X)) as advance:
        for rows in np.array_split(np.arange(len(X)), -(-len(X) // step)):
            found = effects(pipeline.predict_proba, X[rows], used, shown[rows])
            texts += [
                f"Probability of '{pipeline.classes_[code]}': {percent(probabilities[row, code])}, "
                f"against {percent(typical[code])} with typical values."
                + _effects_in_words(X[row], columns, used, effect)
                + unknown_in_words(X[row], columns, used)
                for row, code, effect in zip(rows, shown[rows], found, strict=True)
            ]
            advance(len(rows))
    return texts


def gives_own_account(pipeline: Pipeline, columns: tuple[Column, ...]) -> bool:
    """Whether the model explains itself, and sees the user's columns rather than components."""
    keeps = all(set(reducer.columns_out_) <= set(columns) for reducer in pipeline.reducers_)
    return keeps and hasattr(pipeline.estimator, "explain")


def used_columns(pipeline: Pipeline) -> list[int]:
    """The columns on which the probabilities may depend."""
    if pipeline.model_ is None:
        return []
    used = None
    for part in reversed([*pipeline.reducers_, pipeline.estimator]):
        own = forms.of(part)
        used = forms.needed(own, used) if own else None
    return sorted(range(pipeline.n_features_in_) if used is None else used)


def effects(
    predict: Callable[[np.ndarray], np.ndarray], X: np.ndarray, used: list[int], shown: np.ndarray
) -> np.ndarray:
    """The (n, used) parts of each row's probability of its class in `shown`, less a blank row's.

    A row's values are filled into a blank one in the order of the columns, and again in reverse.
    Each value gets the mean of the two changes of log odds that it brings. That is its Shapley
    value if columns interact at most in pairs. The changes are then scaled to probabilities.
    """
    before = np.tri(len(used) + 1, len(used), -1, bool)
    given = np.zeros((2, len(before), X.shape[1]), bool)
    given[:, :, used] = before, before[:, ::-1]
    rows = np.where(given, X[:, None, None], np.nan)
    answers = predict(rows.reshape(-1, X.shape[1])).reshape(*rows.shape[:3], -1)
    is_shown = (shown[:, None] == np.arange(answers.shape[3]))[:, None, None]
    p, rest = answers.sum(axis=3, where=is_shown), answers.sum(axis=3, where=~is_shown)
    # Votes can be unanimous, and then have no log odds. Such a row keeps its probabilities.
    graded = (np.minimum(p, rest) > 0).all(axis=(1, 2))
    scores = p.copy()
    scores[graded] = np.log(p[graded]) - np.log(rest[graded])
    steps = np.diff(scores, axis=2)
    whole, change = scores[:, 0, -1] - scores[:, 0, 0], p[:, 0, -1] - p[:, 0, 0]
    slope = np.where(graded, p[:, 0, 0] * rest[:, 0, 0], 1)  # where the changes cancel
    np.divide(change, whole, out=slope, where=np.abs(whole) > 1e-6)
    return (steps[:, 0] + steps[:, 1, ::-1]) / 2 * slope[:, None]


def _effects_in_words(
    row: np.ndarray, columns: tuple[Column, ...], used: list[int], effect: np.ndarray
) -> str:
    sizes = np.abs(effect).round(12)
    largest = np.argsort(-sizes, kind="stable")[:MOST_REASONS]
    largest = largest[sizes[largest] >= max(LEAST_SHARE * sizes.max(initial=0), LEAST_EFFECT)]
    text = ""
    for verb, chosen in (("Raised", effect[largest] > 0), ("Lowered", effect[largest] < 0)):
        named = [
            f"{columns[used[at]].name} = {value_in_words(columns[used[at]], row[used[at]], 7)} "
            f"({effect[at]:+.1%})"
            for at in largest[chosen]
        ]
        text += f" {verb} by {'; '.join(named)}." * bool(named)
    return text
