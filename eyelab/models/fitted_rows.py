"""A fitted Gaussian model's V row by row, for errors that do not take it to be right.

The likelihood needs only sums over patients. A sandwich needs each row's share of them, so here V
plays the part of a GEE's working correlation. Clusters are the outermost groups.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Codes, Floats, blocks_by_size
from .cr2 import BiasReduced
from .gee import Solution
from .gls import BLOCK, Axis, KroneckerCovariance
from .nested import Sums, Sweep
from .sandwich import lone_directions
from .working import Independence


class NestedRows(Independence):
    """V = I + sum over groups of Z G_l Z', as in `nested`. `z` is (rows, q)."""

    def __init__(self, z: Floats, groups: Sequence[Codes], covariances: Sequence[Floats]) -> None:
        super().__init__(groups[0])
        self.z, self.groups, self.covariances = z, groups, covariances
        self.parameters = np.ravel(covariances)

    def solve(self, values: Floats) -> Floats:
        """The inverse of V leaves of each column what its predicted effects do not explain."""
        sweep = Sweep(Sums.of(self.z.T, values, self.groups), self.covariances)
        solved = values.copy()
        for column, effects in zip(
            self.z.T, sweep.posteriors[-1].effects.swapaxes(0, 1), strict=True
        ):
            solved -= column * effects.take(self.groups[-1], axis=1)
        return solved

    def matrices(self, rows: Codes) -> Floats:
        z, total = self.z[rows], np.eye(rows.shape[1])
        for group, covariance in zip(self.groups, self.covariances, strict=True):
            together = group[rows][:, :, None] == group[rows][:, None]
            total = total + together * (z @ covariance @ z.mT)
        return total


class KroneckerRows(Independence):
    """V = B (x) T within each patient, as in `gls`."""

    def __init__(
        self, patient: Codes, eyes: Axis, times: Axis, structure: KroneckerCovariance
    ) -> None:
        super().__init__(patient)
        self.axes, self.structure = (eyes, times), structure
        self.parameters = np.ones(1)  # V is not the identity.

    def solve(self, values: Floats) -> Floats:
        solved = np.empty(values.shape[::-1])
        for block in blocks_by_size(self.patient):
            n_parts = min(1 + block.size * block.shape[1] // BLOCK, len(block))
            for rows in np.array_split(block, n_parts):
                solved[rows] = np.linalg.solve(self.matrices(rows), values.T[rows])
        return solved.T

    def matrices(self, rows: Codes) -> Floats:
        return self.structure.matrix(*(axis.positions[axis.code[rows]] for axis in self.axes))


def as_solution(
    x: Floats, beta: Floats, residual: Floats, scale: float, rows: Independence
) -> tuple[Solution, Floats]:
    """The fit as a root of estimating equations, and inv(V) times its residual. `x` is (p, n)."""
    solved = rows.solve(np.vstack([x, residual]))
    weighted, ones = solved[:-1], np.ones(len(residual))
    solution = Solution(beta, ones, residual, x, weighted, weighted @ x.T, scale, rows, False)
    return solution, solved[-1]


def robust_covariance(solution: Solution) -> tuple[Floats, BiasReduced]:
    """CR2, and its rule for degrees of freedom.

    A direction that one cluster alone informs leaves no residual, so it keeps the model's variance.
    """
    cluster, information = solution.working.patient, solution.information
    lone = [direction for _, direction in lone_directions(solution.z.T, cluster)]
    kept = np.zeros_like(information)
    if lone:
        span = np.array(lone).T
        kept = span @ np.linalg.solve(span.T @ information @ span, span.T)
        rest = np.eye(len(kept)) - information @ kept
        solution = replace(solution, z=rest @ solution.z, weighted=rest @ solution.weighted)
    rule = BiasReduced(solution, most_df=cluster.max() + 1.0)
    return rule.covariance + solution.scale * kept, rule
