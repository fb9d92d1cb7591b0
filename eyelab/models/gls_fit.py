"""Maximise the likelihood of `gls`."""

import numpy as np

from ..arrays import Codes, Floats, renumber
from .gaussian import Profile
from .gls import Axis, KroneckerCovariance, pool
from .gls_grid import GridCovariance, suits_grid
from .lmm import NotIdentified
from .newton import NotConverged, minimise


def fit_gls(
    data: Floats, patient: Codes, eyes: Axis, times: Axis, *, reml: bool
) -> tuple[Profile, KroneckerCovariance]:
    """Maximise the likelihood of D, (P, rows), whose last row is a least-squares residual.

    Raises `NotIdentified`, or `NotConverged` when V runs to a singular matrix.
    """
    on_grid = suits_grid(eyes, times, len(data))
    covariance = GridCovariance if on_grid else KroneckerCovariance
    depth = 1 if on_grid else eyes.factor.size + times.factor.size
    blocks = pool(data, patient, eyes, times, depth)

    def start_of(axis: Axis, other: Axis) -> Floats:
        if not axis.factor.size:
            return np.zeros(0)
        n = len(other.positions)
        unit = renumber(patient * n + other.code, (int(patient.max()) + 1) * n)[0]
        return axis.factor.start(data[-1], axis.positions[axis.code], unit)

    def evaluate(theta: Floats) -> Profile:
        if theta is start and begun:
            return begun.pop()
        structure = covariance(blocks, eyes.factor, times.factor, theta)
        return Profile(structure, len(patient), reml)

    start = np.concatenate([start_of(eyes, times), start_of(times, eyes)])
    begun: list[Profile] = []  # The first point serves both the check and the search.
    with np.errstate(all="ignore"):
        begun.append(evaluate(start))
        if not np.isfinite(begun[0].value):
            raise NotConverged
        if not begun[0].identified():
            raise NotIdentified
        best = minimise(evaluate, start)
        if not best.identified():  # The likelihood has no limit, and rounding ended the search.
            raise NotConverged
    assert isinstance(best.structure, KroneckerCovariance)
    return best, best.structure
