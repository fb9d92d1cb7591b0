"""Fit the linear mixed model with nested random effects, by REML or ML.

Level l may use only some of the q columns Z: its G_l is ``loading @ L @ L.T @ loading.T``, with an
orthonormal (q, q_l) loading. The free parameters are the entries of the lower triangular L, so a
variance of zero is an ordinary point.
"""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from ..arrays import Codes, Floats
from .gaussian import Profile
from .nested import Sums, Sweep
from .nested_derivatives import SweepDerivatives
from .newton import NotConverged, minimise

LARGEST_RATIO = 1e10  # Of a random effect's variance to the residual's. Beyond it sums cancel.


class NotIdentified(Exception):
    """The data cannot tell the variance parameters apart."""


@cache
def _places(sizes: tuple[int, ...]) -> tuple[Codes, Codes, Codes, Floats]:
    """Each parameter's level, row and column, and the array `square`.

    Parameter i of G itself adds E_i; G = sum of free_a free_b square[i, a, b] E_i.
    """
    entries = [(k, r, c) for k, size in enumerate(sizes) for r in range(size) for c in range(r + 1)]
    level, row, column = np.array(entries).T
    same = level[:, None] == level
    half = (same & (row[:, None] == row))[:, :, None] * (same & (column[:, None] == column))
    half = half & (column[:, None] == row)[:, None, :]
    return level, row, column, (half + 0.0 + half.swapaxes(1, 2)) / 2


@cache
def _units(size: int) -> Floats:
    """The symmetric (k, size, size) matrices with a one at each parameter's place."""
    row, column = np.tril_indices(size)
    units, k = np.zeros((len(row), size, size)), np.arange(len(row))
    units[k, row, column] = units[k, column, row] = 1
    return units


class Levels:
    """The map from free parameters to each level's G. Parameter i is entry (row, column) of L."""

    def __init__(self, loadings: Sequence[Floats]) -> None:
        self.loadings = loadings
        sizes = tuple(loading.shape[1] for loading in loadings)
        self.level, self.row, self.column, self.square = _places(sizes)
        self.diagonal = self.row == self.column
        self.directions = [loading @ _units(loading.shape[1]) @ loading.T for loading in loadings]

    def covariances(self, free: Floats) -> list[Floats]:
        entries = self.square @ free @ free
        return [
            np.einsum("i,iab->ab", entries[self.level == level], directions)
            for level, directions in enumerate(self.directions)
        ]

    def free_near(self, entries: Floats) -> Floats:
        """Free parameters for these entries of G, moved inside the valid region if need be."""
        free = np.empty(len(entries))
        for level, loading in enumerate(self.loadings):
            own = self.level == level
            spread, axes = np.linalg.eigh(_units(loading.shape[1]).T @ entries[own])
            spread = np.where(spread > 1e-4, spread, np.clip(-spread, 1e-4, 1e-2))
            root = np.linalg.cholesky((axes * spread) @ axes.T)
            free[own] = root[self.row[own], self.column[own]]
        return free


class NestedCovariance:
    """A `gaussian.Structure`. Its forms are sums over the parts of a study."""

    def __init__(self, sums: Sums, levels: Levels, free: Floats) -> None:
        self.levels, self.free = levels, free
        covariances = levels.covariances(free)
        self.sweeps = [Sweep(part, covariances) for part in sums.parts]
        self.gram = sum((sweep.gram for sweep in self.sweeps[1:]), self.sweeps[0].gram)
        self.logdet = sum(sweep.logdet for sweep in self.sweeps)

    @cached_property
    def derivatives(self) -> SweepDerivatives:
        return SweepDerivatives(self.sweeps, self.levels.directions)

    @property
    def jacobian(self) -> Floats:
        return 2 * self.levels.square @ self.free

    def bend(self, weight: Floats) -> Floats:
        forms = self.derivatives
        gradient = forms.traces - np.einsum("iab,ab->i", forms.grams, weight)
        return 2 * np.einsum("i,iab->ab", gradient, self.levels.square)


def fit_lmm(
    sums: Sums, levels: Levels, *, reml: bool, start: Floats | None = None, tolerance: float = 1e-11
) -> tuple[Profile, Floats]:
    """Maximise the likelihood. Returns it at the maximum, with the free parameters there.

    Raises `NotIdentified`, or `NotConverged` when the residual variance runs to zero.
    """
    pooled = sums.pooled()

    def evaluate(free: Floats) -> Profile:
        with np.errstate(all="ignore"):
            return Profile(NestedCovariance(pooled, levels, free), sums.n_rows, reml)

    def free_at(profile: Profile) -> Floats:
        assert isinstance(profile.structure, NestedCovariance)
        return profile.structure.free

    if start is None:
        start = _moment_start(evaluate(levels.diagonal.astype(float)), levels)
    best = minimise(evaluate, start, tolerance)
    free = free_at(best)
    if np.abs(free).max() ** 2 > LARGEST_RATIO:
        raise NotConverged
    # Newton's method only approaches a zero variance; land on it.
    tiny = (free**2 < 1e-8) & (free != 0)
    if tiny.any() and (landed := evaluate(np.where(tiny, 0, free))).value < best.value + 1e-8:
        best = landed
    return best, free_at(best)


def _moment_start(at_identity: Profile, levels: Levels) -> Floats:
    """One scoring step from G = I. It is consistent, and exact for balanced data."""
    if not np.isfinite(at_identity.value):
        raise NotConverged
    if not at_identity.identified():
        raise NotIdentified
    structure, residual = at_identity.structure, at_identity.to_residual
    squares = np.append(structure.gram @ residual, structure.derivatives.grams @ residual)
    step = np.linalg.solve(
        at_identity.expected_hessian, squares.reshape(-1, len(residual)) @ residual
    )
    scale = max(step[0], 1e-8 * np.abs(step).max())
    if step[0] <= 0:
        scale = 1e-2 * np.abs(step).max()
    return levels.free_near(levels.diagonal + step[1:] / scale)
