"""Every fitting method, by name. No other module tells methods apart by their names."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from fregre.arguments import one_of
from fregre.methods.auto.classes.fit import FregreAutoClasses
from fregre.methods.auto.fit import FregreAuto
from fregre.methods.auto.procedure import auto_learner
from fregre.methods.glm import procedure as glm
from fregre.methods.glm.fit import FregreGLM, FregreLogistic
from fregre.methods.linear.fit import FregreRobust
from fregre.methods.linear.pcr import FregrePC, pcr_learner
from fregre.methods.linear.procedure import huber_loss, linear_learner, quantile_loss
from fregre.methods.method import SHARED_OPTIONS, Method
from fregre.methods.neighbours import FregreNP, neighbours_learner
from fregre.methods.ridge import FregreBasis, ridge_learner
from fregre.numerics.bases import BASES
from fregre.numerics.bases.fpca import FPCA_METHODS
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.losses.mm import MM
from fregre.numerics.losses.norms import norm_estimator
from fregre.numerics.losses.quantile import L1
from fregre.screening.linear import final_loss

METHODS: dict[str, Method] = {}


def register(method: Method) -> None:
    """Make a method known to `make_method`, and so to `load`, `update` and `fregre_compare`."""
    METHODS[method.name] = method


def _linear(
    name: str,
    loss: Callable[..., Loss],
    options: Mapping[str, Any] | None = None,
    fdars_ncomp: int | None = None,
    is_screened: bool = False,
) -> Method:
    """`loss` takes the method's own `options`."""
    learner = partial(linear_learner, loss, is_screened)
    return Method(name, learner, FregreRobust, options or {}, True, fdars_ncomp)


_RIDGE_OPTIONS = {"lambda_": 0, "nbasis": None, "type": None}
_NP_OPTIONS = {"type_s": "S.NW"} | dict.fromkeys(("h", "knn", "ker", "metric", "h_scalar"))

register(_linear("lm", LeastSquares, fdars_ncomp=15))
register(_linear("l1", L1, fdars_ncomp=3))
register(_linear("huber", huber_loss, {"k": 1.345, "scale": "mad"}, fdars_ncomp=3))
register(_linear("quantile", quantile_loss, {"tau": 0.5}))
register(_linear("m", norm_estimator, {"norm": None}))
register(_linear("mm", MM))
register(_linear("robust", final_loss, is_screened=True))
_AUTO = Method("auto", auto_learner, FregreAuto, {"linear": False})
register(replace(_AUTO, takes_classes=lambda settings: True, class_result=FregreAutoClasses))
register(
    Method(
        "glm",
        glm.glm_learner,
        FregreGLM,
        glm.OPTIONS,
        has_components=True,
        takes_classes=glm.takes_classes,
        class_result=FregreLogistic,
    )
)
register(Method("pc", pcr_learner, FregrePC, has_components=True, fdars_ncomp=1))
register(Method("basis", ridge_learner, FregreBasis, _RIDGE_OPTIONS, fdars_ncomp=1))
register(Method("np", neighbours_learner, FregreNP, _NP_OPTIONS, fdars_ncomp=1))

# What fregre_compare tries by default, and those of them whose solvers take no smooth term.
DEFAULT_COMPARED, WITHOUT_PENALTY = ("lm", "l1", "huber", "mm", "robust"), ("l1", "mm")
# Other names for a method, each with the options that it stands for.
_ALIASES = {"pls": ("lm", {"basis": "pls"})}


def make_method(name: Any, **options: Any) -> Method:
    """The method called `name`, which may also be spelled as its function or given as that."""
    spelled = getattr(name, "__name__", name)
    if isinstance(spelled, str):
        spelled = spelled.removeprefix("fregre_").removeprefix("fregre.")
        spelled, implied = _ALIASES.get(spelled, (spelled, {}))
        options |= implied
    method = METHODS[one_of("method", spelled, list(METHODS))]
    known = {**method.options, **SHARED_OPTIONS}
    refuse_r_arguments(options.keys() - known.keys())
    if unknown := [option for option in options if option not in known]:
        raise TypeError(
            f"method={method.name!r} has no option {unknown[0]!r}; it takes {', '.join(known)}."
        )
    settings = known | options
    one_of("fpca", settings["fpca"], list(FPCA_METHODS))
    one_of("basis", settings["basis"], list(BASES))
    if settings["vcov"] is not None:
        one_of("vcov", settings["vcov"], ["classical", "HC3", "cluster"])
        if not method.has_components:
            raise TypeError(f"method={method.name!r} has no table of coefficients, and so no vcov.")
    return replace(
        method, settings=settings if method.has_components else settings | SHARED_OPTIONS
    )


_R_ARGUMENTS = {
    "subset": 'Select the rows first, as in data[data["batch"] == "a"] or data.query(...).',
    "family": 'Leave it out for gaussian. For "binomial" or "poisson", use fregre_glm.',
    "na_action": "A formula drops incomplete rows, as na.omit does, and fit.n_dropped counts them. "
    "For na.exclude, write fit.residuals.reindex(data.index).",
    "offset": 'Subtract it from the response, as in "I(y - known) ~ spectra". In fregre_glm, '
    "add it as a term, such as log(exposure), whose coefficient is then estimated.",
    "contrasts": "Give them in the formula, as in C(batch, contr.sum).",
    "psi": "Write fregre_m(..., norm=TukeyBiweight()), with a norm from statsmodels.robust.norms.",
    "cluster": "Write groups=.",
}


def refuse_r_arguments(arguments: Iterable[str]) -> None:
    """Say what to write in place of an argument that R's fits have and fregre's lack."""
    for name in arguments:
        if remedy := _R_ARGUMENTS.get(name.replace(".", "_")):
            raise TypeError(f"There is no argument {name}=, although R has one. {remedy}")
