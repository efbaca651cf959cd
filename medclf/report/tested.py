"""Finding a model's score among the reports that `evaluate` has written."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from medclf.core.errors import InputError
from medclf.core.recipe import Record
from medclf.core.settings import Json
from medclf.io.recipes import as_json, read_recipe
from medclf.study.models import Model

_METRICS = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}
_RANKS = {"external": 2, "test": 1}  # a test of the model itself goes before one of its recipe
_PROTOCOLS = {
    "external": "This model was tested on an external set of {size}",
    "test": "This model was tested on a separate set of {size}",
    "split": "Its method was tested on a test split of {size}",
    "holdout": "Its method was tested on {size} set aside from its training data",
}
_OTHERWISE = "Its method was cross-validated on the {size} of its training data"


class Scores(NamedTuple):
    """What one report found, as a sentence for each of a model's labels."""

    folder: Path
    sentences: dict[str, str]
    rank: tuple[int, float]  # of several reports, the highest is stated


def found_scores(model: Model, places: Iterable[Path]) -> Scores | None:
    """Of the reports in these folders that tested the model: the strictest, then the latest."""
    found = []
    for path in (path for place in places for path in sorted(place.glob("*/metrics.json"))):
        with suppress(InputError):  # another program's folder, or an unfinished one
            found.append(scores_in(path.parent, model))
    return max(filter(None, found), key=lambda scores: scores.rank, default=None)


def scores_in(folder: Path, model: Model) -> Scores | None:
    """The model's scores, if the report tested it, or its recipe on the data it was trained on."""
    recipe = read_recipe(folder)
    if not recipe or recipe.last.command != "evaluate":
        return None
    several = len(model.pipelines) > 1
    try:
        if (place := _place(recipe.last, model)) is None:
            return None
        sentences = {}
        for number, label in enumerate(model.pipelines, 1):
            (path,) = folder.glob(f"{number}-*/metrics.json" if several else "metrics.json")
            record = json.loads(path.read_bytes())
            sentences[label] = _in_words(record, place)
        rank = _RANKS.get(record["protocol"]["kind"], 0), path.stat().st_mtime
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"The report {folder} is damaged. Run `medclf evaluate` again.") from error
    return Scores(folder, sentences, rank)


def _place(tested: Record, model: Model) -> int | None:
    """The number of the model's result in the report."""
    if "model" in tested.inputs:
        return 0 if tested.inputs["model"].hash == model.digest else None
    if not model.record or _data(tested) != _data(model.record.last):
        return None
    set_aside = {tested.settings.get("leave_out"), tested.settings.get("against")}
    if any(column.name in set_aside for column in model.columns):  # tested without that predictor
        return None
    plans = [plan | {"seed": model.plan.seed} for plan in tested.settings["plans"]]
    own = as_json(model.plan.record())
    return plans.index(own) if own in plans else None


def _data(record: Record) -> tuple[Json, Json]:
    return {role: given.hash for role, given in record.inputs.items()}, record.reading


def _in_words(record: Json, place: int) -> str:
    protocol, result = record["protocol"], record["results"][place]
    # The best of several is flattered by being picked, which the headline corrects.
    metrics = record.get("headline", {}) if result["rank"] == 1 else {}
    metrics = result["metrics"] | metrics
    size = f"{protocol['samples']:,} rows"
    if protocol["patients"]:
        size = f"{protocol['patients']:,} patients"
    names = _METRICS if record["positive"] else {"auc": "AUC", "accuracy": "accuracy"}
    scores = [
        f"{title} {score['value']:.2f}"
        + ("" if score["low"] is None else f" ({score['low']:.2f} to {score['high']:.2f})")
        for name, title in names.items()
        if (score := metrics[name])["value"] is not None
    ]
    how = _PROTOCOLS.get(protocol["kind"], _OTHERWISE).format(size=size)
    text = f"{how}: {', '.join(scores)}, with 95% intervals."
    if (count := len(record["results"])) > 1:
        text += f" It was one of {count} models that were compared there."
    if not protocol["patients"]:
        text += " Rows were taken to be of different patients."
    return text
