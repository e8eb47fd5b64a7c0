# Writes formulas.json: lm and MASS::rlm with factors and interactions, and lm's diagnostics.
# Run from the repository's root: Rscript tests/reference/formulas.R
library(MASS)
library(jsonlite)

source("tests/reference/scores.R")

meat <- read_set("tecator")
rows <- 1:90
table <- meat$table[rows, c("fat", "protein", "moisture")]
table$batch <- factor(c("a", "b", "c")[(rows - 1) %% 3 + 1])
table$side <- factor(c("left", "right")[(rows - 1) %/% 7 %% 2 + 1])
table$S <- scores_of(meat, rows, 3)

# Under the formula that fregre is given.
formulas <- list(
  "fat ~ fpc(spectra, 3) * batch + log(protein)" = fat ~ S * batch + log(protein),
  "fat ~ fpc(spectra, 3):batch" = fat ~ S:batch,
  "fat ~ fpc(spectra, 3) + batch * side + protein:side" = fat ~ S + batch * side + protein:side,
  "fat ~ fpc(spectra, 3) + batch - 1" = fat ~ S + batch - 1,
  "fat ~ fpc(spectra, 3) + batch / protein" = fat ~ S + batch / protein,
  "log(fat) ~ fpc(spectra, 3) + poly(protein, 2) + I(moisture^2)" =
    log(fat) ~ S + poly(protein, 2) + I(moisture^2),
  "fat ~ fpc(spectra, 3) + (side + scale(protein) + moisture)^2" =
    fat ~ S + (side + scale(protein) + moisture)^2,
  "fat ~ fpc(spectra, 3) + relevel(batch, 'c') + C(side, contr.sum)" =
    fat ~ S + relevel(batch, "c") + C(side, contr.sum)
)
estimates <- function(fit) unname(coef(summary(fit))[, 1:2])
fits <- lapply(formulas, function(formula) {
  list(
    lm = estimates(lm(formula, table)),
    huber = estimates(rlm(formula, table, acc = 1e-14, maxit = 5000))
  )
})

fit <- lm(fat ~ S + batch + log(protein), table)
tests <- drop1(fit, test = "F")[-1, ]
diagnostics <- lapply(list(
  leverage = hatvalues(fit),
  cooks_distance = cooks.distance(fit),
  dfbetas = dfbetas(fit),
  dffits = dffits(fit),
  studentized_residuals = rstudent(fit),
  loo_residuals = rstandard(fit, type = "predictive"),
  vif = diag(solve(cor(model.matrix(fit)[, -1]))),
  statistic = tests[["F value"]],
  p_value = tests[["Pr(>F)"]],
  prediction = predict(fit, table[1:5, ], interval = "prediction", level = 0.9)
), unname)
write_json(
  list(fits = fits, diagnostics = diagnostics), "tests/reference/formulas.json",
  digits = I(15), auto_unbox = TRUE
)
