"""From one long table of visits to the joint model's arrays.

The hazard needs the marker between visits and after the last, so the marker's formula is evaluated
afresh at other times. That is why time is the only predictor that may change within an eye.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import basis_spline, stateful_transform

from .. import columns as read
from ..arrays import Codes, Floats, group_sums, group_values
from ..columns import Column, Labels
from ..design import Design
from ..errors import DataError
from ..models.joint_baseline import Baseline, Piecewise, Weibull
from ..models.joint_likelihood import Eyes, Layout
from .gaussian import GaussianProblem
from .linear_mixed import RandomColumns


@stateful_transform
def _extended_spline(x: Any, *args: Any, _state: dict[str, Any], **options: Any) -> Any:
    """Follow-up outlasts the last visit, where formulaic's ``bs`` would refuse to go."""
    return basis_spline(x, *args, _state=_state, **({"extrapolation": "extend"} | options))


@dataclass(frozen=True)
class Records:
    """What is known of some eyes, apart from how long they were followed."""

    columns: dict[str, Column]  # One row an eye.
    covariates: Floats  # In the hazard's basis, intercept first, (n, h)
    gram: Floats
    visits: Floats

    def __getitem__(self, rows: Codes) -> "Records":
        columns = {name: read.take(column, rows) for name, column in self.columns.items()}
        return Records(columns, self.covariates[rows], self.gram[rows], self.visits[rows])


class JointData:
    """Both designs, in units that make the estimator blind to the user's own.

    The marker is measured from its mean, in SDs about its least-squares fit, and time in units of
    the longest follow-up.
    """

    def __init__(
        self, marker: Design, hazard: Design, random: RandomColumns, time: str, baseline: Baseline
    ) -> None:
        self.marker, self.hazard, self.random = marker, hazard, random
        self.time, self.baseline = time, baseline
        for encoder in (marker.encoder, *random.encoders):
            encoder.require_row_by_row()
            encoder.context = {"bs": _extended_spline}
        problem = GaussianProblem(marker, reml=False)
        self.least_squares, self.scale = problem.least_squares, problem.scale
        self.centre, self.longest = float(marker.y.mean()), float(hazard.y.max())
        self.residuals = problem.data[-1]
        self.layout = Layout(
            len(marker.names), random.z.shape[1], len(hazard.names) + baseline.size
        )
        self.variables = list(dict.fromkeys([time, *marker.variables, *random.variables]))

        groups = marker.groups
        one_row = group_values(np.arange(len(marker.y)), groups.eye, groups.n_eyes)
        self.records = Records(
            {name: read.take(marker.columns[name], one_row) for name in self.variables},
            hazard.basis,
            *cross_products(marker.basis, random.z, self.residuals, groups.eye),
        )

    def at(self, columns: dict[str, Column], index: pd.Index) -> tuple[Floats, Floats, Floats]:
        """The marker's offset (rows,), x (rows, p) and z (rows, q) at some rows."""
        x = self.marker.matrix_of(columns, index) @ self.marker.to_terms
        offset = (x @ self.least_squares - self.centre) / self.scale
        return offset, x, self.random.at(columns, index)

    def over(self, records: Records, times: Floats) -> tuple[Floats, Floats, Floats]:
        """The same at each eye's own times (n, K), as (n, K), (n, p, K) and (n, q, K)."""
        eye = np.repeat(np.arange(len(times)), times.shape[1])
        columns = {name: read.take(column, eye) for name, column in records.columns.items()}
        try:
            offset, x, z = self.at(columns | {self.time: times.ravel()}, pd.RangeIndex(times.size))
        except DataError:
            raise DataError(
                f"The marker's formula cannot be computed at every {self.time!r} from 0 to the end "
                "of follow-up, as the hazard needs. Treat time as a number, not as a factor: use "
                f"a line, a polynomial, a hinge or a spline such as bs({self.time}, df=3)."
            ) from None
        x, z = (np.ascontiguousarray(m.reshape(*times.shape, -1).mT) for m in (x, z))
        return offset.reshape(times.shape), x, z

    def eyes(self, records: Records, end: Floats, event: Floats, n_times: int) -> Eyes:
        """The likelihood's arrays, for eyes followed until `end`."""
        times, weight = self.baseline.grid(end / self.longest, n_times)
        times = np.column_stack([times, end / self.longest])
        weight = np.column_stack([weight, np.zeros(len(end))])
        covariates = np.repeat(records.covariates[..., None], times.shape[1], axis=2)
        f = np.concatenate([covariates, self.baseline.columns(times)], axis=1)
        path = self.over(records, np.minimum(times * self.longest, end[:, None]))
        return Eyes(records.gram, records.visits, event, weight, *path, f)


def cross_products(x: Floats, z: Floats, y: Floats, eye: Codes) -> tuple[Floats, Floats]:
    """Each eye's cross-products of [x, z, y], and its number of visits."""
    columns, visits = np.vstack([x.T, z.T, y]), np.bincount(eye)
    gram = np.array([group_sums(columns, eye, len(visits), column) for column in columns])
    return np.ascontiguousarray(gram.T), visits.astype(float)


def changes_within(column: Column, eye: Codes) -> np.ndarray:
    """Mark the rows of the eyes in which a column takes more than one value."""
    values = (column.codes if isinstance(column, Labels) else column).astype(float)
    differs = np.abs(values - group_values(values, eye, int(eye.max()) + 1)[eye])
    return np.bincount(eye, differs > 1e-9 * np.ptp(values))[eye] > 0


def choose_baseline(name: str, cuts: object, follow_up: Floats, event: Floats) -> Baseline:
    """The baseline, with time in units of the longest follow-up."""
    longest = follow_up.max()
    if name == "weibull":
        if cuts is not None:
            raise DataError('cuts= belongs to baseline="piecewise". Give both, or neither.')
        return Weibull()
    event_times = follow_up[event == 1] / longest
    if cuts is None:
        return Piecewise.at_quantiles(event_times)
    times = np.asarray(pd.to_numeric(np.ravel(np.array(cuts, object)), errors="coerce"), float)
    if not (np.isfinite(times).all() and (np.diff(times, prepend=0) > 0).all()):
        raise DataError("cuts= takes increasing times above 0, such as [1, 2, 4].")
    baseline = Piecewise(times / longest)
    counts = np.bincount(baseline.piece(event_times), minlength=len(times) + 1)
    if not counts.all():
        start, stop = np.r_[0, times, np.inf][counts.argmin() :][:2]
        raise DataError(
            f"There are no events between {start:g} and {stop:g}, so the hazard there cannot be "
            "estimated. Remove a cut from cuts=."
        )
    return baseline
