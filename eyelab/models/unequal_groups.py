"""Whether one variance for all patients understates the error of a comparison between groups.

A pooled variance gives a group the weight f, its share of the rows. A comparison with the largest
group gives it the weight w, which is larger the less information the group has. If its variance is
l times the pooled one, and that of the rest l', the comparison's is about the model's times

    w l + (1 - w) l' = 1 + (w - f)(l - l').

So unequal variances do no harm between two groups of one size, and most when a small group varies
more. This is the problem that Welch's t test solves.

l is measured twice, from each row's share of a sum of squares. That of the residuals, r' inv(V) r,
has the most degrees of freedom. That of the patients' scores, sum_i U_i' inv(X' inv(V) X) U_i,
still sees the difference when it lies in one random effect alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Codes, Floats, Mask, group_sums
from .gee import Solution

# If its true variance is greater by HARMFUL, a 95% interval covers 93%. A small study cannot show
# that much, so any excess over LARGE counts, and a smaller one if it is CLEAR standard errors.
HARMFUL, LARGE, CLEAR = 0.17, 0.3, 3
# w - f, for the smaller of two groups in the ratio 3:4 and in the ratio 1:3.
UNEVEN, LOPSIDED = 1 / 7, 1 / 2
MOST = 0.75  # A level that most patients have, with most of the rows of the largest, is a visit.
FEW_PATIENTS = 3  # So few say almost nothing of their variance.
AMPLE_PATIENTS = 20  # From here the scores, which bear directly on the errors, need no help.


@dataclass(frozen=True)
class Grouping:
    """The groups that a factor, or the cells of several, make."""

    codes: Codes  # Each row's group.
    patient: Codes
    along: Floats | None = None  # A number, if it is the groups' slopes along it that are compared.

    @cached_property
    def shares(self) -> Floats:
        """f."""
        return np.bincount(self.codes) / len(self.codes)

    @cached_property
    def imbalance(self) -> Floats:
        """w - f, to a precision at which ties are ties."""
        information = self.shares
        if self.along is not None:
            means = np.bincount(self.codes, self.along) / (self.shares * len(self.codes))
            squares = group_sums((self.along - means[self.codes]) ** 2, self.codes)
            if squares.min() > 1e-12 * squares.max():  # Otherwise some group has no slope.
                information = squares
        most = information.max()
        return (most / (most + information) - self.shares).round(9)

    @cached_property
    def patients(self) -> Codes:
        """For each group, how many patients have a row inside it, and outside it: (2, groups)."""
        inside = np.zeros((len(self.shares), int(self.patient.max()) + 1), bool)
        inside[self.codes, self.patient] = True
        only_inside = inside & (inside.sum(axis=0, dtype=np.uint8) == 1)
        return np.count_nonzero([inside, ~only_inside], axis=2)

    @cached_property
    def uneven(self) -> Mask:
        """The groups whose spread matters."""
        if not (small := self.imbalance > UNEVEN).any():
            return small
        visit = self.patients[0] > MOST * (self.patient.max() + 1)
        return small & ~(visit & (self.shares > MOST * self.shares.max()))

    @property
    def too_few(self) -> Mask:
        """The groups that could do harm unseen."""
        return self.uneven & (self.patients[0] <= FEW_PATIENTS) & (self.imbalance >= LOPSIDED)

    def inside_and_outside(self, values: Floats) -> Floats:
        """Sum (k, rows) within each group, and over the other rows: (2, k, groups)."""
        inside = values @ (self.codes == np.arange(len(self.shares))[:, None]).T
        return np.array([inside, inside.sum(axis=1, keepdims=True) - inside])


def sums_of_squares(solution: Solution, solved_residual: Floats) -> Floats:
    """Each row's share of the residuals' and the scores' sums of squares, and what each expects."""
    patient = solution.working.patient
    spread = solution.bread @ solution.z
    scores = group_sums(solution.z, patient, times=solved_residual)
    of_scores = solved_residual * np.einsum("kn,kn->n", spread, scores.take(patient, axis=1))
    leverage = np.einsum("kn,kn->n", spread, solution.weighted)
    return np.array([solution.residual * solved_residual, of_scores, 1 - leverage, leverage])


def more_variable(grouping: Grouping, squares: Floats) -> Mask:
    """Mark the groups whose excess, (w - f)(l - l'), is enough to do harm."""
    patients, sums = grouping.patients, grouping.inside_and_outside(squares)
    observed, expected = sums[:, :2], sums[:, 2:]
    expected[:, 1] *= 1 - 1 / patients  # A group's scores are deviations from their own mean.
    with np.errstate(divide="ignore", invalid="ignore"):
        inside, outside = observed / expected / (observed.sum(axis=0) / expected.sum(axis=0))
        of_residuals, of_scores = grouping.imbalance * (inside - outside)
    # If most of its patients also have other rows, a group is compared within them, by residuals.
    on_both_sides = patients.sum(axis=0) - (grouping.patient.max() + 1)
    either = (on_both_sides > MOST * patients[0]) | (patients[0] < AMPLE_PATIENTS)
    excess = np.where(either, np.fmax(of_residuals, of_scores), of_scores)
    std_error = grouping.imbalance * np.sqrt(2 * (1 / patients).sum(axis=0))
    # The more groups are looked at, the likelier one is to seem variable by chance.
    measured = grouping.uneven & (patients[0] > 1)
    large = LARGE * np.sqrt(np.count_nonzero(measured))
    return measured & (excess > np.clip(CLEAR * std_error, HARMFUL, large))
