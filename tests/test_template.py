"""Chapter 18's steps choose the right model, and let no identifier through."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.text import Text

import eyelab as el
from eyelab import template

EYES = el.load("wesdr").head(300)
TRIAL, VISITS = el.load("drs"), el.load("glaucoma_cohort").head(500)


def fitted(data, formula, **settings):
    plan = template.make_plan(data, formula, **settings)
    return plan, plan.model(plan.formula, plan.data, **plan.options)


def everything_shown(plan, fit):
    """The report's HTML, and all the text in its figures."""
    template.plot_data(plan)
    template.diagnose(plan, fit)
    parts = [plan, el.describe(plan.data, **plan.table_one), plan.table(fit), plan.write_up(fit)]
    others = template.other_approaches(plan, fit)
    parts += [template.plot_effect(plan, fit), template.checks(plan, fit)]
    parts += [others.table(), others.plot()]
    html = "".join(part._repr_html_() for part in parts if part is not None)
    drawn = [text.get_text() for k in plt.get_fignums() for text in plt.figure(k).findobj(Text)]
    plt.close("all")
    return html, " ".join(drawn)


@pytest.mark.parametrize(
    ("data", "formula", "settings", "model", "options"),
    [
        (EYES, "iop ~ sbp", {}, el.mixed, {}),
        (EYES, "any_retinopathy ~ sbp", {}, el.gee, {"family": "binomial"}),
        (EYES, "I(iop > 18) ~ sbp", {"random": 1}, el.mixed, {"family": "binomial", "random": "1"}),
        (EYES, "iop ~ sbp", {"family": "poisson"}, el.gee, {"family": "poisson"}),
        (TRIAL, "months ~ treated", {"event": "Event"}, el.cox, {}),
        (TRIAL, "months ~ treated", {"event": "event > 0"}, el.cox, {}),
        (VISITS, "md ~ years * sex", {"random": "Years"}, el.mixed, {"random": "years"}),
    ],
)
def test_the_plan_gives_the_fit_that_the_book_teaches(data, formula, settings, model, options):
    plan, fit = fitted(data, formula, **settings)
    expected = model(formula, data, **options)
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy(), rtol=1e-5)
    assert plan.write_up(fit).count("95% CI") == len(plan.terms)


def test_the_fellow_eye_plot_puts_each_side_on_its_own_axis():
    eyes = EYES.iloc[1:].sample(frac=1, random_state=0)
    template.plot_data(template.make_plan(eyes, "iop ~ sbp"))
    ax, wide = plt.gca(), eyes.pivot(index="patient", columns="eye", values="iop").dropna()
    plt.close("all")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("iop, OD", "iop, OS")
    assert sorted(ax.collections[0].get_offsets().tolist()) == sorted(wide.to_numpy().tolist())


def test_one_eye_a_patient_gets_least_squares():
    right = EYES.query("eye == 'OD'")
    np.testing.assert_allclose(
        fitted(right, "IOP ~ BMI")[1].bse, smf.ols("iop ~ bmi", right).fit().bse
    )
    # Here the scatter grows with blood pressure, and HC2 is CR2 for one row a patient.
    robust = smf.ols("iop ~ sbp", right).fit(cov_type="HC2").bse["sbp"]
    assert fitted(right, "IOP ~ SBP")[1].bse["sbp"] == pytest.approx(robust, rel=0.01)


@pytest.mark.parametrize(
    ("formula", "settings"),
    [
        ("iop ~ arm", {}),
        ("any_retinopathy ~ sbp * sex", {"describe": "arm"}),
        ("sbp ~ I(arm == 'a')", {"event": "any_retinopathy"}),
    ],
)
def test_no_identifier_reaches_a_table_or_a_figure(formula, settings):
    arm = np.where(EYES["patient"] % 2, "a", "<i>$x^$").astype(object)
    arm[EYES["patient"] == 7] = "see SECRET Smith"
    data = EYES.assign(patient="SECRET" + EYES["patient"].astype(str), arm=arm, town="SECRET")
    data = template.prepare(data, where="patient != 'SECRET9'")
    html, drawn = everything_shown(*fitted(data, formula, **settings))
    assert "SECRET" not in html + drawn
    assert "(hidden 1)" in html and "kept 298 of 300 rows" in html
    assert "&lt;i&gt;$x^$" in html and "<i>" not in html
    assert "$x" not in drawn.replace(r"\$", "")


@pytest.mark.parametrize(
    ("data", "formula", "settings"),
    [
        (EYES, "iop ~ sbp", {}),
        (EYES, "iop ~ sbp", {"robust": True}),
        (EYES, "any_retinopathy ~ sbp", {}),
        (EYES.query("eye == 'OD'"), "iop ~ sbp", {"family": "poisson"}),
        (TRIAL, "months ~ treated", {"event": "event"}),
    ],
)
def test_the_diagnostics_are_the_same_whoever_has_which_id(data, formula, settings):
    def drawn(ids):
        template.diagnose(*fitted(data.assign(patient=ids), formula, **settings))
        figure = plt.gcf()
        plt.close("all")
        points = [dots.get_offsets() for ax in figure.axes for dots in ax.collections]
        return [text.get_text() for text in figure.findobj(Text)], np.vstack(points)

    words, points = drawn(data["patient"])
    other_words, other_points = drawn(10_000 - data["patient"])
    assert words == other_words
    np.testing.assert_allclose(points, other_points, atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("iop ~ C(patient)", {}, "identify"),
        ("iop ~ surname", {}, "identify"),
        ("iop ~ sbp", {"describe": ["dob"]}, "identify"),
        ("iop ~ sbp", {"describe": ["who"]}, "identify"),
        ("iop ~ sbp", {"describe": ["agee"]}, "no column"),
        ("iop ~ 1", {}, "no predictor"),
        ("iop ~ sbp", {"term": "sex"}, "no term 'sex'. Choose from 'sbp'"),
        ("iop ~ sbp", {"labels": "IOP"}, "labels= takes a dictionary"),
        ("iop ~ sbp", {"strata": "sex"}, "needs event="),
        ("months ~ sbp", {}, "time to an event"),
        ("sex ~ sbp", {}, "which value is the event"),
    ],
)
def test_refusals(formula, settings, message):
    people = {"surname": EYES["sex"], "dob": 30000, "who": "x" + EYES["patient"].astype(str)}
    data = EYES.assign(**people, months=EYES["bmi"], event=EYES["any_retinopathy"])
    with pytest.raises(el.DataError, match=message):
        template.make_plan(data, formula, **settings)


def test_acuities_and_dates_are_converted():
    seen = pd.to_datetime(["2024-01-01", "2020-01-01", "2024-01-01"])
    eyes = pd.DataFrame(
        {"patient": 1, "eye": ["OD", "OD", "OS"], "va": ["6/60", "6/6", "CF"], "seen": seen}
    )
    found = template.prepare(eyes, acuity="VA", date="Seen")
    assert found["va"].tolist() == [1, 0, 1.9]
    assert found["years"].tolist() == [4, 0, 0]


def test_the_tables_say_what_unit_the_slope_is_for():
    plan, fit = fitted(EYES, "iop ~ sbp + sex", per=10, x_unit="mmHg", labels={"sbp": "SBP"})
    for table in (plan.table(fit), template.other_approaches(plan, fit).table()):
        assert table.index[0] == "SBP (mmHg), per 10 units"


def compared(data, formula, **settings):
    """The caption and the panels of the figure of other approaches, and their table."""
    others = template.other_approaches(*fitted(data, formula, **settings))
    caption = others.plot()
    axes = [ax for k in plt.get_fignums() for ax in plt.figure(k).axes]
    for ax in axes[:1]:
        ax.figure.canvas.draw()
    plt.close("all")
    return caption, axes, others.table()


@pytest.mark.parametrize(
    ("data", "formula", "settings"),
    [
        (EYES, "iop ~ sbp", {"per": 10}),
        (EYES, "np.log2(iop) ~ sbp", {"per": 10}),
        (TRIAL, "months ~ treated", {"event": "event"}),
    ],
)
def test_the_figure_of_approaches_draws_the_tables_intervals(data, formula, settings):
    _, (ax,), table = compared(data, formula, **settings)
    printed = [text.replace("−", "-").split(" to ") for text in table["95% CI"].iloc[1:]]
    drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(drawn, np.array(printed, float), atol=0.005)
    assert [tick.get_text().split(" (")[0] for tick in ax.get_yticklabels()] == [*table.index[1:]]


def test_the_figure_of_approaches_copes_with_awkward_studies():
    assert compared(EYES.query("eye == 'OD'"), "iop ~ sbp")[:2] == (None, [])
    caption, axes, _ = compared(EYES.assign(site=EYES["patient"] % 6), "iop ~ C(site)")
    assert len(axes) == 4 and "first 4 of the table's 5" in caption
    _, (ax,), _ = compared(EYES.assign(sbp=EYES["sbp"] / 1e6), "any_retinopathy ~ sbp")
    assert ax.get_xlabel() == "Log odds ratio (95% CI)"


def test_robust_plans_a_gee_for_a_measurement():
    eyes = el.load("wesdr")
    for data in (eyes, eyes[eyes["eye"] == "OD"]):
        plan, fit = fitted(data, "iop ~ proteinuria", robust=True)
        expected = el.gee("iop ~ proteinuria", data)
        assert fit.bse.to_numpy() == pytest.approx(expected.bse.to_numpy())
        assert "estimating equations" in everything_shown(plan, fit)[0]
    with pytest.raises(el.DataError, match="Choose one"):
        fitted(eyes, "iop ~ proteinuria", robust=True, random="1")
