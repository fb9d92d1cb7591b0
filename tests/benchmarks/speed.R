# The R side of speed.py. Each line of input is JSON naming a fit, a formula and a CSV file; each
# line of output gives the least CPU milliseconds from data frame to printed table, and the table.

patient_order <- function(data) {
  # geepack needs numeric IDs and each patient's rows together.
  data$patient <- as.integer(factor(data$patient))
  data[order(data$patient), ]
}

gee <- function(formula, data, family) {
  fit <- geepack::geeglm(formula, family, patient_order(data), id = patient, corstr = "exchangeable")
  summary(fit)
}

stick <- function(formula, data, ...) {
  # segmented refits by evaluating the call in the global environment.
  visits <<- data
  line <- eval(bquote(nlme::lme(.(formula), random = ~ 1 | patient / eye, data = visits)))
  control <- segmented::seg.control(seed = 1, ...)
  fit <- segmented::segmented.default(line, seg.Z = ~x, psi = c(-9, 1), control = control)
  list(coefficients = fit$psi[, c("Est.", "St.Err")])
}

fits <- list(
  lmer = function(formula, data) summary(lmerTest::lmer(formula, data)),
  kenward_roger = function(formula, data) {
    summary(lmerTest::lmer(formula, data), ddf = "Kenward-Roger")
  },
  glmer = function(formula, data) {
    # The default pair of optimisers is slower, and fails to converge on the ragged data.
    control <- lme4::glmerControl(optimizer = "bobyqa")
    summary(lme4::glmer(formula, data, binomial, control, nAGQ = 15))
  },
  mmrm = function(formula, data) {
    data <- transform(data, patient = factor(patient), eye = factor(eye))
    if (!is.null(data$visit)) data$visit <- factor(data$visit)
    summary(mmrm::mmrm(formula, data))
  },
  logistic_gee = function(formula, data) gee(formula, data, binomial),
  linear_gee = function(formula, data) gee(formula, data, gaussian),
  cr2 = function(formula, data) {
    table <- clubSandwich::coef_test(lm(formula, data), "CR2", cluster = data$patient)
    list(coefficients = cbind(table$beta, table$SE, table$df_Satt))
  },
  coxph = function(formula, data) {
    table <- coef(summary(survival::coxph(formula, data, cluster = patient)))
    list(coefficients = table[, c("coef", "robust se", "z", "Pr(>|z|)")])
  },
  segmented = function(formula, data) stick(formula, data),
  segmented_once = function(formula, data) stick(formula, data, n.boot = 0)
)

measure <- function(fit, formula, data) {
  spent <- runs <- 0
  best <- Inf
  batch <- 1
  while (spent < 0.3 || !is.finite(best) || (runs < 6 && spent < 2.5)) {
    seconds <- sum(system.time(gcFirst = FALSE, for (k in seq_len(batch)) {
      capture.output(print(result <- fit(formula, data)))
    })[1:2])
    # R's clock ticks in milliseconds, so quick fits are timed in batches.
    if (seconds < 0.04) batch <- 2 * batch else best <- min(best, seconds / batch)
    spent <- spent + seconds
    runs <- runs + 1
  }
  table <- result$coefficients
  list(ms = 1000 * best, estimate = table[, 1], std_error = table[, 2])
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  job <- jsonlite::fromJSON(line)
  answer <- NULL
  if (suppressMessages(require(job$package, character.only = TRUE, quietly = TRUE))) {
    answer <- measure(fits[[job$fit]], as.formula(job$formula), read.csv(job$file))
  }
  cat(jsonlite::toJSON(answer, digits = NA, auto_unbox = TRUE), "\n")
  flush(stdout())
}
