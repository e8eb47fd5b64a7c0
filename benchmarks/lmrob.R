# Prints the shortest time, in seconds, of prcomp and lmrob on a table of y and curves.
library(robustbase)
table <- as.matrix(read.table(commandArgs(TRUE)[1]))
once <- function() {
  start <- Sys.time()
  lmrob(table[, 1] ~ prcomp(table[, -1], rank. = 5)$x)
  as.numeric(Sys.time() - start)
}
cat(min(replicate(30, once())))
