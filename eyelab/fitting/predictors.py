"""The predictors of a formula, as things along which the outcome's spread may differ."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor

from ..arrays import Codes, renumber, unlike_group
from ..columns import Column, Labels
from ..design import Design
from ..errors import listing
from ..formula import Terms
from ..models.scatter import Measurement
from ..models.unequal_groups import Grouping

MOST_GROUPS = 10  # A factor with more, such as the clinic, is adjusted for and not compared.


@dataclass(frozen=True)
class Division:
    """The groups that some factors make together."""

    factors: dict[str, Labels]
    groups: Grouping

    def describe(self, group: int) -> str:
        row = np.argmax(self.groups.codes == group)
        values = {name: its.levels[its.codes[[row]]] for name, its in sorted(self.factors.items())}
        return " and ".join(f"{name} = {listing(value)}" for name, value in values.items())


class Predictors:
    """A formula's factors: those that label groups, and those that measure a patient or an eye."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.columns = dict(
            found for factor in design.encoder.terms.factors for found in _columns(design, factor)
        )

    def divisions(self) -> Iterator[Division]:
        """One for each factor of labels, and one for each set of them that share a term."""
        labels = {name: its for name, its in self.columns.items() if isinstance(its, Labels)}
        terms = self.design.encoder.terms.parsed
        together = {frozenset(f.expr for f in term.factors) & set(labels) for term in terms}
        for names in together.union(frozenset([name]) for name in labels) - {frozenset()}:
            factors = {name: labels[name] for name in sorted(names)}
            codes, n_groups = _cells(list(factors.values()))
            if n_groups <= MOST_GROUPS:
                yield Division(factors, Grouping(codes, self.design.groups.patient))

    def measurements(self) -> dict[str, Measurement]:
        """How the scatter changes over visits is left to the model's slopes or covariance."""
        groups = self.design.groups
        return {
            name: Measurement(values - values.mean(), groups.patient, groups.rows_per_patient)
            for name, values in sorted(self.columns.items())
            if not isinstance(values, Labels)
            and (groups.rows_are_eyes or not unlike_group(values, groups.eye).any())
        }


def _cells(factors: list[Labels]) -> tuple[Codes, int]:
    codes, n_cells = factors[0].codes, len(factors[0].levels)
    for factor in factors[1:]:
        width = len(factor.levels)
        codes, used = renumber(codes * width + factor.codes, n_cells * width)
        n_cells = len(used)
    return codes, n_cells


def _columns(design: Design, factor: Factor) -> Iterator[tuple[str, Column]]:
    """The factor's values. A spline, which has several columns, gives those of its variable."""
    name = factor.expr
    if name in design.columns:
        yield name, _as_labels_if_two(design.columns[name])
    elif name in design.names:
        yield name, _as_labels_if_two(design.x[:, design.names.index(name)])
    elif coding := design.encoder.spec.factor_contrasts.get(factor):
        if len(coding.levels) <= MOST_GROUPS:
            codes = design.encode(Terms.of(f"0 + {name}"))[1].argmax(axis=1)
            yield name, Labels(codes, np.array(coding.levels, object))[:]
    elif f"{name}[" in "".join(design.names):
        for variable in Terms.of(name).variables(pd.Index(design.columns)):
            yield variable, _as_labels_if_two(design.columns[variable])
    else:
        yield name, _as_labels_if_two(design.encode(Terms.of(f"0 + {name}"))[1][:, 0])


def _as_labels_if_two(values: Column) -> Column:
    if isinstance(values, Labels):
        return values
    ends = np.array([values.min(), values.max()])
    high = values == ends[1]
    if np.count_nonzero(high) + np.count_nonzero(values == ends[0]) != len(values):
        return values
    return Labels(high.astype(np.intp), ends if (ends % 1).any() else ends.astype(int))
