"""From a formula and a DataFrame to checked arrays.

This is the only place that drops incomplete rows, with one mask for everything that a model uses.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from . import columns as read
from .arrays import Codes, Floats, Mask, n_distinct
from .basis import constant_within, orthonormalise
from .columns import Column, Labels
from .errors import DataError, counted, listing, warn
from .formula import Encoder, Terms, split
from .grouping import Groups, read_patients, read_sides

FEWEST_PATIENTS = 3
OFFSET = "(offset)"

Outcome = Literal["continuous", "binary", "count"]
Reader = Callable[[pd.Series], Column]
Extra = tuple[str | None, Reader] | tuple[str | None, Reader, str]


class Design:
    """The rows that a model uses, as arrays.

    Parameters
    ----------
    formula, data, patient, eye
        As the model functions take them. ``patient=None`` makes the rows independent.
    outcome
        What the outcome must be.
    extra
        Further columns, as ``{key: (column name, reader)}`` with a reader from `columns`. They
        share the row mask and appear in the attribute `extra`. A name of None is skipped. Messages
        take the key for the user's keyword, unless a third item gives that keyword.
    also
        Further terms whose columns share the row mask; `encode` then builds their matrix.
    offset
        A column, an expression such as ``"np.log(years)"``, or one value a row.
    absorb_intercept
        Code factors as if there were an intercept, then leave it out, as Cox models do.

    Attributes
    ----------
    y, offset : (n,)
    x : (n, p), with columns `names`
    basis : (n, p)
        ``x @ to_terms`` (centred, if the intercept is absorbed), with orthonormal columns times
        sqrt(n). Estimators fit this; `to_terms` maps their coefficients back.
    absorbed : 1 if the encoder's first column, the intercept, is left out of `x`, and otherwise 0
    groups : Groups
    kept : Boolean, one for each row of the input
    index : the input's index at the kept rows
    event : how a binary outcome spells its event, or None
    """

    def __init__(
        self,
        formula: str,
        data: pd.DataFrame,
        *,
        patient: str | None,
        eye: str | None,
        outcome: Outcome = "continuous",
        extra: Mapping[str, Extra] | None = None,
        also: Sequence[Terms] = (),
        offset: Any = None,
        absorb_intercept: bool = False,
    ) -> None:
        read.require_frame(data)
        response, predictors = split(formula)
        self.formula, self.outcome = formula, response.text
        self.patient_column, self.eye_column = patient, eye
        if len(data) == 0:
            raise DataError("The data have no rows. Check any filter that you applied.")
        if patient is not None and patient == eye:
            raise DataError("patient= and eye= name the same column. Name two, or use eye=None.")
        patients, sides = read_patients(data, patient), read_sides(data, eye)
        named = {key: wanted for key, wanted in (extra or {}).items() if wanted[0] is not None}
        extras = {key: _read_extra(data, key, *wanted) for key, wanted in named.items()}

        columns: dict[str, Column] = {} if sides is None else {str(eye): sides}
        if response.plain:
            if self.outcome in predictors.plain:
                raise DataError(f"{self.outcome!r} is on both sides of the formula. Remove one.")
            reader = read.as_events if outcome == "binary" else read.as_numbers
            columns[self.outcome] = reader(read.find(data, self.outcome))
        offset_terms = _offset_terms(offset, data, columns)
        for terms in (predictors, *also, response, *offset_terms):
            self._read_variables(terms, data, columns)

        blanks = {name: read.missing(column) for name, column in columns.items()}
        blanks |= {str(named[key][0]): read.missing(column) for key, column in extras.items()}
        self.kept: Mask = ~np.logical_or.reduce(list(blanks.values()))
        self.n_dropped = len(data) - int(np.count_nonzero(self.kept))
        self.index = data.index
        if self.n_dropped:
            _report_dropped(blanks, self.kept, patients, sides)
            columns = {name: column[self.kept] for name, column in columns.items()}
            extras = {key: column[self.kept] for key, column in extras.items()}
            self.index = data.index[self.kept]
        self.columns = {name: _own(column) for name, column in columns.items()}
        self.extra: dict[str, Any] = {key: _own(column) for key, column in extras.items()}
        rows = self.kept if self.n_dropped else slice(None)
        self.groups = Groups(patients[rows], None if sides is None else sides[rows])
        self._require_patients(0)

        self.y = self._vector(response)
        self._check_outcome(outcome)
        self.event = None
        if outcome == "binary":
            self.event = read.event_word(data[self.outcome]) if response.plain else "True"
        self._offset = Encoder(offset_terms[0], self.columns, self.index) if offset_terms else None
        self.offset = self.offset_of(self.columns, self.index)
        self.encoder, x = self.encode(predictors)
        self._set_matrix(x, absorb_intercept)

    def _read_variables(self, terms: Terms, data: pd.DataFrame, into: dict[str, Column]) -> None:
        plain = terms.plain
        for name in terms.variables(data.columns):
            if name in into:
                continue
            series = read.find(data, name)
            if name == self.patient_column:
                into[name] = read.as_labels(series)
            else:
                into[name] = read.as_predictor(series, in_expression=name not in plain)

    def encode(self, terms: Terms) -> tuple[Encoder, Floats]:
        """The encoder and the matrix of some terms, on the kept rows."""
        encoder = Encoder(terms, self.columns, self.index)
        return encoder, encoder.matrix(self.columns, self.index)

    def _vector(self, terms: Terms) -> Floats:
        if terms.plain:
            return np.asarray(self.columns[terms.text], dtype=float)
        return Encoder(terms, self.columns, self.index).vector(self.columns, self.index)

    def _check_outcome(self, kind: Outcome) -> None:
        y = self.y
        if kind == "binary" and ((y != 0) & (y != 1)).any():
            read.as_events(pd.Series(y, self.index, name=self.outcome))
        if kind == "count" and (other := (y < 0) | (y != np.round(y))).any():
            raise DataError(
                f"{self.outcome!r} must hold counts, but is negative or fractional in rows "
                f"{listing(self.index[other])}. Model the count itself; for a rate, give the log "
                "of the time at risk as offset=."
            )
        if np.ptp(y) <= max(1e-13 * abs(y[0]), 1 / read.LARGEST):
            raise DataError(
                f"The outcome {self.outcome!r} is constant ({y[0]:g} in every row used), so there "
                "is nothing to explain. Check the column, and any filter that you applied."
            )

    def _set_matrix(self, x: Floats, absorb_intercept: bool) -> None:
        names = self.encoder.names
        self.absorbed = int(absorb_intercept)
        if absorb_intercept and names[:1] != ["Intercept"]:
            raise DataError("This model has no intercept to remove. Delete the '0 +' or '- 1'.")
        if len(names) == self.absorbed:
            raise DataError(f"The formula {self.formula!r} has no predictors. Add one.")
        if len(x) <= len(names):
            raise DataError(
                f"Too few patients: {counted(self.groups.n_patients, 'patient')} with "
                f"{counted(len(x), 'row')} cannot support {len(names)} coefficients. Remove terms."
            )
        basis, to_terms = orthonormalise(x, names)
        if self.groups.n_patients <= len(names):
            # Directions that never vary within a patient have only the patients to rest on.
            self._require_patients(constant_within(basis, self.groups.patient).shape[1])
        used = slice(self.absorbed, None)
        self.names, self.x = names[used], x[:, used]
        self.basis, self.to_terms = basis[:, used], to_terms[used, used]

    def _require_patients(self, patient_level_terms: int) -> None:
        needed = max(FEWEST_PATIENTS, patient_level_terms + 1)
        if self.groups.n_patients < needed:
            raise DataError(
                f"Too few patients: the model needs at least {needed}, and column "
                f"{self.patient_column!r} gives {self.groups.n_patients}. Check that it identifies "
                "patients; otherwise add patients, or remove patient-level terms."
            )

    def subset(
        self, rows: Codes, y: Floats | None = None, offset: Floats | None = None
    ) -> "Design":
        """Some rows, perhaps with a new outcome. The terms keep their coding, so their meaning."""
        part, sides = copy(self), self.groups.sides
        vars(part).pop("frame", None)
        part.index, part.kept = self.index[rows], np.zeros_like(self.kept)
        part.kept[np.flatnonzero(self.kept)[rows]] = True
        part.columns = {name: read.take(column, rows) for name, column in self.columns.items()}
        part.extra = {key: read.take(column, rows) for key, column in self.extra.items()}
        part.groups = Groups(self.groups.patients[rows], None if sides is None else sides[rows])
        part.y = self.y[rows] if y is None else y
        part.offset = self.offset[rows] if offset is None else offset
        part._require_patients(0)
        part._check_outcome("continuous")
        x = np.hstack([np.ones((len(rows), self.absorbed)), self.x[rows]])
        part._set_matrix(x, bool(self.absorbed))
        return part

    def rows_where(self, mask: Mask) -> str:
        """Name some of the kept rows by the input's index, for a message."""
        return read.rows_where(pd.Series(mask, self.index), mask)

    @property
    def lacks_eye_column(self) -> bool:
        """Whether a patient has over two rows, and neither a column nor ``eye=None`` says why."""
        groups = self.groups
        return groups.sides is None and self.eye_column is not None and not groups.rows_are_eyes

    def require_eye_column(self, for_visits: str = "") -> None:
        """`for_visits` says what else the model needs if the rows are repeated visits."""
        if self.lacks_eye_column:
            raise DataError(
                "Some patients have more than two rows, and there is no column 'eye'. Name the "
                "column that tells the eyes apart with eye=, or say eye=None if the rows have no "
                "eye level." + (f" For repeated visits also {for_visits}." if for_visits else "")
            )

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The formula's columns at the kept rows."""
        return read.to_frame(self.columns, self.index)

    @property
    def offset_variables(self) -> list[str]:
        return self._offset.variables if self._offset else []

    @property
    def offset_text(self) -> str | None:
        """The offset as it was written, or `OFFSET` if it was given as values."""
        if self._offset is None:
            return None
        return re.sub(r"^0 \+ (?:I\((.*)\)|`(.*)`)$", r"\1\2", self._offset.terms.text)

    @property
    def variables(self) -> list[str]:
        """The columns that the predictors and the offset need from new data."""
        return list(dict.fromkeys(self.encoder.variables + self.offset_variables))

    def matrix_of(self, columns: dict[str, Column], index: pd.Index) -> Floats:
        """The model matrix of new rows."""
        return self.encoder.matrix(columns, index)[:, self.absorbed :]

    def offset_of(self, columns: dict[str, Column], index: pd.Index) -> Floats:
        return self._offset.vector(columns, index) if self._offset else np.zeros(len(index))

    def read_like(self, name: str, series: pd.Series) -> Column:
        """Read a column of new data as the fitted column was read, with the same levels."""
        fitted = self.columns[name]
        if not isinstance(fitted, Labels):
            return read.as_numbers(series)
        return read.recode(series, fitted, any_case=name == self.eye_column)

    def read_new(self, data: pd.DataFrame, names: Sequence[str]) -> tuple[dict[str, Column], Mask]:
        """Read new data. Returns the named columns at the complete rows, and those rows."""
        read.require_frame(data)
        if OFFSET in names:
            raise DataError(
                "The offset was given as values, so new rows have none. Refit with offset= "
                "naming a column."
            )
        columns = {name: self.read_like(name, read.find(data, name)) for name in names}
        complete = np.ones(len(data), bool)
        for column in columns.values():
            complete &= ~read.missing(column)
        if not complete.any():
            raise DataError(f"No row of the new data has all of {listing(names)}. Fill them in.")
        return {name: read.take(column, complete) for name, column in columns.items()}, complete


def _read_extra(
    data: pd.DataFrame, key: str, name: str | None, reader: Reader, keyword: str | None = None
) -> Column:
    return reader(read.find(data, name, keyword or key))


def _own(column: Column) -> Column:
    """A copy, which later edits to the caller's frame cannot reach, without unused levels."""
    return column[:] if isinstance(column, Labels) else column.copy()


def _offset_terms(offset: Any, data: pd.DataFrame, columns: dict[str, Column]) -> list[Terms]:
    if offset is None:
        return []
    if isinstance(offset, str):
        if offset not in data.columns:
            return [Terms.of(f"0 + I({offset})")]
        columns[offset] = read.as_numbers(read.find(data, offset))
        return [Terms.of(f"0 + `{offset}`")]
    aligned = not isinstance(offset, pd.Series) or offset.index.equals(data.index)
    if np.shape(offset) != (len(data),) or not aligned:
        raise DataError("offset= needs one value for each row, in order. Better, name a column.")
    columns[OFFSET] = read.as_numbers(pd.Series(np.asarray(offset), data.index, name="offset"))
    return [Terms.of(f"0 + `{OFFSET}`")]


def _report_dropped(
    blanks: dict[str, Mask], kept: Mask, patients: Labels, sides: Labels | None
) -> None:
    causes = ", ".join(
        f"{name!r} ({blank.sum():,})" for name, blank in blanks.items() if blank.any()
    )
    if not kept.any():
        raise DataError(
            f"No row is complete: values are missing in {causes}. Leave out the emptiest column."
        )
    after = Groups(patients[kept], None if sides is None else sides[kept])
    lost = counted(n_distinct(patients.codes) - after.n_patients, "patient")
    if sides is not None:
        known = ~read.missing(sides)
        n_eyes = Groups(patients[known], sides[known]).n_eyes
        lost = f"{counted(n_eyes - after.n_eyes, 'eye')} and {lost}"
    warn(
        f"Dropped {counted(int((~kept).sum()), 'incomplete row')} of {len(kept):,}, losing "
        f"{lost} entirely. Values are missing in {causes}."
    )
