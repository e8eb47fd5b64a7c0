"""The constants of the screen of `fregre_robust`. docs/methods/robust.md explains the steps."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LinearScreenSettings:
    """One set of constants serves all data. A scale is the robust scale of held-out errors."""

    # With fewer rows than this, no row can be shown to be an outlier.
    fewest_rows: int = 6
    # More rows than this are screened in blocks, which bounds the memory.
    block_rows: int = 5000
    folds: int = 10
    # A group with more than this share of the rows is a kind of sample, such as a batch.
    batch_share: float = 0.05
    # The fit warns if it sets aside this share of the rows.
    ambiguous_share: float = 0.4

    # Distances of curves, in median distances. This many directions count in full.
    strong_directions: int = 10
    core_share: float = 0.75
    unusual: float = 2.5  # from the core
    isolated: float = 3.0  # from all other curves
    glitch: float = 15.0  # from all other curves; such a curve is never kept

    # The screening models.
    most_components: int = 40
    rows_per_column: int = 3
    rounds: int = 12

    # A cluster of shifted responses. The starts leave these shares of the rows regular, in turn.
    cluster_starts: tuple[float, ...] = (0.85, 0.7, 0.6, 0.5)
    least_cluster_share: float = 0.1
    least_shift_in_sd: float = 2.5  # of the regular responses
    least_shift_in_scales: float = 4.0
    clear_shift_in_scales: float = 15.0  # suffices, however small it is beside the sd of y
    least_shift_if_unusual: float = 8.0  # in standard errors, for an unusual curve to join it
    rare_kind_level: float = 0.01  # of the test that too many unusual curves would join it
    # The gain in log-likelihood that a cluster needs: a constant, and so much for each sample,
    # which is about what a mixture gains on uniform or exponential errors without any cluster.
    least_gain: float = 3.0
    least_gain_per_sample: float = 0.2
    # If the curves predict who is in the cluster with this gain, it is a real kind of sample.
    membership_gain: float = 10.0

    # The start keeps these shares of the core in turn. Least trimmed squares replaces it if its
    # errors are below `far_better` times as large.
    trims: tuple[float, ...] = (0.9, 0.8, 0.7, 0.6)
    far_better: float = 0.5
    # In scales, a row enters a set with an error within the first and leaves beyond the second.
    # The widest set uses the third, since Huber's loss is robust to a few such errors.
    enters: float = 3.0
    leaves: float = 4.5
    leaves_widest: float = 7.0
    # The limits widen by up to this factor at the ends of the range, where linear models fit worst.
    widening: float = 2.5
    # Outliers mask each other in a set whose scale is over this many times the strict set's.
    masked: float = 1.5

    # What a wider set may add to the mean squared error, in squared scales. The first applies if
    # it holds unusual curves and the model has too few components for all of the signal.
    margin_few_components: float = 0.05
    margin: float = 0.5
    # What it may add to the mean squared error of the strict set's rows, as a share of the variance
    # of y. It may add half as much if over `many_unusual` of all rows are unusual curves in it.
    harm: float = 0.1
    many_unusual: float = 0.05
    # The selection optimism of the strict set, in squared scales for each sample that it dropped.
    optimism: float = 6.25
    optimism_samples: int = 4


SETTINGS = LinearScreenSettings()
