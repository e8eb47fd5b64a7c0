"""Making an FData from whatever holds the curves."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.container import DEFAULT_NAMES, FData
from fregre.curves.grids import as_grid, default_grid
from fregre.curves.storage import as_matrix, hold


def fdata(
    mdata: Any,
    argvals: Any = None,
    rangeval: Any = None,
    names: Any = None,
    fdata2d: bool = False,
    id: Any = None,
    metadata: Any = None,
) -> FData:
    """Curves on a shared grid, a row each."""
    data = hold(as_matrix(mdata, "mdata"))
    grid = default_grid(data.shape[1]) if argvals is None else as_grid(argvals)
    if len(grid) != data.shape[1]:
        raise ValueError(f"argvals has {len(grid)} values for {data.shape[1]} columns.")
    return FData(
        data,
        grid,
        rangeval,
        DEFAULT_NAMES | (names or {}),
        None if id is None else np.array([str(label) for label in id], dtype=object),
        None if metadata is None else pd.DataFrame(metadata),
        mdata.index if isinstance(mdata, pd.DataFrame) else None,
    )


def as_fdata(curves: Any) -> FData:
    """An FData as it is; anything else through `fdata`."""
    return curves if isinstance(curves, FData) else fdata(curves)
