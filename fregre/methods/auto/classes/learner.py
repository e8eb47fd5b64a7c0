"""The classifier: an average of kernel regressions on the indicators of the classes."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from fregre.core.classes import likeliest
from fregre.core.learner import Learned, Learner, Model
from fregre.core.saved import saved
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.methods.auto.average import require_rows
from fregre.methods.auto.classes.scaling import Scaling, fit_scaling, softmax
from fregre.methods.auto.linear import as_linear_model
from fregre.methods.auto.model import AverageModel
from fregre.methods.auto.selection import select_members
from fregre.methods.auto.table import Table, in_standard_order
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.threads import one_thread


@saved("class average")
@dataclass(frozen=True)
class ClassAverageModel(Model):
    """The probabilities are the softmax of `slopes × scores + intercepts`."""

    scores: AverageModel  # with a response for each class
    slopes: Annotated[Array, "classes"]
    intercepts: Annotated[Array, "classes"]
    # Of a linear fit: the logit of each class or, of two classes, the log odds of the second.
    logits: tuple[LinearModel, ...] = ()

    def probabilities(self, data: Data) -> Array:
        with np.errstate(invalid="ignore"):
            return softmax((self.scores.predict(data).T * self.slopes + self.intercepts).T).T

    def predict(self, data: Data) -> Array:
        return likeliest(self.probabilities(data))

    def with_logits(self, layout: Layout, data: Data, rows: Rows) -> "ClassAverageModel":
        """Given the `rows` of `data` from which its members, all linear, have learned."""
        count, logits = len(self.slopes), []
        for contrast in np.array([[-1, 1]]) if count == 2 else np.eye(count) - 1 / count:
            mix = contrast * self.slopes
            members = tuple(
                replace(each, coefficients=mix @ each.coefficients, intercept=mix @ each.intercept)
                for each in self.scores.members
            )
            average = replace(self.scores, members=members, centre=contrast @ self.intercepts)
            logits.append(as_linear_model(average, layout, data, rows))
        return replace(self, logits=tuple(logits))


@dataclass(frozen=True, kw_only=True)
class LearnedClasses(Learned):
    probabilities: Array  # (n, classes) from models that did not see the row, or NaN
    wrong: Array  # (n,) the probability that the row's label is wrong
    emphasis: tuple[Array, ...]  # as in `LearnedAverage`
    tried: int

    def held_out(self, data: Data) -> Array:
        return likeliest(self.probabilities)


@dataclass(frozen=True)
class ClassAverage(Learner):
    layout: Layout
    progress: bool = False
    linear: bool = False

    def fit(self, data: Data, kept: Rows | None = None) -> LearnedClasses:
        rows = np.arange(len(data)) if kept is None else kept
        require_rows(data, rows)
        with one_thread:
            rows, table = class_table(self.layout, data, rows, not self.linear)
            ensemble = select_members(table, self.linear, self.progress)
            average = ensemble.model(data, rows, 0.0, 1.0)
            # The rows that were set aside count too, or the probabilities would be too confident.
            scores = np.empty((data.nclasses, len(data)))
            aside = np.setdiff1d(np.arange(len(data)), rows)
            scores[:, rows] = table.y - ensemble.errors
            scores[:, aside] = average.predict(data.take(aside))
            scaling = calibrate(scores, data, int((data.weights_or_ones[aside] > 0).sum()))
            model = ClassAverageModel(average, scaling.slopes, scaling.intercepts)
        return LearnedClasses(
            model=model.with_logits(self.layout, data, rows) if self.linear else model,
            learner=self,
            kept=np.sort(rows),
            probabilities=np.where(can_be_held_out(data), scaling.probabilities, np.nan).T,
            wrong=calibrate(scores, data).wrong * can_be_held_out(data),
            emphasis=ensemble.emphasis(self.layout),
            tried=ensemble.tried,
        )


def indicators(data: Data) -> Mask:
    """(classes, n)"""
    return data.y == np.arange(data.nclasses)[:, None]


def class_table(layout: Layout, data: Data, rows: Rows, pooled: bool) -> tuple[Rows, Table]:
    """The `rows` in standard order, and their table, whose responses are centred indicators."""
    unlabelled = replace(data, y=np.zeros(len(data)))
    rows = in_standard_order(unlabelled, rows)
    y = indicators(data)[:, rows]
    return rows, Table.of(layout, unlabelled, rows, y - y.mean(axis=1, keepdims=True), pooled)


def can_be_held_out(data: Data) -> Mask:
    """The rows whose class has another row, in another group, from which a model can learn it."""
    units = np.arange(len(data)) if data.groups is None else data.groups
    members = indicators(data) & (data.weights_or_ones > 0)
    return np.array([len(np.unique(units[each])) > 1 for each in members]) @ indicators(data)


def calibrate(scores: Array, data: Data, set_aside: int | None = None) -> Scaling:
    """From every row's held-out scores (classes, n)."""
    weights = data.weights_or_ones
    weights = weights / weights[weights > 0].mean() * can_be_held_out(data)
    # A wild curve has wild scores, which must not decide the slopes.
    return fit_scaling(np.nan_to_num(scores).clip(-3, 3), indicators(data), weights, set_aside)
