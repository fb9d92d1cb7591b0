"""The likelihood of a generalised linear mixed model, by adaptive quadrature.

The model and its notation are those of `glmm_modes`. With two levels the integral is nested:

    L_i = integral of [product over j of integral of f(y_j | a, b) phi(b) db] phi(a) da.

The inner nodes are adapted afresh at every outer node. At a node, an SD is just the coefficient of
the known covariate a or b, so the scores and curvatures are those of an ordinary GLM.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Floats, group_sums, stable_order
from .families import BINOMIAL
from .glmm_modes import LARGEST_LINEAR, MOST_MODE_STEPS, Rows, safe_length
from .quadrature import Rule, gauss_hermite, posterior, root_of, score_moments

CELLS = 128_000  # Rows times nodes in a block, which keeps its arrays in the processor's cache.
KEPT = 2**22  # Rows times nodes that a block keeps between passes. The rest are made again.
NEAR_MODE = 0.02  # Nodes need only be close to the mode.
REACH = 6.5  # A posterior is no wider than its prior, so it has no mass farther from its mode.


@dataclass(frozen=True)
class Point:
    """Minus the log-likelihood, without the family's constant, and its derivatives."""

    theta: Floats
    nodes: tuple[int, ...]
    value: float
    gradient: Floats
    hessian: Floats


def _place(rule: Rule, mode: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Adapt a rule, drawing in any nodes that would be wasted beyond `REACH`.

    With a large SD, a concordant pair's integrand is a normal curve cut off by a cliff. Closer
    nodes resolve the cliff, so the number needed grows with the SD, not with its square.
    """
    root = np.minimum(root_of(precision[None, None]), REACH / rule.nodes.max())
    (points,), log_weights = rule.adapt(mode[None], root)
    return points, log_weights


class Block:
    """Some whole outer groups, sorted by inner group. It remembers its last modes, as a start."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        (n_rows, p), n_groups = rows.x.shape, len(rows.parent)
        self.a, self.b = np.zeros(rows.n_parents), np.zeros(n_groups)
        self.total = rows.by_group(rows.y)
        # Sparse products sum (rows, nodes) arrays within groups: plainly, and against each
        # column of x and a column of ones for each SD, which gives the scores.
        starts = np.searchsorted(rows.group, np.arange(n_groups + 1))
        self.sum = sparse.csr_array((np.ones(n_rows), np.arange(n_rows), starts))
        columns = np.vstack([rows.x.T, np.ones((rows.n_levels, n_rows))])
        width = p + rows.n_levels
        pointers = np.append(starts[:-1] + n_rows * np.arange(width)[:, None], width * n_rows)
        positions = np.tile(np.arange(n_rows), width)
        self.sum_columns = sparse.csr_array((columns.ravel(), positions, pointers))

    def evaluate(self, theta: Floats, rules: list[Rule]) -> tuple[float, Floats, Floats]:
        """The log-likelihood, the score and the information."""
        fixed, sigma_u, sigma_v = self.rows.split(theta)
        if len(rules) == 2:
            return self._nested(fixed, sigma_u, sigma_v, *rules)
        inner = Inner(self, fixed, sigma_v, rules[0], self.b)
        self.b = inner.mode
        scores, information = inner.derivatives()
        return inner.log_likelihood.sum(), scores.sum(axis=1), information

    def _nested(
        self, fixed: Floats, sigma_u: float, sigma_v: float, outer_rule: Rule, inner_rule: Rule
    ) -> tuple[float, Floats, Floats]:
        rows = self.rows
        parent_of_row = rows.parent[rows.group]

        def given(a: Floats, start: Floats) -> Inner:
            return Inner(self, fixed + sigma_u * a[parent_of_row], sigma_v, inner_rule, start)

        # The nodes go to the mode of a with b integrated out. The joint mode will not do: in a
        # large centre it lies many posterior SDs away.
        for _ in range(MOST_MODE_STEPS):
            inner = given(self.a, self.b)
            slope, curvature = map(rows.by_parent, inner.shift_derivatives())
            precision = 1 + sigma_u**2 * np.maximum(curvature, 0)
            step = (sigma_u * slope - self.a) / precision
            self.a, self.b = self.a + safe_length(np.abs(sigma_u * step)) * step, inner.mode
            if (step**2 * precision).max() < NEAR_MODE**2:
                break
        points, log_terms = _place(outer_rule, self.a, precision)

        # The integrand is log-concave, so go out from the middle and stop where it vanishes.
        middle, modes, kept = points.shape[1] // 2, {}, {}
        terms = np.full(points.shape, -np.inf)
        for side in (range(middle, points.shape[1]), range(middle - 1, -1, -1)):
            start = self.b
            for k in side:
                inner = given(points[:, k], start)
                modes[k] = start = inner.mode
                if len(modes) * inner.mean.size < KEPT:
                    kept[k] = inner
                terms[:, k] = log_terms[:, k] + rows.by_parent(inner.log_likelihood)
                if (terms[:, k] < terms[:, middle] - 23).all():
                    break
        used = sorted(modes)
        log_likelihood, probability = posterior(terms[:, used])

        # The derivatives need the outer nodes' probabilities, so they take a second pass.
        width = rows.x.shape[1] + 2
        scores, information = np.empty((width, *probability.shape)), np.zeros((width, width))
        for column, k in enumerate(used):
            a, weight = points[:, k], probability[:, column]
            inner = kept.get(k) or given(a, modes[k])
            own, curvature = inner.derivatives(a[rows.parent], weight[rows.parent])
            scores[..., column] = group_sums(own, rows.parent, rows.n_parents)
            information += curvature
        mean, spread = score_moments(scores, probability)
        return log_likelihood.sum(), mean.sum(axis=1), information - spread


class Inner:
    """The integrals over b of a block's inner groups, given the rest of the linear predictor."""

    def __init__(self, block: Block, fixed: Floats, sigma: float, rule: Rule, start: Floats):
        self.block, rows = block, block.rows
        self.mode = start
        for _ in range(MOST_MODE_STEPS):
            mean = rows.mean(fixed + sigma * self.mode[rows.group])
            precision = 1 + sigma**2 * rows.by_group(rows.family.variance(mean))
            step = (sigma * (block.total - rows.by_group(mean)) - self.mode) / precision
            move = np.abs(sigma * step)
            self.mode = self.mode + safe_length(move) * step
            if move.max() < NEAR_MODE:
                break
        self.b, log_terms = _place(rule, self.mode, precision)

        linear = (sigma * self.b).take(rows.group, axis=0)
        linear += fixed[:, None]
        np.clip(linear, -LARGEST_LINEAR, LARGEST_LINEAR, out=linear)
        # One exponential gives both the mean and the cumulant: this is where the time goes.
        cumulant = self.mean = np.exp(linear)
        if rows.family is BINOMIAL:
            cumulant = 1 + self.mean
            self.mean /= cumulant
            np.log(cumulant, out=cumulant)
        linear *= rows.y[:, None]
        linear -= cumulant
        log_terms += block.sum @ linear
        self.log_likelihood, self.probability = posterior(log_terms)

    def shift_derivatives(self) -> tuple[Floats, Floats]:
        """Each group's score and information for a constant added to its linear predictor."""
        block = self.block
        score = block.total[:, None] - block.sum @ self.mean
        mean = np.einsum("gk,gk->g", score, self.probability)
        curvature = block.sum @ block.rows.family.variance(self.mean) - (score - mean[:, None]) ** 2
        return mean, np.einsum("gk,gk->g", curvature, self.probability)

    def derivatives(
        self, a: Floats | None = None, weight: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Each group's score (P, groups), and their information (P, P) summed with `weight`."""
        block, rows = self.block, self.block.rows
        scores = (block.sum_columns @ (rows.y[:, None] - self.mean)).reshape(-1, *self.b.shape)
        scores[-1] *= self.b
        known = rows.x
        if a is not None:
            scores[-2] *= a[:, None]
            known = np.column_stack([rows.x, a[rows.group]])
        mean, spread = score_moments(scores, self.probability, weight)

        probability = self.probability if weight is None else self.probability * weight[:, None]
        variance = rows.family.variance(self.mean)
        variance *= probability.take(rows.group, axis=0)
        plain = variance @ np.ones(variance.shape[1])
        variance *= (b := self.b.take(rows.group, axis=0))
        by_b = variance @ np.ones(variance.shape[1])
        information = np.empty_like(spread)
        information[:-1, :-1] = (known.T * plain) @ known
        information[-1, :-1] = information[:-1, -1] = by_b @ known
        information[-1, -1] = np.vdot(variance, b)
        return mean, information - spread


class Quadrature:
    """The likelihood of all the rows, a block at a time, so that memory stays in bounds."""

    def __init__(self, rows: Rows) -> None:
        by_parent = stable_order(rows.parent)
        group = stable_order(by_parent)[rows.group]
        order = stable_order(group)
        self.rows = rows.take(order, group[order], rows.parent[by_parent])
        self._blocks: list[Block] = []
        self._rows_per_block = 0
        self._known: dict[tuple[bytes, tuple[int, ...]], Point] = {}

    def __call__(self, theta: Floats, nodes: tuple[int, ...]) -> Point:
        if (key := (theta.tobytes(), nodes)) in self._known:
            return self._known[key]
        rules = [gauss_hermite(n) for n in nodes]
        size = CELLS // max(64, len(rules[-1].log_weights))
        if size != self._rows_per_block:
            self._blocks, self._rows_per_block = list(self._split(size)), size
        parts = zip(*(block.evaluate(theta, rules) for block in self._blocks), strict=True)
        log_likelihood, score, information = (sum(part[1:], part[0]) for part in parts)
        self._known[key] = Point(theta, nodes, -float(log_likelihood), -score, information)
        return self._known[key]

    def _split(self, size: int) -> Iterator[Block]:
        rows = self.rows
        parent = rows.parent[rows.group]
        starts = np.searchsorted(parent, np.unique(parent[::size]))
        for start, stop in zip(starts, [*starts[1:], len(parent)], strict=True):
            group = rows.group[start:stop]
            parents = rows.parent[group[0] : group[-1] + 1] - parent[start]
            yield Block(rows.take(slice(start, stop), group - group[0], parents))
