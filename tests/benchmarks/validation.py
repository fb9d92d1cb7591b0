"""Write book/validation.md from validation_template.md and the files in results/.

python tests/benchmarks/validation.py
"""

import json
from pathlib import Path
from string import Template

import calibration
import numpy as np
import pandas as pd
from calibration import MODELS, SIZES
from coverage_figure import FLOOR, figure

HERE = Path(__file__).parent
RESULTS = HERE / "results"
PAGE = HERE.parents[1] / "book" / "validation.md"

SECTIONS = {
    "Continuous outcomes": ("mixed", "mixed-arms", "gls", "gee", "gee-exchangeable", "icc"),
    "Continuous outcomes over visits": (
        *("mixed-visits", "mixed-slopes", "gls-ar1", "gls-unstructured"),
        *("gee-slopes", "gee-ar1", "gee-unstructured", "stick"),
    ),
    "One arm's own mean or slope": (
        *("mixed-own-mean", "gls-own-mean", "mixed-own-slope", "gls-own-slope"),
    ),
    "Binary outcomes": (
        *("gee-binary", "gee-binary-exchangeable", "gee-binary-ar1", "gee-binary-unstructured"),
        *("glmm-binary", "glmm-visits"),
    ),
    "Counts": ("gee-counts", "glmm-counts", "glmm-centres"),
    "Time to event": ("cox", "cox-strata", "frailty", "joint"),
}


def table(header, rows, text_columns):
    """A Markdown table, whose columns after the first `text_columns` are aligned right."""
    rule = ["---" if k < text_columns else "--:" for k in range(len(header))]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, rule, *rows])


def small(value, percent=False):
    if np.isnan(value):
        return "–"
    value, unit = (100 * value, "%") if percent else (value, "")
    if value < 1e-4:
        return f"<&nbsp;0.0001{unit}"
    return np.format_float_positional(float(f"{value:.2g}"), trim="-") + unit


def agreement():
    rows = [
        [
            *(row.model, row.package, row.fits),
            *(small(row.estimate), small(row.std_error, True), small(row.df, True)),
            small(row.log_likelihood),
        ]
        for row in pd.read_csv(RESULTS / "agreement.csv").itertuples()
    ]
    header = ["Model", "R package", "Fits", "Estimate (SEs)", "SE", "df", "Log-likelihood"]
    return table(header, rows, 2)


def versions():
    found = {}
    for path in sorted(HERE.parent.glob("reference/*.json")):
        found |= json.loads(path.read_text(encoding="utf-8"))["versions"]
    compared = set(pd.read_csv(RESULTS / "agreement.csv")["package"]) & set(found)
    return ", ".join(f"{name} {found[name]}" for name in ["R", *sorted(compared, key=str.lower)])


def of_models(results, names):
    return results[results.index.isin(names, level="model")]


def study_name(model, study, term):
    return study if len(MODELS[model].studies[study].truth) == 1 else f"{study}, `{term}`"


def cell(row):
    text = f"{100 * row['coverage']:.1f}&nbsp;±&nbsp;{100 * row['mcse']:.1f}"
    text = f"**{text}**" if row["coverage"] < FLOOR else text
    return text + (f" [{row['refused']:.0%}]" if row["refused"] > 0.005 else "")


def coverage_rows(results, model):
    studies = of_models(results, [model]).groupby(level=["study", "term"], sort=False)
    for k, ((study, term), own) in enumerate(studies):
        cells = {key[-1]: cell(row) for key, row in own.iterrows()}
        names = "" if k else MODELS[model].title, study_name(model, study, term)
        yield [*names, *(cells.get(size, "–") for size in SIZES)]


def coverage_tables(results):
    header, parts = ["Model", "Study", *(f"{size} patients" for size in SIZES)], []
    for section, models in SECTIONS.items():
        rows = [row for model in models for row in coverage_rows(results, model)]
        parts.append(f":::{{dropdown}} {section}\n{table(header, rows, 2)}\n:::")
    return "\n\n".join(parts)


def doubtful(results):
    rows = [
        [
            *(MODELS[model].title, study_name(model, study, term), patients),
            *(f"{100 * row[run]:.1f}" for run in ("coverage", "longer")),
        ]
        for (model, study, term, patients), row in results.iterrows()
        if row["coverage"] < calibration.DOUBTFUL
    ]
    runs = (f"Of {n:,} (%)" for n in (calibration.REPLICATES, calibration.LONGER))
    return table(["Model", "Study", "Patients", *runs], rows, 2)


def figures(value, unit=""):
    if np.isnan(value):
        return "–"
    return (f"{value:,.0f}" if value >= 10 or value % 1 == 0 else f"{value:.2g}") + unit


def task_name(row):
    return row.task if pd.isna(row.shape) else f"{row.task} ({row.shape.split(',')[0]})"


def speed_table(results):
    rows = [
        [
            task_name(row),
            "–" if pd.isna(row.peer) else row.peer + " (answer differs)" * (row.agrees == "no"),
            *(figures(row.patients), figures(row.eyelab_ms), figures(row.peer_ms)),
            *(figures(row.ratio, "×"), figures(row.target, "×")),
        ]
        for row in results.itertuples()
    ]
    header = ["Task", "Peer", "Patients", "eyelab (ms)", "Peer (ms)", "Ratio", "Target"]
    return table(header, rows, 2)


def growth_table(results):
    rows = [
        [
            *(task_name(row), figures(row.patients), figures(row.eyelab_ms)),
            *(figures(row.time_growth, "×"), figures(row.peak_mb), figures(row.memory_growth, "×")),
        ]
        for row in results.itertuples()
    ]
    return table(["Task", "Patients", "Time (ms)", "Growth", "Memory (MB)", "Growth"], rows, 1)


def hardest(results):
    """For each task at its smallest and its largest size, the timing least in our favour."""
    sizes = results.groupby("task")["patients"]
    ends = results["patients"].eq(sizes.transform("min")) | results["patients"].eq(
        sizes.transform("max")
    )
    lowest = results[ends].groupby(["task", "patients"])["ratio"].idxmin()
    order = {task: k for k, task in enumerate(results["task"].unique())}
    return results.loc[lowest].sort_values("task", key=lambda task: task.map(order), kind="stable")


def speed():
    results = pd.read_csv(RESULTS / "speed.csv")
    aimed = results["target"].notna()
    short = results["ratio"] < results["target"].fillna(1)
    # Some targets are limits of our own, and not other programs.
    rival = aimed & ~results["peer"].str.startswith(("eyelab", "the time"), na=False)
    return {
        "n_targets": aimed.sum(),
        "n_met": (results["ratio"] >= results["target"]).sum(),
        "speed_headline": speed_table(hardest(results[rival])),
        "speed_targets": speed_table(results[aimed]),
        "speed_others": speed_table(results[~aimed]),
        "speed_growth": growth_table(pd.read_csv(RESULTS / "speed_growth.csv")),
        "speed_notes": (RESULTS / "speed_notes.md").read_text(encoding="utf-8").strip(),
        "speed_losses": speed_table(results[short]) if short.any() else "There were none.",
    }


def render():
    results = calibration.results()
    titles = {name: model.title for name, model in MODELS.items()}
    template = Template((HERE / "validation_template.md").read_text(encoding="utf-8"))
    return template.substitute(
        agreement=agreement(),
        versions=versions(),
        replicates=f"{calibration.REPLICATES:,}",
        n_settings=len(results),
        n_covered=(results["coverage"] >= FLOOR).sum(),
        figure=figure(results["coverage"].rename(titles, level="model"), SIZES),
        coverage_tables=coverage_tables(results),
        doubtful=doubtful(results),
        lowest_longer=f"{results['longer'].min():.1%}",
        **speed(),
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")
