"""Formulas. This package is imported on first use, so that other calls start sooner."""

from fregre.design.formula.scope import callers_scope
from fregre.design.formula.syntax import split_responses, update_formula
from fregre.design.formula.training import read_formula

__all__ = ["callers_scope", "read_formula", "split_responses", "update_formula"]
