"""Choose the model that suits an outcome and a study's layout."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import columns as read
from ..characteristics import Study, reason_to_omit
from ..design import Design
from ..errors import DataError, check_choice, check_mappings, listing, no_such_term
from ..fitting.cox import cox
from ..fitting.gee import gee
from ..fitting.mixed import mixed
from ..formula import Terms, split
from ..levels import Random
from ..models.families import FAMILIES
from ..ranges import check_number
from ..result import Fit
from ..wording import Wording
from .plan import KINDS, MOST_GROUPS, Plan, layout_of, regression
from .prepare import column_named, listed, respell
from .privacy import anonymous, refuse_identifiers

_CENSORING = re.compile(r"(.*_)?(event|status|censor(ed|ing)?|failed|failure|progressed)")
_DURATION = re.compile(r"(.*_)?(time|days|weeks|months|years|follow_?up|survival)(_.*)?")


def make_plan(
    eyes: pd.DataFrame,
    formula: str,
    *,
    term: str | None = None,
    family: str | None = None,
    event: str | None = None,
    random: Random = None,
    robust: bool = False,
    offset: str | None = None,
    start: str | None = None,
    strata: str | list[str] | None = None,
    describe: str | list[str] | None = None,
    labels: Mapping[str, str] | None = None,
    per: float = 1,
    unit: str | None = None,
    x_unit: str | None = None,
) -> Plan:
    """Check a formula against a table from `read`, and choose its model.

    Examples
    --------
    >>> import eyelab as el
    >>> make_plan(el.load("wesdr"), "any_retinopathy ~ glyc_hb").options
    {'family': 'binomial'}
    """
    if formula is None:
        raise DataError('Give formula=, with the outcome first, as in "iop ~ age + sex".')
    check_choice("family", family, [None, *KINDS])
    check_choice("robust", robust, [False, True])
    if robust and (event or random is not None):
        raise DataError("robust= fits a GEE, and does not go with event= or random=. Choose one.")
    check_number("per", per, above=0)
    formula = respell(formula, eyes)
    steps = list(eyes.attrs.get("steps", []))
    if event and column_named(event, eyes) not in eyes and re.search("[=<>]", str(event)):
        eyes, event = _with_event(eyes, respell(event, eyes), steps), "had_event"
    options = _options(eyes, event, random, offset, start, strata)
    check_mappings(labels=labels)
    labels = {column_named(name, eyes): str(text) for name, text in (labels or {}).items()}
    extras = [column_named(name, eyes) for name in listed(describe)]
    sides = [*split(formula), *([Terms.of(f"0 + I({options['offset']})")] if offset else [])]
    shown = list(dict.fromkeys([*(v for s in sides for v in s.variables(eyes)), *extras]))
    grouping = _grouping_columns(options, eyes)
    for name in [*shown, *grouping, *labels]:
        read.find(eyes, name)
    refuse_identifiers(shown)
    family = _family(eyes, formula, family, options)

    def design_of(data: pd.DataFrame) -> Design:
        with warnings.catch_warnings(action="ignore"):  # The fit will say what was dropped.
            return Design(
                formula,
                data,
                patient="patient",
                eye="eye",
                outcome=FAMILIES[family].outcome,
                offset=options.get("offset"),
            )

    # A binary outcome's words are yes and no, and the model needs them.
    yes_or_no = [options.get("event"), *(sides[0].plain if family == "binomial" else [])]
    factors = re.findall(r"C\((\w+)[,)]", formula)
    texts = [name for name in ["eye", *shown] if name in eyes and _is_text(eyes[name])]
    categories = [name for name in [*texts, *factors] if name not in yes_or_no]
    columns = [name for name in dict.fromkeys(["eye", *shown, *grouping]) if name in eyes]
    original = design_of(eyes)
    data, hidden = anonymous(eyes, columns, dict.fromkeys(categories), formula)
    for name in set(grouping) - {*shown, *yes_or_no, "patient", "eye"}:
        if _is_text(data[name]):  # Strata and centres need to be told apart, but not named.
            codes = read.as_labels(data[name]).codes
            data[name] = np.where(codes < 0, np.nan, codes)
    design = design_of(data)
    if not (np.array_equal(design.x, original.x) and np.array_equal(design.y, original.y)):
        raise DataError(
            f"The formula works on the text of {listing(hidden)}, where some labels belong to one "
            "patient and are hidden from reports. Compare with ==, or add a column to the file."
        )

    model = gee if robust else _model(design, family, options)
    terms = _terms(design, None if term is None else respell(term, eyes))
    table_one = _table_one(data, design, terms, shown, options, labels, factors)
    wording = per, str(unit or ""), str(x_unit or "")
    return Plan(
        model, formula, data, options, design, terms, labels, table_one, steps, hidden, *wording
    )


def _with_event(eyes: pd.DataFrame, condition: str, steps: list[str]) -> pd.DataFrame:
    """Add the column had_event, which is blank wherever the condition's columns are."""
    refuse_identifiers(Terms.of(f"I({condition})").variables(eyes))
    with warnings.catch_warnings(action="ignore"):
        design = Design(f"I({condition}) ~ 1", eyes, patient="patient", eye=None, outcome="binary")
    happened = np.full(len(eyes), np.nan)
    happened[design.kept] = design.y
    steps.append(f"The event was {condition}.")
    return eyes.assign(had_event=happened)


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and pd.api.types.infer_dtype(column) != "boolean"


def _options(
    eyes: pd.DataFrame, event: Any, random: Any, offset: Any, start: Any, strata: Any
) -> dict[str, Any]:
    """The model's keywords that were given, with columns spelt as `read` names them."""
    if isinstance(random, Mapping):
        random = {column_named(level, eyes): respell(text, eyes) for level, text in random.items()}
    elif random is not None:
        random = respell(random, eyes)
    given = {
        "event": event and column_named(event, eyes),
        "start": start and column_named(start, eyes),
        "strata": [column_named(name, eyes) for name in listed(strata)],
        "random": random,
        "offset": offset and respell(offset, eyes),
    }
    options = {keyword: value for keyword, value in given.items() if value}
    for keyword in ["random", "offset"] if event else ["start", "strata"]:
        if keyword in options:
            cause = "does not go with" if event else "is for a time to an event, and needs"
            raise DataError(f"{keyword}= {cause} event=. Check which model you want.")
    return options


def _grouping_columns(options: dict[str, Any], eyes: pd.DataFrame) -> list[str]:
    names = [options[k] for k in ("event", "start") if k in options] + options.get("strata", [])
    random = options.get("random", {})
    for level, text in (random if isinstance(random, dict) else {"patient": random}).items():
        names += Terms.of(text).variables(eyes) + [level] * (level != "eye")
    return names


def _family(eyes: pd.DataFrame, formula: str, family: str | None, options: dict[str, Any]) -> str:
    """Take an outcome with two values as binary, and ask about one that looks like a time."""
    outcome = split(formula)[0]
    if "event" in options:
        if family is not None:
            raise DataError(
                "family= does not go with event=, which fits a Cox model. Leave it out."
            )
        return "gaussian"
    if family is None:
        flags = [name for name in eyes if _CENSORING.fullmatch(name) and eyes[name].nunique() == 2]
        if flags and _DURATION.fullmatch(outcome.text) and eyes[outcome.text].nunique() > 2:
            raise DataError(
                f"{outcome.text!r} may be a time to an event. If so, name the column that is 1 at "
                f'an event, such as {flags[0]!r}, with event=. If not, give family="gaussian".'
            )
        if outcome.plain:
            values = eyes[outcome.text].dropna()
            words = set(map(str.lower, map(str, values.unique()))) >= {"yes", "no"}
            family = "binomial" if words or values.nunique() == 2 else "gaussian"
        else:
            with warnings.catch_warnings(action="ignore"):
                y = Design(f"{outcome.text} ~ 1", eyes, patient="patient", eye="eye").y
            family = "binomial" if np.isin(y, (0, 1)).all() else "gaussian"
    if family != "gaussian":
        options["family"] = family
    elif "offset" in options:
        raise DataError('offset= is for counts. Give family="poisson", or leave it out.')
    return family


def _model(design: Design, family: str, options: dict[str, Any]) -> Callable[..., Fit]:
    if "event" in options:
        return cox
    if "random" in options:
        return mixed
    if layout_of(design) == "patient":
        return regression
    return mixed if family == "gaussian" else gee


def _terms(design: Design, term: str | None) -> list[str]:
    """The term of interest, by default the first, then the interactions that hold it."""
    words = Wording(design)
    known = [
        list(dict.fromkeys(name for factor in one.factors for name in words.uses.get(factor, ())))
        for one in design.encoder.spec.terms
    ]
    known = [names for names in known if names]
    if not known:
        raise DataError('The formula has no predictor. Add one, as in "iop ~ age".')
    wanted = known[0] if term is None else [name.strip() for name in term.split(":")]
    if set(wanted) not in map(set, known):
        raise no_such_term(term, [":".join(names) for names in known])
    wider = [":".join(dict.fromkeys(wanted + names)) for names in known if set(wanted) < set(names)]
    return list(dict.fromkeys([":".join(wanted), *wider]))


def _table_one(
    data: pd.DataFrame,
    design: Design,
    terms: list[str],
    shown: list[str],
    options: dict[str, Any],
    labels: dict[str, str],
    factors: list[str],
) -> dict[str, Any]:
    """Describe the model's variables, by the groups of interest and at the first visit."""
    keys = [key for key in ("patient", "eye") if key in data]
    time = None
    if layout_of(design) == "visit":
        timing = [options["start"]] if "start" in options else _grouping_columns(options, data)
        for name in [*timing, "years", "visit"]:
            numeric = name in data and name not in keys and data[name].dtype.kind in "if"
            if numeric and not data.duplicated([*keys, name]).any():
                time = name
                break
    study = Study(data, "patient", "eye", time)
    left_out = [*keys, time] + [design.outcome] * ("start" in options)
    names = [name for name in shown if name not in left_out]
    names += [options["event"]] if "event" in options and "start" not in options else []
    names = [name for name in names if not reason_to_omit(study, name, asked=True)]
    groups = [
        name
        for name in ":".join(terms).split(":")
        if name in names
        and data[name].nunique() <= (MOST_GROUPS if name in factors or _is_text(data[name]) else 2)
    ]
    return {
        "columns": {name: labels.get(name, name) for name in names},
        "by": groups[0] if groups else None,
        "time": time,
        "categorical": [name for name in factors if name in names],
        "median": [design.outcome] * ("event" in options and design.outcome in names),
    }
