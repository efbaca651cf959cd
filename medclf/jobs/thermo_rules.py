"""The `thermo-rules` job: exams to a model of readable rules, and those rules as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from medclf.core.errors import UsageError
from medclf.core.events import note
from medclf.core.options import Options, PathLike, Shared, one_of
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FileOutput
from medclf.io.tables import write_table
from medclf.jobs.train import Trained, train
from medclf.learn.catalog import MODELS
from medclf.thermo.functions import OPEN
from medclf.thermo.rule_model import RuleModel

_SCHEMA = pl.Schema(
    {
        "rule": int, "kind": str, "group": str, "function": str, "formula": str, "interval": str,
        "low": float, "high": float, "sentence": str, "support": int, "ill": int, "healthy": int,
        "sensitivity": float, "specificity": float, "informativeness": float,
    }
)  # fmt: skip


def thermo_rules(
    source: Source,
    *,
    output: PathLike = "rules.medclf",
    model: str = "thermo-score",
    organ: PathLike | None = None,
    params: Mapping[str, Any] | None = None,
    preset: str | None = None,
    tune: bool = False,
    sensitivity: float | None = None,
    **shared: Unpack[Shared],
) -> Trained:
    """Train `thermo-score` or `thermo-rules`, and write `rules.csv` beside the model.

    `organ` is a built-in layout or a TOML file; the breast by default.
    """
    one_of("--model", model, [name for name, entry in MODELS.items() if entry.reads == "exams"])
    listing = Path(output).parent / "rules.csv"
    if listing == Path(output):
        raise UsageError("rules.csv is written beside the model; give -o a name like rules.medclf.")
    with FileOutput(listing, force=Options.of(shared).force, inputs=[source_path(source)]) as out:
        trained = train(
            source,
            output=output,
            model=model,
            params={**(params or {}), **({} if organ is None else {"organ": organ})},
            preset=preset,
            tune=tune,
            sensitivity=sensitivity,
            **shared,
        )
        pipelines, tables = trained.model.pipelines, []
        for target, pipeline in pipelines.items():
            note(pipeline.estimator.describe())
            named = [pl.lit(target).alias("target")] * (len(pipelines) > 1)
            tables.append(rule_table(pipeline.estimator).with_columns(named))
        write_table(pl.concat(tables), out.staged)
        note(f"The rules are in {out.commit(trained.recipe)}. For a score, run `medclf evaluate`.")
    return trained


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
