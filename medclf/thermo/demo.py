"""Synthetic breast thermometry with planted hot spots, and a scorecard mined from it."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medclf.io.table_writing import write_table
from medclf.thermo.organ import Organ
from medclf.thermo.sensors import Sensors, spelling
from medclf.thermo.synthetic import synthetic_exams

EXAMS = 240
NEW_EXAMS = 6


def make(folder: Path, seed: int) -> None:
    """Write `exams.csv`, labelled by exam and by breast, and `new_exams.csv` without labels."""
    organ = Organ.of("breast")
    sensors, headers = Sensors.complete(organ), spelling(organ, organ.conventions[0])
    known = synthetic_exams(sensors, EXAMS, seed=seed)
    new = synthetic_exams(sensors, NEW_EXAMS, seed=seed + 1, share=0.5, heat=(1.4, 2.2))
    X = np.vstack([known.X, new.X])
    X[-1, 5] = np.nan  # a reading that was not taken
    names = [f"synthetic{number + 1:03}" for number in range(len(X))]
    temperatures = pl.DataFrame(X, [headers[site] for site in sensors.sites], orient="row")
    frame = pl.DataFrame({"id": names, "patient": names}).hstack(temperatures)
    labels = {"Cancer": known.ill} | {f"Cancer {s}": known.side == s for s in sensors.sides}
    write_table(frame[:EXAMS].hstack(pl.DataFrame(labels).cast(pl.Int8)), folder / "exams.csv")
    write_table(frame[EXAMS:], folder / "new_exams.csv")


def run(folder: Path, jobs: Any) -> Any:
    """Mine a scorecard, explain its verdicts on new exams, and score it on five folds."""
    labelled = {"label": "Cancer"}
    model = jobs.thermo_rules(folder / "exams.csv", output=folder / "rules.medclf", **labelled)
    new = folder / "new_exams.csv"
    jobs.predict(model, new, output=folder / "predictions.csv", explain=True)
    return jobs.evaluate(model, output=folder / "report", folds=5)
