"""The patient-clustered sandwich covariance, B (sum_i U_i U_i') B'.

The bread B is the inverse of the information, and U_i is the sum of patient i's scores.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..arrays import Codes, Floats, group_sums

WHOLE_LEVERAGE = 1 - 1e-6


def sandwich(bread: NDArray[np.floating], scores: Floats, patient: Codes | None = None) -> Floats:
    """The covariance from scores (k, patients), or from scores (k, rows) and the rows' patients."""
    if patient is not None:
        scores = group_sums(scores, patient)
    influence = bread @ scores
    return influence @ influence.T


def lone_directions(basis: Floats, patient: Codes) -> Iterator[tuple[int, Floats]]:
    """Each patient who alone informs some direction of the coefficients, and that direction.

    The fit reproduces such a patient exactly, so the scores, and with them the sandwich, hold no
    trace of the error in that direction. `basis` is orthogonal, with mean square 1 in each column.
    """
    # Leverages sum to the number of columns, so few patients can reach 1.
    leverage = np.bincount(patient, np.einsum("nk,nk->n", basis, basis)) / len(basis)
    for suspect in np.flatnonzero(leverage > WHOLE_LEVERAGE):
        _, values, directions = np.linalg.svd(basis[patient == suspect], full_matrices=False)
        for direction in directions[values**2 / len(basis) > WHOLE_LEVERAGE]:
            yield int(suspect), direction
