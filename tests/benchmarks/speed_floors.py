"""Time the work that cannot be left out of a task, where speed.py shows a missed target.

    python tests/benchmarks/speed_floors.py

Each time is printed as a multiple of the task's yardstick in the same run. glmm must be installed.
"""

import tempfile
from functools import partial
from unittest import mock

import speed  # noqa: F401  It sets one thread before NumPy starts.

# isort: split
import glmm
import numpy as np
import pandas as pd
import speed_data as make
from formulaic import model_matrix
from speed_data import BALANCED, PREDICTORS, RAGGED
from speed_models import EXCHANGEABLE, SLOPES
from speed_peers import fastest

import eyelab as el
from eyelab.design import Design
from eyelab.fitting.gaussian import GaussianProblem
from eyelab.models.gaussian import Profile
from eyelab.models.lmm import Levels, NestedCovariance
from eyelab.models.nested import Sums


def show(title, yardstick, pieces):
    """The pieces take turns, so that a busy spell slows them all."""
    rounds = [[fastest(work)[0] for work in (yardstick, *pieces.values())] for _ in range(3)]
    unit, *times = np.min(rounds, axis=0)
    print(f"{title}: {unit:.3g} ms")
    for name, ms in zip(pieces, times, strict=True):
        print(f"    {ms / unit:6.3f}  {name}", flush=True)


def small_random_intercept(shape):
    data, formula = make.eyes(200, shape), f"y ~ {PREDICTORS[shape]}"
    design = partial(Design, formula, data, patient="patient", eye="eye")

    def one_evaluation():
        """As if the variance were known, and only its curvature were needed, for the df."""
        problem = GaussianProblem(design(), reml=True)
        sums = Sums.of(np.ones((1, len(data))), problem.data, [problem.design.groups.patient])
        structure = NestedCovariance(sums, Levels([np.eye(1)]), np.ones(1))
        problem.inference(Profile(structure, sums.n_rows, reml=True))

    pieces = {
        "reading and checking the columns, and the model matrix": design,
        "that, and one evaluation of the likelihood": one_evaluation,
        'el.mixed, se="model"': partial(el.mixed, formula, data, se="model"),
        "el.mixed": partial(el.mixed, formula, data),
        "formulaic alone, which a new formula needs": partial(model_matrix, formula, data),
    }
    peer = partial(glmm.fit, data, f"{formula} + (1 | patient)")
    show(f"glmm, 200 patients, {shape.split(',')[0]}", peer, pieces)


def large_random_intercept(shape, **options):
    data, formula = make.eyes(100_000, shape, **options), f"y ~ {PREDICTORS[shape]}"
    pieces = {
        'se="model", unchecked as in glmm': partial(el.mixed, formula, data, se="model"),
        "the default": partial(el.mixed, formula, data),
    }
    peer = partial(glmm.fit, data, f"{formula} + (1 | patient)")
    show(f"glmm, 100,000 patients, {shape.split(',')[0]} {options or ''}", peer, pieces)


def logistic(n, sd):
    data, formula = make.binary(n, BALANCED, sd), f"y ~ {PREDICTORS[BALANCED]}"
    fit = partial(el.mixed, formula, data, family="binomial", nodes=15)

    def unchecked():
        with mock.patch("eyelab.models.glmm._enough_nodes", lambda *_: (15,)):
            return fit()

    pieces = {"15 nodes, unchecked, as in glmm": unchecked, "as many as it takes": fit}
    peer = partial(glmm.fit, data, f"{formula} + (1 | patient)", family="binomial", nagq=15)
    show(f"glmm, logistic, {n:,} patients, SD {sd}", peer, pieces)


def matching_text():
    small, large = (make.eyes(n, RAGGED) for n in (10_000, 100_000))
    fit = partial(el.mixed, f"y ~ {PREDICTORS[RAGGED]}")

    def match(data):
        return [pd.factorize(data[name]) for name in ("patient", "eye", "sex", "site")]

    for name, work in {"pandas.factorize": match, "el.mixed": fit, "describe": el.describe}.items():
        show(f"{name}, 10,000 patients", partial(work, small), {"100,000": partial(work, large)})


def twelve_visits():
    fit = partial(el.gee, SLOPES, make.twelve_visits(100, BALANCED), **EXCHANGEABLE)
    with mock.patch("numpy.linalg", wraps=np.linalg) as linalg:
        fit()
    each_patient = [(name, args) for name, args, _ in linalg.mock_calls if args[0].ndim == 3]

    def factorise():
        return [getattr(np.linalg, name)(*args) for name, args in each_patient]

    pieces = {
        f"LAPACK alone ({', '.join(name for name, _ in each_patient)})": factorise,
        "corrected errors": lambda: str(fit()),
    }
    show("The plain sandwich, 12 visits", lambda: str(fit(se="sandwich")), pieces)


def wide_file():
    with tempfile.TemporaryDirectory() as folder:
        make.sheet(1_000_000, "wide").to_csv(file := f"{folder}/study.csv", index=False)
        pieces = {
            "pandas.read_csv, keeping IDs as text": partial(pd.read_csv, file, dtype={"mrn": str}),
            "el.read": partial(el.read, file, quiet=True),
        }
        show("pandas.read_csv, a wide file", partial(pd.read_csv, file), pieces)


if __name__ == "__main__":
    small_random_intercept(BALANCED)
    small_random_intercept(RAGGED)
    large_random_intercept(RAGGED)
    large_random_intercept(BALANCED, exposed=0.3)
    large_random_intercept(RAGGED, exposed=0.3)
    logistic(200, sd=1.5)
    logistic(200, sd=3)
    logistic(50_000, sd=1.5)
    matching_text()
    twelve_visits()
    wide_file()
