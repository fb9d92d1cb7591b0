"""Check a planned model, and set other approaches beside it.

A refusal's own words may quote cells, so here a refusal is reported without them.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from .. import display, report
from ..errors import DataError
from ..fitting.compare import compare
from ..fitting.cox import cox
from ..fitting.cox_result import CoxFit
from ..fitting.gee import gee
from ..fitting.icc import icc
from ..fitting.mixed import mixed
from ..result import Fit
from ..tables import TextTable, inert
from ..wording import Wording
from .plan import Plan

Approach = tuple[str, str, Fit | None]  # Its name, a comment, and its fit if it has one.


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


def other_approaches(plan: Plan, fit: Fit) -> pd.DataFrame:
    """The term of interest under the planned model and under its usual rivals."""
    words, scale = Wording(fit.design, plan.table_labels), report.scale_of(fit, plan.labels)
    with warnings.catch_warnings(action="ignore"):
        approaches = [("Planned model", "", fit), *_rivals(plan)]
    rows, blocks = [], []
    for name in (name for term in plan.terms for name in words.columns_of(term)):
        heading, size = words.heading(name, {plan.focus: plan.per})
        blocks.append(inert(heading))
        rows.append([blocks[-1], "", "", "", ""])
        for title, comment, rival in approaches:
            cells = ["", "", ""]
            if rival is not None:
                row = rival.tidy().loc[name]
                estimate, low, high = report.limits(row, scale, size)
                cells = [estimate, f"{low} to {high}", display.p_text(row["p_value"])]
            rows.append([title, *cells, comment])
    effect = "Ratio" if scale.ratio else "Difference"
    table = TextTable(
        [row[1:] for row in rows], [row[0] for row in rows], [effect, "95% CI", "p", "Comment"]
    )
    table.attrs = {"corner": "Approach", "blocks": blocks}
    if len(approaches) == 1:
        table.attrs["notes"] = ["With one row a patient, there is no pairing to allow for."]
    return table


def _rivals(plan: Plan) -> Iterator[Approach]:
    if plan.layout == "patient":
        return
    shared = {key: value for key, value in plan.options.items() if key != "random"}

    def attempt(name: str, comment: str, model: Callable[..., Fit], **options: Any) -> Approach:
        try:
            return name, comment, model(plan.formula, plan.data, **shared, **options)
        except DataError:
            return name, "cannot be fitted", None

    specific = ", patient-specific" * ("family" in shared)
    if plan.model is cox:
        if "patient" in shared.get("strata", []):
            yield attempt("Model-based standard errors", "valid", cox, se="model")
        else:
            yield attempt("Pairing ignored", "invalid", cox, se="model")
            yield attempt("Shared frailty", "valid, patient-specific", cox, frailty=True)
    elif plan.layout == "eye":
        found = compare(plan.formula, plan.data, **shared)
        for name, verdict in found.approaches["verdict"].items():
            if name in found.fits:
                yield name, verdict + specific * (name == "Mixed model"), found.fits[name]
    else:
        by_gee = partial(attempt, model=gee)
        if plan.options.get("random") != "1":
            comment = "assumes a common slope" if "family" not in shared else f"valid{specific}"
            yield attempt("Random intercepts only", comment, mixed, random="1")
        if plan.model is not gee:
            yield by_gee("GEE, independence", "assumes chance dropout")
        yield by_gee("GEE, exchangeable", "assumes chance dropout", correlation="exchangeable")
