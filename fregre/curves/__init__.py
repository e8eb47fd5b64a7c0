"""Curves on a grid: the data object, tables in and out, preprocessing."""

from fregre.curves.construction import as_fdata as as_fdata
from fregre.curves.construction import fdata
from fregre.curves.container import FData
from fregre.curves.corrections import absorbance, baseline, detrend, emsc, splice
from fregre.curves.integrals import inprod_fdata, int_simpson, mean
from fregre.curves.matching import match_grid as match_grid
from fregre.curves.preprocessing import (
    cut_range,
    deriv,
    fdata_cen,
    fill_missing,
    msc,
    savgol,
    select_range,
    snv,
)
from fregre.curves.reading.files import read_curves
from fregre.curves.sampling import kennard_stone, mean_replicates

__all__ = [
    "FData",
    "absorbance",
    "baseline",
    "cut_range",
    "deriv",
    "detrend",
    "emsc",
    "fdata",
    "fdata_cen",
    "fill_missing",
    "inprod_fdata",
    "int_simpson",
    "kennard_stone",
    "mean",
    "mean_replicates",
    "msc",
    "read_curves",
    "savgol",
    "select_range",
    "snv",
    "splice",
]
