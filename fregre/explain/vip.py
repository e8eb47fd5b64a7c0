"""Variable importance in the projection, of a PLS term."""

from typing import Any, cast

import numpy as np

from fregre.core.training import Training
from fregre.display.result import Column
from fregre.explain.explanation import GridImportance, grid_of, shares
from fregre.explain.inputs import term_position
from fregre.methods.linear.fit import linear_analysis_of
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array
from fregre.numerics.bases.pls import PlsProjection
from fregre.numerics.linalg.orthonormal import orthonormalise


class Vip(GridImportance):
    """The result of `fregre_vip`."""

    _title = "Variable importance in the projection"
    vip: Column[Array]
    component_share: Array

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the VIP along the grid with a line at 1, and return the axes."""
        axes = self._draw({"": self.vip}, main="Variable importance", ylab="VIP", ax=ax)
        axes.axhline(1, color="0.5", linestyle="--", linewidth=1)
        return axes

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"VIP above 1": int((self.vip > 1).sum())}


def fregre_vip(model: Any, *, term: str | None = None) -> Vip:
    """Wold's variable importance in the projection (VIP) of each grid point, for a PLS fit.

    VIP(t)² = T Σ_k s_k w_k(t)², where w_k are the weight vectors at unit norm, s_k are the
    components' shares of what the term explains, and T is the length of the grid. The mean square
    of VIP is 1, so a point above 1 is more important than the average point.

    Parameters
    ----------
    model : FregreRobust
        A fit with a `pls` term.
    term : str, optional
        The functional term. By default the first `pls` term.

    Returns
    -------
    Vip
        ``vip`` and ``argvals`` (m,); ``component_share`` (K,), the s_k.

    Examples
    --------
    >>> from fregre import datasets, fregre_pls, fregre_vip
    >>> fit = fregre_pls("fat ~ spectra", datasets.load_tecator(), ncomp=10)
    >>> round(fregre_vip(fit).to_frame()["vip"].idxmax())
    931
    """
    fit = linear_analysis_of(model).training
    pls_terms = fit.layout.supervised_positions
    position = pls_terms[0] if pls_terms and term is None else term_position(fit, term)
    if position not in pls_terms:
        raise ValueError(
            'VIP needs PLS components, and this term has none. Fit with fregre_pls or basis="pls", '
            "or use fregre_pointwise, which takes any basis."
        )
    projection = cast(PlsProjection, fit.model.projection(position))
    explained = shares(_sums_of_squares(fit, position))
    squares = projection.loading_weights**2 @ explained * projection.quadrature.sum()
    return Vip(*grid_of(fit, position), np.sqrt(squares), explained)


def _sums_of_squares(fit: Training[LinearModel], position: int) -> Array:
    """(K,): what each component adds to the other terms and the components before it."""
    needed = fit.model.columns.components_needed[:, position]
    order = np.argsort(needed, kind="stable")
    root = np.sqrt(fit.robust_weights) / fit.error_scales
    factored = orthonormalise((fit.model.design.expand(fit.features).T[order] * root).T)
    added = ((fit.fitted_values * root) @ factored.q) ** 2
    return np.bincount(needed[order][factored.columns], added, needed.max() + 1)[1:]
