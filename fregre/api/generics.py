"""R's generic functions, for scripts that call them instead of methods."""

from typing import Any


def predict(fit: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Predict from a fit: the same as ``fit.predict(...)``.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm, predict
    >>> nir = datasets.load_nir()
    >>> len(predict(fregre_lm(nir, nir.metadata["y_clean"]), nir[:3]))
    3
    """
    return _method(fit, "predict")(*args, **kwargs)


def summary(x: Any, /) -> Any:
    """Summarise a fit or curves: the same as ``x.summary()``.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm, summary
    >>> nir = datasets.load_nir()
    >>> summary(fregre_lm(nir, nir.metadata["y_clean"])).call
    'fregre_lm(curves, y_clean, ncomp=15)'
    """
    return _method(x, "summary")()


def plot(x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Draw curves, a fit or any other result: the same as ``x.plot(...)``.

    Examples
    --------
    >>> from fregre import datasets, plot
    >>> plot(datasets.load_nir(), xlab="nm").get_xlabel()
    'nm'
    """
    return _method(x, "plot")(*args, **kwargs)


def _method(x: Any, name: str) -> Any:
    if not hasattr(x, name):
        raise TypeError(f"{name}() needs a fregre object that has it; got {type(x).__name__}.")
    return getattr(x, name)
