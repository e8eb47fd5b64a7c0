"""A large cluster of responses that are wrong in one direction, and so mask each other.

The held-out errors are fitted as a mixture of regular errors and a shifted normal cluster, by the
classification EM algorithm (Celeux and Govaert 1992). Log-likelihoods leave out log(2π)/2 a row.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import median, tau_scale
from fregre.screening.curves import upper_limit
from fregre.screening.models import Sample, ScreeningModels
from fregre.screening.reweighting import select_rows
from fregre.screening.settings import SETTINGS

# Regular errors follow Student's t with this many degrees of freedom, whose density at 0 is
# that of the normal distribution times exp(_T_OFFSET).
_T_FREEDOM, _T_OFFSET = 5, -0.05
# The origins that are tried for a lognormal distribution, in sd below the least value.
_ORIGINS = np.array([0.03, 0.1, 0.3, 1])


def shifted_rows(sample: Sample, for_folds: bool) -> Mask:
    """The rows of such a cluster, or none if the data have another explanation that is as good."""
    nobody = np.zeros(len(sample.data), dtype=bool)
    if sample.scale_rows.sum() < 2 * SETTINGS.fewest_rows or not sample.can_be_screened:
        return nobody
    # A small, precise calibration shows its outliers only to a model of nearly full size.
    models = ScreeningModels(sample, rows_per_column=2)
    pool = sample.usual & sample.scale_rows & sample.may_start
    columns, samples = models.design(pool), pool.sum() / models.replicates
    no_cluster = _Mixture(models, columns, pool, nobody)
    found = filter(None, map(_converge, _starts(no_cluster)))
    best = max(found, key=lambda each: each.likelihood, default=no_cluster)
    decisive = SETTINGS.least_gain + SETTINGS.least_gain_per_sample * samples
    if best.likelihood < no_cluster.likelihood + decisive:
        return nobody
    skewed = _lognormal_likelihood(models.y[pool]) / models.replicates
    if best.likelihood < skewed + SETTINGS.least_gain:
        return nobody

    # Faults in the response do not show in the curves, whereas a second kind of sample does.
    membership = (best.cluster - best.cluster[pool].mean()) * models.root_weights
    fit = models.fit(columns, pool, models.ncomp, membership)
    unexplained = np.sum(fit.errors[fit.best, pool] ** 2) / np.sum(membership[pool] ** 2)
    if unexplained < np.exp(-2 * SETTINGS.membership_gain / samples):
        return nobody
    # The later steps can take a rare kind of sample back, which is lost once it is in the cluster.
    # So if the cluster may hold one, it must be decisively likelier than what those steps find.
    later = select_rows(sample)
    rival = best.with_cluster(~later.row_sets[0])
    if best.likelihood < rival.likelihood + decisive * (unexplained < 1):
        # The folds of a search, which have fewer rows, may miss even those on which both agree.
        return best.cluster & ~later.row_sets[later.choices.max()] if for_folds else nobody
    return best.cluster | _joining(best, sample.scale_rows & ~pool)


class _Mixture:
    """The mixture for one split of the `pool` of rows into regular ones and a `cluster`."""

    def __init__(self, models: ScreeningModels, columns: Array, pool: Mask, cluster: Mask) -> None:
        self.models, self.columns, self.pool, self.cluster = models, columns, pool, cluster
        self.fit = fit = models.fit(columns, pool & ~cluster, models.ncomp)
        self.share, errors = cluster[pool].mean(), fit.errors[fit.best]
        self.scale = scale = max(float(tau_scale(fit.studentised[fit.scale_rows])), models.floor)
        tails = (_T_FREEDOM + 1) / 2 * np.log1p((fit.studentised / scale) ** 2 / _T_FREEDOM)
        densities = _T_OFFSET - np.log(scale) - np.log1p(fit.leverage) / 2 - tails
        if self.share:
            self.shift = shift = float(median(errors[cluster]))
            # The lower bounds keep the likelihood from collapsing onto a few rows.
            self.spread = max(float(tau_scale(errors[cluster] - shift)), scale, abs(shift) / 6)
            variances = self.spread**2 + scale**2 * fit.leverage
            shifted = -(np.log(variances) + (errors - shift) ** 2 / variances) / 2
            regular, shifted = densities + np.log1p(-self.share), shifted + np.log(self.share)
            densities = np.logaddexp(regular, shifted)
            self.is_shifted = (shifted > regular) & (errors * shift > 0)
        self.likelihood = float(densities[pool].sum()) / models.replicates

    def with_cluster(self, rows: Mask) -> "_Mixture":
        return _Mixture(self.models, self.columns, self.pool, self.pool & rows)

    def with_highest(self, values: Array, share: float) -> "_Mixture":
        """The mixture whose cluster holds the rows above the lowest `share` of the `values`."""
        heights = values - values[self.pool].min()
        return self.with_cluster(heights > upper_limit(heights[self.pool], share))


def _starts(no_cluster: _Mixture) -> Iterator[_Mixture]:
    """From each end: the most extreme responses, and the most extreme errors, a few at a time."""
    for sign in (1, -1):
        peeled = no_cluster
        for share in SETTINGS.cluster_starts:
            yield no_cluster.with_highest(sign * no_cluster.models.y, share)
            # Outliers make a small model look best, so the errors of all sizes are averaged.
            yield (peeled := peeled.with_highest(sign * peeled.fit.errors.mean(axis=0), share))


def _converge(mixture: _Mixture) -> _Mixture | None:
    """The mixture that a start leads to, if its cluster is well separated."""
    models = mixture.models
    for rounds_left in reversed(range(SETTINGS.rounds)):
        # A few tied values are the top of a rating scale rather than a cluster of faults.
        is_tie = len(np.unique(models.sample.data.y[mixture.cluster])) < 3
        if is_tie or mixture.share <= SETTINGS.least_cluster_share:
            return None
        least = min(
            SETTINGS.least_shift_in_sd * models.y[mixture.fit.used].std(),
            SETTINGS.clear_shift_in_scales * mixture.scale,
        )
        cluster = mixture.is_shifted & mixture.pool
        # Such a start is far from any cluster, and giving it up saves time.
        if abs(mixture.shift) <= least / 2 or cluster[mixture.pool].mean() > 0.6:
            return None
        if not rounds_left or np.array_equal(cluster, mixture.cluster):
            break
        mixture = mixture.with_cluster(cluster)
    # The long tail of a skewed distribution is about as wide as it is far from zero.
    least = max(least, SETTINGS.least_shift_in_scales * mixture.scale, 2 * mixture.spread)
    return mixture if mixture.share <= 0.5 and abs(mixture.shift) > least else None


def _joining(mixture: _Mixture, unusual: Mask) -> Mask:
    """The `unusual` rows that are shifted too, among those that the fit predicts precisely."""
    shifted = unusual & mixture.is_shifted
    # If they are shifted more often than the other rows, they are a rare kind of sample.
    chance = scipy.special.bdtrc(shifted.sum() - 1, unusual.sum(), mixture.share)
    standard_errors = mixture.scale * np.sqrt(1 + mixture.fit.leverage)
    is_clear = abs(mixture.shift) > SETTINGS.least_shift_if_unusual * standard_errors
    return shifted & is_clear & (chance > SETTINGS.rare_kind_level)


def _lognormal_likelihood(y: Array) -> float:
    """The log-likelihood of responses that are merely skewed, to one side or the other."""
    heights = np.array([y - y.min(), y.max() - y])
    logs = np.log(heights + y.std() * _ORIGINS[:, None, None])
    return float(-len(y) * (np.log(logs.std(axis=2)) + 0.5 + logs.mean(axis=2)).min())
