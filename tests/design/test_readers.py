"""New data: bad scans in a batch, other instruments, and readers that are stored and restored."""

import builtins
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fregre
from fregre import fdata, fregre_huber, fregre_lm
from fregre.design.formula import read_formula
from fregre.design.matrix import read_matrices
from fregre.design.restoring import restore_reader, restore_steps
from tests.samples import bands, table


def with_gaps():
    curves = bands().curves + 1
    curves[2], curves[5, 7], curves[6, 3] = 3.0, np.inf, np.nan
    return curves


@pytest.mark.parametrize("interval", [None, "prediction"])
@pytest.mark.parametrize("term", ["snv(x)", "savgol(msc(x))", "snv(log(x))"])
def test_a_bad_scan_costs_only_its_own_prediction(term, interval):
    good = table().assign(x=(bands().fd + 1).to_series())
    fit = fregre_huber(f"y ~ fpc({term}, 2) + batch + log(weight)", good)
    bad = good.assign(x=fdata(with_gaps(), bands().grid).to_series())
    bad.loc[9, "weight"] = 0.0
    expected = fit.predict(good, interval=interval)
    expected.iloc[[2, 5, 6, 9]] = np.nan
    assert_allclose(fit.predict(bad, interval=interval), expected)
    assert np.isnan(np.asarray(fit.predict(bad.iloc[[2, 5]], interval=interval))).all()


@pytest.mark.parametrize("interval", [None, "confidence"])
def test_a_bad_row_of_a_matrix_call_costs_only_its_own_prediction(interval):
    data, covariates = bands(), bands().z
    fit = fregre_huber(data.curves, data.y, data.z, 3)
    covariates[9, 1] = np.nan
    expected = np.array(
        fit.predict(np.nan_to_num(with_gaps(), posinf=0), data.z, interval=interval)
    )
    expected[[5, 6, 9]] = np.nan
    assert_allclose(fit.predict(with_gaps(), covariates, interval=interval), expected)
    assert np.isnan(np.asarray(fit.predict(with_gaps()[5], data.z[5], interval=interval))).all()


def test_formulas_without_curves():
    data = table()
    assert_allclose(fregre_lm("y ~ 1", data).predict(data[:3]), [data.y.mean()] * 3)
    slope, intercept = np.polyfit(data.weight, data.y, 1)
    fit = fregre_lm("y ~ weight", data)
    assert_allclose(fit.predict({"weight": [0, 1]}), [intercept, intercept + slope])
    assert_allclose(fit.predict({"weight": 0}), [intercept])


def through_json(state):
    """What a file can hold: strict JSON, and arrays of numbers."""
    arrays = []

    def set_aside(array):
        assert isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
        arrays.append(array.copy())
        return {"array": len(arrays) - 1}

    text = json.dumps(state, default=set_aside, allow_nan=False)
    return json.loads(text, object_hook=lambda d: arrays[d["array"]] if "array" in d else d)


@pytest.mark.parametrize(
    "terms",
    [
        "savgol(snv(x), deriv=1) * batch + np.log(weight)",
        "fpc(deriv(fregre.msc(x + 1)), 2) + C(batch, contr.sum) + poly(weight, 2)",
        "fpc(msc(x + 1, blank)) + fpc(scale(select_range(x, 1000, Inf)) * 2) + int_simpson(x^2)",
        "x + ns(weight, knots=np.quantile(weight, [0.3, 0.6])) + relevel(batch, 'b')",
        "x + bs(u, 4) + I(weight > weight.mean() & batch != 'a') + ifelse(u > 9, NA, weight)",
        "1",
    ],
)
def test_a_formulas_reader_is_restored_without_running_code(terms, monkeypatch):
    scope = {"fregre": fregre, "blank": bands().fd.mean() + 1}
    data, new = (table(seed).assign(u=bands(seed).z[:, 1]) for seed in (0, 1))
    call = read_formula(f"sqrt(y + 9) ~ {terms}", data, 2, scope)
    expected = call.reader.read(new, response=True).data
    learned = [
        (j, each.steps.learn(call.data.curves[j]))
        for j, each in enumerate(call.layout.functionals)
        if each.steps
    ]
    with monkeypatch.context() as patch:
        for name in ("eval", "compile"):
            patch.setattr(builtins, name, None)
        found = restore_reader(through_json(call.reader.state())).read(new, response=True).data
        for j, steps in learned:
            blank = restore_steps(through_json(call.layout.functionals[j].steps.state()))
            for again in (
                restore_steps(through_json(steps.state())),
                blank.learn(call.data.curves[j]),
            ):
                assert_array_equal(again.apply(found.curves[j]), steps.apply(found.curves[j]))
    for name in ("curves", "scalars", "y"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name))


def test_a_matrix_reader_keeps_headers_of_any_kind():
    data = bands()
    covariates = pd.DataFrame({7: data.z[:, 0], ("a", 1): data.z[:, 1]})
    reader = restore_reader(
        through_json(read_matrices(data.fd, data.y, covariates, 2).reader.state())
    )
    assert_array_equal(reader.read(data.fd, covariates.iloc[:, ::-1]).data.scalars, data.z)


@pytest.mark.parametrize("term", ["halve(weight)", "weight.clip(0, 1)", "fpc(halve(x))"])
def test_users_code_is_refused_by_name(term):
    call = read_formula(f"y ~ {term}", table(), 2, {"halve": lambda values: values / 2})
    with pytest.raises(ValueError, match=r"calls (halve|weight\.clip)"):
        call.reader.state()


@pytest.mark.parametrize("name", ["eval", "np.load", "os.system"])
def test_a_stored_function_must_be_in_the_table(name):
    state = read_formula("y ~ log(weight)", table(), 2, {}).reader.state()
    state["covariates"][0]["tree"]["step"]["name"] = name
    with pytest.raises(ValueError, match="is not a step"):
        restore_reader(state)


def test_a_reader_for_an_instrument_with_another_grid():
    data, fine = bands(), bands(grid=np.linspace(890, 1710, 300))
    other, own = fdata(fine.pure, fine.grid), fdata(data.pure, data.grid)
    for call in (
        read_matrices(own, data.y, None, 2),
        read_formula("y ~ x", {"y": data.y, "x": own}, 2, {}),
    ):
        reader = restore_reader(through_json(call.reader.for_instrument(other).state()))
        for new in (other, other[:, ::-1], fine.pure):
            assert_allclose(reader.read(new).data.curves[0], data.pure, atol=1e-5)
        assert_array_equal(reader.for_instrument(own).read(own).data.curves[0], data.pure)


def oversized():
    rng = np.random.default_rng(0)
    flat = np.broadcast_to(rng.standard_normal(21_000), (21_000, 21_000))
    tall = {"y": flat[0], "x": flat[:, :200], "g": np.char.add("s", np.arange(21_000).astype(str))}
    names = [f"a{j}" for j in range(20)]
    numbers = {name: rng.standard_normal(60) for name in ("y", *names)}
    factors = {name: rng.choice(["p", "q"], 60) for name in names} | {"y": numbers["y"]}
    return [
        ("y ~ fpc(x, 2) + g", tall),
        ("y ~ fpc(x, 2) + C(g, contr.helmert)", tall),
        ("y ~ fpc(x, 190, degree=2, nquad=190)", tall),
        ("y ~ fpc(x, degree=2, nquad=190)", tall),
        ("y ~ fpc(x, 100):fpc(I(2 * x), 100)", tall),
        ("y ~ snv(x)", {"y": flat[0], "x": flat}),
        ("y ~ scale(log(x))", {"y": flat[0], "x": flat}),
        (f"y ~ {' * '.join(names)}", numbers),
        ("y ~ .^20", numbers),
        (f"y ~ {':'.join(names)}", factors),
    ]


@pytest.mark.parametrize("case", range(10))
def test_oversized_models_are_refused_before_they_are_built(case):
    formula, data = oversized()[case]
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="limit"):
            fregre_lm(formula, data)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
