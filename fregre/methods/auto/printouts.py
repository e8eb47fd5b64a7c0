"""What `print` and `summary` say about an automatic calibration."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.learner import FOLDS
from fregre.display.report import Facts, Note, Printable, Report, Table, format_value
from fregre.methods.auto.analysis import AutoAnalysis
from fregre.methods.auto.held_out import is_refitted
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments
from fregre.results.printouts import Printer, data_facts, held_out_facts, name_set_aside

_MEMBERS_SHOWN, _RANGES_SHOWN = 5, 3
# A range stands out with this many times its even share of the weight, and this much in all.
_STANDS_OUT, _LEAST_SHARE = 1.5, 0.05


@dataclass(frozen=True, repr=False)
class AutoSummary(Printable):
    """The full description of an automatic calibration, which shows itself when printed.

    Attributes
    ----------
    call : str
    members : pandas.DataFrame
        As `FregreAuto.members`.
    statistics : pandas.Series
        As `FregreAuto.glance` gives them.
    """

    call: str
    members: pd.DataFrame
    statistics: pd.Series
    report: Report = field(compare=False)

    def _report(self) -> Report:
        return self.report


class AutoPrinter(Printer):
    analysis: AutoAnalysis

    def title(self) -> str:
        return "Automatic Calibration"

    def call(self, **settings: Any) -> str:
        return super().call(**({"linear": True} if self.training.settings["linear"] else {}))

    def figures(self) -> dict[str, Any]:
        return {
            "n_groups": self.training.n_groups,
            "n_members": len(self.analysis.average.members),
            "n_set_aside": int(self.training.set_aside.sum()),
            "nonlinear_weight": _nonlinear_weight(self.analysis.members),
        }

    def headline(self, name: str) -> str:
        fit = self.training
        count = len(self.analysis.average.members)
        return f"<{name}: {fit.nobs} samples, {fit.set_aside.sum()} set aside, {count} members>"

    def overview(self) -> dict[str, Any]:
        count, tried = len(self.analysis.average.members), self.analysis.learned.tried
        return {
            "Call": self.call(),
            **data_facts(self.training),
            "Set aside": name_set_aside(self.training),
            "Members": f"{count} of {tried} models tried",
        }

    def error_facts(self) -> dict[str, str]:
        fit = self.training
        how = f"the members, with each {'row' if fit.groups is None else 'group'} left out in turn"
        if is_refitted(fit.call.data):
            how = f"{FOLDS}-fold refits of the whole procedure"
        return held_out_facts(fit) | {"RMSECV is from": how}

    def summary(self) -> AutoSummary:
        members = self.analysis.members
        mattered = {
            "Preprocessing": _preprocessing(members),
            "Range": _ranges(self.analysis),
            "Nonlinear": f"{_nonlinear_weight(members):.0%} of the weight",
        }
        shown = members.assign(weight=members["weight"].map("{:.2f}".format)).iloc[:_MEMBERS_SHOWN]
        sections: list[Facts | Note | Table] = [
            Facts(self.overview()),
            Facts(self.error_facts()),
            Facts(mattered),
            Table(shown, "Heaviest members:", show_index=False),
            *self.notes(),
        ]
        report = Report(self.title(), sections)
        return AutoSummary(self.call(), members, pd.Series(self.statistics()), report)


def _nonlinear_weight(members: pd.DataFrame) -> float:
    is_curved = (members["kernel"] != "linear") | (members["response"] != "as given")
    return float(
        members["weight"][is_curved | (members["preprocessing"] == "shift-invariant")].sum()
    )


def _preprocessing(members: pd.DataFrame) -> str:
    words = {"SNV": "SNV", "derivative 1": "first derivative", "derivative 2": "second derivative"}
    words["shift-invariant"] = "shift-invariant"
    steps, weights = members["preprocessing"], members["weight"]
    shares = {word: weights[steps.str.contains(step)].sum() for step, word in words.items()}
    shares["none"] = weights[steps == "none"].sum()
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    return ", ".join(f"{word} {share:.0%}" for word, share in ranked if share >= 0.005)


def standing_out(grid: Array, emphasis: Array) -> list[tuple[float, float, float]]:
    """Start, end and share of the ranges with well over an even share, largest first."""
    ranges = []
    for stretch in grid_segments(grid):
        high = emphasis[stretch] > _STANDS_OUT * emphasis.mean()
        edges = np.flatnonzero(np.diff(high, prepend=False, append=False)).reshape(-1, 2)
        for run in (stretch[start:end] for start, end in edges):
            ranges.append((float(grid[run[0]]), float(grid[run[-1]]), float(emphasis[run].sum())))
    ranges = [each for each in ranges if each[2] >= _LEAST_SHARE]
    return sorted(ranges, key=lambda each: -each[2])[:_RANGES_SHOWN]


def _ranges(fit: AutoAnalysis) -> str:
    parts, several = [], len(fit.training.layout.functionals) > 1
    for functional, emphasis in zip(
        fit.training.layout.functionals, fit.learned.emphasis, strict=True
    ):
        ranges = [
            f"{format_value(start)} to {format_value(end)} ({share:.0%})"
            for start, end, share in standing_out(functional.grid, emphasis)
        ]
        name = f"{functional.name} ({emphasis.sum():.0%}): " * several
        parts.append(name + (", ".join(ranges) or "no part stands out"))
    return "; ".join(parts)
