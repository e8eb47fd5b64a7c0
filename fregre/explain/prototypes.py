"""Prototypes, which are typical samples, and criticisms, which the prototypes represent worst."""

from typing import Annotated, Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.display.effect_plots import draw_highlights
from fregre.display.result import Fact, Result
from fregre.explain.inputs import score_shapes, term_position
from fregre.explain.view import view_of
from fregre.numerics.arrays import Array, Rows, row_slices, spread_positions

# With more samples, each is compared with this many, so that the cost stays linear.
_MOST_REFERENCES = 2000
_BLOCK_NUMBERS = 50_000
# The kernel is negligible below this exponent, and exp is slow where it underflows.
_LEAST_EXPONENT = -200.0


class Prototypes(Result):
    """The result of `fregre_prototype`."""

    _title = "Prototypes and criticisms"
    prototype_indices: Rows
    prototype_witness: Array
    criticism_indices: Rows
    criticism_witness: Array
    bandwidth: Annotated[float, Fact("Bandwidth")]
    scores: Array
    names: list[str]
    ids: pd.Index

    def to_frame(self) -> pd.DataFrame:
        """A row for each prototype and each criticism."""
        rows = np.append(self.prototype_indices, self.criticism_indices)
        kinds = np.where(np.isin(rows, self.prototype_indices), "prototype", "criticism")
        witness = np.append(self.prototype_witness, self.criticism_witness)
        return pd.DataFrame({"kind": kinds, "row": rows, "witness": witness}, self.ids[rows])

    def plot(self, *, ax: Any = None) -> Any:
        """Mark the chosen samples in a plot of the first two scores, and return the axes."""
        axes = [("Row", np.arange(len(self.scores))), *zip(self.names, self.scores.T, strict=True)]
        (xlab, x), (ylab, y) = axes[:3][-2:]
        marked = {"Prototype": self.prototype_indices, "Criticism": self.criticism_indices}
        main = self._title
        return draw_highlights(x, y, marked, self.ids, main=main, xlab=xlab, ylab=ylab, ax=ax)


def fregre_prototype(
    model: Any,
    ncomp: int | None = None,
    n_prototypes: int = 5,
    n_criticisms: int = 5,
    *,
    term: str | None = None,
) -> Prototypes:
    """Find typical training samples and the exceptions to them, as R's ``fregre.prototype``.

    The method follows MMD-critic (Kim, Khanna and Koyejo, 2016). Let κ be a Gaussian kernel on the
    scores whose bandwidth is the median distance, and let r_i be the mean of κ(i, ·). Each next
    prototype is the sample with the highest 2 r_i − mean κ(i, prototypes so far). A sample's
    witness is r_i − mean κ(i, prototypes), and the criticisms have the largest absolute witness.
    With more than 2,000 samples, the median and r are computed from 2,000 of them, spread evenly
    in the order of the first score.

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
    span = view.model.columns.scores_of(position)
    scores = view.features[:, span]
    if ncomp is not None:
        scores = scores[:, : whole_number("ncomp", ncomp, 1, scores.shape[1])]
    n = len(scores)
    n_prototypes = whole_number("n_prototypes", n_prototypes, 1, n)
    n_criticisms = whole_number("n_criticisms", n_criticisms, 0)

    # Each score is weighted by the norm of its loading, so distances are those between curves.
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
    """The upper median of the pairwise distances. If most are zero, it is that of the rest."""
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
    means = np.empty(len(points))
    for rows in row_slices(len(points), _BLOCK_NUMBERS // len(references)):
        exponents = left[rows] @ right
        exponents.clip(_LEAST_EXPONENT, 0.0, out=exponents)
        means[rows] = np.exp(exponents, out=exponents).mean(axis=1)
    return means
