"""Refuse a model whose estimates or robust errors the data cannot give, and name the term."""

import numpy as np

from ..arrays import Floats, Mask
from ..columns import Labels, to_labels
from ..design import Design
from ..errors import DataError, listing
from ..inference import quadratic_forms
from ..models.families import BINOMIAL, Family
from ..models.glm import Separated, fit_glm
from ..models.sandwich import lone_directions


def independence_fit(design: Design, family: Family) -> Floats:
    """The coefficients of `design.basis` if the rows were independent. Separation is refused."""
    try:
        return fit_glm(design.basis, design.y, family, design.offset)
    except Separated as found:
        raise DataError(
            f"{_separation(design, family, found.direction)}. This is called separation: the "
            f"{family.link.ratio} is zero or infinite, and cannot be estimated. Merge sparse "
            "levels, remove the term, or leave out the rows that it decides."
        ) from None


def require_error(design: Design, spread: float) -> None:
    """Refuse a continuous outcome whose residuals, of this size, are only rounding error."""
    if not 1e-9 * np.ptp(design.y) < spread < np.inf:
        raise DataError(
            f"The predictors give {design.outcome!r} exactly, leaving no error to model. "
            "Remove any predictor that is computed from the outcome."
        )


def require_several_patients(
    design: Design,
    weights: Floats | Mask | None = None,
    remedy: str = "or use model-based errors, as el.mixed does",
) -> None:
    """Refuse a term that one patient alone informs, since its robust error would be too small.

    With the rows' `weights` in a fit, a patient who swamps all the others is found too. Boolean
    weights say which rows count.
    """
    basis, absorbed = design.basis, design.absorbed
    if absorbed:
        basis = np.vstack([np.ones(len(basis)), basis.T]).T
    to_basis = np.eye(basis.shape[1])
    if weights is not None:
        weighted = basis * np.sqrt(weights, dtype=float)[:, None]
        if weights.dtype == bool:
            root = np.linalg.cholesky(weighted.T @ weighted).T
        else:  # QR is slower, but survives weights of vastly different sizes.
            root = np.asarray(np.linalg.qr(weighted, mode="r"))
        to_basis = np.linalg.inv(root) * np.sqrt(len(basis))
        basis = weighted @ to_basis
    if (found := next(lone_directions(basis, design.groups.patient), None)) is None:
        return
    patient, direction = found[0], to_basis @ found[1]
    who = f"one patient ({listing(design.groups.patients.levels[[patient]])})"
    raise DataError(
        f"The effect of {listing(terms_along(design, direction[absorbed:]))} rests on "
        f"{who if design.patient_column else 'one row'}, so a robust standard error cannot be "
        f"found for it. Check for an extreme value, merge rare levels, remove the term, {remedy}."
    )


def require_robust_error(design: Design, covariance: Floats, model_based: Floats) -> None:
    """Refuse a sandwich that gives some term no error at all."""
    terms = design.to_terms
    vanished = quadratic_forms(terms, covariance) < 1e-11 * quadratic_forms(terms, model_based)
    if vanished.any():
        raise DataError(
            f"The robust standard error of {design.names[vanished.argmax()]!r} is zero: the "
            f"patients who inform it all agree exactly, as when {design.outcome!r} never differs "
            "between fellow eyes. Remove the term, or describe the result without a test."
        )


def terms_along(design: Design, direction: Floats) -> list[str]:
    """The formula's terms that a direction in the basis involves, the most involved first."""
    share = np.abs(design.to_terms @ direction) * design.x.std(axis=0)
    share = np.append(np.zeros(design.absorbed), share)
    terms = {str(term): share[own].max() for term, own in design.encoder.spec.term_slices.items()}
    ranked = sorted(terms, key=lambda term: -terms[term])
    return [term for term in ranked if terms[term] >= 1e-3 * share.max()]


def _separation(design: Design, family: Family, direction: Floats) -> str:
    """The simplest account of a separation: one level, one threshold, or else several terms."""
    y, outcome = design.y, design.outcome
    terms = terms_along(design, direction)
    for name in filter(design.columns.__contains__, terms):
        column = design.columns[name]
        labels = to_labels(column)
        if not isinstance(column, Labels) and len(labels.levels) > 2:
            if family is BINOMIAL and _splits(column, y == 1):
                return f"{name!r} separates the rows with {outcome!r} from those without"
            continue
        share = np.bincount(labels.codes, y > 0) / np.bincount(labels.codes)
        for word, decided in [("No", share == 0), ("Every", (share == 1) & (family is BINOMIAL))]:
            if decided.any():
                level = listing(labels.levels[decided][:1])
                return f"{word} row where {name!r} is {level} has an event in {outcome!r}"
    return f"{outcome!r} is predicted perfectly, in some or all rows, by {listing(terms)}"


def _splits(x: Floats, event: Mask) -> bool:
    return bool(x[event].min() >= x[~event].max() or x[event].max() <= x[~event].min())
