"""The shortcuts that `compare` shows: ordinary regression on all eyes, or on one row a patient."""

from functools import cached_property, partial

import numpy as np

from ..arrays import Codes, Floats
from ..design import Design
from ..inference import FixedDf, Inference
from ..models.families import GAUSSIAN, POISSON, Family
from ..models.fitted_rows import FittedRows
from ..reading.names import side_of
from ..result import Fit, Method
from . import gee
from .estimable import independence_fit
from .gaussian import GaussianProblem
from .robust import widened


def ordinary(design: Design, family: Family) -> Fit:
    """Least squares, or logistic or Poisson regression, as if the rows were independent."""
    basis, rule = design.basis, FixedDf()
    if family is GAUSSIAN:
        problem = GaussianProblem(design, reml=False)
        rule = FixedDf(len(basis) - len(design.names), "residual")
        beta, weight = problem.least_squares, np.array(rule.value / len(basis) / problem.scale**2)
    else:
        beta = independence_fit(design, family)
        weight = family.variance(family.link.mean(basis @ beta + design.offset))
    inference = Inference(beta, np.linalg.inv((basis.T * weight) @ basis), rule, design.to_terms)
    name = f"{family.adjective} regression"
    caveat = ", taken as independent" if design.groups.rows_per_patient.max() > 1 else ""
    method = Method(f"Ordinary {name}", "model-based", f"ordinary {name}{caveat}")
    return Fit(design, inference, method, link=family.link)


def per_patient(design: Design, family: Family, se: str | None = None) -> Fit:
    """A sound analysis of one row a patient. `se` is None, or "model" as in `mixed`."""
    if family is not POISSON:
        fit = ordinary(design, family)
        return _allowing_for_spread(fit) if family is GAUSSIAN and se is None else fit
    # Whatever makes fellow eyes' counts alike also spreads patients' more than Poisson allows.
    return gee.fit_design(design, family, "independence", None, "corrected")


def _allowing_for_spread(fit: Fit) -> Fit:
    design, residual = fit.design, fit.resid.to_numpy()
    rows = FittedRows(design.groups.patient, np.vstack([design.basis.T, residual]))
    scale = residual @ residual / (len(residual) - len(design.names))
    solve = partial(rows.as_solution, np.eye(len(rows.data))[-1], scale)
    if (robust := widened(design, fit.inference, solve, residual)) is None:
        return fit
    return Fit(design, robust.inference, robust.amend(fit.method))


def _rank_rows(design: Design) -> Codes:
    """Rank the rows by outcome, and break ties in a way that no coding of the terms can change."""
    basis, y = design.basis, (design.y - design.y.mean()) / design.y.std()
    fitted, leverage = basis @ (y @ basis) / len(y), np.einsum("np,np->n", basis, basis)
    keys = np.array([*design.x.T, design.offset, leverage.round(6), fitted.round(6), design.y])
    order = np.lexsort(keys)
    rank = np.zeros(len(y), np.intp)
    rank[order[1:]] = np.cumsum(np.diff(keys[:, order]).any(axis=0))
    return rank


class Pairs:
    """Each patient's `first` and `second` row, which are the same row if there is one eye.

    Patients and eyes are in order of their data, so that labels and row order decide nothing.
    """

    def __init__(self, design: Design, seed: int) -> None:
        self.design, groups = design, design.groups
        rank, sizes = _rank_rows(design), groups.rows_per_patient
        order = np.lexsort([rank, groups.patient])
        first, second = order[np.cumsum(sizes) - sizes], order[np.cumsum(sizes) - 1]
        patients = np.lexsort([sizes, rank[second], rank[first]])
        self.first, self.second = first[patients], second[patients]
        heads = np.random.default_rng(seed).random(len(sizes)) < 0.5
        self.random: Codes = np.where(heads, self.first, self.second)

    def extreme(self, sign: int) -> Codes:
        """The eye with the higher (1) or lower (-1) outcome, or rate. A tie goes by chance."""
        value = sign * self.design.y * np.exp(-self.design.offset)
        lead = value[self.first] - value[self.second]
        return np.select([lead > 0, lead < 0], [self.first, self.second], self.random)

    def differ(self, values: Floats) -> bool:
        """Whether some patient's eyes differ by more than rounding."""
        gap = values[self.first] - values[self.second]
        return bool((np.abs(gap) > 1e-9 * np.ptp(values, axis=0)).any())

    @cached_property
    def eye_level_terms(self) -> list[str]:
        slices = self.design.encoder.spec.term_slices
        return [str(term) for term, own in slices.items() if self.differ(self.design.x[:, own])]

    def combined(self, family: Family) -> Design:
        """One row a patient: the mean, an event in either eye, or the total count."""
        design, first, second = self.design, self.first, self.second
        rows = np.stack([first, second])
        pair = design.y[rows]
        if family is POISSON:
            both, offsets = first != second, design.offset[rows]
            total = np.where(both, pair.sum(axis=0), pair[0])
            exposure = np.where(both, np.logaddexp.reduce(offsets), offsets[0])
            return design.subset(first, total, exposure)
        return design.subset(first, pair.mean(axis=0) if family is GAUSSIAN else pair.max(axis=0))


def single_eyes(design: Design) -> dict[str, Codes | None]:
    """The rows of the right and of the left eyes, or of each role. None where that is unknown."""
    sides = design.groups.sides
    names = {"OD": "Right eye", "OS": "Left eye"}
    if sides is None or len(sides.levels) > 2:
        return dict.fromkeys(names.values())
    rows = [np.flatnonzero(sides.codes == code) for code in range(2)]
    known = dict(zip(map(side_of, sides.levels), rows, strict=True))
    if known.keys() == names.keys():
        return {name: known[side] for side, name in names.items()}
    labels = (f"{design.eye_column} = {level} only" for level in sides.levels)
    return dict(zip(labels, rows, strict=True))
