"""What to fit, by name: the part of a recipe from which a pipeline is built."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from medclf.core.catalog import MODELS, REDUCERS, Entry
from medclf.core.classes import LIKELIEST
from medclf.core.dataset import Dataset
from medclf.core.errors import InputError, UsageError, abridge
from medclf.core.options import Options
from medclf.core.settings import BaseSettings, Json, names, one_of, option
from medclf.core.units import all_units, is_event, is_sure
from medclf.core.verdicts import Cautions
from medclf.learn.balancing import BALANCES
from medclf.learn.catalog import make_model, make_reducer, model_name
from medclf.learn.reductions import (
    Reduction,
    chain_of,
    check_order,
    count_or_share,
    retests_of,
    with_site,
)

if TYPE_CHECKING:
    from medclf.learn.pipeline import Pipeline
    from medclf.learn.ranges import Ranges


def parse_value(text: str) -> object:
    """A parameter's value as typed: a number, true, false, none, or else text."""
    text, words = text.strip(), {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    for kind in (int, float):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := kind(text)):
                return number
    return text


def _params(given: Mapping[str, object] | Sequence[str]) -> dict[str, object]:
    if isinstance(given, Mapping):
        return {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    pairs = [text.partition("=") for text in given]
    if bad := ["".join(parts) for parts in pairs if not (parts[0] and parts[1])]:
        raise UsageError(f"--param takes KEY=VALUE, not '{bad[0]}'.")
    found: dict[str, object] = {}
    for key, _, text in pairs:
        if found.setdefault(key.strip().replace("-", "_"), value := parse_value(text)) != value:
            raise UsageError(f"--param gives {key} twice. To try several values, use --sweep.")
    return found


def _threshold(given: str | float) -> str | float:
    return LIKELIEST if str(given).strip().lower() == LIKELIEST else float(given)


def _models(given: object) -> tuple[object, ...]:
    if isinstance(given, str):
        return names(given)
    return tuple(given) if isinstance(given, list | tuple) else (given,)


_COMPONENTS = (None, "What the reducer keeps: a count, or a share such as 0.99.", "N")


@dataclass(frozen=True, kw_only=True)
class Reducing(BaseSettings):
    """The settings of `reduce`."""

    method: str = option("pca", f"{', '.join(REDUCERS)}.", "NAME")
    components: float | None = option(*_COMPONENTS, parse=count_or_share)
    plot: bool = option(False, "Draw the scree plot and the first two components.", recorded=False)


@dataclass(frozen=True, kw_only=True)
class Fitting(BaseSettings):
    """How any model is fitted."""

    params: Mapping[str, Any] = option(
        {},
        "A parameter of the model.",
        "KEY=VALUE",
        parse=_params,
        flags=("--param",),
        repeats=True,
    )
    preset: str | None = option(None, "paper: the study's exact setting.", "NAME")
    tune: bool = option(False, "Search parameters on inner folds by patient.")
    balance: str | None = option(None, "oversample, undersample or weights.", "HOW")
    calibrate: bool = option(False, "Calibrate probabilities on inner folds.")
    sensitivity: float | None = option(None, "Set the threshold to reach this, as 0.9.", "SHARE")
    threshold: Any = option(
        None,
        "The risk from which a sample is called ill.",
        f"P|{LIKELIEST}",
        parse=_threshold,
        shown="the share of the disease, where that is rarer",
    )

    def __post_init__(self) -> None:
        if self.balance is not None:
            one_of("--balance", self.balance, BALANCES)
        if self.sensitivity is not None and not 0 < self.sensitivity <= 1:
            raise UsageError(f"--sensitivity is {self.sensitivity}; give a share such as 0.9.")
        if self.threshold not in (None, LIKELIEST) and not 0 < self.threshold < 1:
            raise UsageError(
                f"--threshold is {self.threshold}; give a risk such as 0.2, or {LIKELIEST}."
            )
        if self.sensitivity is not None and self.threshold is not None:
            raise UsageError("--sensitivity and --threshold both set the threshold. Give one.")


@dataclass(frozen=True, kw_only=True)
class Choice(BaseSettings):
    """Which models and reducers are fitted; `evaluate` takes several of each."""

    model: tuple[Any, ...] = option(
        (), f"{', '.join(MODELS)}.", "NAME", parse=_models, shown="auto"
    )
    reduce: tuple[str, ...] = option(
        (),
        f"none, {', '.join(REDUCERS)}. Chain them and set each, as combat:site+mrmr:10.",
        "METHOD",
        parse=names,
    )
    components: float | None = option(*_COMPONENTS, parse=count_or_share)

    def reductions(self) -> list[tuple[Reduction, ...]]:
        """For each reducer, what it adds to a plan."""
        methods = self.reduce or ("none",)
        if self.components is not None and set(methods) == {"none"}:
            raise UsageError("--components says what a reducer keeps; give --reduce as well.")
        return [() if name == "none" else chain_of(name, self.components) for name in methods]

    def plans(self, fitting: Fitting, seed: int) -> list[Plan]:
        """A plan for each model, as yet without reducers."""
        plans = []
        for model in self.model or ("auto",):
            foreign = None if isinstance(model, str) else model
            twins = sum(type(other) is type(model) for other in self.model) > 1
            name = (
                model
                if foreign is None
                else " ".join(repr(model).split())
                if twins
                else type(model).__name__
            )
            plans.append(Plan(model=name, foreign=foreign, seed=seed, **vars(fitting)))
        return plans


@dataclass(frozen=True, kw_only=True)
class Plan(Fitting):
    """A model with its reducers and settings."""

    model: str
    foreign: Any = None  # a scikit-learn classifier, of which `model` is then the name
    reducers: tuple[Reduction, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.foreign is None:
            vars(self)["model"] = model_name(self.model)
        elif not hasattr(self.foreign, "fit") or isinstance(self.foreign, type):
            raise UsageError(
                f"--model takes names, or classifiers such as SVC(); not {self.foreign!r}."
            )
        for reduction in self.reducers:
            one_of("--reduce", reduction.method, REDUCERS)
        check_order(self.reducers)
        if self.reducers and self.entry.opens_with:
            raise UsageError(
                f"{self.model} reads {self.entry.opens_with} whole; it takes no reducer."
            )

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `record`."""
        reducers = tuple(Reduction(*pair) for pair in values["reducers"])
        return cls(
            model=values["model"],
            reducers=reducers,
            seed=values["seed"],
            **vars(Fitting.of(values)),
        )

    def record(self) -> Json:
        """The plan as a recipe records it."""
        return {
            "model": self.model,
            "reducers": self.reducers,
            **super().record(),
            "seed": self.seed,
        }

    def parameter_names(self) -> list[str]:
        """What `--param` can set; a scikit-learn classifier comes with its own."""
        known = () if self.foreign is not None else make_model(self.model).get_params(deep=False)
        return [name for name in known if name != "random_state"]

    @property
    def entry(self) -> Entry:
        """The model's entry in the catalogue."""
        if self.foreign is not None:
            return Entry("medclf.learn.foreign:Foreign", "a scikit-learn classifier")
        return MODELS[self.model]

    @property
    def reduce(self) -> str:
        """The reducers in a word, as reports name them."""
        return "+".join(map(str, self.reducers)) or "none"

    def build(self) -> Pipeline:
        """The unfitted pipeline. An unknown parameter or preset is refused."""
        from medclf.learn.pipeline import Pipeline
        from medclf.learn.tuning import Tuned

        kind = self.entry.load()
        # A model without presets has its study's setting as the default.
        presets = getattr(kind, "presets", {"paper": {}})
        preset = presets[one_of("--preset", self.preset, presets)] if self.preset else {}
        last = self.reducers[-1].method if self.reducers else None
        suited = getattr(kind, "after_reducer", {}).get(last, {})
        given = {**suited, **preset, **self.params}
        if self.foreign is None:
            model = make_model(self.model, given, self.seed)
        else:
            model = kind(self.foreign, self.seed)
        return Pipeline(
            Tuned(model, self.seed, fixed=tuple(given)) if self.tune else model,
            self._reducers(),
            self.balance,
            self.calibrate,
            self.sensitivity,
            self.seed,
            self.threshold,
            keeps_likeliest=self.preset == "paper",
        )

    def reading(self, data: Dataset) -> Dataset:
        """The samples as its pipeline reads them. Ask before dividing them, so that codes agree."""
        return with_site(data.seen_by(self.entry.opens_with), self.reducers)

    def fit_reducers(self, data: Dataset) -> list[Any]:
        """The reducers alone, for `fit` of any plan that has the same ones, on the same rows."""
        from medclf.learn.pipeline import fit_reducers

        data = taught_part(self.reading(data))
        if (data.y == data.y[0]).all():
            return []
        reducers = self._reducers()
        retests = retests_of(data, self.reducers)
        return fit_reducers(
            reducers, data.X, data.y, columns=data.columns, groups=data.groups, retests=retests
        )

    def fit(
        self,
        data: Dataset,
        *,
        options: Options | None = None,
        workdir: Path | None = None,
        reducers: list[Any] | None = None,
        ranges: Ranges | None = None,
    ) -> Pipeline:
        """Fit everything on `data`. Networks keep their checkpoints in `workdir`.

        `reducers` and `ranges` that were fitted on the same data are used as they are.
        """
        self._check_disease(data)
        data = _fit_to_train(self.reading(data))
        pipeline = self._fit(
            data,
            options,
            workdir,
            fitted_reducers=reducers,
            fitted_ranges=ranges,
            units=all_units(data),
        )
        if (events := is_event(data.rows)).any() and not events.all():
            # Marked events are told apart better by a model that has seen no windows.
            pipeline.for_events_ = self._fit(data.take(np.flatnonzero(events)), options, workdir)
        return pipeline

    def _fit(
        self, data: Dataset, options: Options | None, workdir: Path | None, **given: Any
    ) -> Pipeline:
        return self.build().fit(
            data.X,
            data.y,
            classes=data.classes,
            sure=is_sure(data.rows),
            groups=data.groups,
            columns=data.columns or None,
            positive=data.positive,
            subclasses=data.subclasses,
            retests=retests_of(data, self.reducers),
            declared=data.declared,
            options=options,
            workdir=workdir,
            **given,
        )

    def _check_disease(self, data: Dataset) -> None:
        """Refuse whatever depends on which class is the disease, where nothing tells."""
        needs = {
            "--sensitivity": self.sensitivity is not None,
            "--threshold": self.threshold not in (None, LIKELIEST),
            self.model: len(data.classes) == 2 and hasattr(self.entry.load(), "names_illness"),
        }
        if data.healthy is None and any(needs.values()):
            raise InputError(
                f"{max(needs, key=needs.__getitem__)} needs to know who is ill, and the names of "
                f"the classes ({abridge(data.classes)}) do not tell. Name the disease with "
                "--positive."
            )

    def _reducers(self) -> tuple[Any, ...]:
        return tuple(make_reducer(r.method, r.components, self.seed) for r in self.reducers)


def taught_part(data: Dataset) -> Dataset:
    """The samples that reducers and models are fitted on."""
    data = _fit_to_train(data)
    return data if (sure := is_sure(data.rows)).all() else data.take(np.flatnonzero(sure))


def _fit_to_train(data: Dataset) -> Dataset:
    """The samples that no step has found unfit."""
    reasons, unfit = Cautions.in_rows(data.rows)
    if unfit.all():
        raise InputError(f"No sample is fit to train on, as: {reasons[0]}. Check the input.")
    return data.take(np.flatnonzero(~unfit)) if unfit.any() else data
