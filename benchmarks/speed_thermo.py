"""Rule mining against a NumPy loop, and whole fits from 3,290 to 100,000 exams, on one core."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from harness import Row, best_time, data_folder
from threadpoolctl import threadpool_limits

from medclf.learn.catalog import make_model
from medclf.thermo.functions import measure
from medclf.thermo.informativeness import Measure
from medclf.thermo.library import library
from medclf.thermo.mining import any_intervals, half_lines
from medclf.thermo.organ import Organ
from medclf.thermo.sensors import recognise

MODELS = ("thermo-rules", "thermo-score")


def real_exams():
    path = data_folder() / "thermo" / "breast.csv"
    names = path.read_text().partition("\n")[0].split(",")
    headers, table = (
        recognise(names, Organ.of("breast")),
        np.loadtxt(path, delimiter=",", skiprows=1),
    )
    X = table[:, [headers.position[site] for site in headers.sensors.sites]]
    return headers.sensors, X, table[:, names.index("Cancer")] == 1


def enlarged(X, ill, count):
    """Synthetic exams: real ones drawn again, with noise of 0.1 °C."""
    rng = np.random.default_rng(0)
    rows = rng.integers(len(X), size=count)
    return (X[rows] + rng.normal(0, 0.1, (count, X.shape[1]))).round(1), ill[rows]


def numpy_loop(extremes, ill):
    """One sort and one cumulative sum for each function and direction. It is handed each exam's
    further side, and scores no cut, both of which our time includes."""
    for values in extremes:
        np.cumsum(ill[np.argsort(values)])


def mining(functions, sensors, X, ill, repeats):
    values = measure(functions, sensors, X)
    extremes = [(sign * sides).min(axis=0) / 100 for sides in values for sign in (1, -1)]
    half_lines(values, ill, Measure())  # loads the kernel
    return Row(
        f"Thermometry: best half-lines of {len(functions)} functions, {len(X):,} exams",
        best_time(lambda: half_lines(values, ill, Measure()), repeats),
        best_time(lambda: numpy_loop(extremes, ill), repeats),
        "NumPy sort and cumulative sum",
        5,
    )


def large_fit(name):
    """Seconds, and the process's peak memory in GB."""
    X, ill = enlarged(*real_exams()[1:], 100_000)
    with threadpool_limits(1):
        seconds = best_time(lambda: make_model(name).fit(X, ill), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e6)


def run():
    sensors, X, ill = real_exams()
    functions = library(sensors)
    values, size = measure(functions, sensors, X), f"{len(X):,} exams"
    with threadpool_limits(1):
        rows = [
            mining(functions, sensors, X, ill, 5),
            Row(
                f"Thermometry: best intervals with two ends, {size}",
                best_time(lambda: any_intervals(values, ill, Measure())),
            ),
        ]
        for name in MODELS:
            seconds = best_time(lambda name=name: make_model(name).fit(X, ill), 2)
            rows.append(Row(f"Thermometry: fit `{name}`, {size}", seconds))
    for name in MODELS:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak = pool.submit(large_fit, name).result()
        task = f"Thermometry: fit `{name}`, 100,000 synthetic exams"
        rows += [Row(task, seconds), Row(f"{task}, peak memory", peak, unit="GB")]
    for count in (10_000, 100_000):
        rows.append(mining(functions, sensors, *enlarged(X, ill, count), 1))
    return rows
