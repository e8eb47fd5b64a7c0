"""The left side of a formula: several responses, and transformations that can be inverted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fregre import fregre_lm
from fregre.design.formula import read_formula, split_responses
from fregre.design.restoring import restore_reader

DATA = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (30, 4)), columns=list("abuv"))


def test_cbind_is_split_into_one_formula_for_each_response():
    assert split_responses("cbind(a, log(b, 2), `c, (d ~ e`, sum = a + b) ~ u * v") == {
        "a": "a ~ u * v",
        "log(b, 2)": "log(b, 2) ~ u * v",
        "c, (d ~ e": "`c, (d ~ e` ~ u * v",
        "sum": "I(a + b) ~ u * v",
    }


@pytest.mark.parametrize("left", ["a", "cbind", "`cbind(a, b)`", "cbind(a, b) + cbind(c)"])
def test_other_formulas_are_not_split(left):
    assert split_responses(f"{left} ~ u") is None


@pytest.mark.parametrize("left", ["cbind()", "cbind(a, )", "cbind(a, `a`)"])
def test_empty_or_repeated_responses_are_refused(left):
    with pytest.raises(ValueError, match="given once"):
        split_responses(f"{left} ~ u")


@pytest.mark.parametrize(
    ("name", "response"),
    [("b", "np.log(b)"), ("b", "b.clip(2)"), ("b . 1", "`b . 1`"), ("b`, c", "Q('b`, c')")],
)
def test_the_dot_leaves_out_every_response(name, response):
    data = DATA.rename(columns={"b": name})
    for formula in split_responses(f"cbind(a, {response}) ~ .^2").values():
        assert list(fregre_lm(formula, data).tidy().index) == ["(Intercept)", "u", "v", "u:v"]


@pytest.mark.parametrize(
    "left",
    ["log(a)", "log10(a)", "log2(a)", "log1p(a)", "sqrt(a)", "np.log(a)", "I(log(a, base=3))"],
)
def test_a_live_or_restored_reader_inverts_the_transformation(left):
    call = read_formula(f"{left} ~ u", DATA, 1, {})
    for reader in (call.reader, restore_reader(call.reader.state())):
        transform = reader.response_transform
        assert transform.variable == "a" and f"{transform.name}(" in left
        assert_allclose(transform.inverse(call.data.y), DATA.a)
        assert (np.diff(transform.inverse(np.linspace(-2, 2, 9))) >= 0).all()


@pytest.mark.parametrize(
    "left", ["a", "exp(a)", "log(a / b)", "log(a, b)", "log(a, 0.5)", "log2(a)"]
)
def test_other_left_sides_have_no_transformation(left):
    call = read_formula(f"{left} ~ u", DATA, 1, {"log2": lambda values: values + 1})
    assert call.reader.response_transform is None
