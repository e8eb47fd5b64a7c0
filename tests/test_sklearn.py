import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fregre import fregre_auto, fregre_huber
from fregre.sklearn import FregreClassifier, FregreRegressor
from tests.samples import bands

DATA = bands()
METHODS = ["lm", "l1", "huber", "quantile", "m", "mm", "robust"]


def expected_failures(estimator):
    reason = (
        "Prior weights are inverse variances, as in R. Only least squares takes them as counts."
    )
    return (
        {}
        if getattr(estimator, "method", None) == "lm"
        else {"check_sample_weight_equivalence_on_dense_data": reason}
    )


@parametrize_with_checks(
    [
        FregreClassifier(linear=True),
        FregreRegressor(),
        *(FregreRegressor(m, ncomp=3) for m in METHODS),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_adapter_gives_the_plain_fit():
    grid = np.geomspace(900, 1700, 41)
    data = bands(grid=grid)
    expected = fregre_huber(data.fd, data.bad, ncomp=4, k=1.0).fitted_values
    model = FregreRegressor(ncomp=4, argvals=grid, k=1.0).fit(data.curves, data.bad)
    assert_allclose(model.predict(data.curves), expected)
    assert_allclose(model.intercept_ + data.curves @ model.coef_, expected)

    labelled = FregreRegressor(ncomp=4, k=1.0).fit(data.fd, data.bad)
    assert_allclose(labelled.predict(data.fd[:, ::-1]), expected)


@pytest.mark.parametrize("method", METHODS)
def test_pipelines_and_model_selection(method):
    pipeline = make_pipeline(StandardScaler(with_std=False), FregreRegressor(method))
    search = GridSearchCV(pipeline, {"fregreregressor__ncomp": [1, 3]}, cv=3, error_score="raise")
    assert search.fit(DATA.curves, DATA.y).best_params_ == {"fregreregressor__ncomp": 3}
    assert cross_val_score(FregreRegressor(method, 3), DATA.fd, DATA.y, cv=3).min() > 0.9


@pytest.mark.parametrize("header", [float, str])
def test_numeric_headers_are_matched_by_grid_value(header):
    frame = pd.DataFrame(DATA.curves, columns=[header(t) for t in DATA.grid])
    model = FregreRegressor(ncomp=3).fit(frame, DATA.y)
    assert_allclose(
        model.predict(frame.sample(frac=1, axis=1, random_state=0)), model.predict(frame)
    )
    assert_allclose(model.predict(frame), fregre_huber(DATA.fd, DATA.y).fitted_values)


def test_sample_weights_are_prior_weights():
    weights = np.exp(DATA.z[:, 0])
    model = FregreRegressor(ncomp=3).fit(DATA.fd, DATA.y, sample_weight=weights)
    assert_allclose(
        model.predict(DATA.fd), fregre_huber(DATA.fd, DATA.y, weights=weights).fitted_values
    )


def test_columns_are_never_paired_against_their_headers():
    expected = FregreRegressor(ncomp=3).fit(DATA.curves, DATA.y).predict(DATA.curves)
    counted, headed = pd.DataFrame(DATA.curves), pd.DataFrame(DATA.curves, columns=DATA.grid)
    polars = pl.from_pandas(headed.rename(columns=str))
    for argvals, training, new in [
        (None, counted, counted.iloc[:, ::-1]),
        (None, counted.iloc[:, ::-1], counted),
        (None, polars, polars.select(polars.columns[::-1])),
        (DATA.grid, headed.iloc[:, ::-1], headed),
        (DATA.grid, counted, counted),
    ]:
        model = FregreRegressor(ncomp=3, argvals=argvals).fit(training, DATA.y)
        assert_allclose(model.predict(new), expected)


def test_masked_values_are_missing():
    masked = np.ma.masked_equal(DATA.curves, DATA.curves[3, 4])
    for X, y in ((masked, DATA.y), (DATA.curves, np.ma.masked_equal(DATA.y, DATA.y[3]))):
        with pytest.raises(ValueError, match="NaN"):
            FregreRegressor(ncomp=3).fit(X, y)
    with pytest.raises(ValueError, match="NaN or inf in row 3"):
        FregreRegressor(ncomp=3).fit(DATA.curves, DATA.y).predict(masked)


def test_rows_pair_by_position_and_the_third_argument_is_the_weights():
    X, weights = pd.DataFrame(DATA.curves, columns=DATA.grid), np.exp(DATA.z[:, 0])
    expected = FregreRegressor("lm", 3).fit(X, DATA.y, sample_weight=weights).predict(X)
    y, w, groups = (pd.Series(v, X.index[::-1]) for v in (DATA.y, weights, np.arange(60) // 7))
    model = FregreRegressor("lm", 3).fit(X, y, w, groups=groups)
    assert_allclose(model.predict(X), expected)
    assert list(model.fit_.groups) == list(groups)


def test_the_classifier_gives_the_plain_fit():
    labels = np.array([30, 10, 20])[np.digitize(DATA.y, np.quantile(DATA.y, [0.3, 0.7]))]
    model = FregreClassifier().fit(DATA.fd, labels)
    plain = fregre_auto(DATA.fd, pd.Categorical(labels))
    assert model.classes_.tolist() == [10, 20, 30]
    assert_allclose(model.predict_proba(DATA.fd[:, ::-1]), plain.predict(DATA.fd, type="prob"))
    assert (model.predict(DATA.fd) == plain.predict(DATA.fd)).all()


def test_the_automatic_regressor_takes_two_values_for_a_number():
    y = 1.0 * (DATA.y > np.median(DATA.y))
    found = FregreRegressor("auto").fit(DATA.curves, y).predict(DATA.curves)
    assert_allclose(found, FregreRegressor("lm").fit(DATA.curves, y).predict(DATA.curves))
