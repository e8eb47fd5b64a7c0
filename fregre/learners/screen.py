"""Which rows `fregre_robust` learns from. docs/methods/robust.md gives the reasons."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.learners.replicates import first_copies
from fregre.learners.screen_statistics import Components, HeldOutErrors
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.distances import score_leverage
from fregre.numerics.losses.loss import Loss
from fregre.numerics.losses.m_estimator import huber
from fregre.numerics.losses.mm import MM
from fregre.numerics.scales import mad_about_zero, median, small_sample_slack, tau_scale

_FINAL_K = 1.75
_ROWS_PER_COMPONENT = 4
# The start also tries half as many components, unless they are this few or have this many rows.
_FEW_COMPONENTS = 6
_AMPLE_ROWS = 20

# The most ordinary curves, whose components all curves are first judged by.
_CORE_SHARE = 0.75
# A curve is unusual beyond this many median distances, and this many spreads of their logarithms.
_FAR_MEDIANS = 2.2
_FAR_SPREADS = 3.5
# One strong direction left over spreads the logarithms widely, so the limit needs a ceiling.
_SURELY_FAR = 10.0
# Within the span of the components, a curve is unusual beyond this many median distances.
_FAR_SCORES = 3.5
# Above this leverage among the scores, a curve has a component to itself.
_OWNING_LEVERAGE = 0.9
_PEELS = 12

# In scales: errors that are surely sound, suspect and gross.
_SOUND = 2.5
_SUSPECT = 3.0
_GROSS = 4.5
# Between these shares of suspect rows, the limit falls from gross to suspect.
_MANY_SUSPECTS = (0.15, 0.25)
# How much wider the limit gets towards the ends of the range, where a linear model is at its worst.
_LENIENCY = 2.5
_ROUNDS = 6

# A rejected row is offered again if its leverage is this many medians.
_HIGH_LEVERAGE = 2.25
# What readmitted rows may cost the sound ones: for nothing, and for a wider range of y.
_FREE_COST = 1.15
_HIGHEST_COST = 2.5


def final_loss() -> Loss:
    """The loss for the rows that pass the screen."""
    return huber(_FINAL_K)


def screen(layout: Layout, data: Data) -> Mask:
    """The rows without a gross fault in their curve or their response."""
    rows, samples = np.unique(first_copies(data), return_inverse=True)
    data, columns = data.take(rows) if len(rows) < len(data) else data, Columns(layout)
    # With few rows for each component, sound rows cannot be predicted from the others.
    most = len(data) // (_ROWS_PER_COMPONENT * len(columns.ncomps))
    return _Screen(_at_most(columns, most), data, data.y, len(columns)).run()[samples]


def _at_most(columns: Columns, most: int) -> Columns:
    ncomps = {j: max(min(ncomp, int(most)), 1) for j, ncomp in enumerate(columns.ncomps)}
    return Columns(columns.layout.with_ncomp(ncomps))


@dataclass(frozen=True)
class _Screen:
    columns: Columns
    data: Data
    y: Array
    ncoefficients: int  # of the final fit

    def run(self) -> Mask:
        everything = np.ones(len(self.y), dtype=bool)
        if not self.suffices(everything):
            return everything
        usual = self.usual_curves()
        sound = self.sound_responses(usual)
        strict = self.settle(sound, usual)

        # Rows that the strict fit cannot judge fairly are offered again as a group.
        remote = strict.leverage > _HIGH_LEVERAGE * median(strict.leverage)
        best, least = strict, 1.0
        for allowed in self.admissible_curves(usual):
            offered = allowed & ~strict.used & (remote | ~usual)
            if offered.any():
                wide = self.settle(strict.used | offered, allowed)
                ours, theirs = (np.linalg.norm(each.errors[wide.used]) for each in (wide, strict))
                if ours < least * theirs and self.costs_little(wide, strict, sound):
                    best, least = wide, float(ours / theirs)
        return best.used

    def costs_little(self, wide: HeldOutErrors, strict: HeldOutErrors, sound: Mask) -> bool:
        """Whether the sound rows lose no more than the wider range of y is worth."""
        cost = wide.scale(wide.errors, sound) / strict.scale(strict.errors, sound)
        widening = self.y[wide.used].std() / max(self.y[strict.used].std(), 1e-300)
        return bool(cost < min(_FREE_COST * max(widening, 1), _HIGHEST_COST))

    def components(self, used: Mask) -> Components:
        return Components(self.columns, self.data, used)

    def suffices(self, used: Mask) -> bool:
        """Whether these rows are most of the data, and leave the final fit an error to estimate."""
        return bool(used.sum() > max(len(self.y) / 2, self.ncoefficients + 1))

    def usual_curves(self) -> Mask:
        """Those near the components of the core: the curves nearest to the spherical ones."""
        everything = np.ones(len(self.y), dtype=bool)
        spherical = Components(self.columns, self.data, everything, "spherical")
        within = [distances for distances, _ in spherical.score_distances]
        outlyingness = np.max([*within, *spherical.distances], axis=0)
        limit = np.quantile(outlyingness, _CORE_SHARE, method="higher")
        core = self.components(outlyingness <= limit * (1 + 1e-9))
        usual = ~_are_far(core)
        for distances, cutoff in core.score_distances:
            usual &= distances <= max(_FAR_SCORES, cutoff)
        return usual if self.suffices(usual) else everything

    def admissible_curves(self, usual: Mask) -> Iterator[Mask]:
        """All but the curves with a component to themselves; then those that others explain."""
        used = np.ones(len(usual), dtype=bool)
        if usual.all():
            yield used
            return
        components, offered = self.components(used), None
        for is_alone in (_own_a_component, _are_unexplained):
            for _ in range(_PEELS):
                if not (alone := used & ~usual & is_alone(components)).any():
                    break
                used = used & ~alone
                components = self.components(used)
            if offered is not used:
                offered = used
                yield used | ~_are_far(components)

    def sound_responses(self, usual: Mask) -> Mask:
        """The usual curves that a high-breakdown fit predicts well."""
        # Idle components help a crowd of bad rows to pass for sound, so fewer are tried too.
        widest, starts = max(self.columns.ncomps), [self.columns]
        while widest >= _FEW_COMPONENTS and usual.sum() < _AMPLE_ROWS * widest:
            widest //= 2
            starts.append(_at_most(self.columns, widest))
        found = min(
            (HeldOutErrors(Components(c, self.data, usual), MM()) for c in starts),
            key=lambda errors: float(median(np.abs(errors.errors[usual]))),
        )
        sizes = np.abs(found.studentised)
        sound = usual & (sizes <= _SOUND * found.start_scale)
        for _ in range(2):
            sound = usual & (sizes <= _SOUND * found.scale(sizes, sound))
        return sound if self.suffices(sound) else usual

    def settle(self, used: Mask, allowed: Mask) -> HeldOutErrors:
        """Learn from `used`, keep the `allowed` rows without gross errors, and repeat."""
        tried = []
        for _ in range(_ROUNDS):
            found = HeldOutErrors(self.components(used), huber())
            tried.append(used)
            sizes = np.abs(found.studentised) / found.scale(found.studentised, used)
            sizes /= self.leniency(found)
            suspects = np.mean(sizes[allowed] > _SUSPECT)
            limit = np.interp(suspects, _MANY_SUSPECTS, [_GROSS, _SUSPECT])
            limit *= small_sample_slack(used.sum() - len(self.columns))
            used = allowed & ((sizes <= limit) | found.unforeseen)
            if not self.suffices(used) or any(np.array_equal(used, rows) for rows in tried):
                break
        return found

    def leniency(self, found: HeldOutErrors) -> Array:
        """How many spreads of y both the response and its prediction lie to one side, from 1."""
        observed = self.y - median(self.y[found.used])
        predicted = observed - found.errors
        both = np.minimum(np.abs(observed), predicted * np.sign(observed))
        spread = float(tau_scale(observed[found.used]))
        return np.clip(both / spread, 1, _LENIENCY) if spread else np.ones(len(both))


def _are_far(components: Components) -> Mask:
    """The lower half of the distances sets their spread, since no bad curve is there."""
    logs = np.log(components.held_out_distances)
    spreads = mad_about_zero(np.sort(logs)[:, : (logs.shape[1] + 1) // 2])
    limits = np.clip(_FAR_SPREADS * spreads, np.log(_FAR_MEDIANS), np.log(_SURELY_FAR))
    return np.asarray((logs > limits[:, None]).any(axis=0))


def _own_a_component(components: Components) -> Mask:
    owners = np.zeros(len(components.used), dtype=bool)
    for scores in components.scores:
        owners[components.used] |= score_leverage(scores[components.used]) > _OWNING_LEVERAGE
    return owners


def _are_unexplained(components: Components) -> Mask:
    return np.asarray((components.held_out_distances > _FAR_MEDIANS).any(axis=0))
