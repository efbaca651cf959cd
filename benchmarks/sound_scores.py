"""What the benchmarks of lung sounds read from a report's predictions."""

import numpy as np
import polars as pl

from medclf.assess.comparison import compare_with_best
from medclf.assess.intervals import Resampler
from medclf.assess.scoring import Outcome, Predictions, Scores, class_numbers
from medclf.core.verdicts import NO_VERDICT, Verdicts
from medclf.sound.scores import SCORES


def read(path):
    return pl.read_csv(path, schema_overrides={"patient": pl.String}, infer_schema_length=None)


def marked_events(report, table):
    """The predictions for the events of a table of segments."""
    events = read(table).filter(meta_segment="event").select("id", "meta_duration")
    return read(report / "predictions.csv").join(events, on="id", maintain_order="left")


def scores(rows):
    """As in a report: the AUC within folds, intervals by patient, and no verdict as a wrong one."""
    classes = tuple(name[2:] for name in rows.columns if name.startswith("p_"))
    truth = class_numbers(rows["label"].to_numpy(), classes)
    called = np.array([classes.index(name) if name else NO_VERDICT for name in rows["predicted"]])
    found = Verdicts(rows.select("^p_.*$").to_numpy(), called, called)
    patients, folds = (
        rows[name].rank("dense").to_numpy().astype(int) - 1 for name in ("patient", "fold")
    )
    normal = classes.index("normal" if "normal" in classes else "healthy")
    return Scores(
        Predictions(truth, found.scored(truth), found.probabilities),
        Outcome(classes, 1 - normal if len(classes) == 2 else None, normal, SCORES),
        Resampler(patients, seed=0, crossed=1.0, folds=folds),
    )


def second_half(sprsound):
    """Every other child. Features, networks and limits were chosen by their scores on the rest."""
    return sorted({path.name.partition("_")[0] for path in (sprsound / "wav").iterdir()})[1::2]


def auc_cells(rows, sprsound):
    """AUC for all events, for the second half of the children, and within thirds of duration."""
    third = np.digitize(
        rows["meta_duration"], np.percentile(rows["meta_duration"], [100 / 3, 200 / 3])
    )
    parts = [rows.filter(pl.col("patient").is_in(second_half(sprsound)))]
    parts += [rows.filter(third == number) for number in range(3)]
    of_parts = (f"{scores(part).value('auc'):.3f}" for part in parts)
    return " | ".join([str(scores(rows).estimate("auc")), *of_parts])


def event_cells(rows, sprsound):
    """Those AUCs, and the field's scores."""
    whole = scores(rows)
    return " | ".join([auc_cells(rows, sprsound), *(f"{whole.value(name):.3f}" for name in SCORES)])


def paired(first, second, metric):
    """The second's score less the first's, on the same patients."""
    assert first["id"].equals(second["id"])
    _, test = compare_with_best([scores(first), scores(second)], 0, metric)
    return f"{test.difference}, p = {test.p:.3f}"
