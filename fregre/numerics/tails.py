"""How much heavier than normal the tails of the clean errors are."""

from dataclasses import dataclass

import numpy as np

from fregre.arguments import fraction
from fregre.numerics.arrays import Array, spread_positions
from fregre.numerics.scales import without_outliers

# The candidate degrees of freedom, from nearly normal down to 3. Heavier tails would fit outliers.
_DFS = 1 / np.linspace(1e-3, 1 / 3, 12)[:, None]
# The candidate scales, as multiples of the root mean square.
_SCALES = np.linspace(0.55, 1.1, 56)
_MOST_POINTS = 400


@dataclass(frozen=True)
class Tails:
    """A Student t distribution for errors whose root mean square, without outliers, is 1."""

    df: float = np.inf
    scale: float = 1.0

    @classmethod
    def learn(cls, residuals: Array, ncoefficients: int, floor: float) -> "Tails":
        """Maximum likelihood for a truncated t distribution, on the residuals without outliers."""
        from scipy.special import betaln, stdtr

        deviations, limit, _ = without_outliers(residuals, ncoefficients, floor)
        deviations = np.sort(np.abs(deviations - deviations.mean()))
        spread = np.sqrt(np.mean(deviations**2))
        if spread <= floor:
            return cls()
        points = deviations[spread_positions(len(deviations), _MOST_POINTS)] / spread
        falls = np.log1p((points[:, None, None] / _SCALES) ** 2 / _DFS).mean(axis=0)
        inside = 2 * stdtr(_DFS, limit / spread / _SCALES) - 1
        misfit = (_DFS + 1) / 2 * falls + np.log(inside * _SCALES * np.sqrt(_DFS))
        misfit += betaln(0.5, _DFS / 2)
        row, column = np.unravel_index(misfit.argmin(), misfit.shape)
        return cls(float(_DFS[row, 0]), float(_SCALES[column])) if row else cls()

    def widening(self, level: float) -> float:
        """The factor, at least 1, by which a central interval is wider than the normal one."""
        from scipy.special import ndtri, stdtrit

        if self.df == np.inf:
            return 1.0
        upper = (1 + level) / 2
        return max(float(self.scale * stdtrit(self.df, upper) / ndtri(upper)), 1.0)


def t_critical(level: float, df: float) -> float:
    """The half-width of a two-sided t interval, in standard errors."""
    from scipy.special import stdtrit

    return float(stdtrit(df, (1 + fraction("level", level)) / 2))
