"""Formulas. Importing this package imports formulaic, so it is imported on first use."""

from fregre.design.formula.syntax import update_formula
from fregre.design.formula.training import read_formula

__all__ = ["read_formula", "update_formula"]
