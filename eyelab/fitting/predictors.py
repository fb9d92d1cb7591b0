"""The predictors of a formula, as things along which the outcome's spread may differ."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from formulaic.parser.types import Factor

from ..arrays import Codes, Floats, renumber, unlike_group
from ..columns import Column, Labels
from ..design import Design
from ..errors import listing
from ..formula import Terms, variables_of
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
    """A formula's factors, as `labels` of groups and as `numbers`. A 0-1-2 dose is both."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.labels: dict[str, Labels] = {}
        self.numbers: dict[str, Floats] = {}
        self.sources: dict[str, list[str]] = {}  # The columns that each number is made from.
        for factor in design.encoder.terms.factors:
            for name, values in _columns(design, factor):
                if labels := values if isinstance(values, Labels) else _few_values(values):
                    self.labels[name] = labels
                if not isinstance(values, Labels) and not (labels and len(labels.levels) < 3):
                    self.numbers[name] = values
                    self.sources[name] = variables_of(factor, design.columns)

    def divisions(self) -> Iterator[Division]:
        """One for each factor of labels, and for each set of them that share a term.

        A term that also has a number compares the groups' slopes, and has a division of its own.
        """
        wanted: dict[tuple[tuple[str, ...], str], None] = {((n,), ""): None for n in self.labels}
        for term in self.design.encoder.terms.parsed:
            names = sorted(factor.expr for factor in term.factors)
            if own := tuple(filter(self.labels.__contains__, names)):
                along = [name for name in names if name in self.numbers and name not in own]
                wanted |= dict.fromkeys((own, slope) for slope in ["", *along])
        for own, slope in wanted:
            factors = {name: self.labels[name] for name in own}
            codes, n_groups = _cells(list(factors.values()))
            if n_groups <= MOST_GROUPS:
                groups = Grouping(codes, self.design.groups.patient, self.numbers.get(slope))
                yield Division(factors, groups)

    def measurements(self) -> dict[str, Measurement]:
        """How the scatter changes over visits is left to the model's slopes or covariance."""
        groups, found, sources = self.design.groups, {}, list(self.sources.values())
        for name, values in self.numbers.items():
            # Powers of one column make a curve, which must not depend on how it is written.
            own = self.sources[name]
            raw = self.design.columns[own[0]] if len(own) == 1 and sources.count(own) > 1 else None
            if isinstance(raw, np.ndarray):
                name, values = own[0], raw
            if groups.rows_are_eyes or not unlike_group(values, groups.eye).any():
                centred = values - values.mean()
                found[name] = Measurement(centred, groups.patient, groups.rows_per_patient)
        return found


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
        yield name, design.columns[name]
    elif name in design.names:
        yield name, design.x[:, design.names.index(name)]
    elif coding := design.encoder.spec.factor_contrasts.get(factor):
        if len(coding.levels) <= MOST_GROUPS:
            codes = design.encode(Terms.of(f"0 + {name}"))[1].argmax(axis=1)
            yield name, Labels(codes, np.array(coding.levels, object))[:]
    elif f"{name}[" in "".join(design.names):
        for variable in variables_of(factor, design.columns):
            yield variable, design.columns[variable]
    else:
        yield name, design.encode(Terms.of(f"0 + {name}"))[1][:, 0]


def _few_values(values: Floats) -> Labels | None:
    """A number with up to three values, as labels."""
    low, high = values.min(), values.max()
    above, below = values > low, values < high
    levels = np.unique([low, values[np.argmax(above & below)], high])
    if len(levels) == 3 and (above & below & (values != levels[1])).any():
        return None
    codes = above.astype(np.intp) + (~below if len(levels) == 3 else 0)
    return Labels(codes, levels if (levels % 1).any() else levels.astype(int))
