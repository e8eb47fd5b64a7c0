# Writes curves.rds and curves.json. Run from this folder: Rscript curves.R
library(jsonlite)

set.seed(7)
grid <- seq(900, 1000, by = 20)
X <- outer(c(1, 1.5, 0.7), sin(grid / 30)) + matrix(rnorm(18, 2, 0.1), 3)
reference <- colMeans(X)
scatter_corrected <- t(apply(X, 1, function(x) {
  line <- coef(lm(x ~ reference))
  (x - line[1]) / line[2]
}))
write_json(
  list(grid = grid, X = X, snv = t(scale(t(X))), msc = scatter_corrected, sd = sd(X)),
  "curves.json", digits = I(17), auto_unbox = TRUE
)

# The fields of an fdata object of fdars, and of one of fda.usc, whose ids are row names.
X[2, 3] <- NA
fdars <- structure(list(
  data = X, argvals = grid, rangeval = range(grid),
  names = list(main = "Meat", xlab = "nm", ylab = "Absorbance"), fdata2d = FALSE,
  id = c("a", "b", "c"), metadata = data.frame(fat = c(1.5, 2, 3), batch = factor(c("u", "v", "u")))
), class = "fdata")
rownames(X) <- c("p", "q", "r")
fda_usc <- structure(list(
  data = X, argvals = 1:6, rangeval = c(1L, 6L), names = list(main = "fdataobj", xlab = "t")
), class = "fdata")
typeset <- fda_usc
typeset$names <- list(
  main = quote(lambda[max] ~ (nm)), xlab = expression(cm^-1),
  ylab = expression(paste("A (", g^{-1}, ")"))
)
saveRDS(list(fdars = fdars, fda_usc = fda_usc, typeset = typeset), "curves.rds")
