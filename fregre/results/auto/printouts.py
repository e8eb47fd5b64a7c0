"""What `print` and `summary` say about an automatic calibration."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fregre.display.report import Facts, Note, Printable, Report, Table, format_value
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments
from fregre.results.auto.trained import FOLDS, TrainedAuto
from fregre.results.printouts import data_facts, held_out_facts, held_out_figures

_TITLE = "Automatic Calibration"
_MEMBERS_SHOWN, _NAMES_SHOWN, _RANGES_SHOWN = 5, 12, 3
# A range stands out with this many times its even share of the weight, and this much in all.
_STANDS_OUT, _LEAST_SHARE = 1.5, 0.05
# Without a gain of this share over the mean, the curves are said not to predict.
_LEAST_GAIN = 0.02


@dataclass(frozen=True, repr=False)
class AutoSummary(Printable):
    """The long account of an automatic calibration, which shows itself when printed.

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


def call_text(fit: TrainedAuto) -> str:
    if fit.formula is not None:
        return f"fregre_auto({fit.formula!r})"
    covariates = ", scalar_covariates" * bool(fit.layout.covariates)
    return f"fregre_auto(curves, {fit.response}{covariates})"


def statistics(fit: TrainedAuto) -> dict[str, Any]:
    figures = {name: getattr(fit, name) for name in ("method", "nobs", "n_groups", "r_squared")}
    figures |= {"n_members": len(fit.model.members), "n_set_aside": int(fit.set_aside.sum())}
    return figures | {"nonlinear_weight": _nonlinear_weight(fit.members)} | held_out_figures(fit)


def headline(fit: TrainedAuto) -> str:
    return (
        f"<FregreAuto: {fit.nobs} samples, {fit.set_aside.sum()} set aside, "
        f"{len(fit.model.members)} members>"
    )


def short_report(fit: TrainedAuto) -> Report:
    return Report(_TITLE, [Facts(_overview(fit))])


def summarise(fit: TrainedAuto) -> AutoSummary:
    members = fit.members
    how = f"{FOLDS}-fold refits of the whole procedure" if fit.is_refitted else "the members"
    unit = "row" if fit.groups is None else "group"
    how += f", each {unit} left out in turn" * (not fit.is_refitted)
    mattered = {
        "Preprocessing": _preprocessing(members),
        "Range": _ranges(fit),
        "Nonlinear": f"{_nonlinear_weight(members):.0%} of the weight",
    }
    shown = members.assign(weight=members["weight"].map("{:.2f}".format)).iloc[:_MEMBERS_SHOWN]
    sections: list[Facts | Note | Table] = [
        Facts(_overview(fit)),
        Facts(held_out_facts(fit) | {"RMSECV is from": how}),
        Facts(mattered),
        Table(shown, "Heaviest members:", show_index=False),
        *map(Note, _remarks(fit)),
    ]
    report = Report(_TITLE, sections)
    return AutoSummary(call_text(fit), members, pd.Series(statistics(fit)), report)


def _overview(fit: TrainedAuto) -> dict[str, str]:
    names = [str(name) for name in fit.ids[fit.set_aside][: _NAMES_SHOWN + 1]]
    names[_NAMES_SHOWN:] = ["..."] * (len(names) > _NAMES_SHOWN)
    return {
        "Call": call_text(fit),
        **data_facts(fit),
        "Set aside": f"{fit.set_aside.sum()} ({', '.join(names)})" if names else "none",
        "Members": f"{len(fit.model.members)} of {fit.learned.tried} models tried",
    }


def _nonlinear_weight(members: pd.DataFrame) -> float:
    bent = (members["kernel"] != "linear") | (members["response"] != "as given")
    return float(members["weight"][bent].sum())


def _preprocessing(members: pd.DataFrame) -> str:
    words = {"SNV": "SNV", "derivative 1": "first derivative", "derivative 2": "second derivative"}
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


def _ranges(fit: TrainedAuto) -> str:
    parts, several = [], len(fit.layout.functionals) > 1
    for functional, emphasis in zip(fit.layout.functionals, fit.learned.emphasis, strict=True):
        ranges = [
            f"{format_value(start)} to {format_value(end)} ({share:.0%})"
            for start, end, share in standing_out(functional.grid, emphasis)
        ]
        name = f"{functional.name} ({emphasis.sum():.0%}): " * several
        parts.append(name + (", ".join(ranges) or "no part stands out"))
    return "; ".join(parts)


def _remarks(fit: TrainedAuto) -> list[str]:
    sound = ~fit.set_aside & ~np.isnan(fit.held_out)
    y, errors = fit.y[sound], (fit.y - fit.held_out)[sound]
    if not sound.any() or np.sqrt(np.mean(errors**2)) < (1 - _LEAST_GAIN) * y.std():
        return []
    return [f"The fit predicts {fit.response} no better than its mean does."]
