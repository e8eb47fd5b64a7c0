"""The sizes past which a fit is refused instead of exhausting the machine."""

from math import prod

from fregre.design.data import Call
from fregre.design.layout import Ncomp
from fregre.numerics.arrays import CurveMatrix
from fregre.numerics.linalg.blocks import format_bytes, is_lazy

# The order of the Gram matrix: the smaller of n and m, or m for curves outside memory.
MAX_GRAM_ORDER = 20_000
MAX_COEFFICIENTS = 5_000
# Rows times coefficients.
MAX_DESIGN_NUMBERS = 2_000_000_000

# How many arrays of each of those sizes a fit holds at its peak.
_COPIES = 3


def check_size(call: Call) -> None:
    """Refuse at once, with the memory that the job would need."""
    widths = []
    for functional, curves in zip(call.layout.functionals, call.data.curves, strict=True):
        order = check_curves(curves, curves.shape[1])
        widths.append(score_columns(functional.ncomp, functional.degree, functional.nquad, order))
    terms = call.layout.terms
    counts = {t.name: len(t.products) * prod(widths[j] for j in t.functionals) for t in terms}
    check_coefficients(len(call.data), counts)


def check_curves(curves: CurveMatrix, m: int) -> int:
    """Refuse curves that are too many to decompose once on `m` points; else return min(n, m)."""
    n = curves.shape[0]
    order = m if is_lazy(curves) else min(n, m)
    if order > MAX_GRAM_ORDER:
        raise ValueError(
            f"The components of {n:,} curves on {m:,} points would need about "
            f"{format_bytes(8 * _COPIES * order**2)} of memory. The limit is "
            f"{MAX_GRAM_ORDER:,} points, or any number for up to {MAX_GRAM_ORDER:,} curves in "
            "memory. Use a coarser grid, as with fd[:, ::10]."
        )
    return min(n, m)


def score_columns(ncomp: Ncomp, degree: int, nquad: int, order: int) -> int:
    """The columns of a functional input whose curves have at most `order` components."""
    curved = min(nquad, order if ncomp == "cv" else ncomp, order) if degree == 2 else 0
    return (1 if ncomp == "cv" else min(ncomp, order)) + curved * (curved + 1) // 2


def check_coefficients(n: int, counts: dict[str, int]) -> None:
    """Refuse a design of `n` rows whose terms have these numbers of columns."""
    width = 1 + sum(counts.values())
    if width > MAX_COEFFICIENTS:
        widest = max(counts, key=counts.__getitem__)
        raise ValueError(
            f"The model would have {width:,} coefficients or more, {counts[widest]:,} of them for "
            f"{widest}. The limit is {MAX_COEFFICIENTS:,}. Leave out columns of ids, merge levels, "
            "or ask for fewer components, products and interactions."
        )
    if n * width > MAX_DESIGN_NUMBERS:
        raise ValueError(
            f"A fit of {width} coefficients to {n:,} curves would need about "
            f"{format_bytes(8 * _COPIES * n * width)} of memory. The limit is "
            f"{MAX_DESIGN_NUMBERS:,} for rows times coefficients. Fit to a sample of the curves; "
            "predict has no such limit."
        )
