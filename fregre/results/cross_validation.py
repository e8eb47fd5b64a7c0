"""The result of `cv_fdata`: out-of-fold predictions of any fit function, and their errors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.splits import splits
from fregre.design.data import Call
from fregre.display.report import Facts, Printable, Report, Table
from fregre.display.sample_plots import draw_samples
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.scales import r_squared
from fregre.results.class_validation import draw_confusion


@dataclass(frozen=True, repr=False)
class CvFdata(Printable):
    """Out-of-fold predictions and their errors.

    Attributes
    ----------
    oof_predictions, oof_sd : shape (n,)
        Their mean and standard deviation over the repetitions; NaN where every fold failed.
    metrics : dict
        ``RMSE``, ``MAE`` and ``R2`` of `oof_predictions`. For classes, whose predictions are the
        most frequent labels over the repetitions, ``accuracy`` and the ``confusion`` table.
    folds : ndarray, shape (n,)
        The fold of each row in the first repetition, from 1.
    fold_metrics : DataFrame
        Of the first repetition.
    fold_models : list
        The fit of each fold, None if it failed; with repetitions, a list of such lists.
    oof_matrix, folds_matrix : ndarray, shape (n, nrep)
    rep_metrics, metrics_summary : DataFrame
        The metrics of each repetition, and their ``mean`` and ``sd``.
    n_failed : int
    """

    oof_predictions: Any
    oof_sd: Any
    metrics: dict[str, Any]
    folds: Rows
    fold_metrics: pd.DataFrame
    fold_models: list[Any]
    oof_matrix: Array
    folds_matrix: Rows
    rep_metrics: pd.DataFrame
    metrics_summary: pd.DataFrame
    y: Any
    kfold: int
    nrep: int
    n_failed: int
    type: str = "regression"
    oof_probabilities: None = None

    def to_frame(self) -> pd.DataFrame:
        """A row for each sample."""
        return pd.DataFrame({"y": self.y, "prediction": self.oof_predictions, "fold": self.folds})

    def plot(self, *, ax: Any = None) -> Any:
        """Draw observed against out-of-fold predicted values, and return the axes."""
        if self.type == "classification":
            return draw_confusion(self.metrics["confusion"], "Cross-validation", "class", ax)
        shown = self.to_frame().dropna()
        names: dict[str, Any] = {
            "main": "Cross-validation",
            "xlab": "Out-of-fold prediction",
            "ylab": "Observed",
        }
        predicted, observed = shown["prediction"].to_numpy(), shown["y"].to_numpy()
        return draw_samples(predicted, observed, diagonal=True, ax=ax, **names)

    def _report(self) -> Report:
        facts = {"Folds": self.kfold, "Repetitions": self.nrep, "Failed folds": self.n_failed}
        table = self.fold_metrics if self.nrep == 1 else self.rep_metrics
        overall = Facts(facts | {k: v for k, v in self.metrics.items() if k != "confusion"})
        return Report("Cross-validation", [overall, Table(table, show_index=False)])


def _class_metrics(y: Array, predictions: Array) -> dict[str, float]:
    return {"accuracy": float(pd.Series(predictions == y)[~np.isnan(predictions + y)].mean())}


def _number_metrics(y: Array, predictions: Array) -> dict[str, float]:
    scored = ~np.isnan(predictions + y)
    if not scored.any():
        return dict.fromkeys(("RMSE", "MAE", "R2"), np.nan)
    errors = (y - predictions)[scored]
    sizes = {"RMSE": float(np.sqrt(np.mean(errors**2))), "MAE": float(np.abs(errors).mean())}
    return sizes | {"R2": r_squared(y[scored], errors)}


def collect(call: Call, predictions: Array, folds: Rows, models: list[list[Any]]) -> CvFdata:
    """`predictions` and `folds` have a column for each repetition."""
    y, nrep = call.data.y, len(models)
    metrics = _class_metrics if call.classes else _number_metrics
    table = pd.DataFrame(predictions, call.samples.of_complete(call.samples.index))
    mean, sd, labelled_y = table.mean(axis=1), table.std(axis=1), pd.Series(y, table.index)
    if call.samples.of_complete(call.samples.index) is None:
        mean, sd, labelled_y = mean.to_numpy(), sd.to_numpy(), y
    if call.data.weights is not None:
        y = np.where(call.data.weights > 0, y, np.nan)
    by_fold = [
        {"fold": fold + 1, "n": len(test), **metrics(y[test], predictions[test, 0])}
        for fold, (_, test) in enumerate(splits(folds[:, 0]))
    ]
    by_rep = pd.DataFrame([{"rep": r + 1, **metrics(y, predictions[:, r])} for r in range(nrep)])
    scores = by_rep.drop(columns="rep")
    result = CvFdata(
        oof_predictions=mean,
        oof_sd=sd,
        metrics=metrics(y, np.asarray(mean)),
        folds=folds[:, 0] + 1,
        fold_metrics=pd.DataFrame(by_fold),
        fold_models=models[0] if nrep == 1 else models,
        oof_matrix=predictions,
        folds_matrix=folds + 1,
        rep_metrics=by_rep,
        metrics_summary=pd.DataFrame([scores.mean(), scores.std()], ["mean", "sd"]),
        y=labelled_y,
        kfold=len(by_fold),
        nrep=nrep,
        n_failed=sum(model is None for each in models for model in each),
    )
    if (classes := call.classes) is None:
        return result
    votes = table.mode(axis=1)[0].to_numpy()
    true, predicted = classes.decode(call.data.y), classes.decode(votes)
    confusion = pd.crosstab(true, predicted, rownames=["true"], colnames=["predicted"])
    if isinstance(mean, pd.Series):
        true, predicted = pd.Series(true, table.index), pd.Series(predicted, table.index)
    return replace(
        result,
        oof_predictions=predicted,
        oof_sd=None,
        metrics=metrics(y, votes) | {"confusion": confusion},
        oof_matrix=classes.decode(predictions),
        y=true,
        type="classification",
    )
