# Writes formula_functions.json: what lm makes of every function and operator that formulas offer.
# Run from the repository's root: Rscript tests/reference/formula_functions.R
library(splines)
library(jsonlite)

set.seed(1)
n <- 64
table <- data.frame(
  y = round(rnorm(n), 3), u = round(rnorm(n), 3), v = round(rnorm(n), 3),
  w = round(runif(n, 1, 8), 2), p = round(runif(n), 3), gap = round(rnorm(n), 3),
  k = sample(0:9, n, TRUE, c(2, 1, 1, 1, 14, 1, 1, 1, 1, 2)),
  low = sample(0:9, n, TRUE, c(8, rep(1, 9))), high = sample(0:9, n, TRUE, c(rep(1, 9), 8)),
  g = sample(c("a", "b", "c"), n, TRUE), h = sample(c("l", "r"), n, TRUE),
  dose = sample(c(5, 10, 20), n, TRUE), flag = runif(n) < 0.5
)
table$gap[c(3, 11, 20, 21, 40, 61)] <- NA
table$w[63:64] <- c(0.5, 9.5) # beyond the training range
train <- table[1:58, ]
new <- table[59:64, ]

# `summaries` are learned by fregre, where R's predict would take them from the new rows.
summaries <- c(
  "I(u / max(u))", "I(u / max(u, 9))", "I(u / max(u, v, w))", "I(w - min(w, 0))",
  "I(w - min(u, v, na.rm = TRUE))", "I((w - mean(w))^2)", "I((w - mean(w, 0.1))^2)",
  "I((w - mean(w, trim = 0.5))^2)", "I(w > median(w))", "I(w > median(w, TRUE))", "I(w / sd(w))",
  "I(u * mean(v > 0))", "I(w / sd(flag))", "I(gap - mean(gap, na.rm = TRUE))", "pmin(w, mean(w))",
  "I(scale(w)^2)"
)
functions <- c(
  "log(w)", "log(w, 2)", "log(w, base = 10)", "log(base = 3, x = w)", "log(w, p + 1)", "log(u)",
  "log2(w)", "log10(w)", "log1p(p)", "exp(u)", "exp(flag)", "expm1(u)", "sqrt(w)", "sqrt(u)",
  "sqrt(u > 0)", "abs(u)", "sign(u)", "floor(w)", "ceiling(w)", "trunc(3 * u)", "sin(pi * u)",
  "cos(u)", "tan(p)", "tanh(u)", "asin(sqrt(p))", "acos(p)", "atan(u)", "round(w)", "round(w, 1)",
  "round(u, digits = 2)", "round(7 * w, -1)", "round(k / 2)",
  "pmin(u, v)", "pmin(u, v, p)", "pmax(u, 0)", "pmax(0, u, v, p)", "pmin(u)", "pmax(u, gap)",
  "pmax(u, gap, na.rm = TRUE)", "pmax(u > 0, v > 0)", "pmin(Inf, u)",
  "I((u > 0) + (v > 0))", "I((u > 0) - (v > 0))", "I((u > 0) * (v > 0))", "I(-(u > 0))",
  "I(flag + flag)", "I(flag / 2)", "I(+flag)", "I(u > 0 & v > 0)", "I(u > 0 | v > 0 & flag)",
  "I(!flag)", "I(!u > 0)", "I(!(u > 0 & flag))", "I(k & flag)", "I(gap > 0 & flag)",
  "I(gap > 0 | flag)", "I(log(u) > -1)", "I((log(u) > -1) + 1)", "I(u >= 0)", "I(k <= 4)",
  "I(k != 4)", "I(g == 'a')", "I(g != 'a' & h == 'l')", "I(dose == '10')", "I(flag == TRUE)",
  "I(flag == 1)", "I(-u^2)", "I(2^-u)", "I(w^p^2)", "I(k^20)", "I(1 / w)",
  "ifelse(u > 0, v, w)", "ifelse(u > 0, 'up', 'down')", "ifelse(u > -1, v, NA)",
  "ifelse(u > -1, g, NA)", "ifelse(flag, gap, 0)", "ifelse(gap > 0, 1, 0)", "ifelse(k, u, v)",
  "ifelse(test = flag, no = u, yes = v)", "ifelse(is.na(gap), 0, gap)", "ifelse(flag, u > 0, v > 0)",
  "ifelse(is.na(gap), u > 0, gap > 0)", "ifelse(log(u) > -1, 1, 0)", "is.na(gap)",
  "as.numeric(flag)", "as.numeric(u > 0)", "as.numeric(log(u) > -1)",
  "scale(w)", "scale(w, FALSE)", "scale(w, scale = FALSE)", "scale(w, center = 2, scale = 3)", "scale(w, center = 2)",
  "scale(w, center = mean(u))", "scale(flag)", "poly(w)", "poly(w, 3)", "poly(w, degree = 5)",
  "poly(w, 2, raw = TRUE)", "poly(log(w), 2)", "poly(dose, 2)",
  "bs(w)", "bs(w, 5)", "bs(w, df = 4, degree = 1)", "bs(w, degree = 2)", "bs(w, knots = 4)",
  "bs(w, knots = c(5, 2))", "bs(w, knots = c(1, 2) * 2)", "bs(w, 9, c(3, 5))",
  "bs(w, knots = c(4, 4))", "bs(w, 5, Boundary.knots = c(0, 10))",
  "bs(w, 5, Boundary.knots = c(7, 2))", "bs(w, 5, intercept = TRUE) - 1",
  "bs(w, 5, intercept = TRUE)", "bs(w, knots = median(w))", "bs(w, knots = NULL)", "bs(k, 5)",
  "bs(low, 5)", "bs(high, 5)", "ns(w)", "ns(w, 1)", "ns(w, 3)", "ns(w, df = 5)", "ns(w, knots = c(5, 2))",
  "ns(w, knots = c(c(3, 4), 6))", "ns(w, 3, Boundary.knots = c(2, 7))",
  "ns(w, 3, intercept = TRUE) - 1", "ns(k, 3)", "ns(low, 3)", "ns(w, 2):h",
  "g", "flag", "factor(dose)", "as.factor(dose)", "factor(dose, c(20, 5, 10))",
  "factor(g, levels = c('c', 'a', 'b'))", "factor(u > 0)", "relevel(factor(g), 'b')",
  "relevel(factor(g), ref = 3)", "relevel(factor(dose), 2)", "relevel(factor(dose), '20')",
  "relevel(relevel(factor(g), 'b'), 'c')", "C(factor(g), contr.sum)", "C(factor(g), contr.sum(3))",
  "C(factor(g), contr.helmert)", "C(factor(dose), contr.poly)", "C(factor(g), contr.SAS)",
  "C(factor(g), contr.treatment)", "C(factor(dose), contr.treatment(3, base = 2))",
  "C(relevel(factor(g), 'c'), contr.sum)", "relevel(C(factor(g), contr.sum), 'b')"
)
operators <- c(
  "1", "u %in% g", "g + u %in% g", "u %in% (g + h)", "(u + v - 1)^2", "(0 + u):v", "u:(v + 1)",
  "(u + v) / g", "g / (u + v)", "g / h / u", "u - 1 + 1", "u + 0", "-1 + g + h", "u - (v - 1)",
  "u - 0", "(u + v + w)^2 - u:v", "(u + v + w)^3", "u * v - v:u", "g:h", "g:h - 1", "0 + u + u:g",
  "u^2", "u + v + -v", "u:v %in% g * h", "u * v:w^2"
)
# And seeded random ones, which fregre may refuse.
random_side <- function(depth) {
  if (depth == 0) return(sample(c("u", "v", "w", "g", "h", "0", "1"), 1, prob = c(rep(5, 5), 1, 1)))
  sign <- sample(c("+", "-", "*", ":", "/", "%in%", "^"), 1, prob = c(6, 2, 2, 2, 1, 1, 1))
  left <- random_side(depth - 1)
  if (sign == "^") return(sprintf("(%s)^2", left))
  sprintf(sample(c("%s %s %s", "(%s %s %s)"), 1), left, sign, random_side(sample(depth, 1) - 1))
}
random <- unique(replicate(150, random_side(3)))

fitted_by_r <- function(side, rows = new) {
  fit <- try(suppressWarnings(lm(as.formula(paste("y ~", side)), train)), silent = TRUE)
  if (inherits(fit, "try-error") || fit$rank == 0) return(NULL)
  predicted <- try(suppressWarnings(predict(fit, rows)), silent = TRUE)
  if (inherits(predicted, "try-error")) return(NULL)
  list(
    nobs = nobs(fit), rank = fit$rank, coefficients = I(unname(coef(fit))),
    predicted = unname(tail(predicted, 6))
  )
}
each <- function(sides, ...) Filter(length, sapply(sides, fitted_by_r, ..., simplify = FALSE))
without_coefficients <- function(fits) lapply(fits, `[`, c("nobs", "rank", "predicted"))
fits <- list(
  summaries = each(summaries, train), functions = each(functions),
  operators = without_coefficients(each(operators)), random = without_coefficients(each(random))
)
stopifnot(c(summaries, functions, operators) %in% unlist(lapply(fits, names)))

changes <- list(
  c("y ~ u + v", ". ~ . + w"), c("y ~ u * v", "~ . - u:v"), c("y ~ u + v", "log(.) ~ ."),
  c("y ~ u + v", ". ~ .^2"), c("y ~ u + v", ". ~ . * g"), c("y ~ u", ". ~ . - u"),
  c("y ~ u - 1", ". ~ . + v"), c("y ~ u - 1", ". ~ . + 1"), c("log(y) ~ u + v", "w ~ .:g"),
  c("y ~ u + log(w)", ". ~ 1"), c("y ~ u + log(w)", ". ~ . - log(w) - 1")
)
updates <- lapply(changes, function(pair) {
  c(pair, deparse1(update(as.formula(pair[1]), as.formula(pair[2]))))
})
write_json(
  c(list(table = as.list(table), updates = updates), fits), "tests/reference/formula_functions.json",
  digits = I(12), auto_unbox = TRUE, na = "null"
)
