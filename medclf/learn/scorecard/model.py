"""`scorecard`: a card of points for any table."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit, softmax

from medclf.core.parameters import POSITIVE, whole
from medclf.core.wording import unknown_in_words
from medclf.learn import forms
from medclf.learn.base import Classifier, Columns
from medclf.learn.decision import Decision
from medclf.learn.scorecard.card import Card, CardMaker, points_in_words, risk_table
from medclf.learn.scorecard.conditions import Condition, Split, ladders
from medclf.learn.scorecard.smoothing import Smoothing

Stored = dict[str, Any]  # `lines` (a condition's fields, then its points), `intercept` and `slope`

_SMOOTHING = Smoothing(gamma=0.3, ridge=0.1, landmarks=100, synthetic=1_000, optional=True)


@dataclass(repr=False, eq=False)
class Scorecard(Classifier):
    """At most `lines` conditions worth up to 5 points each, and a calibrated risk for each total.

    Each line is what the minority has, so points may be negative and an unknown value scores none.
    `penalty` is the ridge on the lines' log odds. Two classes share one card, for the positive
    class. With more, each has its card against the rest, and their risks are scaled to sum to 1.
    """

    lines: Annotated[int, whole(1, 25)] = 10
    penalty: Annotated[float, POSITIVE] = 5.0
    random_state: int = 0

    states_verdicts = True
    grid: ClassVar = {"penalty": [1.0, 2.0, 5.0, 10.0]}

    def fit(
        self,
        X: Any,
        y: Any,
        groups: np.ndarray | None = None,
        columns: Columns = None,
        positive: Any = None,
    ) -> Self:
        X, codes = self._labelled(X, y)
        classes = self.classes_.tolist()
        self.scored_ = list(range(len(classes)))  # the classes that have a card
        if len(classes) == 2:
            self.scored_ = [classes.index(positive) if positive in classes else 1]
        self.columns_ = self._named(columns)
        scales, typical = ladders(X, self.columns_)
        filled = np.asfortranarray(np.where(np.isnan(X), typical, X))
        grades = np.zeros((len(scales), len(X)), np.uint8)
        for ladder, grade in zip(scales, grades, strict=True):
            for split in ladder:
                grade += split.condition.met(filled)
        maker = CardMaker(
            most=self.lines,
            penalty=float(self.penalty),
            smoothing=_SMOOTHING,
            sources=np.array([ladder[0].condition.column for ladder in scales], int),
            seed=self.random_state,
        )
        self.cards_ = [
            _stored(maker.fit(grades, codes == code, groups), scales, filled)
            for code in self.scored_
        ]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._new_rows(X)
        return self._of_totals([_worth(card, X).sum(axis=0) for card in self.cards_])

    def describe(self, decision: Decision | None = None) -> str:
        """Each card, with the risk of each total."""
        decision = decision or Decision.likeliest(self.classes_)
        parts = ["Add the points of every line that applies. An unknown value scores none."]
        for code, card in zip(self.scored_, self.cards_, strict=True):
            points = np.array([points for *_, points in card["lines"]], int)
            totals = np.arange(points[points < 0].sum(), points[points > 0].sum() + 1)
            lines = [f"  {text}: {points_in_words(worth)}" for _, _, text, worth in card["lines"]]
            name, risks = self.classes_[code], expit(_logits(card, totals))
            parts.append("\n".join([f"Points for '{name}'", *(lines or ["  No line tells."])]))
            if len(self.cards_) == 1:
                own = self._of_totals([totals])
                risks = decision.probabilities(own)[:, np.searchsorted(decision.classes, name)]
                called = totals[decision.names(own) == name]
                parts.append(
                    f"From {points_in_words(called[0])} up, the verdict is '{name}'."
                    if len(called)
                    else f"No total gives the verdict '{name}'."
                )
            parts.append(risk_table(totals, risks))
        if len(self.cards_) > 1:
            parts.append(f"Divide the risks by their sum. The verdict is {decision}.")
        return "\n\n".join(parts)

    def explain(self, X: Any, decision: Decision | None = None) -> list[str]:
        """For each row, its total and the lines met on the card of its verdict, or the only one."""
        X = self._new_rows(X)
        called = (decision or Decision.likeliest(self.classes_)).names(self.predict_proba(X))
        texts = np.empty(len(X), object)
        for code, card in zip(self.scored_, self.cards_, strict=True):
            name, lines = self.classes_[code], card["lines"]
            rows = np.flatnonzero((called == name) | (len(self.cards_) == 1))
            used = sorted({column for column, *_ in lines})
            for row, worth in zip(rows, _worth(card, X[rows]).T.tolist(), strict=True):
                met = [f"{line[2]} ({n:+})" for line, n in zip(lines, worth, strict=True) if n]
                texts[row] = (
                    f"Total for '{name}': {points_in_words(sum(worth))}"
                    + (f", from {'; '.join(met)}." if met else ", as no line applies.")
                    + unknown_in_words(X[row], self.columns_, used)
                )
        return texts.tolist()

    def as_forms(self) -> list[forms.Form]:
        """The cards."""
        cards = [
            forms.Card(
                [
                    forms.Line([column], intervals, points, text, points_in_words(points))
                    for column, intervals, text, points in card["lines"]
                ],
                card["intercept"],
                card["slope"],
            )
            for card in self.cards_
        ]
        binary = len(self.classes_) == 2
        return [
            forms.Points(cards),
            forms.two_classes(self.scored_[0]) if binary else forms.Shares(),
        ]

    def _of_totals(self, totals: list[np.ndarray]) -> np.ndarray:
        """The probabilities, from the totals on each card."""
        logits = np.zeros((len(totals[0]), len(self.classes_)))
        for code, card, total in zip(self.scored_, self.cards_, totals, strict=True):
            logits[:, code] = _logits(card, total)
        return softmax(log_expit(logits) if len(self.cards_) > 1 else logits, axis=1)


def _stored(card: Card, scales: list[list[Split]], X: np.ndarray) -> Stored:
    """A card as a model file holds it. A line that most rows of `X` meet is turned round."""
    lines, intercept = [], card.intercept
    for (scale, grade), points in zip(card.lines, card.points.tolist(), strict=True):
        condition, opposite = scales[scale][grade - 1]
        if condition.met(X).mean() > 0.5:
            condition, points, intercept = opposite, -points, intercept + card.slope * points
        lines.append([*condition, points])
    columns = [column for column, *_ in lines]  # the weightiest first
    lines.sort(key=lambda line: (columns.index(line[0]), line[1]))
    return {"lines": lines, "intercept": intercept, "slope": card.slope}


def _worth(card: Stored, X: np.ndarray) -> np.ndarray:
    """The (lines, n) points that rows get."""
    worth = [points * Condition(*condition).met(X) for *condition, points in card["lines"]]
    return np.array(worth, int).reshape(len(worth), len(X))


def _logits(card: Stored, totals: np.ndarray) -> np.ndarray:
    return card["intercept"] + card["slope"] * totals
