"""A large cluster of responses that are wrong in one direction, and so mask each other.

The held-out errors are fitted as a mixture of regular errors and a shifted normal cluster, by the
classification EM algorithm (Celeux and Govaert 1992).
"""

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import median, tau_scale
from fregre.screening.curves import upper_limit
from fregre.screening.models import Sample, ScreeningModels
from fregre.screening.settings import SETTINGS

# Regular errors follow Student's t with this many degrees of freedom, whose density at 0 is
# that of the normal distribution times exp(_T_OFFSET).
_T_FREEDOM, _T_OFFSET = 5, -0.05


def shifted_rows(sample: Sample) -> Mask:
    """The rows of such a cluster, or none if the evidence for one is not decisive."""
    nobody = np.zeros(len(sample.data), dtype=bool)
    if sample.scale_rows.sum() < 2 * SETTINGS.fewest_rows or not sample.can_be_screened:
        return nobody
    # A small, precise calibration shows its outliers only to a model of nearly full size.
    models = ScreeningModels(sample, rows_per_column=2)
    pool = sample.usual & sample.scale_rows & sample.may_start
    columns, samples = models.design(pool)[0], pool.sum() / models.replicates
    errors, _, _, densities = _regular_fit(models, columns, pool)
    orders = (models.y, -models.y, errors, -errors)
    starts = (pool & _lowest(o, pool, share) for o in orders for share in SETTINGS.cluster_starts)
    found = [each for start in starts if (each := _cluster(models, columns, pool, start))]
    likelihood, cluster = max(found, key=lambda each: each[0], default=(-np.inf, nobody))
    gain = (likelihood - densities[pool].sum()) / models.replicates
    if gain < SETTINGS.least_gain + SETTINGS.least_gain_per_sample * samples:
        return nobody
    # Faults in the response do not show in the curves, whereas a second kind of sample does.
    membership = (cluster - cluster[pool].mean()) * models.root_weights
    fit = models.fit(columns, pool, models.ncomp, membership)
    unexplained = np.sum(fit.errors[fit.best, pool] ** 2) / np.sum(membership[pool] ** 2)
    return cluster if unexplained > np.exp(-2 * SETTINGS.membership_gain / samples) else nobody


def _lowest(values: Array, pool: Mask, share: float) -> Mask:
    ranks = values - values[pool].min()
    return ranks <= upper_limit(ranks[pool], share)


def _regular_fit(
    models: ScreeningModels, columns: Array, used: Mask
) -> tuple[Array, Array, float, Array]:
    """Held-out errors, leverages, the scale, and each error's log density as a regular one."""
    fit = models.fit(columns, used, models.ncomp)
    scale = max(float(tau_scale(fit.studentised[fit.scale_rows])), models.floor)
    tails = (_T_FREEDOM + 1) / 2 * np.log1p((fit.studentised / scale) ** 2 / _T_FREEDOM)
    densities = _T_OFFSET - np.log(scale) - np.log1p(fit.leverage) / 2 - tails
    return fit.errors[fit.best], fit.leverage, scale, densities


def _cluster(
    models: ScreeningModels, columns: Array, pool: Mask, used: Mask
) -> tuple[float, Mask] | None:
    """From one start: the mixture's log-likelihood and its cluster, if that is well separated."""
    for _ in range(SETTINGS.rounds):
        cluster = pool & ~used
        share = cluster[pool].mean()
        # A few tied values are the top of a rating scale rather than a cluster of faults.
        is_tie = len(np.unique(models.sample.data.y[cluster])) < 3
        if is_tie or not SETTINGS.least_cluster_share < share <= 0.6:
            return None
        errors, leverages, scale, regular = _regular_fit(models, columns, used)
        shift = float(median(errors[cluster]))
        least = min(
            SETTINGS.least_shift_in_sd * models.y[used].std(),
            SETTINGS.clear_shift_in_scales * scale,
        )
        if abs(shift) <= least / 2:
            return None
        # The lower bounds keep the likelihood from collapsing onto a few rows.
        spread = max(float(tau_scale(errors[cluster] - shift)), scale, abs(shift) / 6)
        variances = spread**2 + scale**2 * leverages
        shifted = np.log(share) - (np.log(variances) + (errors - shift) ** 2 / variances) / 2
        regular += np.log1p(-share)
        used = pool & ((regular >= shifted) | (errors * shift <= 0))
        if np.array_equal(pool & ~used, cluster):
            break
    # The long tail of a skewed distribution is about as wide as it is far from zero.
    if share > 0.5 or abs(shift) <= max(least, SETTINGS.least_shift_in_scales * scale, 2 * spread):
        return None
    return float(np.logaddexp(regular, shifted)[pool].sum()), cluster
