"""Counts that vary within groups by more than a Poisson mixed model allows.

Given its total, a group's counts are multinomial whatever its random effects, so that part of the
model can be checked on its own. The score is the sum of a within-group part, with information I,
and a between-group part, whose excess the random effects take up. There are two checks: Pearson's
statistic, and the spread of the patients' own scores, which also sees slopes that differ. If either
fails, I is replaced in the covariance C by the bias-reduced sandwich's meat M: C + C (M - I) C.

A small study cannot rule out an excess that matters, so the checks are set off easily. Even when
they pass, a term's within-group part has Bell and McCaffrey's degrees of freedom, which count the
patients who inform it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Codes, Floats, group_sums
from ..inference import DfRule
from .cr2 import BiasReduced
from .gee import Solution
from .glmm import Estimate
from .glmm_modes import Rows
from .small_sample import whiten
from .welch import LEAST_DF
from .working import Independence

# Stricter levels leave more Poisson counts alone, but let coverage fall under 94%.
LEAST_RATIO, PEARSON_LEVEL, SCORE_LEVEL = 1.2, 0.05, 0.2
MOST_LEVERAGE = 0.99  # CR2 then multiplies a lone patient's residual by at most ten.


@dataclass(frozen=True)
class Allowance:
    """A covariance, a limit on its degrees of freedom, and the excess if it was widened for one."""

    covariance: Floats
    limit: DfRule | None = None
    ratio: float | None = None


def overdispersion(rows: Rows, estimate: Estimate, patient: Codes, n_within: int) -> Allowance:
    """Check the counts. `n_within` counts the coefficients that vary within innermost groups."""
    n_groups, p, covariance = len(rows.parent), rows.x.shape[1], estimate.covariance
    totals = rows.by_group(rows.y)
    df = int((totals[rows.group] > 0).sum() - (totals > 0).sum()) - n_within
    if n_within == 0 or df < 1:
        return Allowance(covariance)
    rate = np.exp(rows.split(estimate.theta)[0])
    share = rate / rows.by_group(rate)[rows.group]
    expected = share * totals[rows.group]
    root = np.sqrt(expected)
    residual = np.divide(rows.y - expected, root, out=np.zeros(len(root)), where=root > 0)
    z = root * (rows.x.T - group_sums(rows.x.T * share, rows.group, n_groups)[:, rows.group])
    bread = covariance[:, :p]
    leverage = np.bincount(patient, np.einsum("kn,kn->n", bread[:p] @ z, z))
    if leverage.sum() < 1e-8:  # The predictors vary only in groups that have no events.
        return Allowance(covariance)

    model_based = bread @ (z @ z.T) @ bread.T
    n_informing = float(leverage.sum() ** 2 / (leverage @ leverage))
    scores = group_sums(z * residual, patient)
    pearson = float(residual @ residual / df)
    spread = float(np.vdot(bread[:p] @ scores, scores) / leverage.sum())

    # The information is observed and z is expected, so together they could put a leverage past 1.
    most = np.linalg.eigvals(bread[:p] @ (z @ z.T)).real.max()
    information = np.linalg.inv(bread[:p]) * max(most, 1) / MOST_LEVERAGE
    ones, working = np.ones(len(root)), Independence(patient)
    within = Solution(estimate.theta[:p], ones, residual, z, z, information, 1.0, working, False)
    corrected, carry = BiasReduced(within, most_df=len(rows.y)), bread @ information
    if not (_exceeds(pearson, df, PEARSON_LEVEL) or _exceeds(spread, n_informing, SCORE_LEVEL)):
        return Allowance(covariance, SandwichDf(corrected, covariance[:p, :p]))
    # A term that few patients inform has a small sandwich by chance, so Pearson's ratio is a floor.
    scaled = max(pearson, 1) * model_based
    excess, axes = np.linalg.eigh(carry @ corrected.covariance @ carry.T - scaled)
    widened = covariance - model_based + scaled + (axes * np.maximum(excess, 0)) @ axes.T
    return Allowance(widened, SandwichDf(corrected, widened[:p, :p]), max(pearson, spread))


def _exceeds(ratio: float, df: float, level: float) -> bool:
    return bool(ratio > LEAST_RATIO and special.chdtrc(df, ratio * df) < level)


@dataclass(frozen=True)
class SandwichDf:
    """Bell and McCaffrey's degrees of freedom for the within-group part of `covariance`."""

    corrected: BiasReduced
    covariance: Floats  # Of the coefficients alone.
    name: str = "Bell-McCaffrey"

    def df(self, rows: Floats) -> Floats:
        return np.maximum(self.corrected.df(rows[:, : len(self.covariance)]), LEAST_DF)

    def joint(self, rows: Floats) -> tuple[float, float]:
        """Average over axes that do not depend on how the hypotheses are written."""
        unit = whiten(rows[:, : len(self.covariance)], self.covariance)
        axes = np.linalg.eigh(unit @ self.corrected.covariance @ unit.T)[1].T @ unit
        return 1.0, float(1 / np.mean(1 / self.df(axes)))
