"""Newton's method with a line search, for objectives that need not be convex."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..arrays import Floats

MOST_STEPS = 200
MOST_CRAWLS = 10  # Steps cut ten-thousandfold, as when the objective falls towards a bound.


class Point(Protocol):
    """An objective at one parameter value. Derivatives are asked for only at accepted points."""

    @property
    def value(self) -> float: ...

    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient and the Hessian."""


class NotConverged(Exception):
    """No minimum was found. The caller knows the model, and turns this into a DataError."""


def minimise[P: Point](
    evaluate: Callable[[Floats], P], start: Floats, tolerance: float = 1e-11
) -> P:
    """Step until the objective is expected to fall by less than `tolerance`.

    A value that is not finite marks parameters as out of bounds.
    """
    position, point, crawls = start, evaluate(start), 0
    if not np.isfinite(point.value):
        raise NotConverged
    for _ in range(MOST_STEPS):
        gradient, hessian = point.derivatives()
        if not np.isfinite(hessian).all():
            break
        step, expected_fall = downhill(gradient, hessian)
        if expected_fall < tolerance:
            return point
        rounding = 1e-13 * abs(point.value)
        for length in (0.5**halvings for halvings in range(40)):
            trial = evaluate(position + length * step)
            if np.isfinite(trial.value) and trial.value < point.value + rounding:
                break
            if length * expected_fall < 1e-7 and expected_fall < 1e-4:
                if not np.isfinite(trial.value):
                    raise NotConverged  # A bound stopped the search, and not a minimum.
                return point  # Rounding error hides any further gain.
        else:
            break
        if (crawls := crawls + (length < 1e-4)) > MOST_CRAWLS:
            break
        if expected_fall < 1e-4 and trial.value >= point.value:
            return trial
        position, point = position + length * step, trial
    raise NotConverged


def downhill(gradient: Floats, hessian: Floats) -> tuple[Floats, float]:
    """The Newton step, turned downhill wherever the curvature is negative."""
    scale = np.sqrt(np.maximum(np.abs(hessian.diagonal()), 1e-14 * np.abs(hessian).max() + 1e-300))
    curvature, axes = np.linalg.eigh(hessian / np.outer(scale, scale))
    slope = axes.T @ (gradient / scale)
    move = -slope / np.maximum(np.abs(curvature), 1e-8)
    # At a saddle, such as a variance held at zero that wants to grow, the slope alone is no guide.
    saddle = (curvature < -1e-4) & (np.abs(move) < 0.1)
    move[saddle] = np.copysign(0.1, move[saddle])
    expected_fall = -slope @ move / 2 - curvature[saddle] @ move[saddle] ** 2 / 2
    return axes @ move / scale, float(expected_fall)
