"""When a linear model's errors do not rest on one variance for all, and how it says so."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np

from ..arrays import Codes, Floats
from ..design import Design
from ..errors import DataError, check_choice, counted
from ..inference import Inference
from ..models.cr2 import BiasReduced
from ..models.fitted_rows import without_lone_directions
from ..models.gee import Solution
from ..models.unequal_groups import more_variable, sums_of_squares
from ..models.welch import widen
from ..result import Method
from ..wording import joined
from .estimable import require_robust_error, require_several_patients
from .predictors import Predictors

NO_RATIO_TEST = (
    "The rows may not be equally variable, as a likelihood-ratio test assumes. Test terms with "
    'anova() or contrast(), or refit with se="model".'
)
FINDINGS = VARIABLE, TINY, CHANGING = (
    "{} seem to vary more than the rest.",
    "the data cannot show the spread of {}.",
    "the scatter seems to change with {}.",
)
WHY_WIDER = "One variance for all could make some intervals too narrow, so they are widened."
MOST_NAMED = 4

Solve = Callable[[], tuple[Solution, Floats]]  # As `FittedRows.as_solution`.
Suspect = tuple[str, str, Codes | slice]  # A finding, what it is about, and the patients.


def choose_errors(se: str | None, df: str | None) -> str | None:
    """Check the two keywords. A named small-sample method is one for model-based errors."""
    check_choice("se", se, [None, "model", "corrected"])
    check_choice("df", df, [None, "satterthwaite", "kenward-roger"])
    if df and se == "corrected":
        raise DataError('se="corrected" has its own degrees of freedom. Leave out df=.')
    return "model" if df else se


@dataclass(frozen=True)
class Robust:
    """What takes the place of the model-based inference, with the words for it."""

    inference: Inference
    errors: str
    phrase: str
    notes: Sequence[str] = ()

    def amend(self, method: Method) -> Method:
        phrase, notes = f"{method.phrase}{self.phrase}", [*self.notes, *method.notes]
        return Method(method.title, self.errors, phrase, notes)


def clustered(design: Design, model_based: Inference, solve: Solve, cluster: str) -> Robust:
    """CR2 for every term, as clubSandwich gives it."""
    require_several_patients(design, remedy='or leave out se="corrected"')
    whole = solve()[0]
    solution, lone = without_lone_directions(whole, design.basis)  # One centre's own terms.
    rule = BiasReduced(solution, most_df=solution.working.patient.max() + 1.0)
    covariance = rule.covariance + whole.scale * lone
    require_robust_error(design, covariance, model_based.covariance)
    return Robust(
        replace(model_based, covariance=covariance, rule=rule),
        f"robust (CR2), clustered by {cluster}",
        f" and bias-reduced robust standard errors (CR2), clustered by {cluster}",
    )


def widened(
    design: Design, model_based: Inference, solve: Solve, residual: Floats, undo: str = ""
) -> Robust | None:
    """Welch's correction, for the patients whose variance the model may understate.

    `residual` is that of least squares, in any units. `undo` is added to the note.
    """
    predictors, solve = Predictors(design), cache(solve)
    members = np.zeros(design.groups.n_patients, bool)
    found: dict[str, set[str]] = {}
    for finding, name, patients in chain(_groups(predictors, solve), _slopes(predictors, residual)):
        members[patients] = True
        found.setdefault(finding, set()).add(name)
    if not found:
        return None
    said = [f.format(_listed(found[f])) for f in FINDINGS if f in found]
    note = " ".join(sentence[0].upper() + sentence[1:] for sentence in said)
    return Robust(
        widen(model_based, solve()[0], design.basis, members[design.groups.patient]),
        "model-based, widened for unequal spread",
        " and intervals widened for unequal spread",
        [f"{note} {WHY_WIDER}{undo}"],
    )


def _groups(predictors: Predictors, solve: Solve) -> Iterator[Suspect]:
    if not (uneven := [each for each in predictors.divisions() if each.groups.uneven.any()]):
        return
    squares = sums_of_squares(*solve())
    for division in uneven:
        groups = division.groups
        for k in np.flatnonzero(more_variable(groups, squares) | groups.too_few).tolist():
            who = f"the {counted(groups.patients[0, k], 'patient')} with {division.describe(k)}"
            yield TINY if groups.too_few[k] else VARIABLE, who, groups.patient[groups.codes == k]


def _slopes(predictors: Predictors, residual: Floats) -> Iterator[Suspect]:
    for name, measurement in predictors.measurements().items():
        if measurement.changes_scatter(np.abs(residual)):
            yield CHANGING, name, slice(None)
        elif len(few := measurement.deciding_patients()):
            yield TINY, f"the {counted(len(few), 'patient')} with the most extreme {name}", few


def _listed(found: set[str]) -> str:
    names = sorted(found)
    if len(names) > MOST_NAMED:
        names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1} more like them"]
    return joined(names)
