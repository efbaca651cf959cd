"""From medical data to a classifier and a score that holds on new patients.

One function a command. Each returns its result, which the next one takes as its input:

    table = medclf.features("rois")
    model = medclf.train(table, model="svm")
    report = medclf.evaluate(model)
"""

from typing import TYPE_CHECKING, Any

from medclf.core.catalog import register
from medclf.core.errors import InputError, MedclfError, UsageError
from medclf.core.version import __version__

register("medclf.learn")
register("medclf.texture")
register("medclf.ct")
register("medclf.sound")
register("medclf.thermo")
register("medclf.clinical")
register("medclf.photo")

if TYPE_CHECKING:
    from medclf.jobs.demo import demo
    from medclf.jobs.describe import describe
    from medclf.jobs.evaluate import evaluate
    from medclf.jobs.export import export
    from medclf.jobs.features import features
    from medclf.jobs.load import load
    from medclf.jobs.predict import predict
    from medclf.jobs.reduce import reduce
    from medclf.jobs.rois import rois
    from medclf.jobs.scalogram import scalogram
    from medclf.jobs.thermo_rules import thermo_rules
    from medclf.jobs.train import train

__all__ = [
    "InputError", "MedclfError", "UsageError", "__version__", "demo", "describe", "evaluate",
    "export", "features", "load", "predict", "reduce", "register", "rois", "scalogram",
    "thermo_rules", "train",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import a job when it is first asked for."""
        if name not in __all__:
            raise AttributeError(f"module 'medclf' has no attribute '{name}'")
        from medclf.commands import python_function

        return python_function(name)

    def __dir__() -> list[str]:
        return __all__
