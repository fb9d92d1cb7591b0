# Robust (CR2) errors for mixed and marginal linear models, against clubSandwich.
library(lme4)
library(clubSandwich)

fields <- dataset("glaucoma_fields")
gaps <- fields[seq_len(nrow(fields)) %% 7 != 0, ]
cohort <- dataset("glaucoma_cohort")
few <- subset(cohort, patient %in% unique(patient)[1:30])
# Twelve invented centres of under 64 rows. In larger clusters eyelab uses another form of CR2.
early <- transform(subset(cohort, visit <= 2), site = patient %% 12, rnfl = rnfl + patient %% 12)
field <- field ~ age + sex + hypertension + aphakic + acuity_loss
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10, maxfun = 1e5))

from_club <- function(fit, ...) {
  covariance <- vcovCR(fit, ..., type = "CR2")
  table <- coef_test(fit, covariance)
  test <- Wald_test(fit, constrain_zero(2:3), covariance, test = "HTZ")
  list(estimate = table$beta, std_error = table$SE, df = table$df,
       joint = c(test$Fstat, test$df_denom))
}

assign("gaps", gaps, globalenv())  # clubSandwich looks the data up by name.
list(
  intercept = from_club(lmer(update(field, ~ . + (1 | patient)), gaps, control = tight)),
  slopes = from_club(lmer(rnfl ~ years + age + (years | patient) + (1 | patient:eye), few,
                          control = tight)),
  centres = from_club(lmer(rnfl ~ years + age + (1 | site) + (1 | patient), early,
                           control = tight)),
  compound = from_club(nlme::gls(field, gaps, nlme::corCompSymm(form = ~ 1 | patient)),
                       cluster = gaps$patient)
)
