"""The data sets of the accuracy benchmark, and the ways to contaminate their training rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

Generator = np.random.Generator


@dataclass(frozen=True)
class DataSet:
    name: str
    curves: np.ndarray
    y: np.ndarray
    n_train: int
    ncomp: int
    tuning: bool  # whether the constants of fregre_robust were chosen on it
    core: bool = True  # whether it is in the headline table
    untestable: tuple[int, ...] = ()  # rows known to be wrong, which are never tested on

    def split(self, generator: Generator) -> tuple[np.ndarray, np.ndarray]:
        order = generator.permutation(len(self.y))
        return order[: self.n_train], np.setdiff1d(order[self.n_train :], self.untestable)


def _read(path: Path, response: str, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(path)[rows]
    grid = [name for name in table if name[0].isdigit()]
    table = table[[response, *grid]].dropna()
    return table[grid].to_numpy(float), table[response].to_numpy(float)


def bands(n: int, generator: Generator, noise: float = 0.3) -> tuple[np.ndarray, np.ndarray]:
    """Five overlapping absorption bands with normal heights, and white noise."""
    t = np.linspace(0, 1, 100)
    shapes = np.exp(-0.5 * ((t - np.linspace(0.15, 0.85, 5)[:, None]) / 0.07) ** 2)
    heights = generator.normal(size=(n, 5)) * [1, 0.8, 0.6, 0.5, 0.4]
    curves = 1 + heights @ shapes + 0.02 * generator.normal(size=(n, 100))
    return curves, heights @ [2, -1.5, 1, 0, 2] + noise * generator.normal(size=n)


def brownian(n: int, generator: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rough curves, whose variance is spread over many components."""
    curves = generator.normal(size=(n, 100)).cumsum(axis=1) / 10
    slope = np.sin(np.linspace(0, 3 * np.pi, 100)) / 10
    return curves, curves @ slope + 0.25 * generator.normal(size=n)


def mixtures(
    n: int, generator: Generator, constituents: int, bend: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Spectra of mixtures, from which the first share follows to about 1% of its spread.

    With `bend`, the absorbance is not quite linear in the shares.
    """
    t = np.linspace(0, 1, 200)
    places, widths = generator.uniform([0, 0.03], [1, 0.12], (constituents, 4, 2)).T
    pure = np.exp(-0.5 * ((t - places[..., None]) / widths[..., None]) ** 2).sum(axis=0)
    shares = generator.dirichlet(np.full(constituents, 1.5), n)
    curves = shares @ pure
    curves += 0.05 * generator.normal(size=(n, 2)) @ [t**0, t] - bend * curves**2
    y = 100 * shares[:, 0] + 0.15 * generator.normal(size=n)
    return curves + 0.001 * generator.normal(size=curves.shape), y


def data_sets(folder: Path) -> Iterator[DataSet]:
    for response in ("fat", "moisture", "protein"):
        data, fat = _read(folder / "tecator.csv", response, slice(215)), response == "fat"
        yield DataSet(
            f"Tecator {response}", *data, 150, 10, tuning=response != "moisture", core=fat
        )
    for response in ("fat", "sucrose", "dry_flour", "water"):
        data, tuning = _read(folder / "cookie.csv", response), response in ("fat", "sucrose")
        yield DataSet(f"cookie {response}", *data, 40, 6, tuning, untestable=(22, 60))
    for response in ("Na2O", "CaO", "K2O", "SiO2", "MgO", "PbO"):
        data, core = _read(folder / "glass.csv", response), response in ("Na2O", "CaO")
        yield DataSet(f"glass {response}", *data, 120, 8, response in ("Na2O", "PbO"), core)
    yield DataSet("simulated bands", *bands(600, np.random.default_rng(0)), 100, 5, tuning=True)
    noisy = bands(600, np.random.default_rng(0), noise=1.5)
    yield DataSet("noisy bands", *noisy, 100, 5, tuning=True, core=False)
    yield DataSet("Brownian", *brownian(600, np.random.default_rng(0)), 100, 5, False, False)
    for tract in ("cca", "rcst"):
        data = _read(folder / f"dti_{tract}.csv", "pasat")
        yield DataSet(f"DTI {tract}", *data, 2 * len(data[1]) // 3, 5, False, False)


# Each takes training curves and responses, contaminates some in place and returns their rows.
Contamination = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]


def _some(share: float, n: int, generator: Generator) -> np.ndarray:
    return generator.choice(n, round(share * n), replace=False)


def clean(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    return np.empty(0, dtype=int)


def raised_responses(
    curves: np.ndarray, y: np.ndarray, generator: Generator, share: float = 0.15
) -> np.ndarray:
    rows = _some(share, len(y), generator)
    y[rows] += generator.uniform(2, 5, len(rows)) * y.std()
    return rows


def false_peaks(
    curves: np.ndarray, y: np.ndarray, generator: Generator, shared: bool = False
) -> np.ndarray:
    """Peaks 1% of the grid wide, 2 to 5 times the curves' pooled standard deviation high."""
    rows = _some(0.1, len(y), generator)
    places = generator.uniform(0.05, 0.95, (1 if shared else len(rows), 1))
    peaks = np.exp(-0.5 * ((np.linspace(0, 1, curves.shape[1]) - places) / 0.01) ** 2)
    heights = generator.uniform(2, 5, (len(rows), 1)) * np.sqrt(curves.var(axis=0).mean())
    curves[rows] += heights * peaks
    return rows


def shared_peak(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    return false_peaks(curves, y, generator, shared=True)


def stretched_curves(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    rows, mean = _some(0.1, len(y), generator), curves.mean(axis=0)
    curves[rows] = mean + generator.uniform(3, 5, (len(rows), 1)) * (curves[rows] - mean)
    return rows


def bad_leverage(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    """15% of curves look like those of a response 5 to 7 standard deviations higher."""
    rows = _some(0.15, len(y), generator)
    direction = (y - y.mean()) @ curves / (len(y) * y.std())
    curves[rows] += generator.uniform(5, 7, (len(rows), 1)) * direction
    return rows


def many_responses(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    return raised_responses(curves, y, generator, share=0.3)


def responses_and_peaks(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    return np.union1d(raised_responses(curves, y, generator), false_peaks(curves, y, generator))


CONTAMINATIONS: dict[str, Contamination] = {
    "clean": clean,
    "responses": raised_responses,
    "peaks": false_peaks,
    "stretched": stretched_curves,
}
FURTHER_CONTAMINATIONS: dict[str, Contamination] = {
    "30% raised responses": many_responses,
    "responses and peaks": responses_and_peaks,
    "shared peak": shared_peak,
    "bad leverage": bad_leverage,
}
