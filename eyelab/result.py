"""`Fit`, the result of every model.

Tests, intervals and tables come from one `Inference`, so one covariance serves every output. A
model with more to show subclasses `Fit` and overrides the methods under "What a model may replace".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from . import display, hypotheses, likelihood, means, report
from .arrays import Floats
from .design import Design
from .errors import DataError, check_choice, check_mappings, counted, warn
from .inference import Inference, critical_value
from .likelihood import Likelihood
from .links import IDENTITY, Link
from .new_rows import NewRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Method:
    """How a model describes itself."""

    title: str  # "Linear mixed model (REML)"
    errors: str  # "model-based"
    phrase: str  # Completes "We analysed y in n eyes of m patients with ..."
    notes: Sequence[str] = ()


@dataclass(eq=False, repr=False)
class Fit(display.Summarised):
    """A fitted model. The model functions make one; its names follow statsmodels.

    Examples
    --------
    >>> import eyelab as el
    >>> fit = el.mixed("iop ~ sbp + sex", el.load("wesdr"))
    >>> fit.n_patients, fit.n_eyes
    (720, 1440)
    >>> list(fit.tidy().columns)
    ['estimate', 'std_error', 'statistic', 'df', 'p_value', 'conf_low', 'conf_high']
    """

    design: Design
    inference: Inference
    method: Method
    link: Link = field(default=IDENTITY, kw_only=True)
    likelihood: Likelihood | None = field(default=None, kw_only=True)

    @property
    def nobs(self) -> int:
        """The number of rows analysed."""
        return len(self.design.y)

    @property
    def n_patients(self) -> int:
        """The number of patients analysed."""
        return self.design.groups.n_patients

    @property
    def n_eyes(self) -> int:
        """The number of eyes analysed.

        Without an eye column it is the number of rows if no patient has more than two, and
        otherwise the number of patients.
        """
        groups = self.design.groups
        return self.nobs if groups.rows_are_eyes else groups.n_eyes

    @cached_property
    def _terms(self) -> pd.Index:
        return pd.Index(self._names())

    @property
    def _coefficients(self) -> Floats:
        return self.inference.to_terms @ self.inference.estimate

    @property
    def params(self) -> pd.Series:
        """The coefficients."""
        return pd.Series(self._coefficients, self._terms)

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard errors."""
        return pd.Series(self.inference.std_errors(self.inference.to_terms), self._terms)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values, for each coefficient being zero."""
        return pd.Series(self._columns(0.05)["p_value"], self._terms)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence limits, in columns 0 and 1 as in statsmodels."""
        table = self._columns(alpha)
        return pd.DataFrame(np.column_stack([table["conf_low"], table["conf_high"]]), self._terms)

    def cov_params(self) -> pd.DataFrame:
        """The coefficients' covariance matrix, with the squares of `bse` on its diagonal.

        For a sum of coefficients use `contrast`, which also allows for a more variable group.
        """
        rows = self.inference.to_terms
        matrix = rows @ self.inference.covariance @ rows.T
        np.fill_diagonal(matrix, self.inference.std_errors(rows) ** 2)
        return pd.DataFrame(matrix, self._terms, self._terms)

    def tidy(self, exponentiate: bool = False, *, alpha: float = 0.05) -> pd.DataFrame:
        """One row a term: the estimate, its test and its interval.

        With `exponentiate`, the estimate and the limits are odds, rate or hazard ratios. The
        standard error stays on the log scale, where the test is made.
        """
        return hypotheses.as_table(self._columns(alpha), self._terms, exponentiate)

    def contrast(
        self,
        hypothesis: Any,
        *,
        exponentiate: bool = False,
        joint: bool = False,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Estimate and test linear combinations of the coefficients.

        Parameters
        ----------
        hypothesis : str, mapping, array or a list of these
            ``"years + years:arm[T.b]"``, ``{"sbp": 10}``, or one weight for each term.
            ``"sbp = 0.1"`` estimates and tests the difference between the two sides.
        exponentiate : bool
            Give ratios, as in `tidy`.
        joint : bool
            Give one F test of all the combinations together.

        Examples
        --------
        >>> import eyelab as el
        >>> fit = el.mixed("iop ~ sbp + sex", el.load("wesdr"))
        >>> per_10_mmhg = fit.contrast("10 * sbp")
        """
        return hypotheses.contrast(self, hypothesis, exponentiate, joint, alpha)

    def anova(self) -> pd.DataFrame:
        """Type III F tests, one row a term, which do not depend on how factors are coded.

        A term that interacts with a factor is averaged over its levels with equal weights. One that
        interacts with a number is tested where that number is 0, as in R and SAS.
        """
        return hypotheses.anova(self)

    def means(
        self,
        variable: str,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        over: str = "grid",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Marginal means for each level of a variable, followed by their differences.

        They are on the outcome's scale: risks and risk differences for a binary outcome. The
        p-values of the differences are not adjusted for multiple comparisons. By default, a linear
        model widens the interval of a level that seems to vary more, and its summary says so.

        Parameters
        ----------
        variable : str
            A factor, a two-valued number, or a number whose values `at` gives.
        by : str, optional
            Repeat for each level of this variable.
        at : mapping, optional
            Values to use, such as ``{"years": [0, 2]}``.
        over : {"grid", "data"}
            How to average over the other predictors. ``"grid"`` holds numbers at their means and
            weights factor levels equally, as R's emmeans does. ``"data"`` averages the prediction
            over the rows analysed (standardisation).

        Examples
        --------
        >>> import eyelab as el
        >>> fit = el.mixed("iop ~ sbp + sex", el.load("wesdr"))
        >>> list(fit.means("sex").index)
        ['female', 'male', 'male - female']
        """
        check_mappings(at=at)
        return means.marginal_means(self, variable, by, at or {}, over, alpha)

    @property
    def llf(self) -> float:
        """The log-likelihood, restricted for a REML fit."""
        return likelihood.of(self).value

    @property
    def aic(self) -> float:
        """Akaike's criterion. NaN, with a warning, where it could not be compared, as for REML."""
        return self._criterion(2.0)

    @property
    def bic(self) -> float:
        """The Bayesian criterion, with log(rows) a parameter. NaN where `aic` is."""
        return self._criterion(np.log(likelihood.of(self).sample_size or self.nobs))

    def _criterion(self, penalty: float) -> float:
        found = likelihood.of(self)
        if reason := self._why_no_criterion():
            warn(f"AIC and BIC are not given: {reason}")
            return np.nan
        return float(-2 * found.value + penalty * found.n_parameters)

    def lr_test(self, other: "Fit") -> pd.DataFrame:
        """The likelihood-ratio test of two nested fits, in either order.

        Fits to different rows, fits that are not nested, and REML fits with different fixed effects
        are refused. When the larger model adds one variance, the p-value allows for its lying on
        the boundary, and is smaller than the one that R's ``anova`` prints.

        Examples
        --------
        >>> import eyelab as el
        >>> eyes = el.load("wesdr")
        >>> full = el.mixed("iop ~ sbp + sex", eyes, reml=False)
        >>> test = full.lr_test(el.mixed("iop ~ sbp", eyes, reml=False))
        """
        return likelihood.ratio_test(self, other)

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted mean of each row, with its predicted random effects if the model has any."""
        return pd.Series(self._fitted(), self.design.index)

    @property
    def resid(self) -> pd.Series:
        """The outcome minus `fittedvalues`."""
        return pd.Series(self.design.y - self._fitted(), self.design.index)

    def predict(
        self, data: pd.DataFrame | None = None, level: str | None = None, *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """The predicted mean of each row on the outcome's scale, with its confidence interval.

        `data` defaults to the rows analysed. A row that lacks a predictor gets NaN. A model without
        random effects has only the ``"population"`` level.
        """
        check_choice("level", level or "population", ["population"])
        new = NewRows(self.design, data)
        return new.table(self._interval(*self._predictor(new.x, new.offset), alpha))

    def _interval(
        self, linear: Floats, rows: Floats, alpha: float, own_variance: Floats | float = 0.0
    ) -> dict[str, Floats]:
        """An interval made on the link scale, and carried to the outcome's.

        `own_variance` is that of any predicted random effects in `linear`.
        """
        std_error = np.sqrt(self.inference.std_errors(rows) ** 2 + own_variance)
        margin = critical_value(self.inference.rule.df(rows), alpha) * std_error
        with np.errstate(over="ignore"):  # Far outside the data, a ratio's limit is infinite.
            mean, low, high = map(self.link.mean, (linear, linear - margin, linear + margin))
            std_error = std_error * self.link.slope(mean)
        return {"estimate": mean, "std_error": std_error, "conf_low": low, "conf_high": high}

    def report(
        self,
        term: str,
        *,
        per: float = 1,
        unit: str = "",
        x_unit: str = "",
        labels: Mapping[str, str] | None = None,
        alpha: float = 0.05,
    ) -> str:
        """The methods sentence and the results sentence for a paper.

        Parameters
        ----------
        term : str
            A row of `tidy`, a predictor, or an interaction such as ``"years:arm"``.
        per : float
            Report the effect of this many units of a numeric predictor.
        unit, x_unit : str
            The outcome's unit and the predictor's, such as ``"mmHg"`` and ``"years"``.
        labels : mapping, optional
            The paper's name for each column, as in ``{"iop": "intraocular pressure"}``.

        Examples
        --------
        >>> import eyelab as el
        >>> fit = el.mixed("iop ~ sbp + sex", el.load("wesdr"))
        >>> sentences = fit.report("sbp", per=10, unit="mmHg")
        """
        return report.sentences(self, term, per, unit, alpha, x_unit, labels)

    def table(
        self,
        *,
        per: Mapping[str, float] | None = None,
        labels: Mapping[str, str] | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The model's table for a paper, as rounded text that pastes into Word.

        It gives differences, or ratios where the model or a logged outcome has them, and leaves out
        the intercept. `per` rescales slopes, and `labels` renames columns as in `report`.

        Examples
        --------
        >>> import eyelab as el
        >>> fit = el.mixed("iop ~ sbp + sex", el.load("wesdr"))
        >>> fit.table(per={"sbp": 10}, labels={"sbp": "SBP"}).loc["SBP, per 10 units", "95% CI"]
        '0.126 to 0.391'
        """
        check_mappings(per=per)
        return report.table(self, per, labels, alpha)

    def plot(self, kind: str | None = None, *, ax: "Axes | Sequence[Axes] | None" = None) -> Any:
        """Draw the diagnostics that suit the model, or one `kind` of plot, and return the axes.

        Every model has the kind ``"forest"``, of its coefficients or ratios. Given a single `ax`
        and no `kind`, the first diagnostic is drawn.
        """
        from . import plots

        return plots.draw(self, {**self._plots(), "forest": plots.coefficients}, kind, ax)

    def summary(self) -> display.Text:
        """What was analysed and how, with the model's tables. A fit shows this in a notebook."""
        design = self.design
        sizes = [counted(self.n_patients, "patient")] if design.patient_column else []
        sizes += [counted(self.n_eyes, "eye")] if design.groups.sides else []
        sizes += [f"{counted(self.nobs, 'row')} ({design.n_dropped:,} dropped)"]
        head = [
            ", ".join(sizes),
            f"Standard errors: {self.method.errors}. "
            f"Degrees of freedom: {self.inference.rule.name}.",
        ]
        if design.event is not None:
            head.append(f"The event is {design.outcome} = {design.event}.")
        title = f"{self.method.title}: {design.formula}"
        return display.page(title, ["\n".join(head), *self._tables(), *self.method.notes])

    @property
    def variance(self) -> pd.DataFrame:
        """The variances of the random effects, in a model that has them."""
        raise DataError(f"{self.method.title} has no random effects. Use el.mixed for those.")

    # What a model may replace.

    def _names(self) -> list[str]:
        """The names of the terms. Those of the design come first."""
        return self.design.names

    def _why_no_criterion(self) -> str | None:
        """Why AIC and BIC would mislead, with a remedy."""
        if likelihood.of(self).restricted:
            return "REML likelihoods cannot compare fixed effects. Refit with reml=False."
        return None

    def _columns(self, alpha: float) -> dict[str, Floats]:
        return self.inference.table(self._coefficients, self.inference.to_terms, alpha)

    def _predictor(self, x: Floats, offset: Floats) -> tuple[Floats, Floats]:
        """The population mean at rows of the model matrix, on the link scale, and its gradient."""
        rows = x @ self.inference.to_terms[: x.shape[1]]
        return rows @ self.inference.estimate + offset, rows

    def _fitted(self) -> Floats:
        return self.link.mean(self._predictor(self.design.x, self.design.offset)[0])

    def _tables(self) -> list[str | pd.DataFrame]:
        """The body of the summary. Ratios are shown beside the coefficients that they come from."""
        table = {name: v for name, v in self._columns(0.05).items() if name != "statistic"}
        if self.link.ratio:
            with np.errstate(over="ignore"):
                ratios = np.exp([table["estimate"], table.pop("conf_low"), table.pop("conf_high")])
            ratios[:, self._terms == "Intercept"] = np.nan  # It is a baseline, not a ratio.
            table.update(zip([self.link.ratio, "ratio low", "ratio high"], ratios, strict=True))
        return [hypotheses.as_table(table, self._terms)]

    def _plots(self) -> dict[str, Any]:
        """The diagnostic plots, as functions of the fit and an axes."""
        from . import plots

        return {"residuals": plots.residuals, "qq": plots.residual_quantiles}
