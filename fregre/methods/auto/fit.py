"""What users get from `fregre_auto`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fregre.curves.container import FData
from fregre.display.curve_plots import draw_bands
from fregre.display.report import format_value
from fregre.display.summary_plots import draw_bars
from fregre.methods.auto.analysis import AutoAnalysis
from fregre.methods.auto.linear import BetaBasis
from fregre.methods.auto.printouts import AutoPrinter, standing_out
from fregre.methods.linear.fit import beta_curve, linear_fit
from fregre.numerics.quadrature import grid_segments
from fregre.results.fit import Figure, Fit
from fregre.results.plots import SamplePanels, plot_panels

OVERVIEW = ("held_out", "outliers", "range", "members")
_MEMBERS_DRAWN = 8


class FregreAuto(Fit):
    """An average of linear and kernel models of a number on curves.

    Values for each sample are arrays, or Series if the fit was given pandas objects.

    Attributes
    ----------
    members : DataFrame
        A row for each model, heaviest first: its ``weight``; the ``curves`` it uses, if there
        are several; their ``preprocessing``; the ``start`` and ``end`` of its range; the
        ``scaling`` of its points; its ``kernel``; how it takes ``covariates``, if there are any,
        and the ``response``; and its ``rmse`` on held-out rows that were not set aside.
    beta_t : FData
        With ``linear=True``, the coefficient curve of the first curves; see `beta`.
    fitted_values, residuals, y : shape (n,)
        A kernel model can follow its own rows closely, so these residuals understate the error.
        `summary`, `outliers` and `validate` use rows that the models did not see.
    set_aside : ndarray of bool, shape (n,)
        The rows that the fit did not learn from. `outliers` says what is wrong with them.
    groups, prior_weights : shape (n,), or None
    r_squared : float
    nobs, n_dropped : int
    method, call : str
    formula : str or None

    Examples
    --------
    >>> from fregre import datasets, fregre_auto
    >>> nir = datasets.load_nir()
    >>> fit = fregre_auto(nir, nir.metadata["y_contam"])
    >>> round(float(fit.members["weight"].sum()), 6)
    1.0
    """

    _analysis_type, _printer_type = AutoAnalysis, AutoPrinter
    _reported_panels = OVERVIEW

    members = Figure(lambda fit: fit._analysis.members)

    @property
    def beta_t(self) -> FData:
        if self._calibration.layout.functionals[0].basis != BetaBasis():
            raise AttributeError(
                "Only a fit with linear=True has a beta_t. Refit with that option."
            )
        return self.beta()

    def beta(self, term: str | None = None) -> FData:
        """The coefficient curve of a fit with ``linear=True``.

        Parameters
        ----------
        term : str, optional
            The name of the curves. By default the first.

        Returns
        -------
        FData
            One curve. Its integral against a centred curve is that curve's part of the prediction.

        Examples
        --------
        >>> from fregre import datasets, fregre_auto
        >>> nir = datasets.load_nir()[:60]
        >>> fregre_auto(nir, nir.metadata["y_contam"], linear=True).beta().data.shape
        (1, 100)
        """
        return beta_curve(linear_fit(self)._calibration.model, term)

    def plot(
        self, which: str | Sequence[str] | None = None, *, term: str | None = None, ax: Any = None
    ) -> Any:
        """Draw the fit. Needs the ``plot`` extra.

        Parameters
        ----------
        which : str or list of str, optional
            Any of "held_out", "outliers", "range", "members", "fitted", "residuals", "qq",
            "distances" and "weights". By default the first four.
        term : str, optional
            The curves of "range"; by default the first.
        ax : matplotlib Axes, optional
            Where to draw; an array of them for several panels.

        Returns
        -------
        Axes or Figure
            The axes if `which` is one name, else the figure.

        Examples
        --------
        >>> from fregre import datasets, fregre_auto
        >>> nir = datasets.load_nir()[:60]
        >>> len(fregre_auto(nir, nir.metadata["y_contam"]).plot().axes)
        4
        """
        fit, samples = self._analysis, SamplePanels(self._analysis)
        panels = {"held_out": partial(_held_out, fit, samples), **member_panels(fit, term)}
        return plot_panels({**panels, **samples.by_name()}, which or OVERVIEW, ax)


def member_panels(fit: AutoAnalysis, term: str | None) -> dict[str, Any]:
    """The figures that describe the members, whatever the kind of response."""
    return {"range": partial(_range, fit, term), "members": partial(_members, fit)}


def _held_out(fit: AutoAnalysis, samples: SamplePanels, ax: Any) -> Any:
    names = (
        "Observed against held-out",
        f"Held-out {fit.training.response}",
        f"Observed {fit.training.response}",
    )
    return samples.draw(
        fit.training.y - fit.learned.errors, fit.training.y, *names, ax, diagonal=True
    )


def _range(fit: AutoAnalysis, term: str | None, ax: Any) -> Any:
    inputs, position = fit.training.layout.functionals, fit.training.layout.position_of(term)
    functional, emphasis = inputs[position], fit.learned.emphasis[position]
    return draw_bands(
        functional.grid,
        {functional.name: (emphasis * len(emphasis) * len(inputs), None, None)},
        segments=grid_segments(functional.grid),
        shaded=[each[:2] for each in standing_out(functional.grid, emphasis)],
        shaded_as="Stands out",
        main="Where the members look",
        xlab=functional.axis_names.get("xlab", ""),
        ylab="Weight, as a multiple of an even share",
        ax=ax,
    )


def _members(fit: AutoAnalysis, ax: Any) -> Any:
    members = fit.members.iloc[:_MEMBERS_DRAWN]
    steps = members["preprocessing"].str.replace(
        r"derivative (\d) over (\d+).*", r"D\1/\2", regex=True
    )
    ranges = members["start"].map(format_value) + "–" + members["end"].map(format_value)
    ranges = ranges.mask(members["scaling"] == "band weights", "by bands")
    labels = [f"{j}: {steps[j]}, {ranges[j]}, {kind}" for j, kind in members["kernel"].items()]
    weights = {"Weight": members["weight"].to_numpy()}
    return draw_bars(labels, weights, main="Heaviest members", xlab="Weight", ax=ax)
