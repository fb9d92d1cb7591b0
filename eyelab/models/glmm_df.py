"""Degrees of freedom for a generalised linear mixed model.

A comparison between the m groups of a level, such as patients, has m - q degrees of freedom, where
q coefficients are constant within those groups. Maximum likelihood also underestimates the variance
between them, by about (m - q) / m, and no REML corrects it. The standard errors are left as every
other program prints them, so the degrees of freedom are lowered instead: to those at which a 95%
interval is as wide as the t interval on m - q with the corrected variance.

Any other quantity is split into the shares of its variance that lie at each level, and these are
combined much as Satterthwaite combines them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats
from ..inference import DfRule, quadratic_forms


@dataclass(frozen=True)
class BetweenWithin:
    """`parts[l]` is the covariance that level l and those around it cause; the last is all."""

    parts: list[Floats]
    sizes: list[float]  # The degrees of freedom of each part.
    name: str = "between-within"

    @classmethod
    def of(cls, covariance: Floats, levels: list[tuple[int, Floats]]) -> "BetweenWithin":
        """`levels` has each level's number of groups and constant directions, down to patients."""
        p = len(levels[0][1])
        information = np.linalg.inv(covariance[:p, :p])
        parts, sizes = [], []
        for m, directions in levels:
            part = np.zeros_like(covariance)
            own = directions.T @ information @ directions
            part[:p, :p] = directions @ np.linalg.solve(own, directions.T)
            plain = m - directions.shape[1]
            quantile = special.stdtrit(plain, 0.975) * np.sqrt(m / plain)
            parts.append(part)
            sizes.append(min(float(special.stdtridf(0.975, quantile)), plain))
        # What varies within patients is still seen in only so many patients.
        return cls([*parts, covariance], [*sizes, float(plain)])

    def df(self, rows: Floats) -> Floats:
        variances = np.array([quadratic_forms(rows, part) for part in self.parts])
        shares = (variances + 1e-300) / (variances[-1] + 1e-300)
        return 1 / (np.reciprocal(self.sizes) @ np.diff(shares**2, axis=0, prepend=0))

    def joint(self, rows: Floats) -> tuple[float, float]:
        """Average the levels' shares over the hypotheses, however those are written."""
        whole = rows @ self.parts[-1] @ rows.T
        shares = [np.linalg.solve(whole, rows @ part @ rows.T) for part in self.parts]
        squares = [np.trace(share @ share) / len(rows) for share in shares]
        return 1.0, float(1 / (np.reciprocal(self.sizes) @ np.diff(squares, prepend=0)))


@dataclass(frozen=True)
class Limited:
    """A rule whose degrees of freedom stop at those of another."""

    rule: DfRule
    limit: DfRule

    @property
    def name(self) -> str:
        return self.rule.name

    def df(self, rows: Floats) -> Floats:
        return np.minimum(self.rule.df(rows), self.limit.df(rows))

    def joint(self, rows: Floats) -> tuple[float, float]:
        return min(self.rule.joint(rows), self.limit.joint(rows), key=lambda found: found[1])
