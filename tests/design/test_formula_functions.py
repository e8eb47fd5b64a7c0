"""Every function and operator that a formula offers has R's meaning, or is refused."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fregre import fregre_lm
from fregre.curves.steps import STEPS
from fregre.design.formula import update_formula
from fregre.design.formula.functions import FUNCTIONS
from tests.samples import reference, table

FROM_R = reference("formula_functions")
TABLE = pd.DataFrame(FROM_R["table"])
TRAIN, NEW = TABLE[:58], TABLE[58:]


def frozen(frame):
    """The columns as arrays that cannot be written to."""
    columns = {name: np.array(column) for name, column in frame.items()}
    for column in columns.values():
        column.flags.writeable = False
    return columns


def assert_as_in_r(fit, expected, rows):
    assert (fit.nobs, len(fit.coefficients)) == (expected["nobs"], expected["rank"])
    predicted = np.array(expected["predicted"], dtype=float)
    assert_allclose(fit.predict(frozen(rows)), predicted, rtol=1e-7, atol=1e-9)
    if None not in expected.get("coefficients", [None]):
        assert_allclose(fit.coefficients, expected["coefficients"], rtol=1e-7)


@pytest.mark.parametrize("kind", ["functions", "operators", "summaries"])
def test_fits_and_predictions_agree_with_r(kind):
    for side, expected in FROM_R[kind].items():
        try:
            train = TRAIN
            if re.search(r"(log|sqrt)\(u\)", side):
                # R drops the rows with a negative u, whereas we do so only once they are missing.
                with pytest.raises(ValueError, match="is NaN in row"):
                    fregre_lm(f"y ~ {side}", TRAIN)
                train = TRAIN.assign(u=TRAIN.u.where(TRAIN.u > 0))
            fit = fregre_lm(f"y ~ {side}", frozen(train))
            assert_as_in_r(fit, expected, TRAIN[-6:] if kind == "summaries" else NEW)
        except Exception as error:
            error.add_note(f"y ~ {side}")
            raise


def test_random_formulas_are_rs_or_refused():
    refused = 0
    for side, expected in FROM_R["random"].items():
        try:
            fit = fregre_lm(f"y ~ {side}", TRAIN)
        except ValueError as error:
            assert re.search("Cannot read the formula|R would fit", str(error)), side
            refused += 1
        else:
            assert_as_in_r(fit, expected, NEW)
    assert refused < len(FROM_R["random"]) / 3


def test_every_function_that_r_has_is_among_the_references():
    called = set(re.findall(r"([\w.]+)\(", " ".join([*FROM_R["functions"], *FROM_R["summaries"]])))
    offered = {name for name in FUNCTIONS if re.fullmatch(r"(?!np\.)[\w.]+", name)}
    not_in_r = {"fpc", "pls", "smooth", "center", "exp2", "exp10", "int_simpson", "inprod_fdata"}
    assert offered - called - not_in_r - set(STEPS) == {"offset"}


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("max(u, 0)", "is one float"),
        ("sqrt(u, v)", "takes 1 argument"),
        ("np.minimum(u, v, w)", "takes 2 argument"),
        ("np.exp(u, out=w)", "out"),
        ("log(w, 2, 3)", r"Write log\(x, base\)"),
        ("I(u - mean(u, v))", "trim"),
        ("I(u - median(u, v))", "na.rm"),
        ("I(u / sd(u, v))", "na.rm"),
        ("I(u * c(1, 2))", "Cannot evaluate"),
        ("ifelse(TRUE, u, v)", "the test must have a value for each"),
        ("poly(u, v)", "one variable"),
        ("poly(dose, 3)", "from 1 to 2"),
        ("scale(u, v)", "a number for each column"),
        ("bs(w, 2)", "df must be"),
        ("bs(w, knots=20)", "knots must lie"),
        ("ns(w, 3, Boundary.knots=range(w))", r"calls range\(\)"),
        ("as.numeric(factor(dose))", "a factor is a term by itself"),
        ("as.numeric(kind)", "positions of the levels"),
        ("relevel(factor(low), 2)", "a level, or a position"),
        ("relevel(g, 'z')", "not among its levels"),
        ("factor(g, labels=c(1, 2, 3))", r"Write factor\(x, levels\)"),
        ("I(k %% 2)", "write %"),
        ("I(u > 0 && v > 0)", "Cannot read"),
        ("1 / u", r"inside I\(\)"),
        ("2 * u", r"inside I\(\)"),
        ("u:v + u:g", "Add that term"),
    ],
)
def test_what_r_would_read_otherwise_is_refused(side, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fregre_lm(f"y ~ {side}", TRAIN.assign(kind=pd.Categorical(TRAIN.dose)))


def overwrite(values):
    np.asarray(getattr(values, "data", values) if np.ndim(values) == 2 else values)[...] = 0
    return values


@pytest.mark.parametrize("term", ["overwrite(x)", "overwrite(x.data)", "overwrite(blank) * x"])
def test_users_code_cannot_write_to_curves(term):
    data, blank = table(), np.ones(41)
    with pytest.raises(ValueError, match="read-only"):
        fregre_lm(f"y ~ fpc({term}, 2)", data)
    assert data.equals(table()) and blank.all()


def test_users_code_writes_to_a_copy_of_a_column():
    def clipped(values):
        values[values > 1] = 1
        return values

    data = table()
    fit = fregre_lm("y ~ clipped(weight) + weight", data)
    assert data.equals(table())
    assert_allclose(fit.coefficients, fregre_lm("y ~ pmin(weight, 1) + weight", data).coefficients)


@pytest.mark.parametrize(("old", "new", "expected"), FROM_R["updates"])
def test_update_agrees_with_r(old, new, expected):
    assert update_formula(old, new) == expected


def test_update_keeps_what_only_the_data_can_settle():
    assert (
        update_formula("`a.b` ~ `c . d` + x", ". ~ . + I(.5 * e)")
        == "`a.b` ~ `c . d` + x + I(.5 * e)"
    )
    assert update_formula("y ~ .", "~ . - age") == "y ~ (.) - age"
    assert update_formula("y ~ fpc(x) + w", "~ . - x") == "y ~ (fpc(x) + w) - x"
