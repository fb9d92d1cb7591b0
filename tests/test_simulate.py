"""The generators give the truth that they are asked for, and the runner scores it rightly."""

from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit, logit

import eyelab as el
from eyelab.simulate import run, two_eyes, visits

MANY = 100_000


def by_eye(data, column="y"):
    return data.pivot(index="patient", columns="eye", values=column)


@pytest.mark.parametrize("exposure", ["patient", "eye", "fellow"])
@pytest.mark.parametrize(
    ("family", "means"),
    [("gaussian", [0.3, 0.8]), ("binomial", [0.3, 0.414]), ("poisson", [0.3, 0.495])],
)
def test_means_and_inter_eye_correlation(family, means, exposure):
    eyes = two_eyes(MANY, family=family, mean=0.3, effect=0.5, rho=0.6, exposure=exposure, seed=1)
    arms = eyes.groupby("x")["y"]
    assert arms.mean().tolist() == pytest.approx(means, abs=0.012)
    eyes["z"] = (eyes["y"] - arms.transform("mean")) / arms.transform("std")
    assert by_eye(eyes, "z").corr().iloc[0, 1] == pytest.approx(0.6, abs=0.012)
    sharing = {"patient": 1, "eye": 0, "fellow": -1}[exposure]
    assert by_eye(eyes, "x").corr().iloc[0, 1] == pytest.approx(sharing, abs=0.012)


def test_unequal_variances():
    sds = by_eye(two_eyes(MANY, sd=(3, 1), seed=2)).std()
    assert sds.to_dict() == pytest.approx({"OD": 3, "OS": 1}, rel=0.01)


def test_a_patient_effect_on_the_log_odds():
    eyes = two_eyes(MANY, family="binomial", mean=0.2, effect=1, patient_sd=2, seed=3)
    risk = [stats.norm(logit(0.2) + x, 2).expect(expit) for x in (0, 1)]
    assert eyes.groupby("x")["y"].mean().tolist() == pytest.approx(risk, abs=0.006)


@pytest.mark.parametrize("seed", range(5))
def test_rare_exposure_and_one_eyed_shares_are_exact(seed):
    patients = two_eyes(20, exposed=0.1, one_eyed=0.25, seed=seed).groupby("patient")["x"]
    assert patients.first().sum() == 2
    assert patients.size().value_counts().to_dict() == {2: 15, 1: 5}


def test_visits_have_the_nested_covariance():
    design = {"intercept_sd": (2, 1), "slope_sd": (0.6, 0.3), "intercept_slope_correlation": -0.5}
    rows = visits(MANY, n_visits=3, years=4, mean=-5, slope=-0.5, effect=0.2, seed=4, **design)
    rows["error"] = rows.eval("y + 5 + 0.5 * years - 0.2 * x * years")
    cells = rows["error"].to_numpy().reshape(MANY, 6)
    z = np.array([[1, 0], [1, 2], [1, 4]])
    patient, eye = z @ [[4, -0.6], [-0.6, 0.36]] @ z.T, z @ [[1, -0.15], [-0.15, 0.09]] @ z.T
    expected = np.kron(np.ones((2, 2)), patient) + np.kron(np.eye(2), eye) + np.eye(6)
    np.testing.assert_allclose(cells.mean(axis=0), 0, atol=0.03)
    np.testing.assert_allclose(np.cov(cells.T), expected, atol=0.1)


def test_irregular_visits_stay_in_order_and_fellow_eyes_come_together():
    rows = visits(5000, jitter=0.5, missed=0.2, seed=5)
    assert (rows.groupby(["patient", "eye"])["years"].diff().dropna() > 0).all()
    days = rows.groupby(["patient", "visit"])["years"].agg(["size", "nunique"])
    assert (days == [2, 1]).all(axis=None)
    attendance = rows["visit"].value_counts().sort_index() / 10_000
    assert attendance.tolist() == pytest.approx([1, 0.8, 0.8, 0.8, 0.8], abs=0.02)


@pytest.mark.parametrize("odds_ratio", [1, 3])
def test_dropout_follows_the_last_observed_outcome(odds_ratio):
    rows = visits(20_000, one_eyed=0.5, dropout=0.2, dropout_odds_ratio=odds_ratio, seed=6)
    seen = rows.groupby(["patient", "visit"], as_index=False)["y"].mean()
    assert (seen.groupby("patient").cumcount() + 1 == seen["visit"]).all()
    seen["left"] = (~seen.duplicated("patient", keep="last")).astype(int)
    fit = smf.logit("left ~ y", seen.query("visit < 5")).fit(disp=False)
    truth = [logit(0.2), -np.log(odds_ratio) / np.sqrt(4 + 1 + 1)]
    assert (abs(fit.params - truth) < 3.5 * fit.bse).all()


@pytest.mark.parametrize(
    ("generate", "options", "message"),
    [
        (two_eyes, {"n_patients": 2.5}, "whole number"),
        (two_eyes, {"n_patients": 10**10}, "at most"),
        (two_eyes, {"exposure": "paired"}, "fellow"),
        (two_eyes, {"exposure": "fellow", "exposed": 0.1}, "Leave out exposed"),
        (two_eyes, {"one_eyed": 20}, "Write 20% as 0.2"),
        (two_eyes, {"sd": (1, 2, 3)}, "sd must be"),
        (two_eyes, {"family": "binomial", "sd": 2}, "Leave out sd"),
        (two_eyes, {"family": "binomial", "rho": 0.5, "patient_sd": 1}, "Give one"),
        (two_eyes, {"family": "binomial", "effect": 3, "exposure": "fellow"}, "cannot have"),
        (two_eyes, {"family": "poisson", "effect": 3, "exposure": "eye"}, "rho for these counts"),
        (visits, {"n_visits": 1}, "n_visits"),
        (visits, {"jitter": 0.8}, "jitter"),
        (visits, {"dropout_odds_ratio": 2}, "Give dropout"),
    ],
)
def test_an_impossible_study_is_refused(generate, options, message):
    with pytest.raises(el.DataError, match=message):
        generate(**options)


STUDY = partial(two_eyes, 30, effect=0.5, rho=0.8)


def ols(data):
    return smf.ols("y ~ x", data).fit()


def table(estimate, std_error=1.0):
    row = {"estimate": estimate, "std_error": std_error}
    row |= {"conf_low": estimate - 1.96 * std_error, "conf_high": estimate + 1.96 * std_error}
    return pd.DataFrame(row | {"p_value": 2 * stats.norm.sf(abs(estimate) / std_error)}, ["x"])


def test_the_scores_are_those_of_normal_theory():
    n = 1500
    # Estimates with bias 0.5 and SD 2, reported with a standard error of 1.
    scores = run(lambda seed: seed.normal(1.5, 2), table, {"x": 1}, replicates=n).summary().iloc[0]
    coverage = np.diff(stats.norm.cdf([-1.96, 1.96], 0.5, 2))[0]
    power = 1 - np.diff(stats.norm.cdf([-1.96, 1.96], 1.5, 2))[0]
    for name, truth, sd in [
        ("bias", 0.5, 2),
        ("coverage", coverage, np.sqrt(coverage * (1 - coverage))),
        ("power", power, np.sqrt(power * (1 - power))),
    ]:
        assert scores[name] == pytest.approx(truth, abs=3 * sd / np.sqrt(n))
        assert scores[f"{name}_mcse"] == pytest.approx(sd / np.sqrt(n), rel=0.06)
    spreads = scores[["empirical_se", "model_se", "rmse"]].tolist()
    assert spreads == pytest.approx([2, 1, np.hypot(2, 0.5)], rel=0.06)


def test_fits_tables_and_statsmodels_results_are_read_alike():
    analyses = {
        "fit": lambda data: el.mixed("y ~ x", data, se="model"),
        "table": lambda data: el.mixed("y ~ x", data, se="model").tidy(),
        "means": lambda data: ols(data.groupby("patient")[["x", "y"]].mean()),
    }
    scores = run(STUDY, analyses, {"x": 0.5, "Intercept": 0}, replicates=10).summary()
    for name in ["table", "means"]:
        np.testing.assert_allclose(scores.loc[name], scores.loc["fit"], atol=1e-5)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_any_backend_gives_the_same_answer(backend):
    def analyse(data):
        return pd.DataFrame({"estimate": data["y"].mean(), "conf_low": 0, "conf_high": 1}, ["x"])

    alone = run(STUDY, analyse, {"x": 0.5}, replicates=7, seed=3)
    with joblib.parallel_config(backend=backend):
        together = run(STUDY, analyse, {"x": 0.5}, replicates=7, seed=3, n_jobs=2)
    pd.testing.assert_frame_equal(together.estimates, alone.estimates, check_exact=True)


def test_more_replicates_extend_a_run_and_another_seed_changes_it():
    def estimates(**options):
        return run(STUDY, ols, {"x": 0.5}, **options).estimates["estimate"].tolist()

    assert estimates(replicates=5)[:3] == estimates(replicates=3)
    assert set(estimates(replicates=3)).isdisjoint(estimates(replicates=3, seed=1))


def test_refusals_are_counted_with_their_reasons():
    def choosy(value):
        if value < 0:
            raise el.DataError("Below zero.")
        return table(value)

    analyses = {"all": table, "choosy": choosy, "never": lambda value: table(np.nan)}
    found = run(lambda seed: seed.normal(), analyses, {"x": 0}, replicates=50)
    negative = (found.estimates.query("analysis == 'all'")["estimate"] < 0).sum()
    assert found.summary()["refused"].to_dict() == {"all": 0, "choosy": negative, "never": 50}
    assert (found.estimates["refusal"] == "Below zero.").sum() == negative > 0
    assert found.summary().loc["choosy", "bias"] > 0.5


def test_each_analysis_has_its_own_data_and_may_have_its_own_truth():
    def doubled(data):
        data["y"] *= 2
        return ols(data)

    truth = {"doubled": {"x": 1.0}, "plain": {"x": 0.5}}
    bias = run(STUDY, {"doubled": doubled, "plain": ols}, truth, replicates=4).summary()["bias"]
    assert bias["doubled"] == pytest.approx(2 * bias["plain"])


def test_other_errors_are_not_hidden():
    with pytest.raises(ZeroDivisionError):
        run(STUDY, lambda data: 1 / 0, {"x": 0})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"generate": two_eyes(seed=0)}, "Give functions"),
        ({"analyses": lambda data: smf.ols("y ~ x", data)}, r"remember \.fit"),
        ({"analyses": lambda data: el.mixed("iop ~ x", data)}, "Every fit was refused.*iop"),
        ({"truth": {"X": 0.5}}, "Did you mean 'x'"),
        ({"truth": 0.5}, "each term's true value"),
        ({"truth": {"other": {"x": 1}}}, "for each of these"),
        ({"replicates": 0}, "replicates"),
    ],
)
def test_a_bad_request_is_refused(change, message):
    request = {"generate": STUDY, "analyses": ols, "truth": {"x": 0.5}, "replicates": 3}
    with pytest.raises(el.DataError, match=message):
        run(**request | change)
