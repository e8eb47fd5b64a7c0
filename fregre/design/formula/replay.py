"""Checks that users' code gives a row the same value whatever rows come with it.

Code that centres or ranks whatever it is given would otherwise fit well and predict wrongly.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData
from fregre.design.formula.bound import Bound, State
from fregre.design.formula.covariates import Covariate, Evaluated
from fregre.design.formula.values import is_numeric, take_rows
from fregre.numerics.arrays import Rows

_SAMPLE_SIZE = 16

# Leaves room for single precision, whose sums depend on the shape of the matrix.
_TOLERANCE = 1e-5


def sample_rows(n: int) -> Rows:
    """A few rows from all over the data."""
    return np.linspace(0, n - 1, min(n, _SAMPLE_SIZE)).astype(np.intp)


def require_rowwise_covariate(
    covariate: Covariate, values: Mapping[str, Any], whole: Evaluated
) -> None:
    """Evaluate a covariate again on each half of the rows, and on one row."""
    if covariate.bound.is_plain:
        return
    rows = np.arange(len(whole.cells))
    if any(isinstance(values[name], FData) for name in covariate.bound.variables):
        rows = sample_rows(len(rows))
    for part in _parts(rows):
        _compare(
            covariate.bound,
            values,
            part,
            lambda some, n: covariate.evaluate(some, n).cells,
            whole.cells[part],
            "Use center(), scale(), poly() or a summary such as x.mean(), which are learned",
        )


def require_rowwise_curves(
    bound: Bound, values: Mapping[str, Any], state: State, whole: FData
) -> None:
    """Evaluate a curves expression again on a few rows, and on one."""
    if bound.is_plain and len(bound.variables) == 1:
        return
    for part in _parts(sample_rows(len(whole))):
        _compare(
            bound,
            values,
            part,
            lambda some, n: np.asarray(bound.curves(some, state, n).data),
            np.asarray(whole.data[part]),
            "Use fdata_cen(), scale() or msc(), which are learned",
        )


def _parts(rows: Rows) -> list[Rows]:
    return [part for part in (rows[::2][::-1], rows[1::2], rows[-1:]) if len(part)]


def _compare(
    bound: Bound,
    values: Mapping[str, Any],
    rows: Rows,
    evaluate: Callable[[Mapping[str, Any], int], Any],
    expected: Any,
    remedy: str,
) -> None:
    cause = None
    try:
        some = take_rows({name: values[name] for name in bound.variables}, rows)
        if _agree(evaluate(some, len(rows)), expected):
            return
    except (TypeError, ValueError) as error:
        # Code that cannot take one row fails at predict too, which is not a wrong result.
        if len(rows) == 1:
            return
        cause = error
    raise ValueError(
        f"{bound.expression.text} gives a row another value when other rows come with it, so "
        f"predictions would be wrong. {remedy} from the training rows and replayed, or compute "
        "the values before the fit."
    ) from cause


def _agree(found: Any, expected: Any) -> bool:
    if found.shape != expected.shape:
        return False
    if is_numeric(found) and is_numeric(expected):
        size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        return np.allclose(found, expected, rtol=0, atol=_TOLERANCE * size, equal_nan=True)
    present = ~pd.isna(expected)
    return np.array_equal(present, ~pd.isna(found)) and np.array_equal(
        np.asarray(found, dtype=object)[present], np.asarray(expected, dtype=object)[present]
    )
