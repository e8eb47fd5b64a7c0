"""Writes explainers.json: what fdars 0.13 from PyPI gives for a least-squares fit.

Run it from the project's root: python tests/reference/explainers.py
"""

import json
from pathlib import Path

import numpy as np
from fdars import explain

rng = np.random.default_rng(6)
grid = np.linspace(0, 1, 21)
scores = rng.standard_normal((47, 4)) * [3, 2, 1, 0.5]
shapes = np.sin(np.pi * np.outer([1, 2, 3, 4], grid**1.2))
curves = (scores @ shapes + 0.05 * rng.standard_normal((47, 21))).round(4)
y = (scores @ [0.5, -1, 1.5, 0.3] + rng.standard_normal(47)).round(4)
fit = (curves, y, 4)

results = {
    "curves": curves,
    "y": y,
    "pdp": explain.functional_pdp(*fit, component=1, n_grid=7),
    "ale": explain.fpc_ale(*fit, component=1, n_bins=6),
    "shap": explain.fpc_shap_values(*fit),
    "importance": explain.fpc_permutation_importance(*fit, n_perm=200_000),
    "conditional_importance": explain.conditional_permutation_importance(*fit, n_perm=200_000),
    "sobol": explain.sobol_indices(*fit),
    "saliency": explain.functional_saliency(*fit),
    "lime": explain.lime_explanation(*fit, observation=3, n_samples=500),
    "counterfactual": explain.counterfactual_regression(*fit, observation=3, target_value=2.0),
    "anchors": [explain.anchor_explanation(*fit, observation=row, n_bins=3) for row in range(12)],
    "friedman": explain.friedman_h_statistic(*fit, component_j=0, component_k=2, n_grid=4),
    "beta_decomp": explain.beta_decomposition(*fit),
    "pointwise": explain.pointwise_importance(*fit),
    "domain": explain.domain_selection(*fit, window_width=2, threshold=0.1),
    "prototype": explain.prototype_criticism(curves, ncomp=4),
    "stability": explain.explanation_stability(*fit, n_boot=5000),
    "depth": explain.regression_depth(*fit),
}
text = json.dumps(results, default=lambda array: array.tolist())
Path(__file__).with_suffix(".json").write_text(text + "\n", encoding="utf-8")
