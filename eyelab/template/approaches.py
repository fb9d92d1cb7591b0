"""Set other approaches beside a planned model, in a table and in a figure.

A refusal's own words may quote cells, so here a refusal is reported without them.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from .. import display, report, style
from ..errors import DataError
from ..fitting.compare import compare
from ..fitting.comparison import COLOURS
from ..fitting.cox import cox
from ..fitting.gee import gee
from ..fitting.mixed import mixed
from ..result import Fit
from ..tables import TextTable, inert
from ..wording import Wording
from .plan import Plan

MOST_PANELS = 4
LARGEST_LOG = 30  # Larger ratios, which a predictor in too large a unit gives, are drawn as logs.

Approach = tuple[str, str, Fit | None]  # Its name, a comment, and its fit if it has one.
Effect = tuple[str, str, float]  # A coefficient's name, its heading, and its multiplier.


@dataclass(frozen=True, repr=False)
class Approaches:
    """The effects of interest under the planned model, which comes first, and under its rivals."""

    approaches: list[Approach]
    effects: list[Effect]
    scale: report.Scale

    def table(self) -> pd.DataFrame:
        """A block for each effect, with a row for each approach."""
        rows, blocks = [], []
        for name, heading, size in self.effects:
            blocks.append(inert(heading))
            rows.append([blocks[-1], "", "", "", ""])
            for title, comment, fit in self.approaches:
                cells = ["", "", ""]
                if fit is not None:
                    row = fit.tidy().loc[name]
                    estimate, low, high = report.limits(row, self.scale, size)
                    cells = [estimate, f"{low} to {high}", display.p_text(row["p_value"])]
                rows.append([title, *cells, comment])
        columns = ["Ratio" if self.scale.ratio else "Difference", "95% CI", "p", "Comment"]
        table = TextTable([row[1:] for row in rows], [row[0] for row in rows], columns)
        table.attrs = {"corner": "Approach", "blocks": blocks}
        if len(self.approaches) == 1:
            table.attrs["notes"] = ["With one row a patient, there is no pairing to allow for."]
        return table

    def plot(self) -> display.Text | None:
        """Draw the table's intervals, if there are rivals to compare, and return the caption."""
        import matplotlib.pyplot as plt

        from .. import plots

        fitted = [(title, note, fit) for title, note, fit in self.approaches if fit is not None]
        if len(fitted) == 1:
            return None
        # Comments are written out, so that colour is not their only sign.
        labels = [t if note in ("", "valid") else f"{t} ({note})" for t, note, _ in fitted]
        verdicts = [note.partition(",")[0] for _, note, _ in fitted[1:]]
        colours = [style.BLUE, *(COLOURS.get(verdict, style.GREY) for verdict in verdicts)]
        shown, tables = self.effects[:MOST_PANELS], [fit.tidy() for *_, fit in fitted]
        size = 8.4, len(shown) * (1.1 + 0.27 * len(fitted))
        _, axes = plt.subplots(len(shown), figsize=size, layout="constrained")
        for (name, heading, per), ax in zip(shown, np.ravel(axes), strict=True):
            rows = pd.DataFrame([table.loc[name] for table in tables], labels)
            rows = per * self.scale.stretch * rows[["estimate", "conf_low", "conf_high"]]
            ratio, what = self.scale.ratio, f"{self.scale.effect} (95% CI)"
            if ratio and rows.abs().max(axis=None) > LARGEST_LOG:
                ratio, what = False, f"log {what}"
            rows, what = np.exp(rows) if ratio else rows, fill(what[0].upper() + what[1:], 45)
            ax.axvspan(*rows.iloc[0, 1:], color=style.BLUE, alpha=0.1, linewidth=0)
            plots.forest(ax, rows, what, ratio=ratio, colors=colours)
            ax.set_title(plots.literal(fill(heading, 45)))
        caption = "The shaded band is the planned model's 95% confidence interval."
        if len(shown) < len(self.effects):
            caption += (
                f" These are the first {len(shown)} of the table's {len(self.effects)} effects."
            )
        return display.Text(caption)


def other_approaches(plan: Plan, fit: Fit) -> Approaches:
    """Fit the planned model's usual rivals, to compare them on the term of interest."""
    words = Wording(fit.design, plan.table_labels)
    names = [name for term in plan.terms for name in words.columns_of(term)]
    effects = [(name, *words.heading(name, {plan.focus: plan.per})) for name in names]
    with warnings.catch_warnings(action="ignore"):
        approaches = [("Planned model", "", fit), *_rivals(plan)]
    return Approaches(approaches, effects, report.scale_of(fit, plan.labels))


def _rivals(plan: Plan) -> Iterator[Approach]:
    if plan.layout == "patient":
        return
    shared = {key: value for key, value in plan.options.items() if key != "random"}

    def attempt(name: str, comment: str, model: Callable[..., Fit], **options: Any) -> Approach:
        try:
            return name, comment, model(plan.formula, plan.data, **shared, **options)
        except DataError:
            return name, "cannot be fitted", None

    specific = ", patient-specific" * ("family" in shared)
    if plan.model is cox:
        if "patient" in shared.get("strata", []):
            yield attempt("Model-based standard errors", "valid", cox, se="model")
        else:
            yield attempt("Pairing ignored", "invalid", cox, se="model")
            yield attempt("Shared frailty", "valid, patient-specific", cox, frailty=True)
    elif plan.layout == "eye":
        found = compare(plan.formula, plan.data, **shared)
        for name, verdict in found.approaches["verdict"].items():
            if name in found.fits:
                yield name, verdict + specific * (name == "Mixed model"), found.fits[name]
    else:
        by_gee = partial(attempt, model=gee)
        if plan.options.get("random") != "1":
            comment = "assumes a common slope" if "family" not in shared else f"valid{specific}"
            yield attempt("Random intercepts only", comment, mixed, random="1")
        if plan.model is not gee:
            yield by_gee("GEE, independence", "assumes chance dropout")
        yield by_gee("GEE, exchangeable", "assumes chance dropout", correlation="exchangeable")
