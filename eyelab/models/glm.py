"""The generalised linear model for independent rows, and whether its estimate exists.

Newton's method decides both. If a step moves no linear predictor by as much as 1, then the numbers
``y - mean - variance * move`` keep the residuals' signs and are orthogonal to X, which proves that
no direction separates the outcome. So small steps mean that the maximum is finite. Under
separation the steps never shrink, and settle on a direction along which no row fits worse.
"""

import numpy as np

from ..arrays import Floats
from .families import BINOMIAL, GAUSSIAN, Family

MOST_STEPS = 80
STEPS_BEFORE_SUSPICION = 8
LAST_MOVE = 1e-5  # Newton's method squares the error, so this leaves about 1e-10.


class Separated(Exception):
    """The likelihood keeps rising as the coefficients move along `direction`."""

    def __init__(self, direction: Floats) -> None:
        self.direction = direction


def fit_glm(x: Floats, y: Floats, family: Family, offset: Floats) -> Floats:
    """The maximum-likelihood coefficients. `x` is an orthonormal basis, as `Design` makes."""
    xt = np.ascontiguousarray(x.T)
    if family is GAUSSIAN:
        return np.asarray(np.linalg.solve(xt @ x, xt @ (y - offset)), dtype=float)
    beta = xt.mean(axis=1) * _level(y, family, offset)
    linear = beta @ xt + offset
    step = beta
    for count in range(MOST_STEPS):
        mean = family.link.mean(linear)
        try:
            step = np.linalg.solve((xt * family.variance(mean)) @ xt.T, xt @ (y - mean))
        except np.linalg.LinAlgError:
            break
        move = step @ xt
        largest = np.abs(move).max()
        if largest < LAST_MOVE:
            return beta + step
        if count >= STEPS_BEFORE_SUSPICION and _harms_no_row(move / largest, y, family):
            break
        length = 1.0 if largest < 1 else _safe_length(linear, move, y, family)
        beta, linear = beta + length * step, linear + length * move
    raise Separated(step)


def _level(y: Floats, family: Family, offset: Floats) -> float:
    """An intercept that gives about the right overall mean."""
    if family is BINOMIAL:
        return float(family.link.linear(np.asarray(y.mean())) - offset.mean())
    return float(np.log(y.sum() / np.exp(offset - offset.max()).sum()) - offset.max())


def _safe_length(linear: Floats, move: Floats, y: Floats, family: Family) -> float:
    """Halve a step until the likelihood does not fall. A move under 1 always raises it."""
    length, before = 1.0, family.kernel(y, linear).sum()
    with np.errstate(over="ignore", invalid="ignore"):
        while length > 1e-15 and not family.kernel(y, linear + length * move).sum() >= before:
            length /= 2
    return length


def _harms_no_row(move: Floats, y: Floats, family: Family) -> bool:
    """Whether rows move only towards an outcome at the edge of its range, if at all."""
    harm = np.where(y == 0, move, -move if family is BINOMIAL else np.abs(move))
    return bool(harm.max() < 1e-8)
