"""A whole evaluation of one label: fits, scores, comparisons, audits and controls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, median

import numpy as np

from medclf.assess.audits import Audits, audit
from medclf.assess.comparison import Comparison, best_of, compare_with_best
from medclf.assess.importance import Importance, importance
from medclf.assess.intervals import Estimate
from medclf.assess.levels import Level, find_levels, scored_part
from medclf.assess.permutation import Permutation, permutation_test
from medclf.assess.protocols import Division, divide
from medclf.assess.reliability import Calibration, calibration_of
from medclf.assess.rival import Rival, compare_with_rival, rival_column, usual_rival
from medclf.assess.scorer import Scorer
from medclf.assess.scoring import Outcome, Scores, class_numbers
from medclf.assess.settings import Protocol, Scrutiny
from medclf.assess.size import Events, events_of
from medclf.assess.trials import Candidate, Fit, predictions_of, run_trials
from medclf.core.classes import healthy_class
from medclf.core.dataset import Dataset
from medclf.core.folds import class_counts
from medclf.core.metrics import Floats
from medclf.core.options import Options
from medclf.core.settings import Json, one_of
from medclf.core.traits import Traits
from medclf.core.verdicts import Verdicts


@dataclass(frozen=True, eq=False)
class Result:
    """One candidate's fits and scores."""

    candidate: Candidate
    fits: list[Fit]
    scores: Scores
    levels: dict[str, Scores]
    pooled: dict[str, Verdicts]  # behind the scores of each level
    comparison: Comparison | None  # with the best

    @property
    def verdicts(self) -> Verdicts:
        """What it said of the samples of all folds."""
        return Verdicts.gathered([fit.verdicts for fit in self.fits])

    @cached_property
    def calibration(self) -> dict[str, Calibration]:
        """That of the positive class, or else of each that is not tiny."""
        scores, outcome = self.scores, self.scores.outcome
        shown = np.flatnonzero(scores.sizeable) if outcome.positive is None else [outcome.positive]
        return {outcome.classes[index]: calibration_of(scores, int(index)) for index in shown}

    @property
    def dimensions(self) -> float | None:
        """The mean number of columns that the model saw."""
        counts = [fit.dimensions for fit in self.fits if fit.dimensions is not None]
        return round(fmean(counts), 2) if counts else None

    @property
    def seconds(self) -> float:
        """The median time of one fit, reducers included."""
        return median(fit.seconds or 0.0 for fit in self.fits)


@dataclass(frozen=True, kw_only=True)
class Study:
    """All that an evaluation found. Audits and importance are of the best candidate."""

    data: Dataset
    division: Division
    outcome: Outcome
    metric: str  # what ranks the candidates
    results: list[Result]  # in the order asked for
    ranking: list[Result]
    levels: list[Level]
    baseline: dict[str, Estimate]  # of always answering the largest class
    headline: dict[str, Estimate]  # the best one's scores, corrected for its having been picked
    audits: Audits
    importance: Importance | None
    permutation: Permutation | None = None
    leaky: Scores | None = None
    rival: Rival | None = None

    @property
    def best(self) -> Result:
        """The first in the ranking."""
        return self.ranking[0]

    @property
    def picked(self) -> Estimate | None:
        """The headline by which the best was picked, if there were several."""
        return self.headline[self.metric] if len(self.results) > 1 else None

    def optimism(self, name: str) -> float:
        """By how much the best one's own score flatters."""
        return float(np.nan_to_num(self.best.scores.value(name) - self.headline[name].value))

    @property
    def against_chance(self) -> Estimate:
        """The corrected AUC without the tiny classes, for patients like the tested ones."""
        return self.best.scores.of_sizeable("auc").less(self.optimism("auc"))

    @property
    def over_largest_class(self) -> Estimate:
        """The corrected accuracy less that of always answering the largest class."""
        scores = self.best.scores
        return scores.less(scores.largest_class, "accuracy").less(self.optimism("accuracy"))

    @cached_property
    def events(self) -> Events | None:
        """What the events per predictor are made of, for a table that was trained on."""
        return events_of(self.data, self.division)

    @property
    def has_patients(self) -> bool:
        """Whether the data says whose each sample is."""
        return self.data.persons is not None

    @cached_property
    def tested(self) -> Dataset:
        """The samples that were tested, each once."""
        return self.data.take(np.unique(self.division.tested))

    @property
    def patients(self) -> int | None:
        """How many patients were tested."""
        return self.tested.patients

    @property
    def selection(self) -> dict[str, dict[str, float]]:
        """For each selecting reducer, the share of folds in which it kept each column."""
        shares = {}
        for result in self.results:
            if kept := [fit.selected for fit in result.fits if fit.selected is not None]:
                counts = Counter(name for names in kept for name in names).most_common()
                shares[result.candidate.plan.reduce] = {name: n / len(kept) for name, n in counts}
        return shares

    @property
    def explained(self) -> dict[str, Floats]:
        """Each projection's shares of the variance in the first fold."""
        return {name: v for result in self.results for name, v in result.fits[0].explained.items()}


@dataclass(frozen=True, kw_only=True)
class Design:
    """What to evaluate, and how."""

    protocol: Protocol
    scrutiny: Scrutiny
    options: Options
    candidates: Sequence[Candidate] = ()
    traits: Traits = field(default_factory=Traits)  # of the samples
    workdir: Path | None = None

    def record(self, study: Study) -> Json:
        """The settings for the recipe."""
        plans = [result.candidate.plan.record() for result in study.results]
        found = {"plans": plans, "protocol": study.division.kind, "metric": study.metric}
        return self.protocol.record() | self.scrutiny.record() | found

    def cross_validate(self, data: Dataset) -> Study:
        """Fit and test every candidate under the protocol."""
        division = divide(self.protocol, data, seed=self.options.seed)
        self._metric(data, division)  # refused before the work, if they do not apply
        if self.scrutiny.against:
            rival_column(data, self.scrutiny.against)
        study = self._assess(data, division, self._fit(data, division))
        return replace(study, leaky=self._leaky(study)) if self.scrutiny.compare_leaky else study

    def test(self, data: Dataset, division: Division, fit: Fit) -> Study:
        """Score what a saved model predicted for a test set."""
        return self._assess(data, division, [[fit]])

    def _outcome(self, data: Dataset) -> Outcome:
        positive = None if data.positive is None else data.classes.index(data.positive)
        healthy = healthy_class(data.classes, "abnormal" if data.positive == "abnormal" else None)
        normal = None if healthy is None else data.classes.index(healthy)
        return Outcome(data.classes, positive, normal, self.traits.metrics)

    def _metric(self, data: Dataset, division: Division) -> str:
        if metric := self.scrutiny.metric:  # the others are better when low
            known = [n for n in self._outcome(data).metrics if n not in ("fall_out", "brier")]
            return one_of("--metric", metric, known)
        whole = division.with_companions
        truth = class_numbers(data.y[whole.tested], data.classes)
        if (
            np.count_nonzero(class_counts(truth, whole.model_numbers, len(data.classes)), 1).max()
            < 2
        ):
            return "accuracy"  # no model was tested on two classes
        return "auc" if len(data.classes) == 2 else "balanced_accuracy"

    def _fit(self, data: Dataset, division: Division) -> list[list[Fit]]:
        return run_trials(data, self.candidates, division, self.options, workdir=self.workdir)

    def _score(self, data: Dataset, division: Division, fits: list[list[Fit]]) -> list[Scores]:
        division, fits = scored_part(data, division, fits)
        scorer = Scorer(data, division, self._outcome(data), self.options.seed)
        return [scorer(predictions_of(own, scorer.truth)) for own in fits]

    def _assess(
        self,
        data: Dataset,
        division: Division,
        fits: list[list[Fit]],
    ) -> Study:
        seed, outcome = self.options.seed, self._outcome(data)
        levels, of_all_rows = find_levels(data, division, outcome, seed=seed), fits
        division, fits = scored_part(data, division, fits)
        metric, scores = self._metric(data, division), self._score(data, division, fits)
        order = np.argsort([-found.value(metric) for found in scores], kind="stable").tolist()
        best, several = scores[order[0]], len(scores) > 1
        plan = self.candidates[order[0]].plan
        data = data.seen_by(plan.entry.opens_with)
        comparisons = compare_with_best(scores, order[0], metric) if several else [None]
        results = []
        for candidate, own, whole, found, test in zip(
            self.candidates, fits, of_all_rows, scores, comparisons, strict=True
        ):
            by_level = {level.name: level.score(whole) for level in levels}
            pooled = {level.name: level.verdicts(whole) for level in levels}
            results.append(Result(candidate, own, found, by_level, pooled, test))
        given = self.scrutiny.against
        against, rival = (given, rival_column(data, given)) if given else usual_rival(data)
        study = Study(
            data=data,
            division=division,
            outcome=outcome,
            metric=metric,
            results=results,
            ranking=[results[index] for index in order],
            levels=levels,
            baseline=best.baseline,
            headline=best_of(scores, metric, outcome.metrics) if several else best.overall,
            audits=audit(data, division, best, skipped="" if rival is None else rival.name),
            importance=importance(plan.reading(data), division, fits[order[0]], seed=seed),
        )
        if against and rival is not None:
            values, optimism = rival.to_numpy(), study.optimism("auc")
            study = replace(
                study, rival=compare_with_rival(against, values, division, best, optimism)
            )
        return (
            replace(study, permutation=self._permutation(study))
            if self.scrutiny.permutations
            else study
        )

    def _permutation(self, study: Study) -> Permutation:
        """The best of all candidates on each shuffle, since the real score is the best of all."""

        def best_score(shuffled: Dataset) -> float:
            division, fits = study.division, [study.best.fits]
            if division.trains:
                division = divide(self.protocol, shuffled, seed=self.options.seed)
                fits = self._fit(shuffled, division)
            return max(found.value(study.metric) for found in self._score(shuffled, division, fits))

        observed, seed = study.best.scores.value(study.metric), self.options.seed
        return permutation_test(
            study.data, best_score, observed, self.scrutiny.permutations, seed=seed
        )

    def _leaky(self, study: Study) -> Scores:
        """The best candidate as it is often tested: rows dealt at random, reducers fitted first."""
        data = replace(study.data, groups=np.arange(len(study.data)))
        kind, folds = study.division.kind, len(study.division.folds) // study.division.repeats
        protocol = Protocol(folds=folds if kind == "folds" else 10)
        if folds == 1:
            protocol = Protocol(holdout=1 - len(study.division.folds[0].train) / len(data))
        division = divide(protocol, data, seed=self.options.seed)
        candidate = study.best.candidate
        reducers = candidate.plan.fit_reducers(data)
        fits = run_trials(
            data, [candidate], division, self.options, workdir=self.workdir, reducers=reducers
        )
        scores = self._score(data, division, fits)[0]
        return scores.take(np.arange(len(scores.predictions.truth)))  # with the folds pooled
