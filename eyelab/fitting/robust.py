"""When a Gaussian likelihood model turns to robust errors, and how it says so."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Codes, Floats, Mask
from ..design import Design
from ..errors import DataError, check_choice, listing
from ..inference import Inference
from ..models.fitted_rows import robust_covariance
from ..models.gee import Solution
from ..models.small_sample import whiten
from ..models.unequal_groups import HARMFUL, SmallGroupDf, more_variable, sums_of_squares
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
    solve: Callable[[], tuple[Solution, Floats]],
    se: str | None,
    cluster: str,
) -> Robust | None:
    """Robust errors if they were asked for, or by default if a small group would be misjudged.

    `solve` is `FittedRows.as_solution`, which a study without small groups does not need.
    """
    if se == "corrected":
        require_several_patients(design, remedy='or leave out se="corrected"')
        covariance, rule = robust_covariance(solve()[0])
        return Robust(replace(model_based, covariance=covariance, rule=rule), cluster, [])
    if se or not (uneven := [each for each in predictors(design) if each.groups.small.any()]):
        return None
    solution, solved_residual = solve()
    squares, by_patient = sums_of_squares(solution, solved_residual), cluster == "patient"
    judged = (Suspect(each, more_variable(each.groups, squares, by_patient)) for each in uneven)
    if not (suspects := [suspect for suspect in judged if len(suspect.groups)]):
        return None
    covariance, rule = robust_covariance(solution)

    def allowing_for(found: list[Suspect]) -> Inference:
        limited = SmallGroupDf(rule, solution, [rows for each in found for rows in each.rows])
        return replace(model_based, covariance=covariance, rule=limited)

    harmful = [s for s in suspects if _wider(allowing_for([s]), model_based, s.predictor.effects())]
    if not harmful:
        return None
    return Robust(allowing_for(harmful), cluster, sorted(suspect.words for suspect in harmful))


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
