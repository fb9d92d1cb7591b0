"""Give some patients a variance of their own, as Welch's t test gives each group.

With Phi the bread, the model says that the set G of patients adds sigma^2 Phi F_G Phi to the
coefficients' covariance, where F_G is their information. Their bias-reduced sandwich (`cr2`) says
what they do add. Along every axis where that is more, it is taken instead. So no error shrinks, and
a term that G hardly informs keeps its model-based error and degrees of freedom.

The degrees of freedom are Satterthwaite's for a sum of two variances: G's, with Bell and
McCaffrey's, and the rest, with the model's. A few patients can seem steady by chance, so G's share
of the sum is taken to be at least what twice their SD would make it. What one lone patient informs
leaves no residual, so it keeps the model's variance, and counts in the same way with one df.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..arrays import Floats, Mask, renumber
from ..inference import DfRule, Inference, quadratic_forms
from .cr2 import BiasReduced
from .fitted_rows import without_lone_directions
from .gee import Solution
from .small_sample import whiten
from .working import Independence

FEARED = 2**2
LEAST_DF = 2  # The model's variance is a floor, so the tails are lighter than those of one df.


@dataclass(frozen=True)
class WelchDf:
    """The matrices are the model's covariance, G's part of it, what G adds, and the lone part."""

    model: DfRule
    robust: BiasReduced
    whole: Floats
    part: Floats
    excess: Floats
    lone: Floats

    @property
    def name(self) -> str:
        return f"Welch-adjusted {self.model.name}"

    def df(self, rows: Floats) -> Floats:
        whole, part, excess, lone = (
            quadratic_forms(rows, m) for m in (self.whole, self.part, self.excess, self.lone)
        )
        own, rest = np.maximum(FEARED * part, part + excess), whole - part - lone
        model_df = self.model.df(rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            # Bell and McCaffrey's rule, having only G, gives its df over its squared share.
            own_df = np.fmax(self.robust.df(rows) * (part / whole) ** 2, 1)
            noise = own**2 / own_df + (FEARED * lone) ** 2 + rest**2 / model_df
            df = (own + FEARED * lone + rest) ** 2 / noise
        return np.fmin(np.maximum(df, LEAST_DF), model_df)

    def joint(self, rows: Floats) -> tuple[float, float]:
        return (1.0, float(self.df(rows)[0])) if len(rows) == 1 else self.model.joint(rows)


@dataclass(frozen=True)
class WelchInference(Inference):
    rule: WelchDf

    def _f_test(self, values: Floats, rows: Floats) -> dict[str, float]:
        """Split the test into t statistics, and give each its value on the model's df.

        Pooling their df instead would let one tiny group take the power from all the others.
        """
        if len(rows) > 1:
            unit = whiten(rows, self.covariance)
            axes = np.linalg.eigh(unit @ (self.rule.part + self.rule.lone) @ unit.T)[1].T @ unit
            t = axes @ np.linalg.lstsq(rows, values)[0]
            tail = special.stdtr(self.rule.df(axes), -np.abs(t))
            equivalent = -special.stdtrit(self.rule.model.df(axes), np.maximum(tail, 1e-100))
            values, rows = np.minimum(equivalent, np.abs(t)), axes
        return super()._f_test(values, rows)


def widen(
    model_based: Inference, solution: Solution, basis: Floats, members: Mask
) -> WelchInference:
    """`members` marks the rows of G's patients."""
    solution, lone = without_lone_directions(solution, basis)
    rows, patient = np.flatnonzero(members), solution.working.patient
    own = replace(
        solution,
        variance=solution.variance[rows],
        residual=solution.residual[rows],
        z=solution.z[:, rows],
        weighted=solution.weighted[:, rows],
        # V has done its work in `weighted`. Without it, CR2 takes the form that is linear in rows.
        working=Independence(renumber(patient[rows], len(patient))[0]),
    )
    robust, bread = BiasReduced(own), solution.bread
    whole, part = solution.scale * bread, solution.scale * bread @ own.z @ own.weighted.T @ bread
    root = np.linalg.cholesky(whole)
    gaps, axes = np.linalg.eigh(
        np.linalg.solve(root, np.linalg.solve(root, robust.covariance - part).T)
    )
    excess = (root @ axes * np.maximum(gaps, 0)) @ (root @ axes).T
    rule = WelchDf(
        model_based.rule, robust, whole, (part + part.T) / 2, excess, solution.scale * lone
    )
    covariance = model_based.covariance + excess
    return WelchInference(model_based.estimate, covariance, rule, model_based.to_terms)
