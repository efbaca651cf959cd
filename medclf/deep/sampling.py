"""Which training samples make up an epoch, and in what order."""

from collections.abc import Callable

import numpy as np


def _by_root(sizes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Classes share the draws by the root of their sizes, and so do the finer labels of a class."""
    shares = np.sqrt(np.bincount(classes, sizes))
    within = np.sqrt(sizes) / np.bincount(classes, np.sqrt(sizes))[classes]
    return np.ceil(sizes.sum() * shares[classes] / shares.sum() * within - 1e-9)


# From the number of samples of each label, and its class, to the number drawn in one epoch.
SAMPLINGS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "none": lambda sizes, classes: sizes,
    "root": _by_root,
    "over": lambda sizes, classes: np.full_like(sizes, sizes.max()),
    "under": lambda sizes, classes: np.full_like(sizes, sizes.min()),
    "batches": lambda sizes, classes: np.full_like(sizes, np.ceil(sizes.mean())),
}


def log_draw_rates(targets: np.ndarray, classes: np.ndarray, sampling: str) -> np.ndarray:
    """For each output, the logarithm of how often a sample of its class is drawn in an epoch.

    By Bayes' rule, drawing adds just this to the logits that a network learns.

    >>> np.exp(log_draw_rates(np.array([0, 0, 0, 1]), np.arange(2), "over")).round(6)
    array([1., 3.])
    """
    labels, sizes = np.unique(targets, return_counts=True)
    rates = np.ones(len(classes))
    rates[labels] = SAMPLINGS[sampling](sizes, classes[labels]) / sizes
    return np.log(rates)


def epoch_batches(
    targets: np.ndarray, classes: np.ndarray, sampling: str, batch: int, *, epoch: int, seed: int
) -> np.ndarray:
    """Positions in `targets` for one epoch, as (steps, batch); a short last batch is left out.

    `targets` are outputs of the network, and `classes` holds the class of each output.
    Each class is drawn without replacement and reshuffled only when it runs out, so over the
    epochs no sample is drawn twice before all of its class were drawn once. With "batches" the
    classes take turns, which puts equal numbers of each into a batch.

    >>> epoch_batches(np.array([0, 0, 0, 1]), np.arange(2), "over", 2, epoch=0, seed=0).shape
    (3, 2)
    """
    labels, sizes = np.unique(targets, return_counts=True)
    counts, drawn = SAMPLINGS[sampling](sizes, classes[labels]), []
    for label, size, count in zip(labels, sizes, counts, strict=True):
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
