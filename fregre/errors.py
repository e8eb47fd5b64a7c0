"""Warnings and exceptions. Other bad input raises a plain ValueError or TypeError."""

import importlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType, ModuleType

__all__ = [
    "AmbiguousOutliersWarning",
    "CalibrationWarning",
    "ConvergenceWarning",
    "ExtrapolationWarning",
    "FregreWarning",
    "RankError",
    "RareLevelWarning",
    "RefitWarning",
]

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_subject = ContextVar("subject of messages", default="")


class RankError(ValueError):
    """The data cannot determine all the coefficients of the model."""


class FregreWarning(UserWarning):
    """A result can be used but should be checked. All of fregre's warnings derive from this."""


class AmbiguousOutliersWarning(FregreWarning):
    """A robust fit cannot tell which of two large sets of rows is the regular one."""


class ConvergenceWarning(FregreWarning):
    """A solver reached its limit of iterations before it converged."""


class RefitWarning(FregreWarning):
    """Some folds or bootstrap samples could not be fitted and were left out."""


class CalibrationWarning(FregreWarning):
    """The calibration rows cannot give a conformal interval its promised coverage."""


class ExtrapolationWarning(FregreWarning):
    """A prediction lies beyond the training responses by more than their whole range."""


class RareLevelWarning(FregreWarning):
    """A factor level has too few rows to tell its outliers from its regular samples."""


def callers_frame() -> tuple[FrameType, int]:
    """The frame of the user's line that led here, and how many frames up it lies."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(message: str, category: type[FregreWarning]) -> None:
    """Warn at the user's line, however deep inside the package the cause was found."""
    warnings.warn(_subject.get() + message, category, stacklevel=callers_frame()[1])


@contextmanager
def about_response(name: str) -> Iterator[None]:
    """Make warnings and errors say which of several responses they are about."""
    token = _subject.set(f"Response {name!r}: ")
    try:
        yield
    except (TypeError, ValueError) as error:
        if len(error.args) == 1:
            error.args = (f"{_subject.get()}{error}",)
        raise
    finally:
        _subject.reset(token)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which comes with fregre's '{extra}' extra. "
            f'In the fregre folder, run: pip install ".[{extra}]"'
        ) from error


class NoDataError(ValueError, AttributeError):
    """A result needs training rows that the fit lacks. To `hasattr`, the fit does not have it."""
