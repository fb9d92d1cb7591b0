"""`gee`: population-average models with robust standard errors."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..columns import as_labels, as_numbers
from ..design import Design
from ..errors import DataError, check_choice
from ..inference import DfRule, FixedDf, Inference
from ..keywords import checked
from ..models.cr2 import BiasReduced
from ..models.families import BINOMIAL, FAMILIES, GAUSSIAN, Family
from ..models.gee import Solution, fit_gee, weights_allowance
from ..models.newton import NotConverged
from ..models.sandwich import sandwich
from ..models.working import Independence, InvalidCorrelation
from ..result import Method
from .estimable import (
    independence_fit,
    require_error,
    require_robust_error,
    require_several_patients,
)
from .gee_result import GeeFit
from .working import working_structure

CORRELATIONS = {
    "independence": "an independence",
    "exchangeable": "an exchangeable",
    "ar1": "a first-order autoregressive",
    "unstructured": "an unstructured",
}
ERRORS = {
    "corrected": (
        "robust, bias-reduced (CR2)",
        "bias-reduced (CR2) robust standard errors with Bell-McCaffrey degrees of freedom",
    ),
    "sandwich": ("robust (plain sandwich)", "robust (sandwich) standard errors"),
    "model": ("model-based", "model-based standard errors"),
}
FEW_EVENTS, RARE_SHARE = 20, 0.2  # Patients with the outcome: how many, and what share of all.
USE_INDEPENDENCE = 'Use correlation="independence": robust errors still allow for the pairing.'


@checked
def gee(
    formula: str,
    data: pd.DataFrame,
    *,
    patient: str = "patient",
    eye: str | None = "eye",
    family: str = "gaussian",
    correlation: str = "independence",
    time: str | None = None,
    se: str = "corrected",
    offset: Any = None,
) -> GeeFit:
    """Fit a population-average model by generalised estimating equations.

    Parameters
    ----------
    formula : str
        The outcome and the predictors, such as ``"any_retinopathy ~ glyc_hb"``.
    data : DataFrame
        One row for each eye, or for each eye and visit, in any order.
    patient, eye : str
        The columns that label patients and eyes. ``eye=None`` says that there is no eye level.
    family : {"gaussian", "binomial", "poisson"}
        With the identity, logit and log link: differences, odds ratios and rate ratios.
    correlation : {"independence", "exchangeable", "ar1", "unstructured"}
        The working correlation among a patient's rows. It sets their weights; robust errors do not
        need it to be right. ``"ar1"`` is alpha to the power of the time apart, multiplied by a
        second correlation for fellow eyes. ``"unstructured"`` has a correlation for each pair of
        eye-and-time cells, and needs three patients for each correlation. Twelve patients must
        have the average pair, and three the rarest.
    time : str, optional
        The column of visits or times, for ``"ar1"`` and ``"unstructured"``.
    se : {"corrected", "sandwich", "model"}
        ``"corrected"`` is the bias-reduced sandwich (CR2) with Bell-McCaffrey degrees of freedom.
        If at most 20 patients, and at most a fifth of all, have a binary or count outcome, the
        degrees of freedom stop at one less than their number. Several unstructured correlations
        make the weights noisy, and the errors are widened to allow for that.
        ``"sandwich"`` is the plain one, with z tests, as geepack and SAS print it; it is too small
        with few patients. ``"model"`` trusts the working correlation and the estimated `scale`.
    offset : str, optional
        A column or an expression to add to the linear predictor, such as ``"np.log(years)"``.

    Returns
    -------
    Fit
        With `correlation`, `correlation_parameters`, `scale`, `qic` and `cooks_distance`.

    Examples
    --------
    >>> import eyelab as el
    >>> fit = el.gee("any_retinopathy ~ glyc_hb", el.load("wesdr"), family="binomial",
    ...              correlation="exchangeable")
    >>> odds_ratios = fit.tidy(exponentiate=True)
    >>> list(fit.correlation_parameters.index)
    ['fellow eyes']
    """
    check_choice("family", family, FAMILIES)
    check_choice("correlation", correlation, CORRELATIONS)
    check_choice("se", se, ERRORS)
    if patient is None:
        raise DataError("A GEE needs patient=. For independent rows, use statsmodels' glm.")
    kind = FAMILIES[family]
    extra = {"time": (time, as_numbers if correlation == "ar1" else as_labels)}
    design = Design(
        formula, data, patient=patient, eye=eye, outcome=kind.outcome, extra=extra, offset=offset
    )
    return fit_design(design, kind, correlation, time, se)


def fit_design(
    design: Design, family: Family, correlation: str, time: str | None, se: str
) -> GeeFit:
    """`gee`, for a design that is already built."""
    working = working_structure(design, correlation, time)
    start = independence_fit(design, family)
    most_df = np.inf
    if se != "model":
        require_several_patients(design)
        most_df = _rare_outcome_df(design, family)
    solution = _solve(design, family, working, start)
    if se != "model" and family is not GAUSSIAN:
        require_several_patients(design, solution.variance)
    allowance = weights_allowance(solution) if se == "corrected" else None
    inference = _inference(design, solution, se, most_df, allowance)
    errors, in_words = ERRORS[se]
    notes = []
    if se == "corrected" and most_df < np.inf:
        in_words += f", limited to {most_df:g} because the outcome was rare"
        notes.append(
            f"The rarer outcome occurs in only {most_df + 1:g} patients, so the degrees of freedom "
            f"are limited to {most_df:g}."
        )
    if allowance is not None:
        errors += ", widened for the estimated correlations"
        in_words += "; the errors were widened because the correlations were estimated"
    if solution.bounded:
        notes.append(
            "The usual estimate of the working correlation gave no valid fit, so each product of "
            "residuals was scaled by the variance of its own pairs."
        )
    method = Method(
        f"{family.adjective.capitalize()} GEE ({correlation})",
        errors,
        f"a {family.adjective} model fitted by generalised estimating equations, with "
        f"{CORRELATIONS[correlation]} working correlation within patients and {in_words}",
        notes,
    )
    return GeeFit(design, inference, method, family, solution, start, time, link=family.link)


def _rare_outcome_df(design: Design, family: Family) -> float:
    """The most degrees of freedom that a rare outcome can bear, or infinity if it is not rare.

    Bell and McCaffrey take the scores to be normal. With a rare outcome the few patients who have
    it supply nearly all of the sandwich, and their rule would count the others too.
    """
    if family is GAUSSIAN:
        return np.inf
    patient, y = design.groups.patient, design.y
    rarer = int(np.count_nonzero(np.bincount(patient, y)))
    if family is BINOMIAL:
        rarer = min(rarer, int(np.count_nonzero(np.bincount(patient, 1 - y))))
    if rarer == 1:
        raise DataError(
            f"{design.outcome!r} is the same in every row except for one patient, so a robust "
            "standard error would rest on that patient alone. Describe the data without a model, "
            "or choose a commoner outcome."
        )
    rare = rarer <= min(FEW_EVENTS, RARE_SHARE * design.groups.n_patients)
    return rarer - 1.0 if rare else np.inf


def _solve(design: Design, family: Family, working: Independence, start: Floats) -> Solution:
    if family is GAUSSIAN:
        residual = design.y - design.offset - design.basis @ start
        require_error(design, np.abs(residual).max())
    try:
        return fit_gee(design.basis, design.y, design.offset, family, working, start)
    except InvalidCorrelation:
        cause = "the data are too few or too uneven for this structure"
        if working.parameters.max() > 0.999:
            cause = f"{design.outcome!r} is the same, or nearly, in rows of one patient"
        raise DataError(
            f"The estimated working correlation is not a valid correlation matrix: {cause}. "
            + USE_INDEPENDENCE
        ) from None
    except NotConverged:
        raise DataError(
            "The estimating equations did not converge with this working correlation, as happens "
            f"with few patients or few events. {USE_INDEPENDENCE}"
        ) from None


def _inference(
    design: Design, solution: Solution, se: str, most_df: float, allowance: Floats | None
) -> Inference:
    bread = solution.bread
    rule: DfRule = FixedDf()
    covariance = model_based = solution.scale * bread
    if se == "sandwich":
        covariance = sandwich(bread, solution.scores)
    elif se == "corrected":
        rule = corrected = BiasReduced(solution, most_df)
        covariance = corrected.covariance + (0 if allowance is None else allowance)
    require_robust_error(design, covariance, model_based)
    return Inference(solution.beta, covariance, rule, design.to_terms)
