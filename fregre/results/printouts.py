"""What `print` and `summary` say about a fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fregre.display.report import Facts, Note, Printable, Report, Table, format_value
from fregre.numerics.scales import EXACT_FLOORS, without_gross
from fregre.results.coefficients import coefficient_table
from fregre.results.linear import TrainedLinear
from fregre.results.outliers import bunched_end
from fregre.results.trained import Trained

_BASIS_TITLES = {"fpc": "FPC-based", "pls": "PLS-based", "smooth": "smooth β"}
_COVARIANCES = {
    "classical": "classical",
    "HC3": "HC3, for errors of unequal variance",
    "cluster": "cluster (CR2), with degrees of freedom from the groups",
}
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))


@dataclass(frozen=True, repr=False)
class FitSummary(Printable):
    """The long account of a fit, which shows itself when printed or displayed.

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


def call_text(fit: TrainedLinear) -> str:
    """The call, with the settings that it ended with."""
    arguments = ["curves", fit.response] if fit.formula is None else [repr(fit.formula)]
    if fit.formula is None and fit.layout.covariates:
        arguments.append("scalar_covariates")
    settings: dict[str, Any] = (
        {"ncomp": fit.ncomp} if len(_sizes_by_name(fit)) == len(fit.layout.functionals) == 1 else {}
    )
    if fit.method == "huber":
        settings["k"] = fit.k
    if fit.method in ("huber", "quantile", "m"):
        settings |= fit.loss.settings
    if fit.fpca != "classical":
        settings["fpca"] = fit.fpca
    settings |= {
        name: value
        for name in ("basis", "vcov")
        if (value := fit.recipe.settings.get(name)) not in (None, "fpc")
    }
    arguments += [f"{name}={value!r}" for name, value in settings.items()]
    return f"fregre_{fit.method}({', '.join(arguments)})"


def statistics(fit: TrainedLinear) -> dict[str, Any]:
    """The figures that describe a fit as a whole."""
    names = ["method", "nobs", "r_squared", "r_squared_adj", "r_squared_robust", "scale"]
    names += ["df_residual", "iterations", "converged"]
    names += [] if fit.is_robust else ["aic", "bic", "gcv"]
    figures = {name: getattr(fit, name) for name in names}
    figures |= {"ncomp": sum(_sizes_by_name(fit).values()), "n_downweighted": _downweighted(fit)}
    figures |= {name: getattr(fit, name) for name in ("residual_se", "n_groups", "vcov", "edf")}
    return figures | held_out_figures(fit)


def held_out_figures(fit: Trained) -> dict[str, Any]:
    """The plain RMSECV and, for a robust fit, that without the gross errors, with their number."""
    if not fit.is_robust:
        return {"rmsecv": fit.rmsecv}
    errors = (fit.y - fit.held_out)[~np.isnan(fit.held_out)]
    clean = np.append(*without_gross(errors, 0, fit.floor)[::2]) if len(errors) else errors
    error = float(np.sqrt(np.mean(clean**2))) if len(clean) else np.nan
    return {
        "rmsecv": fit.rmsecv,
        "rmsecv_without_gross": error,
        "n_gross": len(errors) - len(clean),
    }


def held_out_facts(fit: Trained) -> dict[str, str]:
    """Those figures in words; none if the curves are too many to refit."""
    figures = held_out_figures(fit)
    text = format_value(figures["rmsecv"])
    if count := figures.get("n_gross"):
        clean = format_value(figures["rmsecv_without_gross"])
        text += f" ({clean} without {count} gross error{'s' * (count > 1)})"
    return {"RMSECV": text} if text else {}


def data_facts(fit: Trained) -> dict[str, str]:
    """The rows, their groups and weights."""
    dropped = f" ({fit.n_dropped} dropped for missing values)" if fit.n_dropped else ""
    facts = {"Number of observations": f"{fit.nobs}{dropped}"}
    if origins := fit.call.origins:
        named = (f"{name} is " * (fit.formula is not None) + text for name, text in origins.items())
        facts["Curves"] = "; ".join(named)
    if fit.groups is not None:
        found = " (replicates were found; groups=False takes rows as independent)"
        facts["Groups"] = f"{fit.n_groups}{found if fit.call.found_groups else ''}"
    if fit.prior_weights is not None:
        facts["Prior weights"] = " to ".join(
            format_value(f(fit.prior_weights)) for f in (np.min, np.max)
        )
    return facts


def headline(fit: TrainedLinear) -> str:
    quality = "robust R-squared" if fit.is_robust else "R-squared"
    value = fit.r_squared_robust if fit.is_robust else fit.r_squared
    size = f"ncomp={fit.ncomp}" if fit.shown_columns.all() else f"edf={fit.edf:.1f}"
    return f"<FregreRobust {fit.method}: {fit.nobs} samples, {size}, {quality} {value:.4f}>"


def short_report(fit: TrainedLinear) -> Report:
    """A few lines, as R's print method gives them."""
    facts: dict[str, Any] = {"Formula": fit.formula} if fit.formula else {}
    facts |= _sizes(fit)
    if len(fit.gamma):
        facts["Scalar covariates"] = len(fit.gamma)
    facts["R-squared"] = f"{fit.r_squared:.4f}"
    if fit.is_robust:
        facts["Robust R-squared"] = f"{fit.r_squared_robust:.4f}"
        facts |= {"IRLS iterations": fit.iterations, "Converged": fit.converged}
    else:
        facts |= {"Adjusted R-squared": f"{fit.r_squared_adj:.4f}", "GCV": fit.gcv}
    return Report(_title(fit), [Facts(facts), *map(Note, _constant(fit))])


def summarise(fit: TrainedLinear) -> FitSummary:
    quartiles = np.quantile(fit.residuals, [0, 0.25, 0.5, 0.75, 1])
    quartiles[np.abs(quartiles) <= fit.floor] = 0
    residuals = pd.Series(quartiles, ["Min", "1Q", "Median", "3Q", "Max"])
    coefficients = coefficient_table(fit)
    sections: list[Facts | Note | Table] = [
        Facts({"Call": call_text(fit), **_sizes(fit)}),
        Table(residuals.to_frame().T, "Residuals:", show_index=False),
        Table(_printed_coefficients(fit, coefficients), "Coefficients:", most_rows=None),
        *(Table(table, caption) for caption, table in fit.tables().items()),
        Facts(_quality(fit)),
        *map(Note, _constant(fit) + _remarks(fit)),
    ]
    report = Report(_title(fit), sections)
    return FitSummary(call_text(fit), residuals, coefficients, pd.Series(statistics(fit)), report)


def _title(fit: TrainedLinear) -> str:
    if fit.method == "lm":
        bases = dict.fromkeys(each.basis.name for each in fit.layout.functionals)
        return (
            f"Functional Linear Model ({', '.join(_BASIS_TITLES[b] for b in bases) or 'no curves'})"
        )
    return f"Robust Functional Linear Model ({fit.method})"


def _sizes_by_name(fit: TrainedLinear) -> dict[str, int]:
    inputs = (each for each in fit.layout.functionals if each.basis.has_components)
    return {each.name: int(each.ncomp) for each in inputs}


def _sizes(fit: TrainedLinear) -> dict[str, str]:
    several = len(fit.layout.functionals) > 1
    ncomp = ", ".join(
        f"{count}{f' for {name}' * several}" for name, count in _sizes_by_name(fit).items()
    )
    chosen = "" if fit.cv is None else " (chosen by cross-validation)"
    facts = data_facts(fit) | ({"Components": f"{ncomp}{chosen}"} if ncomp else {})
    if not fit.shown_columns.all():
        facts["Effective degrees of freedom"] = f"{fit.edf:.2f}"
    return facts


def _printed_coefficients(fit: TrainedLinear, table: pd.DataFrame) -> pd.DataFrame:
    """R's layout. A formula's terms with several columns stand in groups under their names."""
    printed = pd.DataFrame({"Estimate": table["estimate"].map(format_value)})
    if not fit.is_exact:
        printed["Std. Error"] = table["std_error"].map(format_value)
        printed["t value"] = table["statistic"].map(format_value)
        p_values = table["p_value"]
        printed["Pr(>|t|)"] = ["<2e-16" if p < 2e-16 else format_value(p, 3) for p in p_values]
        printed[""] = [next((s for limit, s in _STARS if p < limit), "") for p in p_values]
    if fit.formula is None:
        return printed[fit.shown_columns]
    groups = [printed.iloc[: int(fit.layout.intercept)]]
    for term, span in zip(fit.layout.terms, fit.columns.spans, strict=True):
        rows = printed.iloc[span.start : span.stop][fit.shown_columns[span.start : span.stop]]
        if len(rows) > 1:
            groups.append(pd.DataFrame("", [term.name], printed.columns))
            # tabulate strips plain spaces from the front of a cell.
            rows = rows.set_axis([f"· {_within(name, term.name)}" for name in rows.index])
        groups.append(rows)
    return pd.concat(groups)


def _within(name: str, term: str) -> str:
    """A coefficient's name under the heading of its term: x[PC1] is PC1."""
    return name[len(term) + 1 : -1] if name.startswith(f"{term}[") and name[-1] == "]" else name


def _downweighted(fit: TrainedLinear) -> int:
    """A smooth weight function lowers every weight a little, which does not count."""
    return int(np.sum(fit.unit_weights < (0.5 if fit.loss.rejects_outliers else 1)))


def _quality(fit: TrainedLinear) -> dict[str, str]:
    robust = fit.is_robust
    facts = {
        "Covariance": _COVARIANCES.get(fit.vcov, fit.vcov),
        **fit.facts(),
        **_errors(fit),
        **held_out_facts(fit),
        "R-squared": f"{fit.r_squared:.4f}"
        + ("" if robust else f" ({fit.r_squared_adj:.4f} adjusted)"),
        "Robust R-squared": f"{fit.r_squared_robust:.4f}",
    }
    if robust:
        counted = f"{_downweighted(fit)} of {fit.nobs} samples"
        facts["Down-weighted"] = f"{counted} ({np.sum(fit.unit_weights < 0.5)} to less than half)"
        if fit.is_screened:
            facts["Set aside"] = f"{fit.set_aside.sum()} of {fit.nobs} samples"
        facts["Converged"] = f"{fit.converged}, after {fit.iterations} iterations"
    return facts


def _errors(fit: TrainedLinear) -> dict[str, str]:
    """The scale that prediction intervals use, and that of the loss where the two differ."""
    law, own = (
        fit.error_law,
        f"{format_value(fit.scale)} on {format_value(fit.df_residual)} degrees of freedom",
    )
    if not (fit.is_robust or law.out_of_sample):
        return {"Residual standard error": own}
    errors = "out-of-fold errors" if law.out_of_sample else "residuals"
    source = f"{errors}{' that are not gross' * fit.is_robust}"
    name = "Residual scale" if fit.is_robust else "Residual standard error"
    use = "the loss weighs residuals by it" if fit.is_robust else "in sample"
    return {
        name: f"{own} ({use})",
        "Error of a new sample": f"{format_value(law.sd)} (from {source}; intervals use it)",
    }


def _constant(fit: TrainedLinear) -> list[str]:
    value = format_value(float(fit.fitted_values[0]) * (abs(fit.fitted_values[0]) > fit.floor))
    return [f"The fit is constant: it predicts {value} whatever the curve."] * bool(fit.is_constant)


def _remarks(fit: TrainedLinear) -> list[str]:
    if fit.is_exact:
        count = np.sum(np.abs(fit.residuals) <= EXACT_FLOORS * fit.floor)
        return [
            f"The fit is exact for {count} of {fit.nobs} samples, so there is no error to test "
            "the coefficients against."
        ]
    end = bunched_end(fit) if fit.is_robust else None
    if end is None:
        return []
    return [
        f"The rejected samples bunch at the {end} end of {fit.response}. They may be sound, and "
        "the model may lack curvature: try fpc(..., degree=2) in a formula."
    ]
