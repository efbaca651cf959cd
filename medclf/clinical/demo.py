"""The demo of clinical tables, on the Wisconsin breast cytology data that scikit-learn ships.

That table is real: W. H. Wolberg, W. N. Street and O. L. Mangasarian, University of Wisconsin.
"""

from pathlib import Path
from typing import Any

import polars as pl
from sklearn.datasets import load_breast_cancer

from medclf.core.folds import holdout
from medclf.io.table_writing import write_table


def make(folder: Path, seed: int) -> None:
    """Write `cytology.csv`, and a tenth of the patients without labels as `new_patients.csv`."""
    data = load_breast_cancer()
    names = [str(name).replace(" ", "_") for name in data.feature_names]
    frame = pl.DataFrame(data.data, schema=names, orient="row")
    known, new = holdout(data.target, None, 0.1, seed=seed)
    labels = pl.Series("label", data.target_names[data.target])
    write_table(frame.with_columns(labels)[known], folder / "cytology.csv")
    write_table(frame[new], folder / "new_patients.csv")


def run(folder: Path, jobs: Any) -> Any:
    """Explain a tree's verdicts, then compare two models with and without PCA."""
    table = folder / "cytology.csv"
    tree = jobs.train(table, output=folder / "model.medclf", model="c45")
    new = folder / "new_patients.csv"
    jobs.predict(tree, new, output=folder / "predictions.csv", explain=True)
    return jobs.evaluate(table, output=folder / "report", model="logistic,c45", reduce="none,pca")
