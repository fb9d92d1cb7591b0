"""One group's own mean or slope, where that group varies more and the comparison is unharmed."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from test_robust import BOTH, study

import eyelab as el

arms = partial(study, exposed=0.5)


def test_the_variable_arm_gets_its_one_sample_t_interval_and_the_rest_stay():
    data = arms(40, 3)
    own = data[data["x"] == 1].groupby("patient")["y"].mean()
    found, plain = (el.mixed("y ~ x", data, se=se).means("x") for se in (None, "model"))
    limits = stats.ttest_1samp(own, 0).confidence_interval()
    assert_allclose(found.loc["1", ["conf_low", "conf_high"]], limits, rtol=1e-6)
    assert_allclose(found.drop("1"), plain.drop("1"))


@BOTH
def test_every_output_gives_the_same_interval_and_says_why(model):
    data = arms(sd=1 / 3, one_eyed=0.2)
    fit, plain = pickle.loads(pickle.dumps(model("y ~ x", data))), model("y ~ x", data, se="model")
    row, columns = fit.tidy().loc["Intercept"], ["std_error", "conf_low", "conf_high"]
    assert row["std_error"] > 1.15 * plain.bse["Intercept"]
    assert_allclose(fit.means("x").loc["0", columns], row[columns])
    unexposed = data[data["x"] == 0].head(1)
    assert_allclose(fit.predict(unexposed, level="population")[columns].iloc[0], row[columns])
    assert_allclose(np.diag(fit.cov_params()), fit.bse**2)
    assert fit.contrast("Intercept", joint=True)["p_value"].item() == pytest.approx(row["p_value"])
    assert "Rows with x = 0 may vary more" in str(fit.summary())
    assert "what rests mainly on a more variable group" in fit.report("x")


@BOTH
def test_comparisons_keep_their_tests(model):
    data = arms()
    fit, plain = (model("y ~ x", data, se=se, reml=False) for se in (None, "model"))
    assert_allclose(fit.anova(), plain.anova())
    assert_allclose(fit.contrast(np.eye(2), joint=True), plain.contrast(np.eye(2), joint=True))
    null = model("y ~ 1", data, reml=False)
    assert_allclose(fit.lr_test(null)["p_value"], plain.lr_test(null)["p_value"])


def test_an_arm_whose_slopes_alone_vary_more_gets_the_error_of_its_patients_slopes():
    data = el.simulate.visits(80, seed=2)
    extra = np.random.default_rng(0).normal(0, 0.9, 81)[data["patient"]]
    data["y"] += extra * data["x"] * data["years"]
    exposed = data[data["x"] == 1].groupby("patient")
    slopes = [np.polyfit(rows["years"], rows["y"], 1)[0] for _, rows in exposed]
    found = el.mixed("y ~ years * x", data, random="years").contrast("years + years:x").iloc[0]
    assert_allclose(found[["std_error", "df"]], [stats.sem(slopes), 39], rtol=1e-5)


def test_a_tiny_group_elsewhere_does_not_hide_a_variable_arm():
    data = arms(80).eval("rare = patient <= 2")
    fit, plain = (el.mixed("y ~ x + rare", data, se=se) for se in (None, "model"))
    errors = [each.contrast("Intercept + x")["std_error"].item() for each in (fit, plain)]
    assert "cannot show the spread" in str(fit.summary())
    assert errors[0] > 1.2 * errors[1]


def test_a_confidence_band_has_no_step():
    data = arms()
    data["age"] = np.random.default_rng(0).normal(60, 8, 61)[data["patient"]]
    ages = pd.DataFrame({"age": np.linspace(20, 100, 4001), "x": 1})
    fit, plain = (el.mixed("y ~ x + age", data, se=se) for se in (None, "model"))
    wider = fit.predict(ages).eval("conf_high - estimate") / plain.predict(ages).eval(
        "conf_high - estimate"
    )
    assert_allclose(wider.iloc[[0, -1]], 1)
    assert wider.max() > 1.2
    assert wider.diff().abs().max() < 0.01


def test_slopes_that_the_model_leaves_out_are_not_blamed_on_the_arms():
    data = el.simulate.visits(400, slope_sd=(0.9, 0.3), seed=0)
    fit, plain = (el.mixed("y ~ years * x", data, random="1", se=se) for se in (None, "model"))
    assert str(fit.summary()) == str(plain.summary())


@pytest.mark.parametrize("seed", range(10))
@BOTH
def test_the_means_survive_recoding(model, seed):
    """The SD is near where the default changes, so some seeds fall on each side."""
    data = arms(40, 1.25, seed, one_eyed=0.2)
    data["age"] = np.random.default_rng(seed).normal(size=41)[data["patient"]]
    other = data.sample(frac=1, random_state=seed).assign(
        arm=lambda d: np.where(d["x"], "case", "control"),
        age=lambda d: 365 * d["age"] + 1e4,
        y=lambda d: 1000 * d["y"] - 5e4,
    )
    expected = model("y ~ x + age", data).means("x").loc[["1", "0"], ["std_error", "df"]]
    for formula in ["y ~ age + arm", "y ~ 0 + arm + age"]:
        found = model(formula, other).means("arm").loc[["case", "control"], ["std_error", "df"]]
        assert_allclose(found / [1000, 1], expected, rtol=1e-5)


def test_the_average_of_eyes_is_treated_like_the_mixed_model():
    data = arms(sd=1 / 3)
    average = el.compare("y ~ x", data).fits["Average of eyes"]
    assert_allclose(average.tidy(), el.mixed("y ~ x", data).tidy(), rtol=1e-5)


@pytest.mark.parametrize("se", [None, "corrected"])
@BOTH
def test_the_variable_arms_interval_covers(model, se):
    """The model-based one covers 85% here. tests/benchmarks/calibration.py is finer."""

    def analyse(data):
        return model("y ~ x", data, se=se).means("x")

    generate = partial(arms, 40, 3, one_eyed=0.3)
    found = el.simulate.run(generate, analyse, {"1": 0}, replicates=500, seed=1).summary()
    assert found["coverage"].item() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 500)
