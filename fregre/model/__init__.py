"""The fits, their result and the choice of components."""

from fregre.model.any_fit_cv import cv_fdata
from fregre.model.comparison import fregre_compare
from fregre.model.fits import (
    fregre_huber,
    fregre_l1,
    fregre_lm,
    fregre_m,
    fregre_mm,
    fregre_quantile,
    fregre_robust,
)
from fregre.model.generics import plot, predict, summary
from fregre.model.metrics import pred_mae, pred_mse, pred_r2, pred_rmse
from fregre.model.ncomp_curves import fregre_cv, fregre_lm_cv, model_selection_ncomp
from fregre.model.plain_components import fdata2pc
from fregre.model.plain_regression import fregre_pc, fregre_pc_cv
from fregre.model.result import FregreRobust

__all__ = [
    "FregreRobust",
    "cv_fdata",
    "fdata2pc",
    "fregre_compare",
    "fregre_cv",
    "fregre_huber",
    "fregre_l1",
    "fregre_lm",
    "fregre_lm_cv",
    "fregre_m",
    "fregre_mm",
    "fregre_pc",
    "fregre_pc_cv",
    "fregre_quantile",
    "fregre_robust",
    "model_selection_ncomp",
    "plot",
    "pred_mae",
    "pred_mse",
    "pred_r2",
    "pred_rmse",
    "predict",
    "summary",
]
