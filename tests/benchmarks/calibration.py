"""How often each model's default 95% intervals hold the truth, and how often it refuses to fit.

    python tests/benchmarks/calibration.py [MODEL ...] [--jobs N] [--replicates N] [--help]

The rows that it runs replace their own in results/coverage.csv, and the others stay. With
`--replicates` it only prints. A study's seed depends on its name and size alone, so models that
share a study see the same data.
"""

import argparse
import time
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import calibration_studies as studies
import pandas as pd
from calibration_studies import SIZES

import eyelab as el

RESULTS = Path(__file__).parent / "results" / "coverage.csv"
REPLICATES = 2000
# A result below this may be on either side of 93% by chance, so a longer run is saved beside it.
DOUBTFUL, LONGER = 0.935, 10_000
KEYS = ["model", "study", "term", "patients"]


@dataclass(frozen=True)
class Model:
    title: str
    analyse: Callable
    studies: dict[str, studies.Study]


def call(function, formula="y ~ x", **options):
    return lambda data: function(formula, data, **options).tidy()


def exposed_arm(function, formula="y ~ x", terms="Intercept + x", **options):
    return lambda data: function(formula, data, **options).contrast(terms).set_axis(["exposed"])


def joint(data):
    fit = el.joint("md ~ years * x", "follow_up ~ age + x", data, time="years", random="years")
    return fit.tidy()


def broken_stick(data):
    """With any other number of breakpoints there is no truth to score, so it counts as refused."""
    fit = el.broken_stick("y ~ x + years", data, x="x")
    if len(fit.breakpoints) != 1:
        raise el.DataError(f"BIC chose {len(fit.breakpoints)} breakpoints.")
    return pd.concat([fit.breakpoints, fit.slopes])


def icc(data):
    return el.icc("y", data).to_frame("correlation").T


TREND = "y ~ years * x"
BINOMIAL, POISSON = {"family": "binomial"}, {"family": "poisson"}
over_visits = partial(call, el.gls, TREND, time="visit")
unstructured = partial(over_visits, over_time="unstructured")
exposed_slope = partial(exposed_arm, formula=TREND, terms="years + years:x")
exchangeable = partial(call, el.gee, correlation="exchangeable")
gee_ar1 = partial(call, el.gee, correlation="ar1", time="visit")
gee_unstructured = partial(call, el.gee, correlation="unstructured", time="visit")


def some(all_studies, *titles):
    return {title: all_studies[title] for title in titles}


MODELS = {
    "mixed": Model("mixed, intercept", call(el.mixed), studies.CONTINUOUS),
    "mixed-arms": Model("mixed, three arms", call(el.mixed, "y ~ x + other"), studies.THREE_ARMS),
    "mixed-visits": Model("mixed, visits", call(el.mixed, random="1"), studies.SCANS),
    "mixed-slopes": Model("mixed, slopes", call(el.mixed, TREND, random="years"), studies.SLOPES),
    "mixed-own-mean": Model("mixed, one arm's mean", exposed_arm(el.mixed), studies.OWN_MEANS),
    "mixed-own-slope": Model(
        "mixed, one arm's slope", exposed_slope(el.mixed, random="years"), studies.OWN_SLOPES
    ),
    "gls": Model("gls, two eyes", call(el.gls), studies.CONTINUOUS),
    "gls-ar1": Model("gls, AR(1)", over_visits(over_time="ar1"), studies.AUTOREGRESSIVE),
    "gls-unstructured": Model(
        "gls, unstructured visits", unstructured(), studies.AUTOREGRESSIVE | studies.ONE_EYE
    ),
    "gls-own-mean": Model("gls, one arm's mean", exposed_arm(el.gls), studies.OWN_MEANS),
    "gls-own-slope": Model(
        "gls, one arm's slope",
        exposed_slope(el.gls, time="visit", over_time="ar1"),
        studies.OWN_AUTOREGRESSIVE,
    ),
    "gee": Model("gee, continuous", call(el.gee), studies.CONTINUOUS),
    "gee-slopes": Model("gee, slopes", call(el.gee, TREND), studies.SLOPES),
    "gee-binary": Model("gee, binary", call(el.gee, **BINOMIAL), studies.BINARY),
    "gee-counts": Model("gee, counts", call(el.gee, **POISSON), studies.COUNTS),
    "gee-exchangeable": Model(
        "gee, exchangeable",
        exchangeable(),
        some(
            studies.CONTINUOUS,
            "patient-level",
            "fellow-eye",
            "rare exposure, SD doubled if exposed",
        ),
    ),
    "gee-ar1": Model(
        "gee, AR(1)",
        gee_ar1(TREND),
        studies.AUTOREGRESSIVE | some(studies.SLOPES, "visits, fellow-eye"),
    ),
    "gee-unstructured": Model("gee, unstructured", gee_unstructured(TREND), studies.FEW_VISITS),
    "gee-binary-exchangeable": Model(
        "gee, binary, exchangeable",
        exchangeable(**BINOMIAL),
        some(studies.BINARY, "patient-level", "fellow-eye", "visits, rare outcome"),
    ),
    "gee-binary-ar1": Model(
        "gee, binary, AR(1)", gee_ar1(**BINOMIAL), some(studies.BINARY, "visits, rare outcome")
    ),
    "gee-binary-unstructured": Model(
        "gee, binary, unstructured", gee_unstructured(**BINOMIAL), studies.FEW_BINARY_VISITS
    ),
    "glmm-binary": Model("mixed, binary", call(el.mixed, **BINOMIAL), studies.BINARY_GIVEN_PATIENT),
    "glmm-visits": Model(
        "mixed, binary visits", call(el.mixed, random="1", **BINOMIAL), studies.NESTED_BINARY
    ),
    "glmm-counts": Model("mixed, counts", call(el.mixed, **POISSON), studies.COUNTS),
    "glmm-centres": Model(
        "mixed, counts in centres",
        call(el.mixed, random={"site": "1", "patient": "1"}, **POISSON),
        studies.CENTRES,
    ),
    "cox": Model("cox", call(el.cox, "years ~ x"), studies.EVENTS),
    "cox-strata": Model(
        "cox, strata", call(el.cox, "years ~ x", strata="stratum"), studies.MATCHED
    ),
    "frailty": Model(
        "cox, frailty", call(el.cox, "years ~ x", frailty=True), studies.EVENTS_GIVEN_PATIENT
    ),
    "joint": Model("joint", joint, studies.MARKER),
    "stick": Model("broken_stick", broken_stick, studies.STICK),
    "icc": Model("icc", icc, studies.CORRELATIONS),
}


def every_row():
    """The keys of a complete table of results, in order."""
    return [
        (name, title, term, patients)
        for name, model in MODELS.items()
        for title, study in model.studies.items()
        for term in study.truth
        for patients in study.sizes
    ]


def measure(name, title, patients, replicates=REPLICATES, jobs=1):
    """One row for each term: coverage among the fits given, its Monte Carlo error, and refusals."""
    model, seed = MODELS[name], zlib.crc32(f"{title} {patients}".encode())
    study = model.studies[title]
    generate = partial(study.generate, patients)

    def analyse(data):
        """An interval that comes with a warning is scored like any other."""
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return model.analyse(data)

    found = el.simulate.run(
        generate, analyse, study.truth, replicates=replicates, seed=seed, n_jobs=jobs
    ).summary()
    rows = {
        "replicates": replicates,
        "coverage": found["coverage"].to_numpy(),
        "mcse": found["coverage_mcse"].to_numpy(),
        "refused": found["refused"].to_numpy() / replicates,
        "longer": float("nan"),
    }
    if replicates == REPLICATES and found["coverage"].min() < DOUBTFUL:
        rows["longer"] = measure(name, title, patients, LONGER, jobs)["coverage"].to_numpy()
    keys = [(name, title, term, patients) for term in study.truth]
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(keys, names=KEYS))


def results():
    return pd.read_csv(RESULTS, index_col=KEYS)


def save(rows):
    """Merge new rows with the saved ones, and drop those of studies that no longer exist."""
    table = rows
    if RESULTS.exists():
        table = pd.concat([results().drop(rows.index, errors="ignore"), rows])
    table = table.loc[[key for key in every_row() if key in table.index], rows.columns]
    table.to_csv(RESULTS, float_format="%.5g", lineterminator="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--study", default="", help="run only studies with this in their names")
    parser.add_argument("--patients", type=int, choices=SIZES, nargs="+", default=SIZES)
    parser.add_argument("--jobs", type=int, default=1, help="worker processes; -1 for every core")
    parser.add_argument("--replicates", type=int, default=REPLICATES)
    parser.add_argument("--resume", action="store_true", help="skip rows that are already saved")
    asked = parser.parse_args()
    if unknown := set(asked.models) - set(MODELS):
        parser.error(f"no model {', '.join(unknown)}; choose from {', '.join(MODELS)}")
    saved = set(results().index.droplevel("term")) if asked.resume else set()
    wanted = [
        (name, title, patients)
        for name in asked.models or MODELS
        for title, study in MODELS[name].studies.items()
        for patients in study.sizes
        if asked.study in title and patients in asked.patients
    ]
    for name, title, patients in (setting for setting in wanted if setting not in saved):
        start = time.perf_counter()
        rows = measure(name, title, patients, asked.replicates, asked.jobs)
        covered = ", ".join(f"{share:.1%}" for share in rows["coverage"])
        print(
            f"{name}: {title}, {patients} patients: {covered} covered, "
            f"{rows['refused'].max():.1%} refused ({time.perf_counter() - start:.1f} s)",
            flush=True,
        )
        if asked.replicates == REPLICATES:
            save(rows)


if __name__ == "__main__":
    main()
