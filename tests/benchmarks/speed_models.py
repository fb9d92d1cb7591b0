"""The fits that speed.py times. A peer that needs over about 20 s is left out at that size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import speed_data as make
from speed_data import BALANCED, PREDICTORS, RAGGED
from speed_peers import Peer, answer, glmm, in_python, in_r, mixedlm, statsmodels

import eyelab as el

SLOPES = "y ~ years * x + age"
NESTED = f"{SLOPES} + (1 + years | patient) + (1 + years | eye_id)"
EXCHANGEABLE = {"correlation": "exchangeable"}


def coefficients(fit):
    return answer(fit.params, fit.bse)


@dataclass(frozen=True)
class Task:
    """`make(patients, shape)` is not timed; `work` of what it makes is, and so is printing."""

    name: str
    patients: int | None
    shape: str
    make: Callable
    work: Callable
    peers: Sequence[Peer] = ()
    read: Callable = coefficients
    printed: bool = True
    grows: bool = False  # Also measure time and memory against a tenth of the patients.


def model(function, formula, **options):
    return partial(function, formula, **options)


def sized(small, large):
    """Each size and shape, with whether it is the small size and its formula."""
    for n in (small, large):
        for shape in (BALANCED, RAGGED):
            yield n, shape, n == small, f"y ~ {PREDICTORS[shape]}"


def mixed_models():
    for n, shape, small, f in sized(200, 100_000):
        bars, fit = f"{f} + (1 | patient)", model(el.mixed, f)
        peers = [glmm(bars, 1 if small else 4)]
        if small or shape == BALANCED:
            peers += [in_r("lmerTest", "lmer", bars, 8 if small else 2)]
        if small:
            peers += [mixedlm(bars, 2)]
            peers += [statsmodels(lambda smf, d, f=f: smf.mixedlm(f, d, groups="patient").fit())]
        yield Task("Random intercept", n, shape, make.eyes, fit, peers, grows=not small)
        peers = [glmm(bars, 1 if small else 4, printed=False)]
        yield Task("Random intercept, not printed", n, shape, make.eyes, fit, peers, printed=False)
        peers = [in_r("lmerTest", "kenward_roger", bars, 2)] * small
        yield Task("Kenward-Roger", n, shape, make.eyes, partial(fit, df="kenward-roger"), peers)
    for n, shape, small, f in sized(200, 100_000):
        peers, fit = [glmm(f"{f} + (1 | patient)", 1 if small else 4)], model(el.mixed, f)
        uneven = partial(make.eyes, exposed=0.3)  # A small group has its spread checked.
        yield Task("Random intercept, 30% exposed", n, shape, uneven, fit, peers, grows=not small)
    fit = model(el.mixed, SLOPES, random="years")
    for n, shape, small, _ in sized(300, 4000):
        peers = [mixedlm(NESTED, 2 if small else 6), glmm(NESTED, 2)]
        peers += [in_r("lmerTest", "lmer", NESTED, 2)] * (small or shape == BALANCED)
        yield Task("Nested slopes", n, shape, make.visits, fit, peers)
    yield Task("Nested slopes", 100_000, BALANCED, make.visits, fit, grows=True)
    clinics = partial(make.many_clinics, make=make.visits, clinics=200)
    fit = model(el.mixed, f"{SLOPES} + clinic", random="years")
    yield Task("Nested slopes, 204 coefficients", 4000, RAGGED, clinics, fit, grows=True)


def generalised_mixed_models():
    for n, shape, small, f in sized(200, 50_000):
        bars, fit = f"{f} + (1 | patient)", model(el.mixed, f, family="binomial", nodes=15)
        peers = [glmm(bars, 2 if small else 8, family="binomial", nagq=15)]
        if shape == BALANCED:
            data = partial(make.binary, sd=3)
            yield Task("Logistic GLMM from 15 nodes, patient SD 3", n, shape, data, fit, [*peers])
        peers += [in_r("lme4", "glmer", bars, 2)] * small
        yield Task("Logistic GLMM from 15 nodes", n, shape, make.binary, fit, peers)
        fit = model(el.mixed, f, family="binomial")
        yield Task("Logistic GLMM", n, shape, make.binary, fit, grows=not small)
    counts = partial(make.eyes, family="poisson", patient_sd=0.7)
    for n in (200, 10_000):
        fit = model(el.mixed, SLOPES, family="binomial", random="1")
        yield Task("Two-level logistic GLMM", n, RAGGED, make.binary_visits, fit, grows=n > 200)
        peers = [glmm("y ~ x + z + (1 | patient)", 2, family="poisson", nagq=25)]
        fit = model(el.mixed, "y ~ x + z", family="poisson")
        yield Task("Poisson GLMM", n, RAGGED, counts, fit, peers)


def gls_models():
    for n, shape, small, f in sized(200, 5000):
        peers = [in_r("mmrm", "mmrm", f"{f} + us(eye | patient)", 3 if small else 20)]
        yield Task(
            "Unstructured GLS", n, shape, make.eyes, model(el.gls, f), peers, grows=not small
        )
    fit = model(el.gls, SLOPES, time="visit", over_time="unstructured")
    peers = [in_r("mmrm", "mmrm", f"{SLOPES} + us(visit | patient)", 2)]
    yield Task("GLS, one eye at 5 unstructured visits", 1000, RAGGED, make.right_eyes, fit, peers)
    yield Task("GLS, 12 unstructured visits", 1000, RAGGED, make.twelve_visits, fit)
    fit = model(el.gls, SLOPES, time="years", over_time="ar1")
    for n in (200, 5000):
        yield Task("GLS, AR(1) at irregular times", n, RAGGED, make.visits, fit, grows=n > 200)


def sandwich_models():
    def both(name, n, shape, data, fit, peers, grows):
        """The plain sandwich against the peers, and the default errors against the sandwich."""
        plain = partial(fit, se="sandwich")
        yield Task(f"{name}, sandwich", n, shape, data, plain, peers)
        own = [in_python("eyelab's plain sandwich", lambda d: str(plain(d)), 0.25)]
        yield Task(f"{name}, corrected errors", n, shape, data, fit, own, grows=grows)

    def gee_in_statsmodels(f, smf, data):
        import statsmodels.api as sm

        options = {"family": sm.families.Binomial(), "cov_struct": sm.cov_struct.Exchangeable()}
        return smf.gee(f, "patient", data, **options).fit(ddof_scale=0)

    for n, shape, small, f in sized(200, 100_000):
        peers = [in_r("geepack", "logistic_gee", f, 2 if small else 20)]
        peers += [statsmodels(partial(gee_in_statsmodels, f))] * small
        fit = model(el.gee, f, family="binomial", **EXCHANGEABLE)
        yield from both("Logistic GEE, exchangeable", n, shape, make.binary, fit, peers, not small)
    for n in (50, 300, 10_000):
        peers = [in_r("geepack", "linear_gee", SLOPES, 2)]
        fit = model(el.gee, SLOPES, **EXCHANGEABLE)
        yield from both(
            "GEE with visits, exchangeable", n, RAGGED, make.visits, fit, peers, n > 300
        )
        fit = model(el.gee, SLOPES, correlation="ar1", time="years")
        yield Task("GEE with visits, AR(1)", n, RAGGED, make.visits, fit, grows=n > 300)
    fit, name = model(el.gee, SLOPES, **EXCHANGEABLE), "GEE with 12 visits, exchangeable"
    yield from both(name, 100, BALANCED, make.twelve_visits, fit, [], False)
    f = f"y ~ {PREDICTORS[RAGGED]}"
    peers = [in_r("clubSandwich", "cr2", f, 2)]
    yield Task(
        "GEE, independence, corrected errors", 200, RAGGED, make.eyes, model(el.gee, f), peers
    )
    for n, shape, small, f in sized(200, 50_000):
        peers = [in_r("survival", "coxph", f"Surv(years, event){f[1:]}", 1 if small else 3)]
        fit = model(el.cox, f"years{f[1:]}")
        yield from both("Clustered Cox", n, shape, make.events, fit, peers, not small)
        if shape == RAGGED:
            yield Task("Cox with frailty", n, shape, make.events, partial(fit, frailty=True))


def other_models():
    fit = partial(el.joint, "md ~ years", "follow_up ~ x + age", time="years", random="years")
    yield Task("Joint model", 312, "pbcseq", make.pbcseq, fit)
    for n in (200, 10_000):
        yield Task("Joint model", n, "ragged, two eyes", make.marker, fit, grows=n > 200)

    def breakpoints(fit):
        return answer(fit.breakpoints.estimate, fit.breakpoints.std_error)

    fit, shape = model(el.broken_stick, "y ~ x + years", x="x"), "ragged visits"
    peers = [in_r("segmented", "segmented", "y ~ x + years", 500)]
    once = in_r("segmented", "segmented_once", "y ~ x + years", 2)
    peers += [replace(once, name="segmented (R), without its restarts")]
    plain = partial(fit, method="smm", breaks=2)
    yield Task("Broken stick, segmented mixed", 50, shape, make.stick, plain, peers, breakpoints)
    for n in (50, 5000):
        yield Task("Broken stick", n, shape, make.stick, fit, grows=n > 50)
    yield Task("Broken stick, LIMBARE", 50, shape, make.stick, partial(plain, method="limbare"))
    f = f"y ~ {PREDICTORS[RAGGED]}"
    for n in (200, 20_000):
        fit = model(el.compare, f, worse="high")
        yield Task("compare", n, RAGGED, make.eyes, fit, grows=n > 200)
        yield Task("compare, binary", n, RAGGED, make.binary, partial(fit, family="binomial"))
        yield Task("icc", n, RAGGED, make.eyes, model(el.icc, "y ~ age"))
