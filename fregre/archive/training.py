"""How a fit was asked for, and what it learned of each row. ``data=False`` leaves this out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fregre.archive.rows import restore_call, rows_state
from fregre.core.learner import ErrorCurve, Learned
from fregre.core.tuning import Tuned
from fregre.core.unwrapping import innermost, layers, without
from fregre.design.data import Data
from fregre.design.states import State, known, positions, shaped
from fregre.errors import FregreWarning, warn
from fregre.methods.auto.average import LearnedAverage
from fregre.methods.linear.model import LinearModel, Problem
from fregre.methods.linear.smooth import LearnedSmooth, smooth_positions
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import Solution
from fregre.numerics.losses.mm import StartedSolution
from fregre.results.serving import Calibration
from fregre.results.trained import Recipe, Trained, same_values
from fregre.transfer.transferred import Outcome, Transferred

# The norms of statsmodels.robust.norms that a file can name, with their arguments.
_NORMS = {
    "AndrewWave": ("a",),
    "Hampel": ("a", "b", "c"),
    "HuberT": ("t",),
    "LeastSquares": (),
    "MQuantileNorm": ("q", "base_norm"),
    "RamsayE": ("a",),
    "StudentT": ("c", "df"),
    "TrimmedMean": ("c",),
    "TukeyBiweight": ("c",),
    "TukeyQuartic": ("c", "k"),
}
_SEARCH = ("k_range", "nfold", "seed")


def training_state(fit: Trained) -> State:
    learned, settings = fit.learned, dict(fit.recipe.settings)
    if "norm" in settings:
        settings["norm"] = _norm_state(getattr(fit.learner.loss, "norm", settings["norm"]))
    searches = [each for each in layers(fit.procedure) if isinstance(each, Tuned)]
    return {
        "settings": settings,
        "ncomp": [each.ncomp for each in fit.procedure.layout.functionals],
        "search": {name: getattr(each, name) for each in searches for name in _SEARCH},
        "rows": rows_state(fit),
        "kept": learned.kept,
        "converged": bool(learned.converged),
        "cv": learned.cv and _curve_state(learned.cv),
        "solution": _solution_state(fit.learned) if isinstance(fit.model, LinearModel) else None,
        "average": _average_state(learned) if isinstance(learned, LearnedAverage) else None,
    }


def restore_settings(state: State) -> State:
    """The keyword arguments of the method."""
    settings = dict(state["settings"])
    return settings | ({"norm": _restore_norm(settings["norm"])} if "norm" in settings else {})


def restore_trained(state: State, calibration: Calibration, recipe: Recipe) -> Trained:
    """Nothing is learned again: the model, its intervals and its limits are the file's."""
    asked = calibration.layout.with_ncomp(dict(enumerate(state["ncomp"])))
    call = restore_call(state["rows"], calibration, asked)
    search = {name: state["search"][name] for name in _SEARCH if name in state["search"]}
    if search.get("k_range"):
        search["k_range"] = tuple(search["k_range"])
    procedure, n = recipe.learner(call, **search), len(call.data)
    parts: State = {
        "model": calibration.model,
        "learner": without(procedure, Tuned).with_layout(calibration.layout),
        "kept": None if state["kept"] is None else positions(state["kept"], n, None),
        "cv": state["cv"] and _restore_curve(state["cv"], n),
        "converged": bool(state["converged"]),
    }
    learned: Learned
    if state["average"] is not None:
        learned = _restore_average(state["average"], calibration, n, parts)
    elif state["solution"] is not None:
        kind = _StoredSmooth if smooth_positions(asked) else _StoredLinear
        count = n if state["kept"] is None else len(state["kept"])
        learned = kind(**parts, data=call.data, found=_checked_solution(state["solution"], count))
    else:
        learned = Learned(**parts)
    fit = recipe.trained(call, procedure, learned)
    for name in (
        "uncertainty",
        "curve_limits",
        "floor",
        "typical_variance",
        "weights_column",
        "mean_row",
    ):
        setattr(fit, name, getattr(calibration, name))
    if hasattr(type(fit), "error_law"):
        fit.error_law = fit.uncertainty.law  # type: ignore[attr-defined]
    return fit


def _norm_state(norm: Any) -> State:
    from statsmodels.robust import norms

    norm = norm() if isinstance(norm, type) else norm
    name = type(norm).__name__
    if name not in _NORMS or type(norm) is not getattr(norms, name, None):
        raise ValueError(
            f"The norm {name} is your own code, which a saved fit cannot hold. Prediction does "
            "not need it, so save with data=False."
        )
    constants = {key: getattr(norm, key) for key in _NORMS[name]}
    if "base_norm" in constants:
        constants["base_norm"] = _norm_state(constants["base_norm"])
    return {"name": name, **constants}


def _restore_norm(state: State) -> Any:
    from statsmodels.robust import norms

    constants = {key: state[key] for key in known(_NORMS, state["name"], "norm")}
    if "base_norm" in constants:
        constants["base_norm"] = _restore_norm(constants["base_norm"])
    return getattr(norms, state["name"])(**constants)


def _curve_state(curve: ErrorCurve) -> State:
    return {
        "ncomp": curve.k_values,
        "errors": curve.errors,
        "best": curve.optimal_k,
        "predictions": curve.predictions,
        "held_out": curve.chosen_predictions,
        "folds": curve.folds,
        "n_failed": curve.n_failed,
    }


def _restore_curve(state: State, n: int) -> ErrorCurve:
    sizes = shaped(state["ncomp"], None, kinds="i")
    return ErrorCurve(
        k_values=sizes,
        errors=shaped(state["errors"], len(sizes)),
        optimal_k=int(state["best"]),
        predictions=shaped(state["predictions"], len(sizes), n),
        folds=shaped(state["folds"], n, kinds="i"),
        n_failed=int(state["n_failed"]),
        held_out=shaped(state["held_out"], n),
    )


def _average_state(learned: LearnedAverage) -> State:
    held_out = {"errors": learned.errors, "spreads": learned.spreads}
    return held_out | {"emphasis": learned.emphasis, "tried": learned.tried}


def _restore_average(state: State, calibration: Calibration, n: int, parts: State) -> Learned:
    inputs = zip(state["emphasis"], calibration.layout.functionals, strict=True)
    return LearnedAverage(
        **parts,
        error_model=calibration.uncertainty.error_model,  # type: ignore[attr-defined]
        errors=shaped(state["errors"], n),
        spreads=shaped(state["spreads"], n),
        emphasis=tuple(shaped(values, len(each.grid)) for values, each in inputs),
        tried=int(state["tried"]),
    )


def _solution_state(learned: Any) -> State:
    solution = learned.solution
    return {
        "residuals": solution.residuals,
        "weights": solution.weights,
        "scale": float(solution.scale),
        "iterations": int(solution.iterations),
        "start_residuals": getattr(solution, "start_residuals", None),
    }


def _checked_solution(state: State, n: int) -> State:
    arrays = ["residuals", "weights", *["start_residuals"] * (state["start_residuals"] is not None)]
    numbers = {"scale": float(state["scale"]), "iterations": int(state["iterations"])}
    return {name: shaped(state[name], n) for name in arrays} | numbers


@dataclass(frozen=True, kw_only=True)
class _StoredLinear(Learned):
    """The workings of `LearnedLinear`, derived on first use from the model and its rows."""

    model: LinearModel
    data: Data
    found: State  # by the loss

    @cached_property
    def features(self) -> Array:
        with one_thread:
            return self.model.design.features(self.data)

    @cached_property
    def problem(self) -> Problem:
        rows, power = (
            slice(None) if self.kept is None else self.kept,
            self.learner.loss.weight_power,
        )
        with one_thread:
            design = self.model.design
            return Problem.pose(design, self.features, self.data, rows, weight_power=power)

    @cached_property
    def solution(self) -> Solution:
        kind = StartedSolution if "start_residuals" in self.found else Solution
        solved = (self.problem.y - self.found["residuals"]) @ self.problem.factored.q
        return kind(coefficients=solved, converged=self.converged, **self.found)


class _StoredSmooth(_StoredLinear, LearnedSmooth):
    """The penalties are a solver's business, so they are found again when a table needs them."""

    @cached_property
    def _again(self) -> Any:
        again = innermost(self.learner).fit(self.data, self.kept)
        if not same_values(again.model.predict(self.data), self.model.predict(self.data)):
            warn(
                "This release smooths β(t) a little differently than the one that saved the fit. "
                "Predictions and intervals are the saved ones; tests and bands are new.",
                FregreWarning,
            )
        return again

    @cached_property
    def problem(self) -> Problem:
        return self._again.problem

    @cached_property
    def solution(self) -> Solution:
        return replace(self._again.solution, **self.found)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._again, name)


def standards_state(fit: Transferred) -> State:
    outcome = fit.outcome
    return {
        "method": outcome.method,
        "rows": rows_state(fit),
        "y_is_reference": outcome.has_references,
        "n_seen": outcome.n_seen,
        "held_out": outcome.held_out,
        "distances": outcome.distances,
        "set_aside": outcome.set_aside,
    }


def restore_transferred(state: State, calibration: Calibration) -> Transferred:
    samples = restore_call(state["rows"], calibration, calibration.layout).samples
    n = len(samples.data)
    outcome = Outcome(
        str(state["method"]),
        bool(state["y_is_reference"]),
        int(state["n_seen"]),
        shaped(state["held_out"], n),
        shaped(state["distances"], n, 2),
        shaped(state["set_aside"], n, kinds="b"),
    )
    return Transferred(calibration, samples, outcome)
