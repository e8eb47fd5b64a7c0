"""A method that the package lacks, added by the recipe in docs/development.md: local PLS.

Each new curve is predicted by its own PLS model, fitted to the training curves near it.
"""

from dataclasses import dataclass

import numpy as np

from fregre.api.calls import fit_call, fit_function
from fregre.core.learner import Candidates, Learned, Learner, Model, PositiveWeights
from fregre.core.saved import saved
from fregre.core.tuning import Tuned
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.methods.method import Method, only_input
from fregre.methods.registry import make_method, register

NCOMP = 2


@saved("local pls")
@dataclass(frozen=True)
class LocalPlsModel(Model):
    rows: Data
    span: float  # the share of the training curves that count as near

    def predict(self, data):
        curves, new = self.rows.curves[0], np.asarray(data.curves[0], dtype=float)
        distances = np.linalg.norm(new[:, None] - curves, axis=2)
        bandwidths = np.quantile(distances, self.span, axis=1, keepdims=True)
        weights = np.maximum(1 - (distances / bandwidths) ** 3, 0) ** 3 * self.rows.weights_or_ones
        weights /= weights.sum(axis=1, keepdims=True)

        # NIPALS for all new curves at once. The first axis is the new curve.
        means, predictions = weights @ curves, weights @ self.rows.y
        x, y, new = curves - means[:, None], self.rows.y - predictions[:, None], new - means
        for _ in range(NCOMP):
            directions = np.einsum("bn,bnm->bm", weights * y, x)
            scores, new_scores = np.einsum("bnm,bm->bn", x, directions), np.vecdot(new, directions)
            regressors = weights * scores / np.vecdot(weights, scores**2)[:, None]
            loadings, slopes = np.einsum("bn,bnm->bm", regressors, x), np.vecdot(regressors, y)
            predictions += slopes * new_scores
            x, y = x - scores[..., None] * loadings[:, None], y - slopes[:, None] * scores
            new = new - new_scores[:, None] * loadings
        return predictions


@dataclass(frozen=True)
class LocalPls(Learner):
    layout: Layout
    span: float | None = None  # None leaves it to the search

    def candidates(self, data):
        return [Candidates("span", np.array([1.0, 0.6, 0.35]))] if self.span is None else []

    def fit(self, data, kept=None):
        rows = data.take(np.arange(len(data)) if kept is None else kept)
        return Learned(model=LocalPlsModel(rows, self.span), learner=self, kept=kept)


def local_pls_learner(call, settings, **search):
    learner = LocalPls(only_input(call.layout, "fregre_local_pls"), settings["span"])
    return PositiveWeights(Tuned(learner, **search))


register(Method("local_pls", local_pls_learner, options={"span": None}))


@fit_function
def fregre_local_pls(fdataobj, y, *, span=None, groups=None, weights=None):
    if isinstance(fdataobj, str):
        raise TypeError("fregre_local_pls takes curves and a response, not a formula.")
    method = make_method("local_pls", span=span)
    return fit_call(method, fdataobj, y, None, None, None, groups, weights)
