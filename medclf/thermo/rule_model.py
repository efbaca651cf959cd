"""What the two thermometry classifiers share: their input, their stored rules and their reasons."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import compress
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from medclf.core.errors import InputError, abridge
from medclf.core.wording import percent
from medclf.learn import forms
from medclf.learn.base import Classifier, Columns, require
from medclf.learn.decision import Decision
from medclf.thermo.calculator import fields_of, measuring
from medclf.thermo.findings import Findings, examine, site_in_words
from medclf.thermo.functions import OPEN, Function, measure
from medclf.thermo.library import distinct_functions
from medclf.thermo.mining import inside
from medclf.thermo.organ import Organ
from medclf.thermo.rules import Rule, measured_alike
from medclf.thermo.sensors import Sensors
from medclf.thermo.synthetic import synthetic_exams

Layout = str | Mapping[str, Any]

MOST_VALUES = 500_000_000  # functions x sides x samples in one fit, at two bytes each


class Reading(NamedTuple):
    """The model's account of one row."""

    verdict: str  # empty if there is none
    ill: bool
    risk: float
    tally: str  # how the rules met add up to the verdict
    findings: Findings
    caution: str = ""

    @property
    def percent(self) -> str:
        """The risk in words."""
        return percent(self.risk)


class RuleModel(Classifier):
    """Tells two classes apart by rules on the temperatures of a paired organ.

    `X` holds °C under the canonical `columns` of `thermo.sensors`; without `columns`, every site
    of the organ in that order. `positive` is the ill class, by default the rarer one.
    """

    weight_name: ClassVar[str]  # what `rules.csv` calls a rule's weight
    organ: Layout
    random_state: int
    rules_: list[dict[str, Any]]  # as a model's JSON holds them
    threshold_: float
    intercept_: float  # of the log odds, as a line of the total weight of the rules met
    slope_: float
    states_verdicts = names_illness = True

    def _mine(
        self,
        functions: tuple[Function, ...],
        values: np.ndarray,
        ill: np.ndarray,
        groups: np.ndarray | None,
    ) -> list[Rule]:
        """Choose the rules, and set `threshold_` and whatever `_risk` needs."""
        raise NotImplementedError

    def _risk(self, rules: list[Rule], met: np.ndarray) -> np.ndarray:
        """The probability of illness, from the (rules, n) that are met."""
        raise NotImplementedError

    def _tally(self) -> Callable[[list[Rule]], str]:
        """What says how the rules that one row meets lead to its verdict."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        groups: np.ndarray | None = None,
        columns: Columns = None,
        positive: Any = None,
    ) -> Self:
        X, codes = self._labelled(X, y)
        if len(self.classes_) != 2:
            raise InputError(
                f"Rules tell two classes apart, but the labels are: {abridge(self.classes_)}. Give "
                "exams of the ill and of the healthy; of several, choose one with --positive."
            )
        rarer = int(2 * codes.sum() <= len(codes))
        self.ill_class_ = rarer if positive is None else self.classes_.tolist().index(positive)
        everything = Sensors.complete(Organ.of(self.organ)).names
        columns = columns or self.frame_columns_
        self.inputs_ = [column.name for column in columns] if columns else list(everything)
        sensors = self.sensors()
        if len(self.inputs_) != X.shape[1]:
            raise InputError(f"An exam has {len(self.inputs_)} temperatures, not {X.shape[1]}.")
        functions = distinct_functions(sensors)
        most = MOST_VALUES // (len(functions) * (1 + sensors.per_exam))
        if len(X) > most:
            raise InputError(
                f"{len(X):,} exams are more than the {most:,} that can be mined at once with "
                f"{len(functions):,} functions. Train on a sample of them."
            )
        values, ill = measure(functions, sensors, X), codes == self.ill_class_
        usable = measured_alike(values, ill)
        if not usable.any():
            raise InputError(
                "The healthy exams lack far more temperatures than the ill ones, so any rule would "
                "tell who was measured. Leave out the empty exams."
            )
        self.withheld_ = int(np.count_nonzero(~usable))
        if self.withheld_:
            functions, values = tuple(compress(functions, usable)), values[usable]
        rules = self._mine(functions, values, ill, groups)
        self.rules_ = [vars(rule) | {"function": rule.function.name} for rule in rules]
        return self

    def sensors(self) -> Sensors:
        """The temperatures that the fitted model reads."""
        return Sensors.of(Organ.of(self.organ), self.inputs_)

    def rules(self) -> list[Rule]:
        """The rules that the fitted model keeps."""
        known = {function.name: function for function in distinct_functions(self.sensors())}
        for stored in self.rules_:
            require(
                stored["function"] in known and -OPEN <= stored["low"] <= stored["high"] <= OPEN
            )
        return [replace(Rule(**each), function=known[each["function"]]) for each in self.rules_]

    def predict_proba(self, X: Any) -> np.ndarray:
        X, rules = self._new_rows(X), self.rules()
        values = measure([rule.function for rule in rules], self.sensors(), X)
        met = np.zeros((len(rules), len(X)), bool)
        for rule, sides, out in zip(rules, values, met, strict=True):
            out[:] = inside(sides, rule.low, rule.high).any(axis=0)
        return self._both(self._risk(rules, met))

    def under(self, decision: Decision | None) -> Self:
        """The same rules, with verdicts and words by a pipeline's calibration and threshold."""
        following = copy(self)
        following._decision = decision or vars(self).get("_decision")
        return following

    @property
    def decision(self) -> Decision:
        """The one given to `under`, or else the model's own threshold."""
        own = Decision(self.classes_, self.classes_, self.threshold_, 1 - self.ill_class_)
        return vars(self).get("_decision") or own

    def _both(self, risks: Any) -> np.ndarray:
        return np.column_stack([1 - risks, risks] if self.ill_class_ else [risks, 1 - risks])

    def _is_ill(self, risks: Any) -> np.ndarray:
        """Whether each of the model's own risks is called ill."""
        return self.decision.names(self._both(risks)) == self.classes_[self.ill_class_]

    def _reported(self, risks: Any) -> np.ndarray:
        """The model's own risks as they are reported."""
        return self.decision.probabilities(self._both(risks))[:, self.ill_class_]

    def predict(self, X: Any) -> np.ndarray:
        """The ill class where its probability reaches the threshold."""
        probabilities = self.predict_proba(X)
        return self.decision.names(probabilities)

    def readings(self, X: Any) -> Iterator[Reading]:
        """Each row's verdict with its reasons."""
        own, tally = self.predict_proba(X)[:, self.ill_class_], self._tally()
        found = examine(self.rules(), self.sensors(), self._new_rows(X))
        for risk, ill, findings in zip(
            self._reported(own).tolist(), self._is_ill(own).tolist(), found, strict=True
        ):
            verdict = self.classes_[self.ill_class_ if ill else 1 - self.ill_class_]
            rules = [finding.rule for finding in findings.met]
            yield Reading(str(verdict), ill, risk, tally(rules), findings)

    def explain(self, X: Any, decision: Decision | None = None) -> list[str]:
        """For each row, the rules met with value and limit, and those that lack a temperature."""
        sensors = self.sensors()
        return [in_words(reading, sensors) for reading in self.under(decision).readings(X)]

    def describe(self, decision: Decision | None = None) -> str:
        """The rules, and how they add up to a verdict."""
        return "\n".join(self.under(decision)._card())

    def _card(self) -> list[str]:
        """The lines of `describe`."""
        raise NotImplementedError

    def as_forms(self) -> list[forms.Form]:
        """The rules' functions on each side, and the points of the rules met."""
        rules, sensors = self.rules(), self.sensors()
        sides = sensors.sides if sensors.per_exam else ()
        count = len(sides) or 1
        lines = [
            forms.Line(
                list(range(number * count, (number + 1) * count)),
                [(rule.low, rule.high)],
                0 if rule.decisive else rule.weight,
                rule.sentence,
                self.worth(rule),
                self._least_risk(rule) if rule.decisive else 0.0,
                sides,
            )
            for number, rule in enumerate(rules)
        ]
        return [
            *measuring([rule.function for rule in rules], sensors),
            forms.Points([forms.Card(lines, self.intercept_, self.slope_)]),
            forms.two_classes(self.ill_class_),
        ]

    def fields(self) -> list[forms.Field]:
        """The temperatures, as a calculator asks for them."""
        return fields_of(self.sensors())

    def _least_risk(self, rule: Rule) -> float:
        """The risk that a decisive rule gives by itself."""
        raise NotImplementedError

    def probe(self) -> np.ndarray:
        """Synthetic exams, on which a stored model is checked."""
        sensors = self.sensors()
        return synthetic_exams(sensors, 16, seed=0, share=0.75).X

    def _listing(self) -> list[str]:
        """The rules, two lines each."""
        rules, sensors = self.rules(), self.sensors()
        if not rules:
            return ["No rule is informative enough, so every exam gets the same verdict."]
        lines = [f"A rule is met if it holds for either {sensors.organ.name}."] * sensors.per_exam
        for number, rule in enumerate(rules, 1):
            lines += [
                f"{number:>3}. [{self.worth(rule)}] {rule.sentence}",
                f"     {rule.function.formula} in {rule.interval}; met by {rule.ill:,} of "
                f"{rule.all_ill:,} ill and {rule.healthy:,} of {rule.all_healthy:,} healthy",
            ]
        if self.withheld_:
            lines.append(
                f"{self.withheld_:,} functions were not used: the healthy lack their temperatures "
                "far more often than the ill."
            )
        return lines

    def worth(self, rule: Rule) -> str:
        """What meeting a rule counts for, in a word or two."""
        raise NotImplementedError


def missing_in_words(findings: Findings, sensors: Sensors) -> str:
    """Which temperatures are missing and which rules that leaves unmet; empty if none is."""
    if not findings.missing:
        return ""
    sites = abridge((site_in_words(site, sensors) for site in findings.missing), 8)
    numbers = ", ".join(map(str, findings.unmeasured))
    effect = (
        f"Not met for want of a temperature: rule {numbers}. The risk may be understated."
        if numbers
        else "No rule is left unmet by that."
    )
    return f"Missing: {sites}. {effect}"


def in_words(reading: Reading, sensors: Sensors) -> str:
    """A reading as one paragraph."""
    findings = reading.findings
    parts = [f"Verdict: {reading.verdict}, at a risk of {reading.percent}. {reading.tally}."]
    if reading.ill and findings.side:
        parts.append(f"Side: {findings.side}.")
    if reading.ill and (point := findings.point()):
        parts.append(f"Mainly at {sensors.organ.place(point)}.")
    for number, rule, side, _, sentence, _ in findings.met:
        where = {"": "", "both": ", both sides"}.get(side, f", {side}")
        parts.append(f"Rule {number}{where}: {sentence} (limit: {rule.limits}).")
    return " ".join([*parts, missing_in_words(findings, sensors)]).strip()
