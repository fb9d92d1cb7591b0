"""The calls of chapters 6 and 7 agree with the R code printed beside them."""

import numpy as np
import pytest
from helpers import in_r

import eyelab as el

R = in_r("marginal")
CNV = "refraction ~ cnv", el.load("cnv_refraction")
SMALL = (
    "field ~ age + sex + hypertension + aphakic + acuity_loss",
    el.load("glaucoma_fields").query("small_study == 1"),
)
CALLS = {
    "unstructured": lambda: el.gls(*CNV, eye="role"),
    "compound": lambda: el.gls(*CNV, eye="role", covariance="compound"),
    "sandwich": lambda: el.gee(*CNV, se="sandwich"),
    "robust": lambda: el.mixed(*SMALL, se="corrected"),
    "adjusted": lambda: el.mixed(*SMALL, df="kenward-roger"),
    "free": lambda: el.gls(*SMALL, df="kenward-roger"),
    "corrected": lambda: el.gee(*SMALL),
}


@pytest.mark.parametrize("name", CALLS)
def test_same_model_in_r(name):
    ours = CALLS[name]().tidy()[["estimate", "std_error", "df"]]
    np.testing.assert_allclose(ours.iloc[:, : len(R[name][0])], R[name], rtol=1e-3)
