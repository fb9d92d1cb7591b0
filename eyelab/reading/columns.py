"""Decide whether each column holds numbers, dates, true and false, or text."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, counted
from . import dates, numbers
from .cells import MISSING, UNCOMPUTED, as_text, distinct, is_error, is_missing, plain, rows, tidy

TEXT = pd.Series([""]).dtype  # Whichever type this pandas gives to text.
_DATE_NAME = re.compile(r"(.*_)?(date|dob)(_.*)?")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_CODE = re.compile(r"0\d+|\d{16,}")  # As a number, it would lose its zeros or its last digits.


class Column:
    """A column as its distinct cells: tidy text, a number, or None where it is missing."""

    def __init__(self, column: pd.Series, missing: Iterable[object]) -> None:
        self.name, self.index = str(column.name), column.index
        self.codes, cells = distinct(column)
        self.counts = np.bincount(self.codes + 1, minlength=len(cells) + 1)[1:]
        codes = [as_text(code).lower() for code in missing]
        absent: set[object] = {*MISSING, *codes}
        self.absent_numbers = _values_of(codes)
        absent.update(self.absent_numbers)
        cells = [tidy(cell) if isinstance(cell, str) else cell for cell in cells]
        marked = ((k, c) for k, c in enumerate(cells) if isinstance(c, str) and c[:1] in "#E")
        self.errors = [k for k, cell in marked if is_error(cell) and cell.lower() not in codes]
        absent.update(cells[k].lower() for k in self.errors)
        self.cells = [
            None if (cell.lower() if isinstance(cell, str) else cell) in absent else cell
            for cell in cells
        ]
        self.texts = {k: cell for k, cell in enumerate(self.cells) if isinstance(cell, str)}
        self.present = [k for k, cell in enumerate(self.cells) if cell is not None]

    @cached_property
    def dates(self) -> dict[int, dates.Readings]:
        """The cells that can be dates."""
        if not self.often(lambda text: any(dates.readings(text))):
            return {}
        found = {k: dates.readings(text) for k, text in self.texts.items()}
        return {k: both for k, both in found.items() if both.day_first or both.month_first}

    def often(self, test: Any) -> bool:
        """Whether any of a spread of the texts passes a test: a quick way to rule a kind out."""
        texts = list(self.texts.values())
        return any(map(test, texts[:: len(texts) // 200 + 1]))

    def mostly(self, cells: Iterable[int]) -> bool:
        """Whether these cells fill at least half of the rows that have a value."""
        return bool(2 * self.counts[list(cells)].sum() >= self.counts[self.present].sum() > 0)

    def rows(self, cells: Iterable[int]) -> str:
        """Point to the rows that hold these cells."""
        return rows(self.index[np.isin(self.codes, list(cells))])

    def expand(self, values: Mapping[int, Any], dtype: Any) -> Any:
        """Give each row the value of its cell. Other rows are missing."""
        table = pd.Series([values.get(k, np.nan) for k in range(len(self.cells) + 1)], dtype=dtype)
        return table.array.take(self.codes)


def _values_of(codes: Iterable[object]) -> list[float]:
    return [next(iter(r.values())) for code in codes if (r := numbers.readings(as_text(code)))]


@dataclass
class Conventions:
    """How the file writes what a cell alone cannot settle; None where nothing shows it."""

    decimal: str | None
    dayfirst: bool | None
    decimal_given: bool


def convert_columns(
    table: pd.DataFrame, missing: Mapping[str, list[object]], habits: Conventions, notes: list[str]
) -> dict[str, Any]:
    """Convert the columns that `missing` has a list of codes for."""
    converted: dict[str, Any] = {}
    written = []
    for name, codes in missing.items():
        column = table[name].infer_objects() if _starts_as_number(table[name]) else table[name]
        if column.dtype.kind in "if" and not np.isinf(values := column.to_numpy()).any():
            if absent := _values_of(codes):
                values = np.where(np.isin(values, absent), np.nan, values)
            converted[name] = _whole_if_possible(values)
        elif (times := _as_times(column, codes)) is not None:
            converted[name] = times
        else:
            converted[name] = None  # This keeps the column's place.
            written.append(
                Column(column.astype(str) if column.dtype.kind == "f" else column, codes)
            )

    for column in written:
        _account_for_formulas(column, notes)
    proofs = {d.proves_day_first for column in written for d in column.dates.values()} - {None}
    for column in written:
        if column.mostly(column.dates):
            converted[column.name] = _as_dates(column, habits.dayfirst, proofs, notes)
        elif (values := _as_numbers(column, habits, notes)) is not None:
            converted[column.name] = values
        else:
            converted[column.name] = _as_text(column, notes)

    for name, values in converted.items():
        if _DATE_NAME.fullmatch(name) and values.dtype.kind in "if" and (values > 9999).any():
            notes.append(f"{name} holds numbers, not dates. Format it as dates, and save again.")
    return converted


def _account_for_formulas(column: Column, notes: list[str]) -> None:
    """An error has no value to lose, but a formula that was never worked out has."""
    if unknown := [k for k, text in column.texts.items() if text == UNCOMPUTED]:
        raise DataError(
            f"Column {column.name!r} has formulas that were saved with no result "
            f"({column.rows(unknown)}). Open the workbook in Excel and save it, which works them "
            f'out. If you do not need them, give missing="{UNCOMPUTED}".'
        )
    if column.errors:
        notes.append(
            f"{column.name} has {counted(int(column.counts[column.errors].sum()), 'cell')} with an "
            f"error such as #REF! or #N/A ({column.rows(column.errors)}), read as missing."
        )


def _starts_as_number(column: pd.Series) -> bool:
    return column.dtype == object and isinstance(column.iloc[0], float)


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    def whole(some: np.ndarray) -> bool:
        return bool(((some == np.round(some)) & (np.abs(some) < 2**53)).all())

    if values.dtype.kind == "f" and whole(values[:100]) and whole(values):
        return values.astype(np.int64)
    return values if values.flags.writeable else values.copy()


def _as_numbers(column: Column, habits: Conventions, notes: list[str]) -> Any:
    """Read a column that is mostly numbers, or return None."""
    values: dict[int, Any] = {k: column.cells[k] for k in column.present if k not in column.texts}
    if not values and not column.often(lambda text: re.match(r"\W*\d", text)):
        return None if column.present else np.full(len(column.codes), np.nan)
    texts = {k: plain(text) for k, text in column.texts.items()}
    if any(map(_CODE.fullmatch, texts.values())) and not _is_padded_count(texts.values()):
        return None

    with_unit = {k: found for k in texts if (found := numbers.WITH_UNIT.fullmatch(texts[k]))}
    units = {found[2].replace(" ", "") for found in with_unit.values()}
    if len(units) == 1:
        texts |= {k: found[1] for k, found in with_unit.items()}
    found_numbers = {k: both for k in texts if (both := numbers.readings(texts[k]))}
    nearly = [k for k in texts if k in found_numbers or numbers.NEARLY_A_NUMBER.fullmatch(texts[k])]
    if not column.mostly([*values, *nearly]):
        return None

    shown = numbers.marks_shown(texts[k] for k in found_numbers)
    mark = min(shown) if len(shown) == 1 and not habits.decimal_given else habits.decimal
    unsettled = [k for k, both in found_numbers.items() if len(set(both.values())) > 1]
    if unsettled and (mark is None or (len(shown) > 1 and not habits.decimal_given)):
        raise DataError(
            f"In column {column.name!r}, {texts[unsettled[0]]!r} ({column.rows(unsettled)}) may "
            'hold a decimal mark or a thousands mark. Give decimal="." or decimal=",".'
        )
    values |= {k: both.get(mark or ".", min(both.values())) for k, both in found_numbers.items()}
    if "," in shown or (unsettled and mark == ","):
        notes.append(f"Decimal commas: {column.name}")
    if len(units) == 1:
        notes.append(f"Unit removed from the numbers: {column.name}")

    kept = {k: float(value) for k, value in values.items() if value not in column.absent_numbers}
    if words := {k: text for k, text in column.texts.items() if k not in values}:
        return _with_words(column, kept, words, "number", notes)
    return _whole_if_possible(column.expand(kept, float).to_numpy())


def _is_padded_count(texts: Iterable[str]) -> bool:
    """Whether leading zeros are only padding, as in the pressure 09 or the axis 005."""
    return all(len(text) <= 3 for text in texts if _CODE.fullmatch(text))


def _with_words(
    column: Column, values: dict[int, Any], words: dict[int, str], kind: str, notes: list[str]
) -> pd.Series:
    """Keep stray words beside the values, so that nothing is lost and a model can name them."""
    notes.append(
        f"{column.name} has {counted(int(column.counts[list(words)].sum()), 'cell')} with no "
        f"{kind} ({column.rows(words)}), kept as written. List any that mean missing in missing=."
    )
    return pd.Series(column.expand(values | words, object), dtype=object)


def _as_times(column: pd.Series, missing: list[object]) -> np.ndarray | None:
    """Read a column of ISO timestamps at once, since a machine may write a million of them."""
    if not _ISO_TIME.match(str(column.iloc[0])):
        return None
    column = column.astype(object).mask(column.isin(missing)) if missing else column.astype(object)
    times = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True, cache=False)
    read = times.notna().to_numpy()
    shortest = min(map(len, map(str, column.to_numpy()[read])), default=0)
    others = map(as_text, pd.unique(column.to_numpy()[~read]))
    if shortest < len("2024-01-31") or any(is_error(c) or not is_missing(c) for c in others):
        return None
    return times.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)


def _as_dates(column: Column, given: bool | None, elsewhere: set[Any], notes: list[str]) -> Any:
    proofs = {both.proves_day_first for both in column.dates.values()} - {None}
    settled = {given} if given is not None else proofs or elsewhere
    two_ways = [k for k, both in column.dates.items() if both.day_first != both.month_first]
    if two_ways and len(settled) != 1 and len(proofs) < 2:
        raise DataError(
            f"In column {column.name!r}, {column.texts[two_ways[0]]!r} ({column.rows(two_ways)}) "
            "may have the day or the month first. Give dayfirst=True or dayfirst=False."
        )
    dayfirst = True in settled
    if against := [k for k in two_ways if column.dates[k].proves_day_first == (not dayfirst)]:
        raise DataError(
            f"Column {column.name!r} was taken to have the {'day' if dayfirst else 'month'} first, "
            f"but {column.texts[against[0]]!r} ({column.rows(against)}) does not. Check dayfirst=, "
            "or write every date as 2024-01-31."
        )
    _check_not_swapped(column, two_ways)
    if two_ways:
        notes.append(f"Dates with the {'day' if dayfirst else 'month'} first: {column.name}")
    if any(both.short_year for both in column.dates.values()):
        notes.append(f"Two-digit years, taken to be no later than next year: {column.name}")

    values = {k: d.day_first if dayfirst else d.month_first for k, d in column.dates.items()}
    if words := {k: as_text(column.cells[k]) for k in column.present if k not in values}:
        return _with_words(column, values, words, "date", notes)
    return column.expand(values, "datetime64[us]")


def _check_not_swapped(column: Column, typed: list[int]) -> None:
    """Excel, set to the other order, swaps day and month where it can and leaves text if not."""
    stored = [d.day_first for k, d in column.dates.items() if re.match(r"\d{4}-", column.texts[k])]
    left_as_text = typed and all(column.dates[k].proves_day_first is not None for k in typed)
    if left_as_text and len(stored) > 2 and all(day and day.day <= 12 for day in stored):
        raise DataError(
            f"Column {column.name!r} has dates as text only where the day is past 12 "
            f"({column.rows(typed)}), so Excel has probably swapped day and month in the others. "
            "Check them against the source, and write every date as 2024-01-31."
        )


def _spelling(text: str) -> str:
    return text.lower().removesuffix(".")


def _as_text(column: Column, notes: list[str]) -> Any:
    texts = {k: as_text(column.cells[k]) for k in column.present if k not in column.texts}
    texts |= column.texts
    lowered = {_spelling(text) for text in texts.values()}
    if lowered <= {"true", "false"}:
        flags = column.expand(
            {k: _spelling(text) == "true" for k, text in texts.items()}, "boolean"
        )
        return flags if flags.isna().any() else flags.to_numpy(dtype=bool)

    # Case and a full stop are slips of the hand, except in genotypes such as AA, Aa and aa.
    if len(lowered) < len(set(texts.values())) and not all(t == 2 * t[:1] for t in lowered):
        uses: Counter[str] = Counter()
        for k, text in texts.items():
            uses[text] += int(column.counts[k])
        commonest = {_spelling(text): text for text in sorted(uses, key=lambda t: (uses[t], t))}
        texts = {k: commonest[_spelling(text)] for k, text in texts.items()}
        notes.append(f"Labels that differ only in case or a full stop, made alike: {column.name}")
    return column.expand(texts, TEXT)
