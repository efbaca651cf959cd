"""What a reader must know of a study, in sentences. They name no patient and no file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from medclf.assess.audits import PICTURES
from medclf.assess.evaluation import Study
from medclf.assess.scoring import FEW_PATIENTS, Scores
from medclf.assess.sites import LEAST_SITES, SiteScores
from medclf.assess.size import ENOUGH_EVENTS
from medclf.core.errors import abridge
from medclf.core.metrics import TITLES
from medclf.core.units import is_event
from medclf.core.verdicts import NO_VERDICT
from medclf.report.words import class_names, count

_STRONG_AUC = 0.8
_FEW_LOST = 0.03  # the share of samples of the training kind that may lose their verdict


class Finding(NamedTuple):
    """A sentence or two; a warning is a reason to doubt the scores."""

    text: str
    warning: bool = False


def study_findings(study: Study) -> list[Finding]:
    """The findings, warnings first."""
    scores = (_patients, _picking, _sites, _baseline, _rival, _calibration, _size, _leaks)
    audits = (_confounders, _giveaways, _copies, _not_run, _doubts, _cautions)
    found = [finding for part in (*scores, *audits) for finding in part(study)]
    fitting = {text for result in study.results for fit in result.fits for text in fit.warnings}
    found += [Finding(text, warning=True) for text in sorted(fitting)]
    return sorted(found, key=lambda finding: not finding.warning)


def _positive(study: Study) -> str:
    return class_names(study)[study.data.positive or ""]


def _against(alone: Scores, model: Scores) -> str:
    return " and ".join(
        f"{TITLES[name]} {alone.of_sizeable(name).value:.2f} "
        f"(the model: {model.of_sizeable(name).value:.2f})"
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
    if (events := is_event(study.data.rows)).any() and not events.all():
        yield Finding(
            "The score per sample is that of the marked events. Recordings and patients were "
            "judged from sliding windows alone, without the marks."
        )
    for unit, found in ({"sample": best.verdicts} | best.pooled).items():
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
        strong = confounder.alone.of_sizeable("auc").value >= _STRONG_AUC
        verdict = "nearly gives the label" if strong else "comes close to the model"
        text = (
            f"{confounder.name} alone {verdict}: {_against(confounder.alone, study.best.scores)}."
        )
        if confounder is close[0]:
            text += " The model may have learnt a confounder; see its scores inside each group."
        yield Finding(text, warning=True)
    if close or not confounders:
        return
    names, together = (
        abridge([confounder.name for confounder in confounders]),
        study.audits.together,
    )
    if together and together.close:
        yield Finding(
            f"Together, {names} come close to the model, though none does alone: "
            f"{_against(together.alone, study.best.scores)}. The model may have learnt them.",
            warning=True,
        )
    else:
        how = "alone or together" if together else "alone"
        yield Finding(f"No possible confounder comes close to the model {how} ({names}).")


def _not_run(study: Study) -> Iterator[Finding]:
    for name, reason in study.audits.not_run.items():
        yield Finding(f"The audit for {name} was not run in full: {reason}.", warning=True)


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
    text = (
        f"Always answering {largest} scores an accuracy of {baseline['accuracy'].value:.3f}; "
        f"the model scores {study.headline['accuracy']}."
    )
    gain = study.over_largest_class
    if doubtful := not np.nan_to_num(gain.low, nan=gain.value) > 0:
        text = (
            f"The model is not shown to beat the largest class in accuracy. {text[:-1]}, a paired "
            f"difference of {gain}."
        )
        balanced = scores.of_sizeable("balanced_accuracy").less(study.optimism("balanced_accuracy"))
        if balanced.low > scores.chance["balanced_accuracy"]:
            text += (
                " It does find the other classes: judge it by its balanced accuracy, "
                f"{study.headline['balanced_accuracy'].value:.3f} against "
                f"{baseline['balanced_accuracy'].value:.3f}."
            )
    yield Finding(text, warning=doubtful)
    if test := study.permutation:
        yield Finding(
            f"With the labels shuffled {count(len(test.scores), 'time')}, "
            f"{study.outcome.metrics[study.metric]} averaged "
            f"{sum(test.scores) / len(test.scores):.3f} and reached {max(test.scores):.3f} at "
            f"most: p = {test.p:.3g}."
        )


def _doubts(study: Study) -> Iterator[Finding]:
    scores = study.best.scores
    if (auc := study.against_chance).low <= 0.5:
        which = "corrected AUC" if study.picked else "AUC"
        which += " in these groups" * isinstance(scores, SiteScores)
        which += " without the rare classes" * bool(
            (~scores.sizeable & (scores.patients > 0)).any()
        )
        yield Finding(f"The model is not shown to beat chance: its {which} is {auc}.", warning=True)
    unit = "patient" if study.has_patients else "sample"
    folds = len(study.division.folds) // study.division.repeats
    enough = folds if study.division.kind == "folds" else FEW_PATIENTS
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
    own = f"{best.scores.value(study.metric):.3f}"
    same = own == f"{study.picked.value:.3f}"
    yield Finding(
        f"The best of {len(study.results)} is {best.candidate.title}. Corrected for that choice, "
        f"its {metric} is {study.picked}" + ("." if same else f"; report this, not its own {own}.")
    )
    tests = [result.comparison for result in study.ranking if result.comparison]
    if tests[0].auc_difference.defined:
        second = study.ranking[1].candidate.title
        yield Finding(
            f"The paired difference in AUC, {second} less {best.candidate.title}, is "
            f"{tests[0].auc_difference}."
        )
    if not np.isnan(tests[0].p):
        worse = sum(test.p_adjusted < 0.05 for test in tests)
        yield Finding(
            f"Shown to be worse than the best in {metric}, by paired tests at an adjusted "
            f"p < 0.05: {worse} of {len(tests)}."
        )


def _sites(study: Study) -> Iterator[Finding]:
    scores, metric = study.best.scores, study.outcome.metrics[study.metric]
    if not isinstance(scores, SiteScores):
        return
    if np.isnan(scores.value("auc")):
        yield Finding(
            "Each group left out holds one class only, so the class cannot be told from the group, "
            "and there is no AUC. If the groups are patients, give --folds patient.",
            warning=True,
        )
    values = scores.by_site(study.metric)
    if not (values := values[np.isfinite(values)]).size:
        return
    text = (
        f"Scores are means over the groups left out. In {count(len(values), 'group')}, {metric} "
        f"ranges from {values.min():.3f} to {values.max():.3f}."
    )
    if len(values) < LEAST_SITES:
        text += (
            f" No interval is given: it takes {LEAST_SITES} groups or more to say how a new one "
            "may differ. Each group has an interval of its own, for more patients of that group."
        )
    else:
        mean = scores.of_mean(study.metric).less(study.optimism(study.metric))
        text += (
            f" Intervals are for what a new group would find. The mean over many groups is {mean}."
        )
    yield Finding(text, warning=len(values) < LEAST_SITES)


def _rival(study: Study) -> Iterator[Finding]:
    if not (rival := study.rival):
        return
    gap = rival.difference
    verdict = "better" if gap.low > 0 else "worse" if gap.high < 0 else "not shown to be better"
    text = (
        f"The model is {verdict} than {rival.name}: AUC {rival.model_auc.value:.3f} against "
        f"{rival.auc.value:.3f}, a paired difference of {gap}."
    )
    if rival.lower_is_positive:
        text += f" Low values of {rival.name} were read as {_positive(study)}."
    if rival.lacking:
        text += f" Left out of both for lack of it: {count(rival.lacking, 'sample')}."
    yield Finding(text)


def _calibration(study: Study) -> Iterator[Finding]:
    if not (found := study.best.calibration.get(study.data.positive or "")):
        return
    slope, intercept = found.slope, found.intercept
    faults = {
        "too extreme": slope.high < 1,
        "too timid": slope.low > 1,
        "too high": intercept.high < 0,
        "too low": intercept.low > 0,
    }
    text = f"Calibration slope {slope} and intercept {intercept}, where 1 and 0 are ideal."
    if shown := [fault for fault, holds in faults.items() if holds]:
        text += f" The probabilities of {_positive(study)} are {' and '.join(shown)}."
    if intercept.defined:
        yield Finding(text)


def _size(study: Study) -> Iterator[Finding]:
    if not (events := study.events):
        return
    text = (
        f"Events per predictor: {events.per_predictor:.3g}, from "
        f"{count(events.patients, 'patient' if study.has_patients else 'sample')} "
        f"({class_names(study)[events.name]}) and {count(events.predictors, 'predictor')}."
    )
    if events.per_predictor < ENOUGH_EVENTS:
        text += (
            f" By the usual rule of {ENOUGH_EVENTS}, the study is too small for so many: it would "
            f"take {ENOUGH_EVENTS * events.predictors:,} of that class. The scores allow for this, "
            "but which columns the model relies on may change from one study to the next."
        )
    yield Finding(text)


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
    all_seen = PICTURES not in study.audits.not_run
    if copies and not copies.repeated:
        yield Finding(
            "No sample is a duplicate of another." if all_seen else "No two rows are equal."
        )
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
    elif pictures is not None and all_seen:
        yield Finding("No picture is another one flipped, resized or saved again.")
