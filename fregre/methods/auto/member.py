"""One fitted kernel model, as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fregre.design.states import State, shaped
from fregre.methods.auto.records import restore_selection, selection_state
from fregre.numerics.arrays import Array
from fregre.numerics.kernels.kernel import Expansion, Kernel

_ABOUT = (
    "position",
    "preprocessing",
    "start",
    "end",
    "scaling",
    "kernel",
    "covariates",
    "response",
    "rmse",
)


@dataclass(frozen=True)
class Root:
    """A skewed response on the scale √(sign × y − origin)."""

    sign: float
    origin: float
    bias: float = 0.0  # the variance on that scale, by which a mean exceeds its root's square

    def forward(self, y: Array) -> Array:
        return np.sqrt(self.sign * y - self.origin)

    def back(self, roots: Array) -> Array:
        return self.sign * (np.maximum(roots, 0) ** 2 + self.bias + self.origin)

    def stretch(self, roots: Array) -> Array:
        """The factor by which `back` multiplies a variance."""
        return 4 * np.maximum(roots, 0) ** 2 + 2 * self.bias


@dataclass(frozen=True)
class Member:
    """`intercept + basis @ coefficients`, which is the response or its `root`."""

    expansion: Expansion
    coefficients: Array
    intercept: float
    root: Root | None
    about: dict[str, Any]  # its row of `FregreAuto.members`

    def latent(self, basis: Array) -> Array:
        return basis @ self.coefficients + self.intercept

    def predict(self, table: Array) -> Array:
        values = self.latent(self.expansion.basis(table))
        return values if self.root is None else self.root.back(values)

    def stretch(self, basis: Array) -> Array:
        """What turns a variance of `latent` into one of the response."""
        return np.ones(len(basis)) if self.root is None else self.root.stretch(self.latent(basis))

    def state(self) -> State:
        kernel, root = self.expansion.kernel, self.root
        return {
            "linear": selection_state(kernel.linear),
            "matern52": selection_state(kernel.curved),
            "amplitude": kernel.amplitude,
            "coefficients": self.coefficients,
            "intercept": self.intercept,
            "root": root and {"sign": root.sign, "origin": root.origin, "bias": root.bias},
            "about": {name: self.about[name] for name in _ABOUT},
        }

    @classmethod
    def restore(cls, state: State, landmarks: Array) -> Self:
        linear, curved = (
            restore_selection(state[k], landmarks.shape[1]) for k in ("linear", "matern52")
        )
        expansion = Kernel(linear, curved, float(state["amplitude"])).at(landmarks)
        coefficients = shaped(state["coefficients"], len(expansion.anchors) + len(linear))
        root: Any = state["root"]
        root = root and Root(float(root["sign"]), float(root["origin"]), float(root["bias"]))
        about = {name: state["about"][name] for name in _ABOUT}
        return cls(expansion, coefficients, float(state["intercept"]), root, about)
