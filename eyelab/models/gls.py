"""Generalised least squares, with the covariance estimated by REML or ML.

Within a patient, V = B (x) T at the observed cells: two rows have the covariance of their eyes in B
times that of their visits in T. The parameters are those of B, then those of T.

Patients with the same pattern of observed cells share one V, so it is inverted once for them all,
and their data D are replaced by a few rows with the same cross-products. Patterns of one size are
then handled together, in blocks. No matrix is larger than one patient's.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Codes, Floats, blocks_by_size, renumber
from .gls_factors import Factor, Positions

BLOCK = 2**18  # Numbers in a block's largest array, so that it stays in the processor's cache.
KEPT = 2**23  # Derivatives of V are kept up to this many numbers, and otherwise made again.


@dataclass(frozen=True)
class Axis:
    """One factor of V, with each row's place along it."""

    factor: Factor
    code: Codes  # (rows,), from 0
    positions: Positions  # The position of each code.


@dataclass(frozen=True)
class Block:
    """G patterns of s cells, each with R sets of data, padded with zeros."""

    count: Floats  # Patients with each pattern, (G,)
    eye: Positions  # (G, s)
    time: Positions  # (G, s)
    data: Floats  # (G, s, R, P)


def pool(data: Floats, patient: Codes, eyes: Axis, times: Axis, depth: int) -> list[Block]:
    """Sort D, given as (P, rows), into blocks that have room for `depth` matrices a pattern."""
    n_cells = len(eyes.positions) * len(times.positions)
    cell = eyes.code * len(times.positions) + times.code
    order = np.argsort(patient * n_cells + cell, kind="stable")
    blocks = []
    for rows in blocks_by_size(patient, order):
        s = rows.shape[1]
        pattern = np.zeros(len(rows), np.intp)
        for cells in cell[rows].T:
            pattern = renumber(pattern * n_cells + cells, (int(pattern.max()) + 1) * n_cells)[0]
        for count, first, pooled in _by_pattern(data.T[rows], pattern):
            shown = rows[first]
            eye, time = eyes.positions[eyes.code[shown]], times.positions[times.code[shown]]
            step = max(1, BLOCK // (depth * s * max(s, pooled[0, 0].size)))
            for g in range(0, len(count), step):
                blocks.append(Block(*(part[g : g + step] for part in (count, eye, time, pooled))))
    return blocks


def _by_pattern(data: Floats, pattern: Codes) -> Iterator[tuple[Floats, Codes, Floats]]:
    """Stack patients' (s, P) data by pattern. Yields counts, a patient of each, and the data."""
    _, s, width = data.shape
    count, order = np.bincount(pattern), np.argsort(pattern, kind="stable")
    starts = np.cumsum(count) - count
    # Patterns with about as many patients share a block.
    room = np.minimum(4 ** np.ceil(np.log2(count) / 2), s * width).astype(int)
    for r in np.unique(room):
        chosen = np.flatnonzero(room == r)
        place = np.arange(min(r, count[chosen].max()))
        filled = place < count[chosen, None]
        pooled = data[order[starts[chosen, None] + place * filled]] * filled[..., None, None]
        for g in np.flatnonzero(count[chosen] > r):
            members = data[order[starts[chosen[g]] :][: count[chosen[g]]]]
            triangle = np.asarray(np.linalg.qr(members.reshape(-1, r), mode="r"))
            pooled[g] = triangle.reshape(r, s, width)
        yield count[chosen].astype(float), order[starts[chosen]], pooled.swapaxes(1, 2).copy()


def _times(matrices: Floats, data: Floats) -> Floats:
    """Multiply each pattern's (s, s) matrix into its (s, R, P) data."""
    return (matrices @ data.reshape(*data.shape[:2], -1)).reshape(data.shape)


def _cross(left: Floats, right: Floats) -> Floats:
    """The (P, P) cross-products of two sets of data."""
    width = left.shape[-1]
    return left.reshape(-1, width).T @ right.reshape(-1, width)


def _trace_products(left: Floats, right: Floats) -> Floats:
    """The sum over patterns of tr(left_i right_j), for two (m, G, s, s) arrays."""
    return left.reshape(len(left), -1) @ right.swapaxes(2, 3).reshape(len(right), -1).T


@dataclass(frozen=True)
class Solved:
    """A block at one value of the parameters."""

    block: Block
    precision: Floats  # W, (G, s, s)
    weighted: Floats  # W D, (G, s, R, P)

    def outer(self, weight: Floats) -> Floats:
        """W D weight D' W, summed within each pattern, (G, s, s)."""
        g, s, _, width = self.weighted.shape
        left = (self.weighted.reshape(-1, width) @ weight).reshape(g, s, -1)
        return left @ self.weighted.reshape(g, s, -1).swapaxes(1, 2)

    def inner(self, middle: Floats) -> Floats:
        """D' W middle W D, summed over the patterns, (P, P)."""
        return _cross(self.weighted, _times(middle, self.weighted))


class KroneckerCovariance:
    """A `gaussian.Structure`, and its own `gaussian.Derivatives`."""

    def __init__(self, blocks: list[Block], eyes: Factor, times: Factor, theta: Floats) -> None:
        self.eyes, self.times, self.theta = eyes, times, theta
        self.of_eyes, self.of_times = theta[: eyes.size], theta[eyes.size :]
        self.jacobian = np.eye(len(theta))
        # A gram matrix of zeros tells `Profile` that the parameters are out of bounds.
        self.gram, self.logdet = np.zeros((blocks[0].data.shape[-1],) * 2), 0.0
        self._solved: list[Solved] = []
        if not (eyes.valid(self.of_eyes) and times.valid(self.of_times)):
            return
        for block in blocks:
            covariance = self.matrix(block.eye, block.time)
            try:
                root = np.linalg.cholesky(covariance)
                precision = np.asarray(np.linalg.inv(covariance), float)
            except np.linalg.LinAlgError:
                self.gram[:] = 0
                return
            weighted = _times(precision, block.data)
            self.logdet += 2 * block.count @ np.log(np.einsum("gaa->ga", root)).sum(axis=1)
            self.gram += _cross(block.data, weighted)
            self._solved.append(Solved(block, precision, weighted))

    def matrix(self, eye: Positions, time: Positions) -> Floats:
        """V at any (G, s) cells."""
        return self.eyes.matrix(self.of_eyes, eye) * self.times.matrix(self.of_times, time)

    @property
    def derivatives(self) -> "KroneckerCovariance":
        return self

    def slopes(self, block: Block) -> Floats:
        """V_i, (m, G, s, s)."""
        eyes, times, eye, time = self.eyes, self.times, block.eye, block.time
        return np.concatenate(
            [
                eyes.slopes(self.of_eyes, eye) * times.matrix(self.of_times, time),
                times.slopes(self.of_times, time) * eyes.matrix(self.of_eyes, eye),
            ]
        )

    def _make_slopes(self) -> Iterator[tuple[Solved, Floats, Floats]]:
        """Each block with its V_i and W V_i."""
        for solved in self._solved:
            slopes = self.slopes(solved.block)
            yield solved, slopes, solved.precision @ slopes

    @cached_property
    def _kept_slopes(self) -> list[tuple[Solved, Floats, Floats]]:
        size = len(self.theta) * sum(solved.precision.size for solved in self._solved)
        return list(self._make_slopes()) if size < KEPT else []

    def _slopes(self) -> Iterable[tuple[Solved, Floats, Floats]]:
        return self._kept_slopes or self._make_slopes()

    @cached_property
    def _unweighted(self) -> tuple[Floats, Floats, Floats]:
        m, width = len(self.theta), len(self.gram)
        traces, grams, products = np.zeros(m), np.zeros((m, width, width)), np.zeros((m, m))
        for solved, slopes, relative in self._slopes():
            count, weighted = solved.block.count, solved.weighted
            traces += np.einsum("igaa->ig", relative) @ count
            moved = slopes @ weighted.reshape(*weighted.shape[:2], -1)
            grams += weighted.reshape(-1, width).T @ moved.reshape(m, -1, width)
            products += _trace_products(count[:, None, None] * relative, relative)
        return traces, grams, products

    @property
    def traces(self) -> Floats:
        return self._unweighted[0]

    @property
    def grams(self) -> Floats:
        return self._unweighted[1]

    @property
    def trace_products(self) -> Floats:
        return self._unweighted[2]

    def gram_products(self, weight: Floats) -> Floats:
        total = np.zeros_like(self.jacobian)
        for solved, slopes, relative in self._slopes():
            total += _trace_products(solved.outer(weight) @ slopes, relative)
        return total

    def summed_gram_products(self, weight: Floats) -> Floats:
        total = np.zeros_like(self.gram)
        for solved, slopes, relative in self._slopes():
            middle = (slopes @ np.tensordot(weight, relative, 1)).sum(axis=0)
            total += solved.inner(middle)
        return total

    def _pulls(self, weight: Floats) -> Iterator[tuple[Block, Floats]]:
        """Each block with the deviance's gradient in its V, (G, s, s)."""
        for solved in self._solved:
            block = solved.block
            yield block, block.count[:, None, None] * solved.precision - solved.outer(weight)

    def bend(self, weight: Floats) -> Floats:
        """V bends because it is a product, and because AR(1) is not linear in its parameter."""
        total, k = np.zeros_like(self.jacobian), self.eyes.size
        if not self.times.size:
            return total
        for block, pull in self._pulls(weight):
            if k:
                by_eye = self.eyes.slopes(self.of_eyes, block.eye) * pull
                by_time = self.times.slopes(self.of_times, block.time)
                total[:k, k:] += by_eye.reshape(k, -1) @ by_time.reshape(len(by_time), -1).T
            if (curved := self.times.curvature(self.of_times, block.time)) is not None:
                total[k, k] += np.vdot(pull, curved * self.eyes.matrix(self.of_eyes, block.eye))
        total[k:, :k] = total[:k, k:].T
        return total
