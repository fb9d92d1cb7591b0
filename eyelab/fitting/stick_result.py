"""The result of `broken_stick`, in the data's own units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Codes, Floats, Mask
from ..display import Text
from ..errors import DataError, warn
from ..hypotheses import as_table, variance_table
from ..inference import FixedDf, Inference, critical_value, t_table
from ..levels import Level, depth_of, locate
from ..likelihood import Likelihood
from ..models.stick.methods import Analysis, Estimate, likelihood
from ..new_rows import NewRows
from ..result import Fit
from . import stick_text
from .stick_problem import Scaling, StickProblem


@dataclass(eq=False, repr=False)
class StickFit(Fit):
    """A broken stick.

    In `tidy`, the term named after x is the first segment's slope, and ``"x change 1"`` is the
    change of slope at the first breakpoint. A change has no p-value, because the search that placed
    it would invalidate one; `break_p_value` is the test that allows for the search.
    """

    levels: list[Level]
    _scaling: Scaling
    _place: Codes  # Where each row of the design stands among the estimator's.
    _analysis: Analysis
    _estimate: Estimate
    _by_bic: bool

    @staticmethod
    def of(problem: StickProblem, analysis: Analysis, count: int, by_bic: bool) -> "StickFit":
        design, levels, scaling = problem.design, problem.levels, problem.scaling
        found = analysis.estimate(count)
        stick, p = found.stick, len(design.names)
        # The inference keeps the scaled hinges and breakpoints, but takes y in its own units.
        units = np.append(np.full(p + count, scaling.y_unit), np.ones(count))
        estimate = units * np.append(stick.coefficients, stick.breakpoints)
        estimate[0] += scaling.y_centre
        to_terms = np.eye(p + count, p + 2 * count) / scaling.x_unit
        to_terms[:p, :p] = scaling.to_terms
        rule = FixedDf(
            found.df, f"{found.df:,}, from the number of {'patients' if levels else 'rows'}"
        )
        fit = StickFit(
            design,
            Inference(estimate, found.covariance * np.outer(units, units), rule, to_terms),
            stick_text.describe(analysis, levels, count, by_bic),
            levels if stick.rows.levels else [],
            scaling,
            np.argsort(problem.order),
            analysis,
            found,
            by_bic,
        )
        if analysis.method == "smm":
            deviance, n_parameters = likelihood(stick, stick.weights)
            value = -deviance / 2 - fit.nobs * np.log(scaling.y_unit)
            fit.likelihood = Likelihood(value, n_parameters, "stick", no_ratio_test=NO_RATIO_TEST)
        for caution in stick_text.cautions(fit):
            warn(caution)
        return fit

    @property
    def x(self) -> str:
        """The predictor whose slope changes."""
        return self.design.names[self._scaling.column]

    @property
    def n_breaks(self) -> int:
        """The number of breakpoints."""
        return len(self._estimate.curves)

    @property
    def breakpoints(self) -> pd.DataFrame:
        """The breakpoints in order of x, with 95% intervals. An infinite limit was not found."""
        return self.breakpoints_at(0.05)

    @property
    def slopes(self) -> pd.DataFrame:
        """Each segment's slope, in order of x."""
        return self.slopes_at(0.05)

    def breakpoints_at(self, alpha: float) -> pd.DataFrame:
        """`breakpoints` with intervals of level 1 - alpha."""
        rows = np.eye(len(self.inference.estimate))[len(self._terms) :]
        scaling, df = self._scaling, self.inference.rule.df(rows)
        estimate = scaling.original_x(self._estimate.stick.breakpoints)
        table = t_table(estimate, scaling.x_unit * self.inference.std_errors(rows), df, alpha)
        table["statistic"][:] = table["p_value"][:] = np.nan  # Zero is no special place for one.
        for k, critical in enumerate(critical_value(df, alpha)):
            limits = scaling.original_x(np.array(self._estimate.curves[k].limits(critical)))
            for name, limit in zip(["conf_low", "conf_high"], limits, strict=True):
                # The published methods have Wald limits, but never one that the data do not set.
                if self._analysis.method == "adaptive" or np.isinf(limit):
                    table[name][k] = limit
        return as_table(table, [f"breakpoint {k + 1}" for k in range(self.n_breaks)])

    def slopes_at(self, alpha: float) -> pd.DataFrame:
        """`slopes` with intervals of level 1 - alpha."""
        terms = [self._scaling.column, *range(len(self.design.names), len(self._terms))]
        rows = np.cumsum(self.inference.to_terms[terms], axis=0)
        table = self.inference.table(rows @ self.inference.estimate, rows, alpha)
        _open_up(table, self._unbounded(alpha))
        return as_table(table, [f"slope {k + 1}" for k in range(len(rows))])

    def _unbounded(self, alpha: float) -> Mask:
        """The end segments that may not exist, since their breakpoint may lie off the range."""
        ends, curves = np.zeros(self.n_breaks + 1, bool), self._estimate.curves
        if curves:
            critical = critical_value(np.array([self._estimate.df], float), alpha)[0]
            ends[[0, -1]] = np.isinf(
                [curves[0].limits(critical)[0], curves[-1].limits(critical)[1]]
            )
        return ends

    @property
    def outliers(self) -> pd.Series:
        """Whether each row analysed was set aside."""
        aside = np.zeros(self.nobs, bool)
        if self._analysis.method != "cross":
            aside = ~self._estimate.stick.kept[self._place]
        return pd.Series(aside, self.design.index, name="outlier")

    @property
    def break_p_value(self) -> float:
        """The p-value of this many breakpoints against one fewer, allowing for the search."""
        return self._analysis.p_value(self.n_breaks)

    @cached_property
    def _criteria(self) -> pd.DataFrame:
        analysis = self._analysis
        found, n_rows = analysis.criteria
        shift, bic = 2 * n_rows * np.log(self._scaling.y_unit), analysis.bic()
        table = {
            "rows": n_rows,
            "log_likelihood": [-(deviance + shift) / 2 for deviance, _ in found.values()],
            "parameters": [n_parameters for _, n_parameters in found.values()],
            "bic": [value + shift for value in bic.values()],
            "p_value": [analysis.p_value(count) for count in found],
            "chosen": [count == analysis.best_count() for count in found],
        }
        return pd.DataFrame(table, pd.Index(list(found), name="breaks"))

    @property
    def bic_table(self) -> pd.DataFrame:
        """BIC for each number of breakpoints, on the rows that all those fits keep.

        `p_value` tests each number against one fewer. The one `chosen` has the least BIC among
        those with p < 0.01.
        """
        return self._criteria.copy()

    @property
    def variance(self) -> pd.DataFrame:
        """The variance and SD of each random intercept, and of the error (averaged over x)."""
        stick = self._estimate.stick
        variance = np.append(stick.variance * stick.ratios**2, self._estimate.error_variance)
        variance *= self._scaling.y_unit**2
        names = [*(level.name for level in self.levels), "residual"]
        return variance_table(variance, names)

    def predict(
        self, data: pd.DataFrame | None = None, level: str | None = None, *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """The predicted mean of each row, with an interval that allows for the breakpoints' error.

        `level` is ``"population"``, ``"patient"`` or ``"eye"``. As in `mixed`, the default is the
        innermost that the data have ID columns for.
        """
        depth = depth_of(self.levels, level, data) if self.levels else 0
        if depth == 0:
            return super().predict(data, level, alpha=alpha)
        new = NewRows(self.design, data)
        estimate, rows = self._predictor(new.x, new.offset)
        stick, unit = self._estimate.stick, self._scaling.y_unit
        fitted = np.vstack(
            [self._gradient(stick.rows.linear, stick.rows.x), stick.marginal_residuals]
        )
        posterior = stick.rows.sweep(fitted, stick.weights, stick.ratios).posteriors[depth - 1]
        group = locate(self.levels[:depth], data, new.complete)
        # A predicted effect is linear in the residuals, so it absorbs part of the line's error.
        effects = posterior.effects[:, 0, group]
        estimate, rows = estimate + unit * effects[-1], rows - effects[:-1].T
        own = self._estimate.error_variance * unit**2 * posterior.covariance[0, 0, group]
        return new.table(self._interval(estimate, rows, alpha, own), self.levels[depth - 1].name)

    def report(
        self,
        term: str | None = None,
        *,
        per: float = 1,
        unit: str = "",
        x_unit: str = "",
        labels: stick_text.Names = None,
        alpha: float = 0.05,
    ) -> Text:
        """The methods and results sentences for a paper: on the stick, or on a covariate's `term`.

        `unit` is the outcome's unit and `x_unit` that of x. Slopes are given `per` so many units.
        """
        return stick_text.report(self, term, per, unit, x_unit, labels, alpha)

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Any:
        """Draw the ``"stick"``, or its ``"profile"``, ``"residuals"``, ``"qq"`` or ``"forest"``."""
        return super().plot(kind or "stick", ax=ax)

    def anova(self) -> pd.DataFrame:
        """Type III F tests. With breakpoints, x has no row: see `break_p_value` and `slopes`."""
        table = super().anova()
        if self.n_breaks:  # With no effect of x there is no breakpoint, so an F test is invalid.
            table = table.drop(index=[self.x, f"`{self.x}`"], errors="ignore")
        return table

    @property
    def llf(self) -> float:
        """The maximised log-likelihood, for ``method="smm"``."""
        self._require_likelihood()
        return super().llf

    @property
    def bic(self) -> float:
        """The Bayesian criterion, for ``method="smm"``. Other methods have `bic_table`."""
        return -2 * self.llf + self._require_likelihood().n_parameters * np.log(self.nobs)

    def lr_test(self, other: Fit) -> pd.DataFrame:
        """Refused, because the statistic has no chi-squared distribution."""
        raise DataError(NO_RATIO_TEST)

    def _criterion(self, penalty: float) -> float:
        self._require_likelihood()
        return super()._criterion(penalty)

    def _require_likelihood(self) -> Likelihood:
        if self.likelihood is None:
            raise DataError(
                "This method does not fit all the rows as they stand, so its likelihood compares "
                'with no other. See bic_table, or use method="smm".'
            )
        return self.likelihood

    def _names(self) -> list[str]:
        return [*self.design.names, *(f"{self.x} change {k + 1}" for k in range(self.n_breaks))]

    def _columns(self, alpha: float) -> dict[str, Floats]:
        table = super()._columns(alpha)
        changes, segments = (
            np.arange(len(self.design.names), len(self._terms)),
            self._unbounded(alpha),
        )
        table["p_value"][changes] = np.nan
        _open_up(table, changes[segments[:-1] | segments[1:]])
        _open_up(table, np.array([self._scaling.column])[segments[:1]])
        return table

    def _gradient(self, linear: Floats, x: Floats) -> Floats:
        gradient = self._estimate.stick.gradient(linear, x)
        gradient[len(self._terms) :] *= self._scaling.y_unit
        return gradient

    def _predictor(self, x: Floats, offset: Floats) -> tuple[Floats, Floats]:
        scaled = self._scaling.x(x[:, self._scaling.column])
        rows, width = self._gradient((x @ self._scaling.to_terms).T, scaled).T, len(self._terms)
        return rows[:, :width] @ self.inference.estimate[:width] + offset, rows

    def _fitted(self) -> Floats:
        if not self.levels:
            return super()._fitted()
        return self.design.y - self._scaling.y_unit * self._estimate.stick.residuals[self._place]

    def _tables(self) -> list[str | pd.DataFrame]:
        return stick_text.tables(self)

    def _plots(self) -> dict[str, Any]:
        from . import stick_plots

        return {"stick": stick_plots.stick, "profile": stick_plots.profile, **super()._plots()}


def _open_up(table: dict[str, Floats], rows: Codes | Mask) -> None:
    table["conf_low"][rows], table["conf_high"][rows] = -np.inf, np.inf
    table["p_value"][rows] = np.nan


NO_RATIO_TEST = (
    "A likelihood-ratio test is not valid for searched breakpoints. Use break_p_value or bic_table "
    "for their number, and anova() for covariates."
)
