"""Maximum likelihood for a generalised linear mixed model, with as many nodes as it takes.

The model and its notation are those of `glmm_modes`. The likelihood is even in each SD, so zero is
an ordinary stationary point and no bounds are needed. A number of nodes is accepted only when
a third fewer, or half as many again, change neither the log-likelihood, the estimates nor their
standard errors.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..arrays import Floats
from .families import BINOMIAL, Family
from .glmm_likelihood import CELLS, Point, Quadrature
from .glmm_modes import Laplace, Rows
from .newton import NotConverged, downhill, minimise
from .quadrature import gauss_hermite

LARGEST_SD = 60.0  # Fellow eyes then differ in about 1% of patients.
MOST_NODES = {1: 60_000, 2: 400_000}  # By number of levels: the product of their nodes.
FIRST_NODES = 9  # Enough to get near the maximum cheaply.
AGREEMENT = 1e-3  # In log-likelihood, in standard errors, and as a share of a standard error.
NEAR, CONVERGED = 1e-2, 1e-10  # The log-likelihood that is still to gain.
SAMPLE_ROWS, SAMPLE_GROUPS = 4000, 500
ZERO_SD = 1e-4
LEAP = 0.5  # The least step in an SD where the likelihood curves upwards.


class Unbounded(Exception):
    """The likelihood keeps rising with the variance, or is all but flat in it."""


@dataclass(frozen=True)
class Estimate:
    """theta, with SDs that are positive or exactly zero, and the nodes used at each level."""

    theta: Floats
    covariance: Floats
    log_likelihood: float
    nodes: tuple[int, ...]


def fit_glmm(rows: Rows, independent: Floats, nodes: int) -> Estimate:
    """Fit the model, from the coefficients that treat the rows as independent."""
    sd = np.full(rows.n_levels, 1.0 if rows.family is BINOMIAL else 0.5)
    # A logistic model's population-average coefficients are smaller by about this factor.
    beta = independent * (np.sqrt(1 + 0.346 * sd @ sd) if rows.family is BINOMIAL else 1)
    start = np.concatenate([beta, sd])
    if nodes == 1 and rows.family is BINOMIAL:
        # Laplace's error gives a finite maximum even where the likelihood has none, so check.
        fit_glmm(rows, independent, FIRST_NODES)
    point = _by_laplace(rows, start) if nodes == 1 else _by_quadrature(rows, start, nodes)

    is_sd = np.arange(len(start)) >= len(beta)
    free = ~is_sd | (np.abs(point.theta) > ZERO_SD)
    sign = np.where(is_sd, np.sign(point.theta), 1.0) * free
    information = point.hessian[np.ix_(free, free)]
    if np.linalg.eigvalsh(information)[0] <= 0:
        raise Unbounded
    covariance = np.zeros_like(point.hessian)
    covariance[np.ix_(free, free)] = np.linalg.inv(information)
    theta = point.theta * sign + 0.0
    if (is_sd & (theta > 3) & (covariance.diagonal() > (5 * theta) ** 2)).any():
        raise Unbounded
    log_likelihood = rows.family.constant(rows.y).sum() - point.value
    return Estimate(theta, covariance * np.outer(sign, sign), log_likelihood, point.nodes)


def _by_laplace(rows: Rows, start: Floats) -> Point:
    best = Laplace(rows, start)

    def evaluate(theta: Floats) -> Laplace:
        nonlocal best
        trial = Laplace(rows, theta, best)
        best = trial if trial.value < best.value else best
        if np.abs(best.theta[-rows.n_levels :]).max() > 5 * LARGEST_SD:
            raise Unbounded
        return trial

    found = minimise(evaluate, start)
    return Point(found.theta, (1,) * rows.n_levels, found.value, *found.derivatives())


def _by_quadrature(rows: Rows, start: Floats, first: int) -> Point:
    whole = sample = Quadrature(rows)
    rough, nodes = (min(first, FIRST_NODES),) * rows.n_levels, (first,) * rows.n_levels
    every = min(len(rows.y) // SAMPLE_ROWS, rows.n_parents // SAMPLE_GROUPS)
    if every > 2:
        # In a large study, a sample finds the neighbourhood and tests the nodes at little cost.
        sample = Quadrature(rows.of_every(every))
        start = _climb(sample, sample(start, rough), 1.0).theta
        # With two levels a rough step costs a fraction of a full one, so more are worth taking.
        near = 1.0 if rows.n_levels == 2 else 2.0 * every * len(start)
        point = _climb(whole, whole(start, rough), near)
        point = replace(point, theta=point.theta + _shortened_step(point)[0])
    else:
        point = _climb(whole, whole(start, rough), 0.1 if rows.n_levels == 2 else 1.0)
        ahead = point.theta + _shortened_step(point)[0]
        if not whole(ahead, nodes).value < point.value + NEAR:
            ahead = point.theta
        point = _climb(whole, whole(ahead, nodes), NEAR)
    for _ in range(30):
        nodes, checked = _enough_nodes(sample, point, nodes, len(rows.y)), _largest_sd(point)
        point = _climb(whole, whole(point.theta, nodes), CONVERGED)
        if _largest_sd(point) > LARGEST_SD:
            raise Unbounded
        step, gain = downhill(point.gradient, point.hessian)
        if _largest_sd(point) <= 1.03 * checked + 0.03 and _done(rows, step, gain, CONVERGED):
            return replace(point, theta=point.theta + step, value=point.value - gain)
    raise NotConverged


def _done(rows: Rows, step: Floats, gain: float, tolerance: float) -> bool:
    """A step too small to change the curvature can be taken on trust."""
    if gain < tolerance or gain > NEAR:
        return gain < tolerance
    beta, sds = np.split(step, [-rows.n_levels])
    return bool(np.abs(rows.x @ beta).max() + np.abs(sds).sum() < AGREEMENT / 2)


def _shortened_step(point: Point) -> tuple[Floats, float]:
    """The Newton step, which far from the maximum can be wild, and what it should gain."""
    if not np.isfinite(point.hessian).all():
        raise NotConverged
    step, gain = downhill(point.gradient, point.hessian)
    for k in range(-len(point.nodes), 0):
        # From a saddle near zero, Newton's steps would only double an SD.
        if (curvature := point.hessian[k, k]) < 0 and abs(step[k]) < LEAP:
            step[k], gain = np.copysign(LEAP, step[k]), max(gain, -curvature * LEAP**2 / 2)
    reach = np.abs(step).max() / max(np.abs(point.theta).max(), 3.0)
    growth = np.abs(step[-len(point.nodes) :]).max() / max(_largest_sd(point) / 2, 1.0)
    return step / max(reach, growth, 1.0), gain


def _largest_sd(point: Point) -> float:
    return float(np.abs(point.theta[-len(point.nodes) :]).max())


def _climb(quadrature: Quadrature, point: Point, tolerance: float) -> Point:
    """Take Newton steps, until done or until there is reason to doubt the nodes.

    The derivatives hold the nodes still, so they match the values only when the nodes suffice.
    """
    trusted = 1.4 * max(_largest_sd(point), 2.5)
    for _ in range(15):
        step, gain = _shortened_step(point)
        if _done(quadrature.rows, step, gain, tolerance) or _largest_sd(point) > trusted:
            break
        for length in 0.5 ** np.arange(8):
            trial = quadrature(point.theta + length * step, point.nodes)
            # Ask for a fair share of the promised fall, or an SD can hop between + and - for ever.
            if trial.value < point.value + (length * step @ point.gradient + AGREEMENT) / 10:
                break
        else:
            break
        point = trial
    return point


def _enough_nodes(
    sample: Quadrature, point: Point, nodes: tuple[int, ...], n_rows: int
) -> tuple[int, ...]:
    """Add half as many nodes again at each level, inner first, until that changes nothing."""
    curvature, axes = np.linalg.eigh(point.hessian)
    to_errors = axes / np.sqrt(np.abs(curvature) + 1e-8)

    def agrees(other: tuple[int, ...]) -> bool:
        one, two = sample(point.theta, nodes), sample(point.theta, other)
        changes = [
            abs(two.value - one.value),
            float(np.linalg.norm((two.gradient - one.gradient) @ to_errors)),
            np.abs(to_errors.T @ (two.hessian - one.hessian) @ to_errors).max(),
        ]
        return bool(np.max(changes) * n_rows / len(sample.rows.y) < AGREEMENT)

    # Fewer nodes make a stricter test, and with two levels a far cheaper one.
    fewer = tuple(n - max(n // 3, 5) for n in nodes)
    if len(nodes) == 2 and min(nodes) > FIRST_NODES and agrees(fewer):
        return nodes
    for level in reversed(range(len(nodes))):
        while True:
            more = tuple(n + max(n // 2, 5) * (k == level) for k, n in enumerate(nodes))
            if np.prod(more) > MOST_NODES[len(nodes)]:
                raise Unbounded
            if agrees(more):
                break
            nodes = more
    return nodes


def averaged(family: Family, linear: Floats, variance: float) -> tuple[Floats, Floats, Floats]:
    """The mean over a normal effect with this variance, on the link scale.

    Also returns its derivatives with respect to `linear` and to `variance`.
    """
    if family is not BINOMIAL:
        return linear + variance / 2, np.ones(len(linear)), np.full(len(linear), 0.5)
    rule, sd = gauss_hermite(32 * 2 ** int(np.log2(1 + variance))), np.sqrt(variance)
    near = np.abs(rule.nodes[0]) < 12
    z = rule.nodes[0, near]
    weights = np.exp(rule.log_weights[near] - z**2 / 2)
    # The curve is symmetric, and the smaller of the risk and its complement keeps its precision.
    sign, low = np.where(linear > 0, -1.0, 1.0), np.maximum(-np.abs(linear), -600.0)
    moments = np.empty((3, len(linear)))
    for start in range(0, len(linear), size := CELLS // len(z)):
        risk = special.expit(low[start : start + size, None] + sd * z)
        slope = risk * (1 - risk)
        moments[:, start : start + size] = [
            v @ weights for v in (risk, slope, slope * (0.5 - risk))
        ]
    risk, by_linear, by_variance = moments
    scale = risk * (1 - risk)
    return sign * special.logit(risk), by_linear / scale, sign * by_variance / scale
