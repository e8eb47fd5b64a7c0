"""The fitting methods by name: each is a loss, a default ncomp and perhaps a screen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from fregre.arguments import fraction, one_of, positive_number
from fregre.core.learner import Learned, Learner
from fregre.core.tuning import Tuned
from fregre.core.weighted import PositiveWeights
from fregre.design.data import Call
from fregre.design.layout import Layout, Ncomp
from fregre.methods.auto.procedure import auto_learner
from fregre.methods.linear.learner import Linear
from fregre.methods.linear.pls import PlsLinear, pls_positions
from fregre.methods.linear.smooth import SmoothLinear, smooth_positions, without_components
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Basis
from fregre.numerics.bases.fpca import FPCA_METHODS, Fpc
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.losses.m_estimator import huber
from fregre.numerics.losses.mm import MM
from fregre.numerics.losses.norms import norm_estimator
from fregre.numerics.losses.quantile import Quantile
from fregre.results.auto.trained import TrainedAuto
from fregre.results.linear import TrainedLinear
from fregre.results.partial_least_squares import TrainedPls
from fregre.results.pls_and_smooth import PlsSmoothLinear, TrainedPlsSmooth
from fregre.results.smooth import TrainedSmooth
from fregre.results.trained import Trained
from fregre.screening.linear import final_loss, screen
from fregre.screening.screened import Screened

# The options that each method takes, besides `fpca`, `basis` and `vcov`.
_OPTIONS = {
    "lm": (),
    "l1": (),
    "huber": ("k", "scale"),
    "quantile": ("tau",),
    "m": ("norm",),
    "mm": (),
    "robust": (),
    "auto": (),
}
# R's defaults, so that ported scripts give the same model.
_R_NCOMP = {"lm": 15, "l1": 3, "huber": 3}
_R_ARGUMENTS = {
    "subset": 'Select the rows first, as in data[data["batch"] == "a"] or data.query(...).',
    "family": "Only a numeric response is fitted: leave it out for gaussian, or transform the "
    'response in the formula, as in "log(y) ~ spectra".',
    "na_action": "A formula drops incomplete rows, as na.omit does, and fit.n_dropped counts them. "
    "For na.exclude, write fit.residuals.reindex(data.index).",
    "offset": 'Subtract it from the response, as in "I(y - known) ~ spectra".',
    "contrasts": "Give them in the formula, as in C(batch, contr.sum).",
    "psi": "Write fregre_m(..., norm=TukeyBiweight()), with a norm from statsmodels.robust.norms.",
    "cluster": "Write groups=.",
}


@dataclass(frozen=True)
class Method:
    """How to fit, whatever the data."""

    name: str
    loss: Loss
    settings: Mapping[str, Any]  # such that ``make_method(name, **settings)`` is this method

    has_components: ClassVar[bool] = True

    @property
    def basis(self) -> Basis:
        """That of a matrix call, and of a formula's bare curves."""
        return BASES[self.settings["basis"]]

    @property
    def default_ncomp(self) -> Ncomp:
        """For a matrix call. Formulas always default to cross-validation."""
        return _R_NCOMP.get(self.name, "cv") if isinstance(self.basis, Fpc) else "cv"

    @property
    def rejects_rows(self) -> bool:
        return self.name == "robust" or self.loss.rejects_outliers

    def is_rs_call(self, layout: Layout) -> bool:
        """Whether R has this very fit, whose numbers are kept: no replicates are looked for."""
        on_fpc = all(isinstance(each.basis, Fpc) for each in layout.functionals)
        return self.name in _R_NCOMP and on_fpc and not layout.open_positions

    def learner(self, call: Call, **search: Any) -> Learner:
        """The whole procedure. `search` holds settings of `Tuned`."""
        layout, fpca = call.layout, self.settings["fpca"]
        if fpca != "classical":
            layout = layout.with_bases(
                lambda basis: replace(basis, method=fpca) if isinstance(basis, Fpc) else basis
            )
        linear = _linear_kinds(layout)[0](without_components(layout), self.loss)
        tuned = Tuned(Screened(linear, screen) if self.name == "robust" else linear, **search)
        return (
            tuned
            if call.data.weights is None or call.data.weights.all()
            else PositiveWeights(tuned)
        )

    def trained(self, call: Call, procedure: Learner, learned: Learned) -> Trained:
        """What `procedure` learned from the call, ready to be asked. It solves nothing."""
        return _linear_kinds(call.layout)[1](call, self, procedure, learned)

    def train(self, call: Call, **search: Any) -> Trained:
        procedure = self.learner(call, **search)
        return self.trained(call, procedure, procedure.fit(call.data))


class AutoMethod(Method):
    """The automatic calibration. A shared `ncomp`, `basis` or `fpca` means nothing to it."""

    has_components = False

    @property
    def rejects_rows(self) -> bool:
        return True

    def learner(self, call: Call, **search: Any) -> Learner:
        return auto_learner(call)

    def trained(self, call: Call, procedure: Learner, learned: Learned) -> Trained:
        return TrainedAuto(call, self, procedure, learned)

    def train(self, call: Call, **search: Any) -> Trained:
        # Refits have a progress bar of their own, so only this fit shows one.
        procedure, shown = self.learner(call), auto_learner(call, search.get("progress", False))
        return self.trained(call, procedure, replace(shown.fit(call.data), learner=procedure))


def _linear_kinds(layout: Layout) -> tuple[type[Linear], type[TrainedLinear]]:
    if smooth_positions(layout) and pls_positions(layout):
        return PlsSmoothLinear, TrainedPlsSmooth
    if smooth_positions(layout):
        return SmoothLinear, TrainedSmooth
    return (PlsLinear, TrainedPls) if pls_positions(layout) else (Linear, TrainedLinear)


def make_method(
    name: Any,
    *,
    fpca: str = "classical",
    basis: str = "fpc",
    vcov: str | None = None,
    **options: Any,
) -> Method:
    """The method called `name`, which may also be spelled as its function or given as that."""
    spelled = getattr(name, "__name__", name)
    if isinstance(spelled, str):
        spelled = spelled.removeprefix("fregre_").removeprefix("fregre.")
    if spelled == "pls":
        spelled, basis = "lm", "pls"
    name = one_of("method", spelled, list(_OPTIONS))
    settings = {
        "fpca": one_of("fpca", fpca, list(FPCA_METHODS)),
        "basis": one_of("basis", basis, list(BASES)),
        "vcov": vcov and one_of("vcov", vcov, ["classical", "HC3", "cluster"]),
    }
    refuse_r_arguments(options)
    for option in options:
        if option not in _OPTIONS[name]:
            known = ", ".join([*_OPTIONS[name], *settings])
            raise TypeError(f"method={name!r} has no option {option!r}; it takes {known}.")
    if name == "auto":
        if vcov is not None:
            raise TypeError("method='auto' has no coefficients, and so no vcov.")
        return AutoMethod(name, LeastSquares(), settings | {"fpca": "classical", "basis": "fpc"})
    loss = final_loss() if name == "robust" else _loss(name, **options)
    return Method(name, loss, settings | options)


def refuse_r_arguments(arguments: Mapping[str, Any]) -> None:
    """Say what to write in place of an argument of R's that fregre lacks."""
    for name in arguments:
        if remedy := _R_ARGUMENTS.get(name.replace(".", "_")):
            raise TypeError(f"There is no argument {name}=, as R has. {remedy}")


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
