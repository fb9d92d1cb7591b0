"""The result of `gls`, with its fitted covariance matrix on show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..design import Design
from ..display import number
from ..errors import DataError
from ..grouping import MOST_CELLS
from ..models.gls_factors import Autoregressive
from ..ranges import check_number
from ..result import Fit
from .gls_layout import Layout

WORDS = {"unstructured": "unstructured", "compound": "compound symmetric", "ar1": "AR(1)"}


@dataclass(eq=False, repr=False)
class GlsFit(Fit):
    """A linear model with correlated errors."""

    _layout: Layout
    _of_eyes: Floats
    _of_times: Floats
    _scale: float  # The variance of the first eye at the first visit.

    def _between_eyes(self) -> pd.DataFrame:
        axis, sides = self._layout.eyes, self.design.groups.sides
        labels = pd.RangeIndex(1, len(axis.positions) + 1)
        if sides is not None and len(sides.levels) == len(labels):
            labels = pd.Index(sides.levels, name=self.design.eye_column)
        matrix = axis.factor.matrix(self._of_eyes, axis.positions[None])[0]
        return pd.DataFrame(self._scale * matrix, labels.rename(None), labels)

    def _over_time(self) -> pd.DataFrame:
        layout = self._layout
        assert layout.visits is not None
        factor, times = layout.times.factor, layout.visits.levels
        n_shown = min(int(np.bincount(self.design.groups.eye).max()), MOST_CELLS // 2)
        if isinstance(factor, Autoregressive):
            if len(times) > MOST_CELLS:
                times = times[0] + layout.step * np.arange(n_shown)
            matrix = self._at_lags(np.abs(np.subtract.outer(times, times.astype(float))))
        else:
            times = times[:n_shown] if len(times) > MOST_CELLS else times
            matrix = factor.matrix(self._of_times, np.arange(len(times))[None])[0]
        labels = pd.Index(times, name=layout.time_column)
        return pd.DataFrame(matrix, labels.rename(None), labels)

    def _at_lags(self, lag: Floats) -> Floats:
        factor, steps = self._layout.times.factor, lag / self._layout.step
        assert isinstance(factor, Autoregressive)
        steps = np.where(np.abs(steps - np.round(steps)) < 1e-5, np.round(steps), steps)
        with np.errstate(invalid="ignore"):
            return factor.at_lag(self._of_times, steps)

    @property
    def covariance(self) -> pd.DataFrame:
        """The fitted covariance matrix of one patient's errors, by eye and then by visit.

        Where there are more than 24 distinct times, it is shown for a patient seen at a regular,
        usual interval. (`cov_params` is the covariance of the coefficients.)
        """
        eyes = self._between_eyes()
        if self._layout.over_time is None:
            return eyes
        times = self._over_time()
        if self._layout.between_eyes is None:
            return self._scale * times
        cells = pd.MultiIndex.from_product([eyes.columns, times.columns])
        return pd.DataFrame(np.kron(eyes, times), cells, cells)

    @property
    def correlation(self) -> pd.DataFrame:
        """`covariance`, scaled to correlations."""
        return _to_correlation(self.covariance)

    def autocorrelation(self, lag: float = 1) -> float:
        """The correlation of one eye's errors at visits `lag` apart, in the units of `time`."""
        if self._layout.over_time not in ("ar1", "compound"):
            raise DataError(
                'Only over_time="ar1" and "compound" have one correlation for each lag. '
                "Read this fit's from its correlation matrix."
            )
        check_number("lag", lag, least=0)
        if self._layout.over_time == "compound":
            return float(self._of_times[0]) if lag else 1.0
        if np.isnan(value := float(self._at_lags(np.array(lag)))):
            raise DataError(
                f"The correlation alternates in sign, so lag= must be a multiple of the interval "
                f"between visits, {self._layout.step:g}."
            )
        return value

    def _tables(self) -> list[str | pd.DataFrame]:
        layout, parts = self._layout, super()._tables()
        eyes = self._between_eyes()
        if layout.between_eyes is None and layout.over_time != "unstructured":
            parts.append(f"Variance: {number(self._scale)}.")
        elif layout.between_eyes:
            when = {None: "", "unstructured": " at the first visit"}.get(
                layout.over_time, " at any one visit"
            )
            rho = _to_correlation(eyes).iat[0, 1]
            title = f"Covariance {among(self.design)}{when}, {WORDS[layout.between_eyes]}"
            parts += [f"{title} (correlation {rho:.3f}):", _bare(eyes.iloc[:6, :6])]
        if layout.over_time == "unstructured":
            whose = f" in {eyes.index[0]}" if layout.between_eyes == "unstructured" else ""
            title = f"Covariance over {layout.time_column}{whose}, unstructured:"
            parts += [title, _bare(self._scale * self._over_time())]
        elif layout.over_time:
            gap = (
                f"visits {layout.step:.4g} apart" if layout.over_time == "ar1" else "any two visits"
            )
            parts.append(
                f"Correlation over {layout.time_column}, {WORDS[layout.over_time]}: "
                f"{self.autocorrelation(layout.step):.3f} for {gap}."
            )
        return parts

    def _plots(self) -> dict[str, Any]:
        from .. import plots

        def quantiles(fit: Fit, ax: Any) -> None:
            # Eyes or visits with different variances would look like heavy tails.
            scaled = (self.design.y - self._fitted()) / np.sqrt(self._variances())
            plots.normal_quantiles(ax, scaled, "Residual / its SD", "Normality of residuals")

        return {"residuals": plots.residuals, "qq": quantiles}

    def _variances(self) -> Floats:
        """The fitted variance of each row."""
        eyes, times = (
            axis.factor.matrix(theta, axis.positions[axis.code, None]).ravel()
            for axis, theta in [
                (self._layout.eyes, self._of_eyes),
                (self._layout.times, self._of_times),
            ]
        )
        return self._scale * eyes * times


def among(design: Design) -> str:
    return "within patients" if design.eye_column is None else "between eyes"


def _to_correlation(covariance: pd.DataFrame) -> pd.DataFrame:
    sd = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sd, sd)


def _bare(matrix: pd.DataFrame) -> pd.DataFrame:
    return matrix.rename_axis(index=None, columns=None)
