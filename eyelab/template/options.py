"""The command's options, each of which sets the template's parameter of the same name."""

import argparse
import re
from typing import Any, NoReturn

from ..errors import DataError

# Each option's example and meaning. Those in SEVERAL take any number of values.
GROUPS = {
    "the model": {
        "term": ("arm", "the predictor of interest, or an interaction (default: the first)"),
        "family": ("poisson", "gaussian, binomial or poisson (default: binomial for two values)"),
        "event": ("progressed", "for a time to an event, its column of 1 and 0, or a condition"),
        "random": ("years", "for repeated visits, the slopes that vary; 1 for none"),
        "robust": ("yes", "use GEE for a measurement, as when its scatter grows with a predictor"),
        "offset": ('"np.log(years)"', "for counts, the log of the time at risk"),
        "start": ("entry", "with --event, the column in which time at risk begins"),
        "strata": ("site", "with --event, columns whose levels have their own baseline hazard"),
    },
    "the wording": {
        "per": ("10", "give the slope of interest for this many units"),
        "unit": ("mmHg", "the outcome's unit"),
        "x_unit": ("years", "the unit of the predictor of interest"),
        "labels": ('"iop=IOP (mmHg)"', "the paper's names for columns"),
        "describe": ("age sex", "more columns for Table 1"),
    },
    "preparing the data": {
        "acuity": ("va", "columns to convert to logMAR"),
        "scale": ("etdrs", "what bare acuities are: decimal, etdrs or logmar"),
        "refraction": ("rx", "columns to convert to spherical equivalents"),
        "date": ("visit_date", "make a column, years, from these dates"),
        "where": ('"age >= 40"', "keep only the rows that meet this condition"),
    },
    "reading the file": {
        "patient": ('"Study ID"', "the column of patient IDs; no if each row is a new patient"),
        "eye": ("Side", "the column of sides; no if there is none"),
        "sides": ("1=OD 2=OS", "codes for the sides; OU=none leaves those rows out"),
        "sheet": ("Final", "the sheet, or several to stack"),
        "missing": ("refused cct=999", "codes for missing values, in every column or in one"),
        "dayfirst": ("yes", "whether 03/04/2024 is 3 April: yes or no"),
        "decimal": ('","', "the decimal mark"),
        "encoding": ("cp1250", "a text file's encoding"),
        "repeats": ("yes", "allow several rows for one eye at one visit"),
    },
}
EXAMPLES = {name: pair[0] for group in GROUPS.values() for name, pair in group.items()}
SEVERAL = "random strata labels describe acuity refraction sides sheet missing".split()  # noqa: SIM905
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise DataError(
            f"{message[0].upper()}{message[1:]}. Give the file, then the formula in double quotes, "
            "then any options: --help lists them."
        )


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def parser() -> Parser:
    found = Parser(
        prog="eyelab-report",
        usage='%(prog)s FILE "FORMULA" [options]',
        description="Analyse a study of eyes, and write a report that names no patient.",
        allow_abbrev=False,
    )
    found.add_argument("file", help="a CSV file or a workbook, or the name of a book's data set")
    found.add_argument("formula", help='the outcome and predictors, such as "iop ~ age + sex"')
    found.add_argument("-o", "--output", help="the report (default: report.html, report-2.html...)")
    for title, options in GROUPS.items():
        group = found.add_argument_group(title)
        for name, (example, meaning) in options.items():
            many: dict[str, Any] = {"nargs": "+", "action": "extend"} if name in SEVERAL else {}
            group.add_argument(flag(name), metavar="X", help=f"{meaning}; e.g. {example}", **many)
    return found


def parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """The template's parameters, from the words on the command line."""
    given = {k: v for k, v in vars(arguments).items() if v is not None and k != "output"}
    for name in {"patient", "eye"} & set(given):
        given[name] = _ANSWERS.get(given[name].lower(), True) and given[name]
    for name in {"dayfirst", "repeats", "robust"} & set(given):
        if given[name].lower() not in _ANSWERS:
            raise DataError(f"{flag(name)} takes yes or no.")
        given[name] = _ANSWERS[given[name].lower()]
    if "per" in given:
        if not re.fullmatch(r"\d*\.?\d+", given["per"]):
            raise DataError("--per takes a positive number, such as 10.")
        given["per"] = float(given["per"])
    if "labels" in given:
        given["labels"] = dict(_pairs("labels", given["labels"]))
    if "sides" in given:
        pairs = _pairs("sides", given["sides"])
        given["sides"] = {code: None if side.lower() == "none" else side for code, side in pairs}
    if words := given.get("random"):
        by_level = any("=" in word for word in words)
        given["random"] = dict(_pairs("random", words)) if by_level else " + ".join(words)
    if words := given.get("missing"):
        given["missing"] = {}
        for word in words:
            found = re.fullmatch(r"([^<>=]+)=(.*)", word)
            column, code = found.groups() if found else ("*", word)
            given["missing"].setdefault(column, []).append(code)
    return given


def _pairs(name: str, words: list[str]) -> list[tuple[str, str]]:
    if not all("=" in word for word in words):
        example = "site=1 patient=years eye=1" if name == "random" else EXAMPLES[name]
        raise DataError(f"Write each as a pair, as in {flag(name)} {example}.")
    return [(word.partition("=")[0], word.partition("=")[2]) for word in words]


def with_hints(message: str) -> str:
    """One paragraph, which shows how to write each keyword that it names as an option."""
    if "(hidden " in message:
        message += " A hidden label is one that only one patient has: look for a slip of typing."
    names = dict.fromkeys(n for n in re.findall(r"\b(\w+)=(?!=)", message) if n in EXAMPLES)
    hints = [f"{flag(name)} {EXAMPLES[name]}" for name in names]
    if "Correct those cells" in message:
        hints.append(f"{flag('missing')} {EXAMPLES['missing']}")
    if "Say which value is the event" in message:
        hints += ["\"I(grade == 'severe') ~ age\"", '--event "status == 2"']
    ending = f" On the command line, write it as in: {'; '.join(hints)}"
    return " ".join((message + ending * bool(hints)).split())
