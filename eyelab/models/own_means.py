"""A variance of its own for what rests on one group alone, such as one arm's mean or slope.

The pooled variance can be right for the difference between two arms and too small for the mean of
the more variable. So a quantity that rests mainly on such a group gets the wider of the usual
interval and the one that `welch` gives that group, and every other quantity keeps the usual one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Mask, group_sums
from ..inference import DfRule, Inference, quadratic_forms
from .gee import Solution
from .unequal_groups import AMPLE_PATIENTS, HARMFUL, LARGE, UNEVEN, Grouping

SLIGHT = 0.1  # An excess in the least-squares residuals too small to be worth a closer look.
TIE = 1e-6


def has_excess(grouping: Grouping, squares: Floats, excess: float = SLIGHT) -> Mask:
    """Mark the groups whose mean square is over that of all rows by `excess`."""
    sums = np.bincount(grouping.codes, squares)
    return sums > (1 + excess) * grouping.shares * sums.sum()


def understated(grouping: Grouping, basis: Floats, solution: Solution, solved: Floats) -> Mask:
    """Mark the groups whose own mean, or slope, has a sandwich well above the model's variance.

    `solved` is inv(V) times the residual. A small group's sandwich is too noisy to stand alone, so
    its residuals count too. An excess that all groups share is a fault of V, and does not count.
    """
    weights = (grouping.codes == np.arange(len(grouping.shares))[:, None]).astype(float)
    if grouping.along is not None:
        centres = weights @ grouping.along / weights.sum(axis=1)
        weights *= grouping.along - centres[:, None]
    rows, patients = weights @ basis, grouping.patients[0]
    measured = (patients > 1) & (np.ptp(weights, axis=1) > TIE * np.abs(weights).max())
    if not measured.any():
        return measured
    scores = group_sums(rows @ solution.bread @ solution.z, solution.working.patient, times=solved)
    # A group's scores are deviations from their own mean.
    expected = solution.scale * quadratic_forms(rows, solution.bread) * (1 - 1 / patients)
    ratio = np.einsum("gm,gm->g", scores, scores) / np.where(measured, expected, np.inf)
    shared = max(1, ratio @ grouping.shares / (measured @ grouping.shares))
    std_error = np.sqrt(2 * (1 - grouping.shares) / patients)
    marked = ratio / shared > 1 + np.clip(std_error, HARMFUL, LARGE)
    if (few := patients < AMPLE_PATIENTS).any():
        marked |= few & has_excess(grouping, solution.residual * solved, LARGE)
    return marked & measured


def reliance(grouping: Grouping, group: int, basis: Floats) -> Floats | None:
    """The group's weight in a quantity under least squares, as a quadratic form, if it can matter.

    It is scaled to 0 where that weight is clearly more than in a comparison of groups, and to 1
    half way from there to the whole weight.
    """
    own = basis[grouping.codes == group]
    weight = own.T @ own / len(basis)
    least = grouping.shares[group] + max(grouping.imbalance[group], 0) + UNEVEN
    if np.linalg.eigvalsh(weight)[-1] < least + TIE:
        return None
    return 2 * (weight - least * np.eye(len(weight))) / (1 - least)


@dataclass(frozen=True)
class VariableGroup:
    reliance: Floats
    addition: Floats  # To the usual covariance.
    rule: DfRule

    def share(self, rows: Floats) -> Floats:
        """How much of the widening each row gets. It has no step, so nor has a confidence band."""
        squares = np.einsum("nk,nk->n", rows, rows)
        return (quadratic_forms(rows, self.reliance) / np.where(squares, squares, 1)).clip(0, 1)


@dataclass(frozen=True)
class OwnDf:
    usual: DfRule
    groups: Sequence[VariableGroup]

    @property
    def name(self) -> str:
        return self.usual.name

    def df(self, rows: Floats) -> Floats:
        usual = self.usual.df(rows)
        df = usual.copy()
        for group in self.groups:
            share = group.share(rows)
            if (own := share > 0).any():
                inverse = share[own] / group.rule.df(rows[own]) + (1 - share[own]) / usual[own]
                df[own] = np.minimum(df[own], 1 / inverse)
        return df

    def joint(self, rows: Floats) -> tuple[float, float]:
        """Of one row; `OwnInference` leaves a test of several to the usual inference."""
        return 1.0, float(self.df(rows)[0])


@dataclass(frozen=True)
class OwnInference(Inference):
    """`covariance` is the usual one, and `std_errors` adds to it row by row."""

    rule: OwnDf
    usual: Inference

    @classmethod
    def of(cls, usual: Inference, groups: Sequence[VariableGroup]) -> "OwnInference":
        rule = OwnDf(usual.rule, groups)
        return cls(usual.estimate, usual.covariance, rule, usual.to_terms, usual)

    def std_errors(self, rows: Floats) -> Floats:
        added = [g.share(rows) * quadratic_forms(rows, g.addition) for g in self.rule.groups]
        return np.sqrt(super().std_errors(rows) ** 2 + np.max(added, axis=0, initial=0))

    def _f_test(self, values: Floats, rows: Floats) -> dict[str, float]:
        if len(rows) > 1:
            return replace(self.usual, covariance=self.covariance)._f_test(values, rows)
        return super()._f_test(values * super().std_errors(rows) / self.std_errors(rows), rows)
