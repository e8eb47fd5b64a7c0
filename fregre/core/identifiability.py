"""Why some rows cannot identify a model, and how many components they would allow."""

from bisect import bisect_left

import numpy as np

from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.learned import learn_design
from fregre.errors import RankError
from fregre.numerics.arrays import Array


def most_components(layout: Layout, positions: list[int], ncolumns: int, highest: int) -> int:
    """The largest shared `ncomp` of some inputs, up to `highest`, that keeps to `ncolumns`."""

    def too_wide(ncomp: int) -> bool:
        return len(Columns(layout.with_ncomp(dict.fromkeys(positions, ncomp)))) > ncolumns

    if highest < 1 or not too_wide(highest):
        return max(highest, 0)
    return bisect_left(range(1, highest + 1), True, key=too_wide)


def usable_components(layout: Layout, data: Data, position: int, highest: int | None = None) -> int:
    """The largest `ncomp` of one input, up to `highest`, that rows and rank allow."""
    n, m = len(data), len(layout.functionals[position].grid)
    by_rows = most_components(layout, [position], n - 1, min(n - 1, m, highest or m))
    if by_rows == 0:
        return 0
    columns = Columns(layout.with_ncomp({position: by_rows}))
    return learn_design(columns, data).projections[position].ncomp


def too_many_components(columns: Columns, data: Data) -> RankError:
    """The error for more components than the curves have, or than the rows can estimate."""
    layout, n = columns.layout, len(data)
    fewest = Columns(layout.with_ncomp(dict.fromkeys(range(len(columns.ncomps)), 1)))
    if n <= len(fewest):
        return RankError(
            f"{n} rows are too few: even with ncomp=1 the model has {len(fewest)} coefficients, "
            f"and needs at least {len(fewest) + 1} rows. Add samples or remove covariates."
        )
    ranks = learn_design(columns, data).columns.ncomps
    short = [j for j, rank in enumerate(ranks) if rank < columns.ncomps[j]]
    position = short[0] if short else int(np.argmax(columns.ncomps))
    functional, asked = layout.functionals[position], columns.ncomps[position]
    subject = f"the curves {functional.name!r}" if functional.label else "the curves"
    if ranks[position] == 0:
        return RankError(
            f"There is no component to find: {subject} are all the same, so no ncomp is usable."
        )
    usable = most_components(layout, [position], n - 1, ranks[position])
    cause = (
        f"{subject} have rank {usable}"
        if usable == ranks[position]
        else f"{n} rows cannot estimate {len(columns)} coefficients and an error"
    )
    remedy = f"The largest usable ncomp is {usable}." if usable else "Lower every term's ncomp."
    return RankError(f"ncomp={asked} is too large: {cause}. {remedy}")


def aliased_error(columns: Columns, features: Array, aliased: int) -> RankError:
    """The error for a column of the design that earlier columns already explain."""
    matrix = columns.expand(features)
    lengths = np.linalg.norm(matrix[:, : aliased + 1], axis=0)
    name = columns.names[aliased]
    if lengths[aliased] == 0:
        return RankError(f"{name!r} is zero in every row, so it has no effect. Remove it.")
    unit = matrix[:, : aliased + 1] / lengths
    shares = np.linalg.lstsq(unit[:, :-1], unit[:, -1], rcond=None)[0]
    others = [repr(columns.names[j]) for j in np.flatnonzero(np.abs(shares) > 1e-6)]
    listed = ", ".join(others[:6]) + (", ..." if len(others) > 6 else "")
    return RankError(
        f"{name!r} duplicates other columns: it is a linear combination of {listed}, so its "
        "effect cannot be told from theirs. Remove it, or one of them."
    )
