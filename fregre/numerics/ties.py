"""Blanks, values under a limit of detection, and other large ties."""

import numpy as np

from fregre.numerics.arrays import Array, Mask

# A value that more than this share of the rows have says nothing about the spread of the others.
_LARGE_SHARE = 0.25


def untied(values: Array) -> Mask:
    """Which rows are outside a large tie, such as blanks or values under a limit of detection.

    That is every row if no value is so common, or if all values are equal.
    """
    # So large a tie must include one of the octiles.
    tied = values == np.sort(values)[len(values) * np.arange(1, 8) // 8, None]
    counts = tied.sum(axis=1)
    is_large = max(_LARGE_SHARE * len(values), 1) < counts.max() < len(values)
    return ~(tied[counts.argmax()] & is_large)
