"""What `predict` and `outliers` make of the weights and covariates of new samples."""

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
