"""A file back to a fit."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fregre.api.methods import make_method
from fregre.api.neighbours import neighbours_method
from fregre.api.ridge import ridge_method
from fregre.archive import container
from fregre.archive.calibration import restore_calibration
from fregre.archive.record import Recorded, RecordedLinear
from fregre.archive.training import restore_settings, restore_trained, restore_transferred
from fregre.design.states import NewerFileError, State, known
from fregre.results.auto.fit import FregreAuto
from fregre.results.fit import Fit, TransferredFit
from fregre.results.plain_fits import FregreBasis, FregreNP
from fregre.results.regression import FregreRobust


def _ridge(name: str, **settings: Any) -> Any:
    nbasis = settings["nbasis"]
    return ridge_method(settings["lambda_"], nbasis, nbasis and settings["type"])


def _neighbours(name: str, **settings: Any) -> Any:
    return neighbours_method(**{k: settings[k] for k in ("h", "knn", "type_s", "ker", "h_scalar")})


# For each kind in `archive.kinds.MODELS`: what users get, and its method from name and settings.
_FITS: dict[str, tuple[type[Fit], Callable[..., Any]]] = {
    "linear": (FregreRobust, make_method),
    "kernel average": (FregreAuto, make_method),
    "ridge": (FregreBasis, _ridge),
    "neighbours": (FregreNP, _neighbours),
    "transferred": (TransferredFit, make_method),
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a fit that `Fit.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Fit
        Of the kind that was saved. It predicts, bounds, screens and prints as the original did.

    Raises
    ------
    ValueError
        If the file is no saved fit, is damaged or too large, or needs a later release.

    Examples
    --------
    >>> import tempfile
    >>> from fregre import datasets, fregre_lm, load
    >>> meat = datasets.load_tecator()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fregre_lm("fat ~ fpc(spectra, 15)", meat).save(f"{folder}/fat.fregre")
    ...     load(f"{folder}/fat.fregre").nobs
    240
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            return _restore(container.read(file))
        except NewerFileError as error:
            raise ValueError(
                f"{path} needs a newer fregre: it has {error}. Upgrade fregre to open it."
            ) from None
        # A damaged file can make zipfile, json, NumPy or a constructor raise almost anything.
        except Exception as error:
            cause = f"{error}" if type(error) is ValueError else f"{type(error).__name__}: {error}"
            raise ValueError(
                f"{path} is not a sound file of Fit.save: {cause.rstrip('.'):.300}."
            ) from error


def _restore(content: State) -> Fit:
    calibration = restore_calibration(content["calibration"])
    cls, method = known(_FITS, content["calibration"]["model"]["kind"], "kind")
    if "record" in content:
        recorded = RecordedLinear if cls is FregreRobust else Recorded
        fit = cls(recorded(calibration, content["record"]))
        fit._printer = fit._trained
        return fit
    if cls is TransferredFit:
        return cls(restore_transferred(content["standards"], calibration))
    recipe = method(calibration.method, **restore_settings(content["training"]))
    return cls(restore_trained(content["training"], calibration, recipe))
