"""The search for patients on synthetic rows and pictures: seconds, and peak memory."""

import tracemalloc

import numpy as np
import polars as pl
from harness import Row, best_time

from medclf.core.dataset import FINGERPRINT, KEY, numbered_columns
from medclf.core.fingerprints import fingerprints
from medclf.study.clues import Clues
from medclf.study.people import find_people


def clues(kind, count):
    rng = np.random.default_rng(0)
    who = np.arange(count) // 5
    X = rng.normal(size=(count, 28))[who] + 0.3 * rng.normal(size=(count, 28))
    y = rng.integers(2, size=count)[who]
    rows = pl.DataFrame({"id": np.arange(count).astype(str)})
    if kind == "pictures":
        pixels = rng.integers(256, size=(count, 24, 24), dtype=np.uint8)
        prints = [text for part in np.array_split(pixels, 100) for text in fingerprints(part)]
        paths = [f"{'ab'[y[at]]}/site2/LIDC-{w:05}_slice{at % 5}" for at, w in enumerate(who)]
        rows = pl.DataFrame({"id": paths, "meta_digest": paths, FINGERPRINT: prints})
    else:
        X[:, :8] = np.rint(10 * X[:, :8])
    if kind == "rows with a key":
        keys = [f"H{w % 7}-{w}/v{at % 5}" for at, w in enumerate(who)]
        rows = rows.with_columns(pl.Series(f"{KEY}Akte", keys))
    own = kind != "pictures"
    return lambda: Clues(rows=rows, X=X, columns=numbered_columns(28), y=y, users_columns=own)


def run():
    for kind in ("rows with a key", "rows in runs", "pictures"):
        for count in (3_000, 100_000):
            fresh = clues(kind, count)
            tracemalloc.start()
            assert find_people(fresh()).people.known
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            task = f"Finding the patients of {count:,} {kind} ({peak:.0f} MB of arrays)"
            yield Row(task, best_time(lambda fresh=fresh: find_people(fresh())))
