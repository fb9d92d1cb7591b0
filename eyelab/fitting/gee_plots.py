"""Diagnostics for a GEE. A single yes or no says little, so rows are pooled by fitted value."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from .. import style
from ..arrays import Floats, group_sums, renumber
from ..plots import binned_means, bins_of, literal, scatter

if TYPE_CHECKING:
    from .gee_result import GeeFit


def binned_residuals(fit: "GeeFit", ax: Axes) -> None:
    """Mean residuals, with two standard errors that allow for rows sharing a patient."""
    fitted, groups = fit._fitted(), fit.design.groups
    bins, residual = bins_of(fitted, 20), fit.design.y - fitted
    size = np.bincount(bins)
    cell, cells = renumber(bins * groups.n_patients + groups.patient, len(size) * groups.n_patients)
    shared = group_sums(residual, cell, len(cells))
    # Residuals are tiny in a bin where every row agrees, so the model's own variance is a floor.
    variance = np.maximum(
        np.bincount(cells // groups.n_patients, shared**2),
        np.bincount(bins, fit._solution.variance),
    )
    ax.axhline(0, color=style.GREY, linewidth=1)
    margin = 2 * np.sqrt(variance) / size
    ax.errorbar(*binned_means(fitted, residual, bins), margin, fmt="o", ms=4, c=style.BLUE)
    what = "risk" if fit.design.event else "mean count"
    ax.set(xlabel=f"Predicted {what}", ylabel="Mean residual ± 2 SE", title="Binned residuals")


def influence(fit: "GeeFit", ax: Axes) -> None:
    """Each patient's Cook's distance, with the ID of the largest."""
    distance = fit.cooks_distance
    _distances(ax, distance.to_numpy(), "Patient, in order of ID")
    top = int(distance.to_numpy().argmax())
    ax.annotate(
        literal(distance.index[top]),
        (top + 1, distance.iloc[top]),
        xytext=(0, 4),
        textcoords="offset points",
        ha="center",
        fontsize="small",
    )


def anonymous_influence(fit: "GeeFit", ax: Axes) -> None:
    """The same distances by size, since a place in the order of IDs also points to a patient."""
    _distances(ax, np.sort(fit.cooks_distance.to_numpy()), "Patient, in order of influence")


def _distances(ax: Axes, distance: Floats, order: str) -> None:
    scatter(ax, np.arange(1.0, len(distance) + 1), distance)
    ax.set(xlabel=order, ylabel="Cook's distance", title="Influence")
    ax.set_ylim(0, 1.15 * distance.max())
