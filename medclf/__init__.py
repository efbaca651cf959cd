"""From medical data to a classifier and a score that holds on new patients.

One function a command. Each returns an `Output`, which the next one takes as its input:

    table = medclf.features("rois")
    model = medclf.train(table, model="svm")
    report = medclf.evaluate(model)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from medclf.core.errors import InputError, MedclfError, UsageError
from medclf.core.version import __version__

if TYPE_CHECKING:
    from medclf.jobs.describe import describe
    from medclf.jobs.evaluate import evaluate
    from medclf.jobs.features import features
    from medclf.jobs.predict import predict
    from medclf.jobs.reduce import reduce
    from medclf.jobs.rois import rois
    from medclf.jobs.scalogram import scalogram
    from medclf.jobs.thermo_rules import thermo_rules
    from medclf.jobs.tour import demo
    from medclf.jobs.train import train

__all__ = [
    "InputError",
    "MedclfError",
    "UsageError",
    "__version__",
    "demo",
    "describe",
    "evaluate",
    "features",
    "predict",
    "reduce",
    "rois",
    "scalogram",
    "thermo_rules",
    "train",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import a job when it is first asked for."""
        if name not in __all__:
            raise AttributeError(f"module 'medclf' has no attribute '{name}'")
        module = "tour" if name == "demo" else name
        return getattr(import_module(f"medclf.jobs.{module}"), name)
