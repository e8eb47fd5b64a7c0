# Writes pls.json: predictions, scores, loadings and leave-one-out errors of the pls package.
# Run from the repository's root: Rscript tests/reference/pls.R
library(pls)
library(jsonlite)

source("tests/reference/scores.R")

reference <- function(curves, y, train, test, ncomp) {
  X <- curves[train, ]
  fit <- plsr(y[train] ~ X, ncomp = ncomp, validation = "LOO")
  weights <- unclass(fit$loading.weights)[, 1:3]
  explained <- fit$Yloadings[1:3]^2 * colSums(fit$scores[, 1:3]^2)
  list(
    predictions = t(unname(predict(fit, list(X = curves[test, ]))[, 1, ])),
    scores = unname(unclass(fit$scores)[1:4, 1:3]),
    weights = unname(weights),
    loadings = unname(unclass(fit$loadings)[, 1:3]),
    press = unname(fit$validation$PRESS[1, ]),
    vip = unname(sqrt(ncol(X) * drop(weights^2 %*% explained) / sum(explained)))
  )
}

meat <- read_set("tecator")
nir <- read_set("nir")
results <- list(
  tecator = reference(meat$curves, meat$table$fat, 1:172, 173:178, 25),
  wide = reference(nir$curves, nir$table$y_clean, 1:40, 41:46, 10)
)
write_json(results, "tests/reference/pls.json", digits = I(17), auto_unbox = TRUE)
