"""Checking, describing and comparing grids."""

from functools import lru_cache
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array, Rows

_PRINTED_UNITS = 10.0 ** -np.arange(13)[:, None]


def as_grid(values: Any, name: str = "argvals") -> Array:
    """A float64 copy of `values`, which must be distinct finite numbers."""
    given = np.asarray(values)
    if given.dtype.kind in "mM":
        raise TypeError(
            f"{name} must be numbers; got {given.dtype}. Choose a unit, as in "
            "(times - times[0]) / np.timedelta64(1, 'h')."
        )
    if given.dtype.kind == "c":
        raise TypeError(f"{name} must be real numbers; got {given.dtype}.")
    try:
        grid = given.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be real numbers, one per grid point: {error}.") from error
    if grid.ndim != 1:
        if grid.ndim > 1 and grid.size != max(grid.shape):
            raise ValueError(f"{name} must be one vector for all curves; got shape {grid.shape}.")
        grid = grid.ravel()
    _check_points(grid.tobytes(), name)
    return grid


@lru_cache(maxsize=32)
def _check_points(grid_bytes: bytes, name: str) -> None:
    grid = np.frombuffer(grid_bytes)
    if len(grid) == 0:
        raise ValueError(f"{name} is empty. Curves need at least one grid point.")
    if not np.isfinite(grid).all():
        position = np.flatnonzero(~np.isfinite(grid))[0]
        raise ValueError(
            f"{name} must be finite; got {grid[position]} at position {position}. "
            "Drop that column or give its grid value."
        )
    points, counts = np.unique(grid, return_counts=True)
    if len(points) < len(grid):
        repeated = points[counts > 1]
        more = f", and others up to {repeated[-1]:.10g}, as where two detectors overlap"
        raise ValueError(
            f"{name} repeats the grid value {repeated[0]:.10g}, at positions "
            f"{np.flatnonzero(grid == repeated[0]).tolist()[:5]}{more * (len(repeated) > 1)}. "
            "Drop or average the repeated columns."
        )


def default_grid(points: int) -> Array:
    """R's grid for curves that come without one."""
    return np.arange(1.0, points + 1)


def describe_grid(grid: Array) -> str:
    """A grid in words, such as '41 points (900, 920, 940, ..., 1700)'."""
    shown = [f"{value:.8g}" for value in (grid if len(grid) <= 5 else [*grid[:3], grid[-1]])]
    if len(grid) > 5:
        shown.insert(3, "...")
    return f"{len(grid)} point{'s' * (len(grid) != 1)} ({', '.join(shown)})"


def column_order(given: Array, wanted: Array) -> slice | Rows | None:
    """The index that reorders columns from the grid `given` to `wanted`; None if they differ."""
    given_bytes, wanted_bytes = given.tobytes(), wanted.tobytes()
    return slice(None) if given_bytes == wanted_bytes else _order(given_bytes, wanted_bytes)


def require_column_order(given: Array, wanted: Array, name: str) -> slice | Rows:
    """`column_order`, or an error that shows both grids."""
    order = column_order(given, wanted)
    if order is None:
        raise ValueError(_wrong_grid(given, wanted, name))
    return order


def _wrong_grid(given: Array, grid: Array, name: str) -> str:
    message = (
        f"{name} is on a grid of {describe_grid(given)}, but the grid to match has "
        f"{describe_grid(grid)}."
    )
    if len(given) == len(grid):
        if np.array_equal(given, default_grid(len(grid))):
            message += " If it was made without argvals, give it some, or pass the bare array."
        elif np.array_equal(grid, default_grid(len(grid))):
            message += " If the model was fitted without argvals, pass the bare array, fd.data."
        else:
            ours, theirs = np.sort(given), np.sort(grid)
            worst = np.argmax(np.abs(ours - theirs))
            message += f" They differ most at {ours[worst]:.10g} against {theirs[worst]:.10g}."
    return message + " To interpolate curves onto another grid, use fd.resample(grid)."


@lru_cache(maxsize=32)
def _order(given_bytes: bytes, wanted_bytes: bytes) -> slice | Rows | None:
    given, wanted = np.frombuffer(given_bytes), np.frombuffer(wanted_bytes)
    if len(given) != len(wanted) or not _same_points(np.sort(given), np.sort(wanted)):
        return None
    order = np.empty(len(given), dtype=np.intp)
    order[np.argsort(wanted)] = np.argsort(given)
    return as_slice(order)


def as_slice(positions: Rows) -> slice | Rows:
    """Consecutive positions as a slice, which selects without copying; others as they are."""
    first, last = int(positions[0]), int(positions[-1])
    steps = np.diff(positions)
    if (steps == 1).all():
        return slice(first, last + 1)
    if (steps == -1).all():
        return slice(first, last - 1 if last else None, -1)
    return positions


def _same_points(first: Array, second: Array) -> bool:
    """Whether two ascending grids differ by no more than storing or printing one of them does."""
    difference = first - second
    error = np.abs(difference)
    if len(first) == 1:
        return bool(error[0] <= 1e-6 * abs(first[0]))
    steps = np.pad(np.diff(second), 1, mode="edge")
    spacing = np.minimum(steps[:-1], steps[1:])
    if (error > 0.3 * spacing).any():
        return False
    if (error <= 1e-3 * spacing).all():
        return True
    # Rounding errors vary from point to point, whereas a shift is the same everywhere.
    if np.ptp(difference) < 0.1 * error.max():
        return False
    return _is_rounded(first, error) or _is_rounded(second, error)


def _is_rounded(grid: Array, error: Array) -> bool:
    """Whether each point is a float32 or a short decimal that can be off by `error`."""
    single = grid.astype(np.float32)
    if (single == grid).all() and (error <= np.spacing(np.abs(single))).all():
        return True
    multiples = grid / _PRINTED_UNITS
    is_multiple = np.abs(multiples - np.round(multiples)) < 1e-4
    return bool((is_multiple & (error <= 0.5001 * _PRINTED_UNITS)).any(axis=0).all())


def on_one_grid(values: Array, grid: Array, refuse: bool = True) -> tuple[Array, Array]:
    """Handle stacked tables whose grids differ, so that each table fills columns of its own.

    Grids that differ by no more than storing them does become one. Others are refused.
    """
    if len(grid) < 4 or not np.isnan(values[0]).any() or not np.isfinite(grid).all():
        return values, grid
    order = np.argsort(grid, kind="stable")
    known = ~np.isnan(values)[:, order]
    apart = np.diff(grid[order]) > 1e-3 * np.ptp(grid) / len(grid)
    starts = np.flatnonzero(np.r_[True, apart])
    if not apart.all() and np.add.reduceat(known, starts, axis=1, dtype=np.intp).max() == 1:
        # Of 900 and 899.9999997, the shorter is the one that was meant.
        twins = np.split(grid[order], starts[1:])
        points = np.array([min(each, key=lambda point: len(repr(point))) for each in twins])
        way = slice(None, None, 1 if grid[0] < grid[1] else -1)
        values, grid = np.fmax.reduceat(values[:, order], starts, axis=1)[:, way], points[way]
        return on_one_grid(values, grid, refuse)
    measured = known[known.any(axis=1)]
    if refuse and len(measured) > 3 and measured.mean(axis=1).max() < 0.75:
        ours = measured[0]
        alike = (measured == ours).all(axis=1)
        other = measured[np.argmin(alike)]
        interleaved = np.diff(ours[ours != other]).sum() > len(grid) / 4
        if interleaved and 2 * len(np.unique(np.packbits(measured, 1), axis=0)) <= len(measured):
            first, second = (describe_grid(grid[order][each]) for each in (ours, other))
            raise ValueError(
                f"The rows of the table are on different grids, such as {first} and {second}. "
                "Read each table by itself, and join the curves with "
                "fdata([a, b.resample(a.argvals)]). If the gaps are meant, pass argvals=."
            )
    return values, grid
