# Writes glm.json: logistic and Poisson fits, on scores that R computes by itself.
# Run from the repository's root: Rscript tests/reference/glm.R
library(robustbase)
library(jsonlite)

source("tests/reference/scores.R")

set.seed(1)
nir <- read_set("nir")
s <- scores_of(nir, 1:200, 3)
z <- round(rnorm(200), 2)
eta <- drop(scale(s) %*% c(1, -0.7, 0.4)) + 0.5 * z
responses <- list(binomial = rbinom(200, 1, plogis(eta)), poisson = rpois(200, exp(1 + eta / 3)))
w <- 1 + (0:199) %% 3
outlying <- responses
outlying$poisson[1:5] <- 40
tight <- glmrobMqle.control(acc = 1e-12, maxit = 500)

described <- function(fit) list(
  coefficients = unname(coef(fit)), std_errors = unname(sqrt(diag(vcov(fit)))),
  p_values = unname(summary(fit)$coefficients[, 4]), fitted = unname(fitted(fit))[1:5]
)
# The covariance of glm belongs to the step before the last, so the fit is started again.
plain <- function(y, family, weights) {
  centred <- sweep(nir$curves, 2, colSums(nir$curves * weights) / sum(weights))
  centred <- sweep(centred, 2, sqrt(simpson(nir$grid)), "*")
  axes <- svd(centred * sqrt(weights), 0, 3)$v
  s <- centred %*% sweep(axes, 2, apply(axes, 2, function(v) sign(v[which.max(abs(v))])), "*")
  fit <- glm(y ~ s + z, family, weights = weights, control = list(epsilon = 1e-14))
  fit <- glm(y ~ s + z, family, weights = weights, start = coef(fit))
  c(described(fit), list(
    deviance = deviance(fit), null_deviance = fit$null.deviance, aic = AIC(fit), bic = BIC(fit),
    p_terms = drop1(fit, test = "Chisq")[-1, "Pr(>Chi)"],
    link_errors = unname(predict(fit, se.fit = TRUE)$se.fit[1:5]),
    hc3 = unname(sqrt(diag(sandwich::vcovHC(fit, "HC3"))))
  ))
}
fits <- sapply(names(responses), simplify = FALSE, function(family) list(
  y = responses[[family]], outlying = outlying[[family]],
  plain = plain(responses[[family]], family, rep(1, 200)),
  weighted = plain(responses[[family]], family, w),
  robust = described(glmrob(outlying[[family]] ~ s + z, get(family), control = tight))
))
write_json(c(fits, list(z = z, w = w)), "tests/reference/glm.json", digits = I(17), auto_unbox = TRUE)
