"""Robust errors for `mixed` and `gls`, and when the default turns to them."""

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


def is_robust(fit):
    return "Standard errors: robust (CR2)" in str(fit.summary())


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_clubsandwich(name):
    fit = CASES[name](se="corrected")
    assert_agrees(fit.tidy(), R[name])
    joint = fit.contrast(np.eye(len(fit.params))[1:3], joint=True).iloc[0]
    assert_allclose(joint[["statistic", "df"]], R[name]["joint"], rtol=2e-3)


def test_a_small_variable_group_gets_welchs_error_and_no_more_than_his_df():
    data = study(sd=2, seed=3)
    means = data.groupby("patient")[["x", "y"]].mean()
    welch = stats.ttest_ind(*(means["y"][means["x"] == x] for x in (1, 0)), equal_var=False)
    row = el.mixed("y ~ x", data).tidy().loc["x"]
    assert row["statistic"] == pytest.approx(welch.statistic)
    assert row["df"] == pytest.approx(welch.df, rel=0.1)
    assert row["df"] < el.mixed("y ~ x", data, se="corrected").tidy().loc["x", "df"]


@BOTH
def test_only_the_errors_change_and_every_output_says_why(model):
    data = study()
    fit, plain = model("y ~ x", data), model("y ~ x", data, se="model")
    assert_allclose(fit.params, plain.params)
    assert fit.llf == plain.llf
    assert fit.bse["x"] > 1.3 * plain.bse["x"]
    assert_allclose(fit.bse, model("y ~ x", data, se="corrected").bse)
    assert "The 9 patients with x = 1 seem to vary more" in str(fit.summary())
    assert "robust standard errors (CR2)" in fit.report("x")
    row = fit.tidy().loc["x"]
    assert_allclose(fit.means("x").iloc[-1], row)
    assert fit.anova().loc["x", "p_value"] == pytest.approx(row["p_value"])
    assert not is_robust(plain)
    assert_allclose(model("y ~ x", data, df="satterthwaite").tidy(), plain.tidy())


@pytest.mark.parametrize(
    ("analyse", "generate", "term"),
    [
        (partial(el.mixed, "y ~ x"), partial(study, 15, 2, one_eyed=0.3), "x"),
        (partial(el.mixed, "y ~ x"), partial(study, 200, 2, one_eyed=0.3), "x"),
        (partial(el.mixed, "y ~ x"), partial(study, 100, 2, exposure="eye"), "x"),
        (partial(el.gls, "y ~ x"), partial(study, 100, 2), "x"),
        (
            partial(el.mixed, "y ~ years * x", random="years"),
            partial(study, 60, 2, generate=el.simulate.visits, n_visits=4),
            "years:x",
        ),
    ],
)
def test_intervals_cover_when_a_small_group_varies_more(analyse, generate, term):
    """Model-based intervals cover under 82% here. tests/benchmarks/calibration.py is finer."""
    found = el.simulate.run(generate, analyse, {term: 0}, replicates=300, seed=1).summary()
    assert found["refused"].item() == 0
    assert found["coverage"].item() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 300)


def test_a_difference_in_the_slopes_alone_is_seen():
    data = el.simulate.visits(120, exposed=0.2, seed=2)
    extra = np.random.default_rng(0).normal(0, 0.9, 121)[data["patient"]]
    data["y"] += extra * data["x"] * data["years"]
    assert is_robust(el.mixed("y ~ years * x", data, random="years"))


@BOTH
def test_errors_stay_model_based_where_unequal_spread_does_no_harm(model):
    assert not is_robust(model("y ~ x", study(exposed=0.5)))
    assert not is_robust(model("y ~ x", study(sd=0.5)))
    alike = [is_robust(model("y ~ x", study(200, 1, seed))) for seed in range(100)]
    assert np.mean(alike) < 0.1


def test_two_patients_cannot_show_their_spread():
    fit = el.mixed("y ~ x", study(15, sd=0.8, seed=1))
    assert "The 2 patients with x = 1 are too few to show their spread" in str(fit.summary())
    assert fit.tidy().loc["x", "df"] < 2


def test_a_term_of_one_patient_keeps_its_model_based_variance():
    data = study().assign(alone=lambda d: d["patient"] == d["patient"][d["x"] == 0].iloc[0])
    fit, plain = el.mixed("y ~ x + alone", data), el.mixed("y ~ x + alone", data, se="model")
    assert is_robust(fit)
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


def test_a_factor_with_many_levels_is_not_searched_for_a_variable_one():
    data = study(300, sd=1).assign(clinic=lambda d: np.minimum(d["patient"] // 2, 100))
    assert not is_robust(el.mixed("y ~ C(clinic)", data))


def test_centres_are_the_clusters_when_they_have_a_level():
    data = study(120).assign(site=lambda d: d["patient"] % 12)
    fit = el.mixed("y ~ x", data, random=IN_CENTRES)
    assert "robust (CR2), clustered by site" in str(fit.summary())
    assert fit.tidy().loc["x", "df"] < 12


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
