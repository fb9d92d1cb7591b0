"""When a Gaussian likelihood model turns to robust errors, and how it says so."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Mask
from ..design import Design
from ..errors import DataError, check_choice, listing
from ..inference import Inference
from ..models.fitted_rows import as_solution, robust_covariance
from ..models.small_sample import whiten
from ..models.unequal_groups import HARMFUL, SmallGroupDf, more_variable, sums_of_squares
from ..models.working import Independence
from .estimable import require_several_patients
from .predictor_groups import Predictor, predictors

NO_RATIO_TEST = (
    "The groups may not be equally variable, as a likelihood-ratio test assumes. Test terms with "
    'anova() or contrast(), or refit with se="model".'
)


def choose_errors(se: str | None, df: str | None) -> str | None:
    """Check the two keywords. A named small-sample method is one for model-based errors."""
    check_choice("se", se, [None, "model", "corrected"])
    check_choice("df", df, [None, "satterthwaite", "kenward-roger"])
    if df and se == "corrected":
        raise DataError('se="corrected" has its own degrees of freedom. Leave out df=.')
    return "model" if df else se


@dataclass(frozen=True)
class Robust:
    """Robust inference, with the words for it."""

    inference: Inference
    cluster: str
    causes: list[str]  # Empty if it was asked for.

    @property
    def errors(self) -> str:
        return f"robust (CR2), clustered by {self.cluster}"

    @property
    def phrase(self) -> str:
        return (
            f"bias-reduced robust standard errors (CR2) clustered by {self.cluster} and "
            "Bell-McCaffrey degrees of freedom"
            + (", limited to allow for a small group that may vary more" if self.causes else "")
        )

    @property
    def notes(self) -> list[str]:
        if not self.causes:
            return []
        return [
            f"{' '.join(self.causes)} One variance for all could make the intervals too narrow, "
            'so the standard errors are robust. se="model" gives the model-based ones.'
        ]


def robust_inference(
    design: Design,
    model_based: Inference,
    scale: float,
    rows: Independence,
    se: str | None,
    cluster: str = "patient",
) -> Robust | None:
    """Robust errors if they were asked for, or by default if a small group would be misjudged."""
    uneven = [] if se else [found for found in predictors(design) if found.groups.small.any()]
    if not (uneven or se == "corrected"):
        return None
    beta = model_based.estimate
    residual = design.y - design.basis @ beta
    solution, solved = as_solution(design.basis.T, beta, residual, scale, rows)
    if se == "corrected":
        require_several_patients(design, remedy='or leave out se="corrected"')
    suspects = _suspects(uneven, sums_of_squares(solution, solved), cluster == "patient")
    if not (suspects or se == "corrected"):
        return None
    covariance, rule = robust_covariance(solution)
    robust = replace(model_based, covariance=covariance, rule=rule)
    if se == "corrected":
        return Robust(robust, cluster, [])

    def allowing_for(found: list[Suspect]) -> Inference:
        return replace(robust, rule=SmallGroupDf(rule, solution, [each.rows for each in found]))

    harmful = [s for s in suspects if _wider(allowing_for([s]), model_based, s.predictor.effects())]
    return Robust(allowing_for(harmful), cluster, [s.words for s in harmful]) if harmful else None


@dataclass(frozen=True)
class Suspect:
    """A small group that seems to vary more than the rest, or cannot show whether it does."""

    predictor: Predictor
    rows: Mask
    words: str


def _suspects(uneven: list[Predictor], squares: Floats, by_patient: bool) -> list[Suspect]:
    suspects = []
    for predictor in sorted(uneven, key=lambda predictor: predictor.name):
        groups = predictor.groups
        varies_more = more_variable(groups, squares, by_patient)
        for k in np.flatnonzero(varies_more | groups.too_few):
            level, size = listing(predictor.levels[[k]]), int(groups.patients[0][k])
            finding = "seems to vary more than the rest"
            if not varies_more[k]:
                finding = "is too small to show how much it varies"
            words = f"The group where {predictor.name!r} is {level} ({size:,} patients) {finding}."
            suspects.append(Suspect(predictor, groups.codes == k, words))
    return suspects


def _wider(robust: Inference, model_based: Inference, rows: Floats) -> bool:
    """Whether robust intervals are enough wider to matter, along any axis of these effects."""
    unit = whiten(rows, model_based.covariance)
    axes = np.linalg.eigh(unit @ robust.covariance @ unit.T)[1].T @ unit
    zero = np.zeros(len(axes))
    wide, narrow = (found.table(zero, axes, 0.05)["conf_high"] for found in (robust, model_based))
    return bool((wide**2 > (1 + HARMFUL) * narrow**2).any())
