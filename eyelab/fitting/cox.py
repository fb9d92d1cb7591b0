"""`cox`: the proportional hazards model for the time to an event in one or both eyes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import follow_up
from ..arrays import Codes, Floats, group_sums, n_distinct, unlike_group
from ..columns import Labels, as_events, as_labels, as_numbers
from ..design import Design, Extra
from ..errors import DataError, check_choice, counted, listing
from ..grouping import nest
from ..inference import DfRule, FixedDf, Inference
from ..keywords import checked
from ..likelihood import Likelihood
from ..links import LOG_HAZARD
from ..models.cox import NoEstimate, PartialLikelihood, fit_cox
from ..models.cox_corrected import Corrected
from ..models.risk_sets import RiskSets
from ..models.sandwich import sandwich
from ..result import Method
from ..wording import joined
from .cox_result import CoxFit, FollowUp
from .estimable import require_several_patients, terms_along

ERRORS = {
    "corrected": (
        "patient-clustered, small-sample corrected",
        "robust standard errors{}, corrected for small samples (CR2 with Bell-McCaffrey degrees "
        "of freedom)",
    ),
    "sandwich": ("patient-clustered sandwich", "robust (sandwich) standard errors{}"),
    "model": ("model-based", "model-based standard errors"),
}


@checked
def cox(
    formula: str,
    data: pd.DataFrame,
    *,
    event: str = "event",
    patient: str | None = "patient",
    eye: str | None = "eye",
    start: str | None = None,
    strata: str | Sequence[str] | None = None,
    ties: str = "efron",
    frailty: bool = False,
    se: str = "corrected",
) -> CoxFit:
    """Fit a Cox proportional hazards model that allows for the pairing of eyes.

    Parameters
    ----------
    formula : str
        The time of the event or of censoring, then the predictors: ``"months ~ treated + risk"``.
    data : DataFrame
        One row for each eye or, with `start`, for each period of an eye's follow-up.
    event : str
        The column that is 1, True or "yes" where the row ends in the event.
    patient, eye : str or None
        The columns that label patients and eyes. ``patient=None`` makes the rows independent.
    start : str, optional
        The column in which each row's time at risk begins, for delayed entry and for predictors
        that change. A row is at risk after its start, up to and including its stop.
    strata : str or list of str, optional
        Columns whose levels each get their own baseline hazard. ``strata="patient"`` compares
        fellow eyes only.
    ties : {"efron", "breslow"}
        How to treat tied event times. Efron's method is R's default; Breslow's, which shrinks
        hazard ratios towards 1, is that of SAS and Stata.
    frailty : bool
        Give each patient a gamma-distributed multiplier of the hazard. The hazard ratios are then
        patient-specific; otherwise they are population-average.
    se : {"corrected", "sandwich", "model"}
        ``"corrected"`` is the patient-clustered sandwich with a small-sample correction and t
        tests. ``"sandwich"`` is the plain one, with z tests, that R's ``cluster=`` gives.
        ``"model"`` ignores the pairing. With a frailty the errors are model-based: ``"corrected"``
        allows for its variance being estimated and uses t, and ``"model"`` takes it as known.

    Returns
    -------
    CoxFit
        A `Fit` that also has `survival` and `proportional_hazards`.

    Examples
    --------
    >>> import eyelab as el
    >>> fit = el.cox("months ~ treated + risk", el.load("drs"), event="event")
    >>> fit.tidy(exponentiate=True)["estimate"].round(2).to_dict()
    {'treated': 0.46, 'risk': 1.16}
    """
    check_choice("ties", ties, ["efron", "breslow"])
    check_choice("se", se, ERRORS)
    check_choice("frailty", frailty, [False, True])
    if found := re.search(r"(?<![\w`])(Surv|strata|cluster|frailty)\(", str(formula)):
        raise DataError(
            f'Leave {found[1]}() out of the formula. Write it as "months ~ treated", and name the '
            "other columns with event=, start=, strata= and patient=; frailty=True adds a frailty."
        )
    if event is None:
        raise DataError("event= must name the column that tells events from censored times.")
    layers: list[Any] = list(strata) if isinstance(strata, list | tuple) else [strata]
    named = {f"stratum {k}": name for k, name in enumerate(layers) if name is not None}
    extra: dict[str, Extra] = {"event": (event, as_events), "start": (start, as_numbers)}
    extra |= {key: (name, as_labels, "strata") for key, name in named.items()}
    design = Design(formula, data, patient=patient, eye=eye, extra=extra, absorb_intercept=True)
    by_stratum = {name: design.extra[key] for key, name in named.items()}
    study = _follow_up(design, event, start, by_stratum, ties)
    point = _maximise(design, study)
    if frailty:
        from .cox_frailty import frailty_fit  # Sparse linear algebra is slow to import.

        return frailty_fit(design, study, point, se)

    inference, influence = _inference(design, study, point, se)
    errors, in_words = ERRORS[se]
    if patient is None:
        errors = errors.replace("patient-clustered", "robust")
    method = Method(
        f"Cox model ({ties.capitalize()} ties)",
        errors,
        f"a Cox proportional hazards model{study.in_words}, using "
        + in_words.format(" clustered on the patient" if patient else ""),
        ["These errors ignore the pairing of eyes."] if se == "model" and study.paired else [],
    )
    likelihood = Likelihood(
        -point.value, len(design.names), "Cox model", sample_size=len(study.risk.failed)
    )
    return CoxFit(
        design, inference, method, study, point, influence, link=LOG_HAZARD, likelihood=likelihood
    )


def _follow_up(
    design: Design, event: str, start: str | None, strata: dict[str, Labels], ties: str
) -> FollowUp:
    """Check the times and events, and find who is at risk when."""
    if event in [design.outcome, *design.variables]:
        raise DataError(f"The event column {event!r} is also in the formula. Leave it out there.")
    happened, n_rows = design.extra["event"] == 1, len(design.y)
    follow_up.require_not_negative(design, design.outcome, design.y)
    follow_up.require_events(event, happened)
    if start is None:
        follow_up.require_one_row_an_eye(design)
        (times, stops), starts = follow_up.rank_times(design.y), None
        paired = n_rows > design.groups.n_patients
    else:
        follow_up.require_not_negative(design, start, design.extra["start"])
        times, places = follow_up.rank_times(np.append(design.extra["start"], design.y))
        starts, stops = places[:n_rows], places[n_rows:]
        follow_up.require_start_before_stop(design, start, starts, stops)
        paired = follow_up.check_intervals(design, starts, stops, happened)
    stratum = None
    for labels in strata.values():
        stratum = labels.codes if stratum is None else nest(stratum, n_rows, labels)[0]
    risk = RiskSets(times, starts, stops, happened, stratum, efron=ties == "efron")
    words = f"{ties.capitalize()}'s method for ties"
    if strata:
        words = f"stratified by {joined([str(name) for name in strata])}; {words}"
    return FollowUp(risk, event, strata, ties, paired, f" ({words})")


def _maximise(design: Design, study: FollowUp) -> PartialLikelihood:
    try:
        return fit_cox(study.risk, np.ascontiguousarray(design.basis.T))
    except NoEstimate as found:
        terms = listing(terms_along(design, found.direction))
        if found.flat:
            raise DataError(
                f"The effect of {terms} cannot be estimated: at every event, the rows at risk"
                f"{' in its stratum' if study.strata else ''} do not differ in it. Remove it. The "
                "baseline hazard already allows for time, and for what is constant in a stratum."
            ) from None
        follow_up.require_events_in_levels(design, study.risk.event)
        raise DataError(
            f"The order of the events is predicted perfectly, in some or all rows, by {terms}, so "
            "the hazard ratio is zero or infinite (monotone likelihood). Merge sparse levels, "
            "remove the term, or check that it was not derived from the outcome."
        ) from None


def _inference(
    design: Design, study: FollowUp, point: PartialLikelihood, se: str
) -> tuple[Inference, Floats | None]:
    """The inference, and for robust errors each patient's influence on the estimate."""
    patient = design.groups.patient
    covariance: Floats = np.linalg.inv(point.information).astype(float)
    influence = None
    rule: DfRule = FixedDf()
    if se != "model":
        _require_several_events(design, study.risk)
    if se == "corrected":
        rule = corrected = Corrected(point, patient, _cells(design, study.risk))
        covariance, influence = corrected.covariance, corrected.influence
    elif se == "sandwich":
        scores = group_sums(point.scores, patient)
        covariance, influence = sandwich(covariance, scores), covariance @ scores
    if np.linalg.eigvals(covariance @ point.information).real.min() < 1e-10:
        raise DataError(
            "A robust standard error is zero, because the patients who inform some term all have "
            'the same history. Check for duplicated patients, or use se="model".'
        )
    return Inference(point.beta, covariance, rule, design.to_terms), influence


def _require_several_events(design: Design, risk: RiskSets) -> None:
    """A robust error measures how patients differ, so one patient cannot supply it."""
    patient, n_terms = design.groups.patient, len(design.names)
    with_event = n_distinct(patient[risk.failed])
    remedy = 'or use se="model" if each patient has one eye, and frailty=True if two'
    if with_event <= n_terms:
        raise DataError(
            f"Too few events: {counted(with_event, 'patient')} with an event cannot give robust "
            f"errors for {counted(n_terms, 'coefficient')}. Remove terms, {remedy}."
        )
    # Rows that were never at risk of an event inform nothing.
    require_several_patients(design, risk.leave > risk.enter, remedy)


def _cells(design: Design, risk: RiskSets) -> Codes:
    """Number the sets of rows that share a patient, a stratum and their predictors."""
    cell = design.groups.patient
    for values in (risk.row_stratum, *design.x.T):
        if unlike_group(values, cell).any():
            codes, levels = pd.factorize(values)
            cell = nest(cell, int(cell.max()) + 1, Labels(codes, levels))[0]
    return cell
