"""What a row of the table can say, and which rows go together."""

import inspect
import re
from collections.abc import Callable, Set
from dataclasses import KW_ONLY, dataclass, field

import numpy as np


@dataclass(eq=False, repr=False)
class Feature:
    """One row of the table.

    Rows say how they combine through tags. A row *uses* its own name, the arguments that it passes
    and the tags in `uses`. Another row may list such a tag in one of two places:

    - `refuses`: the pair cannot work, so the call must raise an error that names both.
    - `excludes`: the pair has no meaning, as with a change of weights where there are none.
    """

    name: str
    keywords: dict = field(default_factory=dict)  # arguments of the fit function
    _: KW_ONLY
    columns: dict = field(default_factory=dict)  # arguments that take a variable, and its name
    formula: str | None = None  # the right side of the formula
    term: str | None = None  # the functional term, with {} for its curves
    grid: np.ndarray | None = None
    training: Callable | None = None  # changes the training samples
    uses: Set = frozenset()
    refuses: Set = frozenset()
    excludes: Set = frozenset()

    def __post_init__(self):
        self.uses = {self.name, *self.keywords, *self.columns, *self.uses}

    def __repr__(self):
        return self.name

    @property
    def called(self):
        """What an error message calls this feature."""
        return self.name


class Method(Feature):
    """A fit function with its own arguments.

    `response` is a key of `samples.RESPONSES`. `basis` is the method's default one. `lacks` lists
    the keys of `model.RESULTS` that it does not give. `for_minus_y` holds the arguments that give
    the mirror image of the fit.
    """

    OPTIONAL_ARGUMENTS = (
        "scalar_covariates",
        "ncomp",
        "basis",
        "fpca",
        "groups",
        "weights",
        "vcov",
    )

    def __init__(
        self,
        function,
        keywords=(),
        *,
        name=None,
        response="number",
        basis="fpc",
        lacks=(),
        for_minus_y=(),
        **row,
    ):
        super().__init__(name or function.__name__, dict(keywords), **row)
        self.function, self.response, self.basis = function, response, basis
        self.lacks, self.for_minus_y = set(lacks), dict(for_minus_y)
        parameters = inspect.signature(function).parameters
        absent = {argument for argument in self.OPTIONAL_ARGUMENTS if argument not in parameters}
        self.refuses = {*self.refuses, *absent, *([] if "data" in parameters else ["formula"])}

    @property
    def called(self):
        return self.function.__name__


class Rule(Feature):
    """A function of a model that asserts one equivalence.

    `responses` lists the kinds of response to which it applies; by default it applies to all.
    """

    def __init__(self, check, *, responses=None, **row):
        super().__init__(check.__name__, **row)
        self.check, self.responses = check, responses


def refusal(first, second):
    """Patterns that the error for this pair must match, or None if the pair is not refused."""
    for one, other in (first, second), (second, first):
        if tags := one.refuses & other.uses:
            return re.escape(one.called), "|".join(map(re.escape, sorted(tags)))
    return None


def has_meaning(first, second):
    """Whether the two features can be asked for together."""
    for one, other in (first, second), (second, first):
        if one.excludes & other.uses:
            return False
        if isinstance(one, Rule) and isinstance(other, Method):
            applies = one.responses is None or other.response in one.responses
            if not applies or one.uses & other.lacks:
                return False
    return True


def works(first, second):
    return has_meaning(first, second) and refusal(first, second) is None
