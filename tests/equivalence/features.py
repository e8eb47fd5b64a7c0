"""What a row of the table can say, and which rows go together."""

import inspect
import re
from collections.abc import Callable, Set
from dataclasses import KW_ONLY, dataclass, field

import numpy as np


@dataclass(frozen=True)
class Response:
    """A kind of response: how it is made from a continuous one, and what its fits give."""

    from_number: Callable
    results: tuple  # keys of `model.RESULTS`


FLAGS = ("flags", "response flags", "training flags")
INTERVALS = ("prediction interval", "confidence interval")
NUMBER = Response(lambda y: y, ("predictions", *INTERVALS, *FLAGS, "tests"))
COUNT = Response(
    lambda y: np.round(np.exp(np.minimum(y, 7.5) - 4)),
    ("predictions", "confidence interval", *FLAGS, "tests"),
)
# The sine makes the classes overlap.
YES_OR_NO = Response(
    lambda y: np.where(y + 0.5 * np.sin(99 * y) > 6.6, "yes", "no").astype(object), COUNT.results
)
CLASSES = Response(
    lambda y: np.array(["low", "middle", "high"], object)[np.digitize(y, [6.3, 6.9])],
    ("predictions", "probabilities", *FLAGS),
)

OPTIONAL_ARGUMENTS = {"scalar_covariates", "ncomp", "basis", "fpca", "groups", "weights", "vcov"}


@dataclass(eq=False, repr=False)
class Feature:
    """One row of the table, or one rule.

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
    check: Callable | None = None  # a rule's function, which takes a model
    responses: Set | None = None  # the kinds of response to which it applies; by default all
    uses: Set = frozenset()
    refuses: Set = frozenset()
    excludes: Set = frozenset()

    def __post_init__(self):
        self.uses = {self.name, *self.keywords, *self.columns, *self.uses}

    def __repr__(self):
        return self.name

    @property
    def name_in_errors(self):
        return self.name

    def has_meaning_with(self, other):
        return not self.excludes & other.uses


@dataclass(eq=False, repr=False, kw_only=True)
class Method(Feature):
    """A fit function with its own arguments. It refuses the arguments that its signature lacks."""

    function: Callable
    response: Response = NUMBER
    lacks: Set = frozenset()  # results of its kind of response that it does not give
    for_minus_y: dict = field(default_factory=dict)  # arguments for the mirror image of the fit

    def __post_init__(self):
        super().__post_init__()
        parameters = inspect.signature(self.function).parameters
        self.refuses = self.refuses | (OPTIONAL_ARGUMENTS - parameters.keys())
        if "data" not in parameters:
            self.refuses |= {"formula"}

    @property
    def name_in_errors(self):
        return self.function.__name__

    def has_meaning_with(self, other):
        applies = other.responses is None or self.response in other.responses
        return applies and not self.lacks & other.uses and super().has_meaning_with(other)


def method(function, keywords=(), *, name=None, **row):
    """A row of the list of methods. It is named after its function, unless it has a `name`."""
    return Method(name or function.__name__, dict(keywords), function=function, **row)


def refusal(first, second):
    """Patterns that the error for this pair must match, or None if the pair is not refused."""
    for one, other in (first, second), (second, first):
        if tags := one.refuses & other.uses:
            return re.escape(one.name_in_errors), "|".join(map(re.escape, sorted(tags)))
    return None


def has_meaning(first, second):
    return first.has_meaning_with(second) and second.has_meaning_with(first)


def works(first, second):
    return has_meaning(first, second) and refusal(first, second) is None
