"""`compare`: every usual approach to two-eye data, on the same rows, each with a verdict."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Codes
from ..design import Design
from ..errors import DataError, check_choice, counted, listing
from ..keywords import checked
from ..levels import Request
from ..models.families import BINOMIAL, FAMILIES, GAUSSIAN, POISSON, Family
from ..ranges import check_number
from ..result import Fit
from . import gee, gls, mixed
from .comparison import Approach, Comparison
from .gls_layout import lay_out
from .shortcuts import Pairs, ordinary, per_patient, single_eyes

FEWEST_FOR_SANDWICH = 50


@checked
def compare(
    formula: str,
    data: pd.DataFrame,
    *,
    patient: str = "patient",
    eye: str | None = "eye",
    family: str = "gaussian",
    worse: str | None = None,
    se: str = "corrected",
    offset: Any = None,
    seed: int = 0,
) -> Comparison:
    """Analyse two-eye data in every usual way, and set the results side by side.

    The approaches are both eyes with the pairing ignored; the right, left, random, worse and better
    eye; the two eyes combined; the mixed model; GLS; and GEE with independence and exchangeable
    correlation. Incomplete rows are dropped once, for all of them. Use this to learn, or as a
    sensitivity analysis: choose the main analysis before you see it.

    Parameters
    ----------
    formula : str
        The outcome and the predictors, such as ``"iop ~ sbp + sex"``.
    data : DataFrame
        One row for each eye.
    patient, eye : str
        The columns that label patients and eyes. `eye` may name roles, such as study and fellow.
    family : {"gaussian", "binomial", "poisson"}
        The eyes are combined as their average, as an event in either eye, or as their sum. With one
        row a patient, counts get robust errors, which allow for overdispersion.
    worse : {"low", "high"}, optional
        Which outcome marks the worse eye: "low" for a visual field, "high" for logMAR. Without it
        the worse and better eye are left out.
    se : {"corrected", "sandwich"}
        ``"sandwich"`` gives the errors that SAS prints: the plain sandwich for the two GEEs, which
        is marked invalid with fewer than 50 patients, and model-based errors for the rest, even
        where the spread is unequal.
    offset : str, optional
        For binary and count outcomes: a column or an expression, such as ``"np.log(years)"``.
    seed : int
        Chooses the random eye, and breaks ties between worse and better. The choice follows the
        data, and not the patient IDs or the order of the rows.

    Returns
    -------
    Comparison
        With `table()`, `tidy()`, `plot()`, the verdicts in `approaches`, and each model in `fits`.

    Examples
    --------
    >>> import eyelab as el
    >>> found = el.compare("refraction ~ cnv", el.load("cnv_refraction"))
    >>> found.approaches.loc[["Right eye", "Average of eyes", "Mixed model"], "verdict"].tolist()
    ['wasteful', 'not applicable', 'valid']
    >>> float(found.fits["Mixed model"].params["cnv"].round(2))
    0.15
    """
    check_choice("family", family, FAMILIES)
    check_choice("worse", worse, [None, "low", "high"])
    check_choice("se", se, ["corrected", "sandwich"])
    check_number("seed", seed, least=0, whole=True)
    kind = FAMILIES[family]
    if patient is None:
        raise DataError("compare needs patient= to name the column that pairs the eyes.")
    if offset is not None and kind is GAUSSIAN:
        raise DataError("offset= is for binary and count outcomes. Subtract it from yours.")
    design = Design(formula, data, patient=patient, eye=eye, outcome=kind.outcome, offset=offset)
    _require_pairs(design)

    # What stops this fit, such as separation, stops them all, so its error is not caught.
    naive = Approach(
        "Both eyes, pairing ignored",
        "invalid",
        "Counts fellow eyes as independent, so its standard errors are wrong.",
        ordinary(design, kind),
    )
    pairs = Pairs(design, int(seed))
    approaches = [
        naive,
        *_one_eye(pairs, kind, worse, se),
        _combined(pairs, kind, se),
        *_two_eyes(design, kind, se),
    ]
    return Comparison(design, kind, approaches)


def _model_errors(se: str) -> str | None:
    """`se` for the approaches that are not GEEs."""
    return "model" if se == "sandwich" else None


def _require_pairs(design: Design) -> None:
    groups = design.groups
    if not groups.rows_are_eyes:
        repeats = groups.repeats()
        raise DataError(
            f"compare needs one row for each eye, but rows {listing(design.index[repeats])} repeat "
            "an eye. Remove duplicated rows. If these are visits, select one visit, or model them "
            "all with el.mixed, el.gls or el.gee."
        )
    if groups.rows_per_patient.max() == 1:
        raise DataError(
            f"No patient in column {design.patient_column!r} has two eyes, so the approaches do "
            "not differ. Check the IDs; for independent rows use statsmodels' ols or glm."
        )


def _attempt(name: str, verdict: str, note: str, fit: Callable[[], Fit]) -> Approach:
    try:
        fitted = fit()
    except DataError as error:
        return Approach(name, "refused", str(error))
    return Approach(name, verdict, " ".join([note, *fitted.method.notes]), fitted)


def _one_eye(pairs: Pairs, family: Family, worse: str | None, se: str) -> Iterator[Approach]:
    design, regress = pairs.design, partial(per_patient, family=family, se=_model_errors(se))

    def on(rows: Codes | None, name: str, verdict: str, note: str) -> Approach:
        if rows is None:
            return Approach(name, "not applicable", "Needs eye= to name a column of two labels.")
        constant = (np.ptp(design.x[rows], axis=0) == 0) & (np.ptp(design.x, axis=0) > 0)
        if constant.any():
            term = design.names[constant.argmax()]
            return Approach(name, "not applicable", f"{term!r} does not vary among these eyes.")
        return _attempt(name, verdict, note, lambda: regress(design.subset(rows)))

    for name, rows in (single_eyes(design) | {"Random eye": pairs.random}).items():
        yield on(rows, name, "wasteful", "Sound, but discards the other eye.")
    if worse is None:
        return
    verdict, note = "wasteful", "Discards an eye, and describes the chosen eye, not eyes at large."
    if pairs.eye_level_terms:
        verdict, note = "invalid", "Chooses the eye by its outcome, which biases eye-level effects."
    sign = 1 if worse == "high" else -1
    yield on(pairs.extreme(sign), "Worse eye", verdict, note)
    yield on(pairs.extreme(-sign), "Better eye", verdict, note)


def _combined(pairs: Pairs, family: Family, se: str) -> Approach:
    design = pairs.design
    name = {GAUSSIAN: "Average of eyes", BINOMIAL: "Either eye", POISSON: "Sum of eyes"}[family]
    eye_level = list(pairs.eye_level_terms)
    if family is BINOMIAL and pairs.differ(design.offset):
        eye_level.append("offset")
    if eye_level:
        cause = f"{listing(eye_level)} can differ between a patient's eyes"
        return Approach(name, "not applicable", f"{cause}, so a patient has no single value.")
    verdict, note = "valid", "Loses nothing when every predictor is patient-level."
    if family is BINOMIAL:
        verdict, note = "wasteful", "Counts one affected eye like two, and describes patients."
    if one_eyed := int((pairs.first == pairs.second).sum()):
        if family is GAUSSIAN:
            verdict, note = "wasteful", "Weights a patient with one eye like one with two."
        elif family is BINOMIAL:
            note += f" The {counted(one_eyed, 'patient')} with one eye had fewer chances to count."
    errors = _model_errors(se)
    return _attempt(
        name, verdict, note, lambda: per_patient(pairs.combined(family), family, errors)
    )


def _two_eyes(design: Design, family: Family, se: str) -> Iterator[Approach]:
    errors = _model_errors(se)
    request = Request(None, str(design.patient_column), design.eye_column)
    fit_mixed = partial(mixed.fit_design, design, request, family, errors)
    yield _attempt("Mixed model", "valid", "Gives each patient a random intercept.", fit_mixed)

    name = "GLS, unstructured"
    if family is not GAUSSIAN:
        yield Approach(name, "not applicable", "It is for continuous outcomes.")
    elif design.groups.sides is None:
        yield Approach(name, "not applicable", "Needs eye= to name a column of two labels.")
    else:
        yield _attempt(
            name,
            "valid",
            "Estimates a variance for each eye, and their covariance.",
            lambda: gls.fit_design(
                design,
                lay_out(design, "unstructured", None, None),
                df="satterthwaite" if errors else None,
                se=errors,
            ),
        )

    verdict, note = "valid", "Uses robust errors, clustered by patient."
    if se == "sandwich" and design.groups.n_patients < FEWEST_FOR_SANDWICH:
        verdict, note = "invalid", "Plain sandwich errors are too small with so few patients."
    for correlation in ["independence", "exchangeable"]:
        fit = partial(gee.fit_design, design, family, correlation, None, se)
        yield _attempt(f"GEE, {correlation}", verdict, note, fit)
