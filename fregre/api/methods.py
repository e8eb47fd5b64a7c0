"""The fitting methods by name: each is a loss, a default ncomp and perhaps a screen."""

import math
from dataclasses import dataclass, replace
from typing import Any

from fregre.arguments import fraction, one_of, positive_number
from fregre.design.layout import Layout, Ncomp
from fregre.learners.learner import Learner
from fregre.learners.linear import Linear
from fregre.learners.screen import final_loss, screen
from fregre.learners.screened import Screened
from fregre.learners.tuned import Tuned
from fregre.numerics.bases.fpca import FPCA_METHODS, Fpc
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.losses.m_estimator import huber
from fregre.numerics.losses.mm import MM
from fregre.numerics.losses.norms import norm_estimator
from fregre.numerics.losses.quantile import Quantile

# The options that each method takes, besides `fpca`.
_OPTIONS = {
    "lm": (),
    "l1": (),
    "huber": ("k", "scale"),
    "quantile": ("tau",),
    "m": ("norm",),
    "mm": (),
    "robust": (),
}
# R's defaults, so that ported scripts give the same model.
_R_NCOMP = {"lm": 15, "l1": 3, "huber": 3}


@dataclass(frozen=True)
class Method:
    """How to fit, whatever the data."""

    name: str
    loss: Loss
    fpca: str

    @property
    def default_ncomp(self) -> Ncomp:
        """For a matrix call. Formulas always default to cross-validation."""
        return _R_NCOMP.get(self.name, "cv")

    def learner(self, layout: Layout, **search: Any) -> Learner:
        """The whole procedure. `search` holds settings of `Tuned`."""
        if self.fpca != "classical":
            layout = layout.with_bases(
                lambda basis: replace(basis, method=self.fpca) if isinstance(basis, Fpc) else basis
            )
        linear = Linear(layout, self.loss)
        return Tuned(Screened(linear, screen) if self.name == "robust" else linear, **search)


def make_method(name: Any, *, fpca: str = "classical", **options: Any) -> Method:
    """The method called `name`, which may also be spelled as its function or given as that."""
    spelled = getattr(name, "__name__", name)
    if isinstance(spelled, str):
        spelled = spelled.removeprefix("fregre_").removeprefix("fregre.")
    name = one_of("method", spelled, list(_OPTIONS))
    fpca = one_of("fpca", fpca, list(FPCA_METHODS))
    for option in options:
        if option not in _OPTIONS[name]:
            known = ", ".join([*_OPTIONS[name], "fpca"])
            raise TypeError(f"method={name!r} has no option {option!r}; it takes {known}.")
    return Method(name, final_loss() if name == "robust" else _loss(name, **options), fpca)


def _loss(
    name: str, k: float = 1.345, scale: float | str = "mad", tau: float = 0.5, norm: Any = None
) -> Loss:
    if name == "huber":
        k = positive_number("k", k, allow_infinite=True)
        if isinstance(scale, str):
            one_of("scale, unless it is a number,", scale, ["mad"])
        fixed = None if isinstance(scale, str) else positive_number("scale", scale)
        return LeastSquares("huber") if k == math.inf else huber(k, fixed)
    if name in ("l1", "quantile"):
        return Quantile(fraction("tau", tau), method=name)
    if name == "m":
        return norm_estimator(norm)
    return MM() if name == "mm" else LeastSquares()
