"""What was tested, in the words of a reader who has only the page."""

import re
from collections.abc import Iterable, Sequence

from medclf.assess.evaluation import Study
from medclf.core.catalog import STEPS
from medclf.core.dataset import Dataset
from medclf.core.recipe import Recipe
from medclf.core.traits import Traits

_SAYS_NOTHING = re.compile(r"[\W\d_]+|.|yes|no|true|false|pos(itive)?|neg(ative)?", re.IGNORECASE)
_TERMS = {
    "AUC": "The chance that a sample of the class gets a higher probability than one outside it. "
    "Guessing scores 0.5, and a perfect model 1.",
    "Sensitivity": "The share of the class that is found. Also called recall.",
    "Specificity": "The share of the others that is cleared. Fall-out is 1 less this.",
    "Precision": "The share of the samples given the class that truly have it.",
    "Balanced accuracy": "The mean sensitivity over the classes: a rare one counts in full.",
    "MCC": "The correlation between verdict and truth: 0 for guessing, 1 for no error.",
    "Brier score": "The mean squared error of the probabilities. Lower is better.",
}


def step_traits(study: Study, recipe: Recipe) -> list[Traits]:
    """What each step says, from the raw data to those that open the models' input."""
    traits = [settings.traits() for _, settings in recipe.stages]
    plans = {r.candidate.plan.entry.opens_with: r.candidate.plan for r in study.results}
    opened = (STEPS[name].Settings.of(plan.params) for name, plan in plans.items() if name)
    return [*traits, *(settings.traits() for settings in opened)]


def class_names(study: Study) -> dict[str, str]:
    """Each class as it is shown. One such as `1` or `yes` gets the name of its column."""
    return named_classes(study.data.target, study.outcome.classes)


def named_classes(target: str, classes: Iterable[str]) -> dict[str, str]:
    """`class_names`, for the classes of a label column."""
    target = "class" if target.lower() == "label" else target
    return {
        name: f"{target} = {name}" if _SAYS_NOTHING.fullmatch(name) else name for name in classes
    }


def question(study: Study, subject: str) -> str:
    """A sentence on what the models were asked to tell apart."""
    names, positive = class_names(study), study.data.positive
    where = f", in {subject}" if subject else ""
    if positive:
        other = next(shown for name, shown in names.items() if name != positive)
        return f"The task was to tell {names[positive]} from {other}{where}."
    return f"The task was to tell apart {listed(list(names.values()))}{where}."


def fitted_on(study: Study) -> str:
    """Which of the fitted models it is that the page shows."""
    if not study.division.trains:
        return "As saved"
    several = len(study.division.folds) > 1
    return f"As fitted to the training samples{' of the first fold' if several else ''}"


def count(number: int, noun: str) -> str:
    """A number with its noun.

    >>> count(1, "row"), count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(data: Dataset) -> str:
    """How many samples there are, and of how many patients. A guess is not stated as a fact."""
    noun = "presumed patient" if data.people.guessed else "patient"
    whose = f" of {count(data.patients, noun)}" if data.patients else ""
    return count(len(data), "sample") + whose


def listed(items: Sequence[str]) -> str:
    """Items in a sentence.

    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def glossary(study: Study, traits: Sequence[Traits]) -> dict[str, str]:
    """The scores, and the columns that describe the samples."""
    terms = _TERMS | {m.title: m.meaning for m in study.outcome.extra.values() if m.meaning}
    meanings = {name: text for each in traits for name, text in each.glossary.items()}
    for name in (confounder.name for confounder in study.audits.confounders):
        if name in study.data.rows.columns:
            text = meanings.get(name) or f"the data's column {name.removeprefix('meta_')}"
            terms[name] = f"{text[0].upper()}{text[1:].rstrip('.')}. No model saw it."
    return terms
