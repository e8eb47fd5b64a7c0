"""Ridge regression on grid values or on a fixed basis: R's ``fregre.basis``."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.api.grid_search import GridSearch, fold_errors, read_plain, values_to_try
from fregre.api.methods import Method, make_method
from fregre.arguments import one_of, whole_number
from fregre.core.learner import Learned, Learner
from fregre.design.data import Call
from fregre.methods.ridge import Ridge
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.ridge import FIXED_BASES
from fregre.results.plain import TrainedRidge
from fregre.results.plain_fits import FregreBasis

_R_PENALTIES = np.logspace(-4, 4, 20)
_USUAL_NBASIS = 10


@dataclass(frozen=True)
class RidgeMethod(Method):
    def learner(self, call: Call, **search: Any) -> Ridge:
        settings = self.settings
        return Ridge(call.layout, settings["lambda_"], settings["type"], settings["nbasis"])

    def trained(self, call: Call, procedure: Learner, learned: Learned) -> TrainedRidge:
        return TrainedRidge(call, self, procedure, learned)


def ridge_method(lambda_: Any = 0, nbasis: Any = None, type: Any = None) -> RidgeMethod:
    """The method of these settings, checked."""
    if np.size(lambda_) != 1:
        raise ValueError(
            "lambda_ must be one number. To choose among several, use fregre_basis_cv."
        )
    if nbasis is None and type is not None:
        nbasis = _USUAL_NBASIS
    settings = {
        "lambda_": float(values_to_try("lambda_", lambda_, allow_zero=True)[0]),
        "nbasis": None if nbasis is None else whole_number("nbasis", nbasis, 1, 10_000),
        "type": one_of("type", "bspline" if type is None else type, list(FIXED_BASES)),
    }
    return RidgeMethod("basis", make_method("lm").loss, settings)


class FregreBasisCV(GridSearch):
    """The cross-validated error of `fregre_basis`.

    Attributes
    ----------
    optimal_lambda : float
    lambda_range, cv_errors, cv_se : ndarray, shape (L,)
        Each penalty, with the mean and standard error of the folds' MSEs.
    model : FregreBasis
        The fit to all rows at `optimal_lambda`.
    """

    _setting = "lambda"

    @property
    def optimal_lambda(self) -> float:
        return self._best

    @property
    def lambda_range(self) -> Array:
        return self._values


def fregre_basis(
    fdataobj: Any,
    y: Any,
    basis_x: None = None,
    basis_b: None = None,
    lambda_: float = 0,
    *,
    nbasis: int | None = None,
    type: str | None = None,
    groups: Any = None,
) -> FregreBasis:
    """Ridge regression on the grid values, as R's ``fregre.basis``.

    It minimises Σ(y − a − x·b)² + λ‖b‖², without quadrature, so λ is in the squared units of the
    curves. For a β(t) with a band and no setting to choose, fit with ``basis="smooth"``.

    Parameters
    ----------
    fdataobj : FData or array_like of shape (n, m)
    y : array_like of shape (n,)
    basis_x, basis_b : None
        R takes these and ignores them. Use `nbasis` and `type`.
    lambda_ : float
    nbasis : int, optional
        Keeps b in the span of this many basis functions; 10 if only `type` is given.
    type : {"bspline", "fourier"}, optional
        Cubic B-splines on evenly spaced knots, the default; or sines and cosines of the range.
    groups : array_like of shape (n,), optional
        Labels of replicates, which are held out together.

    Returns
    -------
    FregreBasis

    Examples
    --------
    >>> from fregre import datasets, fregre_basis
    >>> nir = datasets.load_nir()
    >>> round(fregre_basis(nir, nir.metadata["y_clean"], nbasis=8).r_squared, 2)
    0.93
    """
    if basis_x is not None or basis_b is not None:
        raise TypeError(
            "basis_x and basis_b would have no effect, here as in fdars. Write, say, nbasis=15, "
            'type="bspline".'
        )
    return _fit(
        ridge_method(lambda_, nbasis, type), read_plain("fregre_basis", fdataobj, y, groups)
    )


def fregre_basis_cv(
    fdataobj: Any,
    y: Any,
    kfold: int = 10,
    lambda_range: Any = None,
    seed: int | None = None,
    *,
    nbasis: int | None = None,
    type: str | None = None,
    groups: Any = None,
) -> FregreBasisCV:
    """Cross-validate the penalty of `fregre_basis`, as R's ``fregre.basis.cv``.

    Parameters
    ----------
    fdataobj, y, nbasis, type, groups
        As for `fregre_basis`.
    kfold : int
    lambda_range : sequence of float, optional
        By default R's 20 values from 1e-4 to 1e4, continued if a better lies beyond them.
    seed : int, optional
        Without one, every run gives the same answer.

    Returns
    -------
    FregreBasisCV

    Examples
    --------
    >>> from fregre import datasets, fregre_basis_cv
    >>> nir = datasets.load_nir()
    >>> fregre_basis_cv(nir, nir.metadata["y_clean"], lambda_range=[1e-3, 1, 1e3]).optimal_lambda
    1.0
    """
    call = read_plain("fregre_basis_cv", fdataobj, y, groups)
    learner, data = ridge_method(0, nbasis, type).learner(call), call.data
    with one_thread:
        if lambda_range is None:
            penalties = _penalties(learner.decompose(data).singular)
        else:
            penalties = values_to_try("lambda_range", lambda_range, allow_zero=True)

        def predict(train: Rows, test: Rows) -> Array:
            path = learner.decompose(data.take(train))
            return path.mean_y + path.coefficients(penalties) @ (data.curves[0][test] - path.mean).T

        errors, spread = fold_errors(data, kfold, seed, predict)
    # R's values are in the units of the curves, so the best may lie beyond them.
    shown = np.ones(len(penalties), dtype=bool)
    if lambda_range is None:
        usual = np.flatnonzero(np.isin(penalties, _R_PENALTIES))
        first, last = min(usual[0], errors.argmin()), max(usual[-1], errors.argmin())
        shown[:first] = shown[last + 1 :] = False
    model = _fit(ridge_method(penalties[errors.argmin()], nbasis, type), call)
    return FregreBasisCV(penalties[shown], errors[shown], spread[shown], model)


def _penalties(singular: Array) -> Array:
    """R's values, continued in the same steps over all that these curves can tell apart."""
    step = _R_PENALTIES[1] / _R_PENALTIES[0]
    low, high = (singular[-1] ** 2 / 10, singular[0] ** 2 * 10) if len(singular) else (1.0, 1.0)
    below, above = np.log([_R_PENALTIES[0] / low, high / _R_PENALTIES[-1]]) / np.log(step)
    smaller = _R_PENALTIES[0] / step ** np.arange(1, below + 1)[::-1]
    return np.concatenate(
        [smaller, _R_PENALTIES, _R_PENALTIES[-1] * step ** np.arange(1, above + 1)]
    )


def _fit(method: RidgeMethod, call: Call) -> FregreBasis:
    with one_thread:
        return FregreBasis(method.train(call))  # type: ignore[arg-type]
