"""Choosing the number of components, by cross-validation or by an information criterion."""

from dataclasses import replace
from typing import Any

import numpy as np

from fregre.api.calls import fit_read_call, read_call
from fregre.arguments import one_of, whole_number
from fregre.core.learner import Candidates
from fregre.design.data import Call
from fregre.methods.linear.selection import (
    FregreCV,
    NcompSelection,
    cross_validation_of,
    information_criteria,
)
from fregre.methods.registry import make_method
from fregre.results.search import values_to_try

# R searches this far by default.
R_MAX_NCOMP = 15


def fregre_cv(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    k_range: Any = None,
    nfold: int = 10,
    *,
    method: str = "huber",
    groups: Any = None,
    weights: Any = None,
    data: Any = None,
    seed: int | None = None,
    standard_errors: float = 1.0,
    progress: bool = True,
    **options: Any,
) -> FregreCV:
    """Cross-validate the number of components: the errors from which ``ncomp="cv"`` chooses.

    Preprocessing and components are learned again in each fold. Least squares is scored by its
    mean squared error. A robust fit should not follow the outliers, so it is scored without them.
    They are the samples that its screen sets aside, or that every good model misses by more than
    four robust standard deviations. A smooth term has no components, so it gets one error, listed
    under k = 0.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, groups, weights, progress
        As for `fregre_lm`. In a formula, the terms without a number of components are searched.
    k_range : sequence of int, optional
        Every number from its least to its greatest is tried, as far as the data allow. By
        default 1 to 20, and further, up to 200, as long as a later component can help.
    nfold : int
        The number of folds; fewer if there are fewer rows or groups.
    method : {"lm", "l1", "huber", "quantile", "m", "mm", "robust", "pls", "glm"}
        The fit, named without ``fregre_``.
    seed : int, optional
        Another seed gives other folds. Without one, every run gives the same answer.
    standard_errors : float
        The search takes the fewest components whose error is within this many paired standard
        errors of the least error. A standard error counts for at most a tenth of the least error.
        0 takes the number with the least error.
    **options
        For the fit, such as `k`, `tau`, `norm` or `fpca`.

    Returns
    -------
    FregreCV

    Examples
    --------
    >>> from fregre import datasets, fregre_cv
    >>> meat = datasets.load_tecator()
    >>> fregre_cv(meat, meat.metadata["fat"]).optimal_k > 10
    True
    """
    fitting = make_method(method, **options)
    if not fitting.has_components:
        raise ValueError(
            f"method={fitting.name!r} has no number of components to choose. For its error out "
            "of sample, call validate() on its fit, or name it in fregre_compare."
        )
    inputs = {"fdataobj": fdataobj, "y": y, "scalar_covariates": scalar_covariates, "ncomp": "cv"}
    inputs |= {"data": data, "groups": groups, "weights": weights}
    call = read_call(fitting, **inputs)
    _require_open_term(call)
    limits, nfold = range_limits("k_range", k_range), whole_number("nfold", nfold, 2)
    search: Any = {"k_range": limits, "nfold": nfold, "seed": seed, "progress": progress}
    search["standard_errors"] = values_to_try("standard_errors", standard_errors, True).item()
    return cross_validation_of(fit_read_call(fitting, call, inputs, **search), nfold, seed)


def fregre_lm_cv(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    k_range: Any = None,
    nfold: int = 10,
    **options: Any,
) -> FregreCV:
    """`fregre_cv` for least squares, as R's ``fregre.lm.cv``.

    As in R, it tries 1 to 15 components by default, and takes the number with the least error.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm_cv
    >>> nir = datasets.load_nir()
    >>> fregre_lm_cv(nir, nir.metadata["y_clean"], k_range=range(1, 5)).k_values.tolist()
    [1, 2, 3, 4]
    """
    k_range = (1, R_MAX_NCOMP) if k_range is None else k_range
    options = {"standard_errors": 0, **options}
    return fregre_cv(fdataobj, y, scalar_covariates, k_range, nfold, method="lm", **options)


def range_limits(name: str, values: Any) -> tuple[int, int] | None:
    """The least and greatest of some numbers of components."""
    if values is None:
        return None
    counts = [whole_number(name, value) for value in np.ravel(values).tolist()]
    if not counts:
        raise ValueError(f"{name} is empty. Pass the numbers to try, as in {name}=range(1, 16).")
    return min(counts), max(counts)


def _require_open_term(call: Call) -> None:
    if not call.layout.open_positions:
        raise ValueError(
            f"Every functional term of {call.formula!r} has its number of components, so "
            "there is none to choose. Leave the number out, as in fpc(spectra)."
        )


def model_selection_ncomp(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    max_ncomp: int = R_MAX_NCOMP,
    criterion: str = "aic",
    *,
    data: Any = None,
    fpca: str = "classical",
) -> NcompSelection:
    """Choose the components of least squares by a criterion, as R's ``model.selection.ncomp``.

    With p coefficients, AIC is n·ln(RSS/n) + 2p, BIC is n·ln(RSS/n) + p·ln n, and GCV is the mean
    squared leave-one-out residual. For a robust fit, use `fregre_cv`.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, fpca
        As for `fregre_lm`.
    max_ncomp : int
        The largest number of components to try, as far as the data allow.
    criterion : {"aic", "bic", "gcv"}

    Returns
    -------
    NcompSelection

    Examples
    --------
    >>> from fregre import datasets, model_selection_ncomp
    >>> nir = datasets.load_nir()
    >>> model_selection_ncomp(nir, nir.metadata["y_clean"], criterion="bic").best_ncomp
    2
    """
    one_of("criterion", criterion, ["aic", "bic", "gcv"])
    method = make_method("lm", fpca=fpca)
    call = read_call(method, fdataobj, y, scalar_covariates, "cv", data, groups=False)
    _require_open_term(call)
    most = min(whole_number("max_ncomp", max_ncomp), len(call.data))
    candidates = Candidates("ncomp", np.arange(1, most + 1), call.layout.open_positions)
    # The smallest model is fitted for its errors, which name what is wrong with the data.
    smallest = fit_read_call(method, replace(call, layout=candidates.at(call.layout, 1)))
    return information_criteria(smallest._training, candidates, criterion)
