"""Reporting the refits that failed."""

from fregre.errors import RefitWarning, warn


def warn_of_failures(failed: int, total: int, what: str) -> None:
    """Say how many of `total` folds or replicates were left out, if any were."""
    if failed:
        warn(
            f"{failed} of {total} {what} could not be fitted and were left out. Their rows were "
            "too few or too alike for the model; fewer components or rare levels often help.",
            RefitWarning,
        )
