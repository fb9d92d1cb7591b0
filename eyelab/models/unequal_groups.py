"""Whether one variance for all patients understates the error of a comparison between groups.

A pooled variance gives a group the weight f, its share of the rows. A comparison with the largest
group gives it the weight w, which is larger the smaller the group is. If the group's variance
is l times the pooled one, and that of the rest l', the comparison's variance is the model's times

    w l + (1 - w) l' = 1 + (w - f)(l - l').

So unequal variances do no harm between two groups of one size, and most when a small group varies
more. This is the problem that Welch's t test solves.

l is measured twice, from each row's share of a sum of squares. That of the residuals, r' inv(V) r,
has the most degrees of freedom. That of the patients' scores, sum_i U_i' inv(X' inv(V) X) U_i,
still sees the difference when it lies in one random effect alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Codes, Floats, Mask, group_sums
from ..inference import DfRule, quadratic_forms
from .gee import Solution

# If its true variance is greater by HARMFUL, a 95% interval covers 93%. A small study cannot show
# that much, so any excess over LARGE counts, and a smaller one if it is CLEAR standard errors.
HARMFUL, LARGE, CLEAR = 0.17, 0.3, 3
SMALL = 0.75  # A small group has under this share of the largest one's rows.
# So few patients say almost nothing of their variance. LOPSIDED is w - f for a quarter of a study.
FEW_PATIENTS, LOPSIDED = 3, 0.5
AMPLE_PATIENTS = 20  # From here the scores, which bear directly on the errors, need no help.
FEARED = 4  # The ratio of variances that the degrees of freedom allow for: twice the SD.


@dataclass(frozen=True)
class Grouping:
    """The groups that one predictor makes."""

    codes: Codes  # Each row's group.
    patient: Codes

    @cached_property
    def shares(self) -> Floats:
        """f."""
        return np.bincount(self.codes) / len(self.codes)

    @cached_property
    def imbalance(self) -> Floats:
        """w - f."""
        largest = self.shares.max()
        return largest / (largest + self.shares) - self.shares

    @cached_property
    def small(self) -> Mask:
        return self.shares < SMALL * self.shares.max() - 1e-12

    @cached_property
    def patients(self) -> tuple[Codes, Codes]:
        """For each group, how many patients have a row inside it, and how many outside."""
        width, n_patients = len(self.shares), int(self.patient.max()) + 1
        inside = np.zeros((width, n_patients), bool)
        inside[self.codes, self.patient] = True
        only_inside = inside & (inside.sum(axis=0, dtype=np.uint8) == 1)
        return np.count_nonzero(inside, axis=1), n_patients - np.count_nonzero(only_inside, axis=1)

    @property
    def too_few(self) -> Mask:
        """The groups that could do harm unseen. One patient gives no robust error either."""
        inside = self.patients[0]
        return (inside > 1) & (inside <= FEW_PATIENTS) & (self.imbalance > LOPSIDED - 1e-9)

    def inside_and_outside(self, values: Floats) -> Floats:
        """Sum (k, rows) within each group, and over the other rows: (2, k, groups)."""
        inside = values @ (self.codes == np.arange(len(self.shares))[:, None]).T
        return np.array([inside, inside.sum(axis=1, keepdims=True) - inside])


def sums_of_squares(solution: Solution, solved_residual: Floats) -> Floats:
    """Each row's share of the residuals' and the scores' sums of squares, and its leverage."""
    cluster = solution.working.patient
    spread = solution.bread @ solution.z
    scores = group_sums(solution.z, cluster, times=solved_residual)
    of_scores = solved_residual * np.einsum("kn,kn->n", spread, scores.take(cluster, axis=1))
    leverage = np.einsum("kn,kn->n", spread, solution.weighted)
    return np.array([solution.residual * solved_residual, of_scores, 1 - leverage, leverage])


def more_variable(grouping: Grouping, squares: Floats, by_patient: bool) -> Mask:
    """Mark the small groups whose excess, (w - f)(l - l'), is enough to do harm.

    The scores are used only `by_patient`, since centres are too few to judge by.
    """
    patients = np.array(grouping.patients)
    sums = grouping.inside_and_outside(squares)
    observed, expected = sums[:, :2], sums[:, 2:]
    expected[:, 1] *= 1 - 1 / patients  # A group's scores are deviations from their own mean.
    with np.errstate(divide="ignore", invalid="ignore"):
        inside, outside = observed / expected / (observed.sum(axis=0) / expected.sum(axis=0))
    of_residuals, of_scores = grouping.imbalance * (inside - outside)
    excess = of_residuals
    if by_patient:
        excess = np.where(patients[0] < AMPLE_PATIENTS, np.fmax(of_residuals, of_scores), of_scores)
    std_error = grouping.imbalance * np.sqrt(2 * (1 / patients).sum(axis=0))
    # The more small groups there are, the likelier one is to look variable by chance.
    large = LARGE * np.sqrt(np.count_nonzero(grouping.small))
    harmful = excess > np.clip(CLEAR * std_error, HARMFUL, large)
    return harmful & grouping.small & (patients[0] > 1)


class SmallGroupDf:
    """Bell and McCaffrey's degrees of freedom, limited by Welch's for each small group.

    Theirs suppose that the model's variances are right. A group that varies more supplies more of a
    robust variance, and so brings its degrees of freedom down towards its own.
    """

    name = "Bell-McCaffrey, limited by the small group"

    def __init__(self, rule: DfRule, solution: Solution, groups: Sequence[Mask]) -> None:
        """Each of `groups` marks one group's rows."""
        self.rule, self.bread, self.parts = rule, solution.bread, []
        cluster = solution.working.patient
        for rows in groups:
            members = np.bincount(cluster, rows) > 0
            own = members[cluster]
            part = self.bread @ solution.z[:, own] @ solution.weighted[:, own].T @ self.bread
            self.parts.append((part, max(int(members.sum()) - 1, 1)))

    def df(self, rows: Floats) -> Floats:
        df, whole = self.rule.df(rows), quadratic_forms(rows, self.bread)
        for part, own_df in self.parts:
            own = quadratic_forms(rows, part)
            with np.errstate(divide="ignore", invalid="ignore"):
                share = FEARED * own / (whole + (FEARED - 1) * own)
                df = np.fmin(df, own_df / share**2)
        return df

    def joint(self, rows: Floats) -> tuple[float, float]:
        return (1.0, float(self.df(rows)[0])) if len(rows) == 1 else self.rule.joint(rows)
