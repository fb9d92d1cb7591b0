"""The largest differences between eyelab and R, over the fits that the tests compare.

    python tests/benchmarks/agreement.py

It refits the tests' own cases, compares them with tests/reference/*.json, and rewrites
results/agreement.csv. It needs no R.
"""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import eyelab as el

HERE = Path(__file__).parent
RESULTS = HERE / "results" / "agreement.csv"


def cases(topic):
    """A test module, which holds R's results and the calls that should match them."""
    if str(HERE.parent) not in sys.path:
        sys.path.append(str(HERE.parent))
    return import_module(f"test_{topic}")


def gaps(table, estimate, std_error, df=None, log_likelihoods=None):
    """Estimates differ in standard errors; errors and degrees of freedom, as shares of R's."""
    found = {
        "estimate": np.max(abs(table["estimate"] - estimate) / std_error),
        "std_error": np.max(abs(table["std_error"] / std_error - 1)),
    }
    if df is not None:
        found["df"] = np.max(abs(table["df"] / df - 1))
    if log_likelihoods is not None:
        found["log_likelihood"] = abs(np.subtract(*log_likelihoods))
    return found


def mixed():
    test = cases("mixed")
    for name in test.CASES:
        fit, r = test.fit_case(name), test.R[name]
        found = gaps(fit.tidy(), r["estimate"], r["std_error"], r["df"], (fit.llf, r["llf"]))
        yield "mixed", "lmerTest", found
    for name in test.CASES:
        if r := test.R[name].get("kenward_roger"):
            table = test.fit_case(name, df="kenward-roger").tidy()
            found = gaps(table, r["estimate"], r["std_error"], r["df"])
            yield "mixed, Kenward-Roger", "pbkrtest", found


def gls():
    test = cases("gls")
    for name, (formula, data, options) in test.CASES.items():
        fit, r = el.gls(formula, data, df="satterthwaite", **options), test.R[name]
        found = gaps(fit.tidy(), *np.transpose(r["satterthwaite"]), (fit.llf, r["reml"]))
        yield "gls", "mmrm", found
        table = el.gls(formula, data, df="kenward-roger", **options).tidy()
        yield "gls, Kenward-Roger", "mmrm", gaps(table, *np.transpose(r["kenward_roger"]))


def robust():
    test = cases("robust")
    for name, fit in test.CASES.items():
        r, table = test.R[name], fit(se="corrected").tidy()
        found = gaps(table, r["estimate"], r["std_error"], r["df"])
        yield "mixed and gls, robust errors", "clubSandwich", found


def gee():
    test = cases("gee")
    for name in test.CASES:
        for correlation in ("independence", "exchangeable"):
            r = test.R[name]["clubSandwich"][correlation]
            table = test.fit_case(name, correlation=correlation).tidy()
            yield "gee", "clubSandwich", gaps(table, r["estimate"], r["std_error"], r["df"])
            r = test.R[name]["geepack"][correlation]
            table = test.fit_case(name, correlation=correlation, se="sandwich").tidy()
            yield "gee, plain sandwich", "geepack", gaps(table, r["estimate"], r["sandwich"])


def glmm():
    test = cases("glmm")
    for name in test.MODELS:
        fit, r = test.fitted(name), test.R[name]
        # For counts with more than one node, glmer subtracts the saturated log-likelihood.
        saturated = stats.poisson.logpmf(fit.design.y, fit.design.y).sum() * (name == "grade")
        likelihoods = fit.llf, r["loglik"] + saturated
        found = gaps(fit.tidy(), r["estimate"], r["std_error"], None, likelihoods)
        yield "mixed, binary and counts", "lme4", found


def cox():
    test = cases("cox")
    for name, (formula, data, options) in test.MODELS.items():
        for ties, r in test.R[name].items():
            fit = el.cox(formula, data, ties=ties, se="sandwich", **options)
            llf = el.cox(formula, data, ties=ties, se="model", **options).llf
            found = gaps(fit.tidy(), r["params"], r["sandwich"], None, (llf, r["llf"]))
            yield "cox, plain sandwich", "survival", found
    for name, time, options in [
        ("plain", "months", {}),
        ("breslow", "yearly", {"ties": "breslow"}),
        ("delayed", "yearly", test.DELAYED),
    ]:
        fit = el.cox(f"{time} ~ treated + risk", test.DRS, frailty=True, se="model", **options)
        r = test.R["frailty"][name]
        found = gaps(fit.tidy(), r["params"], r["model"], None, (fit.llf, r["llf"]))
        yield "cox, frailty, model-based", "survival", found


def joint():
    test = cases("joint")
    fit = test.fit_to(test.pbcseq(), hazard="follow_up ~ trt + age")
    table = pd.concat([fit.tidy(), fit.baseline.loc[["log shape"]]])
    r = test.JM
    yield "joint", "JM", gaps(table, r["estimate"], r["std_error"], None, (fit.llf, r["llf"]))


def broken_stick():
    test, visits = cases("broken_stick"), el.load("glaucoma_cohort")
    clean = visits.query("cdr_artefact == 0")
    for name, formula, data, options in [
        ("independent", "cdr ~ md + years", clean, {"patient": None}),
        ("cross", test.CDR, visits, {"method": "cross"}),
        ("cdr", test.CDR, visits, {}),
        ("rnfl", test.RNFL, visits, {"breaks": 2}),
    ]:
        fit = el.broken_stick(formula, data, x="md", **{"method": "smm", "breaks": 1} | options)
        r = np.vstack([test.R[name]["breakpoints"], test.R[name]["slopes"]])
        title = f"broken_stick, {'two breaks' if fit.n_breaks == 2 else 'one break'}"
        yield title, "segmented", gaps(pd.concat([fit.breakpoints, fit.slopes]), *r.T)


def measure():
    topics = mixed, gls, robust, gee, glmm, cox, joint, broken_stick
    rows = [{"model": m, "package": p} | found for topic in topics for m, p, found in topic()]
    groups = pd.DataFrame(rows).groupby(["model", "package"], sort=False)
    return groups.size().to_frame("fits").join(groups.max())


if __name__ == "__main__":
    table = measure()
    table.to_csv(RESULTS, float_format="%.2g", lineterminator="\n")
    print(table.to_string(float_format="%.2g"))
