"""Ten-fold accuracy of the likeliest class on eleven clinical tables, beside Weka's recorded runs.

MEDCLF_DATA=... python benchmarks/accuracy_tables.py [MODELS [SEED]]
"""

import csv
import sys
import tempfile
from pathlib import Path
from statistics import mean

from harness import data_folder

import medclf

TABLES = [
    "arrhythmia", "audiology", "breast-cancer", "breast-w", "column3C", "dermatology", "diabetes",
    "heart-c", "hepatitis", "hypothyroid", "lymph",
]  # fmt: skip


def main(models="c45,smo,logistic,auto", seed="0"):
    tables = data_folder() / "table"
    with (tables / "reference/summary.tsv").open() as file:
        runs = list(csv.DictReader(file, delimiter="\t"))
    names, lines = models.split(","), []
    print("| Table | Weka's best |", " | ".join(names), "|")
    for table in TABLES:
        source = tables / f"{table}.arff"
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report"
            results = medclf.evaluate(
                source, output=report, model=models, threshold="likeliest", seed=int(seed)
            ).metrics
        ours = {r["model"]: 100 * r["metrics"]["accuracy"]["value"] for r in results["results"]}
        weka = max(float(run["cv10_acc_pct"]) for run in runs if run["table"] == source.name)
        lines.append([weka, *(ours[name] for name in names)])
        print(f"| {table} |", " | ".join(f"{value:.1f}" for value in lines[-1]), "|", flush=True)
    print("| mean |", " | ".join(f"{mean(column):.2f}" for column in zip(*lines, strict=True)), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
