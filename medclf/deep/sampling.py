"""Which training samples make up an epoch, and in what order."""

from collections.abc import Callable

import numpy as np

# From the size of each class to the number drawn from it in one epoch.
SAMPLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda sizes: sizes,
    "root": lambda sizes: np.ceil(sizes.sum() * np.sqrt(sizes) / np.sqrt(sizes).sum()),
    "over": lambda sizes: np.full_like(sizes, sizes.max()),
    "under": lambda sizes: np.full_like(sizes, sizes.min()),
    "batches": lambda sizes: np.full_like(sizes, np.ceil(sizes.mean())),
}


def log_draw_rates(targets: np.ndarray, sampling: str, outputs: int) -> np.ndarray:
    """For each output, the logarithm of how often a sample of its class is drawn in an epoch.

    By Bayes' rule, drawing adds just this to the logits that a network learns.

    >>> np.exp(log_draw_rates(np.array([0, 0, 0, 1]), "over", 2)).round(6)
    array([1., 3.])
    """
    labels, sizes = np.unique(targets, return_counts=True)
    rates = np.ones(outputs)
    rates[labels] = SAMPLINGS[sampling](sizes) / sizes
    return np.log(rates)


def epoch_batches(
    targets: np.ndarray, sampling: str, batch: int, *, epoch: int, seed: int
) -> np.ndarray:
    """Positions in `targets` for one epoch, as (steps, batch); a short last batch is left out.

    Each class is drawn without replacement and reshuffled only when it runs out, so over the
    epochs no sample is drawn twice before all of its class were drawn once. With "batches" the
    classes take turns, which puts equal numbers of each into a batch.

    >>> epoch_batches(np.array([0, 0, 0, 1]), "over", 2, epoch=0, seed=0).shape
    (3, 2)
    """
    labels, sizes = np.unique(targets, return_counts=True)
    drawn = []
    for label, size, count in zip(labels, sizes, SAMPLINGS[sampling](sizes), strict=True):
        members, start, stop = np.flatnonzero(targets == label), epoch * count, (epoch + 1) * count
        passes = range(int(start // size), int(-(-stop // size)))
        orders = [np.random.default_rng([seed, label, n]).permutation(members) for n in passes]
        drawn.append(np.concatenate(orders)[int(start % size) :][: int(count)])
    if sampling == "batches":
        order = np.stack(drawn, axis=1).ravel()
    else:
        order = np.random.default_rng([seed, epoch]).permutation(np.concatenate(drawn))
    batch = min(batch, len(order))
    return order[: len(order) // batch * batch].reshape(-1, batch)
