"""Several methods side by side, on samples that they have not seen."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from fregre.api.calls import fit_read_call, read_call, require_ncomp_taken
from fregre.arguments import whole_number
from fregre.core.replicates import with_found_groups
from fregre.design.data import Call
from fregre.display.progress import with_progress
from fregre.methods.method import Method
from fregre.methods.registry import DEFAULT_COMPARED, WITHOUT_PENALTY, make_method
from fregre.results.comparison import Comparison, compare, on_common_rows
from fregre.results.fit import Fit


def fregre_compare(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: int | str = "cv",
    *,
    methods: Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
    nfold: int = 10,
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
) -> Comparison:
    """Compare methods or formulas by their out-of-fold errors.

    All methods are scored on the same folds. With ``ncomp="cv"``, each method first chooses its
    number of components in a separate cross-validation of all rows. That choice has seen the
    held-out rows, so every error is slightly optimistic.

    Parameters
    ----------
    fdataobj : FData, array_like, str or list of str
        The curves, a formula, or a list of formulas with the same response. Each formula is tried
        with each method, on the rows that are complete for all formulas.
    y, scalar_covariates, ncomp, data, basis, fpca, groups, weights, progress
        As for `fregre_lm`.
    methods : sequence of str, or dict, optional
        The names that `fregre_cv` takes, or "auto". A dict gives each method a label and options:
        ``{"tight": {"method": "huber", "k": 0.5}, "mm": {"fpca": "spherical"}}``. By default
        "lm", "l1", "huber", "mm" and "robust", without "l1" and "mm" if a term is smooth.
    nfold : int
        The number of folds.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from fregre import datasets, fregre_compare
    >>> nir = datasets.load_nir()
    >>> result = fregre_compare(nir, nir.metadata["y_contam"], ncomp=3, methods=["lm", "huber"])
    >>> result.to_frame()["trimmed_rmse"].idxmin()
    'huber'
    """
    is_list = isinstance(fdataobj, list | tuple) and all(isinstance(f, str) for f in fdataobj)
    models = list(fdataobj) if is_list and fdataobj else [fdataobj]
    if methods is None:
        first = make_method("lm", basis=basis)
        read = (read_call(first, each, y, scalar_covariates, "cv", data, False) for each in models)
        unfit = WITHOUT_PENALTY if any(call.layout.penalised_positions for call in read) else ()
        methods = [name for name in DEFAULT_COMPARED if name not in unfit]
    chosen = _methods(methods, {"basis": basis, "fpca": fpca})
    nfold = whole_number("nfold", nfold, 2)

    calls = {}
    for model, (name, method) in product(models, chosen.items()):
        label = name if not is_list else model if len(chosen) == 1 else f"{model} ({name})"
        inputs = model, y, scalar_covariates, ncomp, data, groups, weights
        calls[label] = method, read_call(method, *inputs, may_ignore_ncomp=True)
    if ncomp not in (None, "cv"):
        require_ncomp_taken(ncomp, (call for each, call in calls.values() if each.has_components))

    def fit_of(method: Method, call: Call) -> Fit:
        call = on_common_rows(call, [each for _, each in calls.values()])
        call = with_found_groups(call)
        return fit_read_call(method, call, nfold=nfold)

    shown = with_progress(calls.items(), "Comparing", show=progress)
    return compare(((label, fit_of(*each)) for label, each in shown), nfold)


def _methods(methods: Any, shared: dict[str, str]) -> dict[str, Method]:
    if not isinstance(methods, Mapping):
        names = [methods] if isinstance(methods, str) else methods
        methods = {getattr(name, "__name__", name): {} for name in names}
    if not methods:
        raise ValueError('methods is empty. Name some, as in methods=["lm", "huber"].')
    chosen = {}
    for label, settings in methods.items():
        options = {**shared, **settings}
        chosen[label] = make_method(options.pop("method", label), **options)
    return chosen
