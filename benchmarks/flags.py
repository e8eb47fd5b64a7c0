"""Whether flags protect predictions from a band that is added where the model looks.

    python benchmarks/flags.py DATA_FOLDER [--fits pls auto] [--tasks main more]

For the first split of each task, a Gaussian band is added to the test curves at the place where it
moves the predictions most, at the height that moves them by twice the half-width of the 95%
prediction interval. The table gives the share of undisturbed test samples that are flagged, and for
three widths of band the share of disturbed ones that are neither flagged nor covered.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from calibrations import Split, Task, arguments, tasks

import fregre

FITS = {
    "pls": fregre.fregre_pls,
    "auto": partial(fregre.fregre_auto, progress=False),
    "lm": partial(fregre.fregre_lm, ncomp="cv"),
    "robust pls": partial(fregre.fregre_robust, basis="pls", progress=False),
    "smooth": partial(fregre.fregre_lm, basis="smooth"),
}
# The standard deviations of the bands, as shares of the number of grid points.
WIDTHS = {"narrow": 1 / 175, "middling": 1 / 60, "wide": 1 / 25}
MOST_TEST_ROWS, PLACES = 200, 100


def disturbances(fit, curves: np.ndarray, width: float) -> Iterator[np.ndarray]:
    """A band of either sign, unless no height moves the predictions far enough."""
    some, points = curves[:: max(len(curves) // 10, 1)], np.arange(curves.shape[1])
    limits = fit.predict(some, interval="prediction")
    wanted = np.median(limits["upr"] - limits["lwr"])

    def moved(band: np.ndarray) -> float:
        return float(np.median(np.abs(fit.predict(some + band) - limits["fit"].to_numpy())))

    places = np.unique(np.linspace(0, points[-1], PLACES).round())
    bands = np.exp(-0.5 * ((points - places[:, None]) / max(width * len(points), 0.5)) ** 2)
    small = 1e-4 * curves.std(axis=0).mean()
    band = small * max(bands, key=lambda band: moved(100 * small * band))
    for sign in (1, -1):
        heights = (sign * 2.0**power for power in range(24))
        if high := next((each for each in heights if moved(each * band) >= wanted), None):
            heights = high * np.linspace(0.5, 1, 11)
            yield band * next(each for each in heights if moved(each * band) >= wanted)


def unprotected(fit, curves: np.ndarray, y: np.ndarray) -> float:
    table = fregre.augment(fit, curves)
    return float(np.mean(~table["flagged"] & ((y < table["lwr"]) | (y > table["upr"]))))


def test_rows(split: Split) -> tuple[np.ndarray, np.ndarray]:
    step = -(-len(split.test_y) // MOST_TEST_ROWS)
    return split.test_curves[::step], split.test_y[::step]


def fitted(name: str, task: Task, split: Split):
    return FITS[name](fregre.fdata(split.curves, task.grid), split.y, groups=split.groups)


def measure(name: str, task: Task) -> dict[str, float]:
    split = next(task.splits())
    fit, (curves, y) = fitted(name, task, split), test_rows(split)
    row = {"flagged": fit.outliers(split.test_curves)["flagged"].mean()}
    for label, width in WIDTHS.items():
        shares = [unprotected(fit, curves + band, y) for band in disturbances(fit, curves, width)]
        row[label] = np.mean(shares) if shares else np.nan
    return row


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--fits", nargs="+", choices=list(FITS), default=["pls", "auto"])
    given = parser.parse_args()
    warnings.simplefilter("ignore", fregre.FregreWarning)
    for name in given.fits:
        rows = {task.name: measure(name, task) for task in tasks(given.folder, given.tasks)}
        table = pd.DataFrame(rows).T
        print(name, pd.concat([table, table.agg(["mean", "max"])]).round(3).to_string(), sep="\n")
