"""Set up a GEE's working correlation from the eye and time columns, and label its estimate."""

import numpy as np
import pandas as pd

from ..arrays import Codes, renumber
from ..columns import Labels, to_labels
from ..design import Design
from ..errors import DataError, listing
from ..grouping import MOST_CELLS
from ..models.working import Autoregressive, Exchangeable, Independence, Unstructured

MOST_AR1_ROWS = 200
# With fewer patients than these, the weights are too noisy for robust errors to allow for.
PATIENTS_PER_CORRELATION, FEWEST_PAIRS, FEWEST_PAIRS_ON_AVERAGE = 3, 3, 12
SIMPLER = 'Use correlation="independence" or "exchangeable": the robust errors hold with either.'


def working_structure(design: Design, correlation: str, time: str | None) -> Independence:
    groups, times = design.groups, _times(design)
    keyed = correlation in ("ar1", "unstructured")
    if time is None and (correlation == "ar1" or (keyed and groups.repeated)):
        raise DataError(
            f"correlation={correlation!r} needs to know which row is which. Name the column of "
            f"visits or times with time=, and that of eyes with eye=. {SIMPLER}"
        )
    if times is not None and (twice := groups.duplicates(times)).any():
        remedy = "" if groups.sides else " If they are fellow eyes, name that column with eye=."
        raise DataError(
            f"Rows {listing(design.index[twice], 6)} repeat an eye at one value of {time!r}. "
            f"Remove the duplicates, or correct the eye or the time.{remedy}"
        )
    if correlation == "independence" or groups.n_patients == len(design.y):
        return Independence(groups.patient)
    if correlation == "exchangeable":
        return Exchangeable(groups.patient)
    cell = _cells(design, times)[0]
    return _autoregressive(design, cell) if correlation == "ar1" else _unstructured(design, cell)


def _times(design: Design) -> Labels | None:
    time = design.extra.get("time")
    return None if time is None else to_labels(time)


def _cells(design: Design, times: Labels | None) -> tuple[Codes, list[Labels]]:
    """Number the combinations of eye and time. Also returns each one's labels."""
    keys = [labels for labels in (design.groups.sides, times) if labels is not None]
    shape = [len(key.levels) for key in keys]
    cell, used = renumber(np.ravel_multi_index([k.codes for k in keys], shape), int(np.prod(shape)))
    codes = np.unravel_index(used, shape)
    return cell, [Labels(own, key.levels) for own, key in zip(codes, keys, strict=True)]


def _autoregressive(design: Design, cell: Codes) -> Autoregressive:
    groups = design.groups
    if not groups.repeated:
        raise DataError(f"AR(1) needs repeated visits, but every eye has one row. {SIMPLER}")
    if (most := int(groups.rows_per_patient.max())) > MOST_AR1_ROWS:
        raise DataError(
            f"AR(1) takes at most {MOST_AR1_ROWS} rows a patient, and one has {most:,}. {SIMPLER}"
        )
    return Autoregressive(groups.patient, groups.eye, design.extra["time"].astype(float), cell)


def _unstructured(design: Design, cell: Codes) -> Unstructured:
    n_cells, n_patients = int(cell.max()) + 1, design.groups.n_patients
    if n_cells > MOST_CELLS:
        raise DataError(
            f"An unstructured correlation takes at most {MOST_CELLS} combinations of eye and time, "
            f"and these data have {n_cells:,}. Give time= the visit number. {SIMPLER}"
        )
    working = Unstructured(design.groups.patient, cell)
    n_parameters, fewest = len(working.counts), int(working.counts.min())
    needed, average = PATIENTS_PER_CORRELATION * n_parameters, int(working.counts.mean())
    thin = fewest < FEWEST_PAIRS or average < FEWEST_PAIRS_ON_AVERAGE
    if n_patients < needed or (n_parameters > 1 and thin):
        raise DataError(
            f"Too many parameters: {n_parameters} unstructured correlations need {needed} "
            f"patients, with {FEWEST_PAIRS_ON_AVERAGE} for the average pair of visits and "
            f"{FEWEST_PAIRS} for the rarest. These data have {n_patients:,}, {average:,} and "
            f"{fewest:,}. {SIMPLER}"
        )
    return working


def correlations(design: Design, working: Independence, time: str | None) -> pd.Series:
    """The estimated parameters, named for the pairs of rows that they belong to."""
    names = ["any two rows of a patient" if design.groups.repeated else "fellow eyes"]
    if isinstance(working, Autoregressive):
        names = [f"one eye, {time} {working.step:.4g} apart"]
        names += ["fellow eyes, same time"] if working.fellow.any() else []
    elif isinstance(working, Unstructured):
        cells = cell_names(design, time)
        names = [f"{cells[a]} with {cells[b]}" for a, b in zip(*working.cell_pairs, strict=True)]
    values = dict(zip(names, working.parameters, strict=False))
    return pd.Series(values, dtype=float, name="working correlation")


def cell_names(design: Design, time: str | None) -> list[str]:
    """A name for each combination of eye and time, such as ``OD visit 2``."""
    times = _times(design)
    keys = _cells(design, times)[1]
    words = [
        [f"{v:g}" if isinstance(v, float) else str(v) for v in key.levels[key.codes].tolist()]
        for key in keys
    ]
    if times is not None:
        words[-1] = [f"{time} {word}" for word in words[-1]]
    return [" ".join(parts) for parts in zip(*words, strict=True)]


def labelled_rows(design: Design, time: str | None, patient: int) -> tuple[Codes, list[str]]:
    """One patient's rows, in order of eye and time, with their names."""
    rows = np.flatnonzero(design.groups.patient == patient)
    if time is None and (design.groups.repeated or design.groups.sides is None):
        return rows, [f"row {k + 1}" for k in range(len(rows))]
    cell, names = _cells(design, _times(design))[0][rows], cell_names(design, time)
    return rows[cell.argsort()], [names[k] for k in np.sort(cell)]
