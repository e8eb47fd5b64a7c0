"""The data sets that ship with the package."""

from importlib.resources import files

import pandas as pd

from fregre.curves import FData, fdata

_GRID_POINTS = 100


def load_nir() -> FData:
    """The simulated near-infrared spectra of the fdars vignette on robust regression.

    Returns
    -------
    FData
        200 curves at 100 wavelengths from 900 to 1700 nm. `metadata` holds the true response
        ``y_clean``, the contaminated ``y_contam``, and the 0/1 columns ``outlier`` and ``train``.

    Examples
    --------
    >>> from fregre.datasets import load_nir
    >>> nir = load_nir()
    >>> nir.shape, list(nir.metadata)
    ((200, 100), ['y_clean', 'y_contam', 'outlier', 'train'])
    """
    return _load("nir.csv", "Simulated NIR spectra")


def load_tecator() -> FData:
    """Near-infrared spectra of minced meat, recorded on a Tecator Infratec Food and Feed Analyzer.

    The usual split trains on ``[:172]`` and tests on ``[172:215]``; the last 25 samples test
    extrapolation. The data come from Tecator AB (Borggaard and Thodberg, 1992). Their terms are in
    TECATOR_PERMISSION.txt beside this module: a publication must name the instrument and company.

    Returns
    -------
    FData
        240 curves at 100 wavelengths from 850 to 1050 nm. `metadata` holds ``sample`` (from 1),
        ``set``, and the percentages of ``moisture``, ``fat`` and ``protein``.

    Examples
    --------
    >>> from fregre.datasets import load_tecator
    >>> meat = load_tecator()
    >>> meat[:172].shape, float(meat.metadata["fat"][0])
    ((172, 100), 22.5)
    """
    return _load("tecator.csv", "Tecator meat spectra")


def _load(file_name: str, title: str) -> FData:
    with files("fregre.datasets").joinpath(file_name).open("rb") as file:
        table = pd.read_csv(file)
    spectra = table.iloc[:, -_GRID_POINTS:]
    return fdata(
        spectra.to_numpy(),
        argvals=spectra.columns.astype(float),
        names={"main": title, "xlab": "Wavelength (nm)", "ylab": "Absorbance"},
        metadata=table.iloc[:, :-_GRID_POINTS],
    )
