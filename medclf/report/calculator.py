"""`calculator.html`: a model of a table as one page that works offline."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from medclf.core.dataset import Column
from medclf.core.errors import InputError
from medclf.core.settings import Json
from medclf.core.version import __version__
from medclf.core.wording import percent
from medclf.io.values import LARGEST_NUMBER, MISSING, MISSING_NUMBER
from medclf.learn import reasons
from medclf.learn.forms import Field, Form, needed
from medclf.learn.pipeline import Pipeline
from medclf.report.html import render
from medclf.report.words import named_classes
from medclf.study.models import Model

MOST_FIELDS = 500
MOST_BYTES = 100_000_000
_LONGEST_DESCRIPTION = 12_000  # characters
_SERVED = "logistic, lasso, scorecard, c45, id3, forest, boosting, smo or ann"


def calculator(model: Model, scores: Mapping[str, str]) -> str:
    """The page. `scores` holds, by label, a sentence on how the model did when it was tested."""
    targets = [_target(model, name, pipeline) for name, pipeline in model.pipelines.items()]
    asked = sorted({index for target in targets for index in target["used"]})
    if len(asked) > MOST_FIELDS:
        raise InputError(
            f"{model.path} needs {len(asked):,} values of a patient, and a calculator takes at "
            f"most {MOST_FIELDS}. Train `--model lasso` or `--model scorecard`, which need few."
        )
    estimator, groups = model.pipeline.estimator, defaultdict[str, Json](dict)
    named = estimator.fields() if hasattr(estimator, "fields") else None
    fields = {}
    for index in asked:
        column = model.columns[index]
        field = named[index] if named else Field(column.name, unit=column.unit or "")
        fields[index] = groups[field.group][str(index)] = _field(field, column, index, model)
    data = {
        "width": len(model.columns),
        "fields": fields,
        "targets": targets,
        "gaps": ["", *MISSING, *MISSING_NUMBER],
        "largest": LARGEST_NUMBER,
        "reasons": {
            "most": reasons.MOST_REASONS,
            "share": reasons.LEAST_SHARE,
            "least": reasons.LEAST_EFFECT,
        },
    }
    script = _script(data)
    if len(script) > MOST_BYTES:
        raise InputError(
            f"The calculator would take {len(script) / 1e6:,.0f} MB, over the limit of "
            f"{MOST_BYTES / 1e6:.0f}. Train a smaller model, such as `--model boosting`."
        )
    return render(
        "calculator.html",
        title=f"Calculator for {', '.join(_subject(*each) for each in model.pipelines.items())}",
        about=f"Model: {model.plan.entry.summary}, trained on {model.trained_on}.",
        groups=groups,
        targets=[_shown(model, name, scores.get(name)) for name in model.pipelines],
        script=Markup(script),
        digest=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        version=__version__,
    )


def _script(data: Json) -> str:
    """The data is a JavaScript literal, as JSON lacks NaN and infinity."""
    literal = htmlsafe_json_dumps(_plain(data), json.dumps, separators=(",", ":"))
    folder = resources.files(__package__) / "templates"
    code = ((folder / name).read_text("utf-8") for name in ("forms.js", "calculator.js"))
    return "\n".join(['"use strict";', f"const MODEL = {literal};", *code])


def _plain(value: Any) -> Any:
    match value:
        case Form():
            return {"form": type(value).__name__, **_plain(vars(value))}
        case np.ndarray() | np.generic():
            return value.tolist()
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case tuple() if hasattr(value, "_asdict"):
            return _plain(value._asdict())
        case list() | tuple():
            return [_plain(item) for item in value]
    return value


def _target(model: Model, name: str, pipeline: Pipeline) -> Json:
    """What the script needs of one label."""
    forms = _forms(model, pipeline)
    used, ranges = needed(forms), pipeline.ranges_
    limits = vars(ranges).items() if ranges else ()
    return {
        "name": name,
        "classes": pipeline.classes_,
        "names": list(named_classes(name, pipeline.classes_).values()),
        "forms": forms,
        "used": sorted(range(len(model.columns)) if used is None else used),
        "own": reasons.gives_own_account(pipeline, model.columns),
        "positive": pipeline.positive_index,
        "threshold": pipeline.threshold_,
        "healthy": pipeline.healthy_,
        "ranges": {key.rstrip("_"): value for key, value in limits if key != "columns_"} or None,
    }


def _forms(model: Model, pipeline: Pipeline) -> list[Form]:
    if not model.columns:
        raise InputError(f"{model.path} reads pictures. A calculator is for a model of a table.")
    if model.keeps_rows:
        blended = model.plan.model == "auto"
        remedy = "`--param models=forest,extra,logistic,boosting`" if blended else _SERVED
        raise InputError(
            f"{model.path} consists of training rows, so the page would hand those patients' "
            f"values to everyone who gets it. Train it with {remedy} instead."
        )
    if not (forms := pipeline.as_forms()):
        what = " after ".join([model.plan.model, *[model.plan.reduce] * bool(model.plan.reducers)])
        raise InputError(f"A calculator cannot apply {what}. Train {_SERVED} instead.")
    return forms


def _field(field: Field, column: Column, index: int, model: Model) -> Json:
    ranges = model.pipeline.ranges_
    least, most = ranges.usual_[:, index] if ranges else (-np.inf, np.inf)
    varies = np.isfinite([least, most]).all()
    return {
        **field._asdict(),
        "name": f"{field.label} ({field.group.lower()})" if field.group else field.label,
        "values": column.values,
        "decimal": column.decimal,
        "thousands": column.thousands,
        "missing": [text.lower() for text in column.missing],
        "usual": f"{least:z.6g} to {most:z.6g} in training" if varies else "",
        "keyboard": "decimal" if least >= 0 else "text",  # a phone's number pad has no minus
    }


def _subject(name: str, pipeline: Pipeline) -> str:
    """The label column, or the classes where its name says nothing."""
    if name.lower() not in ("label", "class"):
        return name
    return " or ".join(pipeline.classes_) if len(pipeline.classes_) < 4 else name


def _shown(model: Model, name: str, score: str | None) -> Json:
    """What the page states of one label, whatever is entered."""
    pipeline = model.pipelines[name]
    threshold, healthy = pipeline.threshold_, pipeline.healthy_
    classes = list(named_classes(name, pipeline.classes_).values())
    rule, mark = "The verdict is the likeliest class.", None
    if threshold is not None and healthy is not None:
        rule = f"The verdict is {classes[healthy]} while the others together are under "
        rule += f"{percent(threshold)}, and else the likeliest of those."
        if len(classes) == 2:
            rule = f"The verdict is {classes[1 - healthy]} from {percent(threshold)} upwards."
            mark = threshold
    readable = reasons.gives_own_account(pipeline, model.columns)
    description = pipeline.describe_model() if readable else ""
    return {
        "name": name,
        "rule": rule,
        "mark": mark,
        "score": score or "No score on patients outside its training is known to this page.",
        "description": description if len(description) <= _LONGEST_DESCRIPTION else "",
    }
