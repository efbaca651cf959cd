"""What a reader must know of a study, in sentences. They name no patient and no file."""

from collections.abc import Iterator
from typing import NamedTuple

from medclf.assess.evaluation import Study
from medclf.assess.scoring import Scores
from medclf.core.errors import abridge
from medclf.core.metrics import TITLES
from medclf.core.verdicts import NO_VERDICT
from medclf.report.words import class_names, count

_STRONG_AUC = 0.8
_FEW_PATIENTS = 5
_FEW_LOST = 0.03  # the share of samples of the training kind that may lose their verdict


class Finding(NamedTuple):
    """A sentence or two; a warning is a reason to doubt the scores."""

    text: str
    warning: bool = False


def study_findings(study: Study) -> list[Finding]:
    """The findings, warnings first."""
    parts = (_patients, _picking, _baseline, _leaks, _confounders, _giveaways, _copies, _doubts)
    found = [finding for part in (*parts, _cautions) for finding in part(study)]
    fitting = {text for result in study.results for fit in result.fits for text in fit.warnings}
    found += [Finding(text, warning=True) for text in sorted(fitting)]
    return sorted(found, key=lambda finding: not finding.warning)


def _against(alone: Scores, model: Scores) -> str:
    return " and ".join(
        f"{TITLES[name]} {alone.value(name):.2f} (the model: {model.value(name):.2f})"
        for name in ("balanced_accuracy", "auc")
    )


def _patients(study: Study) -> Iterator[Finding]:
    people = study.data.people
    yield Finding(people.sentence, warning=not people.known)
    if not study.division.checked:
        yield Finding(
            "The model came without the record of its training set, so overlap with it could not "
            "be checked: neither shared patients nor copies. The scores assume there is none.",
            warning=True,
        )


def _cautions(study: Study) -> Iterator[Finding]:
    """The reasons name values of single patients, so they stay in the tables of predictions."""
    best = study.best
    levels = {level.name: level.verdicts(best.fits) for level in study.levels}
    for unit, found in ({"sample": best.verdicts} | levels).items():
        lost, total = int((found.called == NO_VERDICT).sum()), len(found.called)
        kept = int((found.cautions != "").sum()) - lost
        parts = [f"{lost:,} got no verdict, which counts as a wrong one"] * bool(lost)
        parts += [f"{kept:,} got a verdict with a caution"] * bool(kept)
        if parts:
            yield Finding(
                f"Of {count(total, unit)} tested, {', and '.join(parts)}. The column `caution` of "
                "the predictions says why.",
                warning=lost > _FEW_LOST * total,
            )


def _confounders(study: Study) -> Iterator[Finding]:
    confounders = study.audits.confounders
    close = [confounder for confounder in confounders if confounder.close]
    for confounder in close:
        strong = confounder.alone.value("auc") >= _STRONG_AUC
        verdict = "nearly gives the label" if strong else "comes close to the model"
        text = (
            f"{confounder.name} alone {verdict}: {_against(confounder.alone, study.best.scores)}."
        )
        if confounder is close[0]:
            text += " The model may have learnt a confounder; see its scores inside each group."
        yield Finding(text, warning=True)
    if confounders and not close:
        names = abridge([confounder.name for confounder in confounders])
        yield Finding(f"No possible confounder comes close to the model alone ({names}).")


def _giveaways(study: Study) -> Iterator[Finding]:
    giveaways = study.audits.giveaways
    for name, scores in giveaways.items():
        yield Finding(
            f"The column {name} alone gives the label away: {_against(scores, study.best.scores)}. "
            "It was kept. If it is only known after the diagnosis, leave it out with --ignore.",
            warning=True,
        )
    if study.audits.predictors and not giveaways:
        yield Finding("No single predictor gives the label away.")


def _baseline(study: Study) -> Iterator[Finding]:
    scores, baseline = study.best.scores, study.baseline
    largest = list(class_names(study).values())[scores.confusion.sum(axis=1).argmax()]
    yield Finding(
        f"Always answering {largest} scores an accuracy of {baseline['accuracy'].value:.3f}; "
        f"the model scores {scores.estimate('accuracy')}."
    )
    if test := study.permutation:
        yield Finding(
            f"With the labels shuffled {count(len(test.scores), 'time')}, "
            f"{study.outcome.metrics[study.metric]} averaged "
            f"{sum(test.scores) / len(test.scores):.3f} and reached {max(test.scores):.3f} at "
            f"most: p = {test.p:.3g}."
        )


def _doubts(study: Study) -> Iterator[Finding]:
    corrected = study.picked if study.metric == "auc" else None
    if (auc := corrected or study.best.scores.estimate("auc")).low <= 0.5:
        which = "corrected AUC" if corrected else "AUC"
        yield Finding(f"The model is not shown to beat chance: its {which} is {auc}.", warning=True)
    unit = "patient" if study.has_patients else "sample"
    folds = len(study.division.folds) // study.division.repeats
    enough = folds if study.division.kind == "folds" else _FEW_PATIENTS
    patients = zip(class_names(study).values(), study.best.scores.patients.astype(int), strict=True)
    if rare := [f"{name} ({count(n, unit)})" for name, n in patients if n < enough]:
        yield Finding(
            f"Rare classes, with fewer than {enough} {unit}s tested: {abridge(rare)}. Their scores "
            "are uncertain or undefined, yet each counts in full in the means over classes.",
            warning=True,
        )


def _picking(study: Study) -> Iterator[Finding]:
    if not study.picked:
        return
    best, metric = study.best, study.outcome.metrics[study.metric]
    yield Finding(
        f"{best.candidate.title} is the best of {len(study.results)}, with {metric} "
        f"{best.scores.estimate(study.metric)}. A winner's own score flatters; for picking the "
        f"best, report {study.picked}."
    )
    worse = [r for r in study.results if r.comparison and r.comparison.p_adjusted < 0.05]
    yield Finding(
        f"Shown to be worse than it, by paired tests at an adjusted p < 0.05: {len(worse)} of "
        f"{len(study.results) - 1}."
    )


def _leaks(study: Study) -> Iterator[Finding]:
    if study.leaky:
        honest, leaky = (s.estimate(study.metric) for s in (study.best.scores, study.leaky))
        yield Finding(
            "Row-wise folds, with any reducer fitted on all rows, would have claimed "
            f"{study.outcome.metrics[study.metric]} {leaky} in place of {honest}. Do not report "
            "that."
        )


def _copies(study: Study) -> Iterator[Finding]:
    copies, pictures = study.audits.copies, study.data.people.copied_pictures
    if copies and not copies.repeated:
        yield Finding("No sample is a duplicate of another.")
    elif copies:
        text = f"Duplicates of an earlier sample: {copies.repeated:,} of {len(study.data):,}"
        if copies.conflicting:
            text += f", {copies.conflicting:,} with another label"
        if copies.across_folds:
            text += (
                f". Of these, {copies.across_folds:,} lie across the folds, as equal values were "
                "taken to come from different people. Remove them if they are copies."
            )
        else:
            text += ". Each was kept on the same side as its original."
        yield Finding(text, warning=True)
    if pictures:
        yield Finding(
            f"Pictures that are near-identical to another, perhaps flipped, resized or saved "
            f"again: {pictures:,}. Each was kept on the same side as its original.",
            warning=True,
        )
    elif pictures is not None:
        yield Finding("No picture is another one flipped, resized or saved again.")
