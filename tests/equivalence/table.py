"""The table of features. A new method, basis, shape or option is one more row here.

A model takes one row from each list. The rules that every model must obey are in rules.py.
"""

from dataclasses import replace

import numpy as np
from statsmodels.robust.norms import Hampel

import fregre
from tests.equivalence.features import CLASSES, COUNT, NUMBER, YES_OR_NO, Feature, method
from tests.equivalence.samples import UNEVEN_GRID
from tests.local_pls import fregre_local_pls

NO_PENALTY = {"smooth"}
NO_TESTS = {"tests"}
# These methods take only curves and a response, and the adapter does not offer them.
CURVES_ONLY = {"lacks": {"tests", "confidence interval"}, "excludes": {"as_formula", "as_adapter"}}
LOCAL = CURVES_ONLY | {"lacks": {*CURVES_ONLY["lacks"], "equation"}}
# Prior weights count cases here, as in R's glm, so their unit matters.
GLM = {
    "refuses": {"pls", "transfer"},
    "excludes": {"equal_weights", "unit_of_weights", "as_adapter"},
}

METHODS = [
    method(fregre.fregre_lm, {"ncomp": 3}),
    method(fregre.fregre_l1, {"ncomp": 3}, refuses=NO_PENALTY),
    method(fregre.fregre_huber, {"ncomp": 3}),
    method(
        fregre.fregre_quantile,
        {"tau": 0.3, "ncomp": 3},
        refuses=NO_PENALTY,
        for_minus_y={"tau": 0.7},
    ),
    method(fregre.fregre_m, {"norm": Hampel(), "ncomp": 3}, name="fregre_hampel"),
    method(fregre.fregre_mm, {"ncomp": 3}, refuses=NO_PENALTY),
    method(fregre.fregre_robust),
    method(fregre.fregre_pls),
    method(fregre.fregre_auto, lacks={"tests", "equation"}),
    method(
        fregre.fregre_auto,
        {"linear": True},
        name="linear_auto",
        lacks=NO_TESTS,
        excludes={"by_level", "interaction"},
    ),
    method(
        fregre.fregre_glm, {"ncomp": 3, "robust": True}, name="logistic", response=YES_OR_NO, **GLM
    ),
    method(
        fregre.fregre_glm, {"ncomp": 3, "family": "poisson"}, name="poisson", response=COUNT, **GLM
    ),
    method(
        fregre.fregre_auto,
        name="auto_classes",
        response=CLASSES,
        refuses={"transfer"},
        excludes={"as_adapter"},
    ),
    method(fregre.fregre_pc, **CURVES_ONLY),
    method(fregre.fregre_basis, {"nbasis": 7}, **CURVES_ONLY),
    method(fregre.fregre_np, **LOCAL),
    method(fregre_local_pls, **LOCAL),
]

# The first row of each list below is the plainest one.
BASES = [
    Feature("own_basis"),
    Feature("fpc_cv", {"ncomp": "cv"}),
    Feature("spherical", {"ncomp": 3, "fpca": "spherical"}),
    Feature("pls_2", {"basis": "pls", "ncomp": 2}, uses={"PLS", "pls"}),
    Feature("pls_cv", {"basis": "pls", "ncomp": "cv"}, uses={"PLS", "pls"}),
    Feature("smooth", {"basis": "smooth", "ncomp": None}),
    Feature("quadratic", term="fpc({}, 3, degree=2, nquad=2)", uses={"formula"}),
]

# In a formula, [x] stands for the curves x in the model's basis.
SHAPES = [
    Feature("curves", formula="[x]"),
    Feature("covariate", formula="[x] + z", uses={"scalar_covariates"}),
    Feature("factor", formula="[x] + C(batch)", uses={"formula"}),
    Feature("by_level", formula="C(batch) + [x]:C(batch)", uses={"formula"}),
    Feature("interaction", formula="[x] * z", uses={"formula"}),
    Feature("two_curves", formula="[x] + [v]", uses={"formula"}),
    Feature("transforms", formula="[savgol(snv(x), 5, 2, deriv=1)] + poly(z, 2)", uses={"formula"}),
    Feature("learned_step", formula="[msc(x)]", uses={"formula"}),
    Feature("constant", formula="[msc(x, reference)]", uses={"formula"}),
    Feature("derived_covariate", formula="[x] + int_simpson(x * v)", uses={"formula"}),
]

CALLS = [
    Feature("matrix_call", excludes={"formula"}),
    Feature("bare_arrays", excludes={"formula", "labels"}),
    Feature("formula_dict", uses={"formula"}),
    Feature("formula_table", uses={"formula"}, excludes={"separate inputs"}),
]


def _zero_weights(samples):
    return replace(samples, w=np.where(np.arange(len(samples)) % 10 == 7, 0, samples.w))


def _repeated_ids(samples):
    return replace(samples, id=samples.subject)


def _replicate_scans(samples):
    _, first_rows, subjects = np.unique(samples.subject, return_index=True, return_inverse=True)
    scans = samples[first_rows[subjects]]
    noise = np.random.default_rng(0).normal(0, 0.001, (2, *scans.x.shape))
    return replace(scans, id=samples.id, w=samples.w, x=scans.x + noise[0], v=scans.v + noise[1])


def _tied_responses(samples):
    return replace(samples, y=np.round(4 * samples.y) / 4)


def _missing_values(samples):
    samples = samples.copy()
    samples.x[4, 3] = samples.v[4, 3] = samples.z[9] = np.nan
    return samples


WEIGHTS = [
    Feature("unweighted", excludes={"given weights"}),
    Feature("positive_weights", columns={"weights": "w"}),
    Feature("zero_weights", columns={"weights": "w"}, training=_zero_weights),
]

GROUPS = [
    Feature("ungrouped"),
    Feature("named_groups", columns={"groups": "subject"}),
    Feature("repeated_ids", training=_repeated_ids, uses={"labels"}, excludes={"unique ids"}),
    Feature("replicate_scans", training=_replicate_scans),
]

COVARIANCES = [
    Feature("default_vcov"),
    Feature("HC3", {"vcov": "HC3"}),
    Feature("classical", {"vcov": "classical"}, refuses={"PLS"}),
]

DATA = [
    Feature("even_grid"),
    Feature("uneven_grid", grid=UNEVEN_GRID),
    Feature("tied_responses", training=_tied_responses, responses={NUMBER}),
    Feature("missing_values", training=_missing_values, uses={"formula"}),
]

TABLE = [METHODS, SHAPES, BASES, CALLS, WEIGHTS, GROUPS, COVARIANCES, DATA]
