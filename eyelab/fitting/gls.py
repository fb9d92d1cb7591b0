"""`gls`: a marginal model that states the covariance of a patient's rows directly."""

from dataclasses import replace
from typing import Any

import pandas as pd

from .. import columns as read
from ..design import Design
from ..errors import DataError, check_choice
from ..keywords import checked
from ..likelihood import Likelihood
from ..models.fitted_rows import KroneckerRows
from ..models.gls_fit import fit_gls
from ..models.lmm import NotIdentified
from ..models.newton import NotConverged
from .gaussian import GaussianProblem
from .gls_layout import Layout, lay_out
from .gls_result import WORDS, GlsFit, among
from .gls_small import allowance
from .robust import choose_errors


@checked
def gls(
    formula: str,
    data: pd.DataFrame,
    *,
    patient: str = "patient",
    eye: str | None = "eye",
    covariance: str = "unstructured",
    time: str | None = None,
    over_time: str | None = None,
    reml: bool = True,
    df: str | None = None,
    se: str | None = None,
) -> GlsFit:
    """Fit a linear model with correlated errors, as SAS's REPEATED statement and R's mmrm do.

    With visits, the covariance of two rows is that of their eyes times that of their times, a
    Kronecker product such as SAS's UN@AR(1). Any eye or visit may be missing.

    Parameters
    ----------
    formula : str
        The outcome and the predictors, such as ``"iop ~ sbp + sex"``.
    data : DataFrame
        One row for each eye, or for each eye and visit. A patient may have up to 500 rows.
    patient, eye : str
        The columns that label patients and eyes. `eye` may name roles, such as study and fellow.
        ``eye=None`` says that there is no eye level.
    covariance : {"unstructured", "compound"}
        Between eyes: a variance for each eye label, or one for both. Either lets the correlation
        be negative. It is left out when visits are given and no patient has two eyes.
    time : str, optional
        The column of visits or times. Needed, with `over_time`, when an eye has several rows.
    over_time : {"ar1", "compound", "unstructured"}, optional
        ``"ar1"`` is rho to the power of the time difference; times are numbers, and may be
        irregular. rho can be negative only on a regular schedule. ``"compound"`` is one correlation
        for all pairs of visits. ``"unstructured"`` has a variance for each visit and a covariance
        for each pair, up to 24 cells (eyes times visits).
    reml : bool
        Restricted maximum likelihood, or False for maximum likelihood.
    df : {"satterthwaite", "kenward-roger"}, optional
        The small-sample method. Kenward-Roger also widens the standard errors, since the covariance
        was estimated. The default is Satterthwaite's, as in mmrm, except where its intervals are
        too narrow: when a covariance is unstructured between the eyes of under 20 patients, or over
        the visits of under 30, or when Kenward-Roger widens an error by over 7%. Past 25%,
        unstructured visits are refused unless a method is named. With an unstructured covariance,
        an adjustment of over 1% is doubled if the errors are widened for unequal spread, or if,
        under 40 patients, one of two groups has over twice the other's variance. The summary names
        what was used. Naming a method gives exactly that method, with model-based errors.
    se : {"model", "corrected"}, optional
        Model-based errors, or robust (CR2) ones clustered by patient. The default is model-based,
        but widened for unequal spread as in `mixed`.

    Returns
    -------
    Fit
        With the fitted matrices `covariance` and `correlation`, and `autocorrelation`.

    Examples
    --------
    >>> import eyelab as el
    >>> fit = el.gls("refraction ~ cnv", el.load("cnv_refraction"), eye="role")
    >>> fit.covariance.shape
    (2, 2)
    >>> visits = el.load("glaucoma_cohort")
    >>> fit = el.gls("md ~ years", visits, time="years", over_time="ar1")
    >>> 0 < fit.autocorrelation(1) < 1
    True
    """
    check_choice("covariance", covariance, ["unstructured", "compound"])
    check_choice("over_time", over_time, [None, "ar1", "compound", "unstructured"])
    se = choose_errors(se, df)
    check_choice("reml", reml, [True, False])
    if patient is None:
        raise DataError(
            "gls needs patient= to name the column of patient IDs. For independent rows use "
            "statsmodels' ols."
        )
    if (time is None) != (over_time is None):
        raise DataError(
            'time= and over_time= go together: name the column of visits, as in time="visit", and '
            'choose over_time="ar1", "compound" or "unstructured".'
        )
    if time is not None and time in (patient, eye):
        raise DataError(f"time={time!r} already labels patients or eyes. Name the visit column.")
    reader: Any = read.as_numbers if over_time == "ar1" else read.as_labels
    design = Design(formula, data, patient=patient, eye=eye, extra={"time": (time, reader)})
    return fit_design(design, lay_out(design, covariance, time, over_time), reml, df, se)


def fit_design(
    design: Design, layout: Layout, reml: bool = True, df: str | None = None, se: str | None = None
) -> GlsFit:
    problem = GaussianProblem(design, reml, df)
    described = _describe(design, layout)
    try:
        profile, structure = fit_gls(
            problem.data, design.groups.patient, layout.eyes, layout.times, reml=reml
        )
    except NotIdentified:
        raise DataError(
            f"Too many covariance parameters: the data cannot estimate {described} beside the "
            f"fixed effects. {layout.remedy}"
        ) from None
    except NotConverged:
        raise DataError(
            f"The fit did not converge: {described} runs to a correlation of ±1 or a variance of "
            f"0. If {design.outcome!r} is the same in all the rows of a patient or an eye, analyse "
            f"one row for each. Otherwise there are too many covariance parameters for these "
            f"data. {layout.remedy}"
        ) from None
    inference = problem.inference(profile, observed=True)
    scale, notes = profile.variance * problem.scale**2, []
    rows = KroneckerRows(problem.data, design.groups.patient, layout.eyes, layout.times, structure)
    robust, extra = problem.robust(profile, inference, rows, se), None
    if reml and not df:
        widened = bool(robust and robust.errors and not se)
        extra = allowance(problem, profile, layout, inference, rows, se, widened)
    if extra:
        inference = replace(inference, rule=extra.rule)
    if extra and robust and not se:  # Welch's degrees of freedom build on the model's.
        robust = problem.robust(profile, inference, rows, se)
    if robust:
        inference = robust.inference
    if extra:  # Robust errors, too, take the weights as known.
        inference = replace(inference, covariance=inference.covariance + extra.addition)
        notes.append(extra.note)
    if design.groups.sides is not None and layout.between_eyes is None:
        notes.append("No patient has two eyes, so there is no covariance between eyes.")
    model = f"a marginal linear model with {described}"
    method = problem.method("Generalised least squares", model, inference, robust, notes)
    if extra and (se == "corrected" or extra.doubled):
        method = replace(method, phrase=f"{method.phrase}; the errors include {extra.words}")
    likelihood = Likelihood(
        problem.log_likelihood(profile),
        len(design.names) + len(structure.theta) + 1,
        "generalised least squares",
        _tags(design, layout),
        restricted=reml,
        no_ratio_test=problem.no_ratio_test(robust),
    )
    fitted = structure.of_eyes, structure.of_times, scale
    return GlsFit(design, inference, method, layout, *fitted, likelihood=likelihood)


def _describe(design: Design, layout: Layout) -> str:
    parts = []
    if layout.between_eyes:
        parts.append(f"{WORDS[layout.between_eyes]} {among(design)}")
    if layout.over_time:
        parts.append(f"{WORDS[layout.over_time]} over {layout.time_column}")
    return f"a covariance that is {' and '.join(parts)}"


def _tags(design: Design, layout: Layout) -> frozenset[str]:
    """An unstructured factor holds every other one on the same column as a special case."""
    tags = {"fellow eyes are correlated"} if layout.between_eyes else set()
    if layout.between_eyes == "unstructured":
        tags.add(f"a variance for each {design.eye_column}")
    if layout.over_time:
        held = list(WORDS) if layout.over_time == "unstructured" else [layout.over_time]
        tags |= {f"{name} over {layout.time_column}" for name in held}
    return frozenset(tags)
