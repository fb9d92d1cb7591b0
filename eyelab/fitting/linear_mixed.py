"""The mixed model for a continuous outcome, and its predicted effects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..basis import orthonormalise
from ..columns import Column
from ..design import Design
from ..errors import DataError
from ..hypotheses import variance_table
from ..inference import DfRule, critical_value, quadratic_forms
from ..levels import Level, Request, depth_of, identifiers, locate
from ..likelihood import Likelihood
from ..models.fitted_rows import NestedRows
from ..models.lmm import Levels, NotIdentified, fit_lmm
from ..models.nested import Posterior, Sums, Sweep
from ..models.newton import NotConverged
from ..new_rows import NewRows
from ..result import Fit
from ..wording import boundary_note, joined
from .gaussian import GaussianProblem

MOST_EFFECTS = 6


class RandomColumns:
    """Z: an orthonormal basis for the random terms of all the levels together."""

    def __init__(self, design: Design, levels: list[Level]) -> None:
        encoded = {level.terms: design.encode(level.terms) for level in levels}
        self.encoders = [encoder for encoder, _ in encoded.values()]
        self.variables = [name for encoder in self.encoders for name in encoder.variables]
        self.names = [encoded[level.terms][0].names for level in levels]
        columns = self._distinct([matrix for _, matrix in encoded.values()])
        if not all(self.names) or len(columns) > MOST_EFFECTS:
            raise DataError(
                f"Each level of random= needs a term, and all together at most {MOST_EFFECTS} "
                'columns. Use "1" for an intercept, or a numeric time such as "years".'
            )
        self.z, self._to_basis = orthonormalise(np.array(list(columns.values())).T, list(columns))
        # Z @ spans[l] gives level l's own columns.
        from_basis = np.linalg.inv(self._to_basis)
        spans = [from_basis[:, [list(columns).index(n) for n in own]] for own in self.names]
        factors = [np.linalg.qr(span) for span in spans]
        self.loadings = [loading for loading, _ in factors]
        self.to_terms = [np.linalg.solve(triangle, loading.T) for loading, triangle in factors]

    def _distinct(self, matrices: list[Floats]) -> dict[str, Floats]:
        columns = {
            name: column
            for encoder, matrix in zip(self.encoders, matrices, strict=True)
            for name, column in zip(encoder.names, matrix.T, strict=True)
        }
        return dict(sorted(columns.items(), key=lambda item: item[0] != "Intercept"))

    def at(self, columns: dict[str, Column], index: pd.Index) -> Floats:
        distinct = self._distinct([encoder.matrix(columns, index) for encoder in self.encoders])
        return np.array(list(distinct.values())).T @ self._to_basis


def fit_linear_mixed(
    design: Design, request: Request, reml: bool, df: str | None, se: str | None
) -> "LinearMixedFit":
    levels = request.levels(design)
    problem, random = GaussianProblem(design, reml, df), RandomColumns(design, levels)
    groups = [level.group for level in levels]
    sums = Sums.of(random.z.T, problem.data, groups)
    parameters = Levels(random.loadings)
    try:
        profile, free = fit_lmm(sums, parameters, reml=reml)
    except NotIdentified:
        raise DataError(
            f"The data cannot separate {_describe(levels, random)} from one another and from the "
            "fixed effects and the residual. A slope needs a variable that changes within the "
            "level and, as a rule, three or more visits; a level cannot also be a fixed factor. "
            "Simplify random=, or add patients."
        ) from None
    except NotConverged:
        raise DataError(
            f"The fit did not converge: the random effects leave no residual variation in "
            f"{design.outcome!r}. If it is the same in all the rows of a patient or an eye, "
            "analyse one row for each; otherwise simplify random=."
        ) from None

    covariances, inference = parameters.covariances(free), problem.inference(profile)
    model_rule = inference.rule
    depth = 0 if se == "corrected" else [level.name for level in levels].index("patient")
    rows = NestedRows(problem.data, sums, random.z, groups, covariances, depth)
    if robust := problem.robust(profile, inference, rows, se, levels[depth].name):
        inference = robust.inference
    tags = {
        f"{level.name}: {n}" for level, own in zip(levels, random.names, strict=True) for n in own
    }
    singular = sorted(set(parameters.level[parameters.diagonal & (free == 0)]))
    method = problem.method(
        "Linear mixed model",
        f"a linear mixed model ({_describe(levels, random)})",
        inference,
        robust,
        [boundary_note(levels[k].name, len(random.names[k])) for k in singular],
    )
    likelihood = Likelihood(
        problem.log_likelihood(profile),
        len(design.names) + len(free) + 1,
        "linear mixed model",
        frozenset(tags),
        n_variances=len(tags),
        restricted=reml,
        no_ratio_test=problem.no_ratio_test(robust),
    )
    return LinearMixedFit(
        design,
        inference,
        method,
        levels,
        random,
        sums,
        covariances,
        problem.scale * profile.to_residual,
        profile.variance * problem.scale**2,
        model_rule,
        likelihood=likelihood,
    )


def _describe(levels: list[Level], random: RandomColumns) -> str:
    by_terms: dict[str, list[str]] = {}
    for level, names in zip(levels, random.names, strict=True):
        effects = ["intercept" if name == "Intercept" else f"{name} slope" for name in names]
        by_terms.setdefault(joined(effects), []).append(f"each {level.name}")
    return ", and ".join(f"a random {k} for {joined(v)}" for k, v in by_terms.items())


@dataclass(eq=False, repr=False)
class LinearMixedFit(Fit):
    """A linear mixed model. The matrices that it holds are in the basis Z, over sigma^2."""

    levels: list[Level]
    _random: RandomColumns
    _sums: Sums
    _covariances: list[Floats]
    _to_residual: Floats  # D @ this is y - X beta.
    scale: float  # The residual variance, as statsmodels names it.
    _model_rule: DfRule  # For the variances, which are pooled even when the errors are robust.

    @property
    def random_covariance(self) -> dict[str, pd.DataFrame]:
        """Each level's covariance matrix of intercepts and slopes."""
        return {level: pd.DataFrame(g, names, names) for level, names, g in self._by_level()}

    def _by_level(self) -> list[tuple[str, list[str], Floats]]:
        """Each level's name, its terms, and their covariance in the outcome's units."""
        random = self._random
        parts = zip(self.levels, random.names, random.to_terms, self._covariances, strict=True)
        return [(level.name, names, self.scale * t @ g @ t.T) for level, names, t, g in parts]

    @property
    def variance(self) -> pd.DataFrame:
        """The variance and SD of each random effect, and of the residual."""
        rows = {
            level if term == "Intercept" else f"{level}: {term}": max(g[k, k], 0.0)
            for level, names, g in self._by_level()
            for k, term in enumerate(names)
        }
        return variance_table(np.array([*rows.values(), self.scale]), [*rows, "residual"])

    @cached_property
    def _posteriors(self) -> list[Posterior]:
        return Sweep(self._sums, self._covariances).posteriors

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """For each level, its groups' predicted departures from the level around them."""
        tables = {}
        for k, level in enumerate(self.levels):
            score = np.tensordot(self._to_residual, self._posteriors[k].score, 1)
            effects = self._random.to_terms[k] @ self._covariances[k] @ score
            index = identifiers(self.levels[: k + 1])
            tables[level.name] = pd.DataFrame(effects.T, index, self._random.names[k]).sort_index()
        return tables

    def _fitted(self) -> Floats:
        effects = np.tensordot(self._to_residual, self._posteriors[-1].effects, 1)
        own = np.einsum("nq,qn->n", self._random.z, effects[:, self.levels[-1].group])
        return self.design.basis @ self.inference.estimate + own

    def predict(
        self, data: pd.DataFrame | None = None, level: str | None = None, *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Predict each row, with intervals for its mean and for a new measurement.

        Parameters
        ----------
        data : DataFrame, optional
            New rows; by default those analysed. A row that lacks a predictor gets NaN.
        level : {"population", "patient", "eye"}, optional
            Whose mean to predict; another level of `random` may be named too. The default is the
            innermost level that the data have ID columns for, so the rows analysed get their
            `fittedvalues`. The table's corner names the level.

        Returns
        -------
        DataFrame
            ``estimate``, ``std_error``, ``conf_low`` and ``conf_high`` are for the mean at that
            level. ``pred_low`` and ``pred_high`` hold one new measurement, from a new patient or
            eye wherever the level leaves that open. The variances are taken as known, and as the
            same in every group.
        """
        new = NewRows(self.design, data, self._random.variables)
        depth = depth_of(self.levels, level, data)
        z = self._random.at(new.columns, new.index)
        estimate, rows = self._predictor(new.x, new.offset)
        quantile = of_new = critical_value(self.inference.rule.df(rows), alpha)
        if self._model_rule is not self.inference.rule:
            of_new = critical_value(self._model_rule.df(rows), alpha)
        variance = np.zeros(len(z))
        if depth:
            posterior = self._posteriors[depth - 1]
            group = locate(self.levels[:depth], data, new.complete)
            # A predicted effect is linear in the residuals, so it absorbs part of beta's error.
            effects = np.array([np.einsum("nq,qn->n", z, e[:, group]) for e in posterior.effects])
            estimate, rows = estimate + self._to_residual @ effects, rows - effects[:-1].T
            variance = self.scale * np.einsum(
                "na,abn,nb->n", z, posterior.covariance[..., group], z
            )
        variance += self.inference.std_errors(rows) ** 2
        unknown = self.scale * (1 + sum(quadratic_forms(z, g) for g in self._covariances[depth:]))
        std_error, reach = np.sqrt(variance), np.sqrt(quantile**2 * variance + of_new**2 * unknown)
        table = {
            "estimate": estimate,
            "std_error": std_error,
            "conf_low": estimate - quantile * std_error,
            "conf_high": estimate + quantile * std_error,
            "pred_low": estimate - reach,
            "pred_high": estimate + reach,
        }
        return new.table(table, self.levels[depth - 1].name if depth else "population")

    def _tables(self) -> list[str | pd.DataFrame]:
        correlations = [
            f"{level} intercept and {term} {g[0, k] / np.sqrt(product):.2f}"
            for level, names, g in self._by_level()
            for k, term in enumerate(names)
            if k and names[0] == "Intercept" and (product := g[0, 0] * g[k, k]) > 0
        ]
        lines = [f"Correlations: {'; '.join(correlations)}."] if correlations else []
        return [*super()._tables(), self.variance, *lines]

    def _plots(self) -> dict[str, Any]:
        from .mixed_plots import diagnostics

        return diagnostics(self)
