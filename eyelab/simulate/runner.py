"""Repeat a study many times, and score each analysis against the truth.

Replicate r draws from a random stream keyed on (seed, r) alone, so no result depends on which
worker ran it. Monte Carlo errors are those of a mean and of a proportion over the replicates.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
from tqdm import tqdm

from ..arrays import Floats
from ..errors import DataError, listing, no_such_term
from ..ranges import check_number

Analysis = Callable[[Any], Any]
Truth = Mapping[str, float]

COLUMNS = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]
ROUNDS = 20  # The progress bar moves between rounds, since not every backend can stream results.


@dataclass(frozen=True, repr=False)
class Simulation:
    """What `run` found.

    Attributes
    ----------
    estimates : pandas.DataFrame
        One row for each replicate, analysis and term, with the truth and the columns of a tidy
        table. They are blank where the fit was refused, and `refusal` then says why.
    """

    estimates: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """Score each analysis: one row each, or one for each term if there are several.

        Returns
        -------
        pandas.DataFrame
            `fitted` and `refused` count replicates; every other figure uses the fitted ones.
            `bias` is the mean estimate less the `truth`. `empirical_se` is the SD of the
            estimates, which `model_se`, the root mean square of the reported errors, should equal.
            `rmse` is the root mean squared error. `coverage` is the share of 95% intervals that
            hold the truth. `power` is the share of p values below 0.05: the false-positive rate,
            if the truth is zero. Columns that end in `_mcse` are Monte Carlo standard errors.
        """
        keys = ["analysis", "term"] if self.estimates["term"].nunique() > 1 else "analysis"
        groups = self.estimates.groupby(keys, sort=False)
        scores = [_score(rows) for _, rows in groups]
        return pd.DataFrame(scores, index=groups.size().index)

    def __repr__(self) -> str:
        return self.summary().round(3).to_string()

    def _repr_html_(self) -> str:
        return self.summary().round(3).to_html()


def run(
    generate: Callable[..., Any],
    analyses: Analysis | Mapping[str, Analysis],
    truth: Truth | Mapping[str, Truth],
    *,
    replicates: int = 1000,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Simulation:
    """Simulate a study many times, and measure the bias, coverage and power of its analyses.

    Parameters
    ----------
    generate : callable
        ``generate(seed=rng)`` returns one data set, drawn from that NumPy generator. Fix its other
        arguments with `functools.partial`.
    analyses : callable, or dict of name to callable
        Each takes a data set and returns a `Fit`, a statsmodels result, or a table indexed by term
        with the columns of `Fit.tidy` (`std_error` and `p_value` are optional). All see the same
        data sets. A fit that raises `DataError`, or has no finite estimate, counts as refused.
    truth : dict
        The true value of each term to score. If the analyses estimate different things, give one
        such dict for each, by name.
    replicates : int
    seed : int
        The same seed gives the same result, for any `n_jobs` and any joblib backend.
    n_jobs : int, optional
        Worker processes; -1 uses every core. One, unless `joblib.parallel_config` says otherwise.

    Returns
    -------
    Simulation
        With `summary()`, and every replicate's results in `estimates`.

    Notes
    -----
    A run that lasts over a second shows a progress bar, and erases it at the end. Set the
    environment variable ``TQDM_DISABLE=1`` to go without.

    Examples
    --------
    >>> from functools import partial
    >>> import eyelab as el
    >>> study = partial(el.simulate.two_eyes, 40, effect=0.5, rho=0.6)
    >>> found = el.simulate.run(study, lambda d: el.mixed("y ~ x", d), {"x": 0.5}, replicates=20)
    >>> found.summary()["fitted"].tolist()
    [20]
    """
    replicates = int(check_number("replicates", replicates, least=2, most=1e7, whole=True))
    check_number("seed", seed, least=0, whole=True)
    named = dict(analyses) if isinstance(analyses, Mapping) else {"fit": analyses}
    if not (named and all(map(callable, [generate, *named.values()]))):
        raise DataError(
            "Give functions, not their results: partial(el.simulate.two_eyes, 50) to generate, "
            "and lambda data: el.mixed('y ~ x', data) to analyse."
        )
    truths = _truths(truth, named)

    def batch(numbers: np.ndarray) -> list[tuple[Floats, str | None]]:
        outcomes = []
        for number in numbers:
            stream = np.random.SeedSequence(int(seed), spawn_key=[number])
            data = generate(seed=np.random.default_rng(stream))
            for name, analyse in named.items():
                # An analysis may change its input, and the next must not see that.
                own = data.copy() if len(named) > 1 and isinstance(data, pd.DataFrame) else data
                outcomes.append(_attempt(analyse, own, list(truths[name])))
        return outcomes

    task = delayed(wrap_non_picklable_objects(batch, keep_wrapper=False))
    workers = effective_n_jobs(n_jobs)
    outcomes = []
    with Parallel(n_jobs) as parallel, tqdm(total=replicates, delay=1, leave=False) as bar:
        for numbers in np.array_split(
            np.arange(replicates), min(ROUNDS, -(-replicates // workers))
        ):
            for done in parallel(map(task, np.array_split(numbers, workers))):
                outcomes += done
            bar.update(len(numbers))

    if all(refusal is not None for _, refusal in outcomes):
        raise DataError(f"Every fit was refused. The first refusal was: {outcomes[0][1]}")
    labels = [(name, term, value) for name in named for term, value in truths[name].items()]
    estimates = pd.DataFrame(labels * replicates, columns=["analysis", "term", "truth"])
    estimates.insert(0, "replicate", np.arange(replicates).repeat(len(labels)))
    estimates[COLUMNS] = np.vstack([values for values, _ in outcomes])
    estimates["refusal"] = [refusal for values, refusal in outcomes for _ in values]
    return Simulation(estimates)


def _truths(truth: Any, analyses: Mapping[str, Analysis]) -> dict[str, dict[str, float]]:
    """The true value of each term, for each analysis."""
    if not isinstance(truth, Mapping) or not truth:
        raise DataError("truth must give each term's true value, as in {'x': 0.5}.")
    if not all(isinstance(value, Mapping) for value in truth.values()):
        truth = dict.fromkeys(analyses, truth)
    if set(truth) != set(analyses) or not all(truth.values()):
        raise DataError(f"truth needs some terms for each of these, only: {listing(analyses, 30)}.")
    return {
        name: {term: check_number(f"The truth of {term!r}", value) for term, value in terms.items()}
        for name, terms in truth.items()
    }


def _attempt(analyse: Analysis, data: Any, terms: list[str]) -> tuple[Floats, str | None]:
    """One analysis of one data set: a (terms, COLUMNS) array, and the reason if it is blank."""
    blank = np.full((len(terms), len(COLUMNS)), np.nan)
    try:
        result = analyse(data)
    except DataError as error:
        return blank, str(error)
    names, table = _table(result)
    for term in terms:
        if term not in names:
            raise no_such_term(term, names)
    values = table[[names.index(term) for term in terms]]
    # An interval may be open at one end, but it must exist.
    if not np.isfinite(values[:, 0]).all() or np.isnan(values[:, 3:]).any():
        return blank, "The fit gave no finite estimate or no interval."
    return values, None


def _table(result: Any) -> tuple[list[str], Floats]:
    """The terms of any kind of result, and their values of COLUMNS."""
    if isinstance(result, pd.DataFrame):
        if {"estimate", "conf_low", "conf_high"} <= set(result.columns):
            return result.index.tolist(), result.reindex(columns=COLUMNS).to_numpy(float)
    elif isinstance(getattr(result, "params", None), pd.Series):
        parts = result.params, result.bse, result.pvalues, result.conf_int()
        return result.params.index.tolist(), np.column_stack([part.to_numpy() for part in parts])
    raise DataError(
        "An analysis must return a Fit, a fitted statsmodels formula model (remember .fit()), or a "
        f"table with estimate, conf_low and conf_high columns, not this {type(result).__name__}."
    )


def _score(rows: pd.DataFrame) -> dict[str, float]:
    """Summarise one analysis of one term."""
    fitted = rows[rows["refusal"].isna()]
    error = fitted["estimate"] - fitted["truth"]
    covered = fitted["truth"].between(fitted["conf_low"], fitted["conf_high"]).astype(float)
    rejected = (fitted["p_value"].dropna() < 0.05).astype(float)
    return {
        "truth": rows["truth"].iloc[0],
        "fitted": len(fitted),
        "refused": len(rows) - len(fitted),
        "bias": error.mean(),
        "bias_mcse": error.sem(),
        "empirical_se": error.std(),
        "model_se": np.sqrt((fitted["std_error"] ** 2).mean()),
        "rmse": np.sqrt((error**2).mean()),
        "coverage": covered.mean(),
        "coverage_mcse": covered.sem(ddof=0),
        "power": rejected.mean(),
        "power_mcse": rejected.sem(ddof=0),
    }
