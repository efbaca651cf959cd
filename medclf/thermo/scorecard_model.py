"""`thermo-score`: a scorecard of thermometry rules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from scipy.special import expit

from medclf.core.parameters import POSITIVE, whole
from medclf.learn.scorecard.card import points_in_words, risk_table
from medclf.thermo.functions import Function
from medclf.thermo.informativeness import MEASURES, Measure
from medclf.thermo.rule_model import Layout, RuleModel
from medclf.thermo.rules import Rule
from medclf.thermo.scorecard import build_card

MOST_RULES = 25


@dataclass(repr=False, eq=False)
class ThermoScore(RuleModel):
    """Up to `max_rules` rules worth 1 to 5 points each, and a calibrated risk for each total.

    `penalty` is the ridge on the rules' log odds. `informativeness` and `mean` name the measure
    by which a rule must pass the filter on its own. See `thermo.scorecard`.
    """

    max_rules: Annotated[int, whole(1, MOST_RULES)] = MOST_RULES
    penalty: Annotated[float, POSITIVE] = 5.0
    informativeness: str = ",".join(MEASURES)
    mean: str = "harmonic"
    organ: Layout = "breast"
    random_state: int = 0

    weight_name = "points"
    grid: ClassVar = {"penalty": [1.0, 2.0, 5.0, 10.0]}

    def _mine(
        self,
        functions: tuple[Function, ...],
        values: np.ndarray,
        ill: np.ndarray,
        groups: np.ndarray | None,
    ) -> list[Rule]:
        rules, self.intercept_, self.slope_, self.cut_ = build_card(
            functions,
            values,
            ill,
            groups,
            most=self.max_rules,
            penalty=float(self.penalty),
            measure=Measure.of(self.informativeness, self.mean),
            seed=self.random_state,
        )
        self.threshold_ = float(self._risk_of(self.cut_ - 0.5))
        return rules

    def _risk_of(self, total: np.ndarray | float) -> np.ndarray:
        return expit(self.intercept_ + self.slope_ * total)

    def _risk(self, rules: list[Rule], met: np.ndarray) -> np.ndarray:
        return self._risk_of(np.array([rule.weight for rule in rules], int) @ met)

    def _totals(self) -> np.ndarray:
        return np.arange(int(sum(rule["weight"] for rule in self.rules_)) + 1)

    @property
    def cut(self) -> int:
        """The lowest total that is called ill; one more than the highest if none is."""
        return int(np.count_nonzero(~self._is_ill(self._risk_of(self._totals()))))

    def _tally(self) -> Callable[[list[Rule]], str]:
        cut = f"the card's cut is {self.cut}"
        return lambda met: f"Total: {points_in_words(sum(rule.weight for rule in met))}; {cut}"

    def worth(self, rule: Rule) -> str:
        return points_in_words(rule.weight)

    def _card(self) -> list[str]:
        totals = self._totals()
        return [
            f"Add the points of the rules met. From {points_in_words(self.cut)} up, the verdict is "
            f"'{self.classes_[self.ill_class_]}'.",
            *self._listing(),
            "",
            risk_table(totals, self._reported(self._risk_of(totals))),
        ]
