"""How the quadratic forms of `nested` change with the random effects' covariances.

Each parameter adds a matrix E to one level's G. Two passes run inside out, carrying for every
parameter met so far a = Z' W V_i W Z in one, and b = Z' W V_i inv(V) D in the other.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Floats
from .nested import Posterior, Sweep, apply, dots, times, transposed


class SweepDerivatives:
    """The `gaussian.Derivatives` of a study, from a sweep of each part of it.

    `directions` holds each level's E as (k, q, q).
    """

    def __init__(self, sweeps: Sequence[Sweep], directions: Sequence[Floats]) -> None:
        self._sweeps, self._directions = sweeps, directions
        m, width = sum(map(len, directions)), len(sweeps[0].gram)
        self.traces, self.grams = np.zeros(m), np.zeros((m, width, width))
        self.trace_products = np.zeros((m, m))
        # Innermost level first: its own parameters, those of the levels inside it, and both.
        self._levels, end = [], m
        for level in reversed(range(len(directions))):
            start = end - len(directions[level])
            self._levels.append((level, slice(start, end), slice(end, m), slice(start, m)))
            end = start
        self._scores = []
        for sweep in sweeps:
            self._add(sweep, posteriors := sweep.posteriors)
            self._scores.append([posterior.score for posterior in posteriors])

    def _add(self, sweep: Sweep, posteriors: Sequence[Posterior]) -> None:
        copies, a = sweep.sums.copies, np.empty(0)
        for level, own, inner, both in self._levels:
            stage, posterior, e = sweep.stages[level], posteriors[level], self._directions[level]
            zz_e = e[:, None] @ stage.zz  # M A E
            a_out = times(zz_e, stage.zz)
            if len(a):
                gain = times(stage.covariance[:, :, None], stage.shrink)
                left = times(2 * posterior.covariance - gain, a)
                self.trace_products[inner, inner] += dots(left, times(a, gain), 3)
                a_shrunk = times(times(stage.shrink, a), transposed(stage.shrink))
                a_out = np.concatenate([a_out, a_shrunk])
            precision, probe = stage.zz * copies, e[..., None] * copies
            if level:
                absorbed = times(posterior.outer_covariance, stage.zz)
                precision = precision - times(stage.zz, absorbed)
                probe = probe - 2 * times(posterior.outer_covariance, zz_e)
                a = sweep.to_parents(a_out, level)
            self.traces[own] += dots(e, precision.sum(axis=-1))
            squares = dots(posterior.score, posterior.score, 1)  # (P, q, P, q)
            self.grams[own] += dots(e, squares.swapaxes(1, 2))
            self.trace_products[own, both] += dots(np.broadcast_to(probe, zz_e.shape), a_out, 3)
            self.trace_products[inner, own] = self.trace_products[own, inner].T

    def gram_products(self, weight: Floats) -> Floats:
        # With D times a root of the weight in place of D, each trace is a plain sum of products.
        spread, axes = np.linalg.eigh(weight)
        total = np.zeros(self.trace_products.shape)
        for i, j, left, right in self._terms(axes * np.sqrt(np.maximum(spread, 0))):
            total[i, j] += dots(left, right, 3)
        return (total + total.T) / 2

    def summed_gram_products(self, weight: Floats) -> Floats:
        total = np.zeros(self.grams.shape[1:])
        for i, j, left, right in self._terms(np.eye(len(total))):
            total += sum(map(dots, left, np.tensordot(weight[i, j], right, 1)))
        return (total + total.T) / 2

    def _terms(self, mix: Floats) -> Iterator[tuple[slice, slice, Floats, Floats]]:
        """Q for the data D @ mix, in factors: in full it would have (m P)^2 entries.

        Each item adds ``dots(left[i], right[j])`` to Q_ij. Where i is outside j it adds twice that,
        to stand for Q_ji, the transpose, as well.
        """
        for sweep, scores in zip(self._sweeps, self._scores, strict=True):
            b = np.empty(0)
            for level, own, inner, _ in self._levels:
                stage, e, score = sweep.stages[level], self._directions[level], scores[level]
                score = (mix.T @ score.reshape(len(mix), -1)).reshape(score.shape)
                pushed = e[:, None] @ score  # E Z' inv(V) D, (k, P, q, g)
                b_out = apply(stage.zz, pushed)
                yield own, own, pushed, b_out
                if len(b):
                    b_shrunk = apply(stage.shrink, b)
                    yield inner, inner, b, -stage.covariance @ b_shrunk
                    yield own, inner, 2 * pushed, b_shrunk
                    b_out = np.concatenate([b_out, b_shrunk]) if level else b_out
                if level:
                    b = sweep.to_parents(b_out, level)
