"""The states of what bounds a prediction and of what screens a curve."""

import numpy as np

from fregre.core.curve_limits import CurveLimits, InputLimits
from fregre.core.uncertainty import ErrorLaw, LinearUncertainty
from fregre.design.layout import Layout
from fregre.design.states import (
    State,
    projection_parts,
    projection_state,
    shaped,
    steps_of,
    steps_state,
)
from fregre.numerics.bases.basis import Projection
from fregre.numerics.distances import ScoreCloud
from fregre.numerics.tails import Tails

_MOST_MEMBERS = 1 << 31


def law_state(law: ErrorLaw) -> State:
    return {
        "sd": law.sd,
        "df": law.df,
        "offset": law.offset,
        "tail_df": law.tails.df,
        "tail_scale": law.tails.scale,
        "out_of_sample": law.out_of_sample,
    }


def restore_law(state: State) -> ErrorLaw:
    tails = Tails(float(state["tail_df"]), float(state["tail_scale"]))
    return ErrorLaw(state["sd"], state["df"], state["offset"], tails, state["out_of_sample"])


def covariance_state(uncertainty: LinearUncertainty) -> State:
    return {
        "coordinates": uncertainty.to_orthonormal,
        "fit_covariance": uncertainty.covariance,
        "prediction_covariance": uncertainty.prediction_covariance,
        "df": uncertainty.df,
        "error": law_state(uncertainty.law),
    }


def restore_covariance(state: State, layout: Layout) -> LinearUncertainty:
    coordinates = shaped(state["coordinates"], None, None)
    rank = coordinates.shape[1]
    of_fit, of_new = (shaped(state[f"{k}_covariance"], rank, rank) for k in ("fit", "prediction"))
    return LinearUncertainty(coordinates, of_fit, state["df"], restore_law(state["error"]), of_new)


def limits_state(limits: CurveLimits) -> State:
    inputs = [
        {
            "steps": steps_state(each.steps),
            **projection_state(each.projection),
            "ellipsoids": [_cloud_state(*cloud) for cloud in each.clouds],
            "orthogonal_limit": each.orthogonal,
        }
        for each in limits.inputs
    ]
    return {"inputs": inputs, "covariates": limits.covariates}


def _cloud_state(cloud: ScoreCloud, limit: float) -> State:
    count = int(cloud.members.sum())
    return {"centre": cloud.centre, "whitening": cloud.whiten, "count": count, "limit": limit}


def restore_limits(state: State, layout: Layout) -> CurveLimits:
    inputs = tuple(
        InputLimits(
            steps_of(each["steps"]),
            Projection(*projection_parts(each, len(functional.grid))),
            tuple(map(_restore_cloud, each["ellipsoids"])),
            float(each["orthogonal_limit"]),
        )
        for each, functional in zip(state["inputs"], layout.functionals, strict=True)
    )
    return CurveLimits(inputs, shaped(state["covariates"], 2, None))


def _restore_cloud(state: State) -> tuple[ScoreCloud, float]:
    centre, limit = shaped(state["centre"], None), float(state["limit"])
    members = np.broadcast_to(True, min(state["count"], _MOST_MEMBERS))
    whitening = shaped(state["whitening"], len(centre), len(centre))
    return ScoreCloud(members, centre, whitening, limit), limit
