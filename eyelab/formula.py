"""Parse formulas and build model matrices, with formulaic.

formulaic decides the columns, their names and their coding. Asking it takes a few milliseconds,
which is most of a small fit. So when a formula names only plain columns, its answer is remembered
for those factor levels, and the columns are multiplied out directly.
"""

import ast
import builtins
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor
from formulaic.transforms import TRANSFORMS

from .arrays import Floats
from .columns import Column, Labels, take, to_frame
from .errors import DataError, listing

MOST_COLUMNS = 500
EXAMPLE = 'Write it like "iop ~ age + sex", with `backticks` around a name that has spaces.'


def _parse(text: str) -> Any:
    if "|" in re.sub(r"`.*?`|[\w.]\(.*?\)|\{.*?\}", "", text):
        raise DataError(
            f"The formula {text!r} has a '|'. Leave random effects out of the formula: patient= "
            'and eye= name the groups, and random="years" asks for slopes.'
        )
    try:
        parsed = Formula(text)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"The formula {text!r} cannot be read: {reason} {EXAMPLE}") from None
    _refuse_arithmetic(text)
    return parsed


def _refuse_arithmetic(text: str) -> None:
    """Operators combine terms: ``after - before ~ age**2`` would silently fit ``after ~ age``."""
    tokens = list(tokenize(text))
    words = [token.token for token in tokens]
    shape = "".join("v" if t.kind in (t.Kind.NAME, t.Kind.PYTHON) else t.token for t in tokens)
    # Taking a term away is sound if something put it there.
    absent = any(
        before == "-" and word not in ("0", "1", "(") and not {word, "."} & set(words[:k])
        for k, (before, word) in enumerate(pairwise(["", *words]))
    )
    if absent or re.search(r"-.*~|(v|\(v(-1)?\))(\*\*|\^)", shape):
        raise DataError(
            f"In the formula {text!r}, '-', '**' and '^' remove and cross terms, and do no "
            "arithmetic. Put arithmetic inside I(), as in I(after - before) or I(age**2)."
        )


def _require_text(formula: object) -> str:
    if not isinstance(formula, str):
        raise DataError(f"A formula must be text, not {type(formula).__name__}. {EXAMPLE}")
    return formula


@dataclass(frozen=True, eq=False)
class Terms:
    """One side of a formula."""

    text: str
    parsed: SimpleFormula
    factors: tuple[Factor, ...]

    @staticmethod
    def of(text: str) -> "Terms":
        return _terms(_require_text(text))

    @cached_property
    def plain(self) -> list[str]:
        """The columns that appear as they are, outside any expression."""
        return [f.expr for f in self.factors if f.eval_method is Factor.EvalMethod.LOOKUP]

    def variables(self, known: Collection[object]) -> list[str]:
        """The columns that these terms need, given the names of the data's columns."""
        return list(dict.fromkeys(name for f in self.factors for name in variables_of(f, known)))


def _side(text: str, parsed: Any) -> Terms:
    if not isinstance(parsed, SimpleFormula):
        raise DataError(f'{text!r} must be a list of terms, such as "years" or "1".')
    factors = {f: None for term in parsed for f in term.factors}
    return Terms(text, parsed, tuple(f for f in factors if f.eval_method.value != "literal"))


@lru_cache(maxsize=256)
def _terms(text: str) -> Terms:
    return _side(text, _parse(text))


def split(formula: str) -> tuple[Terms, Terms]:
    """Split a model formula into its outcome and its predictors."""
    return _split(_require_text(formula))


@lru_cache(maxsize=256)
def _split(formula: str) -> tuple[Terms, Terms]:
    parsed = _parse(formula)
    if not hasattr(parsed, "lhs") or len(_side(formula, parsed.lhs).factors) != 1:
        raise DataError(f"The formula {formula!r} needs one outcome before a '~'. {EXAMPLE}")
    outcome = _side(parsed.lhs[0].factors[0].expr, parsed.lhs)
    return outcome, _side(formula.partition("~")[2].strip(), parsed.rhs)


def variables_of(factor: Factor, known: Collection[object]) -> list[str]:
    """The columns in one factor. formulaic's own list misses those inside center, bs and such."""
    if factor.eval_method is not Factor.EvalMethod.PYTHON:
        return [factor.expr]
    nodes = list(ast.walk(ast.parse(re.sub(r"`(.*?)`", lambda m: f"Q({m[1]!r})", factor.expr))))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = {call.func for call in calls}
    quoted = [
        str(argument.value)
        for call in calls
        for argument in call.args
        if getattr(call.func, "id", None) == "Q" and isinstance(argument, ast.Constant)
    ]
    names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in functions]
    return quoted + [
        n for n in names if n in known or not (n in TRANSFORMS or hasattr(builtins, n))
    ]


@contextmanager
def _evaluating(terms: Terms) -> Iterator[None]:
    """Turn whatever goes wrong in a user's expression into a DataError."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except (FormulaicError, DataMismatchWarning, TypeError, ValueError) as error:
        raise DataError(
            f"{terms.text!r} cannot be computed: {error} Correct the expression, or compute it "
            "as a column of the data."
        ) from None


def _ask_formulaic(terms: Terms, frame: pd.DataFrame) -> Any:
    with _evaluating(terms):
        return terms.parsed.get_model_matrix(frame, output="numpy", na_action="ignore")


@lru_cache(maxsize=256)
def _plain_spec(terms: Terms, levels: tuple[tuple[str, ...] | None, ...]) -> ModelSpec:
    """formulaic's plan for plain columns, which depends only on the factors' level names."""
    template = {
        name: [1.0] if its is None else pd.Categorical.from_codes([0], its)
        for name, its in zip(terms.plain, levels, strict=True)
    }
    return _ask_formulaic(terms, pd.DataFrame(template)).model_spec


class Encoder:
    """Turns columns into the model matrix of some terms, for the fitted rows and for new ones."""

    def __init__(self, terms: Terms, columns: dict[str, Column], index: pd.Index) -> None:
        self.terms, self.variables = terms, terms.variables(columns)
        self._is_plain = len(terms.plain) == len(terms.factors)
        self.context: dict[str, Any] = {}  # Functions that stand in for formulaic's, on new rows.
        self._fitted = columns, index
        self._unclaimed: list[Floats] = []  # The fitted rows' matrix comes free with the spec.
        self._check_width(columns)
        if self._is_plain:
            levels = [getattr(columns[name], "levels", None) for name in terms.plain]
            names = tuple(None if its is None else tuple(map(str, its)) for its in levels)
            self.spec = _plain_spec(terms, names)
        else:
            built = _ask_formulaic(terms, self._frame(columns, len(index)))
            self.spec = built.model_spec
            with _evaluating(terms):
                self._unclaimed.append(np.asfortranarray(built, dtype=float))
        self.names = list(self.spec.column_names)
        self._refuse_width(len(self.names))

    def _frame(self, columns: dict[str, Column], n_rows: int) -> pd.DataFrame:
        return to_frame({name: columns[name] for name in self.variables}, pd.RangeIndex(n_rows))

    def _check_width(self, columns: dict[str, Column]) -> None:
        """Count each factor's levels, so that a huge matrix is refused before it is built."""
        widths = {}
        for factor in self.terms.factors:
            declared = re.fullmatch(r"C\(`?([^`,()]+)`?(,.*)?\)", factor.expr)
            column = columns.get(declared[1] if declared else factor.expr)
            if isinstance(column, Labels):
                levels = column.levels
            elif declared and column is not None:
                levels = pd.unique(column)
            else:
                continue
            if len(levels) < 2:
                raise DataError(
                    f"{factor.expr!r} is {listing(levels)} in every row used, so its effect "
                    "cannot be estimated. Remove it from the formula."
                )
            widths[factor] = len(levels) - 1
        total = sum(prod(widths.get(f, 1) for f in term.factors) for term in self.terms.parsed)
        self._refuse_width(total)

    def _refuse_width(self, width: int) -> None:
        if width > MOST_COLUMNS:
            raise DataError(
                f"{self.terms.text!r} makes {width:,} model columns, and the limit is "
                f"{MOST_COLUMNS}. Look for an ID, a date or a number that is being read as a "
                "factor, or merge levels."
            )

    def matrix(self, columns: dict[str, Column], index: pd.Index) -> Floats:
        """The (rows, columns) model matrix. Factors must have the levels of the fitted data."""
        if self._is_plain:
            return self._multiply_out(columns, len(index))
        if columns is not self._fitted[0]:
            self.require_row_by_row()
        ready = self._unclaimed and columns is self._fitted[0]
        matrix = self._unclaimed.pop() if ready else self._evaluate(columns, len(index))
        if (undefined := ~np.isfinite(matrix)).any():
            column = undefined.any(axis=0).argmax()
            raise DataError(
                f"{self.names[column]} is infinite or undefined in rows "
                f"{listing(index[undefined[:, column]])}, as the log of zero is. "
                "Use another transformation, or correct those rows."
            )
        return matrix

    def _evaluate(self, columns: dict[str, Column], n_rows: int) -> Floats:
        with _evaluating(self.terms):
            built = self.spec.get_model_matrix(self._frame(columns, n_rows), self.context)
            return np.asfortranarray(built, dtype=float)

    def require_row_by_row(self) -> None:
        """On new rows, ``I(age - age.mean())`` would silently take their mean instead."""
        if self._reading_other_rows:
            raise DataError(
                f"{self._reading_other_rows[0]} is computed from other rows too, so it would mean "
                "something else at new values. Use center() or scale(), write the mean as a "
                "number, or compute the term as a column of the data."
            )

    @cached_property
    def _reading_other_rows(self) -> list[str]:
        """The model columns that change when the first row, or the least like it, is alone."""
        if self._is_plain:
            return []
        columns, index = self._fitted
        whole, found = self._evaluate(columns, len(index)), np.zeros(len(self.names), bool)
        size = np.abs(whole).max(axis=0) + 1e-300
        for row in (0, np.abs((whole - whole[0]) / size).sum(axis=1).argmax()):
            alone = {name: take(columns[name], np.array([row])) for name in self.variables}
            gap = np.abs(self._evaluate(alone, 1)[0] - whole[row])
            found |= ~(gap <= 1e-8 * size)
        return [self.names[k] for k in np.flatnonzero(found)]

    def _multiply_out(self, columns: dict[str, Column], n_rows: int) -> Floats:
        matrix, filled = np.empty((len(self.names), n_rows)), 0
        for term in self.spec.structure or ():
            for scoped in term.scoped_terms:
                block = np.full((1, 1), float(scoped.scale))
                for factor in scoped.factors:
                    column = columns[factor.factor.expr]
                    if isinstance(column, Labels):
                        coded = np.arange(int(factor.reduced), len(column.levels))
                        column = coded[:, None] == column.codes
                    # The first factor varies fastest, as in formulaic's column names.
                    block = (column.reshape(-1, 1, n_rows) * block).reshape(-1, n_rows)
                matrix[filled : filled + len(block)] = block
                filled += len(block)
        return matrix.T

    def vector(self, columns: dict[str, Column], index: pd.Index) -> Floats:
        """The values of a single numeric expression, such as an outcome or an offset."""
        if len(self.names) != 1:
            raise DataError(
                f"{self.terms.text!r} must give one number a row. Compute it as a numeric column."
            )
        return self.matrix(columns, index)[:, 0]
