"""The table of predicted survival from a Cox fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Codes, Floats, group_values, n_distinct
from ..columns import as_numbers, find, missing, recode, require_frame
from ..design import FEWEST_PATIENTS
from ..errors import DataError, listing
from ..follow_up import TIE_TOLERANCE
from ..inference import critical_value

if TYPE_CHECKING:
    from .cox_result import CoxFit

MOST_DEFAULT_TIMES = 200
MOST_CELLS = 50_000_000
COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]


def survival_table(fit: "CoxFit", data: pd.DataFrame, times: Any, alpha: float) -> pd.DataFrame:
    require_frame(data)
    design, stratum = fit.design, _strata(fit, data)
    columns, complete = design.read_new(data, design.variables)
    x = np.full((len(data), len(design.names)), np.nan)
    x[complete] = fit._predictor(design.matrix_of(columns, data.index[complete]), np.zeros(1))[1]
    stratum[~complete] = -1
    wanted = np.unique(stratum[stratum >= 0])
    at = _default_times(fit, wanted) if times is None else _read_times(times)
    if len(data) * len(at) > MOST_CELLS:
        raise DataError(f"Rows times times is over {MOST_CELLS:,}. Ask for fewer times=.")
    table = np.full((len(data), len(at), len(COLUMNS)), np.nan)
    for one in wanted:
        table[stratum == one] = _curves(fit, int(one), x[stratum == one], at, alpha)
    labels = data.index.to_flat_index()
    index = pd.MultiIndex.from_product([labels, at], names=[labels.name, design.outcome])
    return pd.DataFrame(table.reshape(-1, len(COLUMNS)), index, COLUMNS)


def _curves(fit: "CoxFit", stratum: int, x: Floats, times: Floats, alpha: float) -> Floats:
    """(rows, times, columns) for rows of the basis in one stratum."""
    risk = fit._study.risk
    members, own = risk.row_stratum == stratum, risk.stratum == stratum
    n_patients = n_distinct(fit.design.groups.patient[members])
    if n_patients < FEWEST_PATIENTS:
        raise DataError(
            f"A survival curve needs at least {FEWEST_PATIENTS} patients in its stratum. Refit "
            "with larger strata, or with none."
        )
    reach = times * (1 + TIE_TOLERANCE)
    n_events = np.searchsorted(risk.time[own], reach, side="right")
    table = np.empty((len(x), len(times), len(COLUMNS)))
    table[:, n_events == 0] = [1, 0, 1, 1]
    for count in np.unique(n_events[n_events > 0]):
        base = fit._baseline(own & (np.cumsum(own) <= count))
        log_hazard, variance, df = fit._log_hazard(base, x, n_patients)
        std_error = np.sqrt(np.maximum(variance, 0))
        margin = critical_value(df, alpha) * std_error
        with np.errstate(over="ignore"):
            hazards = np.exp([log_hazard, log_hazard + margin, log_hazard - margin])
        estimate, low, high = np.exp(-hazards)
        slope = np.exp(log_hazard - hazards[0])
        table[:, n_events == count] = np.array([estimate, slope * std_error, low, high]).T[:, None]
    table[:, times * (1 - TIE_TOLERANCE) > risk.times[risk.stop[members].max()]] = np.nan
    return table


def _strata(fit: "CoxFit", data: pd.DataFrame) -> Codes:
    """The stratum of each new row, or -1 where a label is blank."""
    strata, fitted = fit._study.strata, fit._study.risk.row_stratum
    if not strata:
        return np.zeros(len(data), np.intp)
    new = [recode(find(data, name), labels) for name, labels in strata.items()]
    n_strata = int(fitted.max()) + 1
    known = [group_values(labels.codes, fitted, n_strata) for labels in strata.values()]
    wanted = pd.MultiIndex.from_arrays([labels.codes for labels in new])
    stratum = pd.MultiIndex.from_arrays(known).get_indexer(wanted)
    if (unseen := (stratum < 0) & ~np.any([missing(labels) for labels in new], axis=0)).any():
        raise DataError(
            f"No fitted row has the combination of {listing(strata)} in rows "
            f"{listing(data.index[unseen])}, so it has no baseline hazard. Leave those rows out."
        )
    return stratum


def _default_times(fit: "CoxFit", strata: Codes) -> Floats:
    risk = fit._study.risk
    times = np.unique(risk.time[np.isin(risk.stratum, strata)])
    if len(times) > MOST_DEFAULT_TIMES:
        times = times[np.linspace(0, len(times) - 1, MOST_DEFAULT_TIMES).round().astype(int)]
    end = risk.times[risk.stop[np.isin(risk.row_stratum, strata)].max(initial=0)]
    return np.unique([0.0, *times, end])


def _read_times(times: Any) -> Floats:
    values = as_numbers(pd.Series(np.ravel(times), name="times")).astype(float)
    if len(values) == 0 or not (values >= 0).all():
        raise DataError("times= needs one or more times, none of them negative or missing.")
    return values
