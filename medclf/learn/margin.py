"""Support vector machines for where libsvm is slow: many rows, or classes that overlap.

The kernel matrix is factored as G G', and the linear problem on G is solved by an interior-point
method, after Fine and Scheinberg (2001). Its time is linear in the rows.
"""

from collections.abc import Callable

import numpy as np

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]

_CHUNK = 4096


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

    Mehrotra's predictor-corrector method. Each row has two constraints, on its margin and on its
    loss; `slacks` holds by how much they are met and `duals` their multipliers, both `(2, n)`.
    """
    signed = np.column_stack([features, np.ones(len(signs))])
    signed *= signs[:, None]
    penalised = np.append(np.ones(features.shape[1]), 0.0)
    plane = np.zeros(signed.shape[1])
    slacks, duals = np.ones((2, len(signs))), np.vstack([costs, costs]) / 2
    for _ in range(200):
        gap = np.vdot(slacks, duals)
        dual_residual = signed.T @ duals[0] - penalised * plane
        primal_residual = 1 + slacks[0] - slacks[1] - signed @ plane
        if gap < 1e-6 * (costs @ slacks[1] + penalised @ plane**2 + costs.min()):
            break
        weights = 1 / (slacks / duals).sum(axis=0)
        normal = np.diag(penalised) + _weighted_gram(signed, weights)
        normal[np.diag_indices_from(normal)] *= 1 + 1e-13
        target = np.zeros_like(slacks)  # for slacks * duals: first 0, then the corrector's aim
        for _ in ("predictor", "corrector"):
            free = target / duals - slacks
            residual = weights * (primal_residual + free[0] - free[1])
            move = np.linalg.solve(normal, dual_residual + signed.T @ residual)
            dual_move = (residual - weights * (signed @ move)) * np.array([[1.0], [-1.0]])
            slack_move = free - slacks / duals * dual_move
            length = 1 / max(1.0, -(slack_move / slacks).min(), -(dual_move / duals).min())
            reached = np.vdot(slacks + length * slack_move, duals + length * dual_move)
            target = (reached / gap) ** 3 * gap / slacks.size - slack_move * dual_move
        plane += 0.99 * length * move
        slacks += 0.99 * length * slack_move
        duals += 0.99 * length * dual_move
    return plane


def _weighted_gram(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gram = np.zeros((rows.shape[1], rows.shape[1]))
    for start in range(0, len(rows), _CHUNK):
        part = rows[start : start + _CHUNK] * np.sqrt(weights[start : start + _CHUNK, None])
        gram += part.T @ part
    return gram
