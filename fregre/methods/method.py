"""One row of the registry of methods, and how it turns a call into a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fregre.core.learner import Learner
from fregre.core.training import Training
from fregre.design.classes import CLASS_FITS, Classes
from fregre.design.data import Call
from fregre.design.layout import Layout, Ncomp
from fregre.errors import AmbiguousOutliersWarning, warn
from fregre.numerics.arrays import Array
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Basis
from fregre.results.fit import Fit
from fregre.results.printouts import AMBIGUOUS_ROWS

# The options that several methods can be given at once, with their defaults.
SHARED_OPTIONS = {"fpca": "classical", "basis": "fpc", "vcov": None}


@dataclass(frozen=True)
class Method:
    """A way to fit, and once `make_method` has filled them in, its `settings`.

    ``learner(call, settings, **search)`` checks the settings and builds the whole procedure.
    `search` holds arguments of `Tuned`.
    """

    name: str  # its public function is fregre_{name}
    learner: Callable[..., Learner]
    result: type[Fit] = Fit
    options: Mapping[str, Any] = field(default_factory=dict)  # its own, with their defaults
    has_components: bool = False  # if not, ncomp and the shared options mean nothing to it
    fdars_ncomp: int | None = None  # if fdars has this fit too, the default ncomp there
    settings: Mapping[str, Any] = field(default_factory=SHARED_OPTIONS.copy)
    # Whether, with these settings, a response of labels or of two values is read as classes.
    takes_classes: Callable[[Mapping[str, Any]], bool] = field(default=lambda settings: False)
    class_result: type[Fit] = Fit  # in place of `result`, for such a response

    def result_for(self, classes: Classes | None) -> type[Fit]:
        return self.class_result if classes else self.result

    @property
    def basis(self) -> Basis:
        """That of a matrix call, and of a formula's bare curves."""
        return BASES[self.settings["basis"]]

    @property
    def default_ncomp(self) -> Ncomp:
        """For a matrix call. Formulas always default to cross-validation."""
        return self.fdars_ncomp or "cv" if self.basis.is_principal else "cv"

    def is_in_fdars(self, layout: Layout) -> bool:
        """Whether fdars has this very fit, whose numbers are then kept."""
        return self.fdars_ncomp is not None and layout.is_principal and not layout.open_positions

    def procedure(self, call: Call, **search: Any) -> Learner:
        procedure, y = self.learner(call, self.settings, **search), call.data.y
        if not call.classes and procedure.rejects_outliers and has_two_values(y):
            raise ValueError(
                f"{call.response} takes only the values {y.min():g} and {y.max():g}. "
                f"fregre_{self.name} rejects responses that lie far from the rest, and would take "
                f"one class for outliers. {CLASS_FITS} fregre_lm and fregre_pls fit a linear "
                "probability model."
            )
        return procedure

    def fit(self, call: Call, inputs: Mapping[str, Any] | None = None, **search: Any) -> Any:
        """`inputs` are the user's arguments that held data, which `update` needs."""
        procedure = self.procedure(call, **search)
        learned = procedure.fit(call.data)
        if learned.is_ambiguous:
            warn(AMBIGUOUS_ROWS, AmbiguousOutliersWarning)
        training: Training[Any] = Training(
            call, procedure, learned, self.name, self.settings, inputs
        )
        return self.result_for(call.classes)._of(training)


def has_two_values(y: Array) -> bool:
    """Whether the response tells two classes apart."""
    return bool(len(y) > 2 and np.ptp(y) > 0 and ((y == y.min()) | (y == y.max())).all())


def only_input(layout: Layout, what: str) -> Layout:
    """The layout of a method that takes one set of curves as they are, and has no `ncomp`."""
    if len(layout.functionals) != 1 or layout.functionals[0].steps is not None:
        raise ValueError(
            f"{what} takes one set of curves, without steps that learn from the rows. For more, "
            "use fregre_auto."
        )
    return layout.with_ncomp({0: 1})
