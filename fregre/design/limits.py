"""The sizes past which a fit is refused instead of exhausting the machine."""

from fregre.design.data import Call
from fregre.numerics.linalg.blocks import format_bytes, is_lazy

# The order of the Gram matrix: the smaller of n and m, or m for curves outside memory.
MAX_GRAM_ORDER = 20_000
# Rows times coefficients.
MAX_DESIGN_NUMBERS = 2_000_000_000

# How many arrays of each of those sizes a fit holds at its peak.
_COPIES = 3


def check_size(training: Call) -> None:
    """Refuse at once, with the memory that the job would need."""
    n = len(training.data.y)
    width = 1 + training.data.scalars.shape[1]
    for functional, curves in zip(training.layout.functionals, training.data.curves, strict=True):
        m = curves.shape[1]
        order = m if is_lazy(curves) else min(n, m)
        if order > MAX_GRAM_ORDER:
            raise ValueError(
                f"The components of {n:,} curves on {m:,} points would need about "
                f"{format_bytes(8 * _COPIES * order**2)} of memory. The limit is "
                f"{MAX_GRAM_ORDER:,} points, or any number for up to {MAX_GRAM_ORDER:,} curves in "
                "memory. Use a coarser grid, as with fd[:, ::10]."
            )
        width += 1 if functional.ncomp == "cv" else min(functional.ncomp, order)
    if n * width > MAX_DESIGN_NUMBERS:
        raise ValueError(
            f"A fit of {width} coefficients to {n:,} curves would need about "
            f"{format_bytes(8 * _COPIES * n * width)} of memory. The limit is "
            f"{MAX_DESIGN_NUMBERS:,} for rows times coefficients. Fit to a sample of the curves; "
            "predict has no such limit."
        )
