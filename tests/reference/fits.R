# Writes fits.json: lm and MASS::rlm on component scores that R computes by itself.
# Run from the repository's root: Rscript tests/reference/fits.R
library(MASS)
library(jsonlite)

source("tests/reference/scores.R")

both_fits <- function(y, design) {
  plain <- lm(y ~ design)
  huber <- rlm(y ~ design, acc = 1e-14, maxit = 5000)
  list(
    lm = list(
      coefficients = unname(coef(plain)),
      std_errors = unname(coef(summary(plain))[, 2]),
      p_values = unname(coef(summary(plain))[, 4]),
      scale = sigma(plain),
      r_squared_adj = summary(plain)$adj.r.squared,
      conf_int = unname(confint(plain, level = 0.9)),
      confidence = unname(predict(plain, interval = "confidence")[1:3, ]),
      prediction = unname(suppressWarnings(predict(plain, interval = "prediction"))[1:3, ])
    ),
    huber = list(
      coefficients = unname(coef(huber)),
      std_errors = unname(coef(summary(huber))[, 2]),
      scale = huber$s
    )
  )
}

nir <- read_set("nir")
meat <- read_set("tecator")
results <- list(
  nir = both_fits(nir$table$y_contam, scores_of(nir, 1:200, 5)),
  tecator = both_fits(meat$table$fat[1:172], scores_of(meat, 1:172, 15)),
  covariate = both_fits(meat$table$fat[1:171], cbind(scores_of(meat, 1:171, 6), meat$table$protein[1:171]))
)
write_json(results, "tests/reference/fits.json", digits = I(17), auto_unbox = TRUE)
