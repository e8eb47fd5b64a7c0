# Writes validation.json: the tests of bias, slope and SEP by t.test, lm and the F distribution.
# Run from the repository's root: Rscript tests/reference/validation.R
library(jsonlite)

set.seed(3)
reference <- rnorm(24, 10, 2)
predicted <- 0.93 * reference + 0.85 + rnorm(24, 0, 0.3)
errors <- predicted - reference
bias <- t.test(errors)
# With the predictions as an offset, lm tests whether the slope is 1.
line <- lm(reference ~ predicted + offset(predicted))
slope <- coef(summary(line))[2, ]
calibration <- rnorm(60, 0, 0.25)
sep <- var.test(errors, calibration, alternative = "greater")

write_json(
  list(
    reference = reference, predicted = predicted, rmsecv = sd(calibration), df = 59,
    bias = unname(c(bias$estimate, diff(bias$conf.int) / 2, bias$p.value)),
    slope = unname(c(1 + slope[1], diff(confint(line)[2, ]) / 2, slope[4])),
    sep = unname(c(sd(errors), sd(errors) / sqrt(sep$conf.int[1]), sep$p.value))
  ),
  "tests/reference/validation.json", digits = I(17), auto_unbox = TRUE
)
