"""Small simulated calibration, test and transfer samples, and the containers that hold them."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

import fregre

EVEN_GRID = np.linspace(900, 1700, 21)
UNEVEN_GRID = np.r_[np.geomspace(900, 1270, 12), np.linspace(1450, 1700, 9)].round(1)
CURVES = ("x", "v")


@dataclass(frozen=True)
class Samples:
    """Plain arrays with a row for each sample, and the grid of the curves."""

    id: np.ndarray
    y: np.ndarray
    x: np.ndarray  # curves
    v: np.ndarray  # other curves
    z: np.ndarray  # a covariate
    batch: np.ndarray  # a factor
    subject: np.ndarray  # groups
    w: np.ndarray  # prior weights
    grid: np.ndarray
    reference: np.ndarray  # one curve, which formulas use as a constant

    def __len__(self):
        return len(self.id)

    def __getitem__(self, rows):
        return replace(self, **{name: getattr(self, name)[rows] for name in ("id", *VARIABLES)})

    def copy(self):
        return Samples(*(getattr(self, field.name).copy() for field in fields(self)))

    def with_curves(self, change, grid=None):
        """Apply `change` to every array of curves, the constant included."""
        changed = {name: change(getattr(self, name)) for name in (*CURVES, "reference")}
        return replace(self, grid=self.grid if grid is None else grid, **changed)


VARIABLES = ("y", "x", "v", "z", "batch", "subject", "w")


def simulate(seed, n, grid, response):
    """Mixtures of four absorption bands. Each subject has two rows with correlated errors."""
    rng = np.random.default_rng(seed)
    bands = np.exp(-0.5 * ((grid - np.array([[1000], [1200], [1480], [1620]])) / 70) ** 2)
    heights = rng.normal([1.0, 0.8, 0.6, 0.5], [0.3, 0.2, 0.12, 0.06], (2, n, 4))
    x, v = 0.5 + heights @ bands + rng.normal(0, 0.005, (2, n, len(grid)))
    z, level, subject = rng.normal(size=n), np.arange(n) % 3, rng.permutation(n) // 2
    errors = rng.normal(0, 0.05, n) + rng.normal(0, 0.03, n)[subject]
    y = 5 + heights[0] @ [2, -1.5, 1, 0] + 0.2 * heights[1, :, 0] + 0.05 * (z + level) + errors
    y[[2, -2]] += [2.5, 3]  # wrong reference values
    x[1, 14:16] += 0.6  # a false peak
    return Samples(
        id=np.array([f"s{seed}-{row}" for row in range(n)], dtype=object),
        y=response.from_number(y),
        x=x,
        v=v,
        z=z,
        batch=np.array(["a", "b", "c"], dtype=object)[level],
        subject=np.array([f"p{seed}-{each}" for each in subject], dtype=object),
        w=rng.uniform(0.5, 2, n),
        grid=grid,
        reference=0.5 + np.array([[1.0, 0.8, 0.6, 0.5]]) @ bands,
    )


def labelled(samples):
    """Each variable with its ids: an FData for curves, and otherwise a Series."""
    index = pd.Index(list(samples.id), name="id")
    return {
        name: fregre.fdata(getattr(samples, name), samples.grid, id=index)
        if name in CURVES
        else pd.Series(getattr(samples, name), index, name=name, copy=False)
        for name in VARIABLES
    }


def unlabelled(samples):
    """Each variable as a bare array."""
    return {name: getattr(samples, name) for name in VARIABLES}


def wide_table(curves):
    """An FData as a DataFrame with the ids as its index and the grid as its headers."""
    return pd.DataFrame(curves.data, pd.Index(curves.id, name="id"), curves.argvals)


def one_table(variables):
    """Labelled variables as one DataFrame, in which each set of curves is one column."""
    index = pd.Index(variables["x"].id, name="id")
    columns = {
        name: (values.to_series() if name in CURVES else values).array
        for name, values in variables.items()
    }
    return pd.DataFrame(columns, index)
