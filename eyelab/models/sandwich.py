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
    if not len(suspects := np.flatnonzero(leverage > 0.99)):
        return
    # The basis of nearly collinear columns is not orthogonal enough to tell a leverage from 1.
    to_basis = np.linalg.inv(np.linalg.cholesky(basis.T @ basis))
    for suspect in suspects:
        own = basis[patient == suspect] @ to_basis.T
        _, values, directions = np.linalg.svd(own, full_matrices=False)
        for direction in directions[values**2 > WHOLE_LEVERAGE] @ to_basis:
            yield int(suspect), direction / np.linalg.norm(direction)
