"""The screen for classes, which sets aside wrong labels and wild curves."""

from dataclasses import dataclass

import numpy as np

from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.methods.auto.classes.learner import calibrate, can_be_held_out, class_table, indicators
from fregre.methods.auto.screening import held_out
from fregre.numerics.arrays import Mask
from fregre.screening.kernel import outlyingness
from fregre.screening.kernel_settings import KernelScreenSettings
from fregre.screening.screened import Screen

# A label is suspect from this probability of being wrong. It is below a half, because a wrong label
# that stays harms the fit more than a right one that goes.
_SUSPECT = 1 / 3


@dataclass(frozen=True)
class LabelScreen(Screen):
    settings: KernelScreenSettings = KernelScreenSettings()  # noqa: RUF009

    def __call__(self, layout: Layout, data: Data) -> Mask:
        passed, rows = data.weights_or_ones == 0, np.flatnonzero(data.weights_or_ones)
        if len(rows) < self.settings.fewest_rows:
            return np.ones(len(data), dtype=bool)
        for curves in data.curves:
            is_wild = outlyingness(np.asarray(curves[rows], float)) > self.settings.wild_curve
            rows = rows[~_unless_most_of_a_class(is_wild, indicators(data)[:, rows])]
        rows, table = class_table(layout, data, rows, pooled=False)
        data, kept = data.take(rows), np.ones(len(rows), dtype=bool)
        for _ in range(self.settings.rounds):
            wrong = calibrate(table.y - held_out(table, kept)[0], data).wrong > _SUSPECT
            before, kept = (
                kept,
                ~_unless_most_of_a_class(wrong & can_be_held_out(data), indicators(data)),
            )
            if (kept == before).all():
                break
        passed[rows[kept]] = True
        return passed


def _unless_most_of_a_class(suspect: Mask, members: Mask) -> Mask:
    """If half of a class looks wrong, the models have not learned it, and it keeps all its rows."""
    return suspect & ((2 * members[:, suspect].sum(axis=1) < members.sum(axis=1)) @ members)
