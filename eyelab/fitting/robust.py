"""When a Gaussian likelihood model turns to robust errors, and how it says so."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Codes, Floats, Mask
from ..design import Design
from ..errors import DataError, check_choice, listing
from ..inference import Inference
from ..models.fitted_rows import as_solution, robust_covariance
from ..models.small_sample import whiten
from ..models.unequal_groups import HARMFUL, SmallGroupDf, more_variable, sums_of_squares
from ..models.working import Independence
from ..wording import joined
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
    squares, by_patient = sums_of_squares(solution, solved), cluster == "patient"
    judged = (Suspect(each, more_variable(each.groups, squares, by_patient)) for each in uneven)
    suspects = [suspect for suspect in judged if len(suspect.groups)]
    if not (suspects or se == "corrected"):
        return None
    covariance, rule = robust_covariance(solution)
    robust = replace(model_based, covariance=covariance, rule=rule)
    if se == "corrected":
        return Robust(robust, cluster, [])

    def allowing_for(found: list[Suspect]) -> Inference:
        groups = [rows for suspect in found for rows in suspect.rows]
        return replace(robust, rule=SmallGroupDf(rule, solution, groups))

    harmful = [s for s in suspects if _wider(allowing_for([s]), model_based, s.predictor.effects())]
    return (
        Robust(allowing_for(harmful), cluster, sorted(s.words for s in harmful))
        if harmful
        else None
    )


@dataclass(frozen=True)
class Suspect:
    """A predictor with small groups that vary more than the rest, or cannot show if they do."""

    predictor: Predictor
    varies_more: Mask

    @property
    def groups(self) -> Codes:
        return np.flatnonzero(self.varies_more | self.predictor.groups.too_few)

    @property
    def rows(self) -> list[Mask]:
        return [self.predictor.groups.codes == group for group in self.groups]

    @property
    def words(self) -> str:
        predictor, seen = self.predictor, self.varies_more.any()
        named = np.flatnonzero(self.varies_more) if seen else self.groups
        sizes = joined([f"{size:,}" for size in predictor.groups.patients[0][named]])
        levels = joined([listing(predictor.levels[[group]]) for group in named])
        finding = "seem to vary more than the rest" if seen else "are too few to show their spread"
        return f"The {sizes} patients with {predictor.name} = {levels} {finding}."


def _wider(robust: Inference, model_based: Inference, rows: Floats) -> bool:
    """Whether robust intervals are enough wider to matter, along any axis of these effects."""
    unit = whiten(rows, model_based.covariance)
    axes = np.linalg.eigh(unit @ robust.covariance @ unit.T)[1].T @ unit
    zero = np.zeros(len(axes))
    wide, narrow = (found.table(zero, axes, 0.05)["conf_high"] for found in (robust, model_based))
    return bool((wide**2 > (1 + HARMFUL) * narrow**2).any())
