"""Table 1: who was studied, with each patient counted once and each eye counted once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .characteristics import MOST_CATEGORIES, Characteristic, Study, reason_to_omit
from .columns import find, require_frame
from .display import decimals_for, typeset
from .errors import DataError, check_choice, counted
from .tables import TextTable, inert

NOTHING = "–"
_COUNTS = {"patient": "Patients, n", "eye": "Eyes, n", "visit": "Visits, n"}


def describe(
    data: pd.DataFrame,
    columns: Sequence[str] | Mapping[str, str] | None = None,
    *,
    by: str | None = None,
    patient: str = "patient",
    eye: str | None = "eye",
    time: str | None = None,
    median: Sequence[str] = (),
    categorical: Sequence[str] = (),
    levels: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Make a Table 1 that counts patient-level variables by patient and eye-level ones by eye.

    A variable is patient-level if fellow eyes always share its value; age always is. Identifiers,
    dates and free text are never listed.

    Parameters
    ----------
    data : DataFrame
        One row for each eye, or for each eye and visit.
    columns : list or dict, optional
        The variables, in order, or a mapping from each to its label, as in
        ``{"age": "Age (years)"}``. By default, all that can be summarised.
    by : str, optional
        A column of groups. A patient with eyes in two groups counts in both, and once in "All".
    patient, eye : str
        The columns that identify patients and eyes. ``eye=None`` says there is no eye level.
    time : str, optional
        The column that orders repeated visits. With it, a variable that changes is taken at the
        first visit. Without it, numbers are averaged within each eye, and labels counted by visit.
    median : list
        Variables to give as median (quartiles), and not as mean (SD).
    categorical : list
        Numeric variables to count as labels, such as a grade from 0 to 3.
    levels : dict, optional
        "patient" or "eye" for any variable whose level the data do not show rightly.

    Returns
    -------
    DataFrame
        Text, ready to copy into Word or to save with ``to_csv``, ``to_html`` or ``to_excel``.
        Percentages are of those with a value. ``attrs["notes"]`` holds the footnotes.

    Examples
    --------
    >>> import eyelab as el
    >>> el.describe(el.load("wesdr"), {"sbp": "SBP", "iop": "IOP"})
                             All
    Patients, n              720
    SBP, mean (SD)  121.8 (18.5)
    Eyes, n                1,440
    IOP, mean (SD)    16.0 (3.5)
    """
    require_frame(data)
    labels = dict(columns) if isinstance(columns, Mapping) else {c: c for c in _listed(columns)}
    median, categorical, levels = _listed(median), _listed(categorical), dict(levels or {})
    for name in [*labels, *median, *categorical, *levels, *filter(None, [by, time])]:
        find(data, name)
    for level in levels.values():
        check_choice("levels", level, ["patient", "eye"])

    study = Study(data, patient, eye, time)
    omitted: dict[str, list[str]] = {}
    if columns is None:
        for name in (name for name in data if name not in (patient, eye, by, time)):
            if reason := reason_to_omit(study, name, asked=False):
                omitted.setdefault(reason, []).append(str(name))
            else:
                labels[name] = name
    for name in [*filter(None, [by]), *(labels if columns is not None else [])]:
        if reason := reason_to_omit(study, name, asked=True):
            raise DataError(
                f"Column {name!r} holds {reason}, so it cannot go in a Table 1. "
                "Leave it out, or recode it first."
            )

    variables = [
        study.characteristic(c, levels.get(c), c in categorical) for c in labels if c != by
    ]
    groups = _groups(study, by, labels, levels)
    # With no sides and no time, a patient's rows may be eyes or visits.
    counts = _COUNTS if "eye" in study.levels or time else _COUNTS | {"visit": "Observations, n"}
    lines: list[tuple[str, list[str]]] = []
    for level in study.levels:
        firsts = [study.first(level, group) for group in groups.values()]
        lines.append((counts[level], [f"{len(first):,}" for first in firsts]))
        for variable in (v for v in variables if v.level == level):
            label = inert(labels[variable.name]) + variable.qualifier
            samples = list(map(variable.values, groups.values(), firsts))
            lines += _summary(variable, label, samples, variable.name in median)

    table = TextTable([cells for _, cells in lines], [label for label, _ in lines], list(groups))
    table.attrs = {"corner": "Characteristic", "blocks": list(counts.values())}
    table.attrs["notes"] = [
        *_footnotes(study, variables, list(groups.values())[1:]),
        *(f"Left out as {reason}: {', '.join(names)}." for reason, names in omitted.items()),
    ]
    return table


def _listed(names: Any) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _groups(
    study: Study, by: str | None, labels: dict[str, str], levels: dict[str, str]
) -> dict[str, np.ndarray]:
    """The rows under each of the table's headings."""
    groups = {"All": np.ones(len(study.data), dtype=bool)}
    if by is None:
        return groups
    variable = study.characteristic(by, levels.get(by), categorical=True)
    if len(variable.categories) > MOST_CATEGORIES:
        raise DataError(f"by={by!r} makes more than {MOST_CATEGORIES} groups. Combine some first.")
    codes, heading = variable.on_rows(), inert(labels.get(by, by))
    for code, category in enumerate(variable.categories):
        groups[f"{heading}: {category}"] = codes == code
    if np.isnan(codes).any():
        groups[f"{heading} not recorded"] = np.isnan(codes)
    return groups


def _summary(
    variable: Characteristic, label: str, samples: list[np.ndarray], as_median: bool
) -> Iterator[tuple[str, list[str]]]:
    """The lines for one variable, from its values in each group."""
    known = [sample[~np.isnan(sample)] for sample in samples]
    if as_median and variable.categories:
        raise DataError(f"{variable.name!r} holds categories, and has no median. Leave it out.")
    if variable.categories == ["0", "1"] or variable.categories == ["False", "True"]:
        yield f"{label}, n (%)", [_share(sample == 1) for sample in known]
    elif variable.categories:
        for code, category in enumerate(variable.categories):
            yield f"{label}: {category}, n (%)", [_share(sample == code) for sample in known]
    elif len(known[0]):
        # Enough decimals for two significant figures of the spread, and never fewer than one.
        spread = np.ptp(known[0]) and known[0].std()
        places = max(1, decimals_for(spread or abs(known[0][0]) or 1))
        if as_median:
            yield f"{label}, median (quartiles)", [_median(sample, places) for sample in known]
        else:
            yield f"{label}, mean (SD)", [_mean(sample, places) for sample in known]
    if any(np.isnan(sample).any() for sample in samples):
        yield f"{label}, missing, n", [f"{np.isnan(sample).sum():,}" for sample in samples]


def _number(value: float, places: int) -> str:
    return typeset(value, f",.{places}f")


def _share(hits: np.ndarray) -> str:
    return f"{hits.sum():,} ({100 * hits.mean():.1f}%)" if len(hits) else NOTHING


def _mean(sample: np.ndarray, places: int) -> str:
    sd = _number(sample.std(ddof=1), places) if len(sample) > 1 else NOTHING
    return f"{_number(sample.mean(), places)} ({sd})" if len(sample) else NOTHING


def _median(sample: np.ndarray, places: int) -> str:
    if not len(sample):
        return NOTHING
    middle, low, high = (_number(q, places) for q in np.quantile(sample, [0.5, 0.25, 0.75]))
    return f"{middle} ({low} to {high})"


def _footnotes(
    study: Study, variables: list[Characteristic], groups: list[np.ndarray]
) -> Iterator[str]:
    for level in [level for level in study.levels if level != "visit" and groups]:
        units = np.concatenate([study.units[level][study.first(level, g)] for g in groups])
        if shared := int((np.bincount(units) > 1).sum()):
            yield f"In more than one group, and counted in each: {counted(shared, level)}."
    if study.time is None and any(v.changes for v in variables):
        yield "For values at the first visit, give time=."
    for variable in (v for v in variables if v.disagreements):
        handling = "counted by eye" if variable.level == "eye" else "averaged over their eyes"
        yield (
            f"{variable.name} differs between the eyes of "
            f"{counted(variable.disagreements, 'patient')}, and is {handling} (see levels=)."
        )
