"""Robust errors for `mixed` and `gls`, and when the default widens the model-based ones."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import in_r
from numpy.testing import assert_allclose
from scipy import stats
from test_mixed import assert_agrees

import eyelab as el

R = in_r("robust")
FIELD = "field ~ age + sex + hypertension + aphakic + acuity_loss"
FIELDS, COHORT = el.load("glaucoma_fields"), el.load("glaucoma_cohort")
GAPS = FIELDS[np.arange(1, len(FIELDS) + 1) % 7 != 0]
FEW = COHORT[COHORT["patient"].isin(COHORT["patient"].unique()[:30])]
EARLY = COHORT.query("visit <= 2").eval("site = patient % 12").eval("rnfl = rnfl + site")
TREND = partial(el.mixed, "rnfl ~ years + age")
IN_CENTRES = {"site": "1", "patient": "1"}
CASES = {
    "intercept": partial(el.mixed, FIELD, GAPS),
    "slopes": partial(TREND, FEW, random={"patient": "years", "eye": "1"}),
    "centres": partial(TREND, EARLY, random=IN_CENTRES),
    "compound": partial(el.gls, FIELD, GAPS, covariance="compound"),
}
BOTH = pytest.mark.parametrize("model", [el.mixed, el.gls])


def study(n_patients=60, sd=3, seed=0, generate=el.simulate.two_eyes, exposed=0.15, **options):
    """No effect, and exposed eyes `sd` times as far from the mean."""
    data = generate(n_patients, exposed=exposed, seed=seed, **options)
    return data.assign(y=data["y"] * (1 + (sd - 1) * data["x"]))


def fanned(n_patients=100, growth=0.5, seed=0):
    """No effect of a patient's `dose`, along which the SD grows."""
    rng = np.random.default_rng(seed)
    data = el.simulate.two_eyes(n_patients, rho=0.7, one_eyed=0.3, seed=rng)
    dose = rng.normal(size=n_patients)[data["patient"] - 1]
    return data.assign(dose=dose, y=data["y"] * np.exp(growth * dose))


def is_widened(fit):
    return "widened for unequal spread" in str(fit.summary())


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_clubsandwich(name):
    fit = CASES[name](se="corrected")
    assert_agrees(fit.tidy(), R[name])
    joint = fit.contrast(np.eye(len(fit.params))[1:3], joint=True).iloc[0]
    assert_allclose(joint[["statistic", "df"]], R[name]["joint"], rtol=2e-3)


def test_a_small_variable_group_gets_welchs_test_with_the_pooled_variance_for_the_rest():
    data = study(sd=3, seed=3)
    means = data.groupby("patient")[["x", "y"]].mean()
    rest, few = (means["y"][means["x"] == x] for x in (0, 1))
    pooled = sum(len(y) * y.var(ddof=0) for y in (rest, few)) / 58
    parts = np.array([few.var() / 9, pooled / 51])
    row = el.mixed("y ~ x", data).tidy().loc["x"]
    assert row["std_error"] == pytest.approx(np.sqrt(parts.sum()))
    assert row["df"] == pytest.approx(parts.sum() ** 2 / (parts**2 / [8, 58]).sum())
    assert row["std_error"] > np.hypot(stats.sem(rest), stats.sem(few))


@BOTH
def test_scatter_that_changes_with_a_predictor_gets_the_robust_slope_error(model):
    data = fanned(200, 0.7)
    fit, robust = model("y ~ dose", data), model("y ~ dose", data, se="corrected")
    assert "The scatter seems to change with dose." in str(fit.summary())
    assert robust.bse["dose"] > 1.2 * model("y ~ dose", data, se="model").bse["dose"]
    assert robust.bse["dose"] <= fit.bse["dose"] < 1.05 * robust.bse["dose"]
    assert is_widened(model("y ~ bs(dose, df=4)", data))


@pytest.mark.parametrize("direction", [1, -1])
def test_mild_growth_of_the_scatter_towards_a_long_tail_is_usually_seen(direction):
    """The slope's true variance is about twice the model's."""

    def seen(seed):
        data = el.simulate.two_eyes(100, rho=0.7, one_eyed=0.3, seed=seed)
        dose = np.random.default_rng([1, seed]).exponential(size=101)[data["patient"]]
        data = data.assign(dose=direction * dose, y=data["y"] * np.exp(0.2 * dose))
        return is_widened(el.mixed("y ~ dose", data))

    assert np.mean([seen(seed) for seed in range(200)]) > 0.85


def test_a_slope_that_rests_on_three_patients_has_few_df():
    data = fanned(40, growth=0)
    data["dose"] += 12 * (data["patient"] <= 3)
    fit = el.mixed("y ~ dose", data)
    assert "the spread of the 3 patients with the most extreme dose" in str(fit.summary())
    assert fit.tidy().loc["dose", "df"] < 5


@pytest.mark.parametrize("seed", range(10))
@BOTH
def test_no_interval_is_narrower_than_the_model_based_one(model, seed):
    data = study(45, 1.5, seed, one_eyed=0.2)
    data["dose"] = np.random.default_rng(seed).exponential(size=len(data))
    rows = np.random.default_rng(seed).normal(size=(5, 4))
    fit, plain = (model("y ~ x * dose", data, se=se).contrast(rows) for se in (None, "model"))
    assert (fit["conf_high"] > plain["conf_high"] - 1e-9).all()


@BOTH
def test_only_the_errors_change_and_every_output_says_why(model):
    data = study()
    fit, plain = model("y ~ x", data), model("y ~ x", data, se="model")
    assert_allclose(fit.params, plain.params)
    assert fit.llf == plain.llf
    assert fit.bse["x"] > 1.3 * plain.bse["x"]
    assert fit.bse["x"] == pytest.approx(model("y ~ x", data, se="corrected").bse["x"], rel=0.02)
    assert "The 9 patients with x = 1 seem to vary more" in str(fit.summary())
    assert "intervals widened for unequal spread" in fit.report("x")
    row = fit.tidy().loc["x"]
    assert_allclose(fit.means("x").iloc[-1], row)
    assert fit.anova().loc["x", "p_value"] == pytest.approx(row["p_value"])
    assert not is_widened(plain)
    assert_allclose(model("y ~ x", data, df="satterthwaite").tidy(), plain.tidy())


@pytest.mark.parametrize(
    ("analyse", "generate", "term"),
    [
        (partial(el.mixed, "y ~ x"), partial(study, 15, 2, one_eyed=0.3), "x"),
        (partial(el.mixed, "y ~ x"), partial(study, 200, 2, one_eyed=0.3), "x"),
        (partial(el.mixed, "y ~ x"), partial(study, 100, 2, exposure="eye"), "x"),
        (partial(el.gls, "y ~ x"), partial(study, 100, 2), "x"),
        (partial(el.mixed, "y ~ dose"), partial(fanned, 40, 0.7), "dose"),
        (
            partial(el.mixed, "y ~ years * x", random="years"),
            partial(study, 60, 2, generate=el.simulate.visits, n_visits=4),
            "years:x",
        ),
    ],
)
def test_intervals_cover_when_the_spread_is_unequal(analyse, generate, term):
    """Model-based intervals cover under 82% here. tests/benchmarks/calibration.py is finer."""
    found = el.simulate.run(generate, analyse, {term: 0}, replicates=300, seed=1).summary()
    assert found["refused"].item() == 0
    assert found["coverage"].item() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 300)


def test_a_difference_in_the_slopes_alone_is_seen():
    data = el.simulate.visits(120, exposed=0.2, seed=2)
    extra = np.random.default_rng(0).normal(0, 0.9, 121)[data["patient"]]
    data["y"] += extra * data["x"] * data["years"]
    assert is_widened(el.mixed("y ~ years * x", data, random="years"))


@BOTH
def test_errors_stay_model_based_where_unequal_spread_does_no_harm(model):
    assert not is_widened(model("y ~ x", study(exposed=0.5)))
    assert not is_widened(model("y ~ x", study(sd=0.5)))
    alike = [is_widened(model("y ~ x", study(200, 1, seed))) for seed in range(100)]
    assert np.mean(alike) < 0.1
    level = [is_widened(model("y ~ dose", fanned(200, 0, seed))) for seed in range(100)]
    assert np.mean(level) < 0.1


def test_two_patients_cannot_show_their_spread():
    fit = el.mixed("y ~ x", study(15, sd=0.8, seed=1))
    assert "cannot show the spread of the 2 patients with x = 1." in str(fit.summary())
    assert fit.tidy().loc["x", "df"] == 2


@pytest.mark.parametrize("exposure", ["patient", "eye"])
def test_one_patient_who_varies_more_is_not_a_finding(exposure):
    """Model-based intervals cover about 70% here."""

    def generate(seed):
        data = el.simulate.two_eyes(40, seed=seed)
        x = (data["patient"] == 1) & ((data["eye"] == "OD") | (exposure == "patient"))
        return data.assign(x=1 * x, y=data["y"] * (1 + x))

    assert "the spread of the 1 patient with x = 1" in str(el.mixed("y ~ x", generate(0)))
    found = el.simulate.run(generate, partial(el.mixed, "y ~ x"), {"x": 0}, replicates=300)
    assert found.summary()["coverage"].item() > 0.93


def test_a_term_of_one_patient_keeps_its_model_based_variance():
    data = study().assign(alone=lambda d: d["patient"] == d["patient"][d["x"] == 0].iloc[0])
    fit, plain = el.mixed("y ~ x + alone", data), el.mixed("y ~ x + alone", data, se="model")
    assert is_widened(fit)
    assert fit.bse["alone"] == pytest.approx(plain.bse["alone"], rel=0.02)
    without = el.mixed("y ~ x", data[~data["alone"]])
    assert_allclose(fit.tidy().loc["x"], without.tidy().loc["x"], rtol=1e-3)
    with pytest.raises(el.DataError, match="'alone' rests on one patient"):
        el.mixed("y ~ x + alone", data, se="corrected")


@pytest.mark.parametrize("seed", range(12))
@BOTH
def test_the_choice_and_the_answer_survive_recoding(model, seed):
    """The SD is near where the default changes, so some seeds fall on each side."""
    data = study(50, 1.3, seed, one_eyed=0.2)
    data["age"] = np.random.default_rng(seed).normal(size=51)[data["patient"]]
    other = data.sample(frac=1, random_state=seed).assign(
        patient=lambda d: "id" + (99 - d["patient"]).astype(str),
        arm=lambda d: np.where(d["x"], "case", "control"),
        age=lambda d: 365 * d["age"] + 1e4,
        y=lambda d: 1000 * d["y"] - 5e4,
    )
    expected = model("y ~ x + age", data).tidy().loc["x", ["p_value", "df"]]
    for formula, hypothesis in [
        ("y ~ age + arm", [0, 0, 1]),
        ("y ~ 0 + arm + age", [1, -1, 0]),
        ("y ~ age + C(x, contr.sum)", [0, 0, 1]),
        ("y ~ age + I(x > 0.5)", [0, 0, 1]),
    ]:
        found = model(formula, other).contrast(hypothesis).iloc[0][["p_value", "df"]]
        assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_the_check_of_a_slope_survives_units_origin_and_direction(seed):
    data = fanned(20, 0.2, seed).round({"dose": 0})  # Ties must not be broken by the row order.
    other = data.sample(frac=1, random_state=seed).assign(dose=lambda d: 1e5 - 0.7 * d["dose"])
    found, expected = (el.mixed("y ~ dose", d).tidy().loc["dose"] for d in (other, data))
    assert_allclose(found[["p_value", "df"]], expected[["p_value", "df"]], rtol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_a_curve_gets_the_same_test_however_it_is_written(seed):
    data = fanned(40, 0, seed).eval("age = 65 + 10 * dose")
    curves = ["age + I(age**2)", "age + I((age - 65)**2)", "poly(age, 2)"]
    found = [el.mixed(f"y ~ {curve}", data).tidy().iloc[-1][["p_value", "df"]] for curve in curves]
    assert_allclose(found[1:], [found[0]] * 2, rtol=1e-5)


def test_a_dose_of_three_values_is_also_three_groups():
    data = study(100, sd=1).assign(dose=lambda d: np.digitize(d["patient"], [70.5, 94.5]))
    data["y"] *= np.where(data["dose"] == 2, 3, 1)
    assert "The 6 patients with dose = 2 seem" in str(el.mixed("y ~ dose", data).summary())


def test_equal_arms_are_unequal_for_a_slope_if_one_has_a_narrow_range():
    data = study(200, exposed=0.5)
    data["years"] = np.random.default_rng(0).normal(size=201)[data["patient"]] / (1 + data["x"])
    fit, plain = (el.mixed("y ~ x * years", data, se=se) for se in (None, "model"))
    assert "The 100 patients with x = 1 seem" in str(fit.summary())
    assert fit.bse["x:years"] > 1.1 * plain.bse["x:years"]


def test_a_flag_that_most_patients_have_at_some_visit_is_checked():
    data, rng = el.simulate.visits(80, slope_sd=0, seed=0), np.random.default_rng(0)
    data["poor_scan"] = rng.random(len(data)) < 0.25
    data["y"] += 2 * data["poor_scan"] * rng.normal(size=len(data))
    fit, plain = (el.mixed("y ~ poor_scan", data, random="1", se=se) for se in (None, "model"))
    assert fit.bse["poor_scan"] > 1.2 * plain.bse["poor_scan"]


def test_a_factor_with_many_levels_is_not_searched_for_a_variable_one():
    data = study(300, sd=1).assign(clinic=lambda d: np.minimum(d["patient"] // 2, 100))
    assert not is_widened(el.mixed("y ~ C(clinic)", data))


def test_centres_neither_hide_a_variable_group_nor_cost_other_terms_their_df():
    data = study(120, exposed=0.1).eval("site = patient % 3").eval("y = y + site")
    fit = el.mixed("y ~ x + eye", data, random=IN_CENTRES).tidy()
    fixed = el.mixed("y ~ x + eye + C(site)", data).tidy()
    assert fit.loc["x", "std_error"] == pytest.approx(fixed.loc["x", "std_error"], rel=0.02)
    assert fit.loc["eye[T.OS]", "df"] > 30


def test_the_origin_of_time_does_not_matter_to_a_tiny_group():
    data = study(52, 1, generate=el.simulate.visits, exposed=0.04, n_visits=4)
    for model in (partial(el.mixed, random="1"), el.gee):
        near, far = (model("y ~ x * years", data.eval(f"years = years + {y}")) for y in (0, 2015))
        assert_allclose(far.tidy().loc["x:years"], near.tidy().loc["x:years"], rtol=1e-4)


def test_tiny_levels_leave_a_joint_test_its_power():
    data = study(88, sd=1, exposed=0.5).eval("y = y + x")
    data["arm"] = np.where(data["patient"] <= 8, 2 + (data["patient"] - 1) // 2, data["x"])
    fit, plain = (el.mixed("y ~ C(arm)", data, se=se) for se in (None, "model"))
    assert is_widened(fit)
    assert plain.anova()["p_value"].item() <= fit.anova()["p_value"].item() < 0.01
    assert "joint test" in fit.report("C(arm)")


def test_a_tiny_group_that_does_not_vary_keeps_the_model_based_error():
    data = study(53, sd=0, exposed=0.06)
    fit, plain = (el.mixed("y ~ 0 + C(x)", data, se=se) for se in (None, "model"))
    assert fit.bse.iloc[1] == pytest.approx(plain.bse.iloc[1])
    with pytest.raises(el.DataError, match=r"robust standard error of .* is zero"):
        el.mixed("y ~ 0 + C(x)", data, se="corrected")


def test_a_small_cell_of_an_interaction_is_checked():
    data = study(120, sd=1).assign(a=lambda d: 1 * (d["patient"] <= 60))
    data["b"] = 1 * ((data["patient"] <= 6) | (data["patient"] > 66))
    data["y"] *= 1 + 3 * data["a"] * data["b"]
    assert "The 6 patients with a = 1 and b = 1 seem" in str(el.mixed("y ~ a * b", data).summary())


def test_the_average_of_eyes_is_widened_like_the_mixed_model():
    default, as_sas = (el.compare("y ~ x", study(), se=se).fits for se in ("corrected", "sandwich"))
    for fits in (default, as_sas):
        assert_allclose(fits["Average of eyes"].tidy(), fits["Mixed model"].tidy(), rtol=1e-6)
    assert default["Average of eyes"].bse["x"] > 1.3 * as_sas["Average of eyes"].bse["x"]


def test_a_tiny_group_does_not_inflate_the_range_of_a_new_measurement():
    data, new = study(40, sd=1, exposed=0.05), pd.DataFrame({"x": [0, 1]})
    fit, plain = (el.mixed("y ~ x", data, se=se).predict(new) for se in (None, "model"))
    assert fit["pred_high"][0] == pytest.approx(plain["pred_high"][0])
    reach, mean_reach = (fit[f"{kind}_high"] - fit["estimate"] for kind in ("pred", "conf"))
    assert mean_reach[1] < reach[1] < mean_reach[1] + reach[0]


def test_a_likelihood_ratio_cannot_test_the_variable_group():
    fit = partial(el.mixed, data=study(), reml=False)
    with pytest.raises(el.DataError, match=r"equally variable.*anova"):
        fit("y ~ x").lr_test(fit("y ~ 1"))
    assert isinstance(fit("y ~ x", se="model").lr_test(fit("y ~ 1")), pd.DataFrame)


def test_unequal_groups_double_kenward_and_rogers_addition_in_a_small_gls():
    data = study(16, exposure="fellow", exposed=0.5, one_eyed=0.3)
    fit = el.gls("y ~ x", data)
    plain, once = (el.gls("y ~ x", data, df=df) for df in ("satterthwaite", "kenward-roger"))
    assert_allclose(fit.cov_params(), 2 * once.cov_params() - plain.cov_params())
    assert "twice the Kenward-Roger adjustment" in fit.report("x")


def test_a_widened_gls_also_allows_for_its_estimated_covariance():
    data = study(50, exposure="eye", one_eyed=0.3)
    assert "twice the Kenward-Roger adjustment" in el.gls("y ~ x", data).report("x")
    assert "Kenward" not in el.gls("y ~ x", data, covariance="compound").report("x")


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (el.mixed, {"se": "robust"}, "Choose from None, 'model', 'corrected'"),
        (el.gls, {"se": "corrected", "df": "kenward-roger"}, "own degrees of freedom"),
        (el.mixed, {"se": "corrected", "family": "poisson"}, "use el.gee"),
    ],
)
def test_refusals(model, options, words):
    with pytest.raises(el.DataError, match=words):
        model("y ~ x", study(), **options)
