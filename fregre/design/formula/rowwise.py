"""Trying a tree on some of the rows, to refuse code whose value for one depends on the others."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData
from fregre.design.formula.functions import NOT_ROWWISE
from fregre.design.formula.tree import Code, Node, Values, sample_rows, some_values
from fregre.design.numbers import is_numeric

# This leaves room for single precision, whose sums depend on the shape of the matrix.
_TOLERANCE = 1e-5


def require_rowwise(node: Node, values: Values, whole: Any) -> None:
    """Evaluate a learned tree again on each half of the rows and on one, and compare.

    Code that centres or ranks whatever it is given would otherwise fit well and predict wrongly.
    """
    has_curves = any(isinstance(values[name], FData) for name in node.variables)
    is_known = not any(isinstance(n, Code) or n.function in NOT_ROWWISE for n in node.walk())
    # A column beside curves may have been spread along the grid, if there are as many points.
    if is_known and len(node.variables) in ((1,) if has_curves else range(1, len(values) + 1)):
        return
    rows = sample_rows(len(whole)) if has_curves else np.arange(len(whole))
    for part in filter(len, (rows[::2][::-1], rows[1::2], rows[-1:])):
        some, cause = some_values(node, values, part), None
        try:
            if isinstance(whole, FData):
                found, expected = node.curves(some, len(part)).data, whole.data[part]
            else:
                found, expected = node.cells(some, len(part)), whole[part]
            if _agree(np.asarray(found), np.asarray(expected)):
                continue
        except (TypeError, ValueError) as error:
            # Code that cannot take one row fails at predict too, which is not a wrong result.
            if len(part) == 1:
                continue
            cause = error
        remedy = "center(), scale(), poly() or a summary such as x.mean()"
        remedy = "fdata_cen(), scale() or msc()" if isinstance(whole, FData) else remedy
        raise ValueError(
            f"{node.title} gives a row another value when other rows come with it, so predictions "
            f"would be wrong. Use {remedy}, which are learned from the training rows and "
            "replayed, or compute the values before the fit."
        ) from cause


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    if found.shape != expected.shape:
        return False
    if is_numeric(found) and is_numeric(expected):
        size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        return np.allclose(found, expected, rtol=0, atol=_TOLERANCE * size, equal_nan=True)
    present = ~pd.isna(expected)
    return np.array_equal(present, ~pd.isna(found)) and np.array_equal(
        found.astype(object)[present], expected.astype(object)[present]
    )
