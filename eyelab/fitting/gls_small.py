"""What `gls` does by default when the patients are few for its covariance.

Satterthwaite's errors take the fitted covariance as known. Kenward and Roger add the variance that
estimating it brings, which matters most when it is unstructured.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..errors import DataError
from ..inference import DfRule, Inference
from ..models.fitted_rows import KroneckerRows
from ..models.gaussian import Profile
from ..models.small_sample import coefficient_covariance
from .gaussian import GaussianProblem
from .gls_layout import Layout
from .predictors import Predictors

# With fewer patients, Satterthwaite's intervals under an unstructured covariance cover under 93%.
FEW_FOR_EYES, FEW_FOR_VISITS = 20, 30
# Unequal spread makes the covariance less certain than normal theory says, so that twice Kenward
# and Roger's addition is needed. It counts if it has widened the errors, or if the variances of two
# groups differ by UNEQUAL and the patients are under FEW_IF_UNEQUAL.
UNEQUAL, FEW_IF_UNEQUAL = 2.0, 40
# By how much Kenward-Roger widens an error when that starts to matter, when Satterthwaite's
# intervals cover about 93%, and when over unstructured visits its own cover under 93%.
SOME_WIDENING, MUCH_WIDENING, MOST_WIDENING = 1.01, 1.07, 1.25
AMPLE_PATIENTS = 500  # The widening is about 1 + cells / patients, and cells are at most 24.


@dataclass(frozen=True)
class Allowance:
    """What to add to the coefficients' covariance, and Kenward and Roger's rule."""

    addition: Floats
    rule: DfRule
    doubled: bool

    @property
    def words(self) -> str:
        return f"{'twice ' if self.doubled else ''}the Kenward-Roger adjustment"

    @property
    def note(self) -> str:
        unequal = " and the spread may be unequal" if self.doubled else ""
        return (
            f"The patients are few for this covariance{unequal}, so the errors include "
            f"{self.words}. "
            'df="satterthwaite", without se=, gives the intervals that mmrm prints.'
        )


def allowance(
    problem: GaussianProblem,
    profile: Profile,
    layout: Layout,
    plain: Inference,
    rows: KroneckerRows,
    se: str | None,
    widened: bool,
) -> Allowance | None:
    """Kenward and Roger's addition, if taking the covariance as known would mislead."""
    groups = problem.design.groups
    if groups.n_patients - len(plain.estimate) > AMPLE_PATIENTS:
        return None
    wider, rule = coefficient_covariance(profile, "kenward-roger", problem.scale, observed=True)
    # The worst contrast, unlike the worst coefficient, does not depend on how terms are coded.
    widening = np.sqrt(np.linalg.eigvals(np.linalg.solve(plain.covariance, wider)).real.max())
    free_eyes, free_visits = (
        kind == "unstructured" for kind in (layout.between_eyes, layout.over_time)
    )
    if free_visits and widening > MOST_WIDENING:
        raise DataError(
            f"Too many covariance parameters: with {groups.n_patients} patients, an unstructured "
            f"covariance over {layout.time_column!r} gives intervals that are too narrow, even "
            f'after correction. {layout.remedy} df="kenward-roger" fits it regardless.'
        )
    doubled = bool(
        (free_eyes or free_visits)
        and se != "model"
        and widening > SOME_WIDENING
        and (widened or (groups.n_patients < FEW_IF_UNEQUAL and _unequal(problem, plain, rows)))
    )
    few = free_eyes and groups.n_patients < FEW_FOR_EYES
    few |= free_visits and groups.n_patients < FEW_FOR_VISITS
    if not (doubled or few or widening > MUCH_WIDENING):
        return None
    return Allowance((1 + doubled) * (wider - plain.covariance), rule, doubled)


def _unequal(problem: GaussianProblem, plain: Inference, rows: KroneckerRows) -> bool:
    """Whether two groups differ in variance by much more than the covariance already allows."""
    design = problem.design
    variances = rows.matrices(np.arange(len(design.y))[:, None]).ravel()
    squares = (design.y - design.basis @ plain.estimate) ** 2 / variances
    for division in Predictors(design).divisions():
        means = np.bincount(division.groups.codes, squares) / division.groups.shares
        if len(means) == 2 and means.max() > UNEQUAL * means.min():
            return True
    return False
