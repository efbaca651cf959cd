"""The sentences of the methods that say how scores and intervals were computed."""

from collections.abc import Iterator

from medclf.assess.evaluation import Study
from medclf.assess.intervals import REPLICATES
from medclf.assess.sites import HALF_WEIGHT, LEAST_SITES


def on_scores(study: Study) -> Iterator[str]:
    """How the folds' predictions became scores."""
    division, unit = study.division, "patient" if study.has_patients else "row"
    if division.kind == "leave-out":
        yield (
            "Each score was computed within each group left out, and averaged with the weight "
            f"n / (n + {HALF_WEIGHT}) for a group of n {unit}s."
        )
    elif len(division.folds) > 1:
        if any(fold.companions.size for fold in division.folds):
            yield (
                f"Where the test side lacked a class, a {unit} of that class was held out too, so "
                "that the training side did not hint at the tested label; such companions "
                "counted for the AUC alone."
            )
        if division.kind == "patient":
            yield "Training rows were thinned at random to the same class sizes in every fold."
        yield (
            f"The AUC was computed over the pairs of samples of different {unit}s that one fitted "
            "model had scored, and the other scores on all test predictions together."
        ).replace("samples of different rows", "rows")


def on_intervals(study: Study) -> Iterator[str]:
    """How intervals, comparisons and calibration were found."""
    units, division = "patients" if study.has_patients else "rows", study.division
    if division.kind == "leave-out":
        yield (
            "The 95% intervals are Student's prediction intervals for the score that a new group "
            f"would find; none is given for a score that fewer than {LEAST_SITES} groups have."
        )
        units = "groups"
    else:
        inflation = study.best.scores.resampler.inflation
        allowance = (
            f", with the variance raised {inflation('auc'):.2f} times for the AUC and "
            f"{inflation():.2f} times for other scores, as the tested {units} also trained models"
        )
        yield (
            "The 95% intervals are Wilson's, for the effective sample size found from "
            f"{REPLICATES:,} bootstrap samples of {units}{allowance * bool(division.crossed)}."
        )
    if study.picked or study.rival:
        yield f"Differences have Student's interval, from the same {units} for both sides."
    if study.picked:
        yield (
            "Their p-values were adjusted for all pairs of candidates by the largest statistic. "
            "The best one's scores were corrected by repeating the choice in each bootstrap "
            f"sample, and estimating what its winner scores on the {units} left out."
        )
    yield (
        "The calibration slope is that of a logistic regression of the class on the predicted log "
        "odds, and the intercept that with the slope held at 1."
    )
