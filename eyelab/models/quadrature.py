"""Adaptive Gauss-Hermite quadrature, for many integrals of a few dimensions at once.

Each of G groups needs the likelihood of its data, averaged over d standard normal effects b:

    L = integral of f(b) phi(b) db  ~  sum over k of w_k f(b_k),    b_k = centre + root z_k.

The z_k are the K nodes of a fixed rule. The centre and the root move them to where the group's
integrand has its mass: at its mode, with ``root @ root.T`` the inverse of its curvature there. One
node is then the Laplace approximation. The terms of the sum, divided by L, are the posterior
probabilities of the nodes, and they give the derivatives of log L (Louis's identity):

    score = E[s],    information = E[-ds] - Var[s],    with s the gradient of log f.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from ..arrays import Floats

SMALLEST_WEIGHT = 1e-200  # Long rules lose their nodes beyond 30 SDs.


@dataclass(frozen=True)
class Rule:
    """Nodes (d, K), and log weights (K,) for an integral against (2 pi)^(-d/2) dz."""

    nodes: Floats
    log_weights: Floats

    def adapt(self, centre: Floats, root: Floats) -> tuple[Floats, Floats]:
        """Each group's nodes b (d, G, K) and log weights (G, K), which include phi(b).

        `centre` is (d, G), and `root` (d, d, G) is triangular.
        """
        affine = np.concatenate([centre[:, None], root], axis=1).transpose(0, 2, 1)
        points = affine @ np.vstack([np.ones(self.nodes.shape[1]), self.nodes])
        log_weights = np.einsum("dgk,dgk->gk", points, points)
        log_weights *= -0.5
        log_weights += self.log_weights
        log_weights += np.log(np.abs(root.diagonal())).sum(axis=1, keepdims=True)
        return points, log_weights


@cache
def gauss_hermite(n_nodes: int, n_dimensions: int = 1) -> Rule:
    """The product rule with `n_nodes` along each dimension."""
    z, weights = special.roots_hermitenorm(n_nodes)
    z, weights = z[weights > SMALLEST_WEIGHT], weights[weights > SMALLEST_WEIGHT]
    log_weights = np.log(weights / np.sqrt(2 * np.pi)) + z**2 / 2
    grid = np.indices([len(z)] * n_dimensions).reshape(n_dimensions, -1)
    return Rule(z[grid], log_weights[grid].sum(axis=0))


def root_of(precision: Floats) -> Floats:
    """The triangular root (d, d, G) of the inverse of each group's curvature (d, d, G)."""
    if len(precision) == 1:
        return precision**-0.5
    return np.linalg.inv(np.linalg.cholesky(precision.transpose(2, 0, 1))).transpose(2, 1, 0)


def posterior(log_terms: Floats) -> tuple[Floats, Floats]:
    """From log w_k + log f(b_k) (G, K): log L (G,), and the nodes' probabilities (G, K)."""
    # argmax is several times faster than max along a short axis.
    peak = log_terms[np.arange(len(log_terms)), log_terms.argmax(axis=1)]
    terms = log_terms - peak[:, None]
    np.exp(np.maximum(terms, -300, out=terms), out=terms)  # Underflow is slow.
    total = terms @ np.ones(terms.shape[1])
    terms /= total[:, None]
    return peak + np.log(total), terms


def score_moments(
    scores: Floats, probability: Floats, weight: Floats | None = None
) -> tuple[Floats, Floats]:
    """From scores (P, G, K): their posterior means (P, G), and covariances (P, P) summed over G.

    `weight` (G,), which is positive, multiplies each group's covariance.
    """
    width, _, n_nodes = scores.shape
    weighted = scores * (probability if weight is None else probability * weight[:, None])
    total = (weighted.reshape(-1, n_nodes) @ np.ones(n_nodes)).reshape(width, -1)
    mean = total if weight is None else total / weight
    return mean, weighted.reshape(width, -1) @ scores.reshape(width, -1).T - total @ mean.T
