"""The scores by which the two challenges on lung sounds rank their entries."""

from medclf.core.metrics import Floats, Tally, ratio
from medclf.core.traits import Metric


def _shares(t: Tally, normal: int) -> tuple[Floats, Floats]:
    """The shares of other samples given their own class, and of normal samples called normal."""
    hits = t.hits[..., normal]
    sensitivity = ratio(t.hits.sum(axis=-1) - hits, t.others[..., normal])
    return sensitivity, ratio(hits, t.actual[..., normal])


def icbhi_score(t: Tally, normal: int) -> Floats:
    """The mean of sensitivity and specificity."""
    sensitivity, specificity = _shares(t, normal)
    return (sensitivity + specificity) / 2


def sprsound_score(t: Tally, normal: int) -> Floats:
    """The mean of their arithmetic and their harmonic mean."""
    sensitivity, specificity = _shares(t, normal)
    mean = (sensitivity + specificity) / 2
    return (mean + sensitivity * specificity / (mean + (mean == 0))) / 2


SCORES = {
    "icbhi_score": Metric(
        "ICBHI score",
        icbhi_score,
        "The mean of the share of normal sounds called normal and the share of the others given "
        "their own class.",
    ),
    "sprsound_score": Metric(
        "SPRSound score",
        sprsound_score,
        "The mean of the ICBHI score and the harmonic mean of its two shares, so it falls faster "
        "when one of them is low.",
    ),
}
