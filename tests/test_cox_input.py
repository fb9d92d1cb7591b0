"""What `cox` refuses, what it accepts, and its plots."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import with_cells
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import eyelab as el

DRS = el.load("drs").assign(start=0.0)
FORMULA = "months ~ treated + risk"


def halves(event_first=0):
    first = DRS.assign(months=DRS["months"] / 2, event=event_first)
    return pd.concat([first, DRS.assign(start=DRS["months"] / 2)], ignore_index=True)


TWICE = pd.concat([DRS, DRS.loc[[4]]], ignore_index=True)
CENSORED = np.where(
    DRS["event"] == 0, np.where(DRS.index % 2, "a", "b"), np.where(DRS.index % 2, "b", "c")
)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        (FORMULA, with_cells(DRS, 7, months=-1), {}, "'months' is negative in row 7"),
        (FORMULA, with_cells(DRS, 7, start=-1), {"start": "start"}, "'start' is negative in row 7"),
        (
            FORMULA,
            with_cells(DRS, 7, start=99),
            {"start": "start"},
            "before the start time 'start' in row 7",
        ),
        (
            FORMULA,
            with_cells(DRS, 7, start=0.3, months=0.1 + 0.2),
            {"start": "start"},
            "at or before.*row 7",
        ),
        (FORMULA, TWICE, {}, "more than one row .rows 4, 394"),
        (FORMULA, TWICE, {"start": "start"}, "overlap within one eye in rows 4, 394"),
        (FORMULA, halves(), {}, "start="),
        (FORMULA, halves().drop(columns="eye"), {}, "more than two rows"),
        (FORMULA, halves().drop(columns="eye"), {"start": "start"}, "name the column as eye="),
        (FORMULA, halves(DRS["event"]), {"start": "start"}, "on all of its rows"),
        (FORMULA, with_cells(DRS, 7, event=2), {}, "coded 0/1.*row 7"),
        (FORMULA, DRS.assign(event=DRS["event"] + 1), {}, "coded 0/1"),
        (FORMULA, DRS.assign(event=0), {}, "no events"),
        (FORMULA, DRS.assign(event=DRS["event"] * DRS["treated"]), {}, "where 'treated' is 0"),
        ("months ~ risk + g", DRS.assign(g=CENSORED), {}, "no events where 'g' is 'a'"),
        ("months ~ risk + g", DRS.assign(g=DRS["months"] < 10), {}, "by 'g', so.*monotone"),
        ("months ~ g", DRS.assign(g=-DRS["months"]), {}, "by 'g', so.*monotone"),
        ("months ~ risk + diabetes_type", DRS, {"strata": "patient"}, "of 'diabetes_type' cannot"),
        ("months ~ risk + start", halves().assign(start=0), {"start": "start"}, "constant"),
        ("months ~ risk + g", DRS.assign(g=DRS.index == 2), {}, "'g' rests on one patient"),
        (FORMULA, DRS.assign(event=DRS.index.isin([2, 9])), {}, "Too few events|no events where"),
        ("months ~ event", DRS, {}, "also in the formula"),
        ("Surv(months, event) ~ risk", DRS, {}, "Leave Surv"),
        ("months ~ risk + strata(eye)", DRS, {}, "Leave strata"),
        ("months ~ 1", DRS, {}, "no predictors"),
        (FORMULA, DRS, {"event": "evnt"}, "Did you mean 'event'"),
        (FORMULA, DRS, {"strata": ["eye", "sight"]}, "no column 'sight'.* name as strata="),
        (FORMULA, DRS, {"strata": ["eye", ["risk"]]}, "^strata= takes the name"),
        (FORMULA, DRS, {"ties": "exact"}, "'efron', 'breslow'"),
        (FORMULA, DRS, {"se": "robust"}, "'corrected'"),
        (FORMULA, DRS, {"frailty": True, "se": "sandwich"}, "no sandwich"),
        (FORMULA, DRS, {"frailty": True, "strata": "patient"}, "absorbs the frailty"),
        (FORMULA, DRS, {"frailty": True, "patient": None}, "two eyes"),
    ],
)
def test_bad_input_is_refused_with_its_cause(formula, data, options, message):
    with pytest.raises(el.DataError, match=message):
        el.cox(formula, data, **options)


def test_an_overlap_is_found_without_an_eye_column():
    rows = halves().query("eye == 'OD'").drop(columns="eye")
    rows.loc[394, "start"] -= 1
    with pytest.raises(el.DataError, match="within one patient in rows 0, 394"):
        el.cox(FORMULA, rows, start="start", eye=None)


def test_fellow_eyes_need_no_eye_column():
    bare, expected = DRS.drop(columns="eye"), el.cox(FORMULA, DRS).tidy()
    assert_allclose(el.cox(FORMULA, bare).tidy(), expected)
    assert_allclose(el.cox(FORMULA, bare, start="start").tidy(), expected)
    assert_allclose(el.cox(FORMULA, halves(), start="start", eye=None).tidy(), expected)


def test_blanks_share_one_mask():
    data = with_cells(DRS, 3, event=np.nan).assign(site=np.where(DRS.index == 9, None, "a"))
    with pytest.warns(UserWarning, match="Dropped 2 incomplete rows"):
        fit = el.cox(FORMULA, data, strata="site")
    assert_allclose(fit.tidy(), el.cox(FORMULA, DRS.drop([3, 9])).tidy())


def test_rows_after_an_event_are_pointed_out():
    with pytest.warns(UserWarning, match="after an event in 1 eye .row 394"):
        el.cox(FORMULA, halves(DRS.index == 0).astype({"event": int}), start="start")


def test_an_estimate_is_given_exactly_when_it_is_finite():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(150):
        # Whole numbers rule out estimates that are finite but beyond floating point.
        x = np.column_stack([rng.permutation(9) < 3, rng.integers(-3, 4, size=9)])
        time, event = rng.exponential(size=9) / np.exp(x @ [1, 1]), rng.permutation(9) < 4
        ahead = np.vstack([x[k] - x[time >= time[k]] for k in np.flatnonzero(event)])
        best = linprog(-ahead.sum(axis=0), -ahead, np.zeros(len(ahead)), bounds=(-1, 1))
        infinite = best.fun < -1e-9 or np.linalg.matrix_rank(ahead) < 2
        data = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "time": time, "event": event})
        try:
            el.cox("time ~ a + b", data, patient=None, se="model")
            outcomes.append((infinite, False))
        except el.DataError:
            outcomes.append((infinite, True))
    assert set(outcomes) == {(True, True), (False, False)}


def test_what_does_not_apply_is_refused():
    fit, small = el.cox(FORMULA, DRS), el.cox("months ~ treated", DRS)
    with pytest.raises(el.DataError, match="no means"):
        fit.means("treated")
    with pytest.raises(el.DataError, match="fellow eyes as independent"):
        fit.lr_test(small)
    with pytest.warns(UserWarning, match="fellow eyes as independent"):
        assert np.isnan(fit.aic)
    with pytest.raises(el.DataError, match="strata="):
        small.lr_test(el.cox(FORMULA, DRS, frailty=True, strata="eye"))
    with pytest.raises(el.DataError, match="negative"):
        fit.survival(DRS, [-1])
    with pytest.raises(el.DataError, match="3 patients in its stratum"):
        el.cox(FORMULA, DRS, strata="patient").survival(DRS.head(1))


@pytest.mark.parametrize("frailty", [False, True])
def test_plots_show_the_fit(frailty):
    fit = el.cox("months ~ treated + np.log(risk) + diabetes_type", DRS, frailty=frailty)
    log_log, schoenfeld = fit.plot(term="diabetes_type")
    assert {text.get_text() for text in log_log.get_legend().get_texts()} == {"adult", "juvenile"}
    residuals = schoenfeld.collections[0].get_offsets()[:, 1]
    assert_allclose([len(residuals), residuals.mean()], [155, fit.params.iloc[2]], atol=1e-4)
    assert_allclose(
        fit.plot("martingale", term="risk").collections[0].get_offsets()[:, 1], fit.resid
    )
    assert_allclose(
        fit.plot(data=DRS.head(2)).lines[1].get_ydata(),
        fit.survival(DRS.head(2)).loc[1, "estimate"],
    )
    plt.close("all")
