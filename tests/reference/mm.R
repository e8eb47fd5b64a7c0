# Writes mm.json: designs, responses and what robustbase::lmrob makes of them.
# Run from this folder: Rscript mm.R
library(robustbase)
set.seed(1)

case <- function(x, y) {
  x <- round(as.matrix(x), 3)
  y <- round(y, 3)
  # The defaults, searched longer and solved more tightly.
  control <- lmrob.control(nResample = 3000, k.max = 5000, max.it = 5000,
                           refine.tol = 1e-10, rel.tol = 1e-12)
  fit <- lmrob(y ~ x, control = control)
  list(x = unname(x), y = y, coefficients = unname(coef(fit)), scale = fit$scale,
       std_errors = unname(sqrt(diag(vcov(fit)))), weights = unname(fit$rweights))
}

x <- matrix(rnorm(400), 80)
line <- drop(x %*% c(2, -1, 0.5, 0, 1))
moved <- x
moved[1:16, 1] <- moved[1:16, 1] + 8
groups <- model.matrix(~ factor(rep(1:4, c(40, 25, 10, 5))))[, -1]

cases <- list(
  stackloss = case(stackloss[, 1:3], stackloss$stack.loss),
  normal = case(x, line + rnorm(80)),
  heavy_tails = case(x, line + rt(80, 2)),
  bad_responses = case(x, line + rnorm(80) + 8 * (1:80 <= 20)),
  bad_leverage = case(moved, line + rnorm(80)),
  factor = case(cbind(x[, 1:2], groups), 2 * x[, 1] + groups[, 2] + rnorm(80) + 9 * (1:80 %% 8 == 0))
)
writeLines(jsonlite::toJSON(cases, digits = I(15), auto_unbox = TRUE), "mm.json")
