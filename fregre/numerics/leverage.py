"""Weighted Gram matrices and their inverse square roots, from which leverages follow."""

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.linalg.blocks import row_blocks

# This keeps a Gram matrix invertible when only rows of weight zero determine a direction.
LEAST_WEIGHT = 1e-12
_FEW_ROWS = 2000


def weighted_gram(qs: Array, weights: Array) -> Array:
    """Qᵀ diag(w) Q along the last axes, by blocks so that no n × p temporary is made."""
    if qs.shape[-2] <= _FEW_ROWS:
        return (qs.mT * weights[..., None, :]) @ qs
    blocks = ((qs[..., rows, :], rows) for rows in row_blocks(qs.shape[-2], 8 * qs.shape[-1]))
    parts = ((block.mT * weights[..., None, rows]) @ block for block, rows in blocks)
    return sum(parts, start=next(parts))


def whitener(design: Array, weights: Array) -> Array:
    """W with WWᵀ = (Qᵀ diag(w) Q)⁻¹. A row q of weight w has the leverage w‖qW‖²."""
    spread, axes = np.linalg.eigh(weighted_gram(design, weights))
    return axes / np.sqrt(np.maximum(spread, LEAST_WEIGHT))
