"""The likelihood of y ~ N(X beta, sigma^2 V), for any structure of V.

beta and sigma^2 are profiled out. A structure has only to supply quadratic forms in the data
D = [X, y], of P = p + 1 columns, and their derivatives. V_i is the derivative of V in the i-th of
its m parameters, and W stands for V's inverse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ..arrays import Floats


class Derivatives(Protocol):
    """How the quadratic forms change with V. Q_ij stands for D' W V_i W V_j W D, (P, P)."""

    @property
    def traces(self) -> Floats:
        """tr(W V_i), (m,)."""

    @property
    def grams(self) -> Floats:
        """D' W V_i W D, (m, P, P)."""

    @property
    def trace_products(self) -> Floats:
        """tr(W V_i W V_j), (m, m)."""

    def gram_products(self, weight: Floats) -> Floats:
        """tr(weight Q_ij), (m, m), for a positive semi-definite (P, P) weight."""

    def summed_gram_products(self, weight: Floats) -> Floats:
        """The sum of weight_ij Q_ij, (P, P), for a symmetric (m, m) weight."""


class Structure(Protocol):
    """V at one value of the free parameters, those that the optimiser moves."""

    @property
    def gram(self) -> Floats:
        """D' W D, (P, P)."""

    @property
    def logdet(self) -> float:
        """log |V|."""

    @property
    def derivatives(self) -> Derivatives: ...

    @property
    def jacobian(self) -> Floats:
        """d (the m parameters) / d (the free parameters)."""

    def bend(self, weight: Floats) -> Floats:
        """tr(W V_ab) - tr(weight D' W V_ab W D), V_ab being V's second derivative in free a, b."""


def least_squares_residual(basis: Floats, y: Floats) -> tuple[Floats, Floats, float]:
    """Return D as (P, n) with y replaced by its scaled residual, the coefficients, and the scale.

    Fitting what least squares leaves keeps the sums of squares accurate when y is far from zero.
    """
    centre = y.mean() if np.ptp(basis[:, 0]) == 0 else 0.0
    coefficients = basis.T @ (y - centre) / len(y)
    residual = y - centre - basis @ coefficients
    coefficients[0] += centre / basis[0, 0] if centre else 0.0
    scale = float(np.sqrt(residual @ residual / len(y)))
    return np.vstack([basis.T, residual / (scale or 1.0)]), coefficients, scale


@dataclass
class Profile:
    """The deviance, -2 log-likelihood, at one V. It is a `newton.Point`."""

    structure: Structure
    n_rows: float
    reml: bool

    def __post_init__(self) -> None:
        gram = self.structure.gram
        p = len(gram) - 1
        self.dof = self.n_rows - p * self.reml
        self.value = np.inf
        try:
            root, inverse = np.linalg.cholesky(gram), np.linalg.inv(gram[:p, :p])
        except np.linalg.LinAlgError:
            return
        self.unscaled = np.zeros_like(gram)  # inv(X' W X), padded with zeros for y.
        self.unscaled[:p, :p] = inverse
        self.beta = self.unscaled[:p, :p] @ gram[:p, p]
        self.to_residual = np.append(-self.beta, 1.0)  # D @ to_residual is y - X beta.
        self.variance = root[p, p] ** 2 / self.dof
        self.value = self.structure.logdet + self.dof * (1 + np.log(2 * np.pi * self.variance))
        if self.reml:
            self.value += 2 * np.log(root.diagonal()[:p]).sum()

    def derivatives(self) -> tuple[Floats, Floats]:
        gradient, hessian = self._derivatives
        with_scale = hessian[1:, 0]
        return gradient, hessian[1:, 1:] - np.outer(with_scale, with_scale) / self.dof

    @property
    def observed_hessian(self) -> Floats:
        """The deviance's Hessian in log sigma^2 and the free parameters, in that order."""
        return self._derivatives[1]

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        forms, jacobian = self.structure.derivatives, self.structure.jacobian
        residual = self.to_residual / np.sqrt(self.variance)
        weight = self.reml * self.unscaled + np.outer(residual, residual)
        gradient = forms.traces - np.einsum("iab,ab->i", forms.grams, weight)
        pull = forms.grams @ residual
        hessian = 2 * forms.gram_products(weight) - forms.trace_products
        hessian -= 2 * pull @ self.unscaled @ pull.T
        if self.reml:
            hessian -= self._leverage_products
        hessian = jacobian.T @ hessian @ jacobian + self.structure.bend(weight)
        return gradient @ jacobian, _bordered(self.dof, (pull @ residual) @ jacobian, hessian)

    @cached_property
    def _leverage_products(self) -> Floats:
        leverage = self.unscaled @ self.structure.derivatives.grams
        return np.einsum("iab,jba->ij", leverage, leverage)

    @cached_property
    def expected_hessian(self) -> Floats:
        """The REML deviance's expected Hessian in log sigma^2 and the m parameters."""
        forms = self.structure.derivatives
        inner = forms.trace_products - 2 * forms.gram_products(self.unscaled)
        edge = forms.traces - np.einsum("iab,ab->i", forms.grams, self.unscaled)
        return _bordered(self.n_rows - len(self.beta), edge, inner + self._leverage_products)

    def identified(self) -> bool:
        """Whether the residuals carry separate information on every variance parameter."""
        size = np.sqrt(np.append(self.n_rows, self.structure.derivatives.trace_products.diagonal()))
        if not (size > 0).all():
            return False
        return bool(np.linalg.eigvalsh(self.expected_hessian / np.outer(size, size))[0] > 1e-9)


def _bordered(corner: float, edge: Floats, inner: Floats) -> Floats:
    matrix = np.empty((len(edge) + 1,) * 2)
    matrix[0, 0], matrix[1:, 1:] = corner, inner
    matrix[0, 1:] = matrix[1:, 0] = edge
    return matrix
