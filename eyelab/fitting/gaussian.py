"""What the Gaussian likelihood models share between a Design and a Fit."""

from functools import partial

import numpy as np

from ..design import Design
from ..errors import DataError
from ..inference import Inference
from ..models.fitted_rows import FittedRows
from ..models.gaussian import Profile, least_squares_residual
from ..models.small_sample import KenwardRoger, coefficient_covariance
from ..result import Method
from .estimable import require_error
from .robust import NO_RATIO_TEST, Robust, clustered, widened


class GaussianProblem:
    """A design as the data D that the estimators take, and the way back to its own units."""

    def __init__(self, design: Design, reml: bool, df: str | None = None) -> None:
        if df == "kenward-roger" and not reml:
            raise DataError('df="kenward-roger" needs REML. Leave out reml=False.')
        self.design, self.reml, self.df = design, reml, df or "satterthwaite"
        self.data, self.least_squares, self.scale = least_squares_residual(design.basis, design.y)
        require_error(design, self.scale)

    def inference(self, profile: Profile, *, observed: bool = False) -> Inference:
        covariance, rule = coefficient_covariance(profile, self.df, self.scale, observed=observed)
        estimate = self.least_squares + self.scale * profile.beta
        return Inference(estimate, covariance, rule, self.design.to_terms)

    def robust(
        self,
        profile: Profile,
        inference: Inference,
        rows: FittedRows,
        se: str | None,
        cluster: str = "patient",
    ) -> Robust | None:
        """What takes the place of the model-based `inference`, if anything does."""
        to_residual, scale = self.scale * profile.to_residual, self.scale**2 * profile.variance
        solve = partial(rows.as_solution, to_residual, scale)
        if se == "corrected":
            return clustered(self.design, inference, solve, cluster)
        undo = ' se="model" gives the model-based ones.'
        return None if se else widened(self.design, inference, solve, self.data[-1], undo)

    def log_likelihood(self, profile: Profile) -> float:
        value = -profile.value / 2 - profile.dof * np.log(self.scale)
        if self.reml:  # R's restricted likelihood is that of the model matrix, not of its basis.
            value += np.log(self.design.to_terms.diagonal()).sum()
        return float(value)

    def method(
        self, title: str, model: str, inference: Inference, robust: Robust | None, notes: list[str]
    ) -> Method:
        """The fit's account of itself. `model` starts its methods sentence."""
        rule = inference.rule
        by = "restricted maximum likelihood" if self.reml else "maximum likelihood"
        method = Method(
            f"{title} ({'REML' if self.reml else 'ML'})",
            rule.name if rule.name == KenwardRoger.name else "model-based",
            f"{model}, fitted by {by}, with {rule.name} degrees of freedom",
            notes,
        )
        return robust.amend(method) if robust else method

    def no_ratio_test(self, robust: Robust | None) -> str | None:
        """Only ML fits can test a term by their likelihood, which is no safer than their errors."""
        return NO_RATIO_TEST if robust and robust.errors and not self.reml else None
