"""`eyelab-report`, as a reader runs it: from an installed wheel, in a folder of their own."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from helpers import python
from openpyxl import load_workbook

import eyelab as el
from eyelab.catalog import FOLDER
from eyelab.template import command, options, page

ROOT = Path(__file__).parents[1]
LABEL = "<script>alert(1)</script> $x^$ *y*"


def test_a_messy_workbook_gives_a_private_page_from_a_wheel(tmp_path):
    site, work = tmp_path / "site", tmp_path / "my study"
    work.mkdir()
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet"]
    python("-m", "pip", "install", *offline, "-t", site, ROOT)
    book = load_workbook(FOLDER / "clinic_audit.xlsx")
    book.active.title = "SECRET sheet"
    for cell in (cell for row in book.active for cell in row if cell.value == "Female"):
        cell.value = LABEL
    book.save(file := work / "SECRET.xlsx")
    (work / "random.py").write_text("raise SystemExit('a script of the reader')")
    before = file.read_bytes()

    (program,) = site.glob("*/eyelab-report*")
    arguments = ["IOP ~ CCT + Sex", "--dayfirst", "yes", "--missing", "refused", "cct=999"]
    done = subprocess.run(
        [program, file.name, *arguments, "--per", "100"],
        cwd=work,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "160 patients" in done.stdout and "Dropped 18 incomplete rows" in done.stdout
    assert {path.name for path in work.iterdir()} == {file.name, "random.py", "report.html"}
    assert file.read_bytes() == before

    html, n_figures = re.subn(r'src="data:[^"]+"', "", (work / "report.html").read_text("utf-8"))
    eyes = el.read(file, dayfirst=True, missing={"*": "refused", "cct": 999})
    with pytest.warns(match="Dropped"):
        expected = el.mixed("iop ~ cct + sex", eyes).report("cct", per=100)
    assert expected.split("\n")[-1].replace("<", "&lt;") in html
    assert n_figures == 4 and html.count("<h2>") == 6
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $x^$ *y*" in html
    assert not re.search(r"<script|<link|src=|href=|url\(|SECRET|In the example", html)
    assert not any(word in html for word in [*eyes["patient"], str(tmp_path), "refused"])


def test_a_failure_is_one_paragraph_and_keeps_the_earlier_report(tmp_path, capfd):
    earlier = tmp_path / "report.html"
    earlier.write_text(page.SIGNATURE)
    assert command.main([str(FOLDER / "clinic_audit.xlsx"), "iop ~ age", "-o", str(earlier)]) == 1
    (message,) = capfd.readouterr().err.splitlines()
    assert "day or the month" in message and "--dayfirst yes" in message
    assert list(tmp_path.iterdir()) == [earlier] and earlier.read_text() == page.SIGNATURE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "study.csv"], "must end with .html"),
        (["-o", "paper.html"], "is not a report"),
        (["-o", "absent/report.html"], "no folder"),
        (["--famly", "poisson"], "--famly"),
        (["--per", "ten"], "positive number"),
        (["--sides", "1"], "1=OD"),
    ],
)
def test_bad_options_change_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("study.csv", "paper.html"):
        Path(name).write_text("mine")
    assert command.main(["study.csv", "y ~ x", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


def test_an_unnamed_report_never_replaces_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for expected in ("report.html", "report-2.html", "report-3.html"):
        assert command.destination(None).name == expected
        command.save(page.SIGNATURE, Path(expected))


def test_the_options_are_the_notebooks_parameters():
    import nbformat

    cells = nbformat.read(command.NOTEBOOK, as_version=4).cells
    (source,) = (cell.source for cell in cells if "parameters" in cell.metadata.get("tags", []))
    assert set(re.findall(r"(?m)^(\w+) =", source)) == {"file", "formula", *options.EXAMPLES}
    words = (
        "f y~x --patient no --sides 1=OD OU=none --random site=1 patient=years --missing <=5 a=9"
    )
    assert options.parameters(options.parser().parse_args(words.split())) == {
        "file": "f",
        "formula": "y~x",
        "patient": False,
        "sides": {"1": "OD", "OU": None},
        "random": {"site": "1", "patient": "years"},
        "missing": {"*": ["<=5"], "a": ["9"]},
    }
