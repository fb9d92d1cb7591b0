"""gee against geepack, clubSandwich, emmeans, published figures and dense algebra."""

from functools import partial
from unittest import mock

import helpers
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, optimize, stats
from statsmodels.stats.contingency_tables import mcnemar

import eyelab as el
from eyelab.models import cr2

R = helpers.in_r("gee")
CTSIB, EYES, COHORT = el.load("ctsib"), el.load("wesdr"), el.load("glaucoma_cohort")
FEW = EYES.query("patient % 18 == 0 and not (patient % 54 == 0 and eye == 'OS')")
RIGHT = COHORT.query("eye == 'OD'")
BALANCE = "stable ~ age + sex + surface + vision"
RETINOPATHY = "any_retinopathy ~ glyc_hb + np.log2(diabetes_years) + proteinuria"
BINARY = {"family": "binomial"}
RATE = {"family": "poisson", "offset": "np.log(diabetes_years)"}
CASES = {
    "balance": (BALANCE, CTSIB, BINARY),
    "retinopathy": (RETINOPATHY, EYES, BINARY),
    "pressure": ("iop ~ sbp + sex + refraction", EYES, {}),
    "few_pressure": ("iop ~ sbp + sex + refraction", FEW, {}),
    "few_retinopathy": ("any_retinopathy ~ glyc_hb + iop + refraction", FEW, BINARY),
    "few_grade": ("retinopathy_grade ~ glyc_hb + iop", FEW, RATE),
    "visits": ("rnfl ~ years + age + signal_strength", COHORT, {}),
}
each_case = pytest.mark.parametrize("case", CASES)
each_simple_structure = pytest.mark.parametrize("correlation", ["independence", "exchangeable"])


def fit_case(case, **more):
    formula, data, options = CASES[case]
    return el.gee(formula, data, **options, **more)


def assert_matches_geepack(fit, expected):
    assert_allclose((fit.params - expected["estimate"]) / fit.bse, 0, atol=1e-5)
    assert_allclose(fit.bse, expected["sandwich"], rtol=1e-5)
    assert_allclose(fit.correlation_parameters, expected["alpha"], atol=1e-6)
    assert fit.scale == pytest.approx(expected["scale"], rel=1e-5)


@each_case
@each_simple_structure
def test_matches_geepack(case, correlation):
    expected = R[case]["geepack"][correlation]
    assert_matches_geepack(fit_case(case, correlation=correlation, se="sandwich"), expected)
    model_based = fit_case(case, correlation=correlation, se="model")
    assert_allclose(model_based.bse, expected["model"], rtol=1e-5)


@each_case
@each_simple_structure
def test_matches_clubsandwich(case, correlation):
    fit, expected = fit_case(case, correlation=correlation), R[case]["clubSandwich"][correlation]
    assert_allclose(fit.bse, expected["std_error"], rtol=1e-4)
    assert_allclose(fit.tidy()["df"], expected["df"], rtol=1e-4)
    joint = fit.contrast(list(fit.params.index[-2:]), joint=True).iloc[0]
    assert_allclose(joint[list(expected["joint"])], list(expected["joint"].values()), rtol=1e-3)


def test_ar1_and_unstructured_match_geepack():
    keyed = {"time": "visit", "se": "sandwich"}
    formula = "signal_strength ~ years + age"
    assert_matches_geepack(el.gee(formula, RIGHT, correlation="ar1", **keyed), R["ar1"])
    binary = el.gee("I(md < -4) ~ years + age", RIGHT, correlation="ar1", **BINARY, **keyed)
    assert_matches_geepack(binary, R["ar1_binary"])
    early = COHORT.query("visit <= 2").groupby("patient").filter(lambda rows: len(rows) == 4)
    fit = el.gee(formula, early, correlation="unstructured", **keyed)
    assert_matches_geepack(fit, R["unstructured"])
    assert fit.correlation.at["OS visit 1", "OD visit 1"] == pytest.approx(
        R["unstructured"]["alpha"][1], abs=1e-6
    )


def test_risks_and_their_differences_match_emmeans():
    table = fit_case("balance", correlation="exchangeable", se="sandwich").means("vision")
    for column, expected in R["means"].items():
        assert_allclose(table[column].iloc[: len(expected)], expected, rtol=1e-5)


@each_simple_structure
def test_qic_matches_geepack_at_a_scale_of_one(correlation):
    parts, scale = R["qic"][correlation], R["balance"]["geepack"]["independence"]["scale"]
    expected = -2 * parts["Quasi Lik"] + 2 * parts["CIC"] * scale
    assert fit_case("balance", correlation=correlation).qic == pytest.approx(expected, abs=1e-3)


def test_qic_prefers_the_true_mean_model_in_any_units():
    data = el.simulate.two_eyes(80, effect=1.5, seed=1)
    gains = [
        el.gee("y ~ 1", scaled).qic - el.gee("y ~ x", scaled).qic
        for scaled in (data, data.assign(y=1000 * data["y"]))
    ]
    assert gains[0] > 20
    assert gains[1] == pytest.approx(gains[0])


# Each value is within a unit of the last digit that was printed.
assert_printed = partial(helpers.assert_printed, give_or_take=0.5)


def test_published_independence_fit_of_the_balance_data():
    fit = fit_case("balance", se="sandwich")
    assert_printed(fit.params, "-5.820702 0.008244 0.840758 3.780236 0.344369 3.023124")
    assert_printed(fit.bse, "1.353114 0.040074 0.568497 0.478625 0.389482 0.422501")
    assert_printed(fit.tidy()["statistic"] ** 2, "18.505 0.042 2.187 62.380 0.782 51.198")
    assert_printed(fit.pvalues, "1.69e-05 0.837 0.139 2.9e-15 0.377 8.35e-13")
    assert_printed([fit.scale, fit.n_patients], "0.7156 40")


def test_published_exchangeable_fit_of_the_balance_data():
    # The published run stopped at geepack's default tolerance, so its sixth decimal is not final.
    fit = fit_case("balance", correlation="exchangeable", se="sandwich")
    assert_printed(fit.params, "-5.46266 0.00047 0.89597 3.69826 0.33667 2.99253")
    assert_printed(fit.bse, "1.46709 0.04440 0.60757 0.48803 0.36990 0.42220")
    assert_printed(fit.tidy()["statistic"] ** 2, "13.86 0.00 2.17 57.43 0.83 50.24")
    assert_printed(fit.pvalues, "0.0002 0.9915 0.1403 3.5e-14 0.3627 1.4e-12")
    assert_printed([fit.scale, *fit.correlation_parameters], "0.691 0.226")


def test_published_logistic_fit_of_the_balance_data():
    fit = smf.logit(BALANCE, CTSIB).fit(disp=False)
    ours = fit_case("balance", se="model")
    terms = ours.params.index
    assert_allclose(ours.params, fit.params[terms], rtol=1e-7)
    assert_allclose(ours.bse / np.sqrt(ours.scale), fit.bse[terms], rtol=1e-6)
    assert_printed(fit.params[terms], "-5.8 0.0082 0.84 3.8 0.34 3.0")
    assert_printed(fit.pvalues[terms], "3.8e-12 0.72 4.9e-03 7.6e-19 0.36 2.8e-14")
    assert_printed(fit.conf_int()[0][terms], "-7.5 -0.037 0.26 2.9 -0.39 2.2")
    assert_printed(fit.conf_int()[1][terms], "-4.2 0.053 1.4 4.6 1.1 3.8")


@pytest.mark.parametrize(
    ("formula", "ratios", "low", "high", "p_values"),
    [
        ("y ~ x + z", "0.0417 2.087 276.0", "0.00809 0.3645 48.21", "0.215 11.948 1580.2",
         "1.45e-04 0.409 2.73e-10"),
        ("y ~ x", "0.923 1.174", "0.530 0.536", "1.61 2.57", "0.777 0.689"),
        ("x ~ z", "1.00 1.00", "0.574 0.457", "1.74 2.19", "1.00 1.00"),
    ],
)  # fmt: skip
def test_published_odds_ratios_that_do_not_collapse(formula, ratios, low, high, p_values):
    cells = pd.MultiIndex.from_product([[0, 1]] * 3, names=["z", "x", "y"])
    data = cells.repeat([24, 1, 23, 2, 2, 23, 1, 24]).to_frame(index=False)
    fit = el.gee(formula, data.assign(patient=data.index), se="model", **BINARY)
    std_error = fit.bse / np.sqrt(fit.scale)
    assert_printed(np.exp(fit.params), ratios)
    assert_printed(np.exp(fit.params - stats.norm.ppf(0.975) * std_error), low)
    assert_printed(np.exp(fit.params + stats.norm.ppf(0.975) * std_error), high)
    assert_printed(2 * stats.norm.sf(abs(fit.params / std_error)), p_values)


def test_the_chapters_statsmodels_calls_match_r():
    formula = "ret ~ gly + dur + np.maximum(dur - 10, 0) + bmi"
    fit = smf.logit(formula, el.load("wesdr_progression")).fit(disp=False)
    assert_allclose(fit.params, R["logistic"]["estimate"], rtol=1e-6)
    assert_allclose(fit.bse, R["logistic"]["std_error"], rtol=1e-4)
    drs = el.load("drs")
    untreated = drs.query("treated == 0")
    rates = el.gee("event ~ risk", untreated, family="poisson", offset="np.log(months)")
    assert_allclose(rates.params, R["rates"], rtol=1e-6)
    pairs = drs.pivot(index="patient", columns="treated", values="event")
    assert_allclose(mcnemar(pd.crosstab(pairs[0], pairs[1])).pvalue, R["mcnemar"], rtol=1e-6)


@pytest.mark.parametrize("n_patients", [6, 355])
@pytest.mark.parametrize("correlation", ["independence", "exchangeable", "unstructured"])
def test_a_paired_design_gives_the_paired_t_test(n_patients, correlation):
    data = el.simulate.two_eyes(n_patients, rho=0.7, seed=2)
    wide = data.pivot(index="patient", columns="eye", values="y")
    test = stats.ttest_rel(wide["OS"], wide["OD"])
    row = el.gee("y ~ eye", data, correlation=correlation).tidy().iloc[1]
    expected = [test.statistic, n_patients - 1, test.pvalue, *test.confidence_interval()]
    assert_allclose(row["statistic":], expected, rtol=1e-8)


def test_the_allowance_for_unstructured_weights_against_refits_without_each_patient():
    """It is twice the jackknife variance of the estimate as the correlations alone change."""
    data = el.simulate.visits(400, n_visits=3, one_eyed=0, seed=1).query("eye == 'OD'")
    options = {"correlation": "unstructured", "time": "visit"}
    fit = el.gee("y ~ years + x", data, **options)
    x, y = fit.design.x.reshape(400, 3, 3), fit.design.y.reshape(400, 3)
    residual = fit.resid.to_numpy().reshape(400, 3)

    def estimate(kept):
        correlation = kept.T @ kept / len(kept) / np.mean(kept**2)
        np.fill_diagonal(correlation, 1)
        weighted = np.linalg.solve(correlation, x)
        return np.linalg.solve(np.einsum("mtp,mtq->pq", weighted, x), np.tensordot(y, weighted))

    refits = np.array([estimate(np.delete(residual, i, axis=0)) for i in range(400)])
    with mock.patch("eyelab.fitting.gee.weights_allowance", return_value=None):
        without = el.gee("y ~ years + x", data, **options)
    assert_allclose(fit.bse**2 - without.bse**2, 2 * 400 * refits.var(axis=0), rtol=0.1)


def test_ar1_for_two_eyes_against_dense_algebra():
    data = el.simulate.visits(20, n_visits=4, jitter=0.4, missed=0.2, one_eyed=0.3, seed=3)
    fit = el.gee("y ~ years * x", data, correlation="ar1", time="years")
    time, eye, patient = (data[name].to_numpy() for name in ("years", "eye", "patient"))
    same, lag = patient[:, None] == patient, abs(time[:, None] - time)

    def matrix(values):
        return same * values[0] ** lag * np.where(eye[:, None] == eye, 1, values[1])

    products = np.outer(fit.resid, fit.resid) / fit.scale
    pairs = np.triu(same, 1)
    best = optimize.least_squares(lambda v: (matrix(v) - products)[pairs], [0.5, 0.5], ftol=1e-15)
    x, theta = fit.design.x, matrix(best.x)
    bread = np.linalg.inv(x.T @ np.linalg.solve(theta, x))
    to_beta = bread @ np.linalg.solve(theta, x).T
    assert_allclose(fit.params, to_beta @ data["y"], rtol=1e-5)

    # CR2 as Pustejovsky and Tipton write it, with every matrix in full.
    leaves = np.eye(len(x)) - x @ to_beta
    influence = []
    for own in (patient == label for label in np.unique(patient)):
        d = linalg.cholesky(theta[np.ix_(own, own)])
        b = d @ leaves[own] @ theta @ leaves[own].T @ d.T
        influence.append(to_beta[:, own] @ d.T @ np.linalg.inv(linalg.sqrtm(b)) @ d @ leaves[own])
    g = np.array(influence)
    assert_allclose(fit.bse, np.linalg.norm(g @ data["y"].to_numpy(), axis=0), rtol=1e-5)
    p = np.einsum("ikn,nm,jkm->kij", g, theta, g, optimize=True)
    df = np.trace(p, axis1=1, axis2=2) ** 2 / (p**2).sum(axis=(1, 2))
    assert_allclose(fit.tidy()["df"], df, rtol=1e-5)


def test_many_predictions_get_the_degrees_of_freedom_of_few(monkeypatch):
    fit = fit_case("few_retinopathy", correlation="exchangeable")
    together = fit.predict()
    singly = pd.concat([fit.predict(FEW.iloc[[k]]) for k in range(0, len(FEW), 9)])
    assert_allclose(together.loc[singly.index], singly, rtol=1e-8)
    monkeypatch.setattr(cr2, "CHUNK", 50)
    chunked = fit_case("few_retinopathy", correlation="exchangeable")
    assert_allclose(chunked.predict(), together, rtol=1e-8)
    assert_allclose(chunked.anova(), fit.anova(), rtol=1e-8)
    assert_allclose(fit.anova()["df"], fit.tidy()["df"].iloc[1:], rtol=1e-8)


@each_simple_structure
def test_patients_with_hundreds_of_rows_give_the_t_test_of_their_means(correlation):
    data = el.simulate.visits(12, n_visits=300, seed=4)
    means = data.groupby("patient")[["x", "y"]].mean()
    test = stats.ttest_ind(means.query("x == 1")["y"], means.query("x == 0")["y"])
    row = el.gee("y ~ x", data, correlation=correlation).tidy().loc["x"]
    assert_allclose(row[["statistic", "df"]], [test.statistic, test.df], rtol=1e-7)


def test_influence_ranks_patients_as_deleting_them_does():
    fit = el.gee("iop ~ sbp", FEW)
    precision = np.linalg.inv(fit.cov_params())
    moves = [el.gee("iop ~ sbp", FEW[FEW["patient"] != k]).params - fit.params
             for k in fit.cooks_distance.index]  # fmt: skip
    deleted = [move @ precision @ move / 2 for move in moves]
    assert stats.spearmanr(deleted, fit.cooks_distance).statistic > 0.98
