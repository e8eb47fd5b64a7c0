# Component scores of the shipped data sets, computed by R alone. The other scripts source this.

simpson <- function(grid) {
  m <- length(grid)
  step <- (grid[m] - grid[1]) / (m - 1)
  odd <- m - (m + 1) %% 2
  w <- c(1, rep(c(4, 2), length.out = odd - 2), 1) * step / 3
  if (odd < m) w <- c(w[-odd], w[odd] + step / 2, step / 2)
  w
}

read_set <- function(name) {
  path <- list.files("fregre/datasets", paste0("^", name, "\\.csv"), recursive = TRUE, full.names = TRUE)
  table <- read.csv(path, check.names = FALSE)
  grid <- suppressWarnings(as.numeric(names(table)))
  list(table = table, curves = as.matrix(table[!is.na(grid)]), grid = grid[!is.na(grid)])
}

scores_of <- function(set, rows, ncomp) {
  centred <- scale(set$curves[rows, ], scale = FALSE)
  parts <- svd(sweep(centred, 2, sqrt(simpson(set$grid)), "*"), ncomp, ncomp)
  signs <- apply(parts$v, 2, function(v) sign(v[which.max(abs(v))]))
  sweep(parts$u, 2, parts$d[1:ncomp] * signs, "*")
}
