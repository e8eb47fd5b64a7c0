"""From a high-breakdown start to the widest set of rows that a linear model fits."""

from dataclasses import dataclass

import numpy as np

from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.scales import median, small_sample_factor, tau_scale
from fregre.numerics.trimmed_squares import best_half
from fregre.screening.curves import admissible_rows, upper_limit
from fregre.screening.models import HeldOut, Sample, ScreeningModels, is_majority
from fregre.screening.settings import SETTINGS

# Least trimmed squares has this many components, and starts from both halves along the first few.
_LTS_COMPONENTS, _LTS_ORDERS = 8, 3


@dataclass(frozen=True)
class Selection:
    """The rows to keep for each number of components."""

    row_sets: Array  # (sets, n) masks, from the strictest to the widest
    choices: Rows  # (K,), the set for 1 to K components; the last also serves larger models
    best_ncomp: int  # stands in for the size of a term that is not on principal components
    isolated: Mask  # the curves that resemble no other

    def rows(self, layout: Layout) -> Mask:
        """The rows to keep or, while a size is open, the rows on which to compare the sizes."""
        last = len(self.choices)
        if layout.open_positions:
            widest = self.choices[min(self.best_ncomp, last) - 1 :].max()
            return self.row_sets[widest] & ~self.isolated
        pairs = zip(layout.ncomps, layout.functionals, strict=True)
        sizes = [k if each.basis.is_principal else self.best_ncomp for k, each in pairs]
        return self.row_sets[min(self.choices[min(size, last) - 1] for size in sizes or [last])]


def select_rows(sample: Sample) -> Selection:
    """Find a strict set of regular rows and up to two wider ones, and choose among them."""
    models, usual = ScreeningModels(sample), sample.usual
    strict = _reweight(models, _start(models), usual, SETTINGS.leaves)

    # A large covariate value is no missing-value code if the response lies where it predicts.
    is_real = sample.coded & (np.abs(strict.errors[strict.best]) < np.abs(models.y) / 2)
    coded, far = sample.coded & ~is_real, sample.far & ~is_real

    # A rare kind of sample can be judged only by a fit that has seen others like it.
    remote = ~usual | (strict.leverage > SETTINGS.unusual * median(strict.leverage))
    widest, accompanied = admissible_rows(sample.inputs, usual, ~coded)
    wider_sets: list[tuple[Mask, Mask, Array | float]] = [
        (remote, accompanied, np.where(strict.used, SETTINGS.leaves, SETTINGS.enters)),
        (widest, widest, SETTINGS.leaves_widest),
    ]
    fits = [strict]
    ceiling = SETTINGS.masked * float(models.scale(strict.studentised, strict))
    for offered, allowed, leaves in wider_sets:
        start = strict.used | (offered & allowed & ~far)
        if not any(np.array_equal(start, fit.used) for fit in fits):
            # Only new rows leave a masked set, or many outliers could push regular rows out.
            if_masked = np.where(fits[-1].used, np.inf, np.minimum(leaves, SETTINGS.leaves))
            fits.append(_reweight(models, start, allowed, leaves, ceiling, if_masked))
    row_sets = np.array([fit.used for fit in fits])
    choices = _choose(models, fits) if len(fits) > 1 else np.zeros(1, dtype=np.intp)
    return Selection(row_sets, choices, strict.best + 2, ~accompanied)


def _start(models: ScreeningModels) -> Mask:
    """The core, trimmed a little at a time, unless least trimmed squares fits far better."""
    sample, most = models.sample, (models.ncomp + 1) // 2
    used = core = sample.core
    columns = models.design(core)
    for share in SETTINGS.trims:
        fit = models.fit(columns, used, most)
        sizes = np.abs(fit.studentised - median(fit.studentised[fit.scale_rows]))
        limit = upper_limit(sizes[core & sample.scale_rows], share)
        used = core & (sizes <= max(limit, models.floor))
    pool = sample.usual & sample.may_start & sample.scale_rows
    design, y = columns[: models.sizes[min(_LTS_COMPONENTS, most) - 1], pool], models.y[pool]
    half = pool.copy()
    half[pool] = best_half(design.T, y, np.vstack([y, design[models.fixed :][:_LTS_ORDERS]]))
    of_trimmed, of_half = (
        median(np.abs(models.fit(columns, rows, most).studentised[pool])) for rows in (used, half)
    )
    of_half *= small_sample_factor(int(half.sum() / models.replicates) // 2)
    return half if of_half < SETTINGS.far_better * of_trimmed else used


def _reweight(
    models: ScreeningModels,
    used: Mask,
    allowed: Mask,
    leaves: Array | float,
    ceiling: float = np.inf,
    leaves_if_masked: Array | float = np.inf,
) -> HeldOut:
    """Fit the rows `used`, let `allowed` rows enter and leave by their errors, and repeat.

    A scale above the `ceiling` means that outliers mask each other, so the ceiling replaces it.
    """
    was_masked = False
    for round_ in range(SETTINGS.rounds):
        if round_ < 2:  # Later rounds move too few rows to change the components.
            columns = models.design(used)
        fit = models.fit(columns, used)
        scale = float(models.scale(fit.studentised, fit))
        if is_masked := scale > ceiling:
            scale, leaves, was_masked = ceiling, leaves_if_masked, True
        widening = _widening(models.y, fit, was_masked)
        limits = np.where(used, leaves, SETTINGS.enters) * scale * widening
        sizes = np.where(allowed, np.abs(fit.studentised) / limits, np.inf)
        # Masked outliers distort the errors of the other rows, so the worst leave first.
        worst = sizes[used & allowed].max(initial=0)
        passed = sizes <= np.where(used & is_masked, max(worst / 2, 1), 1)
        if not is_majority(passed):
            passed = allowed & (sizes <= np.sort(sizes)[len(sizes) // 2])
        if np.array_equal(passed, used):
            break
        used = passed
    return fit


def _widening(y: Array, fit: HeldOut, is_unbounded: bool) -> Array:
    """By how many spreads of y both a response and its prediction lie to one side, at least 1."""
    observed = y - median(y[fit.scale_rows])
    predicted = observed - fit.errors[fit.best]
    spread = float(tau_scale(observed[fit.scale_rows])) or np.inf
    both = np.minimum(np.abs(observed), predicted * np.sign(observed)) / spread
    # The strict scale says little about rows far beyond its range, such as positives among blanks.
    return np.maximum(np.clip(both, 1, SETTINGS.widening), is_unbounded * both / SETTINGS.widening)


def _choose(models: ScreeningModels, fits: list[HeldOut]) -> Rows:
    """At each number of components, the widest set that predicts about as well as the best."""
    sample, strict, row_sets = models.sample, fits[0], np.array([fit.used for fit in fits])
    scales = np.minimum.accumulate(models.scale(strict.errors, strict))
    errors = np.array([fit.errors for fit in fits])
    squares = np.minimum(errors**2, (SETTINGS.leaves * scales[:, None]) ** 2)
    anywhere = np.asarray(row_sets.any(axis=0))
    losses = np.minimum.accumulate(squares @ anywhere / anywhere.sum(), axis=1)

    # A wider set must not harm the strict set's rows, beyond the optimism of their selection.
    harms = (squares @ strict.used).min(axis=1) / strict.used.sum()
    dropped = ((sample.usual | ~sample.scale_rows) & anywhere & ~strict.used).sum()
    dropped = min(dropped, SETTINGS.optimism_samples * models.replicates)
    optimism = SETTINGS.optimism * scales[-1] ** 2 * dropped / len(anywhere)
    unusual = row_sets & ~sample.usual
    are_many = (unusual & sample.scale_rows).mean(axis=1) > SETTINGS.many_unusual
    tolerated = SETTINGS.harm * models.y[anywhere].var() / (1 + are_many) + optimism
    eligible = (harms - harms[0] <= tolerated)[:, None]

    # Unusual curves may use up a component, which a model with none to spare cannot afford.
    margins = np.full(losses.shape, SETTINGS.margin)
    few = min(strict.best + 1, len(scales) - 1)
    margins[unusual.any(axis=1), :few] = SETTINGS.margin_few_components

    # A batch that a wider fit can predict is never set aside for the sake of the other rows.
    holds = 2 * (row_sets @ sample.batches.T.astype(int)) > sample.batches.sum(axis=1)
    narrowest = holds.sum(axis=1).argmax()
    eligible[:narrowest], eligible[narrowest] = False, True
    losses = np.where(eligible, losses, np.inf)
    passes = losses <= losses.min(axis=0) + margins * scales**2
    # A set also passes if it has a higher R², as it does when most responses are near zero.
    unexplained = np.array([_unexplained(models.y, fit) for fit in fits])
    passes |= eligible & (unexplained < unexplained[0].min())
    return len(fits) - 1 - passes[::-1].argmax(axis=0)


def _unexplained(y: Array, fit: HeldOut) -> Array:
    """1 − R² of the held-out errors (K,), on the fit's own rows."""
    return np.mean(fit.errors[:, fit.scale_rows] ** 2, axis=1) / (y[fit.scale_rows].var() + 1e-300)
