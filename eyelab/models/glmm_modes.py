"""The most likely random effects of a generalised linear mixed model, and Laplace's approximation.

Rows lie in inner groups j, which lie in outer groups i. With a_i and b_j standard normal,

    eta = x beta + offset + sigma_u a_i + sigma_v b_j,

and theta is beta followed by one SD for each level. A model with one level has sigma_u = 0. With
w_j the sum of the variance function over a group's rows, the curvature H of the log posterior is
an arrow, so eliminating b leaves one number for each outer group:

    d_j = 1 + sigma_v^2 w_j,    D_i = 1 + sigma_u^2 sum of w_j / d_j,    |H| = prod d_j prod D_i.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Codes, Floats, group_sums
from .families import BINOMIAL, Family

MOST_MODE_STEPS = 200
LARGEST_LINEAR = 100.0  # Nodes beyond this carry no weight, and would overflow.


@dataclass(frozen=True)
class Rows:
    """The data: x (n, p), y and offset (n,), each row's inner group, and each group's parent.

    With one level, every group is its own parent.
    """

    family: Family
    x: Floats
    y: Floats
    offset: Floats
    group: Codes
    parent: Codes
    n_levels: int

    def split(self, theta: Floats) -> tuple[Floats, float, float]:
        """The fixed part of the linear predictor, sigma_u and sigma_v."""
        linear = self.x @ theta[: -self.n_levels] + self.offset
        return linear, theta[-2] if self.n_levels == 2 else 0.0, theta[-1]

    def mean(self, linear: Floats) -> Floats:
        ratio = np.exp(np.minimum(linear, LARGEST_LINEAR))  # Several times faster than expit.
        return ratio / (1 + ratio) if self.family is BINOMIAL else ratio

    def by_group(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.group, values), float)

    def by_parent(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.parent, values), float)

    def take(self, rows: Any, group: Codes, parent: Codes) -> "Rows":
        """Some of the rows, with their groups numbered afresh."""
        x, y, offset = self.x[rows], self.y[rows], self.offset[rows]
        return replace(self, x=x, y=y, offset=offset, group=group, parent=parent)

    def of_every(self, step: int) -> "Rows":
        """The rows of every `step`th outer group."""
        groups = self.parent % step == 0
        rows = groups[self.group]
        return self.take(rows, groups.cumsum()[self.group[rows]] - 1, self.parent[groups] // step)

    @cached_property
    def n_parents(self) -> int:
        return int(self.parent.max()) + 1


def safe_length(move: Floats) -> Floats:
    """The share to take of a Newton step that would move eta by `move`, which is at least 0.

    The variance function changes by at most a factor exp(move), so this share always gains, and
    it tends to 1 near the mode.
    """
    move = move + 1e-300
    return np.log1p(move) / move


class Laplace:
    """The joint mode (a, b) at theta, and minus the approximate log-likelihood there."""

    def __init__(self, rows: Rows, theta: Floats, near: "Laplace | None" = None) -> None:
        self.rows, self.theta = rows, theta
        fixed, self.sigma_u, self.sigma_v = rows.split(theta)
        self.a: Floats = near.a if near else np.zeros(rows.n_parents)
        self.b: Floats = near.b if near else np.zeros(len(rows.parent))
        self.value, largest = np.inf, np.ones(rows.n_parents)
        for _ in range(MOST_MODE_STEPS):
            self.linear = fixed + self._effects(self.a, self.b)[rows.group]
            self.mean = rows.mean(self.linear)
            self.weight = rows.family.variance(self.mean)
            self.w = rows.by_group(self.weight)
            self.d = 1 + self.sigma_v**2 * self.w
            self.D = 1 + self.sigma_u**2 * rows.by_parent(self.w / self.d)
            if largest.max() < 1e-7:  # The last step squared this error.
                kernel = rows.family.kernel(rows.y, self.linear).sum()
                log_determinant = np.log(self.d).sum() + np.log(self.D).sum()
                self.value = (self.a @ self.a + self.b @ self.b + log_determinant) / 2 - kernel
                return
            step_a, step_b = self._solve(rows.by_group(rows.y - self.mean), self.a, self.b)
            largest = np.zeros(rows.n_parents)
            np.maximum.at(largest, rows.parent, np.abs(self._effects(step_a, step_b)))
            length = safe_length(largest)
            self.a, self.b = self.a + length * step_a, self.b + length[rows.parent] * step_b

    def _effects(self, a: Floats, b: Floats) -> Floats:
        return self.sigma_u * a[self.rows.parent] + self.sigma_v * b

    def _solve(self, sums: Floats, a: Floats | float, b: Floats | float) -> tuple[Floats, Floats]:
        """H^-1 (Z' sums - (a, b)), where Z maps (a, b) to the inner groups' effects."""
        rows, coupling = self.rows, self.sigma_u * self.sigma_v * self.w / self.d
        inner = self.sigma_v * sums - b
        outer = (rows.by_parent(self.sigma_u * sums - coupling * inner) - a) / self.D
        return outer, inner / self.d - coupling * outer[rows.parent]

    @property
    def effects(self) -> list[Floats]:
        """For each level, its groups' effects with those of the level around them added."""
        return [self.sigma_u * self.a, self._effects(self.a, self.b)][-self.rows.n_levels :]

    @property
    def variances(self) -> list[Floats]:
        """The posterior variances of `effects`, at known theta."""
        outer = self.sigma_u**2 / self.D
        inner = outer[self.rows.parent] / self.d**2 + self.sigma_v**2 / self.d
        return [outer, inner][-self.rows.n_levels :]

    @property
    def slopes(self) -> list[Floats]:
        """The derivatives (p, groups) of `effects` with respect to beta."""
        rows = self.rows
        pull = group_sums(rows.x.T * self.weight, rows.group, len(rows.parent)) / self.d
        outer = -(self.sigma_u**2) * group_sums(pull, rows.parent, rows.n_parents) / self.D
        return [outer, outer[:, rows.parent] / self.d - self.sigma_v**2 * pull][-rows.n_levels :]

    def gradient(self) -> Floats:
        """The exact gradient of `value`, allowing for the mode's moving with theta."""
        rows, share = self.rows, self.w / self.d
        third = self.weight * (1 - 2 * self.mean) if rows.family is BINOMIAL else self.weight
        by_linear = third * self.variances[-1][rows.group] / 2  # Of log |H| / 2.
        back_a, back_b = self._solve(rows.by_group(by_linear), 0.0, 0.0)
        residual = rows.y - self.mean
        pull = residual - by_linear + self.weight * self._effects(back_a, back_b)[rows.group]
        pulls, residuals = rows.by_group(pull), rows.by_group(residual)
        over_d = share / self.D[rows.parent]
        by_u = pulls @ self.a[rows.parent] - residuals @ back_a[rows.parent]
        by_u -= self.sigma_u * over_d.sum()
        by_v = pulls @ self.b - residuals @ back_b
        by_v -= self.sigma_v * (share.sum() - self.sigma_u**2 * over_d @ share)
        return -np.concatenate([pull @ rows.x, [by_u, by_v][-rows.n_levels :]])

    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient, and the Hessian from its central differences."""
        h = 1e-4
        ahead, behind = (
            np.array([Laplace(self.rows, self.theta + e, self).gradient() for e in steps])
            for steps in (h * np.eye(len(self.theta)), -h * np.eye(len(self.theta)))
        )
        hessian = (ahead - behind) / (2 * h)
        return self.gradient(), (hessian + hessian.T) / 2
