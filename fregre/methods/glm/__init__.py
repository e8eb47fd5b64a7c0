"""Logistic and Poisson regression on curves."""
