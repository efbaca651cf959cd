"""The `load` function: a model as a scikit-learn classifier."""

from typing import Any

from medclf.core.options import Options, PathLike
from medclf.study.classifier import FittedModel
from medclf.study.models import model_of


def load(model: PathLike, **options: Any) -> FittedModel:
    """A model file, or the result of `train`, as a fitted classifier that takes frames."""
    return FittedModel(model_of(model, Options.only(options)))
