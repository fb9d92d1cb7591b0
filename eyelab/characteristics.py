"""What a Table 1 counts for each column: patients, eyes or visits, and one value for each."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from . import columns as read
from .arrays import Codes, Floats, Mask, n_distinct, stable_order
from .errors import DataError
from .grouping import Groups, read_patients, read_sides
from .reading.cells import as_text
from .reading.names import identifies_people, snake
from .reading.numbers import is_number

MOST_CATEGORIES = 20
_AGE = re.compile(r"(baseline_)?age(_(y|yrs?|years|at_baseline))?")
# Looser than `identifies_people`, since a Table 1 lists columns that nobody asked for by name.
_PERSONAL = re.compile(
    r"(.*_)?(id|mrn|nhs|ssn|(sur|fore|first|last|full)?name|initials|dob|birth_?date|date|"
    r"(tele)?phone|mobile|e_?mail|address|post_?code|zip|notes?|comments?|remarks?)"
    r"(_(no|number|code|in_file|of_birth))?"
)


class Study:
    """The rows of a table, grouped into patients, eyes and visits."""

    def __init__(self, data: pd.DataFrame, patient: str, eye: str | None, time: str | None) -> None:
        if not len(data):
            raise DataError("The data have no rows. Check any filter that you applied.")
        sides = read_sides(data, eye)
        if sides is not None and (blank := read.missing(sides)).any():
            raise DataError(
                f"Column {eye!r} is missing in {read.rows_where(data[eye], blank)}, so eyes "
                "cannot be counted. Fill it in, or drop those rows."
            )
        groups = Groups(read_patients(data, patient), sides)
        self.data, self.patient_column, self.time = data, patient, time
        self.units = {"patient": groups.patient, "eye": groups.eye, "visit": np.arange(len(data))}
        self.levels = ["patient"] + ["eye"] * (sides is not None) + ["visit"] * groups.repeated
        self.patient_of_eye = groups.patient_of_eye
        self.when = np.zeros(len(data), np.intp) if time is None else self._rank_visits(time)
        self._in_order = stable_order(self.when)
        self._labels: dict[str, read.Labels] = {}

    def _rank_visits(self, time: str) -> Codes:
        column = read.find(self.data, time, "time")
        if column.dtype.kind != "M" and not getattr(column.dtype, "ordered", False):
            column = pd.Series(read.as_numbers(column))
        rank, times = pd.factorize(column, sort=True)
        rank = np.where(rank < 0, len(times), rank)
        eyes = self.units["eye"]
        earliest = rank == _within(np.fmin, rank.astype(float), eyes)[eyes]
        if (tied := earliest & (np.bincount(eyes, earliest)[eyes] > 1)).any():
            raise DataError(
                f"{time!r} does not show which of an eye's rows comes first "
                f"({read.rows_where(self.data[time], tied)}). Remove duplicates or fill it in."
            )
        return rank

    def labels(self, name: str) -> read.Labels:
        """A column as labels, unsorted. Matching text is slow, so it is done once."""
        if name not in self._labels:
            self._labels[name] = read.as_labels(read.find(self.data, name), sort=False)
        return self._labels[name]

    def first(self, level: str, group: Mask | None = None) -> Codes:
        """The earliest row of each patient, eye or visit in a group of rows."""
        rows = self._in_order if group is None else self._in_order.compress(group[self._in_order])
        earliest = np.full(len(self.data), len(rows))
        np.minimum.at(earliest, self.units[level][rows], np.arange(len(rows)))
        return rows[earliest.compress(earliest < len(rows))]

    def characteristic(self, name: str, level: str | None, categorical: bool) -> "Characteristic":
        """Read a column, and find its level unless that is given."""
        values, categories = _read(self, name, categorical)
        patients, eyes = self.units["patient"], self.units["eye"]
        changes = bool(_varies(values, eyes).any())
        found = Characteristic(self, name, "visit", values, categories, changes)
        if changes and categories and self.time is None:
            return found

        # Fellow eyes are compared at the same visit, since age grows but is still the patient's.
        of_eye = values if changes else _within(np.fmax, values, eyes)[eyes]
        if found.averaged:
            of_eye = _mean(values, eyes)[eyes]
        occasion = patients
        if changes and self.time is not None:
            occasion = pd.factorize(patients * (self.when.max() + 1) + self.when)[0]
        differ = _varies(of_eye, occasion)
        compared = _varies(np.where(np.isnan(of_eye), np.nan, eyes), occasion)
        # With no fellow eyes to compare, a value is never lent to an eye that lacks it.
        shared = not differ.any() and (
            compared.any() or len(self.patient_of_eye) <= patients.max() + 1
        )

        n_differ = n_distinct(patients[differ[occasion]])
        if level is None and not categories and _AGE.fullmatch(snake(name)):
            # Fellow eyes that joined a study at different times have different ages.
            level, found = "patient", replace(found, disagreements=n_differ)

        if "eye" in self.levels and (level == "eye" or (level is None and not shared)):
            rarely = level is None and differ.sum() <= 0.02 * compared.sum()
            rows = values if changes else of_eye
            return replace(found, level="eye", rows=rows, disagreements=n_differ if rarely else 0)
        if differ.any() and categories:
            where = read.rows_where(self.data[name], differ[occasion])
            raise DataError(f"{name!r} differs between a patient's eyes ({where}). Correct it.")
        rows = values if found.averaged else _mean(of_eye, occasion)[occasion]
        return replace(found, level="patient", rows=rows)


@dataclass(frozen=True)
class Characteristic:
    """One column of a study. `rows` holds numbers, or codes of `categories`; NaN is missing."""

    study: Study
    name: str
    level: str
    rows: Floats
    categories: list[str]
    changes: bool  # From one visit to another.
    disagreements: int = 0  # Patients whose eyes differ, where a reader would expect them not to.

    @property
    def averaged(self) -> bool:
        return self.changes and self.study.time is None and not self.categories

    @property
    def qualifier(self) -> str:
        if self.averaged:
            return f", each {self.level}'s average"
        return " at first visit" if self.changes and self.level != "visit" else ""

    def values(self, group: Mask, first: Codes) -> Floats:
        """One value for each patient, eye or visit in a group of rows, given its `first` rows."""
        if not self.averaged:
            return self.rows[first]
        units = self.study.units[self.level]
        return _mean(np.where(group, self.rows, np.nan), units)[units[first]]

    def on_rows(self) -> Floats:
        """The group of each row, when the table is split by this column."""
        if self.name == self.study.time:
            return self.rows
        return self.rows[self.study.first(self.level)][self.study.units[self.level]]


def _within(combine: np.ufunc, values: Floats, unit: Codes) -> Floats:
    """The least or greatest known value in each unit."""
    result = np.full(unit.max() + 1, np.nan)
    combine.at(result, unit, values)
    return result


def _varies(values: Floats, unit: Codes) -> Mask:
    low, high = _within(np.fmin, values, unit), _within(np.fmax, values, unit)
    return high - low > 1e-12 * np.abs(high)


def _mean(values: Floats, unit: Codes) -> Floats:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(unit, np.where(known, values, 0)) / np.bincount(unit, known)


def _holds_numbers(column: pd.Series) -> bool:
    numeric = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")
    return pd.api.types.infer_dtype(column) in numeric


def _read(study: Study, name: str, categorical: bool) -> tuple[Floats, list[str]]:
    """A column as numbers and no categories, or as codes and their categories."""
    column = read.find(study.data, name)
    if _holds_numbers(column):
        values = read.as_numbers(column).astype(float)
        known = values[~np.isnan(values)]
        if np.isin(known, [0, 1]).all() and len(known):
            flags = pd.api.types.infer_dtype(column) == "boolean"
            return values, ["False", "True"] if flags else ["0", "1"]
        if not (categorical or _is_personal(column.name)):
            return values, []
    labels = study.labels(name) if column.dtype == "category" else study.labels(name).in_order()
    codes = np.where(read.missing(labels), np.nan, labels.codes)
    return codes, [as_text(level) for level in labels.levels]


def _is_personal(name: object) -> bool:
    return identifies_people(snake(name)) or bool(_PERSONAL.fullmatch(snake(name)))


def reason_to_omit(study: Study, name: str, *, asked: bool) -> str | None:
    """Why a column has no place in a Table 1. One that was `asked` for gets more latitude."""
    column = read.find(study.data, name)
    identifiers = "identifiers or free text"
    if name == study.patient_column:
        return identifiers
    if pd.api.types.infer_dtype(column).startswith(("date", "time", "period")):
        return "dates"
    personal = _is_personal(name)
    if _holds_numbers(column) and not personal:
        return None

    labels = study.labels(name)
    known = ~read.missing(labels)
    n_labels = n_distinct(labels.codes[known])
    n_patients = n_distinct(study.units["patient"][known])
    if column.dtype == object and not personal and n_labels > 2:
        numeric = np.array([is_number(as_text(level)) for level in labels.levels])
        if not numeric.all() and numeric[labels.codes[known]].mean() >= 0.5:
            return "numbers mixed with words"
    # Labels that few patients share single them out, whatever the column is called.
    if n_labels > (0.8 if asked and not personal else 0.5) * n_patients and (
        personal or n_labels > 2
    ):
        return identifiers
    if not asked and (personal or n_labels > MOST_CATEGORIES):
        return identifiers if personal else f"more than {MOST_CATEGORIES} categories"
    return None
