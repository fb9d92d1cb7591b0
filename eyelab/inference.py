"""Tests and intervals, written once for every model.

A model hands over its estimates, their covariance and a rule for degrees of freedom, all in its own
coordinates. A *row* is the gradient of some quantity in those coordinates; `rows` is (n, k).
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from .arrays import Floats
from .errors import DataError


class DfRule(Protocol):
    """Where degrees of freedom come from."""

    @property
    def name(self) -> str: ...

    def df(self, rows: Floats) -> Floats:
        """The degrees of freedom of each row's t statistic."""

    def joint(self, rows: Floats) -> tuple[float, float]:
        """For a joint test of the rows: a factor for the Wald F, and its denominator df."""


@dataclass(frozen=True)
class FixedDf:
    """The same degrees of freedom for everything. Infinity gives z and chi-squared tests."""

    value: float = np.inf
    name: str = "large-sample (z)"

    def df(self, rows: Floats) -> Floats:
        return np.full(len(rows), float(self.value))

    def joint(self, rows: Floats) -> tuple[float, float]:
        return 1.0, self.value


def quadratic_forms(rows: Floats, matrix: Floats) -> Floats:
    """``row @ matrix @ row`` for each row."""
    return np.einsum("nk,nk->n", rows @ matrix, rows)


def critical_value(df: Floats, alpha: float) -> Floats:
    """The t quantile that a two-sided interval of level 1 - alpha needs."""
    if not (isinstance(alpha, float | np.floating) and 0 < alpha < 0.5):
        raise DataError(f"alpha={alpha!r} must lie between 0 and 0.5. Use 0.05 for 95% intervals.")
    if len(df) < 1000:
        return special.stdtrit(df, 1 - alpha / 2)
    # Quantiles are slow, and many predictions share their df to the fifth digit.
    inverse, position = np.unique(np.round(np.log(df), 5), return_inverse=True)
    return special.stdtrit(np.exp(inverse), 1 - alpha / 2)[position]


def t_table(estimate: Floats, std_error: Floats, df: Floats, alpha: float) -> dict[str, Floats]:
    """The columns of `Fit.tidy`."""
    with np.errstate(divide="ignore", invalid="ignore"):  # A formula can fix a mean at zero.
        statistic = estimate / std_error
    margin = critical_value(df, alpha) * std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "df": df,
        "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }


@dataclass(frozen=True)
class Inference:
    """Estimates (k,), their covariance (k, k), and `to_terms` (p, k), which gives the p terms."""

    estimate: Floats
    covariance: Floats
    rule: DfRule
    to_terms: Floats

    def std_errors(self, rows: Floats) -> Floats:
        return np.sqrt(np.maximum(quadratic_forms(rows, self.covariance), 0))

    def table(self, values: Floats, rows: Floats, alpha: float) -> dict[str, Floats]:
        """t tests and intervals for quantities with these values and gradients."""
        return t_table(values, self.std_errors(rows), self.rule.df(rows), alpha)

    def f_test(self, values: Floats, rows: Floats) -> dict[str, float]:
        """Test that several independent quantities are all zero."""
        # Standardised rows keep the solve well conditioned, whatever the units.
        scale = self.std_errors(rows)
        if scale.all():
            values, rows = values / scale, rows / scale[:, None]
        if np.linalg.eigvalsh(rows @ self.covariance @ rows.T)[0] < 1e-12 or not scale.all():
            raise DataError(
                f"These {len(rows)} hypotheses repeat one another, or the patients are too few to "
                "test them together. Test fewer."
            )
        return self._f_test(values, rows)

    def _f_test(self, values: Floats, rows: Floats) -> dict[str, float]:
        factor, df = self.rule.joint(rows)
        f = factor * values @ np.linalg.solve(rows @ self.covariance @ rows.T, values) / len(rows)
        if np.isinf(df):
            p_value = special.chdtrc(len(rows), f * len(rows))
        else:
            p_value = special.fdtrc(len(rows), df, f)
        return {"statistic": f, "df_num": len(rows), "df": df, "p_value": p_value}
