"""`thermo-rules`: the two-stage classifier of Losev and Levshinskii (2017)."""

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
        """A characteristic rule that held s ill samples gives (s + 1) / (s + 2), by Laplace's rule
        of succession, and always more than the threshold."""
        sums, floor = np.zeros((2, met.shape[1]))
        for rule, meets in zip(rules, met, strict=True):
            if rule.decisive:
                risk = max((rule.ill + 1) / (rule.ill + 2), (1 + self.threshold_) / 2)
                floor = np.maximum(floor, risk * meets)
            else:
                sums += rule.weight * meets
        return np.maximum(floor, expit(self.intercept_ + self.slope_ * sums))

    def _tally(self, met: list[Rule]) -> str:
        if any(rule.decisive for rule in met):
            return "A characteristic rule is met, which no healthy training exam did"
        return f"The rules met weigh {sum(rule.weight for rule in met):.1f}; S0 is {self.s0_:.1f}"

    def worth(self, rule: Rule) -> str:
        return "decisive" if rule.decisive else f"weight {rule.weight:.1f}"

    def describe(self) -> str:
        """Both stages."""
        verdict = f"The verdict is '{self.classes_[self.ill_class_]}' if a decisive rule is met, "
        return "\n".join(
            [
                f"{verdict}or if the others met weigh more than S0 = {self.s0_:.1f}.",
                *self._listing(),
            ]
        )
