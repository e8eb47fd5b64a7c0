"""The reference values that come with new samples or with standards."""

from typing import Any

import numpy as np

from fregre.design.data import Samples
from fregre.design.numbers import as_numbers
from fregre.design.tables import column_named


def with_references(samples: Samples, y: Any, table: Any) -> Samples:
    """The samples with a user's `y`, which may name a column of their `table` and may have gaps."""
    if y is None:
        return samples
    if isinstance(y, str):
        y = column_named([] if isinstance(table, np.ndarray | list | tuple) else [table], "y", y)
    values, n = as_numbers("y", samples.select("y", y)), len(samples.data)
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"y must hold a number for each of the {len(samples)} rows; got shape {np.shape(y)}."
        )
    if np.isinf(values).any():
        raise ValueError("y holds an infinite value. Correct it, or set it to NaN.")
    return samples.with_data(y=values.reshape(n))
