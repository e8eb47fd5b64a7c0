"""Unweighted principal components, and regression on them."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import fregre
from tests.samples import bands

DATA = bands()


def test_plain_components_equal_an_unweighted_svd():
    left, values, right = np.linalg.svd(DATA.curves - DATA.curves.mean(axis=0))
    pc = fregre.fdata2pc(DATA.fd, 3)
    assert_allclose(pc.d, values[:3])
    assert_allclose(np.abs(pc.rotation.data), np.abs(right[:3]), atol=1e-10)
    assert_allclose(pc.variance_share, values[:3] ** 2 / np.sum(values**2))

    fit = fregre.fregre_pc(DATA.fd, DATA.y)
    assert fit.ncomp == 1 + np.argmax(np.cumsum(values**2) >= 0.95 * np.sum(values**2))
    kept = left[:, : fit.ncomp]
    assert_allclose(fit.fitted_values, DATA.y.mean() + kept @ (DATA.y @ kept))
    assert_allclose(fit.intercept + DATA.curves @ fit.coefficients, fit.predict(DATA.fd))
    assert_allclose(fit.sr2, np.sum(fit.residuals**2) / (59 - fit.ncomp))

    result = fregre.fregre_pc_cv(DATA.fd, DATA.y, ncomp_range=[1, 3, 5])
    assert_array_equal(result.ncomp_range, [1, 3, 5])
    assert result.model.ncomp == result.optimal_ncomp > 1
