"""Crude and adjusted odds ratios of a logistic model, with Wald intervals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from medclf.core.dataset import Column, Dataset
from medclf.learn.likelihood import Point
from medclf.learn.logistic import Logistic
from medclf.learn.plan import Plan

MAX_COEFFICIENTS = 300
_Z = ndtri(0.975)


class Ratio(NamedTuple):
    """An odds ratio with its 95% interval and p. All are NaN for a collinear term."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


class Term(NamedTuple):
    """One unit more of a column, or one of its levels against the `reference` level."""

    outcome: str  # the class whose odds these are
    name: str
    reference: str | None


@dataclass(frozen=True, kw_only=True)
class OddsRatios:
    """The model fitted once to all training rows, and each of its columns fitted alone."""

    adjusted: dict[Term, Ratio]
    crude: dict[Term, Ratio]
    against: str  # the reference class
    rows: int
    filled: int  # rows in which the adjusted model filled a gap
    clustered: bool
    penalty: float | None  # `C`
    separated: bool  # the columns together leave no overlap between the classes
    separating: list[str]  # columns that do so alone


def odds_ratios(plan: Plan, data: Dataset, against: str) -> OddsRatios | None:
    """`None` if the model keeps no column, or has over `MAX_COEFFICIENTS`."""
    against = against if against in data.y else str(data.y[0])
    plain = replace(plan, balance=None, calibrate=False, sensitivity=None)
    pipeline = plain.fit(data := plan.reading(data))
    model = pipeline.estimator
    if not isinstance(model, Logistic) or not 0 < model.coef_[1:].size <= MAX_COEFFICIENTS:
        return None
    X = pipeline.reduce(data.X)
    columns = pipeline.reducers_[-1].columns_out_ if plan.reducers else data.columns
    persons = data.persons if data.persons is not None and data.patients != len(data) else None
    crude: dict[Term, Ratio] = {}
    separating = []
    for index, column in enumerate(columns):
        known = ~np.isnan(X[:, index])
        alone, y = X[known, index : index + 1], data.y[known]
        if against in y and (y != against).any():
            single = Logistic(penalty=None).fit(alone, y, columns=(column,))
            whose = None if persons is None else persons[known]
            crude |= dict(_ratios(single, alone, y, (column,), against, whose))
            separating += [column.name] if single.separated_ else []
    return OddsRatios(
        adjusted=dict(_ratios(model, X, data.y, columns, against, persons)),
        crude=crude,
        against=against,
        rows=len(X),
        filled=int(np.isnan(X).any(axis=1).sum()),
        clustered=persons is not None,
        penalty=model.C if model.penalty == "l2" else None,
        separated=model.separated_,
        separating=separating,
    )


def _ratios(
    model: Logistic,
    X: np.ndarray,
    y: np.ndarray,
    columns: tuple[Column, ...],
    against: str,
    persons: np.ndarray | None,
) -> Iterator[tuple[Term, Ratio]]:
    design = np.vstack([np.ones(len(X)), model.encoder_.transform(X).T])
    coef = np.column_stack([model.intercept_, model.coef_])
    point = Point(design, (model.classes_[:, None] == y).astype(float), coef[1:] - coef[0])
    covariance, estimable = _covariance(point, model, persons)
    for outcome in model.classes_[model.classes_ != against].tolist():
        of_classes = (model.classes_ == outcome).astype(float) - (model.classes_ == against)
        for name, reference, of_terms in _contrasts(model, columns):
            contrast, ratio = np.outer(of_classes[1:], of_terms).ravel(), Ratio()
            if np.allclose(estimable @ contrast, contrast, atol=1e-4 * np.abs(contrast).max()):
                log = contrast @ point.coef.ravel()
                error = np.sqrt(contrast @ covariance @ contrast)
                odds, low, high = np.exp(
                    np.clip(log + _Z * error * np.array([0, -1, 1]), -700, 700)
                ).tolist()
                ratio = Ratio(odds, low, high, float(2 * ndtr(-abs(log) / (error or np.inf))))
            yield Term(outcome, name, reference), ratio


def _covariance(
    point: Point, model: Logistic, persons: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """That of the coefficients, and the projection on the contrasts that the data determine."""
    others, terms = point.coef.shape
    information = point.information.reshape(others * terms, -1)
    if model.penalty == "l2":  # beyond two classes, it weighs on the first class's scores too
        of_classes = np.eye(others) - (others > 1) / (others + 1)
        information = information + np.kron(of_classes, np.diag(np.arange(terms) > 0)) / model.C
    covariance = np.linalg.pinv(information, 1e-13, hermitian=True)
    estimable = covariance @ information
    if persons is not None and (count := len(np.unique(persons))) > 1:
        # Liang and Zeger's sandwich, with Stata's correction for few clusters.
        scores = ((point.truth - point.p)[1:, None] * point.design).reshape(others * terms, -1)
        sums = np.array([np.bincount(persons, score) for score in scores])
        free = max(len(persons) - round(estimable.trace()), 1)
        half = covariance @ sums
        covariance = half @ half.T * count / (count - 1) * (len(persons) - 1) / free
    return covariance, estimable


def _contrasts(
    model: Logistic, columns: tuple[Column, ...]
) -> Iterator[tuple[str, str | None, np.ndarray]]:
    """Each term's name and reference level, and what it changes in a row of the design."""
    encoder = model.encoder_
    for index, column in enumerate(columns):
        own = np.append(0, (encoder.sources_ == index) / encoder.scale_)
        if column.values is None or str(index) not in encoder.seen_:
            yield column.name, None, own
            continue
        first, *others = encoder.seen_[str(index)]
        for code in others:
            change = np.append(
                0, (encoder.codes_ == code).astype(float) - (encoder.codes_ == first)
            )
            yield f"{column.name}={column.values[code]}", column.values[first], own * change
