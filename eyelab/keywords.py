"""The checks on keywords that every model shares."""

from collections.abc import Callable
from functools import wraps
from inspect import signature

from .errors import DataError, listing

COLUMN_KEYWORDS = {"patient", "eye", "time", "event", "start", "x"}


class UnknownKeyword(DataError, TypeError):
    """Python's own error for a misspelt keyword is a TypeError, and lists no choices."""


def checked[**P, R](model: Callable[P, R]) -> Callable[P, R]:
    """Refuse a keyword that `model` lacks, and a column's values in place of its name."""
    known = signature(model).parameters

    @wraps(model)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        for keyword, value in keywords.items():
            if keyword not in known:
                raise UnknownKeyword(
                    f"{model.__name__} has no keyword {keyword!r}. "
                    f"Choose from {listing(known, 30)}."
                )
            if keyword in COLUMN_KEYWORDS and not isinstance(value, str | int | None):
                raise DataError(
                    f"{keyword}= takes the name of a column, not {type(value).__name__}."
                )
        return model(*arguments, **keywords)

    return call
