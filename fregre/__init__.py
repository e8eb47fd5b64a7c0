"""Robust regression of a number on curves."""

from fregre import api, curves, datasets, errors, explain, inference
from fregre.api import *  # noqa: F403
from fregre.curves import *  # noqa: F403
from fregre.design.functional_term import fpc, pls, smooth
from fregre.errors import *  # noqa: F403
from fregre.explain import *  # noqa: F403
from fregre.inference import *  # noqa: F403

__version__ = "0.3.0"

__all__ = ["datasets", "fpc", "pls", "smooth"]
__all__ += errors.__all__
__all__ += curves.__all__
__all__ += api.__all__
__all__ += inference.__all__
__all__ += explain.__all__
