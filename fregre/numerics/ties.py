"""Blanks, values under a limit of detection, and other large ties."""

import numpy as np

from fregre.numerics.arrays import Array, Mask

# A value that more than this share of the rows have says nothing about the spread of the others.
_LARGE_SHARE = 0.25


def untied(values: Array) -> Mask:
    """All rows but those of the most common value, if that is a large tie and others are left."""
    # Such a tie holds one of the octiles.
    tied = values == np.sort(values)[len(values) * np.arange(1, 8) // 8, None]
    counts = tied.sum(axis=1)
    is_large = max(_LARGE_SHARE * len(values), 1) < counts.max() < len(values)
    return ~(tied[counts.argmax()] & is_large)
