"""Satterthwaite's and Kenward and Roger's methods, for any Gaussian model.

Both ask how uncertain a standard error is. Phi is the covariance of the coefficients, Phi_i its
derivative in the i-th variance parameter, and `spread` the covariance of those parameters.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..errors import DataError
from ..inference import quadratic_forms
from .gaussian import Profile


@dataclass(frozen=True)
class Satterthwaite:
    """Match the mean and variance of an estimated variance to a scaled chi-squared."""

    covariance: Floats  # Phi, (p, p)
    slopes: Floats  # Phi_i, (m, p, p)
    spread: Floats  # (m, m)
    name: str = "Satterthwaite"

    def df(self, rows: Floats) -> Floats:
        gradient = np.array([quadratic_forms(rows, slope) for slope in self.slopes]).T
        variance = quadratic_forms(rows, self.covariance)
        uncertainty = quadratic_forms(gradient, self.spread)
        return np.divide(
            2 * variance**2, uncertainty, np.full(len(rows), np.inf), where=variance > 0
        )

    def joint(self, rows: Floats) -> tuple[float, float]:
        """Fai and Cornelius: split the test into independent t tests, and pool their df.

        lmerTest splits along the eigenvectors of the rows' covariance, which change with the coding
        of factors. These directions depend on the hypothesis alone: they order it by how much of
        its variance is uncertain.
        """
        unit = whiten(rows, self.covariance)
        relative = unit @ self.slopes @ unit.T
        uncertainty = np.einsum("iab,ibc->ac", relative, np.tensordot(self.spread, relative, 1))
        df = self.df(np.linalg.eigh(uncertainty)[1].T @ unit)
        if df.min() <= 2:
            return 1.0, float(df.min())
        mean = np.sum(df / (df - 2))
        return 1.0, float(2 * mean / (mean - len(df)))


@dataclass(frozen=True)
class KenwardRoger(Satterthwaite):
    """For one row their df is Satterthwaite's formula; a joint test is also rescaled."""

    name: str = "Kenward-Roger"

    def joint(self, rows: Floats) -> tuple[float, float]:
        """The symbols are those of Kenward and Roger (1997), as pbkrtest uses them."""
        q = len(rows)
        if q == 1:
            return 1.0, float(self.df(rows)[0])
        unit = whiten(rows, self.covariance)
        relative = unit @ self.slopes @ unit.T
        traces = np.einsum("iaa->i", relative)
        a1 = traces @ self.spread @ traces
        a2 = np.einsum("iab,iba->", relative, np.tensordot(self.spread, relative, 1))
        b = (a1 + 6 * a2) / (2 * q)
        g = ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
        c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
        inverse_mean = 1 - a2 / q
        rho = (inverse_mean / (1 - c2 * b)) ** 2 * (1 + c1 * b) / (1 - c3 * b) / q
        df = 4 + (q + 2) / (q * rho - 1)
        factor = inverse_mean * df / (df - 2)
        if not (df > 0 and factor > 0):
            raise DataError(
                f"The patients are too few for a Kenward-Roger test of {q} terms together. "
                'Test fewer, or use df="satterthwaite".'
            )
        return float(factor), float(df)


def whiten(rows: Floats, covariance: Floats) -> Floats:
    """The same hypothesis, as uncorrelated rows of unit variance."""
    return np.linalg.solve(np.linalg.cholesky(rows @ covariance @ rows.T), rows)


def _spread(hessian: Floats) -> Floats:
    """Twice the inverse of a deviance's Hessian. Flat directions, at a zero variance, drop out."""
    size = np.sqrt(np.abs(hessian.diagonal()))
    scale = np.outer(*[np.where(size > 0, size, 1.0)] * 2)
    curvature, axes = np.linalg.eigh(hessian / scale)
    curved = curvature > 1e-8
    return 2 * (axes[:, curved] / curvature[curved]) @ axes[:, curved].T / scale


def coefficient_covariance(
    profile: Profile, method: str, scale: float, *, observed: bool = False
) -> tuple[Floats, Satterthwaite]:
    """The coefficients' covariance and df rule, for an outcome that was divided by `scale`.

    Kenward-Roger is the linear form. It takes the variance parameters' covariance from the expected
    information, as pbkrtest does, or with `observed` from the observed one, as mmrm does.
    """
    forms, jacobian = profile.structure.derivatives, profile.structure.jacobian
    p = len(profile.beta)
    unscaled, grams = profile.unscaled[:p, :p], forms.grams[:, :p, :p]
    variance = profile.variance * scale**2
    slopes = variance * np.concatenate([unscaled[None], unscaled @ grams @ unscaled])
    if method == "satterthwaite" or observed:
        to_natural = np.zeros(np.add(jacobian.shape, 1))
        to_natural[0, 0], to_natural[1:, 1:] = 1, jacobian
        spread = to_natural @ _spread(profile.observed_hessian) @ to_natural.T
    else:
        spread = _spread(profile.expected_hessian)
    if method == "satterthwaite":
        return slopes[0], Satterthwaite(slopes[0], slopes, spread)
    # The terms that involve sigma^2 cancel.
    weight = spread[1:, 1:]
    inflation = forms.summed_gram_products(weight)[:p, :p]
    inflation = inflation - (grams @ unscaled @ np.tensordot(weight, grams, 1)).sum(axis=0)
    adjusted = variance * (unscaled + 2 * unscaled @ inflation @ unscaled)
    return (adjusted + adjusted.T) / 2, KenwardRoger(slopes[0], slopes, spread)
