"""Opening a saved fit."""

import os
from pathlib import Path
from typing import Any

from fregre.archive import container
from fregre.archive.saving import restore_calibration
from fregre.archive.summary import StoredSummary
from fregre.archive.training import StoredTraining
from fregre.core.deferred import later
from fregre.design.states import NewerFileError, State, known
from fregre.methods.registry import METHODS
from fregre.results.fit import Fit, TransferredFit
from fregre.results.fits import Fits
from fregre.results.transferred import restore_standards


def load(path: str | os.PathLike[str]) -> Any:
    """Open a fit that `Fit.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Fit or Fits
        The kind that was saved, with the same predictions, intervals, flags and printouts.

    Raises
    ------
    ValueError
        If the file is not a saved fit, is damaged or too large, or needs a later release.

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
            content = container.read(file)
            if responses := content.get("responses"):
                return Fits({str(each["name"]): _restore(each) for each in responses})
            return _restore(content)
        except NewerFileError as error:
            raise ValueError(
                f"{path} needs a newer fregre: it has {error}. Upgrade fregre to open it."
            ) from None
        # A damaged file can make zipfile, json, NumPy or a constructor raise almost anything.
        except Exception as error:
            cause = f"{error}" if type(error) is ValueError else f"{type(error).__name__}: {error}"
            raise ValueError(
                f"{path} is not an intact file of Fit.save: {cause.rstrip('.'):.300}."
            ) from error


def _restore(content: State) -> Fit:
    calibration = restore_calibration(content["calibration"])
    if "standards" in content:
        return TransferredFit(calibration, restore_standards(content["standards"], calibration))
    method = known(METHODS, calibration.method, "method")
    result = method.result_for(calibration.classes)
    if "record" in content:
        stored = StoredSummary(content["record"])
        result = TransferredFit if "transfer_method" in stored.figures else result
        return result(calibration, stored=stored)
    # Prediction needs none of this, so it is rebuilt only when a result asks for it.
    training = StoredTraining.read(content["training"], calibration)
    analysis = later(training.analysis, result._analysis_type, method)
    return result(calibration, analysis)
