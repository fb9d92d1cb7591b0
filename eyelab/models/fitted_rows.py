"""A fitted Gaussian model's V row by row, for errors that do not take it to be right.

The likelihood needs only sums over patients. A sandwich needs each row's share of them, so here V
plays the part of a GEE's working correlation. Clusters are the outermost groups.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Codes, Floats, blocks_by_size
from .cr2 import BiasReduced
from .gaussian import Profile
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

    @property
    def solved(self) -> Floats:
        """inv(V) D."""
        raise NotImplementedError

    def as_solution(self, profile: Profile, scale: float) -> tuple[Solution, Floats]:
        """The fit as a root of estimating equations, and inv(V) times its residual.

        `scale` is what the outcome in D was divided by.
        """
        solved, to_residual = self.solved, scale * profile.to_residual
        solution = Solution(
            beta=profile.beta,
            variance=np.ones(len(self.patient)),
            residual=to_residual @ self.data,
            z=self.data[:-1],
            weighted=solved[:-1],
            information=profile.structure.gram[:-1, :-1],
            scale=profile.variance * scale**2,
            working=self,
            bounded=False,
        )
        return solution, to_residual @ solved


class NestedRows(FittedRows):
    """V = I + sum over groups of Z G_l Z', as in `nested`. `z` is (rows, q)."""

    def __init__(
        self,
        data: Floats,
        sums: Sums,
        z: Floats,
        groups: Sequence[Codes],
        covariances: Sequence[Floats],
    ) -> None:
        super().__init__(groups[0], data)
        self.sums, self.z, self.groups, self.covariances = sums, z, groups, covariances

    @property
    def solved(self) -> Floats:
        """Each column, less what its predicted effects explain."""
        effects = Sweep(self.sums, self.covariances).posteriors[-1].effects
        solved = self.data.copy()
        for column, of_groups in zip(solved, effects, strict=True):
            column -= np.einsum("nq,qn->n", self.z, of_groups.take(self.groups[-1], axis=1))
        return solved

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

    @property
    def solved(self) -> Floats:
        solved = np.empty(self.data.shape[::-1])
        for block in blocks_by_size(self.patient):
            n_parts = min(1 + block.size * block.shape[1] // BLOCK, len(block))
            for rows in np.array_split(block, n_parts):
                solved[rows] = np.linalg.solve(self.matrices(rows), self.data.T[rows])
        return solved.T

    def matrices(self, rows: Codes) -> Floats:
        return self.structure.matrix(*(axis.positions[axis.code[rows]] for axis in self.axes))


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
