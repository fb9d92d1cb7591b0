"""When a linear model's errors do not rest on one variance for all, and how it says so."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np

from ..arrays import Codes, Floats, Mask
from ..design import Design
from ..errors import DataError, check_choice, counted
from ..inference import Inference
from ..models.cr2 import BiasReduced
from ..models.fitted_rows import without_lone_directions
from ..models.gee import Solution
from ..models.own_means import (
    OwnInference,
    VariableGroup,
    has_excess,
    reliance,
    understated,
)
from ..models.unequal_groups import more_variable, sums_of_squares
from ..models.welch import widen
from ..result import Method
from ..wording import joined
from .estimable import require_robust_error, require_several_patients
from .predictors import Division, Predictors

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
OWN = "{} may vary more, so intervals that rest mainly on them, as for their mean, are widened."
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
    errors: str | None  # None if comparisons and joint tests keep the model's errors.
    phrase: str
    notes: Sequence[str] = ()

    def amend(self, method: Method) -> Method:
        phrase, notes = f"{method.phrase}{self.phrase}", [*self.notes, *method.notes]
        return Method(method.title, self.errors or method.errors, phrase, notes)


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
    divisions = list(predictors.divisions())
    members = np.zeros(design.groups.n_patients, bool)
    found: dict[str, set[str]] = {}
    for finding, name, patients in chain(_groups(divisions, solve), _slopes(predictors, residual)):
        members[patients] = True
        found.setdefault(finding, set()).add(name)

    def widened_for(patients: Mask) -> Inference:
        return widen(model_based, solve()[0], design.basis, patients[design.groups.patient])

    inference, said = model_based, [f.format(_listed(found[f])) for f in FINDINGS if f in found]
    if found:
        inference, said = widened_for(members), [*said, WHY_WIDER]
    own = {}
    for who, in_group, form in _own_means(design, divisions, solve, residual, members):
        wider = widened_for(members | in_group)
        own[who] = VariableGroup(form, wider.covariance - inference.covariance, wider.rule)
    if own:
        inference = OwnInference.of(inference, list(own.values()))
        said.append(OWN.format(_listed(set(own))))
    if not said:
        return None
    notes = [" ".join(sentence[0].upper() + sentence[1:] for sentence in said) + undo]
    if not found:
        return Robust(
            inference,
            None,
            " and wider intervals for what rests mainly on a more variable group",
            notes,
        )
    return Robust(
        inference,
        "model-based, widened for unequal spread",
        " and intervals widened for unequal spread",
        notes,
    )


def _groups(divisions: Sequence[Division], solve: Solve) -> Iterator[Suspect]:
    if not (uneven := [each for each in divisions if each.groups.uneven.any()]):
        return
    squares = sums_of_squares(*solve())
    for division in uneven:
        groups = division.groups
        for k in np.flatnonzero(more_variable(groups, squares) | groups.too_few).tolist():
            who = f"the {counted(groups.patients[0, k], 'patient')} with {division.describe(k)}"
            yield TINY if groups.too_few[k] else VARIABLE, who, groups.patient[groups.codes == k]


def _own_means(
    design: Design, divisions: Sequence[Division], solve: Solve, residual: Floats, done: Mask
) -> Iterator[tuple[str, Mask, Floats]]:
    """Each group whose own mean or slope needs more: its name, patients and `reliance`."""
    seen, squares = set(), residual**2
    for division in [] if done.all() else divisions:
        groups = division.groups
        # Over visits, this quick look would miss a difference in the patients' slopes alone.
        possible = has_excess(groups, squares) if design.groups.rows_are_eyes else np.True_
        if not possible.any():
            continue
        for k in np.flatnonzero(possible & understated(groups, design.basis, *solve())).tolist():
            who, form = f"rows with {division.describe(k)}", reliance(groups, k, design.basis)
            patients = np.bincount(groups.patient, groups.codes == k) > 0
            if form is not None and who not in seen and not done[patients].all():
                seen.add(who)
                yield who, patients, form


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
