"""The `thermo-rules` job: exams to a model of readable rules, and those rules as a table."""

from typing import Any

import polars as pl

from medclf.core.catalog import MODELS
from medclf.core.errors import UsageError
from medclf.core.events import note
from medclf.core.options import Options, PathLike
from medclf.core.settings import one_of
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FileOutput, named_after
from medclf.io.results import destination, hold
from medclf.io.table_writing import write_table
from medclf.jobs.train import Trained, train
from medclf.learn.plan import Fitting
from medclf.thermo.rule_table import rule_table
from medclf.thermo.settings import Mining


def thermo_rules(source: Source, *, output: PathLike | None = None, **keywords: Any) -> Trained:
    """Train `thermo-score` or `thermo-rules` as `rules.medclf`, and write `rules.csv` beside it."""
    source, mining, fitting = hold(source, keywords), Mining.take(keywords), Fitting.take(keywords)
    one_of("--model", mining.model, [name for name, e in MODELS.items() if e.opens_with == "exams"])
    params = {**fitting.params, **({} if mining.organ is None else {"organ": mining.organ})}
    place = destination(output, "rules.medclf", source)
    listing = place.with_name(named_after(place, "rules", "rules.csv"))
    if listing == place:
        raise UsageError("rules.csv is written beside the model; give -o a name like rules.medclf.")
    with FileOutput(listing, force=Options.of(keywords).force, inputs=[source_path(source)]) as out:
        fit = vars(fitting) | {"model": mining.model, "params": params}
        trained = train(source, output=place, **fit, **keywords)
        pipelines, tables = trained.model.pipelines, []
        for target, pipeline in pipelines.items():
            note(pipeline.describe_model())
            named = [pl.lit(target).alias("target")] * (len(pipelines) > 1)
            tables.append(rule_table(pipeline.estimator).with_columns(named))
        write_table(pl.concat(tables), out.staged)
        out.commit(trained.model.recipe)
        note(f"The rules are in {listing}. For a score, run `medclf evaluate`.")
    return trained
