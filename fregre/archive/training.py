"""How a fit was asked for, and what it learned of each row. ``data=False`` leaves this out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fregre.archive.rows import restore_call, rows_state
from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.learner import ErrorCurve, Learned
from fregre.core.saved import from_state, to_state
from fregre.core.training import Training
from fregre.core.tuning import Tuned
from fregre.design.data import Call
from fregre.design.states import State, known, positions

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
_SEARCH = ("k_range", "standard_errors", "nfold", "seed")


def training_state(analysis: Analysis) -> State:
    fit, learned = analysis.training, analysis.training.learned
    settings = dict(fit.settings)
    if "norm" in settings:
        settings["norm"] = _norm_state(getattr(fit.learner.loss, "norm", settings["norm"]))
    searches = [each for each in fit.procedure.layers if isinstance(each, Tuned)]
    return {
        "settings": to_state(settings),
        "ncomp": [each.ncomp for each in fit.procedure.layout.functionals],
        "search": {name: getattr(each, name) for each in searches for name in _SEARCH},
        "rows": rows_state(fit),
        "kept": learned.kept,
        "converged": bool(learned.converged),
        "ambiguous": bool(learned.is_ambiguous),
        "cv": to_state(learned.cv),
        "chosen": to_state(learned.chosen),
        **analysis.workings(),
    }


@dataclass(frozen=True)
class StoredTraining:
    """A file's training, checked. Its model and intervals are the file's, not learned again."""

    state: State
    calibration: Calibration
    call: Call
    outcome: Mapping[str, Any]  # the fields of `Learned` that every method has

    @classmethod
    def read(cls, state: State, calibration: Calibration) -> "StoredTraining":
        asked = calibration.layout.with_ncomp(dict(enumerate(state["ncomp"])))
        call = restore_call(state["rows"], calibration, asked)
        n = len(call.data)
        outcome = {
            "kept": None if state["kept"] is None else positions(state["kept"], n, None),
            "cv": from_state(ErrorCurve | None, state["cv"], n=n),
            "chosen": dict(state.get("chosen", {})),
            "converged": bool(state["converged"]),
            "is_ambiguous": bool(state.get("ambiguous")),
        }
        return cls(state, calibration, call, outcome)

    def analysis(self, kind: type[Analysis], method: Any) -> Analysis:
        """The analysis of this `kind`, for the `Method` that the file names."""
        state, calibration, call = self.state, self.calibration, self.call
        settings = {**method.options, **method.settings, **state["settings"]}
        if "norm" in settings:
            settings["norm"] = _restore_norm(settings["norm"])
        search = {name: state["search"][name] for name in _SEARCH if name in state["search"]}
        if search.get("k_range"):
            search["k_range"] = tuple(search["k_range"])
        procedure = method.learner(call, settings, **search)
        chosen = {"layout": calibration.layout, **self.outcome["chosen"]}
        learner = procedure.without(Tuned).with_settings(**chosen)
        learned = Learned(model=calibration.model, learner=learner, **self.outcome)
        learned = kind.restore_workings(learned, state, call.data)
        training: Training[Any] = Training(call, procedure, learned, calibration.method, settings)
        training.weights_column = calibration.weights_column
        training.groups_column = calibration.groups_column
        return kind.of(training, calibration)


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
    if not hasattr(norms, state["name"]):
        raise ValueError(
            f"This needs the fit's norm, {state['name']}, which the installed statsmodels lacks. "
            "Upgrade statsmodels. Predictions, intervals and flags of new samples work without it."
        )
    return getattr(norms, state["name"])(**constants)
