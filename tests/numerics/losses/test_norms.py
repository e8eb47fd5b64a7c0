import sys

import numpy as np
import pytest
from statsmodels.robust import norms

import fregre
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.m_estimator import HuberNorm, MEstimator
from fregre.numerics.losses.mm import Bisquare, Redescending
from fregre.numerics.losses.norms import norm_estimator


@pytest.mark.parametrize(
    ("norm", "kind"),
    [
        (norms.HuberT, MEstimator),
        (norms.MQuantileNorm(0.2, norms.HuberT()), MEstimator),
        (norms.LeastSquares(), LeastSquares),
        (norms.HuberT(np.inf), LeastSquares),
        (norms.TukeyBiweight, Redescending),
        (norms.Hampel(1.5, 3.5, 8), Redescending),
        (norms.AndrewWave(), Redescending),
        (norms.TrimmedMean(), Redescending),
        (norms.RamsayE(), Redescending),
        (norms.MQuantileNorm(0.2, norms.TukeyBiweight()), Redescending),
    ],
)
def test_picks_the_estimator_by_the_shape_of_psi(norm, kind):
    estimator = norm_estimator(norm)
    assert type(estimator) is kind and estimator.method == "m"


@pytest.mark.parametrize(
    ("norm", "error", "message"),
    [
        ("bisquare", TypeError, "norm='bisquare'"),
        (None, TypeError, "statsmodels RLM norm"),
        (norms.MQuantileNorm, TypeError, "no default settings"),
        (norms.RobustNorm(), TypeError, "does not define"),
        (norms.MQuantileNorm(0.5, norms.HuberT), TypeError, "base_norm"),
        (norms.HuberT(-1), ValueError, "norm.t=-1"),
        (norms.TukeyBiweight(0), ValueError, "norm.c=0"),
        (norms.AndrewWave(np.nan), ValueError, "norm.a=nan"),
        (norms.Hampel(4, 2, 8), ValueError, "a <= b < c"),
        (norms.MQuantileNorm(1.5, norms.HuberT()), ValueError, "norm.q=1.5"),
        (norms.TukeyBiweight(1e-9), ValueError, "all zero"),
    ],
)
def test_refuses_what_is_not_a_usable_norm(norm, error, message):
    with pytest.raises(error, match=message):
        norm_estimator(norm)


def test_keeps_its_own_copy():
    norm = norms.HuberT(2.0)
    estimator = norm_estimator(norm)
    norm.t = 0.1
    assert estimator.norm.t == 2.0


def test_the_built_in_norms_equal_those_of_statsmodels():
    z = np.append(np.linspace(-9, 9, 181), [1.345, 1e30])
    for ours, theirs, names in [
        (HuberNorm(1.345), norms.HuberT(1.345), ["weights", "psi", "psi_deriv"]),
        (Bisquare(4.685), norms.TukeyBiweight(4.685), ["weights", "psi_deriv"]),
    ]:
        for name in names:
            expected = getattr(theirs, name)(z)
            np.testing.assert_allclose(getattr(ours, name)(z), expected, atol=1e-14)


def test_huber_and_mm_fits_do_not_import_statsmodels(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("statsmodels")]:
        monkeypatch.setitem(sys.modules, name, None)
    nir = fregre.datasets.load_nir()
    for fit in fregre.fregre_huber, fregre.fregre_mm:
        assert "PC1" in str(fit(nir, nir.metadata["y_contam"], ncomp=3).summary())
