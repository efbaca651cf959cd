"""Whether a study is large enough for the number of its predictors."""

from dataclasses import dataclass

import numpy as np

from medclf.assess.protocols import Division
from medclf.assess.scoring import FEW_PATIENTS
from medclf.core.dataset import Dataset

ENOUGH_EVENTS = 10  # for each predictor: the usual rule of thumb for a regression


@dataclass(frozen=True)
class Events:
    """The patients of the smallest class, and the predictors that they must support."""

    name: str
    patients: int
    predictors: int  # a nominal column counts once for each value but the first

    @property
    def per_predictor(self) -> float:
        """Events per predictor."""
        return self.patients / self.predictors


def events_of(data: Dataset, division: Division) -> Events | None:
    """Among the patients that a model is trained on. Tiny classes beside larger ones are passed."""
    if not data.columns or not division.trains:
        return None
    rows = division.folds[0].train if division.kind == "split" else np.arange(len(data))
    y, people = data.y[rows], rows if data.persons is None else data.persons[rows]
    counts = sorted((len(np.unique(people[y == name])), str(name)) for name in np.unique(y))
    sizeable = [pair for pair in counts if pair[0] >= FEW_PATIENTS]
    patients, name = (sizeable if len(sizeable) > 1 else counts)[0]
    terms = sum(len(column.values) - 1 if column.values else 1 for column in data.columns)
    return Events(name, patients, max(terms, 1))
