"""Support vector machines for where libsvm is slow: many rows, or classes that overlap.

The kernel matrix is factored as G G', after Fine and Scheinberg (2001), and the linear problem on G
is solved by an augmented Lagrangian method. Its time is linear in the rows.
"""

from collections.abc import Callable

import numpy as np

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]

_MANY_ROWS = 2_000  # from these on, the last digits of the optimum are lost in the sampling noise
_ROUNDS, _NEWTON_STEPS = 25, 60


def factor_kernel(
    kernel: Kernel, rows: np.ndarray, rank: int, *, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Randomly pivoted Cholesky factor G, `(n, r)` with r <= `rank`, and its r pivot rows.

    G G' is the kernel matrix itself when that has no higher rank, else an approximation.
    """
    rng = np.random.default_rng(seed)
    blocks = np.array_split(rows, len(rows) // 64 + 1)
    diagonal = np.concatenate([kernel(block, block).diagonal() for block in blocks])
    residual = diagonal.copy()
    factor = np.empty((rank, len(rows)))
    pivots: list[int] = []
    while len(pivots) < rank and residual.any():
        done, pivot = len(pivots), rng.choice(len(rows), p=residual / residual.sum())
        column = kernel(rows, rows[[pivot]])[:, 0] - factor[:done, pivot] @ factor[:done]
        factor[done] = column / np.sqrt(residual[pivot])
        residual -= factor[done] ** 2
        residual[residual <= 1e-9 * diagonal] = 0.0
        pivots.append(pivot)
    return factor[: len(pivots)].T, np.array(pivots, dtype=np.int64)


def widest_margin(features: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The (w, b) that minimise |w|^2 / 2 + sum(cost * max(0, 1 - sign * (features @ w + b))).

    Each round smooths the hinge round the present multipliers, over a narrower band than the last,
    and minimises that by Newton's method. Only the rows inside the band enter the Hessian.
    """
    signed = np.column_stack([features, np.ones(len(signs))])
    signed *= signs[:, None]
    penalised = np.append(np.ones(features.shape[1]), 0.0)
    tolerance = 2e-3 if len(signs) > _MANY_ROWS else 1e-6
    plane, shortfall = np.zeros(signed.shape[1]), np.ones(len(signs))  # of each margin from 1
    multipliers, stiffness = np.zeros(len(signs)), costs / 4
    for _ in range(_ROUNDS):
        for _ in range(_NEWTON_STEPS):
            pull = multipliers + stiffness * shortfall
            gradient = penalised * plane - signed.T @ pull.clip(0, costs)
            inside = (pull > 0) & (pull < costs)
            band = signed[inside] * np.sqrt(stiffness[inside, None])
            hessian = band.T @ band + np.diag(penalised)
            hessian[-1, -1] += 1e-3 * stiffness.mean()  # the band may be empty
            move = -np.linalg.solve(hessian, gradient)
            gain, descent = signed @ move, -gradient @ move
            along = penalised * plane @ move, penalised @ move**2
            length = _step_length(along, pull, stiffness * gain, gain, costs, descent)
            plane += length * move
            shortfall -= length * gain
            loss = costs @ shortfall.clip(0)
            allowed = tolerance * (loss + penalised @ plane**2 / 2)
            if length * descent <= allowed / 2:
                break
        multipliers = (multipliers + stiffness * shortfall).clip(0, costs)
        if loss - multipliers @ shortfall <= allowed:  # the duality gap
            break
        stiffness = np.minimum(4 * stiffness, 1e5 * costs)
    return plane


def _step_length(
    along: tuple[float, float],
    pull: np.ndarray,
    easing: np.ndarray,
    gain: np.ndarray,
    costs: np.ndarray,
    descent: float,
) -> float:
    """Where the slope along a move has nearly vanished, by bisection.

    `along` is the penalty's slope and curvature; a whole move lowers `pull` by `easing`.
    """
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(40):
        slope = along[0] + length * along[1] - (pull - length * easing).clip(0, costs) @ gain
        if abs(slope) <= 0.05 * descent:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length = min(2 * length, (low + high) / 2)
    return length
