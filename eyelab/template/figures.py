"""The template's two figures: the data as they are, and what the model makes of them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import columns as read
from .. import style
from ..arrays import Floats, Mask
from ..display import Text
from ..fitting.cox_result import CoxFit
from ..result import Fit
from ..wording import joined
from .plan import MOST_GROUPS, Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_EYES = 60


def _values(plan: Plan, name: str) -> list[Any] | None:
    """A predictor's categories, or None if it is a quantity."""
    column = plan.design.columns[name]
    if isinstance(column, read.Labels):
        return column.levels.tolist()
    values = np.unique(column)
    return values.tolist() if len(values) <= 2 or name in plan.table_one["categorical"] else None


def _outcome_axis(plan: Plan) -> str:
    name, event = plan.axis(plan.design.outcome), plan.design.event
    if event is None:
        return name
    return f"Proportion with {name}" + f" = {event}" * (plan.design.outcome in plan.data)


def _finish(ax: "Axes", x: str, y: str, categories: list[Any] | None = None) -> None:
    from ..plots import literal

    ax.set(xlabel=literal(x), ylabel=literal(y))
    if categories is not None:
        names = [literal(category) for category in categories]
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 30 else {}
        ax.set_xticks(range(len(names)), names, **slant)
        ax.set_xlim(-0.6, len(names) - 0.4)


def _legend(ax: "Axes", lines: list[Any], names: Any, title: str) -> None:
    from ..plots import literal

    ax.legend(
        lines, map(literal, names), title=literal(title), loc="upper left", bbox_to_anchor=(1, 1)
    )


def plot_data(plan: Plan) -> None:
    """Draw the outcome against the predictor of interest, and against the fellow eye or time."""
    import matplotlib.pyplot as plt

    if "event" in plan.options:
        return _kaplan_meier(plan, plt.subplots(layout="constrained")[1])
    time, second = plan.table_one["time"], None
    if plan.design.event is None and plan.layout == "eye":
        second = _fellow_eyes
    elif plan.design.event is None and time in plan.design.columns:
        second = _courses
    size = (8.4, 3.6) if second else (6.4, 3.6)
    axes = np.ravel(plt.subplots(1, 1 + bool(second), figsize=size, layout="constrained")[1])
    _against_predictor(plan, axes[0])
    if second:
        second(plan, axes[1])


def _against_predictor(plan: Plan, ax: "Axes") -> None:
    from .. import plots

    y, categories = plan.design.y, _values(plan, plan.focus)
    if categories is None:
        x = spread = np.asarray(plan.design.columns[plan.focus], float)
        means = plots.binned_means(x, y)
    else:
        x = pd.Index(categories).get_indexer(plan.design.frame[plan.focus])
        spread = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
        means = np.arange(len(categories), dtype=float), np.bincount(x, y) / np.bincount(x)
    if plan.design.event is None:
        plots.scatter(ax, spread, y)
    else:
        ax.set_ylim(-0.02, 1.02)
    ax.plot(*means, "o" if categories else "o-", color=style.ORANGE, label="Unadjusted mean")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, fontsize="small")
    _finish(ax, plan.axis(plan.focus), _outcome_axis(plan), categories)


def _fellow_eyes(plan: Plan, ax: "Axes") -> None:
    from .. import plots

    y, groups, sides = plan.design.y, plan.design.groups, plan.design.groups.sides
    order = np.lexsort([sides.codes if sides else np.arange(len(y)), groups.patient])
    has_fellow = groups.rows_per_patient.take(groups.patient) == 2
    paired = order.compress(has_fellow[order])
    plots.scatter(ax, y[paired[::2]], y[paired[1::2]])
    ax.axline((y.mean(), y.mean()), slope=1, color=style.GREY, linewidth=1)
    names = sides.levels if sides and len(sides.levels) == 2 else ["one eye", "fellow eye"]
    _finish(ax, f"{_outcome_axis(plan)}, {names[0]}", f"{_outcome_axis(plan)}, {names[1]}")


def _courses(plan: Plan, ax: "Axes") -> None:
    design, time = plan.design, plan.table_one["time"]
    x, n_eyes = np.asarray(design.columns[time], float), design.groups.n_eyes
    for eye in np.random.default_rng(0).permutation(n_eyes)[:MOST_EYES]:
        rows = np.flatnonzero(design.groups.eye == eye)
        rows = rows[np.argsort(x[rows])]
        ax.plot(x[rows], design.y[rows], color=style.BLUE, alpha=0.4, linewidth=1)
    ax.set_title(f"{min(n_eyes, MOST_EYES)} of {n_eyes:,} eyes", fontsize="small")
    _finish(ax, plan.axis(time), _outcome_axis(plan))


def _groups(plan: Plan, name: str) -> dict[str, Mask]:
    column = plan.design.frame[name]
    if categories := _values(plan, name):
        return {str(value): (column == value).to_numpy() for value in categories}
    middle = column.median()
    low = (column <= middle).to_numpy()
    return {f"up to {middle:.3g}": low, f"over {middle:.3g}": ~low}


def _kaplan_meier(plan: Plan, ax: "Axes") -> None:
    from statsmodels.duration.survfunc import SurvfuncRight

    design, options = plan.design, plan.options
    event = read.as_events(plan.data[options["event"]])[design.kept]
    start: Floats = np.full(len(event), -np.inf)
    if "start" in options:
        start = read.as_numbers(plan.data[options["start"]])[design.kept]
    lines, names = [], []
    for name, rows in _groups(plan, plan.focus).items():
        if (rows := rows & ~np.isnan(event) & (start < design.y)).any():
            entry = start[rows] if "start" in options else None
            curve = SurvfuncRight(design.y[rows], event[rows], entry=entry)
            chance = np.append(1, curve.surv_prob)
            times = [0, *curve.surv_times, design.y[rows].max()]
            lines += ax.step(times, np.append(chance, chance[-1]), where="post")
            names.append(name)
    ax.set_ylim(0, 1.02)
    _legend(ax, lines, names, plan.label(plan.focus))
    _finish(ax, plan.axis(design.outcome), "Proportion with no event (Kaplan-Meier)")


def plot_effect(plan: Plan, fit: Fit) -> Text:
    """Draw the model's predictions across the predictor of interest, and return the caption."""
    import matplotlib.pyplot as plt

    _, ax = plt.subplots(layout="constrained")
    names = [name for term in plan.terms for name in term.split(":")]
    # A quantity goes along the axis, and what it interacts with gets a line for each value.
    x, *rest = sorted(list(dict.fromkeys(names))[:2], key=lambda n: bool(_values(plan, n)))
    drawn = [x, *rest]
    typical = {n: _typical(plan, n) for n in fit.design.variables if n not in drawn}
    held = [
        f"{plan.label(n)} = {v:.3g}" if isinstance(v, float) else f"{plan.label(n)} = {v}"
        for n, v in typical.items()
    ]
    at = f", at {joined(held)}" if held else ""
    if isinstance(fit, CoxFit):
        grid = pd.MultiIndex.from_product([_few(plan, name) for name in drawn], names=drawn)
        if "strata" in plan.options or len(grid) > MOST_GROUPS:
            fit.plot("forest", ax=ax)
            return Text("Hazard ratios, with 95% confidence intervals.")
        fit.plot("survival", data=grid.to_frame(index=False).assign(**typical), ax=ax)
        _finish(ax, plan.axis(fit.design.outcome), "Chance of no event")
        return Text(f"The model's chance of no event, with 95% confidence bands{at}.")

    lines, groups = [], _few(plan, rest[0]) if rest else [None]
    for k, group in enumerate(groups):
        fixed = typical | dict.fromkeys(rest, group)
        lines.append(_predictions(plan, fit, ax, x, fixed, 0.1 * (k - (len(groups) - 1) / 2)))
    if rest:
        _legend(ax, lines, groups, plan.label(rest[0]))
    _finish(ax, plan.axis(x), _outcome_axis(plan), _values(plan, x))
    what = "risk" if plan.design.event else "mean"
    outcome = plan.label(fit.design.outcome)
    return Text(f"The model's {what} of {outcome}, with 95% confidence intervals{at}.")


def _predictions(
    plan: Plan, fit: Fit, ax: "Axes", x: str, fixed: dict[str, Any], shift: float
) -> Any:
    categories, seen = _values(plan, x), plan.design.frame[x]
    along = categories or np.linspace(seen.min(), seen.max(), 60)
    found = fit.predict(pd.DataFrame({x: along}).assign(**fixed), level="population")
    place = np.arange(len(along)) + shift if categories else along
    (line,) = ax.plot(place, found["estimate"], "o" if categories else "-")
    limits = found["conf_low"], found["conf_high"]
    if categories:
        ax.vlines(place, *limits, color=line.get_color())
    else:
        ax.fill_between(place, *limits, color=line.get_color(), alpha=0.15, linewidth=0)
    return line


def _few(plan: Plan, name: str) -> list[Any]:
    """A predictor's categories, or its quartiles."""
    if categories := _values(plan, name):
        return categories
    quartiles = plan.design.frame[name].quantile([0.25, 0.75])
    return list(dict.fromkeys(float(f"{q:.4g}") for q in quartiles))


def _typical(plan: Plan, name: str) -> Any:
    column = plan.design.frame[name]
    return column.mode().iloc[0] if _values(plan, name) else float(column.mean())
