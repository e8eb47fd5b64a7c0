"""From a fit's out-of-fold errors to the law of a new sample's error."""

from dataclasses import replace

import numpy as np

from fregre.core.learner import ErrorCurve
from fregre.core.replicates import factor_of_groups
from fregre.core.splits import count_samples
from fregre.core.uncertainty import ErrorLaw, held_out_law
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import mad_about_zero, without_gross
from fregre.numerics.ties import untied
from fregre.results.trained import Trained

# No error counts for more than this many MADs in a fold's choice of size.
_LARGEST_ERROR = 6.0


def law_of_held_out(fit: Trained, leverage: Array) -> ErrorLaw | None:
    """`leverage` (n,) is in units of an error's variance. None if no row can be held out."""
    if factor_of_groups(fit.layout, fit.call.data):
        return None
    spreads = np.sqrt(fit.error_scales(None) ** 2 + leverage)
    errors = (fit.y - fit.held_out) / spreads
    known = ~np.isnan(errors) & (fit.prior_weights is None or fit.prior_weights > 0)
    rows = known & ~fit.set_aside
    if not rows.any():
        return None
    judges = rows.copy()
    judges[rows] = untied(fit.y[rows])
    if fit.is_screened:
        # The screen has cut the gross errors already, and with them some that new samples make.
        rows |= known & (np.abs(errors) <= without_gross(errors[judges], 0, fit.floor)[1])
    units = count_samples(fit.groups, np.flatnonzero(rows))
    cuts_gross = fit.is_robust and not fit.is_screened
    law = held_out_law(errors[rows], units, fit.floor, cuts_gross, fit.learner.loss.is_central)
    if fit.cv is None:
        return law
    largest = _LARGEST_ERROR * mad_about_zero(errors[judges]) + fit.floor
    return replace(law, sd=law.sd * _cost_of_choosing(fit.cv, fit.y, spreads * largest, rows))


def _cost_of_choosing(curve: ErrorCurve, y: Array, largest: Array, rows: Mask) -> float:
    """How many times the least error it is to score each fold at the size the others choose."""
    losses = np.minimum(((y - curve.predictions) / largest)[:, rows] ** 2, 1)
    by_fold = np.array([np.bincount(curve.folds[rows], each) for each in losses]).T
    total = by_fold.sum(axis=0)
    crossed = by_fold[np.arange(len(by_fold)), (total - by_fold).argmin(axis=1)].sum()
    return float(np.sqrt(crossed / total.min())) if total.min() > 0 else 1.0
