"""Logistic regression without a penalty, as textbooks and statistics packages fit it.

Designs and coefficients are laid out as in `likelihood`.
"""

import numpy as np

from medclf.learn.likelihood import Point

_STEPS = 30  # Newton's method needs under 15 where the likelihood has a maximum
_FIRTH_STEPS = 300
_LONGEST_STEP = 10.0  # in any row's log odds


def fit_unpenalised(
    design: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The coefficients of maximum likelihood, and whether the classes are separated.

    Separated classes have no such maximum, and get Firth's estimate (Biometrika 80, 1993), which
    is always finite. Of the coefficients that collinear terms allow, the smallest are taken.
    """
    axes, lengths, basis = np.linalg.svd(design, full_matrices=False)
    kept = lengths > 1e-7 * lengths[0]
    truth = (codes == np.arange(codes.max() + 1)[:, None]).astype(float)
    coef, converged = _scoring(basis[kept], truth, weights, firth=False)
    if not converged:
        coef, _ = _scoring(basis[kept], truth, weights, firth=True)
    return coef / lengths[kept] @ axes[:, kept].T, not converged


def _scoring(
    design: np.ndarray, truth: np.ndarray, weights: np.ndarray, *, firth: bool
) -> tuple[np.ndarray, bool]:
    """Fisher scoring from zero, and whether it came to rest."""
    coef = np.zeros((len(truth) - 1, len(design)))
    for _ in range(_FIRTH_STEPS if firth else _STEPS):
        point = Point(design, truth, coef)
        information = point.information_of(design * weights, design).reshape(coef.size, -1)
        information.flat[:: coef.size + 1] += 1e-14
        covariance = np.linalg.inv(information)
        residuals = truth - point.p + (_firth_term(point, covariance) if firth else 0)
        move = (covariance @ (residuals[1:] * weights @ design.T).ravel()).reshape(coef.shape)
        if not firth and np.diag(covariance).max() > 1e11:  # flat, far out along some direction
            break
        if (length := np.abs(move @ design).max()) < 1e-7:
            return coef, True
        # Firth's term is left out of the Hessian, so a whole step can overshoot twofold.
        coef = coef + move * min(0.6 if firth else 1, _LONGEST_STEP / length)
    return coef, False


def _firth_term(point: Point, covariance: np.ndarray) -> np.ndarray:
    """Half the derivative of log det(information) by each of the `(classes, n)` log odds."""
    others, terms = point.coef.shape
    half = covariance.reshape(others, terms, others, terms) @ point.design
    of_logits = np.pad((half * point.design[:, None]).sum(axis=1), ((1, 0), (1, 0), (0, 0)))
    spread = np.einsum("kkn->kn", of_logits) - 2 * np.einsum("kjn,jn->kn", of_logits, point.p)
    return point.p * (spread - (point.p * spread).sum(axis=0)) / 2
