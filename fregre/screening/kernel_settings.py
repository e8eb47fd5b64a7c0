"""The constants of the kernel screen. docs/methods/auto.md gives the steps and their reasons."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KernelScreenSettings:
    # With fewer rows, none can be told to be an outlier.
    fewest_rows: int = 12
    # With fewer groups, no whole group can, and so rows are held out one by one.
    fewest_groups: int = 20
    # A curve is wild this many times as far from the median as nine in ten. So is a covariate, and
    # a response this many times as far as three in four.
    wild_curve: float = 100.0
    wild_number: float = 30.0
    # A curve's distance counts this many directions in full, or at most one for every four rows.
    directions: int = 20
    # Errors below this share of the response's spread are not told apart.
    error_floor: float = 1e-4

    # The shares of the worst rows that the trimmed start leaves out, in turn.
    trims: tuple[float, ...] = (0.1, 0.2)
    # The one-sided start keeps this share of the rows, on the short side of the errors.
    one_sided_share: float = 0.6
    # It then chooses them again after a refit, and from this many rows on it keeps only half.
    halved_rows: int = 40
    # It is tried if the errors' kurtosis less their squared skewness is below `two_sets`, or if
    # they hold `unexplained` of the variance of y.
    two_sets: float = 2.3
    unexplained: float = 0.25
    # Unless it finds a cluster with a `large_share` of the rows, it must gain `tail_gain` in log
    # likelihood for each row of the data.
    large_share: float = 0.15
    tail_gain: float = 0.25
    # If it loses with errors under this share of the winner's, the result is ambiguous.
    disputed: float = 0.3
    # Models fit any rows better once the worst are gone, so k rows set aside cost this times √k.
    optimism: float = 2.0
    # The most refits from one start. They end once no more than a share `settled` of rows change.
    rounds: int = 5
    settled: float = 0.005
    # The models always learn from at least this share of the samples.
    least_kept: float = 0.45
    # A response within this many standard deviations of its prediction is never an outlier.
    least_misfit: float = 3.0

    # Bad leverage points are sought among this share of the highest or the lowest predictions.
    # Their predictions and their errors both lie this many standard deviations out.
    leverage_share: float = 0.25
    leverage_limit: float = 3.0

    # No row returns whose distance, or whose error, is this many times the usual one.
    absurd: float = 20.0
    # Unusual curves are rare if they are at most this many samples, or this share of them.
    rare_count: int = 3
    rare_share: float = 0.01
    # Of more, a curve is alone if it lies this many times the median distance from all others.
    alone: float = 6.0
    # The factors by which rare curves, and a larger set, may raise the others' squared error.
    rare_harm: float = 1.25
    harm: float = 1.1

    # Degrees of freedom of Student's t, for the errors and log distances of regular rows.
    df: int = 5
    # Errors in the response have this many standard deviations of the response.
    outlier_spread: float = 3.0
    # That spread counts as much as this many rows that were set aside.
    prior_rows: float = 5.0
    # Bad curves lie from about this many times the median distance outwards.
    far: float = 2.0
    # The least spread of log distances.
    least_scatter: float = 0.05
    # The least share of each kind of fault.
    rarest: float = 0.002
    # In the long tail of a skewed response, models fall short by a share of the way out. These are
    # the shares to try, and the log likelihood that one of them must gain.
    shortfalls: tuple[float, ...] = (0, 0.1, 0.2, 0.4, 0.8)
    shortfall_cost: float = 3.0
    em_passes: int = 20
