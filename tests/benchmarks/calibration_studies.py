"""The simulated studies that `calibration.py` analyses.

A study is a generator, ``generate(n_patients, seed=rng)``, with the true value of each term to
score. Unless a study says otherwise, half of the patients are exposed and 30% give only one eye.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from eyelab import simulate

SIZES = (15, 40, 200)
ONE_EYED, RARE = 0.3, 0.15
DIFFERENCE, LOG_RATIO, SLOPE_EFFECT = 0.5, 0.7, 0.3


@dataclass(frozen=True)
class Study:
    generate: Callable
    truth: dict[str, float]
    sizes: tuple[int, ...] = SIZES


def study(generate, effect, term="x", sizes=SIZES, **options):
    options = {"one_eyed": ONE_EYED} | options
    return Study(partial(generate, effect=effect, **options), {term: effect}, sizes)


def doubled(generate, ratio=2):
    """The same study, with exposed eyes twice, or `ratio` times, as far from their mean."""

    def widened(n_patients, *, effect, **options):
        data = generate(n_patients, **options)
        shift = effect * data["x"] * data.get("years", 1)
        return data.assign(y=data["y"] * ratio ** data["x"] + shift)

    return widened


def fanned(n_patients, *, effect, seed, growth, skewed=False, by_eye=False, **options):
    """A normal or exponential predictor with SD 1. The outcome's SD is exp(`growth` times it)."""
    data = simulate.two_eyes(n_patients, rho=0.7, seed=seed, **options)
    x = (seed.exponential if skewed else seed.normal)(size=len(data))
    x = x if by_eye else x[data["patient"] - 1]
    return data.assign(x=x, y=effect * x + data["y"] * np.exp(growth * x))


def three_arms(n_patients, *, effect, **options):
    """Equal arms. `x` marks the first, whose SD is doubled, and `other` the second."""
    data = simulate.two_eyes(n_patients, rho=0.7, **options)
    x, other = (1 * (data["patient"] % 3 == arm) for arm in range(2))
    return data.assign(x=x, other=other, y=effect * x + data["y"] * (1 + x))


def allele_dose(n_patients, *, effect, **options):
    """Of each 15 patients, four have one copy of an allele, and one has two and twice the SD."""
    data = simulate.two_eyes(n_patients, rho=0.7, **options)
    x = np.digitize(data["patient"] % 15, [10, 14])
    return data.assign(x=x, y=effect * x + data["y"] * np.where(x == 2, 2, 1))


def poor_scans(n_patients, *, effect, seed, **options):
    """A quarter of the visits are exposed, and have twice the measurement error."""
    data = simulate.visits(n_patients, slope_sd=0, seed=seed, **options)
    x = seed.random(len(data)) < 0.25
    return data.assign(x=1 * x, y=data["y"] + x * seed.normal(effect, np.sqrt(3), len(data)))


def patients_differ_more(n_patients, *, effect, seed, **options):
    """Exposure doubles the SD between patients, and leaves that between fellow eyes."""
    data = simulate.two_eyes(n_patients, rho=0.7, seed=seed, **options)
    extra = seed.normal(0, np.sqrt(3 * 0.7), n_patients)[data["patient"] - 1]
    return data.assign(y=data["y"] + (effect + extra) * data["x"])


def slopes_differ_more(n_patients, *, effect, seed, **options):
    """Exposure doubles the SD of the patients' slopes, and leaves the other SDs."""
    data = simulate.visits(n_patients, seed=seed, **options)
    extra = seed.normal(0, np.sqrt(3) * 0.3, n_patients)[data["patient"] - 1]
    return data.assign(y=data["y"] + (effect + extra) * data["x"] * data["years"])


def autoregressive(n_patients, *, seed, effect=0, **options):
    """Four yearly visits, correlated by 0.6 a year within an eye and by 0.5 between eyes."""
    data = simulate.visits(n_patients, n_visits=4, years=3, missed=0.1, seed=seed, **options)
    lags = abs(np.arange(4) - np.arange(4)[:, None])
    root = np.linalg.cholesky(np.kron([[1, 0.6], [0.6, 1.44]], 0.6**lags))
    errors = seed.normal(size=(n_patients, 8)) @ root.T
    cell = 4 * (data["eye"] == "OS") + data["visit"] - 1
    return data.assign(y=effect * data["x"] * data["years"] + errors[data["patient"] - 1, cell])


def right_eyes(generate):
    """The same study, of each patient's right eye alone."""
    return lambda n_patients, **options: generate(n_patients, **options).query("eye == 'OD'")


def binary_visits(n_patients, *, effect, risk, n_visits=4, **options):
    """Cut a stationary normal outcome where it gives the risk of a marginal logistic model."""
    data = simulate.visits(n_patients, n_visits=n_visits, slope_sd=0, missed=0.2, **options)
    chance = special.expit(special.logit(risk) + effect * data["x"])
    return data.assign(y=special.ndtr(data["y"] / np.sqrt(2**2 + 1 + 1)) < chance)


def binary_dose(n_patients, *, effect, risk, seed, **options):
    """A normal patient-level predictor in a marginal logistic model."""
    data = simulate.two_eyes(n_patients, rho=0.7, seed=seed, **options)
    x = seed.normal(size=n_patients)[data["patient"] - 1]
    chance = special.expit(special.logit(risk) + effect * x)
    return data.assign(x=x, y=special.ndtr(data["y"]) < chance)


def spread_counts(n_patients, *, effect, seed, dose=False, eye_variance=0.0, **options):
    """Counts whose rate has a normal patient effect and, optionally, a gamma one for each eye."""
    data = simulate.two_eyes(n_patients, seed=seed, **options)
    own = data["patient"] - 1
    x = seed.normal(size=n_patients)[own] if dose else data["x"]
    rate = 2 * np.exp(effect * x + seed.normal(0, 0.55, n_patients)[own])
    if eye_variance:
        rate = rate * seed.gamma(1 / eye_variance, eye_variance, len(data))
    return data.assign(x=x, y=seed.poisson(rate))


def nested(n_patients, *, effect, family, seed, centres=False, **options):
    """Four visits of each eye, or else one visit in five centres, of which two are exposed."""
    data = simulate.two_eyes(n_patients, seed=seed, **options)
    patient = data["patient"].to_numpy() - 1
    effects = seed.normal(0, 1.0, n_patients)[patient]
    if centres:
        data = data.assign(site=patient % 5, x=patient % 5 % 2)
        effects += seed.normal(0, 0.5, 5)[patient % 5]
    else:
        effects += seed.normal(0, 0.7, len(data))
    rows = np.arange(len(data)).repeat(1 if centres else 4)
    data, linear = data.iloc[rows], (effect * data["x"].to_numpy() + effects)[rows]
    if family == "poisson":
        return data.assign(y=seed.poisson(np.exp(linear + 1)))
    return data.assign(y=seed.logistic(size=len(data)) < linear - 0.5)


def matched(n_patients, **options):
    """Each exposed patient shares a stratum with an unexposed one."""
    data = simulate.time_to_event(n_patients, **options)
    return data.assign(stratum=data.groupby("x")["patient"].rank(method="dense"))


def heavy_tailed(n_patients, *, seed, **options):
    """Patient effects and errors from a t distribution with 5 df, correlated by 0.5."""
    data = simulate.two_eyes(n_patients, seed=seed, **options)
    shared = seed.standard_t(5, n_patients)[data["patient"] - 1]
    return data.assign(y=shared + seed.standard_t(5, len(data)))


pairs = partial(study, simulate.two_eyes, DIFFERENCE, rho=0.7)
wider_pairs = partial(study, doubled(simulate.two_eyes), DIFFERENCE, rho=0.7)
CONTINUOUS = {
    "patient-level": pairs(),
    "fellow-eye": pairs(exposure="fellow"),
    "rare exposure": pairs(exposed=RARE),
    "SD doubled in left eyes": pairs(sd=(1, 2)),
    "fellow-eye, SD doubled if exposed": wider_pairs(exposure="fellow"),
    "rare exposure, SD doubled if exposed": wider_pairs(exposed=RARE),
    "rare exposure, patient SD doubled if exposed": study(
        patients_differ_more, DIFFERENCE, exposed=RARE
    ),
    "rare in eyes, SD doubled if exposed": wider_pairs(exposure="eye", exposed=RARE),
    "30% exposed, SD 1.5 times if exposed": study(
        doubled(simulate.two_eyes, 1.5), DIFFERENCE, rho=0.7, exposed=0.3
    ),
    "allele dose, SD doubled with two copies": study(allele_dose, DIFFERENCE),
    "dose, SD rising": study(fanned, DIFFERENCE, growth=0.35),
    "skewed dose, SD rising": study(fanned, DIFFERENCE, growth=0.2, skewed=True),
    "eye-level dose, SD rising": study(fanned, DIFFERENCE, growth=0.35, by_eye=True),
}
THREE_ARMS = {"three arms, SD doubled in one": study(three_arms, DIFFERENCE)}

trend = partial(study, effect=SLOPE_EFFECT, term="years:x")
SLOPES = {
    "visits, fellow-eye": trend(simulate.visits, missed=0.2, exposure="fellow"),
    "visits, rare exposure": trend(simulate.visits, missed=0.2, exposed=RARE),
    "visits, rare exposure, SD doubled if exposed": trend(
        doubled(simulate.visits), missed=0.2, exposed=RARE
    ),
}
# These score the exposed arm's own mean or slope. The other arm's is 0, so it equals the effect.
own = partial(study, effect=DIFFERENCE, term="exposed")
OWN_MEANS = {
    "SD 1.4 times if exposed": own(doubled(simulate.two_eyes, 1.4), rho=0.7),
    "SD doubled if exposed": own(doubled(simulate.two_eyes), rho=0.7),
    "patient SD doubled if exposed": own(patients_differ_more),
    "70% exposed, SD doubled if exposed": own(doubled(simulate.two_eyes), rho=0.7, exposed=0.7),
    "fellow-eye, SD doubled if exposed": own(
        doubled(simulate.two_eyes), rho=0.7, exposure="fellow"
    ),
}
OWN_SLOPES = {
    "visits, SD doubled if exposed": own(doubled(simulate.visits), missed=0.2),
    "visits, slope SD doubled if exposed": own(slopes_differ_more, missed=0.2),
}
OWN_AUTOREGRESSIVE = {"autoregressive visits, SD doubled if exposed": own(doubled(autoregressive))}
SCANS = {"visits, error doubled in poor scans": study(poor_scans, DIFFERENCE, missed=0.2)}
AUTOREGRESSIVE = {"autoregressive visits": trend(autoregressive)}
ONE_EYE = {"five visits, one eye": trend(simulate.visits, missed=0.1, one_eyed=1)}
# Right and left eyes have correlations of their own, so the second study has twelve of them.
# Fifteen patients are too few for six or more, and are always refused.
FEW_VISITS = {
    "three visits, right eyes": trend(right_eyes(simulate.visits), n_visits=3, one_eyed=0),
    "four visits, one eye": trend(
        simulate.visits, n_visits=4, missed=0.1, one_eyed=1, sizes=SIZES[1:]
    ),
    "two visits, fellow-eye": trend(
        simulate.visits, n_visits=2, missed=0.1, exposure="fellow", sizes=SIZES[1:]
    ),
}

binary = partial(study, simulate.two_eyes, LOG_RATIO, family="binomial")
BINARY = {
    "patient-level": binary(),
    "fellow-eye": binary(exposure="fellow"),
    "rare exposure": binary(exposed=RARE),
    "rare outcome": binary(mean=0.07),
    "rare exposure and outcome": binary(mean=0.07, exposed=RARE),
    "dose, rare outcome": study(binary_dose, LOG_RATIO, risk=0.07),
    "visits, rare outcome": study(binary_visits, LOG_RATIO, risk=0.07),
    "visits, rare exposure": study(binary_visits, LOG_RATIO, risk=0.3, exposed=RARE),
}
FEW_BINARY_VISITS = {
    "four visits, right eyes": study(
        right_eyes(binary_visits), LOG_RATIO, risk=0.3, one_eyed=0, sizes=SIZES[1:]
    ),
    "two visits, fellow-eye": study(
        binary_visits, LOG_RATIO, risk=0.3, n_visits=2, exposure="fellow", sizes=SIZES[1:]
    ),
}
BINARY_GIVEN_PATIENT = {
    "patient-level": binary(patient_sd=2),
    "fellow-eye": binary(patient_sd=2, exposure="fellow"),
    "rare exposure": binary(patient_sd=3, exposed=RARE),
    "rare outcome": binary(patient_sd=2, mean=0.03),
}

# With a log link, a patient effect leaves the rate ratio the same for a patient and on average.
counts = partial(study, simulate.two_eyes, LOG_RATIO, family="poisson")
COUNTS = {
    "patient-level": counts(patient_sd=0.7),
    "rare exposure": counts(patient_sd=0.7, exposed=RARE),
    "rare outcome": counts(patient_sd=0.7, mean=0.15),
    "dose": study(spread_counts, 0.5, dose=True),
    "fellow-eye, overdispersed": study(spread_counts, 0.5, exposure="fellow", eye_variance=0.3),
    "fellow-eye, mildly overdispersed": study(
        spread_counts, 0.5, exposure="fellow", eye_variance=0.1
    ),
}
NESTED_BINARY = {"visits": study(nested, LOG_RATIO, family="binomial")}
CENTRES = {"five centres": study(nested, LOG_RATIO, family="poisson", centres=True)}

events = partial(study, simulate.time_to_event, 0.5)
EVENTS = {
    "patient-level": events(frailty=4, risk=0.9),
    "fellow-eye": events(frailty=4, exposure="fellow"),
    "rare exposure": events(exposed=RARE),
    "rare outcome": events(risk=0.15),
    "tied times": events(frailty=2, visit_every=1.25),
}
MATCHED = {"matched pairs of patients": study(matched, 0.5, frailty=2)}
EVENTS_GIVEN_PATIENT = {
    "fellow-eye": events(patient_specific=True, frailty=2, exposure="fellow"),
    "rare exposure": events(patient_specific=True, exposed=RARE),
}

MARKER = {
    "visits": Study(
        partial(
            simulate.marker_and_event, slope_effect=0.3, effect=-0.3, median=8, one_eyed=ONE_EYED
        ),
        {"marker: years": -0.6, "marker: years:x": 0.3, "hazard: x": -0.3, "hazard: md": -0.25},
    )
}
STICK = {
    "visits, 5% outliers": Study(
        partial(simulate.broken_stick, breakpoints=[-4], slopes=[1, 3], outliers=0.05),
        {"breakpoint 1": -4, "slope 1": 1, "slope 2": 3},
    )
}


def correlated(generate, rho, **options):
    return Study(partial(generate, rho=rho, one_eyed=ONE_EYED, **options), {"correlation": rho})


CORRELATIONS = {
    "correlation 0.2": correlated(simulate.two_eyes, 0.2),
    "correlation 0.9": correlated(simulate.two_eyes, 0.9),
    "heavy tails": correlated(heavy_tailed, 0.5),
}
