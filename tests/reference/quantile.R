# Writes quantile.json: designs, responses and what quantreg::rq makes of them.
# Run from this folder: Rscript quantile.R
library(quantreg)
set.seed(1)

case <- function(x, y, taus) {
  x <- unname(round(as.matrix(x), 3))
  y <- round(y, 4)
  fits <- lapply(taus, function(tau) {
    fit <- rq(y ~ x, tau = tau)
    table <- unname(coef(summary(fit, se = "nid")))
    list(tau = tau, loss = fit$rho, coefficients = table[, 1], std_errors = table[, 2])
  })
  list(x = x, y = y, fits = fits)
}

data(engel)
x <- matrix(rnorm(404), 101)
line <- drop(x %*% c(2, -1, 0.5, 0))

cases <- list(
  engel = case(engel$income, engel$foodexp, c(0.01, 0.25, 0.5, 0.9)),
  normal = case(x, line + rnorm(101), c(0.25, 0.5, 0.9)),
  bad_responses = case(x, line + rt(101, 3) + 9 * (1:101 <= 10), c(0.1, 0.5)),
  unequal_spread = case(x, line + exp(x[, 1]) * rnorm(101), c(0.5, 0.75))
)
jsonlite::write_json(cases, "quantile.json", digits = NA, auto_unbox = TRUE)
