"""How well a fit predicts samples that it did not learn from."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.uncertainty import LEVEL
from fregre.display.report import Facts, Note, Printable, Report, Section, Table, format_value
from fregre.display.sample_plots import draw_samples
from fregre.display.style import INK
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.scales import r_squared
from fregre.results.validation_tests import SIGNIFICANCE, repeatability, validation_tests

_HEADINGS = {
    "n": "n",
    "rmse": "RMSE",
    "bias": "Bias",
    "sep": "SEP",
    "slope": "Slope",
    "r_squared": "R²",
    "rpd": "RPD",
    "rpiq": "RPIQ",
    "coverage": "Coverage",
}
_FAILURES = {
    "bias": "the bias of {estimate:.3g} is outside its limits of ±{limit:.3g}",
    "slope": "the slope of {estimate:.3f} is outside its limits of 1 ± {limit:.2g}",
    "sep": "the SEP of {estimate:.3g} is above its limit of {limit:.3g}",
}
# Where the names and the two columns of figures stand, in points to the right of the axes.
_PLOTTED_COLUMNS = ((12, "left"), (100, "right"), (158, "right"))
_LINE_POINTS = 14


@dataclass(frozen=True)
class Figures:
    """The figures of merit of some predictions. One that the rows cannot give is NaN."""

    n: int
    rmse: float = np.nan
    bias: float = np.nan
    sep: float = np.nan
    slope: float = np.nan
    r_squared: float = np.nan
    rpd: float = np.nan
    rpiq: float = np.nan
    coverage: float = np.nan

    @classmethod
    def of(cls, samples: pd.DataFrame) -> "Figures":
        reference, predicted, errors = samples[["reference", "predicted", "error"]].to_numpy().T
        if not len(errors):
            return cls(0)
        figures = {
            "rmse": np.sqrt(np.mean(errors**2)),
            "bias": errors.mean(),
            "coverage": samples["covered"].mean(),
        }
        if len(errors) > 1:
            figures["sep"], centred = errors.std(ddof=1), predicted - predicted.mean()
            if np.ptp(predicted):
                figures["slope"] = centred @ (reference - reference.mean()) / (centred @ centred)
        if np.ptp(reference):
            figures["r_squared"] = r_squared(reference, errors)
            with np.errstate(divide="ignore", invalid="ignore"):
                figures["rpd"] = reference.std(ddof=1) / figures["sep"]
                figures["rpiq"] = np.ptp(np.quantile(reference, [0.25, 0.75])) / figures["sep"]
        return cls(len(errors), **{name: float(value) for name, value in figures.items()})


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation(Printable, Figures):
    """Predictions against reference values. The figures count every sample, flagged or not.

    Attributes
    ----------
    n : int
        The samples scored.
    rmse, bias, sep : float
        Root mean square, mean and standard deviation of the errors, predicted minus reference.
    slope : float
        Of the least-squares line of reference on predicted.
    r_squared : float
        1 − SSE/TSS, which a bias lowers, unlike a squared correlation.
    rpd, rpiq : float
        The standard deviation and the interquartile range of the reference, each over `sep`.
    coverage : float
        The share of the references that lie within their 95% prediction intervals.
    n_flagged : int
        The samples that `outliers` flags, for their curve or for their error.
    unflagged : Figures
        The same nine figures without those samples, as in ``validation.unflagged.rmse``.
    figures : DataFrame
        Both sets, in the rows ``all`` and ``unflagged``, then a row for each level of ``by=``.
    levels : dict of Figures
        The figures of each level of ``by=``.
    tests : DataFrame
        Tests at the 5% level, in the rows ``bias`` (is it 0?), ``slope`` (is it 1?) and ``sep``
        (is it no larger than the prediction intervals assume?), with the columns ``estimate``,
        ``limit``, ``p_value`` and ``passed``. The limit of the slope is its largest allowed
        distance from 1. Replicates count as one sample. A test that cannot be made, as that of
        SEP in cross-validation, has missing values.
    repeatability : float
        The pooled standard deviation of the predictions of replicates; NaN if there are none.
    n_dropped : int
        Samples left out because they lack a reference or a prediction, or have prior weight zero.
    response, source : str
        What was predicted, and where the predictions come from.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm
    >>> meat = datasets.load_tecator()
    >>> validation = fregre_lm("fat ~ fpc(spectra, 15)", meat[:172]).validate(meat[172:215])
    >>> validation.n, round(validation.rmse, 1)
    (43, 2.5)
    """

    unflagged: Figures
    n_dropped: int
    response: str
    source: str
    repeatability: float
    levels: dict[Any, Figures]
    _samples: pd.DataFrame = field(repr=False)
    _groups: Rows = field(repr=False)
    _expected: tuple[float, float, bool] = field(repr=False)

    @classmethod
    def score(
        cls,
        y: Array,
        limits: Array,
        flagged: Mask,
        ids: pd.Index,
        response: str,
        source: str,
        *,
        n_given: int = 0,
        groups: Rows | None = None,
        levels: Any = None,
        transform: Any = None,
        expected: tuple[float, float] = (np.nan, np.nan),
        variances_differ: bool = False,
    ) -> "Validation":
        """From the references and (n, 3) predictions with their limits, NaN where there is none.

        `n_given` also counts rows that were left out earlier. `groups` and `levels` have an entry
        for each row. A `ResponseTransform` is undone before scoring. `expected` holds the error
        that the fit claims for these samples, and its degrees of freedom, for the test of SEP.
        """
        is_scored, n_given = np.isfinite(limits[:, 0] - y), max(n_given, len(y))
        if transform is not None:
            y, limits = transform.inverse(y), transform.inverse(limits)
            response = transform.variable
        predicted, lower, upper = limits.T
        # An exact fit has intervals of no width, which rounding must not make it miss.
        slack = 1e-9 * np.abs(predicted)
        columns = {
            "reference": y,
            "predicted": predicted,
            "error": predicted - y,
            "lwr": lower,
            "upr": upper,
            "covered": (lower - slack <= y) & (y <= upper + slack),
            "flagged": flagged,
        }
        samples = pd.DataFrame(columns, ids)[is_scored]
        if samples.empty:
            raise ValueError(
                f"None of the {n_given} samples has both a reference value and a prediction."
            )
        groups = (np.arange(len(y)) if groups is None else groups)[is_scored]
        parts: Any = ()
        if levels is not None:
            parts = samples.groupby(levels[is_scored], dropna=False, observed=True)
        return cls(
            **asdict(Figures.of(samples)),
            unflagged=Figures.of(samples[~samples["flagged"].to_numpy()]),
            n_dropped=n_given - len(samples),
            response=response,
            source=source,
            repeatability=repeatability(samples, groups),
            levels={level: Figures.of(part) for level, part in parts},
            _samples=samples,
            _groups=groups,
            _expected=(*expected, variances_differ or transform is not None),
        )

    @property
    def n_flagged(self) -> int:
        return self.n - self.unflagged.n

    @property
    def figures(self) -> pd.DataFrame:
        sets = (self, self.unflagged, *self.levels.values())
        rows = [[getattr(each, name) for name in _HEADINGS] for each in sets]
        return pd.DataFrame(rows, ["all", "unflagged", *self.levels], list(_HEADINGS))

    @cached_property
    def tests(self) -> pd.DataFrame:
        return validation_tests(self._samples, self._groups, *self._expected)

    def to_frame(self) -> pd.DataFrame:
        """A row for each sample: reference, predicted, error, lwr, upr, covered and flagged."""
        return self._samples.copy()

    def plot(self, ax: Any = None) -> Any:
        """Reference against predicted, with the figures and the flagged samples' names.

        The printed slope is that of the points as drawn. Needs the ``plot`` extra. Returns the
        axes.
        """
        reference, predicted = self._samples[["reference", "predicted"]].to_numpy().T
        ax = draw_samples(
            predicted,
            reference,
            flagged=self._samples["flagged"].to_numpy(),
            labels=self._samples.index,
            diagonal=True,
            main=self.source,
            xlab=f"Predicted {self.response}",
            ylab=f"Reference {self.response}",
            ax=ax,
        )
        span = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
        ax.set(xlim=span, ylim=span)
        table = self._printed()[: 2 if self.n_flagged else 1].T
        look = {"fontsize": 9, "color": INK, "textcoords": "offset points"}
        columns = [["", *table.index], *([name, *cells] for name, cells in table.items())]
        for cells, (offset, side) in zip(columns, _PLOTTED_COLUMNS, strict=False):
            for line, cell in enumerate(reversed(cells)):
                place = offset, line * _LINE_POINTS
                ax.annotate(cell, (1, 0), place, "axes fraction", ha=side, **look)
        return ax

    def _printed(self) -> pd.DataFrame:
        figures = self.figures[[True, self.n_flagged > 0] + [True] * len(self.levels)]
        # Errors get the decimals that show three digits of the smaller RMSE.
        decimals = 2 - int(np.floor(np.log10(np.fmin(self.rmse, self.unflagged.rmse) or 1)))
        error = f"z.{max(decimals, 0)}f" if -6 < decimals < 8 else ".2e"
        formats = ["d", error, error, error, ".3f", ".3f", "#.3g", "#.3g", ".0%"]
        table = pd.DataFrame(index=["All", *["Unflagged"] * bool(self.n_flagged), *self.levels])
        for (name, values), spec in zip(figures.items(), formats, strict=True):
            table[name] = ["" if np.isnan(v) else format(v, spec).rstrip(".") for v in values]
        return table.rename(columns=_HEADINGS)

    def _report(self) -> Report:
        facts = {"Source": self.source, "Flagged": f"{self.n_flagged} of {self.n} samples"}
        if self.n_dropped:
            facts["Not scored"] = (
                f"{self.n_dropped} more, without a reference, prediction or weight"
            )
        note = Note(f"Bias is predicted minus reference. Coverage is of {LEVEL:.0%} intervals.")
        if (count := len(np.unique(self._groups))) < self.n:
            facts["Independent samples"] = f"{count} (the tests count each group as one)"
        if not np.isnan(self.repeatability):
            facts["Repeatability"] = format_value(self.repeatability, 3)
        table = Table(self._printed(), most_rows=None)
        sections: list[Section] = [Facts(facts), table, note, *self._verdicts()]
        return Report(f"Validation of {self.response}", sections)

    def _verdicts(self) -> list[Note]:
        """A sentence for each test that failed, or one that names the tests that passed."""
        made = self.tests.dropna()
        failures = [
            Note(f"FAILED: {_FAILURES[name].format(**test)} (p = {test['p_value']:.2g}).")
            for name, test in made.iterrows()
            if not test["passed"]
        ]
        if failures or made.empty:
            return failures
        names = ", ".join(made.index).replace("sep", "SEP")
        return [Note(f"Tests passed at the {SIGNIFICANCE:.0%} level: {names}.")]
