"""Read one column of a DataFrame as numbers, labels or events, or say why it is none of them.

Numbers are an array with NaN for missing. Labels are codes with -1 for missing. Nothing here
writes to the caller's frame.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .arrays import Codes, Floats, Mask, renumber
from .errors import DataError, listing, suggestion

LARGEST = 1e50  # Beyond this a number counts as infinite: its powers would overflow.
EVENT_WORDS = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class Labels:
    """A column of labels: row i holds ``levels[codes[i]]``."""

    codes: Codes
    levels: NDArray[Any]

    def __getitem__(self, rows: Mask | Codes | slice) -> "Labels":
        """Select rows that are not missing, and forget the levels that no longer occur."""
        codes, used = renumber(self.codes[rows], len(self.levels))
        return Labels(codes, self.levels if len(used) == len(self.levels) else self.levels[used])

    def in_order(self) -> "Labels":
        """The same labels, with their levels sorted."""
        order = self.levels.argsort()
        rank = np.full(len(order) + 1, -1)
        rank[order] = np.arange(len(order))
        return Labels(rank[self.codes], self.levels[order])

    def categorical(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, self.levels.tolist())


Column = NDArray[Any] | Labels


def missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)


def take(column: Column, rows: Mask | Codes) -> Column:
    """Select rows, keeping every level."""
    return Labels(column.codes[rows], column.levels) if isinstance(column, Labels) else column[rows]


def to_labels(column: Column) -> Labels:
    """Take a complete column's distinct values, in order, as its labels."""
    if isinstance(column, Labels):
        return column
    levels, codes = np.unique(column, return_inverse=True)
    return Labels(codes, levels)


def to_frame(columns: dict[str, Column], index: pd.Index) -> pd.DataFrame:
    values = {k: v.categorical() if isinstance(v, Labels) else v for k, v in columns.items()}
    return pd.DataFrame(values, index=index)


def require_frame(data: object) -> None:
    if not isinstance(data, pd.DataFrame):
        raise DataError(
            f"The data must be a pandas DataFrame, not {type(data).__name__}. "
            "The formula comes first and the data second; el.read opens a file."
        )


def find(data: pd.DataFrame, name: object, keyword: str | None = None) -> pd.Series:
    """Look a column up. `keyword` is the argument that named it, for the message."""
    if not isinstance(name, str | int):
        raise DataError(f"{keyword}= takes the name of a column, not {type(name).__name__}.")
    if name not in data.columns:
        remedy = f" Give the column's name as {keyword}=." if keyword else ""
        raise DataError(f"There is no column {name!r}. {suggestion(name, data.columns)}{remedy}")
    series = data[name]
    if series.ndim > 1:
        raise DataError(f"More than one column is named {name!r}. Rename or drop the others.")
    return series


def rows_where(series: pd.Series, mask: Mask) -> str:
    return f"row{'s' if mask.sum() > 1 else ''} {listing(series.index[mask])}"


def as_labels(series: pd.Series, *, sort: bool = True, any_case: bool = False) -> Labels:
    """Read labels. Spaces around text do not count, and empty text is missing."""
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    if declared:
        codes, levels = series.array.codes.astype(np.intp), np.asarray(series.array.categories)
    else:
        try:
            in_arrow = isinstance(series.array, pd.arrays.ArrowExtensionArray)
            codes, distinct = pd.factorize(series.array if in_arrow else np.asarray(series.array))
            levels = np.asarray(distinct)
        except TypeError:
            raise DataError(
                f"Column {series.name!r} holds lists or other containers. Give one value a row."
            ) from None
    content = pd.api.types.infer_dtype(levels) if levels.dtype == object else ""
    if content.startswith(("string", "mixed")):
        text = list(map(str.strip, levels if content == "string" else map(str, levels)))
        if any_case:
            spelling = {word.casefold(): word for word in sorted(text, reverse=True)}
            text = [spelling[word.casefold()] for word in text]
        if "" in text or text != levels.tolist():
            merged, levels = pd.factorize(np.array([word or None for word in text], object))
            codes = np.append(merged, -1)[codes]
    return Labels(codes, levels).in_order() if sort and not declared else Labels(codes, levels)


def recode(series: pd.Series, fitted: Labels, *, any_case: bool = False) -> Labels:
    """Read new labels with the codes that they had in the fitted data."""
    new = as_labels(series, sort=False)
    known, seen = pd.Index(fitted.levels), pd.Index(new.levels)
    if any_case and known.dtype.kind == seen.dtype.kind == "O":
        known, seen = known.astype(str).str.casefold(), seen.astype(str).str.casefold()
    codes = np.append(known.get_indexer(seen), -1)[new.codes]
    if (unknown := (codes < 0) & ~missing(new)).any():
        raise DataError(
            f"Column {series.name!r} has {listing(pd.unique(series[unknown]))}, which the fitted "
            f"data do not. They have {listing(fitted.levels)}."
        )
    return Labels(codes, fitted.levels)


def _parse(levels: NDArray[Any]) -> Floats:
    """Each level as a number, or NaN where it is not one."""
    return np.asarray(pd.to_numeric(levels.astype(object), errors="coerce"), dtype=float)


def as_numbers(series: pd.Series) -> NDArray[Any]:
    """Read numbers. Whole numbers and Booleans keep their type, which names factor levels."""
    kind = series.dtype.kind
    if kind in "mM":
        raise DataError(
            f"Column {series.name!r} holds dates or durations. Convert it to a number, such as "
            "years since the first visit: (date - first_date).dt.days / 365.25."
        )
    if kind == "c":
        raise DataError(f"Column {series.name!r} holds complex numbers. Check how it was computed.")
    if kind in "biu" and (isinstance(series.dtype, np.dtype) or not series.hasnans):
        return np.asarray(series.array, dtype=bool if kind == "b" else np.int64)
    if kind in "biuf":
        values = series.to_numpy(float, na_value=np.nan)
    elif series.dtype == object and pd.api.types.infer_dtype(series) in ("boolean", "integer"):
        return as_numbers(series.convert_dtypes())
    else:
        labels = as_labels(series, sort=False)
        values = np.append(_parse(labels.levels), np.nan)[labels.codes]
        if (text := np.isnan(values) & ~missing(labels)).any():
            raise DataError(
                f"Column {series.name!r} must hold numbers, but has text: "
                f"{listing(pd.unique(series[text]))} ({rows_where(series, text)}). "
                "Correct those cells, or set them to missing."
            )
    if (infinite := np.abs(values) > LARGEST).any():
        raise DataError(
            f"Column {series.name!r} is infinite in {rows_where(series, infinite)}. "
            "Correct those cells, or set them to missing."
        )
    return values


def as_predictor(series: pd.Series, *, in_expression: bool) -> Column:
    """Read a predictor as numbers or as a factor. Text that could be either is refused."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return as_labels(series)
    if series.dtype.kind in "biufcmM":
        return as_numbers(series)
    content = pd.api.types.infer_dtype(series)
    if content in ("date", "datetime", "timedelta"):
        return as_numbers(series.astype("m8[s]" if content == "timedelta" else "M8[s]"))
    if content not in ("string", "mixed", "mixed-integer"):
        return as_numbers(series)
    labels = as_labels(series)
    if in_expression or len(labels.levels) == 0:
        return labels
    name = series.name
    # Decimal commas and typographic minus signs do not parse, yet they are not categories.
    if 2 < len(labels.levels) < 2 * sum(map(_looks_numeric, labels.levels)):
        stray = np.append(np.isnan(_parse(labels.levels)), False)[labels.codes]
        cause, remedy = "numbers stored as text", "Convert it with pd.to_numeric"
        if stray.any():
            found = f"{listing(pd.unique(series[stray]))} ({rows_where(series, stray)})"
            cause, remedy = f"text among its numbers: {found}", "Correct those cells, or blank them"
        raise DataError(
            f"Column {name!r} has {cause}. {remedy}; if these are categories, write C({name})."
        )
    folded = [level.casefold() for level in labels.levels]
    if len(set(folded)) < len(folded):
        twins = labels.levels[pd.Index(folded).duplicated(keep=False)]
        raise DataError(
            f"Column {name!r} has levels that differ only in case: {listing(twins)}. "
            f"Spell them alike, as with .str.lower(); if they do differ, write C({name})."
        )
    return labels


def _looks_numeric(text: str) -> bool:
    return text.lstrip("+-−– ").replace(",", "").replace(".", "").isdigit()


def as_events(series: pd.Series) -> Floats:
    """Read a binary column. The event is 1, True or "yes"; any other coding is refused."""
    if series.dtype.kind in "biuf":
        values = as_numbers(series).astype(float)
        other = (values != 0) & (values != 1) & ~np.isnan(values)
    else:
        labels = as_labels(series, sort=False)
        words = [str(level).lower().removesuffix(".0") for level in labels.levels]
        values = np.array([*(EVENT_WORDS.get(word, np.nan) for word in words), np.nan])
        values = values[labels.codes]
        other = np.isnan(values) & ~missing(labels)
    if other.any():
        raise DataError(
            f"Column {series.name!r} must be coded 0/1, False/True or no/yes, but has "
            f"{listing(pd.unique(series[other]))} ({rows_where(series, other)}). Say which "
            f"value is the event, as in data[{series.name!r}] == {listing(series[other][:1])}, "
            "keeping blank cells blank."
        )
    return values


def event_word(series: pd.Series) -> str:
    """How a binary column spells its event."""
    if series.dtype.kind in "iuf":
        return "1"
    return "True" if series.dtype.kind == "b" else str(series[as_events(series) == 1].iloc[0])
