"""ROC, precision-recall, calibration and decision curves, with pointwise 95% bands."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medclf.assess.intervals import Resampler, bounds
from medclf.core.metrics import Floats, ratio

_STEPS = 60  # thresholds from the scores of a class, and as many from those of the rest
_BAND_REPLICATES = 400


@dataclass(frozen=True)
class Curve:
    """Points of a curve, and the interval of each `y`."""

    x: Floats
    y: Floats
    low: Floats
    high: Floats


def _above(
    member: NDArray[np.bool_], score: Floats, thresholds: Floats, resampler: Resampler
) -> tuple[Floats, Floats]:
    """Members and others scoring at least each rising threshold: (replicates, thresholds) each."""
    bins = np.searchsorted(thresholds, score, side="right")
    members, others = (
        resampler.histogram(bins, len(thresholds) + 1, side, _BAND_REPLICATES)[:, :0:-1]
        for side in (member, ~member)
    )
    return members.cumsum(axis=1)[:, ::-1], others.cumsum(axis=1)[:, ::-1]


def _interpolate(grid: Floats, x: Floats, y: Floats) -> Floats:
    """Read each replicate's curve (a row of `x` and `y`) at the same positions."""
    return np.array([np.interp(grid, xs, ys) for xs, ys in zip(x, y, strict=True)])


def discrimination(
    member: NDArray[np.bool_], score: Floats, resampler: Resampler
) -> tuple[Curve, Curve]:
    """The ROC and the precision-recall curve of one class, given samples both in and out of it."""
    shares = np.linspace(0, 1, _STEPS)
    cuts = [np.quantile(score[side], shares, method="nearest") for side in (member, ~member)]
    thresholds = np.unique(np.concatenate([*cuts, [np.inf]]))
    tp, fp = (counts[:, ::-1] for counts in _above(member, score, thresholds, resampler))
    recall, fall_out = ratio(tp, tp[:, -1:]), ratio(fp, fp[:, -1:])
    patients = resampler.patients_in(member.astype(np.int64), 2)[1]
    inflation = resampler.inflation()

    # Where the curve rises straight up, the band at that fall-out spans the whole rise.
    low = bounds(_interpolate(fall_out[0] - 1e-9, fall_out, recall), patients, inflation)[1]
    high = bounds(_interpolate(fall_out[0] + 1e-9, fall_out, recall), patients, inflation)[2]
    roc = Curve(fall_out[0], recall[0], low, high)

    precision = ratio(tp, tp + fp)
    interpolated = _interpolate(recall[0, 1:], recall, np.nan_to_num(precision, nan=1.0))
    interpolated[0] = precision[0, 1:]
    true_positives = np.maximum(patients * recall[0, 1:], 1)
    return roc, Curve(recall[0, 1:], *bounds(interpolated, true_positives, inflation))


def trade_off(
    member: NDArray[np.bool_], probability: Floats, resampler: Resampler
) -> tuple[Curve, Curve]:
    """Sensitivity and specificity at each threshold."""
    thresholds = np.arange(101) / 100
    tp, fp = _above(member, probability, thresholds, resampler)
    others, members = resampler.patients_in(member.astype(np.int64), 2)
    return (
        Curve(thresholds, *bounds(ratio(tp, tp[:, :1]), members, resampler.inflation())),
        Curve(thresholds, *bounds(1 - ratio(fp, fp[:, :1]), others, resampler.inflation())),
    )


def net_benefit(
    member: NDArray[np.bool_], probability: Floats, resampler: Resampler
) -> tuple[Curve, Floats]:
    """The decision curve, and the net benefit of acting on everyone at the same thresholds.

    Net benefit at threshold t is (TP - FP t / (1 - t)) / n (Vickers and Elkin, 2006).
    """
    thresholds = np.arange(96) / 100
    tp, fp = _above(member, probability, thresholds, resampler)
    odds = thresholds / (1 - thresholds)
    benefit = (tp - fp * odds) / (tp + fp)[:, :1]
    moves = np.quantile(benefit[1:], [0.025, 0.975], axis=0) - benefit[0]
    low, high = benefit[0] + np.sqrt(resampler.inflation()) * moves
    return Curve(thresholds, benefit[0], low, high), member.mean() - (1 - member.mean()) * odds
