"""Wrong answers that other tools give, tried on every model that could give them.

A pitfall that belongs to one model is in that model's own tests.
"""

import numpy as np
import pandas as pd
import pytest
from every_model import MODELS
from numpy.testing import assert_allclose
from scipy import stats

import eyelab as el

EYES, VISITS = MODELS["mixed"].data(), MODELS["mixed slopes"].data()


@pytest.mark.parametrize("name", ["gee", "gee binary", "gee ar1", "cox", "joint"])
def test_a_robust_error_never_rests_on_one_exposed_patient(name):
    data = MODELS[name].data()
    mixed = data.groupby("patient")[["ill", "event"]].nunique().min(axis=1).idxmax()
    with pytest.raises(el.DataError, match="'arm' rests on one patient"):
        MODELS[name].fit(data.assign(arm=data["patient"] == mixed))


def test_a_mixed_model_gives_one_exposed_patient_the_t_tests_wide_error():
    pairs = EYES[EYES.duplicated("patient", keep=False)]
    row = el.mixed("y ~ x", pairs.assign(x=pairs["patient"] == 0)).tidy().loc["x"]
    means = pairs.groupby("patient")["y"].mean()
    assert row["statistic"] == pytest.approx(stats.ttest_ind(means[:1], means[1:]).statistic)
    assert row["df"] == 2


@pytest.mark.parametrize("name", ["mixed binary", "gee binary", "compare binary"])
def test_separation_is_refused_and_named(name):
    with pytest.raises(el.DataError, match="'iop' separates"):
        MODELS[name].fit(EYES.assign(ill=EYES["iop"] > 16))


@pytest.mark.parametrize("name", ["mixed", "gls", "gls ar1", "gee ar1", "compare", "icc"])
def test_a_row_entered_twice_is_refused_with_its_number(name):
    data = MODELS[name].data()
    with pytest.raises(el.DataError, match="4, 999"):
        MODELS[name].fit(pd.concat([data, data.loc[[4]].set_axis([999])]))


@pytest.mark.parametrize("name", ["mixed slopes", "mixed counts", "gls ar1", "gee ar1"])
def test_type_three_tests_of_group_by_visit_ignore_the_coding(name):
    model = MODELS[name]
    first, second = (
        model.fit(VISITS, [f"{model.outcome} ~ {terms}"]).anova()["p_value"].to_numpy()
        for terms in ["arm * C(years)", "C(years, contr.sum) * C(arm, Treatment('treated'))"]
    )
    assert_allclose(first, second[[1, 0, 2]], rtol=1e-3)


@pytest.mark.parametrize("name", ["mixed", "gls"])
def test_reml_likelihoods_never_compare_fixed_effects(name):
    full, reduced = MODELS[name].fit(EYES), MODELS[name].fit(EYES, ["y ~ iop"])
    with pytest.warns(UserWarning, match="reml=False"):
        assert np.isnan([full.aic, full.bic]).all()
    with pytest.raises(el.DataError, match="reml=False"):
        full.lr_test(reduced)


def test_the_poisson_likelihood_does_not_jump_with_the_nodes():
    laplace, quadrature = (MODELS["mixed counts"].fit(VISITS, nodes=n).llf for n in (1, 11))
    assert laplace == pytest.approx(quadrature, abs=1)


def test_an_unbounded_likelihood_is_refused_and_gives_no_error_of_zero():
    """With two pairs and three coefficients, a correlation of 1 fits the pairs exactly."""
    refused = 0
    for seed in range(20):
        data = MODELS["gls"].data(7, 3, seed).query("eye == 'OD' or patient in (0, 1, 2)")
        try:
            fit = MODELS["gls"].fit(data.query("eye == 'OS' or patient != 2"))
        except el.DataError:
            refused += 1
        else:
            assert (fit.bse > 1e-3).all()
    assert refused


@pytest.mark.parametrize("term", ["I(years - years.mean())", "I(years / np.max(years))"])
def test_a_term_that_reads_other_rows_is_not_recomputed_on_new_ones(term):
    fit = el.mixed(f"y ~ {term} + arm", VISITS, random="1")
    assert_allclose(fit.predict()["estimate"], fit.fittedvalues)
    assert fit.report("arm") and len(fit.table())
    for call in [
        lambda: fit.predict(VISITS.head(2)),
        lambda: fit.means("arm"),
        lambda: MODELS["joint"].fit(MODELS["joint"].data(), [f"y ~ {term}", "follow_up ~ arm"]),
    ]:
        with pytest.raises(el.DataError, match="other rows"):
            call()
