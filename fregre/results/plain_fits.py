"""What users get from `fregre_basis` and `fregre_np`."""

from collections.abc import Sequence
from typing import Any

from fregre.display.report import Facts, Note, Printable, Report
from fregre.numerics.arrays import Array
from fregre.results.fit import Field, Fit, Kind
from fregre.results.plain import TrainedNeighbours, TrainedPlain, TrainedRidge
from fregre.results.plots import SamplePanels, plot_panels
from fregre.results.printouts import data_facts, held_out_facts, held_out_figures
from fregre.results.serving import Printout


class _Printer:
    def __init__(self, name: str, title: str) -> None:
        self._name, self._title = name, title

    def headline(self, fit: TrainedPlain) -> str:
        return f"<{self._name}: {fit.nobs} samples, R-squared {fit.r_squared:.4f}>"

    def short_report(self, fit: TrainedPlain, *more: Facts | Note) -> Report:
        facts = data_facts(fit) | fit.facts() | {"R-squared": f"{fit.r_squared:.4f}"}
        return Report(self._title, [Facts(facts), *more])

    def summarise(self, fit: TrainedPlain) -> Printable:
        return Printout(self.short_report(fit, Facts(held_out_facts(fit))))

    def statistics(self, fit: TrainedPlain) -> dict[str, Any]:
        figures = {name: getattr(fit, name) for name in ("method", "nobs", "r_squared", "sr2")}
        return figures | held_out_figures(fit)


class _PlainFit(Fit[Kind]):
    sr2 = Field()

    def plot(self, which: str | Sequence[str] | None = None, *, ax: Any = None) -> Any:
        """Draw "fitted", "residuals", "qq", "outliers" or "distances"; by default the first two.

        Returns the axes if `which` is one name, else the figure. Needs the ``plot`` extra.
        """
        panels = SamplePanels(self._trained).by_name()
        return plot_panels(panels, which or ("fitted", "residuals"), ax)


class FregreBasis(_PlainFit[TrainedRidge]):
    """A ridge regression on grid values, ŷ = `intercept` + X · `coefficients`.

    Attributes
    ----------
    coefficients, mean_x : ndarray, shape (m,)
        The regression vector, and the mean curve.
    intercept, mean_y, lambda_, r_squared : float
    sr2 : float
        RSS over n less the trace of the hat matrix.
    fitted_values, residuals, y : shape (n,)
    """

    _printer = _Printer("FregreBasis", "Functional ridge regression")

    @property
    def coefficients(self) -> Array:
        return self._trained.model.coefficients.copy()

    @property
    def intercept(self) -> float:
        return self._trained.model.intercept

    @property
    def mean_x(self) -> Array:
        return self._trained.model.mean.copy()

    @property
    def mean_y(self) -> float:
        return self.intercept + float(self.mean_x @ self.coefficients)

    @property
    def lambda_(self) -> float:
        return self._trained.learner.penalty


class FregreNP(_PlainFit[TrainedNeighbours]):
    """A kernel regression on the distances between curves.

    Attributes
    ----------
    fitted_values, residuals, y : shape (n,)
        Each fitted value leaves out its own row, or its own group.
    h_opt : float or None
        The bandwidth, for ``"S.NW"``.
    k_opt : int, ndarray of shape (n,), or None
        The number of neighbours: of all curves for ``"kNN.gCV"``, of each for ``"kNN.lCV"``.
    mdist : ndarray, shape (n, n)
        The distances between the training curves.
    sr2, r_squared : float
        The first is the mean squared residual.
    """

    _printer = _Printer("FregreNP", "Nonparametric functional regression")
    h_opt, k_opt, mdist = Field(), Field(), Field()
