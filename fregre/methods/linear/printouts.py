"""What `print`, `summary` and `glance` say about a linear fit."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.layout import Layout
from fregre.display.report import Facts, Note, Printable, Report, Section, Table, format_value
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.smooth import curve_columns
from fregre.methods.method import SHARED_OPTIONS
from fregre.numerics.scales import EXACT_FLOORS
from fregre.results.outliers import bunched_end
from fregre.results.printouts import Printer, data_facts, held_out_facts

_BASIS_TITLES = {"fpc": "FPC-based", "pls": "PLS-based", "smooth": "smooth β"}
COVARIANCES = {
    "classical": "classical",
    "HC3": "HC3, for errors of unequal variance",
    "cluster": "cluster (CR2), with degrees of freedom from the groups",
}
_REFITTED = (
    "Some terms are correlated with curves, so this table comes from a larger refit (double "
    "selection). Its estimates differ from the coefficients that make the predictions."
)
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))


@dataclass(frozen=True, repr=False)
class FitSummary(Printable):
    """The full description of a linear fit, which shows itself when printed or displayed.

    Attributes
    ----------
    call : str
        The call that makes this fit.
    residual_quartiles : pandas.Series
        Minimum, quartiles and maximum of the residuals.
    coefficients : pandas.DataFrame
        As `FregreRobust.tidy` gives them.
    statistics : pandas.Series
        As `FregreRobust.glance` gives them.
    """

    call: str
    residual_quartiles: pd.Series
    coefficients: pd.DataFrame
    statistics: pd.Series
    report: Report = field(compare=False)

    def _report(self) -> Report:
        return self.report


class LinearPrinter(Printer):
    """Laid out as R's print and summary methods are."""

    analysis: LinearAnalysis

    def __init__(self, analysis: LinearAnalysis) -> None:
        super().__init__(analysis)
        self.estimate, self.model = analysis.estimate, analysis.model
        self.is_robust = analysis.training.learner.is_robust
        self.sizes = component_counts(analysis.training.layout)

    def title(self) -> str:
        if self.is_robust:
            return f"Robust Functional Linear Model ({self.training.method})"
        bases = dict.fromkeys(each.basis.name for each in self.training.layout.functionals)
        names = ", ".join(_BASIS_TITLES.get(basis, basis) for basis in bases)
        return f"Functional Linear Model ({names or 'no curves'})"

    def call(self, **settings: Any) -> str:
        """With the settings that the fit ended with."""
        training = self.training
        if len(self.sizes) == len(training.layout.functionals) == 1:
            settings["ncomp"] = training.layout.ncomp
        shown: dict[str, Any] = {k: v for k, v in training.settings.items() if isinstance(v, Real)}
        shown |= self.estimate.loss.settings
        settings |= {name: value for name, value in shown.items() if name in training.settings}
        for name, default in SHARED_OPTIONS.items():
            if training.settings[name] != default:
                settings[name] = training.settings[name]
        return super().call(**settings)

    def headline(self, name: str) -> str:
        training, estimate = self.training, self.estimate
        quality = "robust R-squared" if self.is_robust else "R-squared"
        value = estimate.r_squared_robust if self.is_robust else training.r_squared
        size = f"edf={estimate.edf:.1f}" if estimate.smoothing else f"ncomp={training.layout.ncomp}"
        return f"<{name} {training.method}: {training.nobs} samples, {size}, {quality} {value:.4f}>"

    def facts(self) -> dict[str, Any]:
        several, facts = len(self.training.layout.functionals) > 1, {}
        counts = [f"{count}{f' for {name}' * several}" for name, count in self.sizes.items()]
        if counts:
            chosen = "" if self.training.learned.cv is None else " (chosen by cross-validation)"
            facts["Components"] = ", ".join(counts) + chosen
        if self.estimate.smoothing:
            facts["Effective degrees of freedom"] = f"{self.estimate.edf:.2f}"
        return facts

    def overview(self) -> dict[str, Any]:
        training, estimate = self.training, self.estimate
        facts: dict[str, Any] = {"Formula": training.formula} if training.formula else {}
        facts |= data_facts(training) | self.facts()
        if count := len(self.model.scalar_coefficients):
            facts["Scalar covariates"] = count
        facts["R-squared"] = f"{training.r_squared:.4f}"
        if not self.is_robust:
            adjusted = f"{self.analysis.r_squared_adj:.4f}"
            facts["Adjusted R-squared"] = adjusted
            if estimate.needs_refits:
                return facts | held_out_facts(training)
            return facts | {"GCV": self.analysis.criteria["gcv"]}
        return facts | {
            "Robust R-squared": f"{estimate.r_squared_robust:.4f}",
            "IRLS iterations": estimate.solution.iterations,
            "Converged": training.learned.converged,
        }

    def notes(self) -> list[Note]:
        if not self.estimate.is_constant:
            return super().notes()
        first = float(self.training.fitted_values[0])
        value = format_value(first * (abs(first) > self.training.floor))
        return [Note(f"The fit is constant: it predicts {value} whatever the curve.")]

    def figures(self) -> dict[str, Any]:
        analysis, estimate = self.analysis, self.estimate
        criteria = () if self.is_robust else ("aic", "bic", "gcv")
        return {
            "r_squared_adj": analysis.r_squared_adj,
            "r_squared_robust": estimate.r_squared_robust,
            "scale": estimate.scale,
            "df_residual": estimate.df_residual,
            "iterations": int(estimate.solution.iterations),
            "converged": self.training.learned.converged,
            **{name: analysis.criteria.get(name) for name in criteria},
            "ncomp": sum(self.sizes.values()),
            "n_downweighted": self._count_below(0.5 if estimate.loss.rejects_outliers else 1),
            "residual_se": analysis.residual_se,
            "n_groups": self.training.n_groups,
            "vcov": analysis.covariance.name,
            "edf": estimate.edf,
        }

    def _count_below(self, weight: float) -> int:
        return int(np.sum(self.training.robust_weights[self.training.has_weight] < weight))

    def summary(self) -> FitSummary:
        training, statistics = self.training, self.statistics()
        quartiles = np.quantile(training.residuals, [0, 0.25, 0.5, 0.75, 1])
        quartiles[np.abs(quartiles) <= training.floor] = 0
        residuals = pd.Series(quartiles, ["Min", "1Q", "Median", "3Q", "Max"])
        coefficients = self.analysis.hypotheses.table()
        sections: list[Section] = [
            Facts({"Call": self.call(), **data_facts(training), **self.facts()}),
            Table(residuals.to_frame().T, "Residuals:", show_index=False),
            Table(self._printed(coefficients), "Coefficients:", most_rows=None),
            *[Note(_REFITTED)] * (self.analysis.hypotheses.selected is not None),
            *self._smooth_terms(),
            Facts(self._quality(statistics)),
            *self.notes(),
            *map(Note, self._remarks()),
        ]
        report = Report(self.title(), sections)
        return FitSummary(self.call(), residuals, coefficients, pd.Series(statistics), report)

    def _printed(self, table: pd.DataFrame) -> pd.DataFrame:
        """R's layout. A formula's terms with several columns stand in groups under their names."""
        layout, shown = self.training.layout, self.model.is_unpenalised
        printed = pd.DataFrame({"Estimate": table["estimate"].map(format_value)})
        if not self.estimate.is_exact:
            printed["Std. Error"] = table["std_error"].map(format_value)
            printed["t value"] = table["statistic"].map(format_value)
            p_values = table["p_value"]
            printed["Pr(>|t|)"] = ["<2e-16" if p < 2e-16 else format_value(p, 3) for p in p_values]
            printed[""] = [next((s for limit, s in _STARS if p < limit), "") for p in p_values]
        if self.training.formula is None:
            return printed[shown]
        groups = [printed.iloc[: int(layout.intercept)]]
        for term, span in zip(layout.terms, self.model.columns.spans, strict=True):
            rows = printed.iloc[span.start : span.stop][shown[span.start : span.stop]]
            if len(rows) > 1:
                groups.append(pd.DataFrame("", [term.name], printed.columns))
                # tabulate strips plain spaces from the front of a cell.
                rows = rows.set_axis([f"· {_within(name, term.name)}" for name in rows.index])
            groups.append(rows)
        return pd.concat(groups)

    def _smooth_terms(self) -> list[Table]:
        terms = sorted({place.term for place in curve_columns(self.model.columns)})
        tests = [self.analysis.hypotheses.term_test([term]) for term in terms]
        table = {
            "edf": self.estimate.term_edfs[terms],
            "Directions": [test.df for test in tests],
            "F value": [test.statistic for test in tests],
            "p-value": [test.p_value for test in tests],
        }
        names = [self.training.layout.terms[term].name for term in terms]
        return [Table(pd.DataFrame(table, names), "Smooth terms:")] if terms else []

    def _quality(self, figures: dict[str, Any]) -> dict[str, str]:
        training, n = self.training, self.training.nobs
        adjusted = "" if self.is_robust else f" ({figures['r_squared_adj']:.4f} adjusted)"
        facts = {
            "Covariance": COVARIANCES.get(figures["vcov"], figures["vcov"]),
            **self._errors(),
            **held_out_facts(training),
            "R-squared": f"{training.r_squared:.4f}{adjusted}",
            "Robust R-squared": f"{figures['r_squared_robust']:.4f}",
        }
        if self.is_robust:
            count, halved = figures["n_downweighted"], self._count_below(0.5)
            facts["Down-weighted"] = f"{count} of {n} samples ({halved} have a weight below 0.5)"
            if training.learner.is_screened:
                facts["Set aside"] = f"{training.set_aside.sum()} of {n} samples"
            facts["Converged"] = f"{figures['converged']}, after {figures['iterations']} iterations"
        return facts

    def _errors(self) -> dict[str, str]:
        """The scale that prediction intervals use, and that of the loss where the two differ."""
        error, estimate = self.analysis.uncertainty.error, self.estimate
        scale, df = format_value(estimate.scale), format_value(estimate.df_residual)
        own = f"{scale} on {df} degrees of freedom"
        if not (self.is_robust or error.out_of_sample):
            return {"Residual standard error": own}
        source = "out-of-fold errors" if error.out_of_sample else "residuals"
        source += " without outliers" * self.is_robust
        name = "Residual scale" if self.is_robust else "Residual standard error"
        use = "used for the robustness weights" if self.is_robust else "of the training samples"
        predictive = f"{format_value(error.sd)} (estimated from {source})"
        return {name: f"{own} ({use})", "Error SD in prediction intervals": predictive}

    def _remarks(self) -> list[str]:
        training = self.training
        if self.estimate.is_exact:
            count = np.sum(np.abs(training.residuals) <= EXACT_FLOORS * training.floor)
            return [
                f"The fit is exact for {count} of {training.nobs} samples, so there is no error to "
                "test the coefficients against."
            ]
        if not self.is_robust or (end := bunched_end(self.analysis)) is None:
            return []
        return [
            f"The outliers are concentrated at the {end} end of {training.response}. They may be "
            "regular, and the model may lack curvature: try fpc(..., degree=2) in a formula."
        ]


def component_counts(layout: Layout) -> dict[str, int]:
    """The number of components of each functional input that has any, by name."""
    return {each.name: int(each.ncomp) for each in layout.functionals if each.basis.has_components}


def _within(name: str, term: str) -> str:
    """A coefficient's name under the heading of its term: x[PC1] is PC1."""
    return name[len(term) + 1 : -1] if name.startswith(f"{term}[") and name[-1] == "]" else name
