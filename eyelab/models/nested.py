"""The algebra of nested random effects, in time linear in the rows.

Each level l (centre, patient, eye) gives each of its groups a random vector with covariance
sigma^2 G_l, which multiplies the same q columns Z. So V = I + sum over groups of Z G_l Z'.

A group needs only A = Z' W Z and B = Z' W D, where D holds P data columns and W is the inverse
covariance from the levels inside it. Adding the group's own effect multiplies both by
M = inv(I + A G), by Woodbury's identity, and their sums over a parent start the next level. A
second pass, outside in, gives the predicted effects.

The group axis, of length g, comes last: matrices are (..., q, q, g) and vectors (..., q, g).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from ..arrays import Codes, Floats, group_sums, group_values, stable_order

PART, FEWEST_IN_PART = 2**14, 500  # Innermost groups times data columns, and groups, in a part.


def times(left: Floats, right: Floats) -> Floats:
    """Each group's matrix product."""
    if left.shape[-2] == 1:
        return left * right
    return np.einsum("...abg,...bcg->...acg", left, right)


def apply(matrix: Floats, vectors: Floats) -> Floats:
    """Each group's matrix times each of its vectors."""
    if len(matrix) == 1:
        return matrix[0] * vectors
    return np.einsum("abg,...bg->...ag", matrix, vectors)


def dots(left: Floats, right: Floats, axes: int = 2) -> Floats:
    """All inner products, over the last `axes` axes, of the left items with the right items."""
    length = prod(left.shape[-axes:])
    products = left.reshape(-1, length) @ right.reshape(-1, length).T
    return products.reshape(left.shape[:-axes] + right.shape[:-axes])


def transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-2, -3)


def invert(matrices: Floats) -> tuple[Floats, Floats]:
    """Each group's inverse and determinant."""
    if len(matrices) == 1:
        return 1 / matrices, matrices[0, 0]
    if len(matrices) == 2:
        (a, b), (c, d) = matrices
        determinant = a * d - b * c
        return np.array([[d, -b], [-c, a]]) / determinant, determinant
    stacked = np.moveaxis(matrices, -1, 0)
    inverse = np.moveaxis(np.linalg.inv(stacked), 0, -1)
    return np.ascontiguousarray(inverse, float), np.linalg.det(stacked)


@dataclass(frozen=True)
class Sums:
    """Sufficient statistics: all that the likelihood needs from the rows."""

    n_rows: float
    gram: Floats  # D' D, (P, P)
    zz: Floats  # A of each innermost group, (q, q, g)
    zd: Floats  # B of each innermost group, (P, q, g)
    parents: Sequence[Codes]  # Outermost level first: each group's parent, all 0 at the top.
    copies: Floats | float = 1.0  # How many groups each one stands for, once pooled.

    @staticmethod
    def of(z: Floats, data: Floats, groups: Sequence[Codes], kept: Floats | None = None) -> "Sums":
        """Sum z (q, n) and data (P, n) within groups. `kept` weights the rows; 0 leaves one out."""
        sizes = [int(group.max()) + 1 for group in groups]
        parents = [np.zeros(sizes[0], np.intp)]
        parents += map(group_values, groups[:-1], groups[1:], sizes[1:])
        weighted = data if kept is None else data * kept
        zz = group_sums(z[:, None] * (z if kept is None else z * kept), groups[-1], sizes[-1])
        zd = np.stack([group_sums(weighted, groups[-1], sizes[-1], column) for column in z], 1)
        n_rows = data.shape[1] if kept is None else kept.sum()
        return Sums(n_rows, weighted @ data.T, zz, zd, parents)

    def pooled(self) -> "Sums":
        """The same likelihood from far fewer groups, when there is a single random intercept.

        Groups with equal A enter only through the cross-products of their B, so P stand-ins with
        those cross-products can replace them all. The stand-ins have no predicted effects.
        """
        width, q, n_groups = self.zd.shape
        if q > 1 or len(self.parents) > 1 or n_groups < 100 * width:
            return self
        sizes, counts = np.unique(self.zz[0, 0], return_counts=True)
        if len(sizes) > 100:
            return self
        roots = []
        for size in sizes:
            members = self.zd[:, 0].compress(self.zz[0, 0] == size, axis=1)
            spread, axes = np.linalg.eigh(members @ members.T)
            roots.append(axes * np.sqrt(np.maximum(spread, 0)))
        return replace(
            self,
            zz=np.repeat(sizes, width)[None, None],
            zd=np.hstack(roots)[:, None],
            parents=[np.zeros(width * len(sizes), np.intp)],
            copies=np.repeat(counts / width, width),
        )

    @cached_property
    def parts(self) -> list["Sums"]:
        """Runs of whole outermost groups, small enough to work on in the processor's cache.

        Only the total of their `gram` has a meaning, so they share it equally.
        """
        width, _, n_groups = self.zd.shape
        n_parts = min(n_groups // max(PART // width, FEWEST_IN_PART), len(self.parents[0]))
        if n_parts < 2:
            return [self]
        # Each level's groups, sorted by part, and each group's place within its part.
        part = np.arange(len(self.parents[0])) * n_parts // len(self.parents[0])
        place, members, parents = np.zeros(1, np.intp), [], []
        for level, parent in enumerate(self.parents):
            part = part[parent] if level else part
            members = np.split(stable_order(part), np.bincount(part).cumsum()[:-1])
            parents.append([place[parent[own]] for own in members])
            place = np.empty(len(parent), np.intp)
            for own in members:
                place[own] = np.arange(len(own))
        return [
            replace(
                self,
                gram=self.gram / n_parts,
                zz=self.zz.take(own, axis=-1),
                zd=self.zd.take(own, axis=-1),
                parents=its_parents,
                copies=self.copies[own] if isinstance(self.copies, np.ndarray) else self.copies,
            )
            for own, *its_parents in zip(members, *parents, strict=True)
        ]


@dataclass
class Stage:
    """One level's part in a sweep."""

    covariance: Floats  # G, (q, q)
    shrink: Floats  # M
    zz: Floats  # M A
    zd: Floats  # M B


@dataclass
class Posterior:
    """What the data say about one level's effects, were each column of D the residual."""

    score: Floats  # Z' inv(V) D, (P, q, g); G times this is the group's own predicted effect.
    effects: Floats  # The sum of its own and its ancestors' predicted effects, (P, q, g).
    covariance: Floats  # That sum's covariance given the data, over sigma^2, (q, q, g).
    outer_covariance: Floats  # The same for the ancestors alone.


class Sweep:
    """D' inv(V) D and log |V| at given covariances G_l, outermost first."""

    def __init__(self, sums: Sums, covariances: Sequence[Floats]) -> None:
        self.sums, self.gram, self.logdet = sums, sums.gram, 0.0
        self.stages: list[Stage] = []
        zz, zd = sums.zz, sums.zd
        identity = np.eye(len(zz))[:, :, None]
        for level in reversed(range(len(covariances))):
            covariance = covariances[level]
            shrink, determinant = invert(identity + covariance @ zz)  # zz's rows times G: A G.
            stage = Stage(covariance, shrink, times(shrink, zz), apply(shrink, zd))
            self.gram = self.gram - dots(zd, covariance @ stage.zd)
            self.logdet += float((sums.copies * np.log(determinant)).sum())
            self.stages.insert(0, stage)
            if level:
                zz, zd = self.to_parents(stage.zz, level), self.to_parents(stage.zd, level)

    def to_parents(self, values: Floats, level: int) -> Floats:
        parents = self.sums.parents
        return group_sums(values, parents[level], len(parents[level - 1]))

    @property
    def posteriors(self) -> list[Posterior]:
        """Outermost level first. They are large, so the sweep does not keep them."""
        found: list[Posterior] = []
        for stage, parent in zip(self.stages, self.sums.parents, strict=True):
            covariance = times(stage.covariance[:, :, None], stage.shrink)
            if not found:
                effects = stage.covariance @ stage.zd
                found.append(Posterior(stage.zd, effects, covariance, np.zeros_like(covariance)))
                continue
            inherited = found[-1].effects.take(parent, axis=-1)
            outer = found[-1].covariance.take(parent, axis=-1)
            score = stage.zd - apply(stage.zz, inherited)
            covariance += times(transposed(stage.shrink), times(outer, stage.shrink))
            found.append(Posterior(score, inherited + stage.covariance @ score, covariance, outer))
        return found
