"""A fitted Gaussian model's V row by row, for errors that do not take it to be right.

The likelihood needs only sums over patients. A sandwich needs each row's share of them, so here V
plays the part of a GEE's working correlation.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Codes, Floats, blocks_by_size
from .gee import Solution
from .gls import BLOCK, Axis, KroneckerCovariance
from .nested import Sums, Sweep
from .sandwich import lone_directions
from .working import Independence


class FittedRows(Independence):
    """V, and the data D = [X, y], (P, rows), that it was fitted to."""

    def __init__(self, cluster: Codes, data: Floats) -> None:
        super().__init__(cluster)
        self.data, self.parameters = data, np.ones(1)  # Not zero, since V is not the identity.

    def solved(self) -> tuple[Floats, Floats]:
        """D, less any effects that clusters share, and inv(V) D. Here V is the identity."""
        return self.data, self.data

    def as_solution(self, to_residual: Floats, scale: float) -> tuple[Solution, Floats]:
        """The fit as a root of estimating equations, and inv(V) times its residual.

        ``to_residual @ D`` is that residual, and `scale` is sigma^2, in the outcome's units.
        """
        data, solved = self.solved()
        solution = Solution(
            beta=np.zeros(len(data) - 1),  # Of the residual.
            variance=np.ones(len(self.patient)),
            residual=to_residual @ data,
            z=data[:-1],
            weighted=solved[:-1],
            information=self.data[:-1] @ solved[:-1].T,
            scale=scale,
            working=self,
            bounded=False,
        )
        return solution, to_residual @ solved


class NestedRows(FittedRows):
    """V = I + sum over groups of Z G_l Z', as in `nested`. `z` is (rows, q).

    The clusters are the groups of the level at `depth`.
    """

    def __init__(
        self,
        data: Floats,
        sums: Sums,
        z: Floats,
        groups: Sequence[Codes],
        covariances: Sequence[Floats],
        depth: int,
    ) -> None:
        super().__init__(groups[depth], data)
        self.depth = depth
        self.sums, self.z, self.groups, self.covariances = sums, z, groups, covariances

    def solved(self) -> tuple[Floats, Floats]:
        posteriors = Sweep(self.sums, self.covariances).posteriors

        def less_effects(level: int) -> Floats:
            left = self.data.copy()
            for column, effects in zip(left, posteriors[level].effects, strict=True):
                column -= np.einsum("nq,qn->n", self.z, effects.take(self.groups[level], axis=1))
            return left

        return less_effects(self.depth - 1) if self.depth else self.data, less_effects(-1)

    def matrices(self, rows: Codes) -> Floats:
        z, total = self.z[rows], np.eye(rows.shape[1])
        for group, covariance in zip(self.groups, self.covariances, strict=True):
            together = group[rows][:, :, None] == group[rows][:, None]
            total = total + together * (z @ covariance @ z.mT)
        return total


class KroneckerRows(FittedRows):
    """V = B (x) T within each patient, as in `gls`."""

    def __init__(
        self, data: Floats, patient: Codes, eyes: Axis, times: Axis, structure: KroneckerCovariance
    ) -> None:
        super().__init__(patient, data)
        self.axes, self.structure = (eyes, times), structure

    def solved(self) -> tuple[Floats, Floats]:
        solved = np.empty(self.data.shape[::-1])
        for block in blocks_by_size(self.patient):
            n_parts = min(1 + block.size * block.shape[1] // BLOCK, len(block))
            for rows in np.array_split(block, n_parts):
                solved[rows] = np.linalg.solve(self.matrices(rows), self.data.T[rows])
        return self.data, solved.T

    def matrices(self, rows: Codes) -> Floats:
        return self.structure.matrix(*(axis.positions[axis.code[rows]] for axis in self.axes))


def without_lone_directions(solution: Solution, basis: Floats) -> tuple[Solution, Floats]:
    """Take out the directions that one cluster alone informs, and return their part of the bread.

    They leave no residual for a sandwich, so they have to keep the model's variance.
    """
    information = solution.information
    lone = [direction for _, direction in lone_directions(basis, solution.working.patient)]
    if not lone:
        return solution, np.zeros_like(information)
    span = np.array(lone).T
    part = span @ np.linalg.pinv(span.T @ information @ span, hermitian=True) @ span.T
    rest = np.eye(len(part)) - information @ part
    return replace(solution, z=rest @ solution.z, weighted=rest @ solution.weighted), part
