"""For least squares, the values of fdars 0.13, up to the signs of the components."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from tests.samples import reference

FDARS = reference("explainers")
FIT = fregre.fregre_lm(fregre.fdata(FDARS["curves"], np.linspace(0, 1, 21)), FDARS["y"], ncomp=4)
SIGNS = np.sign(FIT.coefficients[1:] / FDARS["beta_decomp"]["coefficients"])


@pytest.mark.parametrize(
    ("name", "arguments", "fields"),
    [
        ("shap", {}, "values base_value"),
        ("sobol", {}, "first_order total_order var_y component_variance"),
        ("saliency", {}, "saliency_map mean_absolute_saliency"),
        ("lime", {"observation": 3}, "local_intercept local_r_squared"),
        ("counterfactual", {"observation": 3, "target_value": 2}, "delta_function distance"),
        ("beta_decomp", {}, "components"),
        ("pointwise", {}, "importance importance_normalized component_importance score_variance"),
        ("domain", {"window_width": 2}, "pointwise_importance"),
        ("prototype", {}, " ".join(FDARS["prototype"])),
    ],
)
def test_exact_values(name, arguments, fields):
    result = getattr(fregre, f"fregre_{name}")(FIT, **arguments)
    for field in fields.split():
        assert_allclose(getattr(result, field), FDARS[name][field], rtol=1e-7, atol=1e-9)


def test_values_that_follow_the_sign_of_a_component():
    # Flipped curves have flipped scores, so one of the two fits shares fdars' sign of PC2.
    fit = fregre.fregre_lm(FIT.fdataobj * SIGNS[1], FDARS["y"], ncomp=4)
    for name, result in {
        "pdp": fregre.fregre_pdp(fit, None, 2, 7),
        "ale": fregre.fregre_ale(fit, None, 2, 6),
    }.items():
        for field in set(FDARS[name]) - {"component"}:
            assert_allclose(getattr(result, field), FDARS[name][field], atol=1e-9)
    slopes = fregre.fregre_lime(FIT, observation=3).attributions
    assert_allclose(slopes * SIGNS, FDARS["lime"]["attributions"], rtol=1e-6)
    surface = fregre.fregre_friedman(FIT, None, 1, 3, 4).pdp_2d
    assert_allclose(surface[:: int(SIGNS[0]), :: int(SIGNS[2])], FDARS["friedman"]["pdp_2d"])


def test_values_that_fdars_samples():
    for name in ("importance", "conditional_importance"):
        result = getattr(fregre, f"fregre_{name}")(FIT)
        for field, expected in FDARS[name].items():
            assert_allclose(getattr(result, field), expected, atol=2e-3)
    stability = fregre.fregre_stability(FIT, n_boot=2000, progress=False)
    assert_allclose(stability.beta_t_std, FDARS["stability"]["beta_t_std"], rtol=0.08)
    assert stability.metric_std == pytest.approx(FDARS["stability"]["metric_std"], rel=0.08)


def test_rules_regions_and_depths():
    for expected in FDARS["anchors"]:
        anchor = fregre.fregre_anchor(FIT, observation=expected["observation"], n_bins=3)
        assert (anchor.precision, anchor.n_matching) == (
            expected["precision"],
            expected["n_matching"],
        )
        assert list(anchor.condition_components - 1) == [c[0] for c in expected["conditions"]]
    domain = fregre.fregre_domain(FIT, 2).to_frame().filter(like="interval")
    assert_allclose(domain, FDARS["domain"]["intervals"])
    # A flipped sign moves a rank by one row of the 47.
    depths = fregre.fregre_depth(FIT, n_boot=2).score_depths
    assert_allclose(depths, FDARS["depth"]["score_depths"], atol=1.001 / 47)
