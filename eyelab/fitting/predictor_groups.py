"""The groups into which a formula's factors and two-valued numbers divide the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.parser.types import Factor
from numpy.typing import NDArray

from ..arrays import Floats
from ..columns import Labels
from ..design import Design
from ..formula import Terms
from ..models.unequal_groups import Grouping

MOST_GROUPS = 10  # A factor with more, such as the clinic, is adjusted for and not compared.


@dataclass(frozen=True)
class Predictor:
    design: Design
    name: str
    levels: NDArray[Any]
    groups: Grouping

    def effects(self) -> Floats:
        """Rows that span all that it adds to a constant and the other terms, however coded."""
        design = self.design
        others = [
            column
            for term, columns in design.encoder.spec.term_indices.items()
            if self.name not in [factor.expr for factor in term.factors]
            for column in columns
        ]
        # The model's columns in the coordinates of its basis.
        without = np.linalg.inv(design.to_terms)[:, others]
        without = np.column_stack([without / np.linalg.norm(without, axis=0), design.basis.mean(0)])
        axes, sizes, _ = np.linalg.svd(without)
        return axes[:, min(np.count_nonzero(sizes > 1e-8), len(axes) - 1) :].T


def predictors(design: Design) -> Iterator[Predictor]:
    for factor in design.encoder.terms.factors:
        labels = _labels(design, factor)
        if labels is not None and len(labels.levels) <= MOST_GROUPS:
            groups = Grouping(labels.codes, design.groups.patient)
            yield Predictor(design, factor.expr, labels.levels, groups)


def _labels(design: Design, factor: Factor) -> Labels | None:
    values = design.columns.get(factor.expr)
    if isinstance(values, Labels):
        return values
    if values is None:
        if coding := design.encoder.spec.factor_contrasts.get(factor):
            if len(coding.levels) > MOST_GROUPS:
                return None
            indicators = design.encode(Terms.of(f"0 + {factor.expr}"))[1]
            return Labels(indicators.argmax(axis=1), np.array(coding.levels, object))[:]
        if factor.expr not in design.names:
            return None
        values = design.x[:, design.names.index(factor.expr)]
    ends = np.array([values.min(), values.max()])
    high = values == ends[1]
    two = np.count_nonzero(high) + np.count_nonzero(values == ends[0]) == len(values)
    if not two:
        return None
    return Labels(high.astype(np.intp), ends if (ends % 1).any() else ends.astype(int))
