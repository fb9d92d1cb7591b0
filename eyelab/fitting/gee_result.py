"""What a fitted GEE shows beyond its coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..models.families import GAUSSIAN, Family
from ..models.gee import Solution
from ..models.sandwich import sandwich
from ..models.working import Unstructured
from ..result import Fit
from .working import cell_names, correlations, labelled_rows


@dataclass(eq=False, repr=False)
class GeeFit(Fit):
    """A GEE. Its coefficients, means and predictions are all population averages."""

    _family: Family
    _solution: Solution
    _independent: Floats  # The coefficients under working independence.
    _time: str | None

    @property
    def scale(self) -> float:
        """The mean squared Pearson residual: a variance, or for counts the overdispersion."""
        return self._solution.scale

    @property
    def correlation_parameters(self) -> pd.Series:
        """The working correlation's parameters, named for their pairs. Independence has none."""
        return correlations(self.design, self._solution.working, self._time)

    @property
    def correlation(self) -> pd.DataFrame:
        """The working correlation matrix, for the rows of a patient who has the most."""
        design, working = self.design, self._solution.working
        groups = design.groups
        if isinstance(working, Unstructured):
            names = cell_names(design, self._time)
            return pd.DataFrame(working.table(), names, names)
        fullest = np.flatnonzero(groups.rows_per_patient == groups.rows_per_patient.max())
        chosen = int(fullest[groups.patients.levels[fullest].argmin()])
        rows, names = labelled_rows(design, self._time, chosen)
        return pd.DataFrame(working.matrices(rows[None])[0], names, names)

    @cached_property
    def qic(self) -> float:
        """Pan's criterion, for comparing GEEs of the same rows. Smaller is better.

        It is computed at a scale that no model can change: 1 for binary and count outcomes, and the
        outcome's own variance for a continuous one. Which model wins does not depend on that value.
        """
        design, family, solution = self.design, self._family, self._solution
        linear = design.basis @ solution.beta + design.offset
        if family is GAUSSIAN:
            misfit, scale = solution.residual @ solution.residual, float(design.y.var())
        else:
            misfit, scale = -2 * family.kernel(design.y, linear).sum(), 1.0
        mean = family.link.mean(design.basis @ self._independent + design.offset)
        information = (design.basis.T * family.variance(mean)) @ design.basis
        robust = sandwich(solution.bread, solution.scores)
        return float((misfit + 2 * np.sum(information * robust)) / scale)

    @property
    def cooks_distance(self) -> pd.Series:
        """Each patient's pull on the coefficients, to first order, in squared standard errors."""
        influence = self._solution.bread @ self._solution.scores
        spread = np.linalg.pinv(self.inference.covariance, hermitian=True)
        patients = pd.Index(self.design.groups.patients.levels, name=self.design.patient_column)
        distance = (influence * (spread @ influence)).mean(axis=0)
        return pd.Series(distance, patients, name="Cook's distance").sort_index()

    def _tables(self) -> list[str | pd.DataFrame]:
        parameters = self.correlation_parameters
        line = f"Scale: {self.scale:.4g}. QIC: {self.qic:,.1f}."
        if isinstance(self._solution.working, Unstructured) and len(parameters) > 1:
            table = self.correlation.map("{:.2f}".format).replace("nan", "")
            return [*super()._tables(), f"{line} Working correlation:", table]
        if pairs := [f"{value:.3f} ({name})" for name, value in parameters.items()]:
            line = f"Working correlation: {'; '.join(pairs)}. {line}"
        return [*super()._tables(), line]

    def _plots(self) -> dict[str, Any]:
        from .. import plots
        from . import gee_plots

        if self._family is GAUSSIAN:
            return super()._plots() | {"influence": gee_plots.influence}
        return {
            "calibration": plots.calibration,
            "residuals": gee_plots.binned_residuals,
            "influence": gee_plots.influence,
        }
