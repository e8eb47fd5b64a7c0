"""What `print`, `summary` and `glance` say about any fit. A method's `Printer` adds to it."""

from typing import Any

import numpy as np

from fregre.core.analysis import Analysis
from fregre.core.training import Training
from fregre.curves.labels import name_rows
from fregre.display.report import Facts, Note, Printable, Printout, Report, format_value
from fregre.numerics.scales import without_outliers

AMBIGUOUS_ROWS = (
    "The fit cannot tell which of two large sets of rows is right, so it may have learned from "
    "wrong rows. Look for a block of responses in another unit or from another laboratory, or for "
    "a missing covariate. set_aside and outliers() show how the fit treated each row."
)


class Printer:
    """Describes a fit from its training rows. A method may override any part."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.training = analysis, analysis.training

    def title(self) -> str:
        return f"Functional regression ({self.training.method})"

    def facts(self) -> dict[str, Any]:
        """Lines about the model itself."""
        return {f"Chosen {name}": value for name, value in self.training.learned.chosen.items()}

    def call(self, **settings: Any) -> str:
        """The call that makes this fit, with these keyword arguments."""
        fit = self.training
        arguments = ["curves", fit.response] if fit.formula is None else [repr(fit.formula)]
        if fit.formula is None and fit.layout.covariates:
            arguments.append("scalar_covariates")
        arguments += [f"{name}={value!r}" for name, value in settings.items()]
        return f"fregre_{fit.method}({', '.join(arguments)})"

    def headline(self, name: str) -> str:
        """One line, for the fit's class of this `name`."""
        return f"<{name}: {self.training.nobs} samples, R-squared {self.training.r_squared:.4f}>"

    def overview(self) -> dict[str, Any]:
        """The lines of `print`."""
        quality = {"R-squared": f"{self.training.r_squared:.4f}"}
        return data_facts(self.training) | self.facts() | quality

    def notes(self) -> list[Note]:
        """What a reader of any printout must not miss."""
        notes = [AMBIGUOUS_ROWS] if self.training.learned.is_ambiguous else []
        if self.analysis.is_no_better_than_mean:
            notes.append(
                f"On samples that it did not learn from, the fit predicts {self.training.response} "
                "no better than the mean does. One possible cause is wrong pairing: check that "
                "each curve is paired with its own response."
            )
        return list(map(Note, notes))

    def short_report(self) -> Report:
        return Report(self.title(), [Facts(self.overview()), *self.notes()])

    def summary(self) -> Printable:
        sections = [Facts(self.overview()), Facts(held_out_facts(self.training))]
        return Printout(Report(self.title(), [*sections, *self.notes()]))

    def statistics(self) -> dict[str, Any]:
        """The row of `glance`."""
        fit = self.training
        figures = {"method": fit.method, "nobs": fit.nobs, "r_squared": fit.r_squared}
        return figures | self.figures() | held_out_figures(fit)

    def figures(self) -> dict[str, Any]:
        """The columns of that row that are particular to a method."""
        return {}


def held_out_figures(fit: Training[Any]) -> dict[str, Any]:
    """The plain RMSECV and, for a robust fit, that without the outliers, with their number."""
    if not fit.learner.is_robust:
        return {"rmsecv": fit.rmsecv}
    errors = fit.held_out_errors
    regular = np.append(*without_outliers(errors, 0, fit.floor)[::2]) if len(errors) else errors
    return {
        "rmsecv": fit.rmsecv,
        "rmsecv_without_gross": float(np.sqrt(np.mean(regular**2))) if len(regular) else np.nan,
        "n_gross": len(errors) - len(regular),
    }


def held_out_facts(fit: Training[Any]) -> dict[str, str]:
    """Those figures in words; none if the curves are too many to refit."""
    figures = held_out_figures(fit)
    text = format_value(figures["rmsecv"])
    if count := figures.get("n_gross"):
        regular = format_value(figures["rmsecv_without_gross"])
        text += f" ({regular} without {count} outlier{'s' * (count > 1)})"
    return {"RMSECV": text} if text else {}


def data_facts(fit: Training[Any]) -> dict[str, str]:
    """The rows, their groups and their weights."""
    facts = {"Number of observations": count_rows(fit)}
    if classes := fit.call.classes:
        counts = zip(
            classes.labels, np.bincount(fit.y.astype(int), None, len(classes)), strict=True
        )
        facts["Classes"] = ", ".join(f"{label} ({count})" for label, count in counts)
    if origins := fit.call.origins:
        named = (f"{name} is " * (fit.formula is not None) + text for name, text in origins.items())
        facts["Curves"] = "; ".join(named)
    if fit.groups is not None:
        found = " (replicates were found; groups=False takes rows as independent)"
        if fit.call.in_blocks:
            found = (
                " blocks of consecutive rows (the rows appear to be logged in sequence; "
                "groups=False takes them as independent)"
            )
        facts["Groups"] = f"{fit.n_groups}{found if fit.call.found_groups else ''}"
    if fit.prior_weights is not None:
        least, most = format_value(fit.prior_weights.min()), format_value(fit.prior_weights.max())
        facts["Prior weights"] = f"{least} to {most}"
    return facts


def count_rows(fit: Training[Any]) -> str:
    """How many rows were used, and how many were dropped."""
    dropped = f" ({fit.n_dropped} dropped for missing values)" if fit.n_dropped else ""
    return f"{fit.nobs}{dropped}"


def name_set_aside(fit: Training[Any]) -> str:
    """How many samples were set aside, and which."""
    count = fit.set_aside.sum()
    return f"{count} of {fit.nobs}: {name_rows(fit.ids[fit.set_aside])}" if count else "none"
