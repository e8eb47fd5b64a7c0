"""A linear fit as an intercept and one coefficient for each grid point and covariate column.

An affine function is known from its values at zero and at each unit vector. The coefficients are
read off the fit's own predictions in that way, so that every linear step, basis and transfer is
folded in without code of its own.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.calibration import Calibration
from fregre.core.learner import LinearParts, Model
from fregre.curves import FData
from fregre.design.columns import INTERCEPT
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.matrix import CURVES_NAME
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.blocks import row_blocks

Grids = Mapping[str, Array]
Curves = Mapping[str, Array]  # an (n, m) matrix for each name of `Grids`

# The unit vectors are this long, so that the intercept costs a coefficient none of its digits.
_LENGTH = 2.0**64
# Linearity is tested on curves of all these sizes, because the fit may not know those of the data.
_SIZES = 10.0 ** np.arange(-9, 13, 3)[:, None]
_TOLERANCE = 1e-9


def equation(fit: Calibration, preprocessed: bool) -> pd.DataFrame:
    """The table of `Fit.equation`."""
    parts = _linear_parts(fit)
    if preprocessed and any(tree.operands for tree, _ in _steps(fit, parts)):
        if parts.after_steps is None or _changed_by_transfer(fit.reader):
            raise ValueError(
                "preprocessed=True cannot be combined with this transfer, which corrects the "
                "curves before the formula's steps. Preprocess the curves before the fit and the "
                "transfer, instead of in the formula."
            )
        prepared = {each.name: each.grid for each in fit.layout.functionals}
        return _table(fit, parts.after_steps, prepared, lambda curves: tuple(curves.values()))
    for tree, grids in _steps(fit, parts):
        _require_linear(tree, grids)
    return _table(fit, fit.model, *_as_measured(fit))


def _linear_parts(fit: Calibration) -> LinearParts:
    """Refuse a model or a term that is not linear in the curves."""
    if (parts := fit.model.linear_parts()) is None:
        raise ValueError(
            f"equation() needs a prediction that is linear in the curves, and that of this "
            f"fregre_{fit.method} fit is not. Use fregre_auto(..., linear=True) or fregre_robust."
        )
    for term in fit.layout.terms:
        degree = sum(fit.layout.functionals[j].degree for j in term.functionals)
        if degree > 1 or (degree and any(term.products)):
            raise ValueError(
                f"equation() has one coefficient for each grid point, but the term {term.name} "
                "multiplies the curves by themselves or by another variable. Fit without that "
                "term or, for a factor, fit each of its levels separately."
            )
    for covariate in getattr(fit.reader, "covariates", ()):
        if _changed_by_transfer(fit.reader) & set(covariate.tree.variables):
            raise ValueError(
                f"equation() cannot fold this transfer into the covariate {covariate.name}, which "
                "is computed from the corrected curves. Fit without that covariate."
            )
    return parts


def _changed_by_transfer(reader: Any) -> set[str]:
    """The curves variables of a formula that are interpolated or corrected as they are read."""
    return {*reader.measured_on, *reader.corrections}


def _steps(fit: Any, parts: LinearParts) -> Iterator[tuple[Any, Grids]]:
    """Each curves expression of a formula, fixed or learned, with the grids of its variables."""
    if fit.formula is not None:
        yield from ((tree, fit.reader.grids) for tree in fit.reader.curves)
        for steps in filter(None, parts.steps):
            yield steps.tree, {steps.tree.variables[0]: steps.grid}  # type: ignore[attr-defined]


def _require_linear(tree: Any, grids: Grids) -> None:
    """Name the innermost step that makes a curves expression nonlinear."""
    if not _is_affine(tree, grids):
        steps = (node for node in tree.walk() if node.operands and grids.keys() & node.variables)
        culprit = next((node for node in steps if not _is_affine(node, grids)), tree)
        raise ValueError(
            f"equation() cannot fold in the step {culprit.text}, which is not linear in the "
            "curves. Pass preprocessed=True for an equation in the preprocessed curves."
        )


def _is_affine(node: Any, grids: Grids) -> bool:
    """Whether f(a) + f(b) = f(a + b) + f(0) for random curves a and b."""
    if not set(node.variables) <= grids.keys():
        return False
    rng, values = np.random.default_rng(0), {}
    for name in node.variables:
        a, b = _SIZES * rng.standard_normal((2, len(_SIZES), len(grids[name])))
        values[name] = FData(np.vstack([a, b, a + b, 0 * a]), grids[name])
    try:
        found = node.evaluate(values)
        found = np.asarray(getattr(found, "data", found), float).reshape(4, len(_SIZES), -1)
    except (TypeError, ValueError):
        return False
    with np.errstate(invalid="ignore"):
        gaps = np.abs(found[0] + found[1] - found[2] - found[3]).max(axis=1)
    limits = _TOLERANCE * np.abs(found).max(axis=(0, 2))
    return bool(np.isfinite(found).all() and (gaps <= limits).all())


def _as_measured(fit: Any) -> tuple[Grids, Callable[[Curves], Any]]:
    """The grids on which new curves come, and the function from those to the model's inputs."""
    if fit.formula is None:
        reader = replace(fit.reader, ncovariates=0)
        grids = {CURVES_NAME: reader.measured_on.get(CURVES_NAME, reader.grid)}
        return grids, lambda curves: reader.read(curves[CURVES_NAME]).data.curves
    reader = replace(fit.reader, covariates=())
    grids = {name: reader.measured_on.get(name, reader.grids[name]) for name in reader.predictors}
    return grids, lambda curves: reader.read(curves).data.curves if curves else ()


def _table(
    fit: Calibration, model: Model, grids: Grids, inputs_of: Callable[[Curves], Any]
) -> pd.DataFrame:
    def predict(n: int, scalars: Array | None = None, curves: Curves | None = None) -> Array:
        """The predictions of n rows, in which whatever is not given is zero."""
        zeros = {name: np.zeros((n, len(grid))) for name, grid in grids.items()}
        scalars = np.zeros((n, fit.mean_row.scalars.shape[1])) if scalars is None else scalars
        return model.predict(Data(inputs_of({**zeros, **(curves or {})}), scalars))

    intercept = predict(2)[0]
    rows = [(INTERCEPT, np.nan, intercept)]
    for name, grid in grids.items():
        for block in row_blocks(len(grid), len(grid)):
            units = _LENGTH * np.eye(len(grid[block]), len(grid), block.start)
            slopes = (predict(len(units), None, {name: units}) - intercept) / _LENGTH
            rows += [(name, *pair) for pair in zip(grid[block], slopes, strict=True)]
    covariates = _covariates(fit.layout, fit.mean_row.scalars.shape[1], predict, intercept)
    rows += [(name, np.nan, slope) for name, slope in covariates]
    return pd.DataFrame(rows, columns=["term", "argval", "coefficient"])


def _covariates(
    layout: Layout, width: int, predict: Callable[..., Array], intercept: float
) -> Iterator[tuple[str, float]]:
    """The name and coefficient of each column, which is a product of coded covariates."""
    terms = [term for term in layout.terms if not term.functionals]
    columns = [(set(p), name) for t in terms for p, name in zip(t.products, t.labels, strict=True)]
    if columns:
        units = _LENGTH * np.array([np.isin(range(width), list(own)) for own, _ in columns])
        rises = predict(len(units), units) - intercept
        known: list[tuple[set[int], float]] = []
        for (own, name), rise in zip(columns, rises, strict=True):
            # The row of a product also switches on the earlier columns that are its factors.
            known.append((own, rise - sum(each for other, each in known if other <= own)))
            yield name, known[-1][1] / _LENGTH ** len(own)
