"""The programs that eyelab is timed against, and the clock that times them all."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module, util
from pathlib import Path

import numpy as np


def cpu_seconds():
    """Of this process, and of its children that have finished."""
    return time.process_time() + os.times().children_user + os.times().children_system


def fastest(work):
    """The least CPU milliseconds of several runs, and the result. Only slow work is run once."""
    times = []
    while (sum(times) < 0.25 and len(times) < 40) or (len(times) < 6 and sum(times) < 6):
        start = cpu_seconds()
        result = work()
        times.append(cpu_seconds() - start)
    return 1000 * min(times), result


def answer(estimate, std_error):
    """Estimates and errors in order of size, since each program has its own names for terms."""
    return np.array(sorted(zip(estimate, std_error, strict=True)))


def agree(ours, theirs):
    """Within 2% of a standard error: the peers stop at their default tolerances."""
    return ours.shape == theirs.shape and (np.abs(ours - theirs) < 0.02 * ours[:, 1:]).all()


@dataclass(frozen=True)
class Peer:
    """`run(data)` gives milliseconds and any answer, or None if the peer is not installed."""

    name: str
    run: Callable
    target: float | None = None


@cache
def _r_session():
    command = ["Rscript", str(Path(__file__).with_name("speed.R"))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def in_r(package, fit, formula, target=None):
    """One of the fits in speed.R."""

    def run(data):
        if not shutil.which("Rscript"):
            return None
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(file := f"{folder}/data.csv", index=False)
            job = {"package": package, "fit": fit, "formula": formula, "file": file}
            print(json.dumps(job), file=_r_session().stdin, flush=True)
            found = json.loads(_r_session().stdout.readline())
        return (found.pop("ms"), answer(**found)) if found else None

    return Peer(f"{package} (R)", run, target)


def in_python(name, work, target=None, read=lambda result: None):
    """`work(data)` is timed, and `read` takes the answer from its result."""

    def run(data):
        ms, result = fastest(lambda: work(data))
        return ms, read(result)

    return Peer(name, run, target)


def _optional(package, fit, read, target, printed=True):
    def work(data):
        result = fit(import_module(package), data)
        if printed:
            str(result.summary())
        return result

    name = package.split(".")[0]
    peer = in_python(name, work, target, read)
    return peer if util.find_spec(name) else Peer(name, lambda data: None)


def glmm(formula, target=None, printed=True, **options):
    def fit(package, data):
        return package.fit(data, formula, **options)

    def read(result):
        return answer(result.beta, result.se)

    return _optional("glmm", fit, read, target, printed)


def mixedlm(formula, target=None):
    def read(result):
        return answer(result.beta, np.sqrt(np.diag(result.vcov())))

    return _optional("mixedlm", lambda package, data: package.lmer(formula, data), read, target)


def statsmodels(fit):
    """`fit(smf, data)` gives a statsmodels result."""

    def read(result):
        fixed = result.model.exog_names
        return answer(result.params[fixed], result.bse[fixed])

    return _optional("statsmodels.formula.api", fit, read, None)
