"""Filters, columns and variances as plain values. The keys are part of the stored format."""

import numpy as np

from fregre.design.states import State, positions, shaped
from fregre.numerics.kernels.kernel import Selection
from fregre.numerics.kernels.ridge import Doubt
from fregre.numerics.kernels.views import Views


def views_state(views: Views) -> State:
    return {
        "weights": views.weights,
        "sources": views.sources,
        "starts": views.starts,
        "orders": views.orders,
        "windows": views.windows,
        "places": views.places,
        "points": views.points,
    }


def restore_views(state: State, points: int) -> Views:
    """SciPy reads wherever a sparse matrix points, so every position is checked."""
    weights, places = shaped(state["weights"], None), shaped(state["places"], None)
    starts = positions(state["starts"], len(weights) + 1, len(places) + 1)
    if state["points"] != points or (np.diff(starts) < 0).any():
        raise ValueError("its filters do not fit its curves")
    sources = positions(state["sources"], points, len(weights))
    orders, windows = (shaped(state[k], len(places), kinds="iu") for k in ("orders", "windows"))
    return Views(weights, sources, starts, orders, windows, places, points)


def selection_state(chosen: Selection) -> State:
    return {"columns": chosen.columns, "centre": chosen.centre, "scales": chosen.scales}


def restore_selection(state: State, width: int) -> Selection:
    columns = positions(state["columns"], width, None)
    return Selection(columns, *(shaped(state[k], len(columns)) for k in ("centre", "scales")))


def doubt_state(doubt: Doubt) -> State:
    return {
        "mean": doubt.mean,
        "centre": doubt.centre,
        "directions": doubt.directions,
        "least": doubt.least,
        "variance": doubt.variance,
    }


def restore_doubt(state: State) -> Doubt:
    mean = shaped(state["mean"], None)
    centre, directions = shaped(state["centre"], len(mean)), state["directions"]
    least, variance = float(state["least"]), float(state["variance"])
    return Doubt(mean, centre, shaped(directions, len(mean), None), least, variance)
