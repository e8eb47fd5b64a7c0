"""Bootstrap bands, prediction intervals, tests and influence."""

from fregre.inference.bootstrap import fregre_bootstrap_ci
from fregre.inference.collinearity import fregre_vif
from fregre.inference.conformal import conformal_fregre_lm, cv_conformal_regression, jackknife_plus
from fregre.inference.conformal_fits import conformal_generic_regression, fregre_conformal
from fregre.inference.influence import fregre_dfbetas, fregre_influence, fregre_loo
from fregre.inference.linearity import flm_test
from fregre.inference.prediction import fregre_prediction_interval
from fregre.inference.regions import fregre_significant_regions
from fregre.inference.reliability import fregre_calibration, fregre_ece
from fregre.inference.term_tests import anova

__all__ = [
    "anova",
    "conformal_fregre_lm",
    "conformal_generic_regression",
    "cv_conformal_regression",
    "flm_test",
    "fregre_bootstrap_ci",
    "fregre_calibration",
    "fregre_conformal",
    "fregre_dfbetas",
    "fregre_ece",
    "fregre_influence",
    "fregre_loo",
    "fregre_prediction_interval",
    "fregre_significant_regions",
    "fregre_vif",
    "jackknife_plus",
]
