"""Explainers for every fit."""

from fregre.explain.anchor import fregre_anchor
from fregre.explain.counterfactual import fregre_counterfactual
from fregre.explain.effects import fregre_ale, fregre_friedman, fregre_pdp
from fregre.explain.importance import fregre_conditional_importance, fregre_importance
from fregre.explain.prototypes import fregre_prototype
from fregre.explain.regions import fregre_beta_decomp, fregre_domain, fregre_pointwise
from fregre.explain.resampling import fregre_depth, fregre_stability
from fregre.explain.shapley import fregre_saliency, fregre_shap
from fregre.explain.surrogate import fregre_lime
from fregre.explain.variance import fregre_sobol
from fregre.explain.vip import fregre_vip

__all__ = [
    "fregre_ale",
    "fregre_anchor",
    "fregre_beta_decomp",
    "fregre_conditional_importance",
    "fregre_counterfactual",
    "fregre_depth",
    "fregre_domain",
    "fregre_friedman",
    "fregre_importance",
    "fregre_lime",
    "fregre_pdp",
    "fregre_pointwise",
    "fregre_prototype",
    "fregre_saliency",
    "fregre_shap",
    "fregre_sobol",
    "fregre_stability",
    "fregre_vip",
]
