"""Generalised estimating equations, for all three families.

With v the variance function at the fitted means, Z = sqrt(v) X the standardised model matrix,
e = (y - mean) / sqrt(v) the Pearson residuals, and R_i patient i's working correlation, beta solves

    sum_i Z_i' R_i^-1 e_i = 0.

Fisher scoring for beta alternates with moment estimates of R. The scale is the mean of e^2, with no
allowance for the coefficients, as in geepack.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, group_sums
from .families import Family
from .newton import NotConverged
from .sandwich import sandwich
from .working import Independence, InvalidCorrelation, Unstructured

MOST_STEPS = 200
FULL_STEPS = 20  # Steps that still shrink too slowly after these are usually swinging to and fro.
TOLERANCE = 1e-13  # The squared length of a step, in standard errors.


@dataclass(frozen=True)
class Solution:
    """The estimating equations at their root. `z` and `weighted`, R^-1 Z, are (k, rows)."""

    beta: Floats
    variance: Floats
    residual: Floats
    z: Floats
    weighted: Floats
    information: Floats  # Z' R^-1 Z, at a scale of 1.
    scale: float
    working: Independence
    bounded: bool  # Whether R needed the bounded estimate.

    @property
    def bread(self) -> Floats:
        return np.asarray(np.linalg.inv(self.information), dtype=float)

    @property
    def scores(self) -> Floats:
        """Each patient's term in the equations, (k, patients)."""
        return group_sums(self.weighted * self.residual, self.working.patient)


def weights_allowance(solution: Solution) -> Floats | None:
    """What to add to a sandwich because several unstructured correlations were estimated.

    Noise in the weights adds L to the coefficients' covariance. The weights also suit the sample,
    so the sandwich falls short of the rest by about L. As Kenward and Roger do, this adds 2 L.
    """
    working, root = solution.working, np.sqrt(solution.scale)
    if not isinstance(working, Unstructured) or len(working.parameters) == 1:
        return None
    pull = root * working.pull(solution.weighted, solution.residual / root, solution.bounded)
    return 2 * sandwich(solution.bread, pull)


def fit_gee(
    x: Floats, y: Floats, offset: Floats, family: Family, working: Independence, start: Floats
) -> Solution:
    """Solve the equations, starting from the coefficients for independent rows."""
    xt = np.ascontiguousarray(x.T)
    with np.errstate(all="ignore"):  # A fit that runs away shows as a step that is not finite.
        try:
            return _solve(xt, y, offset, family, working, start, bounded=False)
        except (InvalidCorrelation, NotConverged):
            return _solve(xt, y, offset, family, working, start, bounded=True)


def _solve(
    xt: Floats,
    y: Floats,
    offset: Floats,
    family: Family,
    working: Independence,
    beta: Floats,
    bounded: bool,
) -> Solution:
    for count in range(MOST_STEPS):
        mean = family.link.mean(beta @ xt + offset)
        # A risk that rounds to 0 or 1 has no weight, but must not divide by zero.
        variance = np.maximum(family.variance(mean), 1e-100)
        root = np.sqrt(variance)
        z, residual = xt * root, (y - mean) / root
        scale = float(residual @ residual) / len(y)
        if not 0 < scale < np.inf:
            break
        working.estimate(residual / np.sqrt(scale), bounded)
        weighted = working.solve(z)
        information, score = weighted @ z.T, weighted @ residual
        try:
            np.linalg.cholesky(information)  # It fails when runaway means leave rows no weight.
            step = np.linalg.solve(information, score)
        except np.linalg.LinAlgError:
            break
        if abs(step @ score) < TOLERANCE * scale:
            if np.abs(step).max() > 1e-3 * max(np.sqrt(scale), 1):
                break  # The standard errors have exploded: the coefficients are drifting away.
            return Solution(
                beta, variance, residual, z, weighted, information, scale, working, bounded
            )
        beta = beta + (step if count < FULL_STEPS else step / 2)
    raise NotConverged
