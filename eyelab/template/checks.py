"""Check a planned model.

A refusal's own words may quote cells, so here a refusal is reported without them.
"""

import warnings
from collections.abc import Iterator

import pandas as pd

from .. import display
from ..errors import DataError
from ..fitting.cox_result import CoxFit
from ..fitting.icc import icc
from ..fitting.mixed import mixed
from ..result import Fit
from ..wording import Wording
from .plan import Plan


def diagnose(plan: Plan, fit: Fit) -> None:
    """Draw the model's diagnostics, none of which depends on the patients' IDs."""
    from .. import plots
    from ..fitting.gee_plots import anonymous_influence, influence

    if isinstance(fit, CoxFit):
        fit.plot(term=Wording(fit.design).columns_of(plan.terms[0])[0])
    else:
        kinds = {k: anonymous_influence if f is influence else f for k, f in fit._plots().items()}
        plots.draw(fit, kinds, None, None)


def checks(plan: Plan, fit: Fit) -> display.Text:
    """The figures that go with the diagnostic plots."""
    parts: list[str | pd.DataFrame] = [
        f"{fit.method.title}. Standard errors: {fit.method.errors}. "
        f"Degrees of freedom: {fit.inference.rule.name}.",
        *fit.method.notes,
    ]
    if share := fit.design.n_dropped / len(plan.data):
        parts.append(f"Rows left out for missing values: {fit.design.n_dropped:,} ({share:.2%}).")
    with warnings.catch_warnings(action="ignore"):  # The fit has already said what was dropped.
        try:
            parts += _particular(plan, fit)
        except DataError:
            parts.append("These data are too few for the model's further checks.")
    return display.page("About the fit", parts)


def _particular(plan: Plan, fit: Fit) -> Iterator[str | pd.DataFrame]:
    if isinstance(fit, CoxFit):
        yield "Tests of proportional hazards. A small p says that a hazard ratio changes with time."
        yield fit.proportional_hazards()
    elif plan.model is mixed:
        yield "Variation that the predictors leave unexplained:"
        yield fit.variance
        if plan.layout == "eye" and "family" not in plan.options:
            rho, low, high = (display.typeset(v, ".2f") for v in icc(plan.formula, plan.data))
            yield f"The adjusted inter-eye correlation is {rho} (95% CI {low} to {high})."
