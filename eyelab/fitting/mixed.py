"""`mixed`: models with random effects for centres, patients and eyes."""

from typing import Any

import pandas as pd

from ..design import Design
from ..errors import DataError, check_choice
from ..keywords import checked
from ..levels import Random, Request
from ..models.families import FAMILIES, GAUSSIAN, Family
from ..ranges import check_number
from ..result import Fit
from .linear_mixed import fit_linear_mixed
from .robust import choose_errors

NODES = 25


@checked
def mixed(
    formula: str,
    data: pd.DataFrame,
    *,
    patient: str = "patient",
    eye: str | None = "eye",
    random: Random = None,
    family: str = "gaussian",
    reml: bool = True,
    df: str | None = None,
    se: str | None = None,
    nodes: int = NODES,
    offset: Any = None,
) -> Fit:
    """Fit a mixed model, in which the rows of one patient share random effects.

    Parameters
    ----------
    formula : str
        The outcome and the fixed effects, such as ``"iop ~ sbp + sex"``.
    data : DataFrame
        One row for each eye, or for each eye and visit.
    patient, eye : str
        The columns that label patients and eyes. ``eye=None`` says that there is no eye level.
    random : str or mapping, optional
        Needed when an eye has several rows. ``"1"`` gives patients and eyes their own intercepts,
        and ``"years"`` their own slopes too. A mapping sets each nested level, outermost first:
        ``{"site": "1", "patient": "years", "eye": "1"}``. An eye level is left out where it cannot
        be estimated.
    family : {"gaussian", "binomial", "poisson"}
        Binary and count outcomes take random intercepts at one or two levels.
    reml : bool
        For a continuous outcome: restricted maximum likelihood, or False for maximum likelihood.
    df : {"satterthwaite", "kenward-roger"}, optional
        For a continuous outcome: the small-sample method, by default Satterthwaite's. Naming one
        also keeps the errors model-based.
    se : {"model", "corrected"}, optional
        ``"model"`` gives the model-based errors that R prints. ``"corrected"``, for a continuous
        outcome, gives robust (CR2) errors, clustered by the outermost level. The default is
        model-based, but widened where that would be too narrow: if a small group varies more than
        the rest, if the scatter changes with a predictor, if a term rests on two or three patients,
        or if counts are overdispersed. The own mean or slope of a more variable group of any size
        is widened too. The summary says when this has happened, and why.
    nodes : int
        For binary and count outcomes: the quadrature nodes to start from. More are used if they
        change the answer. 1 is the Laplace approximation.
    offset : str, optional
        For binary and count outcomes: a column or an expression, such as ``"np.log(years)"``.

    Returns
    -------
    Fit
        With `variance`, `random_effects`, and predictions at each level.

    Examples
    --------
    >>> import eyelab as el
    >>> fit = el.mixed("iop ~ sbp + sex", el.load("wesdr"))
    >>> list(fit.variance.index)
    ['patient', 'residual']
    """
    check_choice("family", family, FAMILIES)
    errors = choose_errors(se, df)
    check_choice("reml", reml, [True, False])
    check_number("nodes", nodes, least=1, whole=True)
    request = Request(random, patient, eye)
    kind = FAMILIES[family]
    if kind is GAUSSIAN and offset is not None:
        raise DataError("offset= is for binary and count outcomes. Subtract it from yours.")
    if kind is not GAUSSIAN and df == "kenward-roger":
        raise DataError(f"df={df!r} is for continuous outcomes. Leave it out.")
    if kind is not GAUSSIAN and se == "corrected":
        raise DataError(f"se={se!r} is for continuous outcomes. For robust errors use el.gee.")
    design = Design(
        formula,
        data,
        patient=patient,
        eye=eye,
        outcome=kind.outcome,
        extra=request.extra,
        also=list(request.terms.values()),
        offset=offset,
    )
    return fit_design(design, request, kind, errors, reml, df, nodes)


def fit_design(
    design: Design,
    request: Request,
    family: Family,
    se: str | None,
    reml: bool = True,
    df: str | None = None,
    nodes: int = NODES,
) -> Fit:
    if family is GAUSSIAN:
        return fit_linear_mixed(design, request, reml, df, se)
    from .generalised_mixed import fit_generalised_mixed

    return fit_generalised_mixed(design, request, family, nodes, se)
