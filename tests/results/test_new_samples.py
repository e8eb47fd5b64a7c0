"""What `predict` and `outliers` make of the weights and covariates of new samples."""

import pickle

import numpy as np
import pytest

import fregre
from tests.samples import FITS, bands, table


def test_weights_may_name_a_column():
    old, new = table(), table(1)
    fit = fregre.fregre_lm("y ~ fpc(x, 3) + batch", old, weights="weight")
    for given, rows in ((new, new), (None, old)):
        named, passed = (
            fit.predict(given, interval="prediction", weights=weights)
            for weights in ("weight", rows["weight"])
        )
        assert named.equals(passed)
        assert not named.equals(fit.predict(given, interval="prediction", weights=1))
    data = bands()
    with pytest.raises(ValueError, match="not a column"):
        fregre.fregre_lm(data.fd, data.y).predict(data.curves, interval="prediction", weights="w")


def test_new_samples_bring_the_column_of_weights_that_the_fit_had(tmp_path):
    def weighted(seed, n):
        rows, rng = table(seed, n), np.random.default_rng([seed, 1])
        w = np.exp(rng.normal(0, 1.5, n))
        return rows.assign(w=w, y=rows["y"] + 2 * rng.normal(size=n) / np.sqrt(w))

    fit, new = fregre.fregre_lm("y ~ fpc(x, 3)", weighted(0, 300), weights="w"), weighted(1, 600)
    fit.save(tmp_path / "fit", data=False)
    for each in (fit, fregre.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        limits = each.predict(new, interval="prediction")
        assert limits.equals(fit.predict(new, interval="prediction", weights="w"))
        assert each.outliers(new)["flagged"][new["w"] < 0.2].mean() < 0.05
        assert each.validate(new).coverage > 0.92 > each.validate(new.drop(columns="w")).coverage
    unknown = fit.predict(new.assign(w=np.nan), interval="prediction")
    assert unknown.equals(fit.predict(new.drop(columns="w"), interval="prediction"))


@pytest.mark.parametrize("code", [-999, 1e11])
@pytest.mark.parametrize("name", ["lm", "l1", "huber", "mm", "robust"])
def test_a_code_in_a_covariate_is_flagged_under_every_loss(name, code):
    data = bands()
    data.z[7, 0] = code
    fit = FITS[name](data.fd, data.y, data.z, 3)
    for found in (fit.outliers(), fit.outliers(data.fd, data.z)):
        assert np.flatnonzero(found["kind"] == "unusual covariate").tolist() == [7]


def test_one_tiny_weight_does_not_widen_the_intervals_of_new_samples():
    data, widths = bands(), []
    for least in (0.0, 1e-6):
        fit = fregre.fregre_lm(data.fd, data.y, ncomp=3, weights=np.r_[least, np.ones(59)])
        limits = fit.predict(bands(1).fd, interval="prediction")
        widths.append(limits["upr"] - limits["lwr"])
    np.testing.assert_allclose(*widths, rtol=0.02)
