"""The factors of a residual covariance: one between eyes, and one over time.

A factor gives the covariance of any two rows from their *positions*: an eye's or a visit's code, or
a time. It is scaled so that its first variance is 1. Positions come as (G, s), for G patterns of s
rows. A factor's `start` is a moment estimate from the residuals within *units*, the sets of rows
that differ only in this factor's position.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Codes, Floats, Mask, neighbours

Positions = NDArray[Any]
NEARLY_SINGULAR = 1e-10  # The least eigenvalue that a correlation matrix may have.
NEARLY_SINGULAR_FREE = 1e-7  # With free variances, rounding spoils the derivatives sooner.


class Factor(ABC):
    """A family of covariance matrices with m = `size` parameters."""

    size = 1

    @abstractmethod
    def start(self, residual: Floats, position: Positions, unit: Codes) -> Floats: ...

    @abstractmethod
    def valid(self, theta: Floats) -> bool: ...

    @abstractmethod
    def matrix(self, theta: Floats, position: Positions) -> Floats:
        """The covariances, (G, s, s)."""

    @abstractmethod
    def slopes(self, theta: Floats, position: Positions) -> Floats | Mask:
        """Their derivatives, (m, G, s, s), as a mask if they are all 0 or 1."""

    def curvature(self, theta: Floats, position: Positions) -> Floats | None:
        """The second derivative (G, s, s) in a lone parameter, or None if the factor is linear."""
        return None


class Unstructured(Factor):
    """A variance for each of k positions and a covariance for each pair. k = 1 is no factor."""

    def __init__(self, k: int) -> None:
        self.k, self.size = k, k * (k + 1) // 2 - 1
        self._lower = np.nonzero(np.tri(k))
        self._entry = np.zeros((k, k), int)  # Entry 0 is fixed at 1; the others are parameters.
        self._entry[self._lower] = self._entry.T[self._lower] = np.arange(self.size + 1)

    def start(self, residual: Floats, position: Positions, unit: Codes) -> Floats:
        wide, seen = np.zeros((2, unit.max() + 1, self.k))
        wide[unit, position], seen[unit, position] = residual, 1
        moments = wide.T @ wide / np.maximum(seen.T @ seen, 1)
        moments += 1e-10 * np.eye(self.k)  # A variance is 0 where the fixed effects fit every row.
        # Moments from different sets of rows need not make a covariance matrix, so pad them.
        if (least := _least_eigenvalue(moments)) < 1e-6:
            moments += (0.05 - least) * np.diag(moments.diagonal())
        return moments[self._lower][1:] / moments[0, 0]

    def valid(self, theta: Floats) -> bool:
        full = np.append(1.0, theta)[self._entry]
        return full.diagonal().min() > 1e-12 and _least_eigenvalue(full) > NEARLY_SINGULAR_FREE

    def matrix(self, theta: Floats, position: Positions) -> Floats:
        return np.append(1.0, theta)[self._entries(position)]

    def slopes(self, theta: Floats, position: Positions) -> Mask:
        return self._entries(position) == np.arange(1, self.size + 1)[:, None, None, None]

    def _entries(self, position: Positions) -> Codes:
        return self._entry[position[:, :, None], position[:, None, :]]


def _least_eigenvalue(covariance: Floats) -> float:
    sd = np.sqrt(covariance.diagonal())
    return float(np.linalg.eigvalsh(covariance / np.outer(sd, sd))[0])


class Compound(Factor):
    """One variance, and one correlation, which may be negative, among up to k positions."""

    def __init__(self, k: int) -> None:
        self.lowest = -1 / (k - 1)

    def start(self, residual: Floats, position: Positions, unit: Codes) -> Floats:
        others = np.bincount(unit) - 1
        squares = np.bincount(unit, residual**2)
        products = np.bincount(unit, residual) ** 2 - squares
        rho = products.sum() / (others @ squares or 1.0)
        return np.array([np.clip(rho, 0.999 * self.lowest, 1 - 1e-6)])

    def valid(self, theta: Floats) -> bool:
        return bool(self.lowest + NEARLY_SINGULAR < theta[0] < 1 - NEARLY_SINGULAR)

    def matrix(self, theta: Floats, position: Positions) -> Floats:
        return np.where(_lags(position) == 0, 1.0, theta[0])

    def slopes(self, theta: Floats, position: Positions) -> Mask:
        return _lags(position)[None] != 0


def _lags(position: Positions) -> Floats:
    return np.abs(position[:, :, None] - position[:, None, :])


class Autoregressive(Factor):
    """AR(1) at whole numbers of steps: rho to the power of the lag. rho may be negative."""

    def candidates(self, lag: Floats) -> Floats:
        return np.tanh(np.arange(-3.1, 6, 0.2))

    def at_lag(self, theta: Floats, lag: Floats) -> Floats:
        return theta[0] ** lag

    def start(self, residual: Floats, position: Positions, unit: Codes) -> Floats:
        """The best of a grid, by the likelihood of each residual given the one before it."""
        before, after = neighbours(position, unit)
        lag, which = np.unique(position[after] - position[before], return_inverse=True)
        a, b = residual[before], residual[after]
        count, aa, ab, bb = (np.bincount(which, v) for v in (None, a * a, a * b, b * b))
        first = residual @ residual - bb.sum()

        def deviance(theta: Floats) -> float:
            rho = self.at_lag(theta, lag)
            left = np.maximum(1 - rho**2, NEARLY_SINGULAR)
            squares = first + np.sum((bb - 2 * rho * ab + rho**2 * aa) / left)
            return float(count @ np.log(left) + len(residual) * np.log(squares))

        return min(self.candidates(lag)[:, None], key=deviance)

    def valid(self, theta: Floats) -> bool:
        return bool(abs(theta[0]) < 1 - NEARLY_SINGULAR)

    def matrix(self, theta: Floats, position: Positions) -> Floats:
        return self.at_lag(theta, _lags(position))

    def slopes(self, theta: Floats, position: Positions) -> Floats:
        lag = _lags(position)[None]
        return lag * theta[0] ** np.maximum(lag - 1, 0)

    def curvature(self, theta: Floats, position: Positions) -> Floats:
        lag = _lags(position)
        return lag * (lag - 1) * theta[0] ** np.maximum(lag - 2, 0)


class ContinuousAutoregressive(Autoregressive):
    """AR(1) at any times, which needs rho > 0. The parameter is the log of -log(rho)."""

    def candidates(self, lag: Floats) -> Floats:
        return np.arange(-10, np.log(4 / lag.min()), 0.4)

    def at_lag(self, theta: Floats, lag: Floats) -> Floats:
        return np.exp(-np.exp(theta[0]) * lag)

    def valid(self, theta: Floats) -> bool:
        return bool(np.log(NEARLY_SINGULAR) < theta[0] < 100)

    def slopes(self, theta: Floats, position: Positions) -> Floats:
        decay = np.exp(theta[0]) * _lags(position)[None]
        return -decay * np.exp(-decay)

    def curvature(self, theta: Floats, position: Positions) -> Floats:
        decay = np.exp(theta[0]) * _lags(position)
        return decay * (decay - 1) * np.exp(-decay)
