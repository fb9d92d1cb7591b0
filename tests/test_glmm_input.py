"""What logistic and Poisson mixed models accept, refuse and say."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import eyelab as el


@pytest.fixture
def eyes():
    data = el.simulate.two_eyes(60, effect=1, family="binomial", patient_sd=2, one_eyed=0.2, seed=1)
    noise = np.random.default_rng(0).normal(size=len(data))
    return data.assign(z=noise, site=data["patient"] % 4)


def logistic(data, formula="y ~ x + z", **options):
    return el.mixed(formula, data, **{"family": "binomial"} | options)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": lambda d: d["y"] + 1}, {}, "'y'"),
        ({"y": lambda d: d["x"]}, {"formula": "y ~ z"}, "never differs within a patient"),
        ({"y": lambda d: d["y"] * d["x"]}, {}, "No row where 'x' is 0.*separation"),
        ({"y": lambda d: d["y"] - 1}, {"family": "poisson"}, "negative or fractional"),
        ({"y": lambda d: d["y"] / 2}, {"family": "poisson"}, "negative or fractional"),
        ({}, {"random": "z"}, "intercepts only.*el.gee"),
        ({}, {"random": {"patient": "0 + z"}}, "intercepts only"),
        ({}, {"random": {"site": "1", "patient": "1"}, "formula": "y ~ C(site)"}, "every site"),
        ({}, {"nodes": 0}, "nodes must be"),
        ({}, {"nodes": 2.5}, "nodes must be"),
        ({}, {"nodes": 10**6}, "nodes must be"),
    ],
)
def test_refusals(eyes, change, options, message):
    with pytest.raises(el.DataError, match=message):
        logistic(eyes.assign(**change), **options)


def test_repeated_visits(eyes):
    visits = pd.concat([eyes, eyes])
    with pytest.raises(el.DataError, match='random="1"'):
        logistic(visits)
    with pytest.raises(el.DataError, match="never differs within an eye"):
        logistic(visits, random="1")
    with pytest.raises(el.DataError, match="at most two levels"):
        logistic(visits, random={"site": "1", "patient": "1", "eye": "1"})


@pytest.mark.parametrize("nodes", [1, 25])
@pytest.mark.parametrize("counts", [(15, 10, 15), (30, 3, 5), (3, 30, 3), (200, 60, 100)])
def test_separation_within_patients_is_refused(counts, nodes):
    """Whenever fellow eyes differ, it is the treated one that has the event."""
    y = np.repeat([[0, 0], [0, 1], [1, 1]], counts, axis=0).ravel()
    data = pd.DataFrame(
        {"patient": np.arange(len(y)) // 2, "treated": np.arange(len(y)) % 2, "y": y}
    )
    with pytest.raises(el.DataError, match=r"'treated' says .* separation within patients"):
        logistic(data, "y ~ treated", nodes=nodes)


def test_intervals_cover_when_counts_are_overdispersed_within_patients():
    def study(seed, sd=0.6):
        data = el.simulate.two_eyes(40, exposure="fellow", seed=seed)
        effects = seed.normal(0, 0.7, 40).repeat(2) + seed.normal(0, sd, 80)
        return data.assign(y=seed.poisson(np.exp(2 + 0.3 * data["x"] + effects)))

    def analyse(data):
        return el.mixed("y ~ x", data, family="poisson")

    assert "widened" not in str(analyse(study(np.random.default_rng(0), sd=0)))
    assert "widened" in str(analyse(study(np.random.default_rng(0))))
    plain = el.mixed("y ~ x", study(np.random.default_rng(0)), family="poisson", se="model")
    assert "widened" not in str(plain)
    found = el.simulate.run(study, analyse, {"x": 0.3}, replicates=200).summary()
    assert 0.91 < found["coverage"].item() < 0.99


@pytest.mark.parametrize("sd", [0, 0.5])
@pytest.mark.parametrize("seed", range(10))
def test_a_term_of_one_patient_does_not_spoil_the_other_rate_ratios(seed, sd):
    data, rng = el.simulate.visits(60, n_visits=3, one_eyed=0), np.random.default_rng(seed)
    effects = rng.normal(0, 0.5, 61)[data["patient"]] + rng.normal(0, sd, len(data))
    data["y"] = rng.poisson(np.exp(2 + effects))
    data["operated"] = (data["patient"] == 1) & (data["visit"] == 3)
    fit = partial(el.mixed, data=data, family="poisson", random={"patient": "1"})
    found, without = (fit(f).tidy().loc["years"] for f in ["y ~ years + operated", "y ~ years"])
    assert found["std_error"] < 1.4 * without["std_error"]
    assert found["df"] > 0.8 * without["df"]


def test_likelihood_ratio_test(eyes):
    full, small = logistic(eyes), logistic(eyes, "y ~ x")
    test = full.lr_test(small).iloc[0]
    assert (test["statistic"], test["df"]) == (pytest.approx(2 * (full.llf - small.llf)), 1)
    with pytest.raises(el.DataError, match="different kinds"):
        full.lr_test(logistic(eyes, "y ~ x", nodes=1))
    centres = logistic(eyes, random={"site": "1", "patient": "1"})
    assert "half" in centres.lr_test(full).iloc[0]["reference"]


def test_outputs_say_what_they_are(eyes):
    import matplotlib.pyplot as plt

    fit = logistic(eyes)
    assert "The patient-specific odds ratio for x = 1" in str(fit.report("x"))
    variance = fit.variance.at["patient", "variance"]
    assert fit.icc == pytest.approx(variance / (variance + np.pi**2 / 3))
    new = pd.DataFrame({"x": [1, 1], "z": [0, None]})
    table = fit.predict(new)
    assert table.columns.name == "population level"
    assert table["estimate"].isna().tolist() == [False, True]
    with pytest.raises(el.DataError, match="not in the fit"):
        fit.predict(new.assign(patient=999))
    counts = el.simulate.two_eyes(50, family="poisson", mean=20, patient_sd=1, seed=0)
    for model in (fit, el.mixed("y ~ x", counts, family="poisson")):
        assert sum(bar.get_height() for bar in model.plot()[1].patches) == model.n_patients
    plt.close("all")
