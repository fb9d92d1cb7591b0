"""Which covariance the rows of a design can support, and each row's place in it."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Codes, Floats, neighbours
from ..columns import Labels, to_labels
from ..design import Design
from ..errors import DataError, counted, listing
from ..grouping import MOST_CELLS, nest
from ..models.gls import Axis
from ..models.gls_factors import (
    Autoregressive,
    Compound,
    ContinuousAutoregressive,
    Factor,
    Unstructured,
)

MOST_ROWS = 500  # Of one patient, whose covariance matrix is inverted whole.
SIMPLER = 'Use over_time="ar1" or "compound", or merge sparse visits.'


@dataclass(frozen=True)
class Layout:
    """The two factors of the covariance. A name is None where there is no such factor."""

    eyes: Axis
    times: Axis
    between_eyes: str | None
    over_time: str | None
    time_column: str | None = None
    visits: Labels | None = None
    step: float = 1.0  # The time that AR(1) counts as a lag of one.

    @property
    def remedy(self) -> str:
        """What to do when the covariance has too many parameters."""
        simpler = ['covariance="compound"'] if self.between_eyes == "unstructured" else []
        simpler += ['over_time="ar1"'] if self.over_time == "unstructured" else []
        return f"Use {' or '.join([*simpler, 'el.mixed'])}, remove terms, or add patients."


def lay_out(design: Design, covariance: str, time: str | None, over_time: str | None) -> Layout:
    """Check the rows against the covariance that was asked for."""
    groups = design.groups
    nothing = Axis(Unstructured(1), np.zeros(len(design.y), np.intp), np.zeros(1, np.intp))
    if groups.rows_per_patient.max() == 1:
        raise DataError(
            f"Every patient in column {design.patient_column!r} has one row, so there is no "
            "correlation to model. Check the IDs; for independent rows, use statsmodels' ols."
        )
    if time is None:
        _require_one_visit(design, covariance)
        _require_few_rows(design)
        return Layout(_eye_axis(design, covariance), nothing, covariance, None)

    visits = to_labels(design.extra["time"])
    _require_visits(design, time, visits)
    # With one eye a patient, nothing can be learnt about how fellow eyes are related.
    paired = groups.n_eyes > groups.n_patients
    if over_time == "unstructured":
        _require_support(design, time, visits, 1 + paired)
    _require_few_rows(design)
    eyes = _eye_axis(design, covariance) if paired else nothing
    step = 1.0
    if over_time == "ar1":
        times, step = _autoregressive_axis(design, visits)
    elif over_time == "compound":
        # Only whether two visits are the same matters, so patients can share a pattern.
        visit, owner = nest(groups.patient, groups.n_patients, visits)
        times = _compound_axis(_place(owner)[visit])
    else:
        k = len(visits.levels)
        times = Axis(Unstructured(k), visits.codes, np.arange(k))
    return Layout(eyes, times, covariance if paired else None, over_time, time, visits, step)


def _place(owner: Codes) -> Codes:
    """Number the items of each owner 0, 1, ..."""
    order, sizes = np.argsort(owner, kind="stable"), np.bincount(owner)
    place = np.empty_like(owner)
    place[order] = np.arange(len(owner)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return place


def _compound_axis(place: Codes) -> Axis:
    k = int(place.max()) + 1
    return Axis(Compound(k), place, np.arange(k))


def _eye_axis(design: Design, covariance: str) -> Axis:
    groups = design.groups
    if groups.sides is None:
        return _compound_axis(_place(groups.patient))
    if covariance == "compound":
        return _compound_axis(_place(groups.patient_of_eye)[groups.eye])
    if len(groups.sides.levels) > 2:
        raise DataError(
            f"An unstructured covariance needs the same two eye labels in every patient, but "
            f"{design.eye_column!r} has {listing(groups.sides.levels)}. Spell them alike, as OD "
            'and OS, or use covariance="compound".'
        )
    return Axis(Unstructured(2), groups.sides.codes, np.arange(2))


def _autoregressive_axis(design: Design, visits: Labels) -> tuple[Axis, float]:
    """Count time in steps of a short, usual gap between visits, from each patient's first."""
    groups = design.groups
    time: Floats = visits.levels.astype(float)[visits.codes]
    before, after = neighbours(time, groups.eye)
    step = float(np.quantile(time[after] - time[before], 0.25, method="lower"))
    origin = np.full(groups.n_patients, np.inf)
    np.minimum.at(origin, groups.patient, time)
    steps = (time - origin[groups.patient]) / step
    factor: Factor = ContinuousAutoregressive()
    whole = np.round(steps)
    if np.abs(steps - whole).max() < 1e-6 and (whole[after] > whole[before]).all():
        factor, steps = Autoregressive(), whole
    positions, code = np.unique(steps, return_inverse=True)
    return Axis(factor, code, positions), step


def _require_one_visit(design: Design, covariance: str) -> None:
    groups = design.groups
    visits = 'give time= and over_time="ar1", "compound" or "unstructured"'
    if groups.sides is not None and groups.repeated:
        rows = listing(design.index[groups.duplicates()])
        raise DataError(
            f"Some eyes have several rows (such as rows {rows}). If these are repeated visits, "
            f"{visits}. If they are duplicated rows, remove them."
        )
    design.require_eye_column(visits)
    if groups.sides is None and covariance == "unstructured":
        raise DataError(
            "An unstructured covariance gives each eye its own variance, so it needs eye= to name "
            'the column that tells them apart. Without one use covariance="compound"; for '
            f"repeated visits {visits}."
        )


def _require_visits(design: Design, time: str, visits: Labels) -> None:
    groups = design.groups
    if (twice := groups.duplicates(visits)).any():
        first = twice.argmax()
        same = (groups.eye == groups.eye[first]) & (visits.codes == visits.codes[first])
        unit, remedy = "eye", ""
        if groups.sides is None:
            unit, remedy = "patient", "If they are fellow eyes, name the eye column with eye=. "
        raise DataError(
            f"Rows {listing(design.index[same])} are for one {unit} at the same {time!r} "
            f"({counted(int(twice.sum()), 'such row')} in all). {remedy}Remove duplicated rows; "
            "if a test was repeated, average the repeats or use el.mixed."
        )
    if not groups.repeated:
        raise DataError(
            f"No eye has more than one {time!r}, so there is no correlation over time to model. "
            "Leave out time= and over_time=."
        )


def _require_few_rows(design: Design) -> None:
    if (most := design.groups.rows_per_patient.max()) > MOST_ROWS:
        raise DataError(
            f"One patient has {most:,} rows, and the limit for gls is {MOST_ROWS}. Check the "
            "patient IDs; for long series use el.mixed, or average within periods."
        )


def _require_support(design: Design, time: str, visits: Labels, n_sides: int) -> None:
    """An unstructured matrix needs few visits, more patients than cells, and no empty entry."""
    groups, k = design.groups, len(visits.levels)
    cells = f"{counted(n_sides, 'eye')} at {k:,} values of {time!r}"
    if n_sides * k > MOST_CELLS:
        raise DataError(
            f"An unstructured covariance over {cells} has {n_sides * k:,} cells, and the limit is "
            f'{MOST_CELLS}. Give time= a column of visit numbers, or use over_time="ar1".'
        )
    if groups.n_patients <= n_sides * k:
        raise DataError(
            f"Too many covariance parameters: an unstructured covariance over {cells} needs more "
            f"than {n_sides * k} patients, and there are {groups.n_patients}. {SIMPLER}"
        )
    seen = np.zeros((groups.n_patients, k))
    seen[groups.patient, visits.codes] = 1
    together = seen.T @ seen
    if together.min() < 3:
        rarest = together.diagonal().argmin()
        pair = np.unravel_index(together.argmin(), together.shape)
        which = np.unique([rarest] if together[rarest, rarest] < 3 else pair)
        raise DataError(
            f"Too many covariance parameters: an unstructured covariance needs at least 3 patients "
            f"at every visit and pair of visits, but {time!r} "
            f"{' with '.join(listing([v]) for v in visits.levels[which])} has "
            f"{together[which[0], which[-1]]:.0f}. {SIMPLER}"
        )
