"""Learning again on folds or draws, some of which may fail."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from fregre.design.data import Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.display.progress import with_progress
from fregre.errors import RankError, RefitWarning, warn
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.blocks import require_in_memory

Item = TypeVar("Item")
Result = TypeVar("Result")


def require_refittable(layout: Layout, data: Data) -> None:
    """Check the curves before rows are resampled, while an error can still name the right row."""
    for curves in data.curves:
        require_in_memory(curves, "Refitting (ncomp='cv', the bootstrap, conformal intervals)")
    require_finite(layout, data)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of up to `size` items."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def attempts(
    work: Callable[[Item], Result], items: Iterable[Item], failure: type[Exception] = RankError
) -> Iterator[Result | Exception]:
    """The result for each item in turn, or the error that it raised."""
    for item in items:
        try:
            yield work(item)
        except failure as error:
            yield error


def successes(
    outcomes: Iterable[Result | Exception],
    total: int,
    what: str = "folds",
    progress: bool = False,
    fewest: int = 1,
    quiet: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Each outcome that is no error, with its position. `what` names them in the plural.

    Unless `quiet`, it then warns of the failures, or raises if fewer than `fewest` succeeded.
    """
    failures: list[Exception] = []
    shown = with_progress(outcomes, f"Fitting {what}", show=progress, total=total)
    for position, outcome in enumerate(shown):
        if isinstance(outcome, Exception):
            failures.append(outcome.with_traceback(None) if failures else outcome)
        else:
            yield position, outcome
    if quiet or not failures:
        return
    count = f"{len(failures)} of {total} {what} could not be fitted"
    if total - len(failures) >= fewest:
        warn(f"{count} and were left out. The first error: {failures[0]}", RefitWarning)
    elif isinstance(failures[0], RankError):
        raise RankError(f"{count} from only a part of the rows. The first error: {failures[0]}")
    else:
        raise failures[0]


def in_folds(
    outcomes: Iterable[Array | Exception], folds: Rows, *shape: int, **reporting: Any
) -> Array:
    """Gather what each fold found for its rows into one (n, *shape) array, NaN where it failed.

    `reporting` holds the arguments of `successes` that follow `total`.
    """
    gathered = np.full((len(folds), *shape), np.nan)
    for fold, values in successes(outcomes, int(folds.max()) + 1, **reporting):
        gathered[folds == fold] = values
    return gathered


def count_failed(predictions: Array, folds: Rows) -> int:
    """How many folds have no predictions."""
    return len(np.unique(folds[np.isnan(predictions)]))
