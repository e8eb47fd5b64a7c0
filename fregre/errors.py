"""Warnings and exceptions. Other bad input raises a plain ValueError or TypeError."""

import importlib
import sys
import warnings
from pathlib import Path
from types import ModuleType

__all__ = [
    "CalibrationWarning",
    "ConvergenceWarning",
    "FregreWarning",
    "RankError",
    "RareLevelWarning",
    "RefitWarning",
]

_PACKAGE_FOLDER = str(Path(__file__).parent)


class RankError(ValueError):
    """The rows at hand cannot identify the model that was asked for."""


class FregreWarning(UserWarning):
    """A result is usable but doubtful. Every warning of the package derives from this one."""


class ConvergenceWarning(FregreWarning):
    """A solver reached its limit of passes."""


class RefitWarning(FregreWarning):
    """Some folds or replicates could not be fitted and were left out."""


class CalibrationWarning(FregreWarning):
    """The calibration rows cannot give a conformal interval its promised coverage."""


class RareLevelWarning(FregreWarning):
    """A factor level has too few rows to tell its good ones from its bad ones."""


def warn(message: str, category: type[FregreWarning]) -> None:
    """Warn at the user's line, however deep inside the package the cause was found."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which comes with fregre's '{extra}' extra. "
            f'In the fregre folder, run: pip install ".[{extra}]"'
        ) from error
