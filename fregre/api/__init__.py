"""The public fits, cross-validation, metrics and R's generics."""

from fregre.api.auto import fregre_auto
from fregre.api.comparison import fregre_compare
from fregre.api.components import fdata2pc, fdata2pls
from fregre.api.cross_validation import cv_fdata
from fregre.api.expansions import basis2fdata, fdata2basis
from fregre.api.generics import augment, coef, plot, predict, summary, update, vcov
from fregre.api.glm import fregre_glm, functional_logistic
from fregre.api.loading import load
from fregre.api.metrics import pred_mae, pred_mse, pred_r2, pred_rmse
from fregre.api.ncomp_selection import fregre_cv, fregre_lm_cv, model_selection_ncomp
from fregre.api.other_regressions import (
    fregre_basis,
    fregre_basis_cv,
    fregre_np,
    fregre_np_cv,
    fregre_pc,
    fregre_pc_cv,
)
from fregre.api.regressions import (
    fregre_huber,
    fregre_l1,
    fregre_lm,
    fregre_m,
    fregre_mm,
    fregre_pls,
    fregre_quantile,
    fregre_robust,
)
from fregre.methods.auto.classes.fit import FregreAutoClasses
from fregre.methods.auto.fit import FregreAuto
from fregre.methods.glm.fit import FregreGLM, FregreLogistic
from fregre.methods.linear.fit import FregreRobust
from fregre.results.class_validation import ClassValidation
from fregre.results.fit import Fit, TransferredFit
from fregre.results.fits import Fits
from fregre.results.validation import Validation

__all__ = [
    "ClassValidation",
    "Fit",
    "Fits",
    "FregreAuto",
    "FregreAutoClasses",
    "FregreGLM",
    "FregreLogistic",
    "FregreRobust",
    "TransferredFit",
    "Validation",
    "augment",
    "basis2fdata",
    "coef",
    "cv_fdata",
    "fdata2basis",
    "fdata2pc",
    "fdata2pls",
    "fregre_auto",
    "fregre_basis",
    "fregre_basis_cv",
    "fregre_compare",
    "fregre_cv",
    "fregre_glm",
    "fregre_huber",
    "fregre_l1",
    "fregre_lm",
    "fregre_lm_cv",
    "fregre_m",
    "fregre_mm",
    "fregre_np",
    "fregre_np_cv",
    "fregre_pc",
    "fregre_pc_cv",
    "fregre_pls",
    "fregre_quantile",
    "fregre_robust",
    "functional_logistic",
    "load",
    "model_selection_ncomp",
    "plot",
    "pred_mae",
    "pred_mse",
    "pred_r2",
    "pred_rmse",
    "predict",
    "summary",
    "update",
    "vcov",
]
