"""The routes that only large inputs take give the answers of the plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eyelab as el
from eyelab import basis
from eyelab.arrays import stable_order
from eyelab.models import cr2, glmm, glmm_likelihood, gls_grid, nested


def visits(n_patients, **options):
    data = el.simulate.visits(n_patients, one_eyed=0.2, missed=0.2, seed=1, **options)
    return data.assign(site=data["patient"] % 7).sample(frac=1, random_state=0)


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
@pytest.mark.parametrize("random", ["years", {"site": "1", "patient": "years", "eye": "1"}])
def test_a_mixed_model_taken_in_parts(monkeypatch, random, df):
    data = visits(60)
    whole = el.mixed("y ~ years * x", data, random=random, df=df)
    monkeypatch.setattr(nested, "PART", 1)
    monkeypatch.setattr(nested, "FEWEST_IN_PART", 20)
    monkeypatch.setattr(basis, "ROWS_AT_ONCE", 100)
    in_parts = el.mixed("y ~ years * x", data, random=random, df=df)
    assert len(in_parts._sums.parts) > 3
    assert_allclose(in_parts.tidy(), whole.tidy(), rtol=1e-6)


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
@pytest.mark.parametrize("covariance", ["unstructured", "compound"])
def test_unstructured_visits_on_the_grid(monkeypatch, covariance, df):
    options = {"time": "visit", "over_time": "unstructured", "covariance": covariance, "df": df}
    data = visits(80, n_visits=6)
    on_grid = el.gls("y ~ years * x", data, **options)
    monkeypatch.setattr(gls_grid, "MOST_VALUES", 0)
    assert_allclose(on_grid.tidy(), el.gls("y ~ years * x", data, **options).tidy(), rtol=1e-6)


def test_two_level_quadrature_that_keeps_no_arrays(monkeypatch):
    data, options = visits(40), {"family": "binomial", "random": "1", "nodes": 9}
    kept = el.mixed("I(y > 0) ~ years", data, **options)
    monkeypatch.setattr(glmm_likelihood, "KEPT", 0)
    made_again = el.mixed("I(y > 0) ~ years", data, **options)
    assert_allclose(made_again.params, kept.params, atol=1e-3 * kept.bse.min())
    assert_allclose(made_again.bse, kept.bse, rtol=1e-3)


def test_an_sd_that_lands_near_zero_leaves_it_in_one_step():
    saddle = glmm_likelihood.Point(
        np.array([0.3, 2.0, -0.007]), (9, 9), 0.0, np.array([0, 0, 7.0]), np.diag([50, 40, -1e3])
    )
    step, gain = glmm._shortened_step(saddle)
    assert_allclose(step, [0, 0, -glmm.LEAP])
    assert gain > 1  # Or the rough climb would stop here.


@pytest.mark.parametrize("correlation", ["independence", "exchangeable"])
def test_bounded_degrees_of_freedom_widen_predictions_only_slightly(monkeypatch, correlation):
    data = visits(400).assign(site=lambda d: np.where(d["patient"] < 9, 0, 1 + d["patient"] % 3))
    fit = el.gee("y ~ years + C(site)", data, correlation=correlation)
    exact = fit.predict()
    monkeypatch.setattr(cr2, "MOST_QUARTIC_TERMS", 0)
    bounded = fit.predict()
    widening = (bounded.conf_high - bounded.conf_low) / (exact.conf_high - exact.conf_low)
    assert 1 + 1e-6 < widening.max() < 1.025
    assert widening.min() > 1 - 1e-6
    assert_allclose(widening[data["site"] == 0], 1, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_small_clinics_skip_only_negligible_patients(monkeypatch, family):
    data = el.simulate.two_eyes(1100, family=family, one_eyed=0.2, seed=2)
    rng = np.random.default_rng(0)
    data = data.assign(clinic=data["patient"] % 52, z=rng.lognormal(size=len(data)))
    fit = el.gee("y ~ x + z + C(clinic)", data, family=family, correlation="exchangeable")
    rows = np.vstack([fit.design.basis[:300], fit.inference.to_terms])
    quick = fit.inference.rule.df(rows)
    monkeypatch.setattr(cr2, "NEGLIGIBLE", 0)
    exact = fit.inference.rule.df(rows)
    assert 0 < (1 / exact - 1 / quick).max() < 1e-5
    assert_allclose(quick, exact, rtol=1e-3)


@pytest.mark.parametrize("n", [0, 1, 2, 255, 256, 5000])
def test_stable_order(n):
    codes = np.random.default_rng(n).integers(-1, 40, n)
    assert stable_order(codes).tolist() == np.argsort(codes, kind="stable").tolist()
