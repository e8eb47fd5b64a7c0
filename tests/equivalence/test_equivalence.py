"""Changes that must leave a result as it was, tested over every pair of features.

Each case is named after its rule and its features, so `-k` selects any of them:

    pytest tests/equivalence -k fregre_auto
    pytest tests/equivalence -k "sign_of_y and smooth"
"""

import inspect
import re
from itertools import combinations, product

import pytest

import fregre
from tests.equivalence.covering import case_name, complete, cover
from tests.equivalence.features import has_meaning, refusal, works
from tests.equivalence.model import model_of
from tests.equivalence.rules import RULES
from tests.equivalence.table import METHODS, TABLE

# Cases that once failed in the run over all triples, and that no pair shows.
TRIPLES = [
    "zero_weight_rows_dropped-fregre_lm-by_level-quadratic-formula_dict-zero_weights-"
    "replicate_scans-default_vcov-uneven_grid",
]


def case_named(name):
    rule, *features = (
        next(row for row in rows if row.name == part)
        for rows, part in zip([RULES, *TABLE], name.split("-"), strict=True)
    )
    return rule, tuple(features)


CASES = [*cover(TABLE, RULES), *map(case_named, TRIPLES)]
PAIRS = [pair for lists in combinations([*TABLE, RULES], 2) for pair in product(*lists)]
REFUSED = [pair for pair in PAIRS if has_meaning(*pair) and refusal(*pair)]


@pytest.mark.parametrize(
    ("rule", "features"), CASES, ids=[case_name(rule, *features) for rule, features in CASES]
)
def test_rule(rule, features):
    rule.check(model_of(features))


@pytest.mark.parametrize("pair", REFUSED, ids=[case_name(*pair) for pair in REFUSED])
def test_refusal(pair):
    """A pair that cannot work raises an error that names both features."""
    first, second = pair
    # Take the plainest model that the second feature allows, and put the first feature into it.
    plain = complete(TABLE, [second], [second])
    model = model_of(
        tuple(first if first in rows else each for rows, each in zip(TABLE, plain, strict=True))
    )
    with pytest.raises((TypeError, ValueError)) as error:
        second.check(model) if second in RULES else model.fit(model.training)
    for pattern in refusal(*pair):
        assert re.search(pattern, str(error.value)), (pattern, str(error.value))


def test_every_pair_that_can_work_is_in_a_case():
    met = {pair for rule, features in CASES for pair in combinations((*features, rule), 2)}
    assert met == {pair for pair in PAIRS if works(*pair)}


def test_every_fit_function_is_in_the_table():
    functions = {getattr(fregre, name) for name in fregre.__all__ if name.startswith("fregre_")}
    fits = {
        function
        for function in functions
        if "fdataobj" in inspect.signature(function).parameters
        and not function.__name__.endswith(("_cv", "_compare"))
    }
    assert fits <= {method.function for method in METHODS}
