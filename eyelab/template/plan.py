"""`Plan`: an analysis that has been checked against its data, and its words for a paper."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from ..design import Design
from ..display import Summarised, Text
from ..errors import counted
from ..fitting.cox import cox
from ..fitting.shortcuts import per_patient
from ..models.families import FAMILIES
from ..result import Fit
from ..wording import Wording, joined, says_its_unit

KINDS = {"gaussian": "continuous", "binomial": "binary", "poisson": "a count"}
MOST_GROUPS = 6


def regression(
    formula: str, data: pd.DataFrame, family: str = "gaussian", offset: Any = None
) -> Fit:
    """Ordinary regression, for one row a patient. Counts get robust errors."""
    kind = FAMILIES[family]
    design = Design(
        formula, data, patient="patient", eye="eye", outcome=kind.outcome, offset=offset
    )
    return per_patient(design, kind)


@dataclass(eq=False, repr=False)
class Plan(Summarised):
    """An analysis, ready to run as ``model(formula, data, **options)``."""

    model: Callable[..., Fit]
    formula: str
    data: pd.DataFrame  # Only the columns that are used, with numbers in place of IDs.
    options: dict[str, Any]
    design: Design
    terms: list[str]  # The term of interest, then its interactions.
    labels: dict[str, str]
    table_one: dict[str, Any]  # The keywords of `describe`.
    steps: list[str]  # What was done to the data, for the methods section.
    hidden: list[str]  # The columns in which a label is hidden.
    per: float
    unit: str
    x_unit: str

    @property
    def focus(self) -> str:
        """The predictor of interest."""
        return self.terms[0].split(":")[0]

    @property
    def layout(self) -> str:
        return layout_of(self.design)

    def label(self, name: str) -> str:
        return Wording(self.design, self.labels).label(name)

    def axis(self, name: str) -> str:
        """A column's label, with its unit if that was given."""
        units = {self.design.outcome: self.unit, self.focus: self.x_unit}
        label, unit = self.label(name), units.get(name, "")
        return f"{label} ({unit})" if unit and not says_its_unit(label, unit) else label

    @property
    def table_labels(self) -> dict[str, str]:
        """The labels, with the unit that a table's "per 10 units" refers to."""
        return self.labels | ({self.focus: self.axis(self.focus)} if self.x_unit else {})

    def table(self, fit: Fit) -> pd.DataFrame:
        """`Fit.table`, in the plan's words."""
        per = {self.focus: self.per} if self.per != 1 else {}
        return fit.table(per=per, labels=self.table_labels)

    def write_up(self, fit: Fit) -> Text:
        """`Fit.report` for the term of interest and its interactions, after the data's steps."""
        report = partial(fit.report, per=self.per, unit=self.unit, x_unit=self.x_unit)
        parts = [report(term, labels=self.labels).split("\n\n", 1) for term in self.terms]
        methods = " ".join([*self.steps, parts[0][0]])
        return Text(f"Methods. {methods}\n\nResults. {' '.join(part[1] for part in parts)}")

    def summary(self) -> Text:
        """What will be fitted, and to what."""
        design, options = self.design, self.options
        kind = (
            "a time to an event" if self.model is cox else KINDS[options.get("family", "gaussian")]
        )
        rows = {"patient": "one row a patient", "eye": "one row an eye", "visit": "repeated visits"}
        if design.groups.sides is None:
            rows["eye"] = "up to two rows a patient, and no column of sides"
        call = [repr(self.formula), "data", *(f"{k}={v!r}" for k, v in options.items())]
        lines = [
            f"The outcome, {self.label(design.outcome)}, is {kind}. The data have "
            f"{counted(len(self.data), 'row')} from "
            f"{counted(self.data['patient'].nunique(), 'patient')}, with {rows[self.layout]}.",
            *self.steps,
            f"Model: {'' if self.model is regression else 'el.'}{self.model.__name__}"
            f"({', '.join(call)})",
        ]
        if self.hidden:
            lines.append(
                f"In {joined(self.hidden)}, a label that only one patient has is hidden. It may be "
                "a slip of typing: look in the file."
            )
        return Text("\n".join(lines))


def layout_of(design: Design) -> str:
    """Whether a row is a "patient", an "eye" or a "visit"."""
    groups = design.groups
    if not groups.rows_are_eyes:
        return "visit"
    return "eye" if groups.rows_per_patient.max() == 2 else "patient"
