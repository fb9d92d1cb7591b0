"""Standard errors, the profile of each breakpoint, and the test that the last one exists."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ...arrays import Floats
from ..sandwich import sandwich
from .rows import NotLocated, Stick
from .search import ROUGH, combinations, hinge_gram, refine, search, sums_of_squares
from .trimming import Trimmed

NEAR = np.linspace(-4, 4, 21)  # Extra knots for the profile, in standard errors from a breakpoint.


def unscaled_covariance(stick: Stick, columns: Floats | None = None) -> Floats:
    """The model's covariance over sigma^2: of beta, delta and psi, or for the given columns."""
    rows = stick.rows
    columns = stick.gradient(rows.linear, rows.x) if columns is None else columns
    gram = rows.sweep(columns, stick.weights, stick.ratios).gram
    size = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    correlation = gram / np.outer(size, size)
    if np.linalg.eigvalsh(correlation)[0] < 1e-11:
        raise NotLocated
    return np.linalg.inv(correlation) / np.outer(size, size)


def guarded_covariance(trimmed: Trimmed, columns: Floats) -> Floats:
    """The patient sandwich, raised to the model's covariance in each direction where it is less.

    The sandwich allows for slopes that differ between eyes and for an error SD that the weights
    miss. The model's guards against the sandwich's own noise where few patients inform a term.
    """
    stick, rows = trimmed.stick, trimmed.stick.rows
    root = np.linalg.cholesky(stick.variance * unscaled_covariance(stick, columns))
    # inv(V) times the marginal residuals is the weighted conditional residuals.
    scores = columns * (stick.weights * stick.residuals / stick.variance)
    whitened = sandwich(root.T.astype(float), scores, rows.patient)
    few = rows.n_patients / max(rows.n_patients - len(columns), 1)
    excess, axes = np.linalg.eigh(few * whitened / trimmed.firmness**2)
    root = root @ axes * np.sqrt(np.maximum(excess, 1))
    return root @ root.T


def break_test(trimmed: Trimmed) -> float:
    """The p-value of this many breakpoints against one fewer, allowing for the search.

    It is the Hotelling-Davies bound: the chance at one knot, plus the expected number of times that
    the t statistic crosses its observed maximum as the knot sweeps the span. That number is
    proportional to the angle through which the hinge turns.
    """
    stick, rows = trimmed.stick, trimmed.stick.rows
    knots, state = stick.breakpoints, (stick.weights, stick.ratios)
    if len(knots) == 0:
        return np.nan
    fewer = refine(rows, search(rows, len(knots) - 1, *state, knots), *state, ROUGH / 10)
    simpler = replace(rows, linear=rows.columns(fewer))
    gram = hinge_gram(simpler, rows.span.grid, *state)
    columns = rows.columns(knots)
    gain = gram[-1, -1] - stick.variance * (stick.kept.sum() - len(columns) - len(knots))

    changes = slice(len(rows.linear), None)
    guarded = guarded_covariance(trimmed, columns).diagonal()[changes]
    unscaled = unscaled_covariance(stick, columns).diagonal()[changes]
    weakest = np.argmin(stick.coefficients[changes] ** 2 / guarded)
    t_squared = max(gain, 0) * unscaled[weakest] / guarded[weakest]

    size = gram.diagonal()[:-1]
    used = np.flatnonzero(size > 1e-9 * size.max())
    cosines = gram[used[:-1], used[1:]] / np.sqrt(size[used[:-1]] * size[used[1:]])
    angle = np.arccos(np.minimum(np.abs(cosines), 1)).sum()
    df = degrees_of_freedom(stick)
    crossings = angle / np.pi * (1 + t_squared / df) ** ((1 - df) / 2)
    return min(1.0, float(2 * special.stdtr(df, -np.sqrt(t_squared)) + crossings))


def degrees_of_freedom(stick: Stick) -> int:
    n_parameters = len(stick.coefficients) + len(stick.breakpoints)
    return min(stick.rows.n_patients - 1, int(stick.kept.sum()) - n_parameters)


@dataclass(frozen=True)
class Curve:
    """One breakpoint's profile: its squared t statistic at each knot, the others re-estimated."""

    knots: Floats
    statistic: Floats

    def limits(self, critical: float) -> tuple[float, float]:
        """The outermost knots that are not rejected; infinite if they reach the span's end."""
        t = np.sqrt(self.statistic)
        inside = np.flatnonzero(t <= critical)

        def crossing(last: int, direction: int) -> float:
            pair = [last, last + direction]
            if not 0 <= pair[1] < len(t):
                return direction * np.inf
            return float(np.interp(critical, t[pair], self.knots[pair]))

        return crossing(int(inside[0]), -1), crossing(int(inside[-1]), 1)


def profiles(stick: Stick, covariance: Floats) -> list[Curve]:
    """Profile the sum of squares, scaled so that its curvature agrees with `covariance`."""
    rows, count = stick.rows, len(stick.breakpoints)
    if count == 0:
        return []
    variances, grid = covariance.diagonal()[-count:], rows.span.grid
    unscaled = unscaled_covariance(stick).diagonal()[-count:]
    near = stick.breakpoints[:, None] + np.sqrt(variances)[:, None] * NEAR
    knots = np.unique(np.clip(np.append(grid, near), grid[0], grid[-1]))
    chains = combinations(rows.span.apart(knots), count)
    squares = sums_of_squares(hinge_gram(rows, knots, stick.weights, stick.ratios), chains)
    curves = []
    for own, scale in zip(chains, variances / unscaled, strict=True):
        least = np.full(len(knots), np.inf)
        np.minimum.at(least, own, squares - squares.min())
        possible = np.isfinite(least)
        curves.append(Curve(knots[possible], least[possible] / scale))
    return curves


def widened(stick: Stick, covariance: Floats, curves: list[Curve], df: int) -> Floats:
    """Add the error that a breakpoint's profile shows and the curvature at its minimum misses.

    A weak breakpoint has a flat or many-dipped profile. Its extra variance passes to the slopes
    through their regression on it.
    """
    critical, grid = special.stdtrit(df, 0.975), stick.rows.span.grid
    extra = np.zeros_like(covariance)
    for k, curve in enumerate(curves, start=-len(curves)):
        reach = np.clip(curve.limits(critical), grid[0], grid[-1]) - stick.breakpoints[k]
        shortfall = max(0.0, np.mean(reach**2) / critical**2 - covariance[k, k])
        extra += shortfall * np.outer(covariance[k], covariance[k]) / covariance[k, k] ** 2
    return covariance + extra
