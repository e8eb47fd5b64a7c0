# Writes weights.json: prior weights and sandwich covariances, on scores that R computes by itself.
# Run from the repository's root: Rscript tests/reference/weights.R
library(MASS)
library(quantreg)
library(jsonlite)

source("tests/reference/scores.R")

meat <- read_set("tecator")
rows <- 1:120
y <- meat$table$fat[rows]
z <- meat$table$protein[rows]
w <- 1 + (rows - 1) %% 5 / 2
group <- floor(sqrt(4 * rows))
s <- scores_of(meat, rows, 4)

centred <- sweep(meat$curves[rows, ], 2, colSums(meat$curves[rows, ] * w) / sum(w))
centred <- sweep(centred, 2, sqrt(simpson(meat$grid)), "*")
axes <- svd(centred * sqrt(w), 0, 4)$v
sw <- centred %*% sweep(axes, 2, apply(axes, 2, function(v) sign(v[which.max(abs(v))])), "*")

table_of <- function(fit, ...) unname(coef(summary(fit, ...))[, 1:2])
weighted <- lm(y ~ sw + z, weights = w)
plain <- lm(y ~ s + z)
huber <- rlm(y ~ s + z, acc = 1e-14, maxit = 5000)
cr2 <- clubSandwich::vcovCR(plain, cluster = group, type = "CR2")
each <- clubSandwich::coef_test(plain, cr2, test = "Satterthwaite")
joint <- clubSandwich::Wald_test(plain, clubSandwich::constrain_zero(2:5), cr2, test = "HTZ")
nested <- anova(lm(y ~ z), lm(y ~ s[, 1:2] + z))
wider <- anova(lm(y ~ s[, 1:2] + z), plain)

write_json(
  list(
    weighted = list(
      lm = table_of(weighted),
      huber = table_of(rlm(y ~ sw + z, weights = w, acc = 1e-14, maxit = 5000)),
      quantile = table_of(rq(y ~ sw + z, tau = 0.3, weights = w), se = "nid"),
      sigma = sigma(weighted),
      r_squared = summary(weighted)$r.squared,
      prediction = unname(suppressWarnings(predict(weighted, interval = "prediction"))[1:5, ]),
      hc3 = unname(sandwich::vcovHC(weighted, "HC3"))
    ),
    hc3 = list(
      lm = unname(sandwich::vcovHC(plain, "HC3")),
      huber = unname(sandwich::vcovHC(huber, "HC3"))
    ),
    cluster = list(
      covariance = unname(as.matrix(cr2)),
      p_values = each$p_Satt,
      joint = c(joint$Fstat, joint$df_denom, joint$p_val)
    ),
    anova = list(c(nested$F[2], nested$`Pr(>F)`[2]), c(wider$F[2], wider$`Pr(>F)`[2]))
  ),
  "tests/reference/weights.json",
  digits = NA, auto_unbox = TRUE
)
