"""The whole procedure of a linear fit, and the loss of each linear method."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fregre.arguments import fraction, one_of, positive_number
from fregre.core.learner import Learner, PositiveWeights
from fregre.core.tuning import Tuned
from fregre.design.data import Call
from fregre.design.layout import Layout
from fregre.methods.linear.search import ComponentSearch
from fregre.methods.linear.smooth import SmoothLinear, unpenalised_learner, without_components
from fregre.methods.method import SHARED_OPTIONS
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.losses.m_estimator import huber
from fregre.numerics.losses.quantile import Quantile
from fregre.screening.linear import screen
from fregre.screening.screened import Screened


def linear_learner(
    loss_of: Callable[..., Loss],
    is_screened: bool,
    call: Call,
    settings: Mapping[str, Any],
    **search: Any,
) -> Learner:
    """The procedure of a linear method, whose own options are the arguments of `loss_of`."""
    layout = with_shared_options(call, settings)
    loss = loss_of(**{key: value for key, value in settings.items() if key not in SHARED_OPTIONS})
    return linear_procedure(layout, loss, is_screened, **search)


def with_shared_options(call: Call, settings: Mapping[str, Any]) -> Layout:
    """The layout under `fpca`, once `vcov` has been checked against the call."""
    layout = call.layout
    if settings["vcov"] == "cluster" and call.data.groups is None:
        raise ValueError('vcov="cluster" needs groups=, which says what the clusters are.')
    if settings["vcov"] == "classical" and layout.supervised_positions:
        raise ValueError(
            'vcov="classical" holds the scores fixed, but PLS scores were chosen to fit y. Leave '
            "vcov out: the jackknife allows for that, for unequal variances and for groups."
        )
    if settings["fpca"] != "classical":
        layout = with_fpca(layout, method=settings["fpca"])
    return layout


def linear_procedure(layout: Layout, loss: Loss, is_screened: bool, **search: Any) -> Learner:
    """`search` holds settings of `Tuned`."""
    learner: Learner
    if layout.penalised_positions:
        learner = SmoothLinear(without_components(layout), loss)
    else:
        learner = unpenalised_learner(layout, loss)
    if is_screened:
        learner = Screened(learner, screen)
    return PositiveWeights(Tuned(learner, ComponentSearch, **search))


def with_fpca(layout: Layout, **changes: Any) -> Layout:
    """The layout with other settings for its principal components."""

    def changed(basis: Any) -> Any:
        return replace(basis, **changes) if basis.is_principal else basis

    return layout.with_bases(changed)


def huber_loss(k: float, scale: float | str) -> Loss:
    k = positive_number("k", k, allow_infinite=True)
    if isinstance(scale, str):
        one_of("scale, unless it is a number,", scale, ["mad"])
    fixed = None if isinstance(scale, str) else positive_number("scale", scale)
    return LeastSquares("huber") if k == math.inf else huber(k, fixed)


def quantile_loss(tau: float) -> Loss:
    return Quantile(fraction("tau", tau))
