"""`mixed`: models with random effects for centres, patients and eyes."""

from typing import Any

import pandas as pd

from ..errors import DataError, check_choice
from ..keywords import checked
from ..levels import Random, Request
from ..ranges import check_number
from ..result import Fit
from .linear_mixed import fit_linear_mixed
from .robust import choose_errors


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
    nodes: int = 25,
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
        model-based except where that is too narrow: it is robust if a small group varies more than
        the rest or has only two or three patients, and widened if counts are overdispersed. The
        summary says which was used, and why.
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
    check_choice("family", family, ["gaussian", "binomial", "poisson"])
    errors = choose_errors(se, df)
    check_choice("reml", reml, [True, False])
    check_number("nodes", nodes, least=1, whole=True)
    request = Request(random, patient, eye)
    if family == "gaussian":
        if offset is not None:
            raise DataError("offset= is for binary and count outcomes. Subtract it from yours.")
        return fit_linear_mixed(formula, data, patient, eye, request, reml, df, errors)
    if df == "kenward-roger":
        raise DataError(f"df={df!r} is for continuous outcomes. Leave it out.")
    if se == "corrected":
        raise DataError(f"se={se!r} is for continuous outcomes. For robust errors use el.gee.")
    from .generalised_mixed import fit_generalised_mixed

    return fit_generalised_mixed(formula, data, patient, eye, request, family, nodes, offset, se)
