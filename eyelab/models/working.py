"""Working correlations R for the rows of one patient, and their moment estimates.

With e the Pearson residuals over their root mean square, each structure is fitted by least squares
to the products e_j e_k of the pairs of rows within patients, as geepack does. Such an estimate can
pass 1 when the paired rows vary more than the rest. The *bounded* estimate divides the products by
the pairs' own mean square instead, and cannot.
"""

from functools import cached_property

import numpy as np

from ..arrays import Codes, Floats, Mask, blocks_by_size, group_sums, neighbours

LEAST_VARIANCE = 1e-5  # The share of a row's variance that its fellows must leave unexplained.


class InvalidCorrelation(Exception):
    """The estimate is not a correlation matrix, or all but makes one row a copy of others."""


class Independence:
    """R = I. The other structures replace its methods."""

    def __init__(self, patient: Codes) -> None:
        self.patient, self.parameters = patient, np.zeros(0)

    def estimate(self, residual: Floats, bounded: bool) -> None:
        """Set the parameters from residuals with a mean square of 1."""

    def between(self, first: Codes, second: Codes) -> Floats:
        """The correlations of pairs of different rows."""
        return np.zeros(np.broadcast_shapes(first.shape, second.shape))

    def solve(self, values: Floats) -> Floats:
        """Multiply each of values (k, rows) by the inverse of R."""
        return values

    def matrices(self, rows: Codes) -> Floats:
        """R (patients, size, size) for rows (patients, size)."""
        matrices = self.between(rows[:, :, None], rows[:, None, :])
        np.einsum("mjj->mj", matrices)[:] = 1
        return matrices


class Exchangeable(Independence):
    """One correlation for every pair. Its inverse has a closed form, so no pairs are listed."""

    def __init__(self, patient: Codes) -> None:
        super().__init__(patient)
        self.sizes = np.bincount(patient)

    def estimate(self, residual: Floats, bounded: bool) -> None:
        total, squares = np.bincount(self.patient, residual), np.bincount(self.patient, residual**2)
        divisor = (self.sizes - 1) @ (squares if bounded else self.sizes)
        alpha = (total @ total - squares.sum()) / divisor if divisor else 0.0
        self.parameters = np.array([alpha])
        if not min(1 - alpha, 1 + (self.sizes.max() - 1) * alpha) > LEAST_VARIANCE:
            raise InvalidCorrelation

    def between(self, first: Codes, second: Codes) -> Floats:
        return super().between(first, second) + self.parameters[0]

    def solve(self, values: Floats) -> Floats:
        (alpha,) = self.parameters
        shared = group_sums(values, self.patient, len(self.sizes))
        shared *= alpha / (1 + (self.sizes - 1) * alpha)
        return (values - shared.take(self.patient, axis=1)) / (1 - alpha)


class Keyed(Independence):
    """A structure in which R follows from the rows' cells: their eyes and times.

    Patients with the same cells share one matrix, which is inverted once.
    """

    def __init__(self, patient: Codes, cell: Codes) -> None:
        super().__init__(patient)
        self.blocks = list(blocks_by_size(patient, np.lexsort((cell, patient))))
        self.patterns = [
            np.unique(cell[rows], axis=0, return_index=True, return_inverse=True)[1:]
            for rows in self.blocks
        ]
        pairs = [rows[:, np.triu_indices(rows.shape[1], 1)] for rows in self.blocks]
        self.first, self.second = (np.concatenate([p[:, k].ravel() for p in pairs]) for k in (0, 1))
        self.kind = np.zeros(0, np.intp)  # Pairs of one kind have one correlation.

    @cached_property
    def counts(self) -> Codes:
        """The number of pairs of each kind."""
        return np.bincount(self.kind)

    def pair_sums(self, residual: Floats, bounded: bool) -> tuple[Floats, Floats]:
        """For each kind of pair, the sum of products, and its value at a correlation of 1."""
        first, second = residual[self.first], residual[self.second]
        whole = np.bincount(self.kind, first**2 + second**2) / 2 if bounded else self.counts
        return group_sums(first * second, self.kind, len(whole)), np.maximum(whole, 1e-300)

    def solve(self, values: Floats) -> Floats:
        solved = np.empty(values.shape[::-1])
        for rows, (examples, pattern) in zip(self.blocks, self.patterns, strict=True):
            matrices = self.matrices(rows[examples])
            try:
                pivots = np.einsum("mjj->mj", np.linalg.cholesky(matrices))
            except np.linalg.LinAlgError:
                raise InvalidCorrelation from None
            if not pivots.min() ** 2 > LEAST_VARIANCE:
                raise InvalidCorrelation
            solved[rows] = np.linalg.inv(matrices)[pattern.ravel()] @ values.T[rows]
        return solved.T


class Unstructured(Keyed):
    """A correlation for each pair of cells that some patient has, listed in `cell_pairs`."""

    def __init__(self, patient: Codes, cell: Codes) -> None:
        super().__init__(patient, cell)
        self.cell, self.n_cells = cell, int(cell.max()) + 1
        pair = cell[self.first] * self.n_cells + cell[self.second]
        used, self.kind = np.unique(pair, return_inverse=True)
        self.cell_pairs = np.divmod(used, self.n_cells)

    def estimate(self, residual: Floats, bounded: bool) -> None:
        products, whole = self.pair_sums(residual, bounded)
        self.parameters = products / whole

    def pull(self, weighted: Floats, residual: Floats, bounded: bool) -> Floats:
        """How far each patient moves the equations (k, patients) by moving the correlations.

        `weighted` is R^-1 Z, and `residual` has a mean square of 1.
        """
        first, second, kind, alpha = self.first, self.second, self.kind, self.parameters
        (solved,), squares = self.solve(residual[None]), residual**2
        own = (squares[first] + squares[second]) / 2 if bounded else 1
        moves = residual[first] * residual[second] - alpha[kind] * own
        moves /= self.pair_sums(residual, bounded)[1][kind]
        # The usual estimate divides by the scale, which each patient moves as well.
        rescales = np.bincount(self.patient, squares - 1) / len(residual) * (not bounded)
        pulls = []
        for row in weighted:
            slopes = -np.bincount(kind, row[first] * solved[second] + row[second] * solved[first])
            direct = np.bincount(self.patient[first], slopes[kind] * moves, len(rescales))
            pulls.append(direct - slopes @ alpha * rescales)
        return np.array(pulls)

    def table(self) -> Floats:
        """R for all the cells, with NaN for a pair that no patient has."""
        table = np.where(np.eye(self.n_cells), 1.0, np.nan)
        table[self.cell_pairs] = table.T[self.cell_pairs] = self.parameters
        return table

    def between(self, first: Codes, second: Codes) -> Floats:
        return self.table()[self.cell[first], self.cell[second]]


class Autoregressive(Keyed):
    """alpha^lag within an eye, and rho alpha^lag between fellow eyes.

    A lag is counted in steps, the median time from one of an eye's visits to the next, so the units
    of time cancel. alpha may be negative only if every lag is a whole number of steps.
    """

    def __init__(self, patient: Codes, eye: Codes, time: Floats, cell: Codes) -> None:
        super().__init__(patient, cell)
        before, after = neighbours(time, eye)
        self.step = float(np.quantile(time[after] - time[before], 0.5, method="lower"))
        self.eye, self.time = eye, time
        lag, fellow = self._relation(self.first, self.second)
        kinds, self.kind = np.unique(np.where(fellow, -1 - lag, lag), return_inverse=True)
        self.fellow = kinds < 0
        self.lag = np.round(np.where(self.fellow, -1 - kinds, kinds), 8)

    def _relation(self, first: Codes, second: Codes) -> tuple[Floats, Mask]:
        lag = np.abs(self.time[first] - self.time[second]) / self.step
        return np.round(lag, 8), self.eye[first] != self.eye[second]

    def estimate(self, residual: Floats, bounded: bool) -> None:
        from scipy.optimize import brentq

        products, whole = self.pair_sums(residual, bounded)
        lag, fellow = self.lag, self.fellow

        def best_rho(decay: Floats) -> float:
            divisor = whole[fellow] @ decay[fellow] ** 2
            return float(products[fellow] @ decay[fellow] / divisor) if divisor else 0.0

        def gain(size: float) -> float:
            """The rate at which the squared error falls as log |alpha| grows."""
            decay = np.power(sign * size, lag)
            fitted = decay * np.where(fellow, best_rho(decay), 1)
            return float((products - whole * fitted) @ (lag * fitted))

        regular = (lag == np.round(lag)).all()
        sign = -1 if regular and products[~fellow & (lag == 1)].sum() < 0 else 1
        least = 1e-9
        size = 1.0 if gain(1.0) >= 0 else 0.0
        if size == 0 and gain(least) > 0:
            size = np.exp(brentq(lambda log: gain(np.exp(log)), np.log(least), 0, xtol=1e-13))
        self.parameters = np.array([sign * size, best_rho(np.power(sign * size, lag))])

    def between(self, first: Codes, second: Codes) -> Floats:
        (alpha, rho), (lag, fellow) = self.parameters, self._relation(first, second)
        return alpha**lag * np.where(fellow, rho, 1)
