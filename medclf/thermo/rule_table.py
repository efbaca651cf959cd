"""The rules of a fitted model as a table."""

import polars as pl

from medclf.thermo.functions import OPEN
from medclf.thermo.rule_model import RuleModel

_SCHEMA = pl.Schema(
    {
        "rule": int, "kind": str, "group": str, "function": str, "formula": str, "interval": str,
        "low": float, "high": float, "sentence": str, "support": int, "ill": int, "healthy": int,
        "sensitivity": float, "specificity": float, "informativeness": float,
    }
)  # fmt: skip


def rule_table(model: RuleModel) -> pl.DataFrame:
    """A row for each rule of a fitted model, with its counts on the training samples."""
    rules = model.rules()
    rows = [
        (
            number,
            "characteristic" if rule.decisive else "informative",
            rule.function.group,
            rule.function.name,
            rule.function.formula,
            rule.interval,
            rule.low / 100 if rule.low > -OPEN else None,
            rule.high / 100 if rule.high < OPEN else None,
            rule.sentence,
            rule.ill + rule.healthy,
            rule.ill,
            rule.healthy,
            round(rule.sensitivity, 6),
            round(rule.specificity, 6),
            round(rule.informativeness, 6),
        )
        for number, rule in enumerate(rules, 1)
    ]
    weights = [None if rule.decisive else round(rule.weight, 6) for rule in rules]
    return pl.DataFrame(rows, _SCHEMA, orient="row").with_columns(
        pl.Series(model.weight_name, weights)
    )
