"""The bias-reduced sandwich (CR2) and its degrees of freedom, after Bell and McCaffrey (2002).

A fit leans towards each patient, so residuals are too small. CR2 multiplies patient i's by a matrix
A_i that restores their working covariance. The notation is that of `gee`, in coordinates where the
information is I. With Y_i = R_i^-1 Z_i and Y*_i = A_i' Y_i,

    the adjusted score is Y*_i' e_i,    F_i = Z_i' Y_i,    K_i = Z_i' Y*_i.

The estimated variance of c' beta is a quadratic form in the outcomes. Under the working model its
own variance is twice

    sum_i (c' F_i c)^2 + sum_{i != j} (c' K_i' K_j c)^2,

and the second sum is a matter of sum_i K_i c c' K_i', so no patients-by-patients matrix is needed.

Many A_i restore the covariance. Where the choice matters, this takes the symmetric one, as
clubSandwich does (Pustejovsky and Tipton 2018). That costs the cube of a patient's rows, so
patients with slight leverage or very many rows get Y*_i = Y_i (I - F_i)^(-1/2), which is as
unbiased and costs time in proportion to the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..arrays import Codes, Floats, blocks_by_size
from ..errors import DataError
from ..inference import quadratic_forms
from .gee import Solution
from .sandwich import sandwich

SLIGHT_LEVERAGE = 0.01
MOST_SYMMETRIC_ROWS = 64
MOST_QUARTIC_TERMS = 50  # The quartic form has the fourth power of this many entries.
MOST_EXACT_ROWS = 1000  # More than any table of coefficients, so these are predictions.
AMPLE_DF = 50  # A 95% interval on these is 2.5% wider than one on infinitely many.
NEGLIGIBLE = 1e-5  # In 1 / df, which changes a 95% interval's width by about as much.
NEGLIGIBLE_SHARE = 1e-3  # Of 1 / df.
CHUNK = 2**19  # Numbers in a temporary array.
NEARLY_ONE = 1 - 1e-9  # Keeps a leverage that rounds to 1 from dividing by zero.


@dataclass(frozen=True)
class Block:
    """Z, Y and Y*, each (patients, rows, k), for patients with the same number of rows."""

    z: Floats
    y: Floats
    adjusted: Floats


class BiasReduced:
    """The CR2 `covariance`, and the rule for its degrees of freedom, which stop at `most_df`."""

    name = "Bell-McCaffrey"

    def __init__(self, solution: Solution, most_df: float = np.inf) -> None:
        self.most_df = most_df
        self.root = np.linalg.inv(np.linalg.cholesky(solution.information)).T
        patient = solution.working.patient
        by_size = list(blocks_by_size(patient))
        order = np.concatenate([rows.ravel() for rows in by_size])
        z, y = ((m.T @ self.root).take(order, axis=0) for m in (solution.z, solution.weighted))
        self._z, self._y, self._adjusted = z, y, np.empty_like(y)
        # A sparse product sums the rows, which are now in this order, within patients.
        sizes = np.concatenate([np.full(*rows.shape) for rows in by_size])
        starts = np.append(0, sizes.cumsum())
        self._sum = sparse.csr_array((np.ones(len(z)), np.arange(len(z)), starts))
        self._leverage = np.minimum(self._sum @ np.einsum("nk,nk->n", z, y), NEARLY_ONE)
        spherical = not solution.working.parameters.any() and np.ptp(solution.variance) == 0
        self._shapes, last = [rows.shape for rows in by_size], 0
        for rows, block in zip(by_size, self.blocks, strict=True):
            first, last = last, last + len(rows)
            zs, ys, adjusted, own = block.z, block.y, block.adjusted, self._leverage[first:last]
            large = own > SLIGHT_LEVERAGE
            if not large.all():
                adjusted[:] = _by_series(zs, ys, own[~large].max())
            if large.any():
                if 1 < rows.shape[1] <= MOST_SYMMETRIC_ROWS and not spherical:
                    adjusted[large] = _symmetric(zs[large], ys[large], rows[large], solution)
                else:
                    adjusted[large] = _by_eigenvalues(zs[large], ys[large])
        scores = self._sum @ (self._adjusted * solution.residual[order, None])
        self.covariance = sandwich(self.root, scores.T)

    @property
    def blocks(self) -> Iterator[Block]:
        """Views of the rows, in the order of `blocks_by_size`."""
        stop, whole = 0, (self._z, self._y, self._adjusted)
        for patients, size in self._shapes:
            start, stop = stop, stop + patients * size
            yield Block(*(m[start:stop].reshape(patients, size, -1) for m in whole))

    def df(self, rows: Floats) -> Floats:
        """Satterthwaite's degrees of freedom for each row."""
        contrasts = rows @ self.root
        length = np.linalg.norm(contrasts, axis=1, keepdims=True)
        contrasts = contrasts / np.where(length > 0, length, 1)
        k = len(self.root)
        spread, wanted = np.empty(len(rows)), np.arange(len(rows))
        if len(rows) > MOST_EXACT_ROWS and k > MOST_QUARTIC_TERMS:
            # Every row would need a pass over the patients, so a bound serves where it is close.
            spread = quadratic_forms(contrasts, self._bounding_form)
            wanted = np.flatnonzero(spread > 1 / AMPLE_DF)
        if len(rows) > k**2 and k <= MOST_QUARTIC_TERMS:
            for part in _chunks(len(rows), k**2):
                spread[part] = self._spread_by_form(contrasts[part])
        else:
            for some in (wanted[part] for part in _chunks(len(wanted), len(self._z))):
                spread[some] = self._spread(contrasts[some])
        with np.errstate(divide="ignore"):
            return 1 / np.clip(spread, 1 / self.most_df, 1)

    def joint(self, rows: Floats) -> tuple[float, float]:
        """Hotelling's T-squared, matched in total variance (HTZ; Tipton and Pustejovsky 2015)."""
        q = len(rows)
        contrasts = np.linalg.qr((rows @ self.root).T)[0]
        total = 0.0
        for block in self._pieces(q):
            own = _times(block.z, contrasts).mT @ _times(block.y, contrasts)
            spill = _spill(block, contrasts)
            total += _trace_moments(own) - _trace_moments(spill.mT @ spill)
        for s in range(q):  # One hypothesis at a time keeps memory at k^2 q.
            spills = (_spill(block, contrasts) for block in self._pieces(q))
            pooled = sum(np.tensordot(spill[:, :, s], spill, (0, 0)) for spill in spills)
            total += float(np.sum(pooled * (pooled + np.swapaxes(pooled, 0, 1))))
        nu = min(q * (q + 1) / total, self.most_df)
        if nu - q + 1 <= 0:
            raise DataError(
                f"Too few patients inform these {q} coefficients to test them together with "
                "robust errors. Merge levels, or test fewer with contrast()."
            )
        return (nu - q + 1) / nu, nu - q + 1

    def _pieces(self, n_contrasts: int) -> Iterator[Block]:
        for block in self.blocks:
            for part in _chunks(len(block.z), n_contrasts * max(block.z.shape[1:])):
                yield Block(block.z[part], block.y[part], block.adjusted[part])

    def _spread(self, contrasts: Floats) -> Floats:
        """1 / df for some contrasts of length 1, in one pass over the patients.

        The sum over pairs costs k^2 a patient, so with many coefficients it skips those who cannot
        matter. With g_i = c' F_i c / (1 - h_i), to skip all with g_i < t loses at most
        2 t sum_i h_i g_i.
        """
        own = (self._sum @ ((self._z @ contrasts.T) * (self._y @ contrasts.T))).T.copy()
        total, weights = np.einsum("nm,nm->n", own, own), contrasts @ self._adjusted.T
        counted = own > 0
        if len(self.root) > MOST_QUARTIC_TERMS:
            g = own / (1 - self._leverage)
            allowed = np.minimum(NEGLIGIBLE_SHARE * total, NEGLIGIBLE)
            counted = 2 * g * (g @ self._leverage)[:, None] > allowed[:, None]
        counts, sizes, n_rows = counted.sum(axis=1), np.diff(self._sum.indptr), len(self._z)
        for part in _chunks(len(own), len(self.root) * max(counts.max(), 1)):
            cells = np.flatnonzero(counted[part].repeat(sizes, axis=1))
            starts = np.append(0, (counted[part] * sizes)[counted[part]].cumsum())
            entries = weights[part].take(cells), cells % n_rows, starts
            # K_i c = Z_i' (Y*_i c), for each contrast's patients in turn.
            spills = sparse.csr_array(entries, (len(starts) - 1, n_rows)) @ self._z
            for n, (start, stop) in enumerate(pairwise([0, *counts[part].cumsum()]), part.start):
                spill = spills[start:stop]
                pooled, itself = spill.T @ spill, np.einsum("mk,mk->m", spill, spill)
                total[n] += np.vdot(pooled, pooled) - itself @ itself
        return total

    @cached_property
    def _bounding_form(self) -> Floats:
        """1 / df is at most sum_i c' F_i c h_i / (1 - h_i), with h_i = tr(F_i) the leverage."""
        odds = self._leverage / (1 - self._leverage)
        return (self._z.T * (odds @ self._sum)) @ self._y

    def _spread_by_form(self, contrasts: Floats) -> Floats:
        """The same for many contrasts, at a cost that does not grow with the patients."""
        first, second = np.triu_indices(len(self.root))
        products = contrasts[:, first] * contrasts[:, second] * np.where(first == second, 1, 2)
        return quadratic_forms(products, self._quartic_form)

    @cached_property
    def _quartic_form(self) -> Floats:
        """1 / df as a quadratic form in the distinct entries of c c'."""
        k = len(self.root)
        first, second = np.triu_indices(k)
        form, gram = np.zeros((len(first), len(first))), np.zeros((k * k, k * k))
        for block in self._pieces(k):
            spill = block.z.mT @ block.adjusted
            own = (block.z.mT @ block.y)[:, first, second]
            itself = (spill.mT @ spill)[:, first, second]
            form += own.T @ own - itself.T @ itself
            flat = spill.reshape(-1, k * k)
            gram += flat.T @ flat
        by_entry = gram.reshape(k, k, k, k).transpose(1, 3, 0, 2).reshape(k, k, -1)
        pooled = (by_entry[first, second] + by_entry[second, first]) / 2
        return form + pooled @ pooled.T


def _by_series(z: Floats, y: Floats, leverage: float) -> Floats:
    """Y (I - F)^(-1/2) by the binomial series, for patients with at most this leverage."""
    few_rows = z.shape[1] <= z.shape[2]
    step = y @ z.mT if few_rows else z.mT @ y
    total, term, order = y.copy(), y, 1
    while leverage**order > 1e-10:
        term = (step @ term if few_rows else term @ step) * (1 - 0.5 / order)
        total += term
        order += 1
    return total


def _by_eigenvalues(z: Floats, y: Floats) -> Floats:
    """Y (I - F)^(-1/2)."""
    if z.shape[1] < z.shape[2]:  # F acts only within the span of the patient's few rows.
        span = np.linalg.qr(z.mT)[0]
        return _by_eigenvalues(z @ span, y @ span) @ span.mT
    values, vectors = np.linalg.eigh(z.mT @ y)
    inflation = 1 / np.sqrt(1 - np.minimum(values, NEARLY_ONE))
    return y @ (vectors * inflation[:, None]) @ vectors.mT


def _symmetric(z: Floats, y: Floats, rows: Codes, solution: Solution) -> Floats:
    """Y* for the symmetric A. A polar factor finds it without squaring the condition number."""
    correlation = solution.working.matrices(rows)
    whole = np.linalg.cholesky(correlation).mT
    shrunk = np.linalg.cholesky(correlation - NEARLY_ONE * z @ z.mT)
    left, _, right = np.linalg.svd(whole @ (solution.variance[rows][..., None] * shrunk))
    return np.linalg.solve(shrunk.mT, (left @ right).mT @ (whole @ y))


def _spill(block: Block, contrasts: Floats) -> Floats:
    """K_i c, (patients, k, contrasts)."""
    return block.z.mT @ _times(block.adjusted, contrasts)


def _trace_moments(matrices: Floats) -> float:
    """The sum of tr(M^2) + tr(M)^2 over symmetric matrices."""
    return float((matrices**2).sum() + (np.einsum("mss->m", matrices) ** 2).sum())


def _times(stack: Floats, matrix: Floats) -> Floats:
    """``stack @ matrix`` as one large product instead of many small ones."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)


def _chunks(length: int, width: int) -> list[slice]:
    size = max(CHUNK // width, 1)
    return [slice(start, start + size) for start in range(0, length, size)]
