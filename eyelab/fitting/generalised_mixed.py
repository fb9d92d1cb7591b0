"""The mixed model for a binary or count outcome, from a design to a fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Floats, Mask, group_values, unlike_group
from ..basis import constant_within
from ..design import Design
from ..errors import DataError, listing
from ..inference import DfRule, Inference
from ..levels import Level, Request
from ..likelihood import Likelihood
from ..models.families import BINOMIAL, POISSON, Family
from ..models.glmm import Estimate, Unbounded, fit_glmm
from ..models.glmm_df import BetweenWithin, Limited
from ..models.glmm_modes import Rows
from ..models.newton import NotConverged
from ..models.overdispersion import Allowance, overdispersion
from ..ranges import check_number
from ..result import Method
from ..wording import boundary_note, joined
from .estimable import independence_fit
from .generalised_mixed_fit import GeneralisedMixedFit

MOST_STARTING_NODES = 200
OVERDISPERSED = (
    "The counts may be overdispersed, and the Poisson likelihood would then overstate the "
    'evidence. Test terms with anova() or contrast(), or refit with se="model".'
)


def fit_generalised_mixed(
    design: Design, request: Request, model: Family, nodes: int, se: str | None
) -> GeneralisedMixedFit:
    nodes = int(check_number("nodes", nodes, least=1, most=MOST_STARTING_NODES, whole=True))
    if any([str(term) for term in terms.parsed] != ["1"] for terms in request.terms.values()):
        raise DataError(
            'A binary or count outcome takes random intercepts only, so write random="1". '
            "If patients or eyes change at different rates, use el.gee: its errors allow for that."
        )
    levels = request.levels(design, slopes_possible=False)
    if len(levels) > 2:
        raise DataError(
            f"A binary or count outcome takes at most two levels, and random= has "
            f"{listing(level.name for level in levels)}. Move the outermost into the formula as "
            "a factor, or use el.gee."
        )
    outer, inner = levels[0], levels[-1]
    parent = group_values(outer.group, inner.group, inner.size)
    rows = Rows(model, design.basis, design.y, design.offset, inner.group, parent, len(levels))
    between = _between_groups(design, levels)
    if model is BINOMIAL and not _differing(design, inner).any():
        raise DataError(
            f"{design.outcome!r} never differs within {_one(inner)}, so the {inner.name} variance "
            f"is infinite. Keep one row for each {inner.name}, or use el.gee with its default "
            "working independence."
        )
    independent = independence_fit(design, model)
    try:
        estimate = fit_glmm(rows, independent, nodes)
    except (Unbounded, NotConverged):
        raise DataError(_no_estimate(design, inner)) from None

    to_terms = np.pad(design.to_terms, [(0, 0), (0, len(levels))])
    allowance = Allowance(estimate.covariance)
    # Laplace is asked for in order to match other programs, so its errors are left as they are.
    if model is POISSON and nodes > 1 and se != "model":
        n_within = len(design.names) - between[-1][1].shape[1]
        allowance = overdispersion(rows, estimate, design.groups.patient, n_within)
    ratio, covariance = allowance.ratio, allowance.covariance
    down_to_patients = 1 + [level.name for level in levels].index("patient")
    rule: DfRule = BetweenWithin.of(covariance, between[:down_to_patients])
    if allowance.limit:
        rule = Limited(rule, allowance.limit)
    kind = f"{model.adjective} mixed model"
    likelihood = Likelihood(
        estimate.log_likelihood,
        len(estimate.theta),
        f"{kind} by {'the Laplace approximation' if nodes == 1 else 'quadrature'}",
        frozenset(level.name for level in levels),
        n_variances=len(levels),
        no_ratio_test=OVERDISPERSED if ratio else None,
    )
    return GeneralisedMixedFit(
        design,
        Inference(estimate.theta, covariance, rule, to_terms),
        _method(kind, levels, estimate, allowance),
        levels,
        estimate.nodes,
        rows,
        link=replace(model.link, ratio=f"patient-specific {model.link.ratio}"),
        likelihood=likelihood,
    )


def _between_groups(design: Design, levels: list[Level]) -> list[tuple[int, Floats]]:
    """For each level: how many groups it has, and the directions constant within them."""
    found = []
    for level in levels:
        directions = constant_within(design.basis, level.group)
        if directions.shape[1] >= level.size:
            raise DataError(
                f"The predictors already give every {level.name} a level of its own, which leaves "
                f"nothing for its variance. Remove {level.name}-level terms, or that level."
            )
        found.append((level.size, directions))
    return found


def _one(level: Level) -> str:
    return {"patient": "a patient", "eye": "an eye"}.get(level.name, f"one {level.name}")


def _differing(design: Design, level: Level) -> Mask:
    """Mark the groups whose rows do not all have the same outcome."""
    return np.bincount(level.group, unlike_group(design.y, level.group)) > 0


def _no_estimate(design: Design, level: Level) -> str:
    """Say why the variance runs off."""
    outcome, differing = design.outcome, _differing(design, level)
    remedy = "Use el.gee, whose population-average estimate does not need the variance."
    if design.event is None:
        return (
            f"The fit did not converge: {outcome!r} varies too wildly between {level.name}s, or "
            f"too few have any events. Check the counts and any offset. {remedy}"
        )
    by_outcome = pd.DataFrame(design.x, columns=design.names).groupby([design.y, level.group])
    low, high = by_outcome.min(), by_outcome.max()
    # Aligning the groups with and without the event keeps those that have both.
    gaps = [(low.loc[a] - high.loc[b]).dropna() for a, b in [(0, 1), (1, 0)]]
    ordered = (gaps[0] > 0).all() | (gaps[1] > 0).all()
    if ordered.any():
        return (
            f"Wherever {outcome!r} differs within {_one(level)}, {ordered.idxmax()!r} says which "
            f"rows have the event. This is separation within {level.name}s: the odds ratio and "
            f"the variance grow without limit. {remedy}"
        )
    return (
        f"The {level.name} variance is too large to estimate: {outcome!r} differs within only "
        f"{differing.sum():,} of {level.size:,} {level.name}s, or the predictors together "
        f"separate its values within {level.name}s. {remedy}"
    )


def _method(kind: str, levels: list[Level], estimate: Estimate, allowance: Allowance) -> Method:
    nodes = " by ".join(f"{n:,}" for n in estimate.nodes)
    short, how = f"{nodes} nodes", f"adaptive Gauss-Hermite quadrature ({nodes} nodes)"
    notes = [
        boundary_note(level.name)
        for level, sd in zip(levels, estimate.theta[-len(levels) :], strict=True)
        if sd == 0
    ]
    if estimate.nodes[0] == 1:
        short, how = "Laplace", "the Laplace approximation"
        notes.append("The Laplace approximation can be badly biased. To report, leave out nodes=1.")
    errors, df = "model-based", "between-within degrees of freedom"
    if allowance.limit:
        df += " (limited by the patients who inform a term)"
    if ratio := allowance.ratio:
        errors = "widened for overdispersion"
        df += f" and errors {errors}"
        notes.append(
            f"Counts within {_one(levels[-1])} seem to vary {ratio:.1f} times as much as a Poisson "
            "model expects. That may be chance, but the errors of terms that change there are "
            'widened to allow for it. se="model" gives the model-based ones.'
        )
    each = joined([f"each {level.name}" for level in levels])
    return Method(
        f"{kind[0].upper()}{kind[1:]} ({short})",
        errors,
        f"a {kind} with a random intercept for {each}, fitted by maximum likelihood using {how}, "
        f"with {df}",
        notes,
    )
