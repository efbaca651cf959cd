"""From a model's own probabilities to the reported ones and to a verdict."""

from dataclasses import dataclass

import numpy as np

from medclf.core.verdicts import call
from medclf.learn.calibration import calibrated


@dataclass(frozen=True)
class Decision:
    """Calibration and threshold. A model that puts verdicts in words is given one, and follows it.

    The methods take `(n, classes)` probabilities of the model itself, for the classes in `known`.
    """

    classes: np.ndarray
    known: np.ndarray  # those of the classes that the model was trained on
    threshold: float | None = None
    healthy: int | None = None
    calibration: np.ndarray | None = None

    @classmethod
    def likeliest(cls, classes: np.ndarray) -> Decision:
        """That of a model on its own."""
        return cls(classes, classes)

    def probabilities(self, own: np.ndarray) -> np.ndarray:
        """The probabilities as they are reported, for all classes."""
        full = np.zeros((len(own), len(self.classes)))
        full[:, np.searchsorted(self.classes, self.known)] = own
        return full if self.calibration is None else calibrated(full, self.calibration)

    def names(self, own: np.ndarray) -> np.ndarray:
        """The verdicts."""
        return self.classes[call(self.probabilities(own), self.threshold, self.healthy)]

    def __str__(self) -> str:
        if self.threshold is None or self.healthy is None:
            return "the likeliest class"
        healthy, *others = np.roll(self.classes, -self.healthy)
        ill = f"'{others[0]}'" if len(others) == 1 else "the likeliest disease"
        return f"{ill} from a risk of {self.threshold:.3g} upwards, else '{healthy}'"


def default_threshold(share: float) -> float | None:
    """The share of disease where that is the rarer outcome; else none, for the likeliest class.

    With true probabilities, it gives the highest sum of sensitivity and specificity.
    """
    return float(share) if 0 < share < 0.5 - 1e-9 else None
