"""Whether the scores of every protocol are unbiased, and how often their 95% intervals cover.

    python benchmarks/accuracy_intervals.py [--studies 1000] [--only WORDS] [--jobs N]

Each synthetic study is divided and scored by medclf's own code. Its model is logistic regression
with medclf's default penalty and threshold, fitted in all folds at once to keep a study at a few
milliseconds. The classes are Gaussian, so the true score of a fitted model is known exactly.

The truth is the score, on new patients, of the model that a user would keep: that of all rows, or
under a single hold-out the one tested. With sites the interval is for what a new site would
find with that model, so such a site is drawn and tested.
"""

import argparse
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy.special import expit, ndtr

from medclf.assess.comparison import best_of
from medclf.assess.protocols import divide
from medclf.assess.scorer import Scorer
from medclf.assess.scoring import Outcome, Predictions
from medclf.assess.settings import Protocol
from medclf.core import metrics
from medclf.core.dataset import Dataset

METRICS = ("auc", "balanced_accuracy", "sensitivity", "mcc")
OUTCOME = Outcome(("healthy", "ill"), 1)
SIGNALS = {"no": 0.0, "weak": 0.7, "good": 1.6}  # the best possible AUC: 0.50, 0.69, 0.87
STUDIES_A_COHORT = 10  # these share labels and folds, and differ in their measurements


class World(NamedTuple):
    """Where studies come from. Half of the noise in a patient's rows is common to them."""

    patients: int
    ill: float
    columns: int
    most_rows: int = 1
    sites: int = 1


WORLDS = {
    "small": World(60, 0.5, 4),
    "rows": World(80, 0.35, 10, most_rows=6),
    "rare": World(250, 0.08, 6),
    "wide": World(120, 0.5, 20),
}
SITE_WORLDS = {
    "4 sites": World(600, 0.4, 6, sites=4),
    "8 sites": World(600, 0.4, 6, most_rows=3, sites=8),
    "6 sites, rare": World(1200, 0.1, 6, sites=6),
}
PROTOCOLS = {
    "hold-out or test set": Protocol(holdout=0.3),
    "10 hold-outs": Protocol(holdout=0.2, repeats=10),
    "10 folds": Protocol(folds=10),
    "10 folds, 3 times": Protocol(folds=10, repeats=3),
    "each patient": Protocol(folds="patient"),
    "best of 6": Protocol(folds=10),
}


class Sites(NamedTuple):
    """Each site's share of disease, how far its classes lie apart, and its offset."""

    ill: np.ndarray
    signal: np.ndarray
    offset: np.ndarray


def draw_shares(random, world, count):
    odds = np.log(world.ill / (1 - world.ill))
    return expit(odds + (world.sites > 1) * random.uniform(-1.2, 1.2, count))


def draw_sites(random, world, signal, ill):
    varying = (world.sites > 1) * random.normal(size=(2, len(ill)))
    return Sites(ill, signal * (1 + 0.3 * varying[0]), 0.4 * varying[1])


def site_sizes(world):
    """The largest site has five times the patients of the smallest."""
    sizes = np.geomspace(1, 5, world.sites)
    return np.round(world.patients * sizes / sizes.sum()).astype(int)


def cohort(random, world):
    """A data set without measurements, each row's site and class, and the sites' shares."""
    sizes = site_sizes(world)
    site, shares = np.repeat(np.arange(world.sites), sizes), draw_shares(random, world, len(sizes))
    groups = np.repeat(np.arange(len(site)), random.integers(1, world.most_rows + 1, len(site)))
    truth = (random.random(len(site)) < shares[site]).astype(int)[groups]
    data = Dataset(
        X=np.empty((len(groups), 0)),
        columns=(),
        rows=pl.DataFrame({"meta_site": site[groups]}),
        y=np.array(OUTCOME.classes)[truth],
        groups=groups,
        classes=OUTCOME.classes,
    )
    return data, site[groups], truth, shares


def fit(design, truth, trained):
    """Logistic regression for each row of `trained` (models, n), by Newton's method.

    Gives the coefficients (models, terms), the constant first, and the log odds of the thresholds.
    """
    terms = design.shape[1]
    penalty = np.r_[0.0, np.ones(terms - 1)]
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    share = trained @ truth / trained.sum(axis=1)
    coef = np.zeros((len(trained), terms))
    coef[:, 0] = odds = np.log(share / (1 - share))
    for _ in range(50):
        p = expit(coef @ design.T)
        gradient = (trained * (truth - p)) @ design - penalty * coef
        hessian = ((trained * p * (1 - p)) @ products).reshape(-1, terms, terms) + np.diag(penalty)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        coef += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        if np.abs(step).max() < 0.02:  # the next would be under 0.001
            break
    return coef, np.minimum(odds, 0)


def true_scores(coef, threshold, direction, sites):
    """A model's scores at each site: (metrics, sites)."""
    length, along = np.linalg.norm(coef[1:]), coef[1:] @ direction
    healthy = coef[0] + along * sites.offset - threshold
    sensitivity, fall_out = ndtr((healthy + along * sites.signal) / length), ndtr(healthy / length)
    called = sites.ill * sensitivity + (1 - sites.ill) * fall_out
    scale = np.sqrt(sites.ill * (1 - sites.ill) / np.maximum(called * (1 - called), 1e-12))
    auc = ndtr(along * sites.signal / length / np.sqrt(2))
    gap = sensitivity - fall_out
    return np.array([auc, (1 + gap) / 2, sensitivity, gap * scale])


def simulate(name, world, signal, studies, seed=0):
    """For each study: the truth, value, low and high of each metric, by what they are of."""
    random = np.random.default_rng([seed, *name.encode(), world.patients, int(10 * signal)])
    protocol = PROTOCOLS.get(name, Protocol(leave_out="site"))
    candidates = 6 if name.startswith("best") else 1
    direction = np.ones(world.columns) / np.sqrt(world.columns)
    found = {}
    for study in range(studies):
        if study % STUDIES_A_COHORT == 0:
            data, site, truth, shares = cohort(random, world)
            division = divide(protocol, data, seed=study)
            scorer = Scorer(data, division, OUTCOME, seed=0)
            trained = np.zeros((len(division.folds) + 1, len(data)))
            for row, fold in zip(trained, division.folds, strict=False):
                row[fold.train] = 1
            trained[-1] = 1 if len(division.folds) > 1 else trained[0]
            models, tested = scorer.whole.model_numbers, scorer.whole.tested
        sites = draw_sites(random, world, signal, shares)
        new = draw_sites(
            random, world, signal, draw_shares(random, world, 1 + 499 * (world.sites > 1))
        )
        common, tried = noise(random, world, data.groups), []
        for _ in range(candidates):  # each measures the same things, with some noise of its own
            X = common if candidates == 1 else (common + noise(random, world, data.groups)) / 2**0.5
            X = X + np.outer(sites.offset[site] + sites.signal[site] * truth, direction)
            design = np.column_stack([np.ones(len(X)), X])
            coef, thresholds = fit(design, truth, trained)
            odds = np.vecdot(coef[models], design[tested])
            called = (odds >= thresholds[models]).astype(int)
            scores = scorer(Predictions(scorer.truth, called, expit(np.outer(odds, [-1, 1]))))
            tried.append((scores, true_scores(coef[-1], thresholds[-1], direction, new)))
        reported = dict(results(name, tried))
        if world.sites > 1:
            observed = at_new_site(random, world, signal, direction, coef[-1], thresholds[-1])
            reported["a new site's true score"] = reported[name]
            reported[name] = [
                (o, *row[1:]) for o, row in zip(observed, reported[name], strict=True)
            ]
        for subject, rows in reported.items():
            found.setdefault(subject, []).append(rows)
    return {subject: np.array(rows) for subject, rows in found.items()}


def at_new_site(random, world, signal, direction, coef, threshold):
    """The scores that one more site, of a size like the others', finds with a model."""
    patients = random.choice(site_sizes(world))
    site = draw_sites(random, world, signal, draw_shares(random, world, 1))
    groups = np.repeat(np.arange(patients), random.integers(1, world.most_rows + 1, patients))
    truth = (random.random(patients) < site.ill).astype(int)[groups]
    X = noise(random, world, groups) + np.outer(site.offset + site.signal * truth, direction)
    odds = coef[0] + X @ coef[1:]
    sums = metrics.tally(truth, odds >= threshold, expit(np.outer(odds, [-1, 1])), 0 * truth, 1)
    return [float(OUTCOME.headline(name, metrics.Tally(*sums[:, 0]))) for name in METRICS]


def noise(random, world, groups):
    own = random.normal(size=(len(groups), world.columns))
    return (own + random.normal(size=own.shape)[groups]) / np.sqrt(2)


def results(name, tried):
    """What one study reports, with the truths."""
    best = int(np.argmax([scores.value("auc") for scores, _ in tried]))
    scores, truths = tried[best]
    estimates = [scores.estimate(metric) for metric in METRICS]
    if len(tried) > 1:
        estimates = best_of([own for own, _ in tried], "auc", METRICS).values()
        first, second = tried[:2]
        differences = [first[0].less(second[0], metric) for metric in METRICS]
        yield "difference of two", table((first[1] - second[1])[:, 0], differences)
    yield name, table(truths[:, 0], estimates)
    if hasattr(scores, "of_mean"):
        yield "mean over sites", table(truths.mean(axis=1), map(scores.of_mean, METRICS))


def table(truths, estimates):
    return [(truth, e.value, e.low, e.high) for truth, e in zip(truths, estimates, strict=True)]


def summary(rows):
    """Bias, and coverage in % of the studies that gave an interval, for each metric."""
    truth, value, low, high = np.moveaxis(rows, -1, 0)
    covered = ((low <= truth) & (truth <= high)).sum(axis=0) / np.isfinite(low + truth).sum(axis=0)
    return np.nanmean(value - truth, axis=0), 100 * covered


def main(studies, only, jobs):
    cases = [*product(PROTOCOLS, WORLDS, SIGNALS), *product(["a new site"], SITE_WORLDS, SIGNALS)]
    cases = [case for case in cases if all(word in " ".join(case) for word in only)]
    worlds, totals = WORLDS | SITE_WORLDS, {}
    done = Parallel(jobs, return_as="generator")(
        delayed(simulate)(name, worlds[world], SIGNALS[signal], studies)
        for name, world, signal in cases
    )
    print("| Bias, and coverage in % | World | Signal |", " | ".join(METRICS), "|")
    for (_, world, signal), found in zip(cases, done, strict=True):
        for subject, rows in found.items():
            totals.setdefault(subject, []).append(figures := summary(rows))
            cells = (f"{bias:+.3f}, {covered:.1f}" for bias, covered in zip(*figures, strict=True))
            print(f"| {subject} | {world} | {signal} |", " | ".join(cells), "|", flush=True)
    print(f"\n| {studies} studies a case | Largest bias | Coverage, % | Mean | Within 92 to 98 |")
    for subject, figures in totals.items():
        bias, covered = np.moveaxis(figures, 1, 0).reshape(2, -1)
        inside = np.count_nonzero((covered >= 92) & (covered <= 98))
        print(
            f"| {subject} | {bias[np.abs(bias).argmax()]:+.3f} | {covered.min():.1f} to "
            f"{covered.max():.1f} | {covered.mean():.1f} | {inside} of {len(covered)} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--only", nargs="*", default=[], help="words of the cases to run")
    parser.add_argument("--jobs", type=int, default=-1)
    main(**vars(parser.parse_args()))
