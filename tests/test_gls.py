"""gls against mmrm, nlme, emmeans and a dense likelihood."""

import numpy as np
import pandas as pd
import pytest
from helpers import in_r
from numpy.testing import assert_allclose
from scipy import linalg, optimize, stats

import eyelab as el
from eyelab.models import gls as estimator

R = in_r("gls")
FIELD = "field ~ age + sex + hypertension + aphakic + acuity_loss"
TREND = "md ~ years + age + sex"
SMALL = el.load("glaucoma_fields").query("small_study == 1")
GAPS = SMALL[np.arange(1, len(SMALL) + 1) % 7 != 0]
COHORT = el.load("glaucoma_cohort")
RIGHT = COHORT.query("eye == 'OD' and visit <= 5 and patient <= 60")
CASES = {
    "small_unstructured": (FIELD, SMALL, {}),
    "gaps_unstructured": (FIELD, GAPS, {}),
    "gaps_compound": (FIELD, GAPS, {"covariance": "compound"}),
    "roles": ("refraction ~ cnv + age + glaucoma", el.load("cnv_refraction"), {"eye": "role"}),
    "visits_ar1": (TREND, RIGHT, {"time": "visit", "over_time": "ar1"}),
    "visits_compound": (TREND, RIGHT, {"time": "visit", "over_time": "compound"}),
    "visits_unstructured": (TREND, RIGHT, {"time": "visit", "over_time": "unstructured"}),
    "years_ar1": (TREND, RIGHT, {"time": "years", "over_time": "ar1", "eye": None}),
}


def assert_table(table, expected):
    estimate, std_error, df = np.transpose(expected)
    assert_allclose((table["estimate"] - estimate) / std_error, 0, atol=1e-3)
    assert_allclose(table["std_error"], std_error, rtol=1e-3)
    assert_allclose(table["df"], df, rtol=1e-2)


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_mmrm(name):
    formula, data, options = CASES[name]
    fit, expected = el.gls(formula, data, df="satterthwaite", **options), R[name]
    assert_table(fit.tidy(), expected["satterthwaite"])
    assert fit.llf == pytest.approx(expected["reml"], abs=1e-3)
    ml = el.gls(formula, data, reml=False, **options)
    assert ml.llf == pytest.approx(expected["ml"], abs=1e-3)
    if name != "years_ar1":  # For which mmrm shows no matrix over visits.
        assert_allclose(fit.covariance, expected["covariance"], rtol=1e-3)
    adjusted = el.gls(formula, data, df="kenward-roger", **options)
    assert_table(adjusted.tidy(), expected["kenward_roger"])
    joint = adjusted.contrast(np.eye(len(fit.params))[1:3], joint=True).iloc[0]
    assert_allclose(joint[["statistic", "df"]], expected["joint"], rtol=2e-3)


def test_irregular_times_agree_with_nlme():
    fit = el.gls(TREND, RIGHT, time="years", over_time="ar1")
    assert_allclose(np.column_stack([fit.params, fit.bse]), R["nlme"]["table"], rtol=1e-4)
    assert fit.autocorrelation(1) == pytest.approx(R["nlme"]["rho"], abs=1e-6)
    assert fit.llf == pytest.approx(R["nlme"]["reml"], abs=1e-5)


def test_means_agree_with_emmeans():
    options = {"time": "visit", "over_time": "unstructured", "df": "satterthwaite"}
    fit = el.gls("md ~ sex * C(visit) + age", RIGHT, **options)
    assert_table(fit.means("sex"), R["emmeans"])


def visits(n_patients=25, n_visits=3, rho=0.6, jitter=0.0, missing=0.2, seed=0):
    """Both eyes over time, with UN@AR(1) errors and some rows missing."""
    rng, parts = np.random.default_rng(seed), []
    for patient in range(n_patients):
        t = np.arange(n_visits) + jitter * rng.uniform(-1, 1, n_visits)
        root = np.linalg.cholesky(np.kron([[1, 0.7], [0.7, 2]], rho ** abs(t[:, None] - t)))
        y = root @ rng.normal(size=2 * n_visits)
        parts.append(np.column_stack([np.full(len(y), patient), np.tile(t, 2), y]))
    data = pd.DataFrame(np.vstack(parts), columns=["patient", "t", "y"])
    data["eye"] = np.tile(np.repeat(["OD", "OS"], n_visits), n_patients)
    data["x"] = data["patient"] % 2
    return data[rng.random(len(data)) >= missing]


def dense_fit(data, covariance, over_time):
    """REML and Satterthwaite's df from the whole covariance matrix, differentiated numerically."""
    x, y = np.column_stack([np.ones(len(data)), data["t"], data["x"]]), data["y"].to_numpy()
    patient, t = data["patient"].to_numpy(), data["t"].to_numpy()
    side, lag = (data["eye"] == "OS").to_numpy(int), abs(t[:, None] - t)

    def solve(theta):
        sd = np.exp(theta[[0, 2 if covariance == "unstructured" else 0]])[side]
        v = np.outer(sd, sd) * np.where(side[:, None] == side, 1, np.tanh(theta[1]))
        if over_time == "unstructured":
            root = np.eye(3)
            root[[1, 1, 2, 2, 2], [0, 1, 0, 1, 2]] += theta[-5:]
            v *= (root @ root.T)[np.ix_(t.astype(int), t.astype(int))]
        else:
            v *= np.tanh(theta[-1]) ** (lag if over_time == "ar1" else lag > 0)
        root = linalg.cholesky(v * (patient[:, None] == patient), lower=True)
        wx, wy = (linalg.solve_triangular(root, a, lower=True) for a in (x, y))
        beta, squares = np.linalg.lstsq(wx, wy)[:2]
        logdets = 2 * np.log(root.diagonal()).sum() + np.linalg.slogdet(wx.T @ wx)[1]
        deviance = logdets + squares[0] + (len(y) - 3) * np.log(2 * np.pi)
        return deviance / 2, beta, np.linalg.inv(wx.T @ wx).diagonal()

    size = 2 + (covariance == "unstructured") + (5 if over_time == "unstructured" else 1)
    theta = optimize.minimize(lambda v: solve(v)[0], np.full(size, 0.4), jac="3-point").x
    steps = 1e-3 * np.eye(size)

    def slopes(function, at):
        return np.array([function(at + h) - function(at - h) for h in steps]) / 2e-3

    hessian = slopes(lambda a: slopes(lambda b: solve(b)[0], a), theta)
    gradient = slopes(lambda a: solve(a)[2], theta)
    value, beta, variance = solve(theta)
    df = 2 * variance**2 / np.sum(gradient * np.linalg.solve(hessian, gradient), axis=0)
    return -value, np.column_stack([beta, np.sqrt(variance), df])


@pytest.mark.parametrize("covariance", ["unstructured", "compound"])
@pytest.mark.parametrize(
    ("over_time", "options"),
    [
        ("ar1", {}),
        ("ar1", {"jitter": 0.3}),
        ("ar1", {"rho": -0.5}),
        ("compound", {}),
        ("compound", {"jitter": 0.3}),
        ("unstructured", {}),
    ],
)
def test_kronecker_products_agree_with_a_dense_likelihood(covariance, over_time, options):
    data = visits(**options)
    fit = el.gls(
        "y ~ t + x", data, covariance=covariance, time="t", over_time=over_time, df="satterthwaite"
    )
    llf, table = dense_fit(data, covariance, over_time)
    assert fit.llf == pytest.approx(llf, abs=1e-6)
    assert_table(fit.tidy(), table)


def test_the_matrix_on_show_is_the_one_that_was_fitted():
    data = visits()
    for over_time in ["ar1", "compound", "unstructured"]:
        fit = el.gls("y ~ t", data, time="t", over_time=over_time, reml=False)
        llf = 0
        for _, rows in data.groupby("patient"):
            cells = list(zip(rows["eye"], rows["t"], strict=True))
            normal = stats.multivariate_normal(cov=fit.covariance.loc[cells, cells])
            llf += normal.logpdf(fit.resid[rows.index])
        assert llf == pytest.approx(fit.llf)
        assert_allclose(np.diag(fit.correlation), 1)
        assert "Covariance between eyes" in fit.summary()
        assert len(fit.plot()) == 2


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
@pytest.mark.parametrize("covariance", ["unstructured", "compound"])
@pytest.mark.parametrize(("n_patients", "rho"), [(3, 0.5), (6, 0.7), (6, -0.7), (40, 0.999)])
def test_a_paired_design_is_the_paired_t_test(n_patients, rho, covariance, df):
    rng = np.random.default_rng(n_patients)
    pairs = rng.multivariate_normal([0, 1], [[1, 2 * rho], [2 * rho, 4]], n_patients)
    data = pd.DataFrame(pairs, columns=["fellow", "study"]).reset_index(names="patient")
    data = data.melt("patient", var_name="role", value_name="y")
    row = el.gls("y ~ role", data, eye="role", covariance=covariance, df=df).tidy().iloc[1]
    test = stats.ttest_rel(pairs[:, 1], pairs[:, 0])
    assert_allclose(row[["df", "p_value"]], [n_patients - 1, test.pvalue], rtol=1e-6)
    assert_allclose(row[["conf_low", "conf_high"]], test.confidence_interval(), rtol=1e-6)


def test_compound_symmetry_is_the_random_intercept_model():
    mixed = el.mixed(FIELD, GAPS)
    for data in [GAPS, GAPS.drop(columns="eye")]:
        fit = el.gls(FIELD, data, covariance="compound")
        assert_allclose(fit.tidy(), mixed.tidy(), rtol=1e-4)
        assert fit.llf == pytest.approx(mixed.llf)


def test_large_inputs_are_cut_into_blocks_without_changing_the_answer(monkeypatch):
    options = {"time": "t", "over_time": "ar1", "df": "kenward-roger"}
    data = visits(150, missing=0.05)
    expected = el.gls("y ~ t + x", data, **options).tidy()
    monkeypatch.setattr(estimator, "BLOCK", 200)
    monkeypatch.setattr(estimator, "KEPT", 0)
    assert_allclose(el.gls("y ~ t + x", data, **options).tidy(), expected, rtol=1e-7)


def test_one_eye_a_patient_needs_no_covariance_between_eyes():
    data = visits(40).query("(eye == 'OD') == (patient < 20)")
    fit = el.gls("y ~ t", data, time="t", over_time="ar1")
    assert_allclose(fit.tidy(), el.gls("y ~ t", data, eye=None, time="t", over_time="ar1").tidy())
    assert fit.covariance.shape == (3, 3)
    assert "No patient has two eyes" in fit.summary()


def test_no_serial_correlation_at_irregular_times_is_a_valid_fit():
    data = visits(40, rho=-0.5)
    data = data.assign(t=data["t"] * (1 + data["patient"] / 100))
    fit = el.gls("y ~ t", data, time="t", over_time="ar1")
    independent = el.gls("y ~ t", data.assign(patient=data["patient"] + 1000 * data["t"]))
    assert fit.autocorrelation(1) < 1e-6
    assert_allclose(fit.tidy(), independent.tidy(), rtol=1e-4)


def test_likelihood_ratio_tests_know_which_covariances_nest():
    def fit(covariance, over_time):
        return el.gls("y ~ t", visits(), covariance=covariance, time="t", over_time=over_time)

    full = fit("unstructured", "unstructured")
    for simpler, df in [(fit("compound", "ar1"), 5), (fit("unstructured", "compound"), 4)]:
        test = full.lr_test(simpler).iloc[0]
        assert test["df"] == df
        assert test["p_value"] == pytest.approx(stats.chi2.sf(2 * (full.llf - simpler.llf), df))
    for other in [fit("compound", "compound"), fit("compound", "unstructured")]:
        with pytest.raises(el.DataError, match="not nested"):
            fit("unstructured", "ar1").lr_test(other)


def test_intervals_hold_at_15_patients():
    covered = []
    for seed in range(400):
        data = el.simulate.two_eyes(15, effect=1, rho=0.6, sd=(1, 2), exposure="eye", seed=seed)
        low, high = el.gls("y ~ x", data).conf_int().loc["x"]
        covered.append(low < 1 < high)
    assert 0.92 < np.mean(covered) < 0.98


OVER_TIME = {"time": "t", "over_time": "ar1"}
FREE = {"time": "t", "over_time": "unstructured"}
LONG = visits(missing=0)
PAIRS = LONG.query("t == 0")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (LONG, {}, "several rows.*over_time=.*duplicated"),
        (LONG, {"time": "t"}, "go together"),
        (LONG, {"over_time": "ar1"}, "go together"),
        (LONG, {"time": "t", "over_time": "AR"}, "Choose from"),
        (LONG, {"time": "visit", "over_time": "ar1"}, "no column 'visit'"),
        (LONG, {"time": "eye", "over_time": "ar1"}, "already labels"),
        (PAIRS, {"covariance": "exchangeable"}, "Choose from"),
        (PAIRS, {"reml": False, "df": "kenward-roger"}, "needs REML"),
        (PAIRS, {"patient": None}, "needs patient="),
        (PAIRS, OVER_TIME, "No eye has more than one"),
        (PAIRS.drop(columns="eye"), {}, "needs eye="),
        (PAIRS.query("eye == 'OD'"), {}, "has one row"),
        (PAIRS.assign(y=PAIRS["patient"] ** 2), {}, "same in all the rows"),
        (PAIRS.assign(y=PAIRS["patient"] ** 2), {"covariance": "compound"}, "same in all the rows"),
        (PAIRS.assign(eye=["R", "L", *PAIRS["eye"][2:]]), {}, "same two eye labels"),
        (LONG.drop(columns="eye"), {"covariance": "compound"}, "more than two rows"),
        (LONG.drop(columns="eye"), OVER_TIME, "one patient at the same 't'.*eye="),
        (pd.concat([LONG, LONG.iloc[[4]]], ignore_index=True), OVER_TIME, "Rows 4, 150 are for"),
        (LONG.assign(t="week " + LONG["t"].astype(str)), OVER_TIME, "must hold numbers"),
        (LONG.assign(y=LONG["patient"] ** 2 + (LONG["eye"] == "OD")), OVER_TIME, "not converge"),
        (visits(10, 5), FREE, "Too many covariance parameters.*more than 10 patients"),
        (visits(30, 13), FREE, "26 cells, and the limit is 24"),
        (visits(jitter=0.3), FREE, "the limit is 24"),
        (LONG.query("t != 2 * x"), FREE, "'t' 0.0 with 2.0 has 0"),
        (LONG.query("t < 2 or patient == 0"), FREE, "'t' 2.0 has 1"),
        (visits(3, 251, missing=0), OVER_TIME, "502 rows, and the limit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, options, message):
    with pytest.raises(el.DataError, match=message):
        el.gls("y ~ x", data, **options)


def test_a_covariance_that_the_fixed_effects_absorb_is_refused():
    with pytest.raises(el.DataError, match="Too many covariance parameters"):
        el.gls("y ~ x", PAIRS.query("eye == 'OD' or patient == 0").eval("x = eye == 'OS'"))


def one_eye(n_patients, n_visits, seed=0):
    return el.simulate.visits(n_patients, n_visits=n_visits, one_eyed=1, missed=0.1, seed=seed)


FREE_VISITS = {"time": "visit", "over_time": "unstructured"}


@pytest.mark.parametrize(
    ("formula", "data", "options", "method"),
    [
        ("y ~ x", el.simulate.two_eyes(20, seed=1), {}, "satterthwaite"),
        ("y ~ x", el.simulate.two_eyes(19, seed=1), {}, "kenward-roger"),
        ("y ~ x", el.simulate.two_eyes(8, seed=1), {"covariance": "compound"}, "satterthwaite"),
        ("y ~ years * x", one_eye(25, 3), FREE_VISITS, "kenward-roger"),
        ("y ~ years * x", one_eye(40, 4), FREE_VISITS, "satterthwaite"),
        ("y ~ years * x", one_eye(32, 7), FREE_VISITS, "kenward-roger"),
    ],
)
def test_the_default_is_kenward_roger_only_where_it_is_needed(formula, data, options, method):
    fit = el.gls(formula, data, **options)
    assert_allclose(fit.tidy(), el.gls(formula, data, df=method, **options).tidy())
    assert ("Kenward-Roger" in str(fit)) == (method == "kenward-roger")
    assert ("Kenward-Roger" in fit.report("x")) == (method == "kenward-roger")
    recoded = el.gls(formula, data.assign(x=100 - data["x"]), **options)
    assert recoded.inference.rule.name == fit.inference.rule.name


def test_unstructured_visits_that_no_correction_mends_are_refused_by_default():
    with pytest.raises(el.DataError, match=r"15 patients.*too narrow.*ar1"):
        el.gls("y ~ years * x", one_eye(15, 6), **FREE_VISITS)
    assert el.gls("y ~ years * x", one_eye(15, 6), df="satterthwaite", **FREE_VISITS).nobs > 75
