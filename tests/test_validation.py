"""The validation page says what the saved results say, and those say what the package does."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "benchmarks")


def test_the_page_is_current():
    import validation

    page = validation.PAGE.read_text(encoding="utf-8")
    assert page == validation.render(), "Run python tests/benchmarks/validation.py"


def test_the_saved_coverage_is_of_todays_studies_at_full_size():
    import calibration

    saved = calibration.results()
    assert list(saved.index) == [key for key in calibration.every_row() if key in saved.index]
    assert (saved["replicates"] == calibration.REPLICATES).all()


def test_every_saved_result_covers_in_its_longest_run():
    import calibration

    saved = calibration.results()
    assert len(saved) == len(calibration.every_row())
    assert saved["longer"].fillna(saved["coverage"]).min() >= 0.93


def test_every_study_runs_and_has_a_place_on_the_page():
    import calibration
    import validation

    assert sorted(sum(validation.SECTIONS.values(), ())) == sorted(calibration.MODELS)
    for name, model in calibration.MODELS.items():
        for title, study in model.studies.items():
            rows = calibration.measure(name, title, 40, replicates=2)
            assert list(rows.index.get_level_values("term")) == list(study.truth)


@pytest.mark.parametrize(
    ("model", "study", "patients"),
    [
        ("gee-slopes", "visits, fellow-eye", 15),
        ("gee-binary", "patient-level", 40),
        ("gee-binary", "dose, rare outcome", 40),
    ],
)
def test_default_intervals_cover(model, study, patients):
    import calibration

    assert calibration.measure(model, study, patients, replicates=500)["coverage"].item() >= 0.93


def test_a_saved_result_can_be_repeated():
    import calibration

    rows = calibration.measure("gee", "rare exposure, SD doubled if exposed", 40)
    assert_allclose(rows, calibration.results().loc[rows.index], atol=1e-3)


def test_rerunning_one_model_keeps_the_others(monkeypatch, tmp_path):
    import calibration

    before = calibration.results()
    monkeypatch.setattr(calibration, "RESULTS", tmp_path / "coverage.csv")
    calibration.save(before)
    rows = calibration.measure("icc", "heavy tails", 15, replicates=4)
    calibration.save(rows)
    after = calibration.results()
    assert_allclose(after.loc[rows.index], rows, atol=1e-5)
    pd.testing.assert_frame_equal(after.drop(rows.index), before.drop(rows.index))
