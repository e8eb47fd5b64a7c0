# mgcv's fit of a number on curves, for bands.py and smooth_speed.py.
#
#     Rscript mgcv.R estimate|time FILE
#
# FILE holds doubles: for each data set n, m, the curves by column and y. The grid is 0 to 1.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
input <- file(arguments[2], "rb")
SIZES <- c(10, 25)

# The call of ?linear.functional.terms.
by_matrix <- function(curves, y, k) {
  grid <- matrix(seq(0, 1, length = ncol(curves)), nrow(curves), ncol(curves), byrow = TRUE)
  weighted <- curves / (ncol(curves) - 1)
  gam(y ~ s(grid, by = weighted, k = k), method = "REML")
}

# The same model with its basis built on the grid alone, which is much quicker.
basis_of <- function(m, k) smoothCon(s(t, k = k), data.frame(t = seq(0, 1, length = m)))[[1]]
by_scores <- function(curves, y, basis) {
  scores <- curves %*% basis$X / (ncol(curves) - 1)
  basis$X %*% coef(gam(y ~ scores, paraPen = list(scores = basis$S), method = "REML"))[-1]
}

best_time <- function(work) {
  times <- c()
  while (length(times) < 10 && sum(times) < 2) {
    start <- Sys.time()
    work()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
}

bases <- list()
while (length(shape <- readBin(input, "double", 2))) {
  curves <- matrix(readBin(input, "double", prod(shape)), shape[1])
  y <- readBin(input, "double", shape[1])
  if (arguments[1] == "time") {
    cat(best_time(function() by_matrix(curves, y, SIZES[1])), "")
    cat(best_time(function() by_scores(curves, y, basis_of(shape[2], SIZES[1]))), "\n")
  } else {
    for (k in SIZES) {
      key <- paste(shape[2], k)
      if (is.null(bases[[key]])) bases[[key]] <- basis_of(shape[2], k)
      cat(by_scores(curves, y, bases[[key]]), "\n")
    }
  }
}
