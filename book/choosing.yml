# The flow chart and the tables of choosing.md. A step is a question with its answers, or a model.
# tests/test_choosing.py runs every call.
question: What is the outcome?
hint: Pressure and thickness are measurements. If follow-up varies, a yes or no is a time to an event.
answers:
  A measurement:
    question: Which rows share a patient?
    answers:
      One row for each patient:
        question: Does a straight line fit?
        hint: Fit one, and plot its residuals. If you have not looked yet, start with the first two.
        answers:
          A line fits, with one predictor:
            model: Simple linear regression
            note: With a two-level predictor, this is the t test.
            chapter: 01_simple_regression
            call: |
              trial = el.load("acuity_trial")
              smf.ols("logmar ~ treated", trial).fit()
          A line fits, with several predictors:
            model: Multiple linear regression
            note: Also called the general linear model. It includes ANOVA and ANCOVA.
            chapter: 02_adjusting_and_checking
            call: |
              trial = el.load("acuity_trial")
              smf.ols("logmar ~ treated + age", trial).fit()
          The shape is not a line:
            question: What shape is it?
            answers:
              A smooth curve:
                model: Polynomial regression
                note: Do not trust the curve near the ends of the data, or beyond them.
                chapter: 03_when_assumptions_fail
                call: |
                  right = el.load("wesdr").query("eye == 'OD'")
                  smf.ols("bmi ~ diabetes_years + I(diabetes_years**2)", right).fit()
              A bend at a known place:
                model: Linear spline
                note: Also called piecewise regression. Choose the knot before you look at the data.
                chapter: 03_when_assumptions_fail
                call: |
                  right = el.load("wesdr").query("eye == 'OD'")
                  right = right.assign(past_10=np.maximum(right["diabetes_years"] - 10, 0))
                  smf.ols("bmi ~ diabetes_years + past_10", right).fit()
              A bend at an unknown place:
                model: Broken stick for independent rows
                note: A breakpoint that was searched for needs its own test and interval.
                chapter: 14_breakpoints
                call: |
                  right = el.load("wesdr").query("eye == 'OD'")
                  right = right.assign(age=right["age_at_diagnosis"] + right["diabetes_years"])
                  el.broken_stick("bmi ~ age", right, x="age", patient=None)
          Another assumption fails:
            question: Which assumption?
            answers:
              The residuals are skewed:
                model: Regression on a transformed outcome
                note: After taking logs, an exponentiated coefficient is a ratio of geometric means.
                chapter: 03_when_assumptions_fail
                call: |
                  right = el.load("wesdr").query("eye == 'OD'")
                  smf.ols("np.log(sbp) ~ diabetes_years", right).fit()
              Unequal spread, of known form:
                model: Weighted least squares
                note: Weight each row by one over its variance. A mean of n tests has weight n.
                chapter: 03_when_assumptions_fail
                call: |
                  tests = el.load("vf_controls").groupby("patient")
                  means = tests[["mean_sens", "age"]].mean()
                  smf.wls("mean_sens ~ age", means, weights=tests.size()).fit()
              Unequal spread, of unknown form:
                model: Feasible generalised least squares
                note: Estimate the variances from a first fit. HC3 errors guard against getting them wrong.
                chapter: 03_when_assumptions_fail
                call: |
                  right = el.load("wesdr").query("eye == 'OD'")
                  first = smf.ols("sbp ~ diabetes_years", right).fit()
                  spread = sm.OLS(np.log(first.resid**2), first.model.exog).fit()
                  weights = np.exp(-spread.fittedvalues)
                  smf.wls("sbp ~ diabetes_years", right, weights=weights).fit(cov_type="HC3")
              The predictors overlap:
                model: Principal components, or fewer predictors
                note: Variance inflation factors and eigenvalues reveal this multicollinearity.
                chapter: 03_when_assumptions_fail
                call: |
                  right = el.load("wesdr").query("eye == 'OD'")
                  pressure = sm.PCA(right[["sbp", "dbp"]], ncomp=1).factors["comp_0"]
                  smf.ols("iop ~ pressure", right.assign(pressure=pressure)).fit()
      Both eyes, measured once:
        question: What do you need from the model?
        hint: For a measurement, all three usually agree. They differ in what they assume.
        answers:
          A sound default, with each patient's own level:
            model: Linear mixed model
            note: A random intercept for each patient. Patients with only one eye stay in. If the spread is unequal, it widens its intervals and says so.
            chapter: 05_mixed_models
            call: |
              el.mixed("iop ~ sbp + sex", el.load("wesdr"))
          Different variances in the two eyes:
            model: Marginal model by generalised least squares
            note: Suits a diseased eye and its healthy fellow. Name the column that tells them apart.
            chapter: 06_marginal_models
            call: |
              el.gls("refraction ~ cnv", el.load("cnv_refraction"), eye="role")
          No reliance on a model of the correlation:
            model: Linear GEE
            note: Its robust errors are corrected for small samples. They hold whatever the pattern of variances, as when the scatter grows with age.
            chapter: 06_marginal_models
            call: |
              el.gee("field ~ age + hypertension", el.load("glaucoma_fields"))
      Repeated visits, of one eye or both:
        question: What is the question?
        answers:
          How fast does each eye change?:
            model: Mixed model with random slopes
            note: If the model is right, it stays valid when dropout depends on earlier results.
            chapter: 08_eyes_over_time
            call: |
              el.mixed("md ~ years", el.load("glaucoma_cohort"), random="years")
          How does the average change?:
            model: Marginal model over eyes and visits
            note: The standard errors depend on `over_time`, and `"unstructured"` suits a few fixed visits.
            chapter: 08_eyes_over_time
            call: |
              visits = el.load("glaucoma_cohort").query("visit <= 5")
              el.gls("md ~ years", visits, time="visit", over_time="unstructured")
          Do centres differ as well?:
            model: Multilevel model
            note: Visits within eyes, within patients, within centres. List the levels from the outside in.
            chapter: 08_eyes_over_time
            call: |
              levels = {"site": "1", "patient": "years", "eye": "years"}
              el.mixed("md ~ years", el.load("glaucoma_cohort"), random=levels)
          Where does the relation bend?:
            question: Could there be outliers?
            hint: These models also take two eyes measured once.
            answers:
              No outliers:
                model: Segmented mixed model
                note: It uses every row, and BIC chooses the number of breakpoints.
                chapter: 14_breakpoints
                call: |
                  visits = el.load("glaucoma_cohort")
                  el.broken_stick("rnfl ~ md + years", visits, x="md", method="smm")
              Outliers are possible:
                model: Robust broken stick
                note: It sets aside the rows that fit worst. This default is unpublished, so report `method="limbare"` beside it.
                chapter: 15_robust_breakpoints
                call: |
                  visits = el.load("glaucoma_cohort")
                  el.broken_stick("cdr ~ md + disc_area", visits, x="md")
  Yes or no:
    question: Which rows share a patient?
    answers:
      One row for each patient:
        model: Logistic regression
        note: A generalised linear model with the logit link. Exponentiated coefficients are odds ratios.
        chapter: 09_logistic_regression
        call: |
          patients = el.load("wesdr_progression")
          smf.glm("ret ~ gly + dur", patients, family=sm.families.Binomial()).fit()
      Both eyes, or repeated visits:
        question: Whose odds ratio do you want?
        hint: The two differ, often greatly. To compare groups of patients, you want the population's.
        answers:
          The population's average:
            model: Logistic GEE
            note: It compares the risk in one group of eyes with the risk in another.
            chapter: 10_gee_binary
            call: |
              el.gee("macular_edema ~ glyc_hb", el.load("wesdr"), family="binomial")
          One patient's own:
            model: Logistic mixed model
            note: A generalised linear mixed model (GLMM). Its odds ratios are further from 1 than GEE's.
            chapter: 11_glmm
            call: |
              el.mixed("macular_edema ~ glyc_hb", el.load("wesdr"), family="binomial")
  A count:
    question: Which rows share a patient?
    answers:
      One row for each patient:
        model: Poisson regression
        note: A generalised linear model with the log link. Robust errors allow for counts that vary more than a Poisson's.
        chapter: 09_logistic_regression
        call: |
          eyes = el.simulate.two_eyes(100, family="poisson", mean=3, rho=0.5, seed=1)
          right = eyes.query("eye == 'OD'")
          smf.glm("y ~ x", right, family=sm.families.Poisson()).fit(cov_type="HC0")
      Both eyes, or repeated visits:
        question: Whose rate do you want?
        hint: If follow-up varies, pass its logarithm as the offset.
        answers:
          The population's average:
            model: Poisson GEE
            note: Exponentiated coefficients are rate ratios.
            chapter: 10_gee_binary
            call: |
              eyes = el.simulate.two_eyes(100, family="poisson", mean=3, rho=0.5, seed=1)
              el.gee("y ~ x", eyes, family="poisson")
          One patient's own:
            model: Poisson mixed model
            note: A GLMM, which also predicts each patient's rate. For a rate ratio in a small study, GEE is safer.
            chapter: 11_glmm
            call: |
              eyes = el.simulate.two_eyes(100, family="poisson", mean=3, rho=0.5, seed=1)
              el.mixed("y ~ x", eyes, family="poisson")
  Time to an event:
    question: Do the predictors change during follow-up?
    answers:
      Predictors are fixed at entry:
        question: Which describes your study?
        hint: Check that hazards are proportional with a log(−log) plot.
        answers:
          One eye of each patient:
            model: Cox model
            note: Exponentiated coefficients are hazard ratios. Censored eyes count for as long as they were seen.
            chapter: 12_cox_models
            call: |
              untreated = el.load("drs").query("treated == 0")
              el.cox("months ~ risk", untreated, event="event", patient=None)
          Both eyes, for the population's average:
            model: Cox model with robust errors
            note: The errors allow for the pairing.
            chapter: 12_cox_models
            call: |
              el.cox("months ~ treated + risk", el.load("drs"), event="event")
          Both eyes, for one patient's own hazard:
            model: Cox model with a shared frailty
            note: The frailty is a random effect that a patient's eyes share.
            chapter: 12_cox_models
            call: |
              el.cox("months ~ treated + risk", el.load("drs"), event="event", frailty=True)
          Hazards are not proportional:
            model: Stratified Cox model
            note: Each level of the offending variable gets its own baseline hazard, and no hazard ratio.
            chapter: 12_cox_models
            call: |
              el.cox("months ~ treated", el.load("drs"), event="event", strata="diabetes_type")
      A predictor changes in steps, as treatment does:
        model: Extended Cox model
        note: Give one row for each interval between visits, with the time-dependent predictor's value at its start.
        chapter: 12_cox_models
        call: |
          rows = el.load("pbcseq")  # A liver trial, in which ascites comes and goes
          next_day = rows.groupby("patient")["day"].shift(-1)
          rows["stop"] = next_day.fillna(rows["futime"])
          rows["died"] = next_day.isna() & (rows["status"] == 2)
          rows["ascites"] = rows.groupby("patient")["ascites"].ffill()
          el.cox("stop ~ ascites", rows, event="died", start="day", eye=None)
      A marker drifts, and is measured with error:
        model: Joint model
        note: A mixed model for the marker feeds a hazard model for the event.
        chapter: 13_joint_models
        call: |
          visits = el.simulate.marker_and_event(100, seed=1)
          el.joint(
              "md ~ years", "follow_up ~ age", visits, time="years", event="event", random="years"
          )
