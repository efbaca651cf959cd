"""`thermo-rules`: the two-stage classifier of Losev and Levshinskii (2017)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from medclf.thermo.functions import Function
from medclf.thermo.informativeness import MEASURES
from medclf.thermo.rule_model import Layout, RuleModel
from medclf.thermo.rules import Rule
from medclf.thermo.two_stage import INTERVALS, MOST_RULES, Search, build_two_stage


@dataclass(repr=False, eq=False)
class ThermoRules(RuleModel, Search):
    """Ill if a characteristic rule is met, or if the other rules met weigh more than S0.

    A rule weighs its informativeness: the `mean` of the measures named in `informativeness`.
    Rules under `min_informativeness` are dropped. A characteristic rule must hold `min_support`
    ill samples that no earlier one holds; by default, more than chance would give. Of the others,
    up to `max_rules` are added while `criterion` rises; samples within `blur` standard deviations
    of S0 count in part. `s0` says whether a class's interval lies "around" the mean of its sums or
    "between" that and their standard deviation. `bands` allows intervals with two ends.
    """

    organ: Layout = "breast"
    random_state: int = 0

    weight_name = "weight"
    grid: ClassVar = {"informativeness": [*MEASURES, ",".join(MEASURES)], "s0": list(INTERVALS)}
    presets: ClassVar = {
        "paper": {
            "informativeness": ",".join(MEASURES),
            "max_rules": MOST_RULES,
            "blur": 0.0,
            "s0": "between",
        }
    }

    def _mine(
        self,
        functions: tuple[Function, ...],
        values: np.ndarray,
        ill: np.ndarray,
        groups: np.ndarray | None,
    ) -> list[Rule]:
        rules, self.s0_, self.intercept_, self.slope_ = build_two_stage(
            functions, values, ill, self, seed=self.random_state
        )
        self.threshold_ = float(expit(self.intercept_ + self.slope_ * self.s0_))
        return rules

    def _risk(self, rules: list[Rule], met: np.ndarray) -> np.ndarray:
        sums, floor = np.zeros((2, met.shape[1]))
        for rule, meets in zip(rules, met, strict=True):
            if rule.decisive:
                floor = np.maximum(floor, self._least_risk(rule) * meets)
            else:
                sums += rule.weight * meets
        return np.maximum(floor, expit(self.intercept_ + self.slope_ * sums))

    def _least_risk(self, rule: Rule) -> float:
        """A characteristic rule that held s ill samples gives (s + 1) / (s + 2), by Laplace's rule
        of succession, and always more than the model's own threshold."""
        return max((rule.ill + 1) / (rule.ill + 2), (1 + self.threshold_) / 2)

    def _decides(self, rule: Rule) -> bool:
        """A characteristic rule is enough, unless the threshold was set above its risk."""
        return rule.decisive and bool(self._is_ill(self._least_risk(rule))[0])

    def _limit(self) -> float:
        """S0, as a threshold other than the model's own moves it."""
        if self.decision.threshold == self.threshold_ and self.decision.calibration is None:
            return self.s0_
        low, high = -1.0, 1.0 + sum(rule["weight"] for rule in self.rules_ if not rule["decisive"])
        for _ in range(50):
            middle = (low + high) / 2
            ill = self._is_ill(expit(self.intercept_ + self.slope_ * middle))[0]
            low, high = (low, middle) if ill else (middle, high)
        return low

    def _tally(self) -> Callable[[list[Rule]], str]:
        limit = self._limit()

        def tally(met: list[Rule]) -> str:
            if any(map(self._decides, met)):
                return "A characteristic rule is met, which no healthy training exam did"
            weight = sum(rule.weight for rule in met if not rule.decisive)
            return f"The rules met weigh {weight:.1f}; S0 is {limit:.1f}"

        return tally

    def worth(self, rule: Rule) -> str:
        if not rule.decisive:
            return f"weight {rule.weight:.1f}"
        return "decisive" if self._decides(rule) else "under the threshold"

    def _card(self) -> list[str]:
        return [
            f"The verdict is '{self.classes_[self.ill_class_]}' if a decisive rule is met, or if "
            f"the others met weigh more than S0 = {self._limit():.1f}.",
            *self._listing(),
        ]
