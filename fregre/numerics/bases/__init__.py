"""The bases that reduce curves to scores."""

from fregre.numerics.bases.basis import Basis
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.bases.pls import Pls
from fregre.numerics.bases.smooth import Smooth

BASES: dict[str, Basis] = {basis.name: basis for basis in (Fpc(), Pls(), Smooth())}
