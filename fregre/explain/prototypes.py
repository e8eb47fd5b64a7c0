"""Typical samples, and the samples that those represent worst."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.display.effect_plots import draw_highlights
from fregre.display.report import Report
from fregre.explain.explanation import Explanation, report
from fregre.explain.inputs import score_shapes, term_position
from fregre.explain.view import view_of
from fregre.numerics.arrays import Array, Rows, spread_positions

# With more samples, each is compared with this many, so that the cost stays linear.
_MOST_REFERENCES = 2000
_BLOCK_NUMBERS = 50_000
# The kernel is nil below this exponent, and exp is slow where it underflows.
_LEAST_EXPONENT = -200.0


@dataclass(frozen=True, repr=False, eq=False)
class Prototypes(Explanation):
    """The result of `fregre_prototype`."""

    prototype_indices: Rows
    prototype_witness: Array
    criticism_indices: Rows
    criticism_witness: Array
    bandwidth: float
    scores: Array
    names: list[str]
    ids: pd.Index

    def to_frame(self) -> pd.DataFrame:
        rows = np.append(self.prototype_indices, self.criticism_indices)
        counts = [len(self.prototype_indices), len(self.criticism_indices)]
        columns = {
            "kind": np.repeat(["prototype", "criticism"], counts),
            "row": rows,
            "witness": np.append(self.prototype_witness, self.criticism_witness),
        }
        return pd.DataFrame(columns, self.ids[rows])

    def plot(self, *, ax: Any = None) -> Any:
        axes = dict(zip(self.names[:2], self.scores.T, strict=False))
        if len(axes) == 1:
            axes = {"Row": np.arange(len(self.scores)), **axes}
        (xlab, x), (ylab, y) = axes.items()
        picked = {"Prototype": self.prototype_indices, "Criticism": self.criticism_indices}
        main = "Prototypes and criticisms"
        return draw_highlights(x, y, picked, self.ids, main=main, xlab=xlab, ylab=ylab, ax=ax)

    def _report(self) -> Report:
        return report("Prototypes and criticisms", {"Bandwidth": self.bandwidth}, self.to_frame())


def fregre_prototype(
    model: Any,
    ncomp: int | None = None,
    n_prototypes: int = 5,
    n_criticisms: int = 5,
    *,
    term: str | None = None,
) -> Prototypes:
    """Training samples that typify the rest, and exceptions, as R's ``fregre.prototype``.

    κ is a Gaussian kernel on the scores whose bandwidth is the median distance, and r_i the mean
    of κ(i, ·). Each next prototype has the highest 2 r_i − mean κ(i, prototypes so far). The
    witness is r_i − mean κ(i, prototypes), and criticisms have the largest absolute witness.
    Beyond 2,000 samples, the median and r use 2,000 that are spread evenly in the order of PC1.

    Parameters
    ----------
    model : FregreRobust
    ncomp : int, optional
        How many leading scores to compare. By default all.
    n_prototypes, n_criticisms : int
    term : str, optional
        The functional term. By default the first.

    Returns
    -------
    Prototypes
        ``prototype_indices`` and ``criticism_indices``, rows from 0; ``prototype_witness`` and
        ``criticism_witness``; ``bandwidth``.

    Examples
    --------
    >>> from fregre import datasets, fregre_huber, fregre_prototype
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"])
    >>> nir[fregre_prototype(fit, ncomp=3).prototype_indices].data.shape
    (5, 100)
    """
    view = view_of(model)
    position = term_position(view.fit, term)
    span = view.fit.columns.scores_of(position)
    scores = view.features[:, span]
    if ncomp is not None:
        scores = scores[:, : whole_number("ncomp", ncomp, 1, scores.shape[1])]
    n = len(scores)
    n_prototypes = whole_number("n_prototypes", n_prototypes, 1, n)
    n_criticisms = whole_number("n_criticisms", n_criticisms, 0)

    # A score counts by how far it moves the curve.
    references = sized = scores * score_shapes(view.fit, position)[1][: scores.shape[1]]
    if n > _MOST_REFERENCES:
        ranks = spread_positions(n, _MOST_REFERENCES)
        references = sized[np.argsort(scores[:, 0], kind="stable")[ranks]]
    bandwidth = _median_distance(references)
    centre = np.median(references, axis=0)
    points = (sized - centre) / bandwidth
    density = _mean_kernel(points, (references - centre) / bandwidth)

    chosen: list[int] = []
    likeness = np.zeros(n)
    for _ in range(n_prototypes):
        gain = 2 * density - likeness / max(len(chosen), 1)
        gain[chosen] = -np.inf
        chosen.append(int(gain.argmax()))
        offsets = points - points[chosen[-1]]
        likeness += np.exp(-0.5 * np.einsum("ij,ij->i", offsets, offsets))
    witness = density - likeness / n_prototypes
    others = np.delete(np.arange(n), chosen)
    criticisms = others[np.argsort(-np.abs(witness[others]), kind="stable")[:n_criticisms]]
    return Prototypes(
        np.array(chosen),
        witness[chosen],
        criticisms,
        witness[criticisms],
        bandwidth,
        scores,
        view.names[span][: scores.shape[1]],
        view.fit.ids,
    )


def _median_distance(points: Array) -> float:
    """The upper median of the distances between pairs; of distinct pairs if most coincide."""
    from scipy.spatial.distance import pdist

    squares = pdist(points, "sqeuclidean")
    squares.partition(len(squares) // 2)
    rounding = 1e-24 * squares[len(squares) // 2 :].max()
    if squares[len(squares) // 2] <= rounding:
        squares = np.sort(squares[squares > rounding])
    return float(np.sqrt(squares[len(squares) // 2])) if len(squares) else 1.0


def _mean_kernel(points: Array, references: Array) -> Array:
    """The mean of exp(−‖p − r‖² / 2) over the references, for each point."""
    # With these extra columns one product gives p·r − ‖p‖²/2 − ‖r‖²/2.
    left = np.column_stack([points, -0.5 * np.sum(points**2, axis=1), np.ones(len(points))])
    right = np.vstack([references.T, np.ones(len(references)), -0.5 * np.sum(references**2, 1)])
    means, step = np.empty(len(points)), _BLOCK_NUMBERS // len(references)
    for start in range(0, len(points), step):
        exponents = left[start : start + step] @ right
        exponents.clip(_LEAST_EXPONENT, 0.0, out=exponents)
        means[start : start + step] = np.exp(exponents, out=exponents).mean(axis=1)
    return means
