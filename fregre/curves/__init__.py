"""Curves on a grid: the data object, tables in and out, preprocessing."""

from fregre.curves.construction import as_fdata as as_fdata
from fregre.curves.construction import fdata
from fregre.curves.container import FData
from fregre.curves.matching import match_grid as match_grid

__all__ = ["FData", "fdata"]
