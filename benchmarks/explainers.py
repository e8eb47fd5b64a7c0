"""Each explainer beside its twin in fdars.

The Python twins take curves and fit again inside, so our side is timed with its fit too.
"""

from functools import partial

from fdars import explain
from timing import best_time, print_rows, simulate, speed_row

import fregre

NCOMP = 5
# Our name, theirs, and the arguments of both. Their components count from 0, ours from 1.
TWINS = [
    ("pdp", "functional_pdp", {"n_grid": 20}, {"component": 0}),
    ("ale", "fpc_ale", {"n_bins": 20}, {"component": 0}),
    ("shap", "fpc_shap_values", {}, {}),
    ("importance", "fpc_permutation_importance", {"n_perm": 100}, {}),
    ("conditional_importance", "conditional_permutation_importance", {"n_perm": 100}, {}),
    ("sobol", "sobol_indices", {}, {}),
    ("saliency", "functional_saliency", {}, {}),
    ("lime", "lime_explanation", {"observation": 3, "n_samples": 500}, {}),
    ("counterfactual", "counterfactual_regression", {"observation": 3, "target_value": 2.0}, {}),
    ("anchor", "anchor_explanation", {"observation": 3, "n_bins": 10}, {}),
    ("friedman", "friedman_h_statistic", {"n_grid": 20}, {"component_j": 0, "component_k": 1}),
    ("beta_decomp", "beta_decomposition", {}, {}),
    ("pointwise", "pointwise_importance", {}, {}),
    ("domain", "domain_selection", {"window_width": 5, "threshold": 0.1}, {}),
    ("prototype", "prototype_criticism", {}, {}),
    ("stability", "explanation_stability", {"n_boot": 100}, {}),
    ("depth", "regression_depth", {"n_boot": 100}, {}),
]


def fit_and_explain(name, curves, grid, y, **arguments):
    fit = fregre.fregre_lm(fregre.fdata(curves, grid), y, ncomp=NCOMP)
    return getattr(fregre, f"fregre_{name}")(fit, **arguments)


def rows():
    curves, grid, y = simulate(200, 100)
    for name, twin, shared, own in TWINS:
        data = (curves,) if name == "prototype" else (curves, y)
        theirs = best_time(partial(getattr(explain, twin), *data, NCOMP, **shared, **own))
        ours = best_time(partial(fit_and_explain, name, curves, grid, y, **shared))
        yield speed_row(f"lm and {name}, 200 × 100", ours, "fdars", theirs)


if __name__ == "__main__":
    print_rows(rows())
