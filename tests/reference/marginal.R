# Runs the R code printed in chapters 6 and 7, and records what it gives.

run_printed(list.files("notebooks", "^0[67]_.*ipynb$", full.names = TRUE))

with_df <- function(table) unname(table[, c("Estimate", "Std. Error", "df")])

list(
  unstructured = with_df(coef(summary(unstructured))),
  compound = with_df(coef(summary(compound))),
  sandwich = unname(as.matrix(coef(summary(sandwich))[, 1:2])),
  robust = cbind(robust$beta, robust$SE, robust$df),
  adjusted = with_df(adjusted),
  free = with_df(coef(summary(free))),
  corrected = cbind(corrected$beta, corrected$SE, corrected$df)
)
