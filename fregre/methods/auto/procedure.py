"""The whole procedure of `fregre_auto`, and the calls that it refuses."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fregre.design.data import Call
from fregre.methods.auto.average import Average, require_rows
from fregre.methods.auto.classes.learner import ClassAverage, can_be_held_out
from fregre.methods.auto.classes.screen import LabelScreen
from fregre.methods.auto.linear import BetaBasis
from fregre.methods.auto.screening import screening_models
from fregre.numerics.bases import BASES
from fregre.numerics.linalg.blocks import require_in_memory
from fregre.screening.kernel import KernelScreen
from fregre.screening.screened import Screened

# Rows times functional inputs.
MOST_CURVES = 50_000


def auto_learner(
    call: Call, settings: Mapping[str, Any], progress: bool = False, **search: Any
) -> Screened:
    """A basis and a number of components that the call may name play no part."""
    linear = settings["linear"]
    _check(call, linear)
    basis = BetaBasis() if linear else BASES["fpc"]
    inputs = (replace(f, ncomp=1, degree=1, basis=basis) for f in call.layout.functionals)
    layout = replace(call.layout, functionals=tuple(inputs))
    if call.classes:
        return Screened(ClassAverage(layout, progress, linear), LabelScreen())
    screen = KernelScreen(partial(screening_models, linear=linear), progress)
    return Screened(Average(layout, progress, linear), screen)


def _check(call: Call, linear: bool) -> None:
    data = call.data
    if not isinstance(linear, bool | np.bool_):
        raise TypeError(f"linear must be True or False; got {linear!r}.")
    for term in call.layout.terms if linear else ():
        if len(term.functionals) > 1 or (term.functionals and term.products != ((),)):
            raise ValueError(
                f"fregre_auto(linear=True) has one β(t) for each set of curves, and so it cannot "
                f"fit the interaction {term.name}. Leave out one of the two, or use fregre_robust."
            )
    if not data.curves:
        raise ValueError("fregre_auto needs curves. For covariates alone, use fregre_robust.")
    if not call.layout.intercept:
        raise ValueError("fregre_auto always has an intercept. Take - 1 or + 0 from the formula.")
    if (count := len(data) * len(data.curves)) > MOST_CURVES:
        raise ValueError(
            f"fregre_auto learns from at most {MOST_CURVES:,} curves; got {count:,}. Fit to a "
            'sample of the rows, or use fregre_robust(basis="pls"). predict has no such limit.'
        )
    require_rows(data, np.arange(len(data)))
    if call.classes and len(set(data.y[can_be_held_out(data)])) < 2:
        raise ValueError(
            f"fregre_auto needs two classes of {call.response} with at least two samples each. A "
            "group counts as one sample, and a row of weight 0 as none. Add samples."
        )
    for curves in data.curves:
        require_in_memory(curves, "fregre_auto")
