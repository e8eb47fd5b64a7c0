"""One fitted kernel model, as plain arrays."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fregre.core.saved import from_state, to_state
from fregre.design.states import State, positions, shaped
from fregre.numerics.arrays import Array
from fregre.numerics.kernels.kernel import Expansion, Kernel, Selection

_ABOUT = "position preprocessing start end scaling kernel covariates response rmse"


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

    def variance_factors(self, roots: Array) -> Array:
        """The factors by which `back` multiplies a variance."""
        return 4 * np.maximum(roots, 0) ** 2 + 2 * self.bias


@dataclass(frozen=True)
class Member:
    """`intercept + coefficients @ basis.T`, which is the response or its `root`."""

    expansion: Expansion
    coefficients: Array  # (basis,), or (responses, basis)
    intercept: Array  # without axes, or (responses,)
    root: Root | None
    about: dict[str, Any] = field(default_factory=dict)  # its row of `FregreAuto.members`

    def _latent(self, basis: Array) -> Array:
        return self.coefficients @ basis.T + self.intercept[..., None]

    def predict(self, basis: Array) -> Array:
        values = self._latent(basis)
        return values if self.root is None else self.root.back(values)

    def variance_factors(self, basis: Array) -> Array | float:
        """The factors that turn a variance of the fitted function into one of the response."""
        return 1.0 if self.root is None else self.root.variance_factors(self._latent(basis))

    def state(self) -> State:
        kernel = self.expansion.kernel
        return {
            "linear": to_state(kernel.linear),
            "matern52": to_state(kernel.curved),
            "amplitude": kernel.amplitude,
            "coefficients": self.coefficients,
            "intercept": self.intercept.tolist(),
            "root": to_state(self.root),
            "about": self.about,
        }

    @classmethod
    def from_state(cls, state: State, landmarks: Array) -> Self:
        """`landmarks` is the table of the rows at which a Matérn kernel is anchored."""
        linear, curved = (from_state(Selection, state[key]) for key in ("linear", "matern52"))
        positions((linear + curved).columns, landmarks.shape[1], None)
        expansion = Kernel(linear, curved, float(state["amplitude"])).at(landmarks)
        intercept, size = np.array(state["intercept"], float), len(expansion.anchors) + len(linear)
        coefficients = shaped(state["coefficients"], *intercept.shape, size)
        about = {name: state["about"][name] for name in _ABOUT.split()}
        root = from_state(Root | None, state["root"])
        return cls(expansion, coefficients, intercept, root, about)
