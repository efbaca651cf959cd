"""Forward, backward and stepwise selection of columns by the BIC of a logistic model.

BIC = deviance + ln(rows) * coefficients, as R's `stepAIC(..., k = log(n))` has it. A nominal column
enters or leaves whole. Each candidate starts from one Newton step off the current model, and is
given up as soon as a lower bound of its deviance shows that it cannot win.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from medclf.core.dataset import Column
from medclf.core.errors import InputError
from medclf.core.parameters import optional, whole
from medclf.core.wording import aligned
from medclf.learn import forms
from medclf.learn.base import Columns, NeedsClasses, Reducer
from medclf.learn.encode import Encoder
from medclf.learn.likelihood import Point, Step, maximise, smoothed_labels, warm_start

MAX_COEFFICIENTS = 600  # in one model: (classes - 1) * (numeric columns + indicators + 1)
_TIE = 1e-4  # of BIC
_PART_OF_DROP = 0.6  # of the step to fewer terms; the bound from it shows 84% of the loss


@dataclass(repr=False, eq=False)
class Selector(NeedsClasses, Reducer):
    """A reducer that passes on the input columns `kept_` as they are."""

    components: Annotated[int | None, optional(whole(1, 1_000_000))] = None

    def transform(self, X: Any) -> np.ndarray:
        """The kept columns."""
        return self._new_rows(X)[:, self.kept_]

    def as_forms(self) -> list[forms.Form]:
        """The kept columns."""
        return [forms.Linear.picking(self.kept_.tolist())]

    def _keep(self, kept: Sequence[int], columns: Columns) -> Self:
        self.kept_ = np.array(kept, dtype=np.int64)
        self.columns_out_ = tuple(self._named(columns)[index] for index in kept)
        return self

    def _kept_line(self) -> str:
        names = ", ".join(column.name for column in self.columns_out_)
        return f"Kept {len(self.kept_)} of {self.n_features_in_} columns: {names}"


class _Model(NamedTuple):
    columns: tuple[int, ...]
    terms: list[int]  # its rows of the full design matrix
    point: Point
    bic: float


class _Search:
    """The models on one table, and the best move from one to another."""

    def __init__(self, X: np.ndarray, codes: np.ndarray, columns: tuple[Column, ...]) -> None:
        encoder = Encoder().fit(X, columns=columns)
        self.design = np.vstack([np.ones(len(X)), encoder.transform(X).T])
        self.truth = smoothed_labels(codes)
        self.per_term = len(self.truth) - 1
        self.penalty = np.log(len(X)) * self.per_term
        # The R of a QR decomposition has the design's inner products, and is far smaller.
        self.triangle = np.linalg.qr(self.design.T, mode="r") / np.sqrt(len(X))
        self.terms_of = [
            self._independent([0, *(np.flatnonzero(encoder.sources_ == column) + 1)])[1:]
            for column in range(X.shape[1])
        ]
        self.usable = [column for column, terms in enumerate(self.terms_of) if terms]
        # A lower bound of the deviance without each column; it holds until one is added.
        self.floors: dict[int, float] = {}

    def terms(self, columns: Iterable[int]) -> list[int]:
        return self._independent([0, *(term for c in columns for term in self.terms_of[c])])

    def start(self, columns: Sequence[int]) -> _Model:
        terms = self.terms(columns)
        coef = np.zeros((self.per_term, len(terms)))
        coef[:, 0] = np.log(self.truth[1:].sum(axis=1) / self.truth[0].sum())
        point = maximise(Point(self.design[terms], self.truth, coef))[0]
        return _Model(tuple(columns), terms, point, point.deviance + self.penalty * len(terms))

    def figures(self, model: _Model) -> tuple[float, int, float]:
        """The deviance on the classes as they are, the number of coefficients, and that BIC."""
        deviance = float(-2 * np.vdot(self.truth.round(), model.point.log_p))
        return deviance, model.point.coef.size, deviance + self.penalty * len(model.terms)

    def best_move(self, model: _Model, toggles: Iterable[int], to_beat: float) -> _Model | None:
        """The best model with one of `toggles` added or dropped, if its BIC is below `to_beat`."""
        candidates = []
        for column in toggles:
            dropped = column in model.columns
            least = self.penalty * (len(model.terms) - len(self.terms_of[column]))
            if dropped and self.floors.get(column, 0.0) + least >= to_beat - _TIE:
                continue
            columns = tuple(c for c in (*model.columns, column) if c != column or not dropped)
            terms = self.terms(columns)
            if len(terms) * self.per_term <= MAX_COEFFICIENTS:
                step = self._step(model, terms)
                cost = self.penalty * len(terms)
                candidates.append((round(step.expected + cost, 6), column, columns, terms, step))
        best = None
        for _, column, columns, terms, step in sorted(candidates, key=lambda entry: entry[:2]):
            cost, dropped = self.penalty * len(terms), column in model.columns
            floor = max(step.floor, self.floors.get(column, 0.0) if dropped else 0.0)
            if floor + cost < to_beat - _TIE:
                start = warm_start(self.design[terms], self.truth, step)
                point, floor = maximise(start, to_beat=to_beat - _TIE - cost)
                if point.deviance + cost < to_beat - _TIE:
                    best = _Model(columns, terms, point, to_beat := point.deviance + cost)
            if dropped:
                self.floors[column] = floor
        if best and len(best.columns) > len(model.columns):
            self.floors.clear()
        return best

    def screened(self) -> list[int]:
        """All columns; or, if their model is too large, those that predict best on their own."""
        rows = self.design.shape[1]
        # With a coefficient for every two rows even noise separates the classes (Cover 1965).
        most = min(MAX_COEFFICIENTS, rows - 1, max(rows // 2, 100))
        room = most // self.per_term - 1
        sizes = np.array([len(self.terms_of[column]) for column in self.usable])
        if sizes.sum() <= room:
            return self.usable
        null = self.start(())
        fitting = np.flatnonzero(sizes <= room)
        alone = [self._step(null, self.terms([self.usable[index]])).expected for index in fitting]
        order = fitting[np.argsort(alone + self.penalty * sizes[fitting], kind="stable")]
        return sorted(self.usable[index] for index in order[sizes[order].cumsum() <= room])

    def _step(self, model: _Model, terms: list[int]) -> Step:
        """The Newton step to other terms. Only new ones need their part of the Hessian computed."""
        point, design = model.point, self.design[terms]
        place = {term: index for index, term in enumerate(model.terms)}
        old = np.array([term in place for term in terms])
        source = [place.get(term, 0) for term in terms]
        information = point.information.take(source, axis=1).take(source, axis=3)
        if not old.all():
            border = point.information_of(design[~old], design)
            information[:, ~old] = border
            information[..., ~old] = border.transpose(2, 3, 0, 1)
        part = _PART_OF_DROP if old.all() else 1.0
        return point.newton(design, information, point.coef[:, source] * old, part)

    def _independent(self, terms: list[int]) -> list[int]:
        """Leave out each term that is a linear combination of those before it."""
        terms = list(terms)
        while True:
            remainders = np.abs(np.diagonal(np.linalg.qr(self.triangle[:, terms], mode="r")))
            if remainders.min() > 1e-6:
                return terms[: len(remainders)]
            del terms[np.argmax(remainders <= 1e-6)]


class _ByBic(Selector):
    """`components` fixes the number of columns; by default the search ends at the lowest BIC.

    At least one column is kept. `steps_` names each move, and `deviances_`, `coefficients_` and
    `bics_` describe the model after it.
    """

    adds: ClassVar[bool]
    drops: ClassVar[bool]
    steps_: list[str]
    deviances_: list[float]
    coefficients_: list[int]
    bics_: list[float]

    def fit(self, X: Any, y: Any, columns: Columns = None) -> Self:
        return self._select(X, y, columns, None)

    def _select(self, X: Any, y: Any, columns: Columns, guide: _ByBic | None) -> Self:
        """Search from the start, or on from where `guide` stopped or first dropped a column."""
        X, codes = self._labelled(X, y)
        if not 2 <= len(self.classes_) <= MAX_COEFFICIENTS // 2:
            raise InputError(
                f"Selection needs 2 to {MAX_COEFFICIENTS // 2} classes, and the label has "
                f"{len(self.classes_):,} class(es). Name the right column with --label."
            )
        search = _Search(X, codes, self._named(columns))
        names = [column.name for column in self._named(columns)]
        model = search.start(() if self.adds else search.screened())
        self.null_bic_ = search.figures(search.start(()))[-1]
        self.screened_ = 0 if self.adds else len(search.usable) - len(model.columns)
        trace, ended = [("start", *search.figures(model))], False
        if guide:
            theirs = zip(
                guide.steps_, guide.deviances_, guide.coefficients_, guide.bics_, strict=True
            )
            trace = list(takewhile(lambda entry: entry[0][0] != "-", theirs))
            model = search.start([names.index(entry[0][2:]) for entry in trace[1:]])
            ended = len(trace) == len(guide.steps_)
        lowest = model.bic
        while not ended and (moved := self._move(search, model, lowest)):
            (column,) = set(moved.columns) ^ set(model.columns)
            step = f"{'-' if column in model.columns else '+'} {names[column]}"
            trace.append((step, *search.figures(moved)))
            model, lowest = moved, min(lowest, moved.bic)
        self.steps_, self.deviances_, self.coefficients_, self.bics_ = map(
            list, zip(*trace, strict=True)
        )
        return self._keep(model.columns or search.usable[:1] or [0], columns)

    def describe(self) -> str:
        """The steps with their BIC, and the columns kept."""
        figures = zip(self.steps_, self.coefficients_, self.deviances_, self.bics_, strict=True)
        rows = [
            [step, str(size), f"{abs(fit):.4f}", f"{bic:.4f}"] for step, size, fit, bic in figures
        ]
        lines = [aligned(["Step", "Coefficients", "Deviance", "BIC"], rows), self._kept_line()]
        if self.screened_:
            lines.append(
                f"The full model is too large for these rows, so the {self.screened_:,} columns "
                "that tell least on their own were left out before the start."
            )
        if self.deviances_[-1] < 2 * np.log(2):  # less than one misplaced row would cost
            lines.append("These columns separate the training classes; others may do so as well.")
        if self.null_bic_ < self.bics_[-1] and len(self.kept_) == 1:
            lines.append("No column lowers the BIC; the best single one is kept all the same.")
        return "\n".join(lines)

    def _move(self, search: _Search, model: _Model, lowest: float) -> _Model | None:
        size, wanted = len(model.columns), self.components
        inside = list(model.columns) if self.drops and size > 1 else []
        outside = [c for c in search.usable if c not in model.columns] if self.adds else []
        if not self.adds:
            if size <= (wanted or 1):
                return None
            # Of collinear columns the last goes first, which leaves the model as it is.
            for column in reversed(inside):
                if not set(search.terms_of[column]) & set(model.terms):
                    return model._replace(columns=tuple(c for c in inside if c != column))
            return search.best_move(model, inside, np.inf if wanted else model.bic)
        if wanted is None:
            return search.best_move(model, outside + inside, model.bic if size else np.inf)
        if size >= wanted:
            return None
        # With a fixed number, a column is dropped only while that beats every model seen so far.
        dropped = search.best_move(model, inside, lowest)
        return dropped or search.best_move(model, outside, np.inf)


class Forward(_ByBic):
    """Start with no column, and add the one that lowers the BIC most, while one does."""

    adds, drops = True, False

    def fit(
        self, X: Any, y: Any, columns: Columns = None, stepwise: Stepwise | None = None
    ) -> Self:
        """A `stepwise` fitted on these same rows saves the steps that the two have in common."""
        alike = stepwise and stepwise.components is None and self.components is None
        return self._select(X, y, columns, stepwise if alike else None)


class Backward(_ByBic):
    """Start with all columns, and drop the one whose loss lowers the BIC most, while one does."""

    adds, drops = False, True


class Stepwise(_ByBic):
    """Start with no column, and at each step add or drop whichever lowers the BIC most."""

    adds, drops = True, True
