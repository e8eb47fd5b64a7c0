import numpy as np
import pytest

from fregre.numerics.bases import pls_recurrence


@pytest.mark.parametrize(("noise", "uses_grams"), [(1e-2, True), (1e-4, False)])
def test_gram_matrices_serve_the_folds_only_where_they_keep_nine_digits(noise, uses_grams):
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(900, 4)) @ rng.normal(size=(4, 100))
    curves += noise * rng.normal(size=curves.shape)
    y = curves[:, 0] + rng.normal(size=900)
    regression = pls_recurrence.Regression(curves, np.ones(100), y, np.ones((900, 1)))
    held_out = np.arange(900) % 10 == np.arange(10)[:, None]
    tests = [np.flatnonzero(rows) for rows in held_out]
    assert pls_recurrence._grams_are_quicker(curves, 10, 12) == uses_grams
    together = pls_recurrence.WeightedPls(regression, 1.0 * ~held_out, 12).predict(tests)
    alone = pls_recurrence.WeightedPls(regression, 1.0 * ~held_out[:1], 12).predict(tests[:1])
    np.testing.assert_allclose(together[0], alone[0], rtol=0, atol=1e-9 * y.std())
