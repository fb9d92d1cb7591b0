"""The limitations page states the package's own limits, and its advice on formulas works."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import eyelab as el

PAGE = (Path(__file__).parents[1] / "book" / "limitations.md").read_text(encoding="utf-8")

# The start of a row, and the constants that its first numbers state.
STATED = {
    "`read`: file size": ["reading.files:MAX_BYTES"],
    "`read`: cells": ["reading.files:MAX_CELLS"],
    "Any model: columns": ["formula:MOST_COLUMNS"],
    "`mixed`: different": ["fitting.linear_mixed:MOST_EFFECTS"],
    "`mixed`, binary or count: `nodes=`": ["fitting.generalised_mixed:MOST_STARTING_NODES"],
    "`gls`: rows": ["fitting.gls_layout:MOST_ROWS"],
    "`gls`, unstructured:": ["grouping:MOST_CELLS"],
    "`gee`, unstructured:": ["grouping:MOST_CELLS"],
    "`gee`, AR(1)": ["fitting.working:MOST_AR1_ROWS"],
    "`cox`: rows": ["fitting.cox_survival:MOST_CELLS"],
    "`cox`: curves": ["fitting.cox_plots:MOST_CURVES"],
    "`joint`: random": ["fitting.joint_checks:MOST_EFFECTS"],
    "`joint`: parameters": ["fitting.joint_checks:MOST_PARAMETERS"],
    "`joint`: longest": ["fitting.joint_checks:FURTHEST_EXTRAPOLATION"],
    "`broken_stick`: breakpoints": ["models.stick.methods:MOST_BREAKS"],
    "`broken_stick`: rows": ["fitting.broken_stick:MOST_OUTLIERS"],
    "`compare`": ["fitting.comparison:MOST_PANELS"],
    "`means()`": ["means:MOST_LEVELS"],
    "`describe`": ["characteristics:MOST_CATEGORIES"],
    "`sample_size`": ["planning:MOST_PATIENTS"],
    "`simulate.": ["simulate.enrolment:MOST_ROWS"],
    "`spherical_equivalent`: sphere": ["refraction:MAX_SPHERE"],
    "`spherical_equivalent`: cylinder": ["refraction:MAX_CYLINDER"],
    "Any model |": ["design:FEWEST_PATIENTS"],
    "`gee`, unstructured |": [
        "fitting.working:PATIENTS_PER_CORRELATION",
        "fitting.working:FEWEST_PAIRS_ON_AVERAGE",
        "fitting.working:FEWEST_PAIRS",
    ],
    "`joint` |": [
        "fitting.joint_checks:FEWEST_PATIENTS",
        "fitting.joint_checks:FEWEST_EVENTS",
        "fitting.joint_checks:EVENTS_A_TERM",
    ],
    "Headings": ["reading.headers:SEARCHED_ROWS"],
}
UNITS = {"": 1, " MB": 1e6, "%": 0.01}
FORMULAS = re.findall(r"^\| `(.+? ~ .+?)` \| `(.+?)`", PAGE, re.MULTILINE)


@pytest.mark.parametrize("start", STATED)
def test_a_stated_limit_is_the_one_in_the_code(start):
    (row,) = [line for line in PAGE.splitlines() if line.startswith(f"| {start}")]
    numbers = re.findall(r"(\d[\d,]*)( MB|%)?", row.split("|")[2])
    stated = [int(number.replace(",", "")) * UNITS[unit] for number, unit in numbers]
    assert stated == [resolve_name(f"eyelab.{name}") for name in STATED[start]]


def test_refused_formulas_are_refused_and_their_replacements_fit():
    eyes = el.load("wesdr")
    assert FORMULAS
    for refused, instead in FORMULAS:
        with pytest.raises(el.DataError):
            el.gee(refused.replace("\\", ""), eyes)
        assert el.gee(instead, eyes).bse.gt(0).all()
