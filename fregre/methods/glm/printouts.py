"""What `print`, `summary` and `glance` say about a generalised linear fit."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.display.report import Note, format_value
from fregre.methods.glm.analysis import GlmAnalysis, GlmEstimate
from fregre.methods.glm.procedure import OPTIONS
from fregre.methods.linear.printouts import COVARIANCES, LinearPrinter
from fregre.methods.method import SHARED_OPTIONS
from fregre.results.printouts import Printer, data_facts, name_set_aside


class GlmPrinter(LinearPrinter):
    analysis: GlmAnalysis
    estimate: GlmEstimate

    def title(self) -> str:
        return f"{'Robust ' * self.is_robust}Functional {self.estimate.family.title} Regression"

    def call(self, **settings: Any) -> str:
        training, defaults = self.training, OPTIONS | SHARED_OPTIONS
        if len(self.sizes) == len(training.layout.functionals) == 1:
            settings["ncomp"] = training.layout.ncomp
        shown = (name for name in ("family", "robust", *SHARED_OPTIONS))
        settings |= {k: training.settings[k] for k in shown if training.settings[k] != defaults[k]}
        return Printer.call(self, **settings)

    def headline(self, name: str) -> str:
        explained = f"{self._explained:.1%} of the deviance explained"
        return f"<{name} {self.estimate.family.name}: {self.training.nobs} samples, {explained}>"

    @property
    def _explained(self) -> float:
        criteria = self.estimate.criteria
        return 1 - criteria["deviance"] / (criteria["null_deviance"] or np.nan)

    def facts(self) -> dict[str, Any]:
        facts = super().facts()
        if classes := self.training.call.classes:
            facts["Probability of"] = str(classes.labels[1])
            if self.is_robust:
                facts["Set aside as wrong labels"] = name_set_aside(self.training)
        return facts

    def overview(self) -> dict[str, Any]:
        facts = {"Formula": self.training.formula} if self.training.formula else {}
        facts |= data_facts(self.training) | self.facts()
        return facts | {"Deviance explained": f"{self._explained:.1%}"}

    def notes(self) -> list[Note]:
        notes, estimate = [], self.estimate
        if estimate.learned.root.is_firth:
            what = "the classes" if self.training.call.classes else "some counts of zero"
            notes.append(
                f"The predictors separate {what}, wholly or in part, so the usual estimate would "
                "be infinite. Firth's penalty keeps the coefficients finite."
            )
        if estimate.dispersion > 1:
            allows = "do not allow" if estimate.vcov == "classical" else "allow"
            notes.append(
                f"The counts are overdispersed: their variance is {estimate.dispersion:.3g} times "
                f"their mean. The standard errors {allows} for that."
            )
        return list(map(Note, notes))

    def statistics(self) -> dict[str, Any]:
        training, estimate = self.training, self.estimate
        rows = ~np.isnan(training.held_out) & ~training.set_aside
        held_out = estimate.family.deviance(training.y[rows], training.held_out[rows])
        weights = training.call.data.weights_or_ones[rows]
        return {
            "method": training.method,
            "family": estimate.family.name,
            "nobs": training.nobs,
            **estimate.criteria,
            "cv_deviance": float(np.average(held_out, weights=weights)) if rows.any() else np.nan,
            "rmsecv": training.rmsecv,
            "dispersion": estimate.dispersion,
            "df_residual": estimate.df_residual,
            "ncomp": sum(self.sizes.values()),
            "edf": estimate.edf,
            "n_groups": training.n_groups,
            "vcov": estimate.vcov,
            "firth": estimate.learned.root.is_firth,
            "iterations": estimate.solution.iterations,
            "converged": training.learned.converged,
        }

    def _printed(self, table: pd.DataFrame) -> pd.DataFrame:
        names = {"t value": "z value", "Pr(>|t|)": "Pr(>|z|)"}
        is_normal = np.isinf(self.analysis.covariance.most_df)
        return super()._printed(table).rename(columns=names if is_normal else {})

    def _quality(self, figures: dict[str, Any]) -> dict[str, str]:
        shown = {name: format_value(value) for name, value in figures.items()}
        df = shown["df_residual"]
        facts = {
            "Covariance": COVARIANCES[figures["vcov"]],
            "Null deviance": shown["null_deviance"],
            "Residual deviance": f"{shown['deviance']} on {df} degrees of freedom",
            "Cross-validated deviance per sample": shown["cv_deviance"],
            "AIC": shown.get("aic", ""),
            "Down-weighted to less than half": f"{self._count_below(0.5)} samples" * self.is_robust,
            "Converged": f"{figures['converged']}, after {figures['iterations']} iterations",
        }
        return {name: text for name, text in facts.items() if text}

    def _remarks(self) -> list[str]:
        return []
