"""Which items of two reporting guidelines a report has material for.

Item numbers are those of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378) and of CLAIM's 2024
update (Tejani et al., Radiology: Artificial Intelligence, doi:10.1148/ryai.240300).
"""

from collections.abc import Container
from typing import NamedTuple

from medclf.assess.evaluation import Study


class Item(NamedTuple):
    """A topic, its item numbers in each guideline, and the section that covers it, if any."""

    topic: str
    tripod: str
    claim: str
    section: str = ""


_ALWAYS = (
    Item("Preparation of the data and the predictors", "7, 12b", "9", "Methods"),
    Item("Missing values", "11", "12", "Methods"),
    Item("How the data was divided, and at what level", "12a", "19, 20, 32", "Methods"),
    Item("The model, its training and its selection", "12c, 12g", "22, 24–27", "Methods"),
    Item("Class imbalance; outputs and thresholds", "13, 15", "", "Methods"),
    Item("Software", "", "23", "Methods"),
    Item("Measures of performance and uncertainty", "12e", "28, 29", "Methods"),
    Item("Numbers analysed, by outcome", "21", "", "Performance"),
    Item("Performance with intervals", "23a", "37, 38", "Performance"),
    Item("Cases that the model got wrong", "", "39", "Worst errors"),
)
_AUTHOR = (
    Item("Title, abstract, background and aims", "1–4", "1–4, 6"),
    Item("Design, sources, dates, setting and eligibility", "5, 6, 16", "5, 7, 8, 10"),
    Item("De-identification; how predictors were acquired", "9", "11, 13"),
    Item("The reference standard and who set it", "8", "14–18"),
    Item("Why the sample has this size", "10", "21"),
    Item("Fairness; updating of the model", "12f, 14, 24", ""),
    Item("Flow of participants", "20a", "35"),
    Item("Ethics, funding, protocol, registration, patient involvement", "17–19", "34, 42, 44"),
    Item("Access to the model, code and data", "18e, 18f, 22", "43"),
    Item("Interpretation, limitations and use in practice", "25–27", "40, 41"),
)


def checklist(study: Study, tables: Container[str]) -> list[Item]:
    """Items that this report speaks to, then those that only the author can answer."""
    grouped = study.division.kind == "leave-out" or any(c.strata for c in study.audits.confounders)
    explained = bool(study.importance or study.best.fits[0].description)
    depends = (
        (
            Item("Robustness; performance across sites or groups", "12d, 23b", "30", "Audits"),
            grouped,
        ),
        (
            Item("Characteristics of participants", "20b", "36", "Patients"),
            "characteristics" in tables,
        ),
        (Item("What the model relies on", "", "31", "Models"), explained),
        (Item("Testing on external data", "", "33", "Methods"), study.division.kind == "external"),
    )
    answered = [item for item, done in depends if done]
    left = [item._replace(section="") for item, done in depends if not done]
    return [*_ALWAYS, *answered, *left, *_AUTHOR]
