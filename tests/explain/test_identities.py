"""Explainers against brute force on the predict function, and against closed forms."""

from itertools import combinations, permutations
from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre.results.fit import training_of
from tests.samples import FITS, bands, table

CURVED = "y ~ fpc(x, 2, degree=2) * weight + batch + fpc(x, 2, degree=2):batch"
RICH = "y ~ fpc(x, 3, degree=2) + fpc(other, 2):batch + batch + poly(weight, 2)"

# Each explainer, with what it needs besides a fit.
EXPLAINERS = {name: {} for name in fregre.explain.__all__ if name != "fregre_vip"} | {
    "fregre_counterfactual": {"target_value": 1.0},
    "fregre_stability": {"n_boot": 4},
    "fregre_depth": {"n_boot": 4},
}


def rich_table(seed=0):
    other = bands(seed + 9, 120, np.linspace(1700, 1000, 15)).fd
    return table(seed, 120).assign(other=other.to_series())


@pytest.fixture(scope="module")
def curved():
    data = table(n=45)
    data["y"] = data.y**2 * data.weight
    return fregre.fregre_huber(CURVED, data)


def replaced(features, columns, values):
    changed = features.copy()
    changed[:, columns] = values
    return changed


# The features of `curved`: two scores, the weight, and three indicators of the batch.
INPUTS = [[0], [1], [2], [3, 4, 5]]


@pytest.mark.parametrize("method", FITS)
def test_shap_adds_up_on_new_data(method):
    fit, new = FITS[method](RICH, rich_table()), rich_table(1)
    for background in ("data", "training"):
        shap = fregre.fregre_shap(fit, new, background=background)
        assert_allclose(shap.base_value + shap.values.sum(axis=1), fit.predict(new))
    assert len(shap.names) == 7


def test_shap_equals_brute_force_shapley_values(curved):
    features = training_of(curved).features

    def worth(row, players):
        columns = [column for player in players for column in INPUTS[player]]
        return (
            training_of(curved)
            .model.predict_features(replaced(features, columns, row[columns]))
            .mean()
        )

    def share(row, player):
        others = set(range(4)) - {player}
        return sum(
            (worth(row, (*team, player)) - worth(row, team)) / (4 * comb(3, size))
            for size in range(4)
            for team in combinations(others, size)
        )

    expected = [[share(row, player) for player in range(4)] for row in features[:5]]
    assert_allclose(fregre.fregre_shap(curved).values[:5], expected, atol=1e-9)


@pytest.mark.parametrize("method", FITS)
def test_pdp_ale_and_lime_recover_the_slopes(method):
    data = bands()
    fit = FITS[method](data.fd, data.bad, data.z, 3)
    slopes = fit.coefficients[1:]
    assert_allclose(fregre.fregre_lime(fit, observation=5).attributions, slopes)
    for component, slope in zip([1, 2, 3, "z1", "z2"], slopes, strict=True):
        pdp, ale = (f(fit, data.fd, component) for f in (fregre.fregre_pdp, fregre.fregre_ale))
        assert_allclose(np.diff(pdp.pdp_curve) / np.diff(pdp.grid_values), slope)
        assert_allclose(np.diff(ale.ale_values) / np.diff(ale.bin_edges[1:]), slope)


def test_ice_curves_and_ale_are_predictions(curved):
    def at(values):
        return training_of(curved).model.predict_features(
            replaced(training_of(curved).features, 0, values)
        )

    pdp = fregre.fregre_pdp(curved, n_grid=4)
    assert_allclose(pdp.ice_curves.T, [at(value) for value in pdp.grid_values])
    ale = fregre.fregre_ale(curved, n_bins=3)
    bins = np.digitize(training_of(curved).features[:, 0], ale.bin_edges[1:-1])
    changes = at(ale.bin_edges[bins + 1]) - at(ale.bin_edges[bins])
    steps = np.diff([ale.start_value, *ale.ale_values])
    assert_allclose(steps, [changes[bins == b].mean() for b in range(3)])
    assert list(fregre.fregre_pdp(curved, component="batch").grid_values) == ["a", "b", "c"]


def test_importance_is_the_mean_over_all_permutations():
    fit, new = fregre.fregre_lm(CURVED, table(n=45)), table(1, 5)
    inner = training_of(fit)
    features = inner.model.features_of(inner.read(new, None).data)
    result = fregre.fregre_importance(fit, new)
    for columns, found in zip(INPUTS, result.permuted_metric, strict=True):
        shuffles = (features[list(order)][:, columns] for order in permutations(range(5)))
        predictions = (
            inner.model.predict_features(replaced(features, columns, s)) for s in shuffles
        )
        assert found == pytest.approx(np.mean([fregre.pred_r2(new.y, p) for p in predictions]))


def test_sobol_indices_of_least_squares_sum_to_r_squared():
    fit = fregre.fregre_lm(bands().fd, bands().bad, ncomp=5)
    assert fregre.fregre_sobol(fit).first_order.sum() == pytest.approx(fit.r_squared)


def test_first_order_variance_is_that_of_the_conditional_mean():
    fit = fregre.fregre_lm("y ~ fpc(x, 1, degree=2) * weight", table())
    score, weight = training_of(fit).features.T
    surface = [
        training_of(fit).model.predict_features(np.column_stack([0 * weight + s, weight]))
        for s in score
    ]
    result = fregre.fregre_sobol(fit)
    expected = [np.mean(surface, axis=axis).var(ddof=1) for axis in (1, 0)]
    assert_allclose(result.component_variance, expected)
    assert (result.total_order > result.first_order).all()


@pytest.mark.parametrize("method", [name for name in FITS if name != "lm"])
def test_gross_errors_do_not_disturb_the_ranking(method):
    data = bands(n=200)
    fit, clean = (
        FITS[method](data.fd, data.bad, ncomp=6),
        fregre.fregre_lm(data.fd, data.y, ncomp=6),
    )
    for function, field in (("fregre_importance", "importance"), ("fregre_sobol", "first_order")):
        found, expected = (getattr(getattr(fregre, function)(f), field) for f in (fit, clean))
        assert list(np.argsort(-found)[:2]) == [0, 1]
        assert found.sum() == pytest.approx(expected.sum(), rel=0.15)


def test_friedman_h_is_zero_without_an_interaction(curved):
    assert fregre.fregre_friedman(curved, None, 1, 2).h_squared > 1e-3
    assert fregre.fregre_friedman(curved, None, 1, "batch").h_squared > 0
    additive = fregre.fregre_lm("y ~ fpc(x, 3, degree=2, nquad=1) + weight", table())
    assert fregre.fregre_friedman(additive, None, 1, 2).h_squared == 0


def test_a_counterfactual_curve_reaches_its_target_by_the_shortest_way():
    from scipy.optimize import minimize

    fit = fregre.fregre_lm("I(y^2) ~ fpc(x, 3, degree=2)", table())
    result = fregre.fregre_counterfactual(fit, observation=2, target_value=9)
    changed = fregre.fdata(bands().curves[2] + result.delta_function, bands().grid)
    assert_allclose(fit.predict(changed), 9)
    on_target = {
        "type": "eq",
        "fun": lambda d: training_of(fit).model.predict_features(fit.scores[2:3] + d) - 9,
    }
    shortest = minimize(lambda d: d @ d, np.ones(3), constraints=on_target, tol=1e-12)
    assert result.distance == pytest.approx(np.sqrt(shortest.fun), rel=1e-5)


@pytest.mark.parametrize("method", ["l1", "mm", "robust"])
@pytest.mark.parametrize("name", EXPLAINERS)
def test_every_explainer_takes_a_rich_model(name, method):
    data = rich_table()
    data.loc[3, "weight"] = np.nan
    result = getattr(fregre, name)(FITS[method](RICH, data), **EXPLAINERS[name])
    assert not result.to_frame().isna().any(axis=None)
    assert "nan" not in str(result).lower().split()


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("fregre_ale", {"component": "batch"}, "is a factor"),
        ("fregre_pdp", {"component": "poly(weight, 2)"}, "no single axis"),
        ("fregre_pdp", {"component": 0}, "component=1 is PC1"),
        ("fregre_lime", {"observation": 120}, "Rows count from 0"),
        ("fregre_friedman", {"component_k": 1}, "choose two inputs"),
    ],
)
def test_what_makes_no_sense_says_why(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(fregre, name)(fregre.fregre_lm(RICH, rich_table()), **arguments)


def test_the_unit_of_the_prior_weights_does_not_matter():
    data, new = bands(), bands(1).fd
    weights = np.random.default_rng(0).uniform(0.5, 2, len(data.y))
    small, large = (
        fregre.fregre_lm(data.fd, data.y, ncomp=3, weights=k * weights) for k in (1, 250)
    )
    assert fregre.fregre_anchor(small).conditions == fregre.fregre_anchor(large).conditions
    assert_allclose(fregre.fregre_sobol(small, new).var_y, fregre.fregre_sobol(large, new).var_y)
