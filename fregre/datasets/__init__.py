"""Example data."""

from fregre.datasets.loaders import load_nir, load_tecator

__all__ = ["load_nir", "load_tecator"]
