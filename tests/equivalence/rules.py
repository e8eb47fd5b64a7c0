"""The rules: changes to a call that must leave its results as they were.

A new rule is one more function with the decorator `rule`. It is tested with every feature.
"""

import re
import tempfile
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.interpolate import make_interp_spline

import fregre
from fregre.sklearn import FregreRegressor
from tests.equivalence.features import CLASSES, NUMBER, YES_OR_NO, Feature
from tests.equivalence.model import OF_TRAINING_ROWS, assert_same
from tests.equivalence.samples import CURVES, VARIABLES, wide_table

RULES = []


def rule(**row):
    """Register a rule. The arguments are those of `features.Feature`."""
    return lambda check: RULES.append(Feature(check.__name__, check=check, **row))


def results_after(model, change):
    """The results when both the training samples and the new ones are changed."""
    return model.results(model.fit(change(model.training)), change(model.new))


# Saving


def saved_and_loaded(fit, **keywords):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "fit.fregre", **keywords)
        return fregre.load(Path(folder) / "fit.fregre")


@rule()
def saved_with_data(model):
    results = model.results(saved_and_loaded(model.fitted), model.new)
    assert_same(results, model.expected)
    for name, table in results.items():
        assert table.index.equals(model.expected[name].index), name


@rule()
def saved_without_data(model):
    loaded = saved_and_loaded(model.fitted, data=False)
    assert_same(model.results(loaded, model.new, without=OF_TRAINING_ROWS), model.expected)


# Weights


@rule(uses={"weights"}, excludes={"positive_weights", "zero_weights"})
def equal_weights(model):
    weighted = replace(model, columns=model.columns | {"weights": "w"})
    results = results_after(weighted, lambda each: replace(each, w=np.full(len(each), 3.0)))
    assert_same(results, model.expected)


@rule(uses={"weights", "given weights"})
def unit_of_weights(model):
    assert_same(results_after(model, lambda each: replace(each, w=250 * each.w)), model.expected)


@rule(uses={"weights", "given weights"}, excludes={"positive_weights", "transforms"})
def zero_weight_rows_dropped(model):
    """Only transforms of covariates, such as `poly`, learn from such rows, as they do in R."""
    fit = model.fit(model.training[model.training.w != 0])
    assert_same(model.results(fit, model.new, without={"training flags"}), model.expected)


# Units and order


def assert_follows_the_response(model, a, b):
    """Fitting a·y + b changes predictions and intervals in the same way, and nothing else."""
    other = model if a > 0 else model.with_keywords(**model.method.for_minus_y)
    results = results_after(other, lambda each: replace(each, y=a * each.y + b))
    for name, table in results.items():
        if name.endswith("flags"):
            table["std_residual"] *= np.sign(a)
        elif name != "tests":
            results[name] = table = (table - b) / a
            if a < 0 and name.endswith("interval"):
                results[name] = table[["fit", "upr", "lwr"]]
    assert_same(results, model.expected)


@rule(responses={NUMBER})
def unit_of_y(model):
    assert_follows_the_response(model, 0.003, 2)


@rule(responses={NUMBER})
def sign_of_y(model):
    assert_follows_the_response(model, -40, 7)


@rule(responses={YES_OR_NO}, excludes={"PLS", "tied_responses"})
def swapped_classes(model):
    """The other label comes second, so each probability becomes its complement."""
    results = results_after(model, lambda each: replace(each, y=10**17 + (each.y == "no")))
    results["predictions"] = 1 - results["predictions"]
    results["confidence interval"] = 1 - results["confidence interval"][["fit", "upr", "lwr"]]
    assert_same(results, model.expected)


@rule(responses={CLASSES}, excludes={"ncomp", "basis", "formula", "vcov", "tied_responses"})
def renamed_classes(model):
    """The new names have another order."""
    names = {"low": "a", "high": "b", "middle": "A rare name"}
    results = results_after(
        model, lambda each: replace(each, y=np.array([names[y] for y in each.y], object))
    )
    back = {new: old for old, new in names.items()}
    results = {name: table.replace(back) for name, table in results.items()}
    results["probabilities"] = results["probabilities"].rename(columns=back).sort_index(axis=1)
    assert_same(results, model.expected)


@rule()
def unit_of_curves(model):
    def change(samples):
        samples = samples.with_curves(lambda curves: 300 * curves, grid=samples.grid / 1000)
        return replace(samples, z=samples.z / 50)

    # The orthogonal distance is in the units of the curves.
    assert_same(results_after(model, change), model.expected, ignore={"orthogonal_distance"})


def on_reversed_grid(samples):
    return samples.with_curves(lambda curves: curves[:, ::-1], grid=samples.grid[::-1])


@rule()
def reversed_grid(model):
    assert_same(results_after(model, on_reversed_grid), model.expected)


@rule()
def row_order(model):
    order = np.random.default_rng(0).permutation(len(model.training))
    results = model.results(model.fit(model.training[order]), model.new)
    if "training flags" in results:
        complete = np.isfinite(model.training.x).all(axis=1)
        if "z" in model.variables(model.training):
            complete &= np.isfinite(model.training.z)
        results["training flags"] = results["training flags"].iloc[order[complete[order]].argsort()]
    assert_same(results, model.expected)


# Ways to write one model


@rule(excludes={"formula"})
def as_formula(model):
    other = replace(model, call="formula_dict")
    assert_same(other.results(other.fitted, other.new, without={"response flags"}), model.expected)


@rule(excludes={"formula", "scalar_covariates", "vcov"})
def as_adapter(model):
    method = model.method.function.__name__.removeprefix("fregre_")
    variables = model.variables(model.training)
    names = {"weights": "sample_weight", "groups": "groups"}
    given = {names[argument]: variables[name] for argument, name in model.columns.items()}
    keywords = {key: value for key, value in model.keywords.items() if value is not None}
    adapter = FregreRegressor(method, argvals=model.grid, **keywords)
    adapter.fit(variables["x"], variables["y"], **given)
    results = model.results(adapter.fit_, model.new)
    results["predictions"] = pd.DataFrame(adapter.predict(model.variables(model.new)["x"]))
    assert_same(results, model.expected)


@rule(uses={"formula"}, excludes={"missing_values"})
def step_before_formula(model):
    def prepared(samples):
        curves = fregre.fdata(samples.x, samples.grid)
        return replace(samples, x=fregre.savgol(fregre.snv(curves), 5, 2).data + 2)

    inside = re.sub(r"\bx\b", "I(savgol(snv(x), 5, 2) + 2)", model.formula)
    assert_same(replace(model, formula=inside).expected, results_after(model, prepared))


@rule(responses={NUMBER})
def among_several_responses(model):
    """The other response lacks some rows, which must not affect this one."""

    def function(curves, given, **keywords):
        if model.has_formula:
            other = given["y"] * np.where(np.arange(len(given["y"])) < 3, np.nan, 2)
            formula = curves.replace("y ~", "cbind(other, y) ~")
            data = given | {"other": other} if type(given) is dict else given.assign(other=other)
            fit = partial(model.method.function, formula, data, **keywords)
        else:
            table = pd.DataFrame({"other": 2 * given, "y": given})
            table.iloc[:3, 0] = np.nan
            fit = partial(model.method.function, curves, table, **keywords)
        reference = reference_series(model)  # noqa: F841 (the formula finds it by its name)
        return fit()["y"]

    method = copy(model.method)
    method.function = function
    assert_same(replace(model, method=method).expected, model.expected)


@rule(uses={"equation"}, excludes={"quadratic", "by_level", "interaction"}, responses={NUMBER})
def as_equation(model):
    """A dot product gives the predictions. Nonlinear steps are applied to the curves first."""
    new, curves = model.new, fregre.fdata(model.new.x, model.grid)
    columns = {"x": new.x, "curves": new.x, "v": new.v, "z": new.z, "z1": new.z}
    columns |= {f"C(batch)[T.{level}]": new.batch == level for level in "abc"}
    columns["int_simpson(x * v)"] = fregre.int_simpson(curves * fregre.fdata(new.v, model.grid))
    is_preprocessed = "msc" in model.formula or "snv" in model.formula
    if "msc(x, reference)" in model.formula:
        columns["x"] = fregre.msc(curves, new.reference).data
    elif is_preprocessed:
        return assert_equation_refuses_step(model)
    for fit in model.fitted, saved_and_loaded(model.fitted, data=False):
        table = fit.equation(is_preprocessed)
        terms = table["term"].unique()[1:]
        inputs = [columns["x" if "msc" in term else term] for term in terms]
        found = np.column_stack([np.ones(len(new)), *inputs]) @ table["coefficient"].to_numpy()
        np.testing.assert_allclose(found, model.expected["predictions"].iloc[:, 0], 0, 1e-9)


def assert_equation_refuses_step(model):
    with pytest.raises(ValueError, match=r"the step (snv|msc)\(x\)"):
        model.fitted.equation()


# Labels


def assert_pairs_by_label(model, curves_in, reference):
    """Shuffle every input but the first, and the grid of the new curves.

    `curves_in` puts a wide DataFrame into another container, and `reference` is the constant.
    """
    rng = np.random.default_rng(0)

    def shuffled(variables, grid_order=slice(None)):
        # Results follow the first curves, or the first entry of a dict, so those stay in order.
        first = {"x": curves_in(wide_table(variables["x"]).iloc[:, grid_order])}
        for name in sorted(variables.keys() - {"x"}):
            order = rng.permutation(len(variables[name]))
            if name in CURVES:
                first[name] = curves_in(wide_table(variables[name]).iloc[order, grid_order])
            else:
                first[name] = variables[name].iloc[order]
        return first

    fit = model.fit(model.training, shuffled, reference)
    results = model.results(fit, model.new, lambda new: shuffled(new, slice(None, None, -1)))
    assert_same(results, model.expected)


def reference_series(model):
    return pd.Series(model.training.reference[0], model.grid)


BY_LABEL = {"labels", "unique ids", "separate inputs"}


@rule(uses=BY_LABEL)
def labels_in_frames(model):
    assert_pairs_by_label(model, lambda table: table, reference_series(model).iloc[::-1])


@rule(uses=BY_LABEL)
def labels_in_lists(model):
    reference = fregre.fdata(model.training.reference, model.grid)[:, ::-1]
    assert_pairs_by_label(model, lambda table: [row for _, row in table.iterrows()], reference)


@rule(uses=BY_LABEL)
def labels_in_polars_and_arrow(model):
    containers = cycle([pl.from_pandas, pa.Table.from_pandas])

    def curves_in(table):
        return next(containers)(table.rename(columns=str).reset_index())

    assert_pairs_by_label(model, curves_in, reference_series(model).sample(frac=1, random_state=0))


@rule(uses={"groups", "labels"}, excludes={"ungrouped", "named_groups", "replicate_scans"})
def repeated_ids_as_groups(model):
    grouped = replace(model, columns=model.columns | {"groups": "subject"})
    training = replace(model.training, id=np.arange(len(model.training)).astype(str))
    assert_same(grouped.results(grouped.fit(training), model.new), model.expected)


@rule()
def renamed_to_large_integers(model):
    """Ids, groups and levels are renamed one to one, in a way that changes their sorted order."""
    columns = ("id", "subject", "batch")
    both = model.training, model.new
    old = sorted({label for each in both for column in columns for label in getattr(each, column)})
    new = pd.Series(10**17 + np.random.default_rng(0).permutation(len(old)), index=old)

    def renamed(samples):
        return replace(
            samples, **{name: new[getattr(samples, name)].to_numpy() for name in columns}
        )

    assert_same(results_after(model, renamed), model.expected)


# Transfer


def assert_transfer_undoes(model, instrument, method):
    """After a transfer, the new instrument's curves give what the old one's gave before.

    The transferred fit must also give that when it has been saved and loaded.
    """
    new = model.arguments(model.variables(instrument(model.standards)))
    old = model.arguments(model.variables(model.standards))["newdata"]
    curves = new.pop("newdata")
    if model.call == "bare_arrays":
        curves = fregre.fdata(curves, instrument(model.standards).grid)
    moved = model.fitted.transfer(curves, old, method=method, **new)
    for fit in moved, saved_and_loaded(moved):
        results = model.results(fit, instrument(model.new), without=OF_TRAINING_ROWS)
        assert_same(results, model.expected)


@rule(uses={"transfer"})
def transfer_to_same_instrument(model):
    assert_transfer_undoes(model, lambda samples: samples, "slope_bias")


@rule(uses={"transfer"})
def transfer_with_offset(model):
    offset = 0.3 + 0.2 * np.sin(model.grid / 90)
    assert_transfer_undoes(model, lambda each: each.with_curves(lambda x: x + offset), "offset")


@rule(uses={"transfer"})
def transfer_to_reversed_grid(model):
    assert_transfer_undoes(model, on_reversed_grid, "pds")


# After the fit


@rule()
def one_row_at_a_time(model):
    for row in 0, 1, 2:  # a regular sample, a false peak and a wrong reference value
        results = model.results(model.fitted, model.new[[row]], without=OF_TRAINING_ROWS)
        assert_same(results, {name: model.expected[name].iloc[[row]] for name in results})


def fit_and_edit(model, samples):
    """Fit to a copy of the samples, and then overwrite every array that the fit was given."""
    samples, given = samples.copy(), {}
    fit = model.fit(samples, lambda variables: given.update(variables) or variables)
    arrays = [getattr(samples, name) for name in (*VARIABLES, "grid", "reference")]
    arrays += [each.data for each in given.values() if isinstance(each, fregre.FData)]
    for values in arrays:
        if values.flags.writeable:
            values[:] = np.roll(values, 1, axis=0) * (3 if values.dtype.kind == "f" else 1)
    return fit


@rule()
def arrays_edited_later(model):
    fit = fit_and_edit(model, model.training)
    assert_same(model.results(fit, model.new), model.expected)


@rule(excludes={"missing_values"})
def large_arrays_edited_later(model):
    """Curves of over 2 MB are not copied, so a result that reads them again may raise instead."""

    def finer(samples):
        grid = np.linspace(model.grid[0], model.grid[-1], 6400)
        return samples.with_curves(lambda x: make_interp_spline(model.grid, x, axis=1)(grid), grid)

    training, new = finer(model.training), finer(model.new)
    expected, fit = model.results(model.fit(training), new), fit_and_edit(model, training)
    for name, later in product(expected, [lambda: fit, cache(lambda: saved_and_loaded(fit))]):
        try:
            results = model.results(later(), new, without=expected.keys() - {name})
        except RuntimeError as error:
            assert "edited after the fit" in str(error)
        else:
            assert_same(results, expected)
