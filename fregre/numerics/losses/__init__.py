"""The losses and their solvers."""
