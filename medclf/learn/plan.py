"""What to fit, by name: the part of a recipe from which a pipeline is built."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from medclf.core.dataset import Dataset
from medclf.core.errors import InputError, UsageError
from medclf.core.options import Options, one_of
from medclf.learn.balancing import BALANCES
from medclf.learn.catalog import MODELS, REDUCERS, Entry, make_model, make_reducer, model_name

if TYPE_CHECKING:
    from medclf.learn.pipeline import Pipeline


class Reduction(NamedTuple):
    """A reducer, and what it keeps: a count, a share of the variance, or its own default."""

    method: str
    components: float | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A model with its reducers and settings."""

    model: str
    reducers: tuple[Reduction, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    preset: str | None = None
    tune: bool = False
    balance: str | None = None
    calibrate: bool = False
    sensitivity: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", model_name(self.model))
        for reduction in self.reducers:
            one_of("--reduce", reduction.method, REDUCERS)
        if self.reducers and self.entry.reads != "table":
            raise UsageError(f"{self.model} reads {self.entry.reads} whole; it takes no reducer.")
        if self.balance is not None:
            one_of("--balance", self.balance, BALANCES)
        if self.sensitivity is not None and not 0 < self.sensitivity <= 1:
            raise UsageError(f"--sensitivity is {self.sensitivity}; give a share such as 0.9.")

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """The inverse of `settings`."""
        reducers = tuple(Reduction(*pair) for pair in settings["reducers"])
        return cls(**{**settings, "reducers": reducers})

    def settings(self) -> dict[str, Any]:
        """The plan as a recipe records it."""
        return asdict(self)

    @property
    def entry(self) -> Entry:
        """The model's entry in the catalogue."""
        return MODELS[self.model]

    @property
    def reduce(self) -> str:
        """The reducers in a word, as reports name them."""
        return "+".join(reduction.method for reduction in self.reducers) or "none"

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
        model = make_model(self.model, given, self.seed)
        return Pipeline(
            Tuned(model, self.seed, fixed=tuple(given)) if self.tune else model,
            self._reducers(),
            self.balance,
            self.calibrate,
            self.sensitivity,
            self.seed,
        )

    def fit_reducers(self, data: Dataset) -> list[Any]:
        """The reducers alone, for `fit` of any plan that has the same ones, on the same rows."""
        from medclf.learn.pipeline import fit_reducers

        if (data.y == data.y[0]).all():
            return []
        reducers = self._reducers()
        return fit_reducers(reducers, data.X, data.y, columns=data.columns, groups=data.groups)

    def fit(
        self,
        data: Dataset,
        *,
        options: Options | None = None,
        workdir: Path | None = None,
        reducers: list[Any] | None = None,
    ) -> Pipeline:
        """Fit everything on `data`. Networks keep their checkpoints in `workdir`."""
        if self.sensitivity is not None and data.positive is None:
            raise InputError(
                f"--sensitivity needs two classes, and there are {len(data.classes)}. Set one "
                "against the rest with --positive."
            )
        return self.build().fit(
            data.X,
            data.y,
            classes=data.classes,
            fitted_reducers=reducers,
            groups=data.groups,
            columns=data.columns or None,
            positive=data.positive,
            subclasses=data.subclasses,
            declared=data.declared,
            images=data.images,
            options=options,
            workdir=workdir,
        )

    def _reducers(self) -> tuple[Any, ...]:
        return tuple(make_reducer(*reduction, seed=self.seed) for reduction in self.reducers)
