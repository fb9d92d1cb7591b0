"""Array types, and sums and searches within groups."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]


def group_sums(
    values: Floats, group: Codes, n_groups: int | None = None, times: Floats | None = None
) -> Floats:
    """Sum over the last axis within groups: shape (..., rows) becomes (..., n_groups).

    `times` (rows,) multiplies the values, without an array of all the products.
    """
    if n_groups is None:
        n_groups = int(group.max()) + 1
    sums = np.empty((*values.shape[:-1], n_groups))
    for position in product(*map(range, values.shape[:-1])):
        terms = values[position] if times is None else values[position] * times
        sums[position] = np.bincount(group, terms, n_groups)
    return sums


def n_distinct(codes: Codes) -> int:
    """How many different codes occur."""
    occurs = np.zeros(codes.max(initial=0) + 1, bool)
    occurs[codes] = True
    return int(np.count_nonzero(occurs))


def renumber(codes: Codes, n_possible: int) -> tuple[Codes, Codes]:
    """Number the codes that occur 0, 1, ... in order. Returns the new codes and the old values."""
    if n_possible > 8 * len(codes):
        used, new = np.unique(codes, return_inverse=True)
        return new, used
    occurs = np.zeros(n_possible, bool)
    occurs[codes] = True
    used = np.flatnonzero(occurs)
    return (codes if len(used) == n_possible else (np.cumsum(occurs) - 1)[codes]), used


def group_values(values: NDArray[Any], group: Codes, n_groups: int) -> NDArray[Any]:
    """One row's value for each group, for something that is constant within groups."""
    each = np.zeros(n_groups, values.dtype)
    each[group] = values
    return each


def unlike_group(values: NDArray[Any], group: Codes) -> Mask:
    """Mark the rows that differ from one row of their group: none, if groups are constant."""
    return group_values(values, group, int(group.max()) + 1)[group] != values


def stable_order(codes: Codes) -> Codes:
    """A stable argsort of group codes. Sorting them with their positions attached is far faster."""
    shift = len(codes).bit_length()
    keys = np.sort(codes.astype(np.int64) << shift | np.arange(len(codes)))
    return np.asarray(keys & (1 << shift) - 1, np.intp)


def blocks_by_size(patient: Codes, order: Codes | None = None) -> Iterator[Codes]:
    """For each number of rows that patients have, the rows (patients, size) of those patients."""
    order = stable_order(patient) if order is None else order
    sizes = np.bincount(patient)
    starts = np.cumsum(sizes) - sizes
    for size in np.flatnonzero(np.bincount(sizes)):
        yield order[starts[sizes == size, None] + np.arange(size)]


def neighbours(position: NDArray[Any], unit: Codes) -> tuple[Codes, Codes]:
    """The earlier and the later row of each pair of successive positions within a unit."""
    order = np.lexsort((position, unit))
    together = np.diff(unit[order]) == 0
    return order[:-1][together], order[1:][together]
