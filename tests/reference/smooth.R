# Writes smooth.json: curves, a response and what mgcv makes of them by REML.
# Run from this folder: Rscript smooth.R
library(mgcv)
set.seed(14)
n <- 150
m <- 30
grid <- seq(0, 1, length = m)
curves <- round(t(apply(matrix(rnorm(n * m), n), 1, cumsum)), 2)
z <- round(rnorm(n) + curves[, 15] / 4, 2)
weights <- rep(1:3, length = n)
y <- round(drop(curves %*% sin(2 * pi * grid)) / (m - 1) + z / 2 + rnorm(n, sd = 0.3 / sqrt(weights)), 3)
t <- matrix(grid, n, m, byrow = TRUE)
by <- curves / (m - 1)
fit <- gam(y ~ z + s(t, by = by, k = 20), weights = weights, method = "REML")
beta <- predict(fit, data.frame(t = grid, by = 1, z = 0), type = "terms")[, 2]
jsonlite::write_json(
  list(
    curves = curves, z = z, y = y, weights = weights, beta = unname(beta),
    fitted = unname(fitted(fit)), sigma = sqrt(fit$sig2), edf = sum(fit$edf),
    gamma = unname(coef(fit)["z"]), gamma_se = sqrt(vcov(fit)["z", "z"])
  ),
  "smooth.json",
  digits = NA, auto_unbox = TRUE
)
