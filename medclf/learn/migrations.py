"""Bringing the stored estimators of a format-1 model up to date; see `state` for the tree."""

from typing import Any

from medclf.learn.pipeline import Pipeline
from medclf.learn.pooling import Pooling

_NETWORKS = ("dfnn", "cnn", "light-cnn", "transfer")

# For each estimator, the old and new names of its fitted attributes and its torch buffers.
RENAMED = {
    "encoder": {"centre_": "offset_", "spread_": "scale_"},
    "forest": {"slants_": "discriminants_"},
    **{name: {"moved_": "trainable_", "spread": "std"} for name in _NETWORKS},
}
_NORMAL_NAMES = ("normal", "healthy", "benign", "negative")
_DOUBLED_BRIER = ("tuned", "auto", "rfe")  # their `scores_` ran from 0 to 2


def upgrade_verdicts(pipeline: Pipeline, mixed_levels: list[str]) -> None:
    """Give an opened pipeline of format 1 the rules by which it gave its verdicts then."""
    named = [at for at, name in enumerate(pipeline.classes_) if name.lower() in _NORMAL_NAMES]
    positive = pipeline.positive_index
    pipeline.healthy_ = next(iter(named), None) if positive is None else 1 - positive
    pipeline.cautious, pipeline.ranges_ = False, None
    worst = Pooling("worst", pipeline.threshold_, pipeline.healthy_)
    pipeline.poolings_ = {} if worst.healthy is None else dict.fromkeys(mixed_levels, worst)


def upgrade(tree: Any, estimator: str = "") -> Any:
    """The JSON tree of a format-1 model, as it would be stored today."""
    if isinstance(tree, list):
        return [upgrade(branch, estimator) for branch in tree]
    if not isinstance(tree, dict):
        return tree
    if "fitted" in tree:
        estimator = tree.get("estimator", estimator)
    names = RENAMED.get(estimator, {})
    tree = {names.get(key, key): upgrade(branch, estimator) for key, branch in tree.items()}
    if estimator in _NETWORKS[1:] and "fitted" in tree:  # photos were stretched; none was odd
        tree["params"]["dict"]["crop"], tree["fitted"]["dict"]["usual_"] = False, None
    if estimator == "light-cnn" and "fitted" in tree:  # it had only the published layers
        tree["params"]["dict"]["plain"] = True
    if estimator in _DOUBLED_BRIER and "scores_" in tree:
        tree["scores_"] = [score / 2 for score in tree["scores_"]]
    return tree
