"""What one cell can hold: untidy text, a sign that it is missing, or a number."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing

MISSING = frozenset(["", ".", "-", "–", "—", "/", "na", "n/a", "#n/a", "null", "nan"])
UNCOMPUTED = "#UNCOMPUTED"  # Stands for a formula that was saved with no result.
_ERROR = re.compile(
    r"#(n/a|(ref|value|div/0|num|null|spill|calc)!|name\?|getting_data)|err:5\d\d|#{3,}"
)

# Full-width letters, digits and signs become ordinary ones, and invisible marks go. NFKC would do
# the first, but would also turn 10² into 102.
_ORDINARY: dict[int, int | None] = {0xFF01 + k: 0x21 + k for k in range(94)}
_ORDINARY |= dict.fromkeys([0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_SIGNS = str.maketrans("−–—‐‑⁄", "-----/")


def tidy(text: str) -> str:
    """Remove stray spaces and invisible marks, and write each accent in one way."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_ORDINARY))
    return " ".join(text.split())


def plain(text: str) -> str:
    """Tidy, lower the case, and write minus signs and dashes as on a keyboard."""
    text = tidy(text)
    return (text if text.isascii() else text.translate(_SIGNS)).lower()


def as_text(cell: object) -> str:
    """Write a cell as it was typed: a workbook stores the label 7 as the number 7.0."""
    if isinstance(cell, float):
        return "" if cell != cell else repr(float(cell)).removesuffix(".0")
    return tidy(str(cell))


def is_missing(cell: object) -> bool:
    """Whether a cell is blank, or holds a usual sign for no value."""
    return as_text(cell).lower() in MISSING


def is_error(text: str) -> bool:
    """Whether a cell holds a spreadsheet's error, such as #REF!."""
    return bool(_ERROR.fullmatch(text.lower()))


def distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Split a column into codes and distinct cells, so that each cell is read once.

    An empty cell has the code -1, which picks the last element of an array of results.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, cells = column.array.codes, column.dtype.categories
        occurs = np.zeros(len(cells) + 1, bool)
        occurs[codes] = True
        if occurs[:-1].all():
            return codes, cells.tolist()
    codes, cells = pd.factorize(column)
    return codes, cells.tolist()


def rows(labels: Iterable[object], most: int = 5) -> str:
    """Point to the first few rows, as in ``rows 4, 9, ...``."""
    first = [str(label) for label in pd.Index(labels, tupleize_cols=False).unique()[: most + 1]]
    more = ", ..." if len(first) > most else ""
    return f"row{'s' if len(first) > 1 else ''} {', '.join(first[:most])}{more}"


def convert_each(values: Any, convert: Callable[[str], float]) -> Any:
    """Turn written values into numbers, and return them in the shape they came in.

    One value gives a float, a Series gives a Series, and any other sequence an array. `convert`
    takes `plain` text, and raises a DataError that gives the cause and the remedy.
    """
    single = not pd.api.types.is_list_like(values)
    if isinstance(values, pd.DataFrame) or getattr(values, "ndim", 1) > 1:
        raise DataError('Give one column at a time, as in data["column"].')
    if isinstance(values, pd.Series):
        column = values
    else:
        column = pd.Series([values] if single else list(values), dtype=object)
    codes, cells = distinct(column.map(str, na_action="ignore") if column.dtype == "O" else column)

    numbers = np.full(len(cells) + 1, np.nan)
    refused: dict[str, list[int]] = {}
    for code, cell in enumerate(cells):
        if not is_missing(cell):
            try:
                numbers[code] = convert(plain(str(cell))) + 0.0  # Adding zero turns -0 into 0.
            except DataError as error:
                refused.setdefault(str(error), []).append(code)
    if refused:
        reason, bad = next(iter(refused.items()))
        where = "" if column.name is None else f" in column {column.name!r}"
        where += "" if single else f" ({rows(column.index[np.isin(codes, bad)])})"
        raise DataError(f"Cannot read {listing(cells[code] for code in bad)}{where}. {reason}")

    if isinstance(values, pd.Series):
        return pd.Series(numbers[codes], index=values.index, name=values.name)
    return float(numbers[codes[0]]) if single else numbers[codes]
