"""Numerical routines, which take arrays and return arrays or frozen dataclasses."""
