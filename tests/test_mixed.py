"""The linear mixed model against lmerTest, pbkrtest and emmeans, and against dense algebra."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import in_r
from numpy.testing import assert_allclose
from scipy import optimize, stats

import eyelab as el

R = in_r("mixed")
WESDR, COHORT = el.load("wesdr"), el.load("glaucoma_cohort")
WESDR["mean_refraction"] = WESDR.groupby("patient")["refraction"].transform("mean")
RAGGED = WESDR.query("patient <= 30 and not (patient % 4 == 0 and eye == 'OS')")
FEW = COHORT[COHORT["patient"].isin(COHORT["patient"].unique()[:18])]
INNER = {"patient": "years", "eye": "1"}

CASES = {
    "intercept": ("iop ~ sbp + sex", WESDR, {}),
    "ml": ("iop ~ sbp + sex", WESDR, {"reml": False}),
    "correlation": ("iop ~ eye", WESDR, {}),
    "paired": ("refraction ~ cnv", el.load("cnv_refraction"), {}),
    "within": ("iop ~ I(refraction - mean_refraction) + mean_refraction", WESDR, {}),
    # Its slopes each rest on three extreme patients, for which the default widens the errors.
    "ragged": ("iop ~ refraction + C(retinopathy_grade) + sbp", RAGGED, {"se": "model"}),
    "flash": ("lag_ms ~ power", el.load("flash_lag"), {"random": "1"}),
    "slopes": ("md ~ years + age", COHORT, {"random": "years"}),
    "few": ("rnfl ~ years + signal_strength", FEW, {"random": INNER}),
    "centres": ("rnfl ~ years", COHORT, {"random": {"site": "1", **INNER}}),
    "interaction": ("iop ~ sex * C(retinopathy_grade) + sbp * sex + proteinuria", WESDR, {}),
}


def fit_case(name, **options):
    formula, data, own = CASES[name]
    return el.mixed(formula, data, **own, **options)


def assert_agrees(table, expected):
    """Estimates within 0.001 SE, errors within 0.1%, degrees of freedom within 1%."""
    assert_allclose((table["estimate"] - expected["estimate"]) / table["std_error"], 0, atol=1e-3)
    assert_allclose(table["std_error"], expected["std_error"], rtol=1e-3)
    assert_allclose(table["df"], expected["df"], rtol=1e-2)


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_lmertest(name):
    fit, expected = fit_case(name), R[name]
    assert_agrees(fit.tidy(), expected)
    assert fit.llf == pytest.approx(expected["llf"], abs=1e-3)
    assert_allclose(np.sort(fit.variance["variance"]), expected["variances"], rtol=1e-3, atol=1e-6)
    assert_allclose(fit.fittedvalues[:12], expected["fitted"], atol=1e-3)
    assert_allclose(fit.anova()["statistic"], expected["anova"]["statistic"], rtol=2e-3)
    assert_allclose(fit.anova()["df"], expected["anova"]["df"], rtol=1e-2)


@pytest.mark.parametrize("name", ["ragged", "flash", "few"])
def test_kenward_roger_agrees_with_pbkrtest(name):
    fit, expected = fit_case(name, df="kenward-roger"), R[name]["kenward_roger"]
    assert_agrees(fit.tidy(), expected)
    assert_allclose(fit.anova()["statistic"], expected["anova"]["statistic"], rtol=2e-3)
    assert_allclose(fit.anova()["df"], expected["anova"]["df"], rtol=1e-2)


def test_means_agree_with_emmeans():
    assert_agrees(fit_case("interaction").means("sex"), R["interaction"]["means"])


def test_criteria_and_likelihood_ratio_agree_with_lme4():
    full, reduced = fit_case("ml"), el.mixed("iop ~ sbp", WESDR, reml=False)
    assert_allclose([full.aic, full.bic], [R["ml"]["aic"], R["ml"]["bic"]], atol=1e-3)
    test = reduced.lr_test(full).iloc[0]
    assert test["statistic"] == pytest.approx(R["ml"]["lr"], abs=1e-3)
    assert test["p_value"] == pytest.approx(stats.chi2.sf(R["ml"]["lr"], 1), rel=1e-3)


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
def test_a_paired_design_gives_the_paired_t_test(df):
    eyes = el.simulate.two_eyes(6, rho=0.8, seed=3)
    wide = eyes.pivot(index="patient", columns="eye", values="y")
    expected = stats.ttest_rel(wide["OS"], wide["OD"])
    row = el.mixed("y ~ eye", eyes, df=df).tidy().loc["eye[T.OS]"]
    found = row[["statistic", "df", "p_value", "conf_low", "conf_high"]]
    assert_allclose(
        found, [expected.statistic, 5, expected.pvalue, *expected.confidence_interval()]
    )


def test_a_zero_variance_is_least_squares_and_the_summary_says_so():
    eyes = el.simulate.two_eyes(30, rho=-0.5, seed=1)
    fit, ols = el.mixed("y ~ x", eyes), stats.linregress(eyes["x"], eyes["y"])
    assert fit.variance.loc["patient", "variance"] == 0
    assert_allclose(fit.tidy().loc["x", ["std_error", "df"]], [ols.stderr, 58])
    assert "patient variance is estimated as zero" in str(fit.summary())


class Dense:
    """``y ~ years`` with nested intercepts and slopes, written with whole matrices."""

    def __init__(self, visits):
        self.y = visits["y"].to_numpy()
        self.x = np.column_stack([np.ones(len(visits)), visits["years"]])
        patient, eye = visits["patient"].to_numpy(), visits["eye"].to_numpy()
        self.same = [patient[:, None] == patient]
        self.same.append(self.same[0] & (eye[:, None] == eye))

    def parts(self, covariances):
        return [s * (self.x @ g @ self.x.T) for s, g in zip(self.same, covariances, strict=True)]

    def restricted(self, covariances, variance):
        v = sum(self.parts(covariances)) + variance * np.eye(len(self.y))
        weighted = np.linalg.solve(v, self.x)
        information = self.x.T @ weighted
        residual = self.y - self.x @ np.linalg.solve(information, weighted.T @ self.y)
        logdets = np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1]
        squares = residual @ np.linalg.solve(v, residual)
        return -(logdets + squares + (len(self.y) - 2) * np.log(2 * np.pi)) / 2


def small_study(seed):
    return el.simulate.visits(8, n_visits=4, one_eyed=0.25, jitter=0.4, missed=0.2, seed=seed)


@pytest.mark.parametrize("seed", range(6))
def test_reaches_the_maximum_of_the_dense_likelihood(seed):
    visits = small_study(seed)
    fit, dense = el.mixed("y ~ years", visits, random="years"), Dense(visits)
    covariances = [g.to_numpy() for g in fit.random_covariance.values()]
    assert fit.llf == pytest.approx(dense.restricted(covariances, fit.scale), abs=1e-7)

    def deviance(free):
        roots = [np.array([[a, 0], [b, c]]) for a, b, c in free[:6].reshape(2, 3)]
        return -dense.restricted([root @ root.T for root in roots], np.exp(free[6]))

    assert fit.llf >= -optimize.minimize(deviance, [1, 0, 0.3, 1, 0, 0.3, 0]).fun - 1e-6


@pytest.mark.parametrize(("level", "depth"), [("population", 0), ("patient", 1), ("eye", 2)])
def test_predictions_are_the_dense_best_linear_predictions(level, depth):
    visits = small_study(1)
    fit, dense = el.mixed("y ~ years", visits, random="years"), Dense(visits)
    parts = dense.parts([g.to_numpy() for g in fit.random_covariance.values()])
    total = sum(parts) + fit.scale * np.eye(len(visits))
    target = sum(parts[:depth], np.zeros_like(total))
    gain, mean = target @ np.linalg.inv(total), dense.x @ fit.params
    rows = dense.x - gain @ dense.x
    variance = np.diag(target - gain @ target + rows @ fit.cov_params().to_numpy() @ rows.T)

    found = fit.predict(visits, level=level)
    assert_allclose(found["estimate"], mean + gain @ (dense.y - mean))
    assert_allclose(found["std_error"] ** 2, variance)
    widening = (found["pred_high"] - found["pred_low"]) / (found["conf_high"] - found["conf_low"])
    assert_allclose(widening**2, 1 + np.diag(total - target) / variance)


def test_the_default_prediction_is_the_fitted_value_and_names_its_level():
    visits = small_study(2).sample(frac=1, random_state=0)
    fit = el.mixed("y ~ years", visits, random="years")
    assert fit.predict(visits).columns.name == "eye level"
    pd.testing.assert_series_equal(
        fit.predict(visits)["estimate"], fit.fittedvalues, check_names=False
    )
    assert fit.predict(visits[["years"]]).columns.name == "population level"
    with pytest.raises(el.DataError, match="was not in the fit"):
        fit.predict(visits.assign(patient=99), level="patient")


def test_predicted_effects_add_up_to_the_fitted_values():
    fit = fit_case("centres")
    site, patient, eye = fit.random_effects.values()
    own = (
        site.loc[COHORT["site"], "Intercept"].to_numpy()
        + patient.loc[COHORT["patient"], "Intercept"].to_numpy()
        + patient.loc[COHORT["patient"], "years"].to_numpy() * COHORT["years"]
        + eye.loc[pd.MultiIndex.from_frame(COHORT[["patient", "eye"]]), "Intercept"].to_numpy()
    )
    assert_allclose(fit.predict(level="population")["estimate"] + own, fit.fittedvalues)


def test_time_in_days_and_eyes_as_numbers_give_the_same_answer():
    visits = el.simulate.visits(30, n_visits=4, seed=5)
    recoded = visits.assign(days=7300 + 365.25 * visits["years"], eye=1 + (visits["eye"] == "OS"))
    years = el.mixed("y ~ years + eye", visits, random="years")
    days = el.mixed("y ~ days + eye", recoded, random="days")
    assert list(years.variance.index) == [
        "patient",
        "patient: years",
        "eye",
        "eye: years",
        "residual",
    ]
    assert list(days.params.index) == ["Intercept", "days", "eye[T.2]"]
    assert_allclose(days.bse[1:] * [365.25, 1], years.bse[1:], rtol=1e-6)
    assert_allclose(days.pvalues[1:], years.pvalues[1:], rtol=1e-5)


def test_the_eye_level_is_left_out_where_it_cannot_be_estimated():
    one_eye = el.simulate.visits(20, one_eyed=1, seed=1)
    assert list(el.mixed("y ~ years", one_eye, random="1").variance.index) == [
        "patient",
        "residual",
    ]
    assert list(el.mixed("iop ~ 1", WESDR, random="1").variance.index) == ["patient", "residual"]


def test_intervals_cover_in_small_ragged_studies():
    def study(seed):
        return el.simulate.visits(15, one_eyed=0.3, jitter=0.3, missed=0.1, effect=0.2, seed=seed)

    def analyse(visits):
        return el.mixed("y ~ years * x", visits, random="years")

    found = el.simulate.run(study, analyse, {"years:x": 0.2}, replicates=300).summary().iloc[0]
    assert found["refused"] == 0
    assert 0.92 < found["coverage"] < 0.98


def test_a_million_eyes_fit_in_a_quarter_of_a_gigabyte():
    eyes = el.simulate.two_eyes(500_000, effect=0.1, rho=0.6, seed=1)
    tracemalloc.start()
    fit = el.mixed("y ~ x", eyes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250e6
    assert_allclose(fit.variance["variance"], [0.6, 0.4], atol=0.005)


VISITS = el.simulate.visits(12, n_visits=4, seed=0).assign(site=lambda d: d["patient"] % 3)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (VISITS, {}, r'random="1".*random="years".*duplicated'),
        (VISITS.drop(columns="eye"), {"random": "1"}, "eye=None"),
        (VISITS, {"eye": None}, 'random="years"'),
        (VISITS, {"random": "yeers"}, "Did you mean 'years'"),
        (VISITS, {"random": {"eye": "1", "patient": "1"}}, "outermost first"),
        (VISITS, {"random": {"eye": "1"}}, "needs a patient level"),
        (VISITS, {"random": {"visit": "1", "patient": "1"}}, "not nested in 'visit'"),
        (VISITS.assign(site=1), {"random": {"site": "1", "patient": "1"}}, "single value"),
        (VISITS, {"random": "x"}, "cannot separate"),
        (VISITS.query("visit <= 2"), {"random": "years"}, "three or more visits"),
        (VISITS.assign(y=VISITS["patient"] ** 2), {"random": "1"}, "no residual variation"),
        (VISITS.assign(y=VISITS["years"] * 2), {"random": "1"}, "exactly"),
        (VISITS.assign(patient=range(96)), {}, "has one row"),
        (VISITS, {"random": "1", "df": "kr"}, "Choose from None, 'satterthwaite'"),
        (VISITS, {"random": "1", "df": "kenward-roger", "reml": False}, "needs REML"),
        (VISITS, {"random": ["years"]}, "random= takes"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(el.DataError, match=message):
        el.mixed("y ~ years", data, **options)
