"""A formula sees the variables that Python code on the same line would see."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fregre import fregre_lm
from fregre.design.formula import callers_scope, read_formula
from tests.samples import table

k = 2


def in_comprehension(k):
    return [callers_scope()["k"] for _ in range(1)][0]  # noqa: RUF015


def in_generator(k):
    return sum(callers_scope()["k"] for _ in range(1) for _ in [0])


def in_lambda(k):
    return through_another_function(lambda: next(callers_scope()["k"] for _ in range(1)))


def in_inner_function(k):
    def inner():
        return callers_scope()["k"]

    return inner()


def in_thread(k):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(lambda: callers_scope()["k"]).result()


def through_another_function(function, k=99):
    return function()


@pytest.mark.parametrize(
    "function", [in_comprehension, in_generator, in_lambda, in_inner_function, in_thread]
)
def test_a_variable_of_the_enclosing_function_hides_the_global(function):
    assert function(15) == 15


def test_the_variables_of_a_mere_caller_are_not_seen():
    assert through_another_function(lambda: callers_scope()["k"]) == 2


def make_reader(k):
    return lambda: read_formula("y ~ fpc(x, k)", table(), 1, callers_scope())


def test_a_global_never_stands_in_for_a_variable_of_a_function_that_has_returned():
    with pytest.raises(ValueError, match="names 'k'"):
        make_reader(3)()


def test_a_fit_uses_that_scope():
    def fits(k):
        return [fregre_lm("y ~ fpc(x, k)", table(seed)) for seed in (0, 1)]

    assert [fit.ncomp for fit in fits(4)] == [4, 4]
